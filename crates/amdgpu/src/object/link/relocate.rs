//! Fills in addresses, and leaves to the loader those that depend on where the object is loaded.

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result};

use super::Linker;
use crate::object::{Anchor, CodeObject, Home, Relocation, RelocationKind as Kind, Section, Symbol, flag, image};
use crate::text::lossy;

/// What the relocations ask of the loader.
pub struct Needs {
    /// The number of each entry of the global offset table.
    pub table: FxHashMap<Anchor, u64>,
    /// Pointers in data, with their sections.
    pointers: Vec<(u32, Relocation)>,
}

fn symbol<'o>(object: &'o CodeObject, anchor: Anchor) -> Option<&'o Symbol> {
    if let Anchor::Symbol(index) = anchor { object.symbols.get(index as usize) } else { None }
}

fn is_preemptible(object: &CodeObject, anchor: Anchor) -> bool {
    symbol(object, anchor).is_some_and(Symbol::is_preemptible)
}

/// Whether an anchor's value depends on the loader.
fn moves(object: &CodeObject, anchor: Anchor) -> bool {
    let in_section = |symbol: &Symbol| matches!(symbol.home, Home::Section(_)) || symbol.is_preemptible();
    matches!(anchor, Anchor::Section(_)) || symbol(object, anchor).is_some_and(in_section)
}

fn is_for_loader(object: &CodeObject, section: &Section, relocation: &Relocation) -> bool {
    let is_absolute = !relocation.kind.is_relative() && relocation.kind != Kind::None;
    section.has(flag::ALLOC) && is_absolute && moves(object, relocation.anchor)
}

fn refusal(object: &CodeObject, section: &Section, relocation: &Relocation, why: &str) -> Diagnostic {
    let name = symbol(object, relocation.anchor)
        .map_or("a local label".to_owned(), |symbol| format!("`{}`", lossy(&symbol.name)));
    let place = lossy(&section.name);
    let offset = relocation.offset;
    let kind = relocation.kind.name();
    Diagnostic::new(format!("cannot link the R_AMDGPU_{kind} reference to {name} at {place}+{offset:#x}: {why}"))
}

impl Needs {
    pub fn of(object: &CodeObject) -> Result<Needs> {
        let table =
            object.indirect_symbols().into_iter().map(|symbol| Anchor::Symbol(symbol as u32)).zip(0..).collect();
        let mut needs = Needs { table, pointers: Vec::new() };
        for (section, index) in object.sections.iter().zip(0..).filter(|(section, _)| section.has(flag::ALLOC)) {
            for relocation in &section.relocations {
                let refuse = |why: &str| Err(refusal(object, section, relocation, why));
                if relocation.kind.is_indirect() {
                    let next = needs.table.len() as u64;
                    needs.table.entry(relocation.anchor).or_insert(next);
                } else if relocation.kind.is_relative() && is_preemptible(object, relocation.anchor) {
                    return refuse("another object may define it; make it `.protected`, or use `@gotpcrel32`");
                } else if is_for_loader(object, section, relocation) {
                    if relocation.kind != Kind::Abs64 || !section.has(flag::WRITE) {
                        return refuse("the loader fills in only 64-bit addresses, in writable sections");
                    }
                    needs.pointers.push((index, *relocation));
                }
            }
        }
        Ok(needs)
    }

    pub fn has_pointers(&self) -> bool {
        !self.table.is_empty() || !self.pointers.is_empty()
    }
}

impl Linker<'_> {
    fn address_of(&self, anchor: Anchor) -> u64 {
        match (anchor, symbol(self.object, anchor)) {
            (Anchor::Section(section), _) => self.locate(section).1,
            (_, Some(&Symbol { home: Home::Section(section), value, .. })) => {
                self.locate(section).1.wrapping_add(value)
            }
            (_, symbol) => symbol.map_or(0, |symbol| symbol.value),
        }
    }

    /// The loader's relocations, and how many of the first only need the load address added.
    pub(super) fn dynamic_relocations(&self) -> (Vec<u8>, u64) {
        let numbers: FxHashMap<Anchor, usize> =
            self.exported.iter().map(|&symbol| Anchor::Symbol(symbol as u32)).zip(1..).collect();
        let table = self.parts[self.number_of(".got")].address;
        let entries = self.needs.table.iter().map(|(&anchor, entry)| (table + 8 * entry, anchor, 0));
        let pointers = self.needs.pointers.iter().map(|&(section, Relocation { offset, anchor, addend, .. })| {
            (self.locate(section).1 + offset, anchor, addend)
        });
        let resolve = |(address, anchor, addend): (u64, Anchor, i64)| match is_preemptible(self.object, anchor) {
            true => (true, numbers[&anchor], address, addend),
            false => (!moves(self.object, anchor), 0, address, addend.wrapping_add_unsigned(self.address_of(anchor))),
        };
        let mut all: Vec<_> = entries.chain(pointers).map(resolve).collect();
        all.sort_unstable();
        let mut bytes = Vec::new();
        for &(is_absolute, symbol, address, addend) in &all {
            let kind = if is_absolute { Kind::Abs64 } else { Kind::Relative64 };
            image::add_relocation(&mut bytes, address, kind, symbol, addend);
        }
        (bytes, all.iter().filter(|(is_absolute, ..)| !is_absolute).count() as u64)
    }

    pub(super) fn relocate(&mut self) -> Result<()> {
        let table = self.parts[self.number_of(".got")].address;
        for (section, &number) in self.object.sections.iter().zip(&self.numbers).filter(|(_, number)| **number != 0) {
            for relocation in
                section.relocations.iter().filter(|relocation| !is_for_loader(self.object, section, relocation))
            {
                let entry = self.needs.table.get(&relocation.anchor).filter(|_| relocation.kind.is_indirect());
                let target = entry.map_or_else(|| self.address_of(relocation.anchor), |entry| table + 8 * entry);
                let origin =
                    if relocation.kind.is_relative() { self.parts[number].address + relocation.offset } else { 0 };
                let value = relocation.addend.wrapping_add_unsigned(target).wrapping_sub_unsigned(origin);
                let value = match relocation.kind {
                    Kind::Abs32Hi | Kind::Rel32Hi | Kind::GotHi => value >> 32,
                    Kind::Rel16 => {
                        let too_far = |_| refusal(self.object, section, relocation, "it is too far for a branch");
                        i16::try_from(value.wrapping_sub(4) / 4).map_err(too_far)?.into()
                    }
                    _ => value,
                };
                let bytes = &value.to_le_bytes()[..relocation.kind.bytes()];
                self.parts[number].data.to_mut()[relocation.offset as usize..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        Ok(())
    }
}
