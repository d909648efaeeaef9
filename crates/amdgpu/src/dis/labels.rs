//! The labels that stand for places with no symbol, so that the source can be edited and still point to them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::symbols::spelt;
use crate::isa::{Decoder, Isa, Step};
use crate::object::{Anchor, Binding, CodeObject, Home, Relocation, Section, SymbolKind, flag};
use crate::text::Text;

pub struct Labels {
    /// Starts no symbol's name.
    prefix: String,
    /// For each section, in order, the offsets that need a label.
    offsets: Vec<Vec<u64>>,
    /// For each section, in order, the offsets of its symbols.
    starts: Vec<Vec<u64>>,
    /// The local symbols, which serve as labels.
    local: FxHashMap<(u32, u64), String>,
    /// The only part of the object that is printed.
    only: Option<(usize, Range<u64>)>,
}

impl Labels {
    pub fn new(object: &CodeObject, isa: Isa, names: &[String], only: Option<(usize, Range<u64>)>) -> Labels {
        // `as` does not pad a branch to an unmoved `.L0_1c4`, but must pad one that an edit has moved.
        let mut prefix = if isa.set.mishandles_a_branch_offset() { ".L_" } else { ".L" }.to_owned();
        let digits_follow = |rest: &[u8]| rest.first().is_some_and(u8::is_ascii_digit);
        while object.symbols.iter().any(|symbol| symbol.name.strip_prefix(prefix.as_bytes()).is_some_and(digits_follow))
        {
            prefix.push('_');
        }
        let empty = vec![Vec::new(); object.sections.len()];
        let mut labels = Labels { prefix, offsets: empty.clone(), starts: empty, local: FxHashMap::default(), only };
        for (symbol, name) in object.symbols.iter().zip(names) {
            let Home::Section(section) = symbol.home else { continue };
            labels.starts[section as usize].push(symbol.value);
            if symbol.binding == Binding::Local && symbol.kind != SymbolKind::FILE {
                labels.local.entry((section, symbol.value)).or_insert_with(|| name.clone());
            }
        }
        labels.starts.iter_mut().for_each(|starts| starts.sort_unstable());
        for (section, index) in object.sections.iter().zip(0..) {
            labels.add_references(object, section);
            if section.has(flag::EXECUTE) {
                labels.add_branches(isa, section, index);
            }
        }
        for offsets in &mut labels.offsets {
            offsets.sort_unstable();
            offsets.dedup();
        }
        labels
    }

    fn add(&mut self, section: u32, offset: u64) {
        if !self.local.contains_key(&(section, offset)) {
            self.offsets[section as usize].push(offset);
        }
    }

    fn add_references(&mut self, object: &CodeObject, section: &Section) {
        section.follows.into_iter().for_each(|leader| self.add(leader, 0));
        for relocation in &section.relocations {
            if let Some((section, offset)) = self.place_of(object, relocation) {
                self.add(section, offset);
            }
        }
    }

    /// Takes every word that could be a branch for one. A literal that looks so only adds a label that nothing uses.
    fn add_branches(&mut self, isa: Isa, section: &Section, index: u32) {
        let mut decoder = Decoder::for_text(isa);
        // Every branch has one of the scalar encodings that start with these four bits.
        let may_branch = |word: &[u8; 4]| word[3] >> 4 == 0b1011;
        let words = section.data.as_chunks::<4>().0.iter().zip((4_u64..).step_by(4));
        for (word, end) in words.filter(|(word, _)| may_branch(word)) {
            if let (Step::Single(decoded), _) = decoder.decode(word)
                && let Some(target) = decoded.branch().and_then(|(_, distance)| end.checked_add_signed(distance))
                && target <= section.size()
            {
                self.add(index, target);
            }
        }
    }

    /// The place that a relocation against a section is written from.
    fn place_of(&self, object: &CodeObject, relocation: &Relocation) -> Option<(u32, u64)> {
        let Anchor::Section(index) = relocation.anchor else { return None };
        let section = &object.sections[index as usize];
        let starts = &self.starts[index as usize];
        let exact = u64::try_from(relocation.addend).ok().filter(|&offset| offset <= section.size());
        match exact {
            // A label with an addend would mean something else in a merged section, or for a table entry.
            _ if relocation.kind.is_indirect() => None,
            _ if section.has(flag::MERGE) => exact.map(|offset| (index, offset)),
            Some(offset) if !relocation.kind.is_relative() => Some((index, offset)),
            // A relative addend holds a small distance to the program counter too, so it points a little past its aim.
            _ => {
                let most = (relocation.addend.max(0) as u64).min(section.size());
                Some((index, starts[..starts.partition_point(|&start| start <= most)].last().copied().unwrap_or(0)))
            }
        }
    }

    pub fn within(&self, section: usize, range: Range<u64>) -> &[u64] {
        let offsets = &self.offsets[section];
        &offsets[offsets.partition_point(|&offset| offset < range.start)
            ..offsets.partition_point(|&offset| offset < range.end)]
    }

    pub fn is_printed(&self, section: u32, offset: u64) -> bool {
        self.only
            .as_ref()
            .is_none_or(|(only, range)| *only == section as usize && (range.start..=range.end).contains(&offset))
    }

    /// Whether the source has a label or a local symbol there.
    pub fn exists(&self, section: u32, offset: u64) -> bool {
        let is_symbol = self.local.contains_key(&(section, offset));
        let is_past = is_symbol && self.only.as_ref().is_some_and(|(_, range)| offset == range.end);
        self.is_printed(section, offset)
            && !is_past
            && (is_symbol || self.offsets[section as usize].binary_search(&offset).is_ok())
    }

    pub fn write(&self, section: u32, offset: u64, out: &mut String) {
        match self.local.get(&(section, offset)) {
            Some(name) => out.push_str(name),
            None => out.push_str(&format!("{}{section}_{offset:x}", self.prefix)),
        }
    }

    /// What a relocation points to, with `specifier` after the symbol.
    pub fn expression(
        &self,
        object: &CodeObject,
        names: &[String],
        relocation: &Relocation,
        specifier: &str,
    ) -> String {
        let mut text = String::new();
        let mut addend = relocation.addend;
        let is_usable = |&(section, offset): &(u32, u64)| {
            self.is_printed(section, offset) || self.local.contains_key(&(section, offset))
        };
        match (relocation.anchor, self.place_of(object, relocation).filter(is_usable)) {
            (_, Some((section, offset))) => {
                self.write(section, offset, &mut text);
                addend = addend.wrapping_sub_unsigned(offset);
            }
            (Anchor::Section(section), None) => text.push_str(&spelt(&object.sections[section as usize].name)),
            (Anchor::Symbol(symbol), _) => text.push_str(&names[symbol as usize]),
            (Anchor::Zero, _) => return addend.to_string(),
        }
        text.push_str(specifier);
        if addend != 0 {
            text.add(if addend > 0 { "+" } else { "" }).decimal(addend);
        }
        text
    }
}
