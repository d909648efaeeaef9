//! What may need more room than it got, once later labels are known. The source is then assembled again.
//!
//! Nothing ever shrinks, so the passes come to an end.

use warpsmith_base::{Diagnostic, Result, Span};

use super::{Assembler, Message};
use crate::isa::{BAD_BRANCH_OFFSET, NOP};
use crate::object::{add_sleb128, add_uleb128};
use crate::syntax::{Base, Definition, SectionOffset, SymbolId, Term};

pub const MOST_PASSES: usize = 100;

#[derive(Default)]
pub struct Growth {
    /// How many bytes each item has gained in earlier passes, in the order of the source.
    gained: Vec<u8>,
    items: Vec<Item>,
}

struct Item {
    kind: Kind,
    place: SectionOffset,
    term: Term,
    span: Span,
}

#[derive(Clone, Copy)]
enum Kind {
    /// One that gfx10.1 would mishandle is followed by an `s_nop`, which changes its offset.
    Branch,
    Leb128 {
        signed: bool,
    },
}

impl Growth {
    /// Gives the bytes that the item has gained.
    fn add(&mut self, item: Item) -> usize {
        self.items.push(item);
        self.gained.resize(self.gained.len().max(self.items.len()), 0);
        self.gained[self.items.len() - 1].into()
    }
}

impl Assembler {
    /// Follows a branch to `term` that has just been emitted.
    pub(super) fn pad_branch(&mut self, term: Term, span: Span) -> Result<()> {
        let gained = self.growth.add(Item { kind: Kind::Branch, place: self.scope.here, term, span });
        self.sections.emit(&NOP.to_le_bytes()[..gained])
    }

    /// Makes room for a number that is not known yet.
    pub(super) fn reserve_leb128(&mut self, signed: bool, term: Term, span: Span) -> Result<()> {
        let gained = self.growth.add(Item { kind: Kind::Leb128 { signed }, place: self.scope.here, term, span });
        self.sections.fill(&[0], 1 + gained as u64)
    }

    /// Fills in what fits. If something does not, gives its place.
    pub(super) fn grow(&mut self) -> Result<Option<Span>> {
        let mut grown = None;
        for (index, item) in std::mem::take(&mut self.growth.items).iter().enumerate() {
            let gained = self.growth.gained[index];
            let needed = self.needed(item, gained).map_err(|error| error.or_at(item.span))?;
            if needed > gained {
                self.growth.gained[index] = needed;
                grown = Some(item.span);
            }
        }
        Ok(grown)
    }

    /// How many bytes the item has to gain in all.
    fn needed(&mut self, item: &Item, gained: u8) -> Result<u8> {
        let Kind::Leb128 { signed } = item.kind else { return self.padding_needed(item, gained) };
        let value = self.scope.absolute(item.term)?;
        let mut bytes = leb128(value, signed);
        // Room that an earlier pass asked for is filled with digits that change nothing.
        while bytes.len() <= gained.into() {
            bytes.last_mut().into_iter().for_each(|last| *last |= 128);
            bytes.push(if signed && value < 0 { 127 } else { 0 });
        }
        if bytes.len() == usize::from(gained) + 1 {
            self.patch(item.place, &bytes)?;
        }
        Ok(bytes.len() as u8 - 1)
    }

    fn padding_needed(&mut self, item: &Item, gained: u8) -> Result<u8> {
        let value = self.scope.evaluate(item.term)?;
        let target = value.plus.and_then(|base| self.scope.place_of(base)).map(|place| place.moved(value.constant));
        if target != Some(item.place.moved(4 + BAD_BRANCH_OFFSET)) {
            return Ok(gained);
        }
        let is_stored = gained == 0 && matches!(value.plus, Some(Base::Symbol(label)) if self.is_unmoved(label));
        if is_stored || gained > 0 {
            let help = match is_stored {
                true => "it is as the disassembled code had it; under another name its label gets it padded",
                false => "an alignment takes up the `s_nop` after it; put one before it",
            };
            let warning = Diagnostic::at(item.span, "this branch has the offset 0x3f, which gfx10.1 mishandles");
            self.messages.push(Message::Warning(warning.with_help(help)));
        }
        Ok(if is_stored { 0 } else { 4 })
    }

    /// Whether this is a label such as `.L0_1c4`, at the offset that it names. Version 0.1's `dis` printed such a
    /// branch so, and what it printed has to give the same bytes.
    fn is_unmoved(&self, label: SymbolId) -> bool {
        let Definition::Label(place) = self.scope[label].definition else { return false };
        let name = self.scope[label].shown();
        let section = name.strip_prefix(".L").and_then(|rest| rest.strip_suffix(&format!("_{:x}", place.offset)));
        section.is_some_and(|section| section.parse::<u32>().is_ok())
    }
}

pub fn leb128(value: i64, signed: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    if signed {
        add_sleb128(&mut bytes, value);
    } else {
        add_uleb128(&mut bytes, value as u64);
    }
    bytes
}
