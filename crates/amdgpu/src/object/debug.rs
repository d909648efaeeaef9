//! Debug sections, and telling whether they still describe the code.
//!
//! DWARF holds distances within the code as plain numbers, which cannot follow an edit. So `dis` prints a checksum of
//! the code beside the debug sections, and `as` leaves those out if the code has another.

use super::{Anchor, CodeObject, Home, Section, flag};

impl Section<'_> {
    pub(crate) fn is_debug(&self) -> bool {
        self.name.starts_with(b".debug_") || self.name.starts_with(b".zdebug_") || *self.name == *b".eh_frame"
    }

    /// Whether it holds addresses of code that no relocation keeps right.
    fn has_fixed_addresses(&self) -> bool {
        let tables: [&[u8]; 4] = [b".debug_line", b".zdebug_line", b".debug_frame", b".eh_frame"];
        tables.contains(&&*self.name) && self.size() > 0 && self.relocations.is_empty()
    }
}

impl CodeObject<'_> {
    /// Sums up all that the debug sections depend on, if there are any. Users store it, so its meaning is fixed.
    pub(crate) fn debug_checksum(&self) -> Option<u32> {
        self.sections.iter().find(|section| section.is_debug() && section.size() > 0)?;
        let needs_layout = self.sections.iter().any(Section::has_fixed_addresses);
        let checksum = |section: &Section| match section.has(flag::EXECUTE) {
            true => crc32fast::hash(&section.data).wrapping_add(section.size() as u32),
            false if needs_layout && section.has(flag::ALLOC) => section.size() as u32,
            false => 0,
        };
        Some(self.sections.iter().map(checksum).fold(0, u32::wrapping_add))
    }

    /// Removes the debug sections, with their symbols.
    pub(crate) fn strip_debug(&mut self) {
        let sections = renumber(&mut self.sections, |section| !section.is_debug());
        let symbols = renumber(&mut self.symbols, |symbol| match symbol.home {
            Home::Section(section) => sections[section as usize].is_some(),
            _ => true,
        });
        for symbol in &mut self.symbols {
            if let Home::Section(section) = &mut symbol.home {
                *section = sections[*section as usize].unwrap_or_default();
            }
        }
        for section in &mut self.sections {
            section.follows = section.follows.and_then(|leader| sections[leader as usize]);
            for relocation in &mut section.relocations {
                let anchor = match relocation.anchor {
                    Anchor::Section(section) => sections[section as usize].map(Anchor::Section),
                    Anchor::Symbol(symbol) => symbols[symbol as usize].map(Anchor::Symbol),
                    Anchor::Zero => None,
                };
                relocation.anchor = anchor.unwrap_or(Anchor::Zero);
            }
        }
        if let Some(significant) = &mut self.address_significant {
            *significant = significant.iter().filter_map(|&symbol| symbols[symbol as usize]).collect();
        }
    }
}

/// Keeps some items, and gives the new number of each old one.
fn renumber<T>(items: &mut Vec<T>, keep: impl Fn(&T) -> bool) -> Vec<Option<u32>> {
    let mut next = 0..;
    let numbers = items.iter().map(|item| keep(item).then(|| next.next()).flatten()).collect();
    items.retain(keep);
    numbers
}
