//! After the last line: fills in what waited for a label, and leaves the rest to the linker.

use warpsmith_base::{Diagnostic, Result, Span};

use super::{Assembler, Message};
use crate::object::{Anchor, Binding, CodeObject, Home, Relocation, RelocationKind as Kind, Symbol, SymbolKind, flag};
use crate::syntax::{Base, DEBUG_CHECKSUM, Definition, SectionOffset, SymbolId, Term, Value};

pub struct Fixup {
    pub place: SectionOffset,
    pub usage: Use,
    pub term: Term,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// So many bytes.
    Data(usize),
    /// An address there is counted from the literal itself.
    Literal,
    Branch,
    /// `.reloc`.
    Relocation(Kind),
}

/// `value`, if it fits in so many bytes with or without a sign.
pub fn check_fits(value: i64, bytes: usize) -> Result<i64> {
    if bytes == 8 || (-1 << (8 * bytes - 1)..1 << (8 * bytes)).contains(&value) {
        return Ok(value);
    }
    Err(Diagnostic::new(format!("{value} does not fit in {} bits", 8 * bytes)))
}

impl Assembler {
    pub(super) fn finish(mut self, messages: &mut Vec<Message>) -> Result<CodeObject<'static>> {
        if let Some(open) = self.conditions.last() {
            return Err(Diagnostic::at(open.span, "this has no `.endif`"));
        }
        let target = self.scope.target;
        if !target.processor.is_in_version(self.version) {
            return Err(Diagnostic::new(format!("{} needs code object version 6", target.processor)));
        }
        self.encode_descriptors()?;
        self.write_dwarf()?;
        for fixup in std::mem::take(&mut self.fixups) {
            self.resolve(&fixup).map_err(|error| error.or_at(fixup.span))?;
        }
        for (section, leader) in std::mem::take(&mut self.sections.followers) {
            self.sections.all[section].follows = self.scope.place_of(Base::Symbol(leader)).map(|place| place.section);
        }
        let (symbols, numbers) = self.symbols()?;
        let stated = self.stated_checksum();
        let mut sections = self.sections.all;
        for section in &mut sections {
            section.relocations.sort_by_key(|relocation| relocation.offset);
            for relocation in &mut section.relocations {
                if let Anchor::Symbol(symbol) = relocation.anchor {
                    relocation.anchor = numbers[symbol as usize].map_or(Anchor::Zero, Anchor::Symbol);
                }
            }
        }
        let significant =
            |symbols: Vec<SymbolId>| symbols.into_iter().filter_map(|symbol| numbers[symbol.0 as usize]).collect();
        let address_significant = self.address_significant.map(significant);
        let mut object =
            CodeObject { target, version: self.version, was_linked: false, sections, symbols, address_significant };
        if let Some((stated, span)) = stated
            && object.debug_checksum().is_some_and(|checksum| i64::from(checksum) != stated)
        {
            object.strip_debug();
            let warning = Diagnostic::at(
                span,
                "the debug sections are left out, since they describe the code before it was edited",
            )
            .with_help("if the edit has moved no instruction, delete this line to keep them");
            messages.push(Message::Warning(warning));
        }
        Ok(object)
    }

    fn stated_checksum(&self) -> Option<(i64, Span)> {
        let symbol = &self.scope[self.scope.find(DEBUG_CHECKSUM.as_bytes())?];
        let Definition::Variable(Term::Constant(checksum)) = symbol.definition else { return None };
        Some((checksum, symbol.span))
    }

    fn bytes_at(&mut self, place: SectionOffset, length: usize) -> Result<&mut [u8]> {
        let data = self.sections.all[place.section as usize].data.to_mut();
        let bytes = data.get_mut(place.offset as usize..).and_then(|rest| rest.get_mut(..length));
        bytes.ok_or_else(|| Diagnostic::new("this lies outside the data of its section"))
    }

    pub(super) fn patch(&mut self, place: SectionOffset, bytes: &[u8]) -> Result<()> {
        self.bytes_at(place, bytes.len()).map(|room| room.copy_from_slice(bytes))
    }

    fn resolve(&mut self, fixup: &Fixup) -> Result<()> {
        let mut value = self.scope.evaluate(fixup.term)?;
        let place = fixup.place;
        // `x - .` is the same as `x`, counted from here.
        let is_relative =
            value.minus.is_some() || matches!(fixup.usage, Use::Literal | Use::Branch) && value.plus.is_some();
        if let Some(minus) = value.minus {
            if minus.section != place.section || value.plus.is_none() || fixup.usage == Use::Branch {
                return Err(Diagnostic::new("the distance between two sections is not known before linking"));
            }
            value.constant = value.constant.wrapping_add_unsigned(place.offset).wrapping_sub_unsigned(minus.offset);
        }
        let local = value.plus.and_then(|base| self.local_place(base)).filter(|target| target.section == place.section);
        let distance =
            local.map(|target| value.constant.wrapping_add_unsigned(target.offset).wrapping_sub_unsigned(place.offset));
        let known = if value.is_absolute() { Some(value.constant) } else { distance.filter(|_| is_relative) };
        let kind = match (fixup.usage, value.specifier, known) {
            (Use::Relocation(kind), ..) | (_, Some(kind), _) => kind,
            (Use::Branch, _, Some(known)) => return self.branch(place, known, is_relative),
            (Use::Literal, _, Some(known)) => return self.patch(place, &check_fits(known, 4)?.to_le_bytes()[..4]),
            (Use::Data(bytes), _, Some(known)) => {
                return self.patch(place, &check_fits(known, bytes)?.to_le_bytes()[..bytes]);
            }
            (Use::Branch, ..) => self.far_branch(place, value)?,
            (Use::Literal, ..) => Kind::Rel32,
            (Use::Data(8), ..) if is_relative => Kind::Rel64,
            (Use::Data(8), ..) => Kind::Abs64,
            (Use::Data(_), ..) if is_relative => Kind::Rel32,
            (Use::Data(_), ..) => Kind::Abs32,
        };
        let room = match fixup.usage {
            Use::Data(bytes) => bytes,
            Use::Literal => 4,
            Use::Branch => 2,
            Use::Relocation(kind) => kind.bytes(),
        };
        if room < kind.bytes() {
            return Err(Diagnostic::new(format!("an address takes {} bytes, and here are only {room}", kind.bytes())));
        }
        self.relocate(place, kind, value)
    }

    /// Where `base` lies, if no other object can take its place.
    fn local_place(&self, base: Base) -> Option<SectionOffset> {
        let is_exported = matches!(base, Base::Symbol(symbol) if self.scope[symbol].is_exported());
        self.scope.place_of(base).filter(|_| !is_exported)
    }

    /// `value` is a distance in bytes from the branch if it `is_relative`, and else the field itself.
    fn branch(&mut self, place: SectionOffset, value: i64, is_relative: bool) -> Result<()> {
        let words = if is_relative { value.wrapping_sub(4) / 4 } else { check_fits(value, 2)? as i16 as i64 };
        if is_relative && value % 4 != 0 {
            return Err(Diagnostic::new("the target of the branch is not a whole number of words away"));
        }
        let too_far = |_| Diagnostic::new(format!("the target is {value} bytes away, and a branch reaches 128 KiB"));
        self.patch(place, &i16::try_from(words).map_err(too_far)?.to_le_bytes())
    }

    /// Until it is linked, a branch to another section or a global symbol leads to itself.
    fn far_branch(&mut self, place: SectionOffset, value: Value) -> Result<Kind> {
        if let Some(Base::Symbol(symbol)) = value.plus.filter(|&base| self.scope.place_of(base).is_none()) {
            return Err(Diagnostic::new(format!("the label `{}` is not defined", self.scope[symbol].shown())));
        }
        self.patch(place, &[0xFF; 2]).map(|()| Kind::Rel16)
    }

    fn relocate(&mut self, place: SectionOffset, kind: Kind, value: Value) -> Result<()> {
        self.bytes_at(place, kind.bytes())?;
        let local = value.plus.and_then(|base| self.local_place(base));
        let symbol = value.plus.and_then(|base| if let Base::Symbol(symbol) = base { Some(symbol) } else { None });
        let symbol = symbol.filter(|&symbol| !matches!(self.scope[symbol].definition, Definition::Section(_)));
        // The linker needs the symbol itself for a table entry, and to tell which piece of a merged section is meant.
        let is_merged = local.is_some_and(|target| self.sections.all[target.section as usize].has(flag::MERGE));
        let needs_symbol = kind.is_indirect() || is_merged && value.constant != 0;
        let (anchor, addend) = match (local, symbol) {
            (Some(target), _) if !needs_symbol || symbol.is_none_or(|symbol| self.scope[symbol].is_internal) => {
                (Anchor::Section(target.section), value.constant.wrapping_add_unsigned(target.offset))
            }
            (None, Some(symbol))
                if self.scope[symbol].is_temporary() && self.scope[symbol].definition == Definition::Undefined =>
            {
                return Err(Diagnostic::new(format!("the label `{}` is not defined", self.scope[symbol].shown())));
            }
            (_, Some(symbol)) => {
                if local.is_some() {
                    self.scope[symbol].binding = Some(Binding::Local);
                }
                (Anchor::Symbol(symbol.0), value.constant)
            }
            (_, None) => (Anchor::Zero, value.constant),
        };
        self.sections.all[place.section as usize].relocations.push(Relocation {
            offset: place.offset,
            kind,
            anchor,
            addend,
        });
        Ok(())
    }

    /// The object's symbols, and the number that each of the source's has among them.
    fn symbols(&mut self) -> Result<(Vec<Symbol>, Vec<Option<u32>>)> {
        let mut symbols = Vec::new();
        let mut numbers = Vec::new();
        for id in (0..self.scope.symbols.len() as u32).map(SymbolId) {
            let span = self.scope[id].span;
            let symbol = self.symbol_for(id).map_err(|error| error.or_at(span))?;
            numbers.push(symbol.is_some().then_some(symbols.len() as u32));
            symbols.extend(symbol);
        }
        Ok((symbols, numbers))
    }

    fn symbol_for(&mut self, id: SymbolId) -> Result<Option<Symbol>> {
        if self.scope[id].is_temporary() {
            return Ok(None);
        }
        let mut kind = self.scope[id].kind;
        let mut size = self.scope[id].size;
        let (home, value) = match self.scope[id].definition {
            Definition::Section(_) => return Ok(None),
            Definition::Undefined => (Home::Undefined, 0),
            Definition::Label(place) => (Home::Section(place.section), place.offset),
            Definition::Common { align, lds } => (if lds { Home::Lds } else { Home::Common }, align),
            Definition::Variable(term) => {
                let value = self.scope.evaluate(term)?;
                // An alias is of the kind and size of what it names, unless it has its own.
                if let Some(Base::Symbol(original)) = value.plus {
                    kind = if kind == SymbolKind::NONE { self.scope[original].kind } else { kind };
                    size = size.or(self.scope[original].size);
                }
                match value.plus.and_then(|base| self.scope.place_of(base)).filter(|_| value.minus.is_none()) {
                    Some(place) => (Home::Section(place.section), place.offset.wrapping_add_signed(value.constant)),
                    None if value.is_absolute() => (Home::Absolute, value.constant as u64),
                    None => return Ok(None),
                }
            }
        };
        let size =
            size.map_or(Ok(0), |(term, span)| self.scope.absolute(term).map_err(|error| error.or_at(span)))? as u64;
        let symbol = &self.scope[id];
        let binding = symbol.binding.unwrap_or(if matches!(home, Home::Section(_) | Home::Absolute) {
            Binding::Local
        } else {
            Binding::Global
        });
        let name = symbol.renamed.clone().unwrap_or_else(|| symbol.name.clone());
        Ok(Some(Symbol { name, home, value, size, kind, binding, visibility: symbol.visibility }))
    }
}
