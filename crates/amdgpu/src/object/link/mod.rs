//! Links one object into a loadable one, with its sections and segments where ld.lld puts them.

mod dynamic;
mod layout;
mod relocate;

use object::elf;
use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result};

use super::image::{self, ENTRY_SIZE, Part, Strings};
use super::{
    Anchor, Binding, CodeObject, Home, MOST_BYTES, MOST_ZEROS, Relocation, Section, SectionKind, Symbol, SymbolKind,
    Visibility, flag,
};
use crate::text::lossy;

/// Input sections whose names start so, and then have a dot, become one.
const STEMS: [&str; 7] = [".text", ".rodata", ".data.rel.ro", ".data", ".bss", ".init_array", ".fini_array"];
/// A linked file holds the padding that its alignments ask for, so it may be far larger than its input.
const MOST_LINKED_BYTES: u64 = 2 * MOST_BYTES;

struct Linker<'o> {
    object: &'o CodeObject<'o>,
    /// The file's sections, the null one first.
    parts: Vec<Part<'o>>,
    /// For each of the object's sections, its number in the file.
    numbers: Vec<usize>,
    needs: relocate::Needs,
    exported: Vec<usize>,
}

impl CodeObject<'_> {
    /// The loadable ELF file.
    pub fn link(&self) -> Result<Vec<u8>> {
        let mut object = merge(self)?;
        for symbol in &mut object.symbols {
            localize(symbol)?;
        }
        let needs = relocate::Needs::of(&object)?;
        let exported = dynamic::exported(&object);
        let mut linker = Linker { object: &object, parts: Vec::new(), numbers: Vec::new(), needs, exported };
        linker.arrange()?;
        // The tables' sizes do not depend on any address, so filling them in a second time moves nothing.
        linker.fill_tables();
        let segments = layout::assign_addresses(&mut linker.parts);
        linker.parts.iter().try_for_each(|part| check_size(part.offset + part.data.len() as u64))?;
        linker.fill_tables();
        linker.relocate()?;
        linker.add_symbols();
        Ok(image::file(&object, linker.parts, &segments))
    }
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes > MOST_LINKED_BYTES {
        let limit = MOST_LINKED_BYTES >> 30;
        return Err(Diagnostic::new(format!(
            "with its alignments, the linked object is over the limit of {limit} GiB"
        )));
    }
    Ok(())
}

/// Joins sections of one kind, and gives common symbols their place.
fn merge(input: &CodeObject) -> Result<CodeObject<'static>> {
    let mut sections = Vec::<Section>::new();
    let mut by_name = FxHashMap::default();
    let mut total = 0;
    let mut add = |section: &Section| {
        let stem = STEMS
            .iter()
            .find(|stem| Section::is_named(&section.name, stem))
            .map_or(&*section.name, |stem| stem.as_bytes());
        let index = *by_name.entry(stem.to_vec()).or_insert_with(|| {
            sections.push(Section { entry_size: section.entry_size, ..Section::new(stem, section.kind, 0) });
            sections.len() - 1
        });
        let before = sections[index].data.len();
        let start = append(&mut sections[index], section)?;
        total += (sections[index].data.len() - before) as u64;
        check_size(total).map(|()| (index as u32, start))
    };
    let places: Vec<(u32, u64)> = input.sections.iter().map(&mut add).collect::<Result<_>>()?;
    let mut symbols = input.symbols.clone();
    for symbol in &mut symbols {
        let (section, offset) = match symbol.home {
            Home::Section(section) => {
                (places[section as usize].0, places[section as usize].1.wrapping_add(symbol.value))
            }
            Home::Common => {
                let space = Section::new(b".bss", SectionKind::ZEROS, flag::ALLOC | flag::WRITE);
                add(&Section { zeros: symbol.size, align: symbol.value.max(1), ..space })?
            }
            _ => continue,
        };
        (symbol.home, symbol.value) = (Home::Section(section), offset);
    }
    for (section, &(merged, start)) in input.sections.iter().zip(&places) {
        sections[merged as usize].relocations.extend(section.relocations.iter().map(|&relocation| {
            let (anchor, shift) = match relocation.anchor {
                Anchor::Section(section) => (Anchor::Section(places[section as usize].0), places[section as usize].1),
                anchor => (anchor, 0),
            };
            let addend = relocation.addend.wrapping_add_unsigned(shift);
            Relocation { offset: start + relocation.offset, anchor, addend, ..relocation }
        }));
    }
    Ok(CodeObject {
        target: input.target,
        version: input.version,
        was_linked: true,
        sections,
        symbols,
        address_significant: None,
    })
}

/// Adds `section` to the end of `merged`, and returns where it starts.
fn append(merged: &mut Section, section: &Section) -> Result<u64> {
    let start = merged.size().next_multiple_of(section.align);
    let is_zeros = merged.kind == SectionKind::ZEROS && section.kind == SectionKind::ZEROS;
    let end = start.saturating_add(section.size());
    if end > if is_zeros { MOST_ZEROS } else { MOST_BYTES } {
        return Err(Diagnostic::new(format!("the section `{}` is too large to link", lossy(&merged.name))));
    }
    if is_zeros {
        merged.zeros = end;
    } else {
        let data = merged.data.to_mut();
        data.resize(start as usize, 0);
        data.extend_from_slice(&section.data);
        data.resize(end as usize, 0);
        merged.zeros = 0;
        merged.kind = if merged.kind == SectionKind::ZEROS { section.kind } else { merged.kind };
    }
    merged.align = merged.align.max(section.align);
    merged.flags |= section.flags & !(flag::GROUP | flag::FOLLOWS);
    merged.settle_merging();
    Ok(start)
}

/// What no other object may see becomes local.
fn localize(symbol: &mut Symbol) -> Result<()> {
    let name = lossy(&symbol.name);
    match (symbol.home, symbol.visibility) {
        (Home::Lds, _) => {
            Err(Diagnostic::new(format!("`{name}` is declared with `.amdgpu_lds`, which cannot be linked")))
        }
        (Home::Undefined, _) if !symbol.is_preemptible() && symbol.binding != Binding::Weak => {
            Err(Diagnostic::new(format!("`{name}` is not defined, and no other object can define it")))
        }
        (Home::Undefined, _) | (_, Visibility::Default | Visibility::Protected) => Ok(()),
        (_, Visibility::Hidden | Visibility::Internal) => {
            symbol.binding = Binding::Local;
            Ok(())
        }
    }
}

impl<'o> Linker<'o> {
    /// Lists the file's sections in their order.
    fn arrange(&mut self) -> Result<()> {
        let is_kept = |section: &Section| !section.has(flag::EXCLUDE) && *section.name != *b".note.GNU-stack";
        let kept = self.object.sections.iter().enumerate().filter(|(_, section)| is_kept(section));
        let mut parts: Vec<(Option<usize>, Part)> =
            kept.map(|(index, section)| (Some(index), Part::of(section))).collect();
        for table in self.empty_tables() {
            if parts.iter().any(|(_, part)| part.name == table.name) {
                return Err(Diagnostic::new(format!(
                    "the section `{}` is one that the linker makes",
                    lossy(&table.name)
                )));
            }
            parts.push((None, table));
        }
        parts.sort_by_key(|(_, part)| layout::rank(part));
        self.numbers = vec![0; self.object.sections.len()];
        self.parts.push(Part::default());
        for (section, part) in parts {
            if let Some(section) = section {
                self.numbers[section] = self.parts.len();
            }
            self.parts.push(part);
        }
        Ok(())
    }

    /// The number of a section that the linker makes, or 0.
    fn number_of(&self, name: &str) -> usize {
        self.parts.iter().rposition(|part| *part.name == *name.as_bytes()).unwrap_or(0)
    }

    /// The number and the address of one of the object's sections or, after those, of `.dynamic`.
    fn locate(&self, section: u32) -> (usize, u64) {
        let number = self.numbers.get(section as usize).copied().unwrap_or_else(|| self.number_of(".dynamic"));
        (number, self.parts[number].address)
    }

    fn add_symbols(&mut self) {
        let own_section = Home::Section(self.numbers.len() as u32);
        let dynamic =
            Symbol { visibility: Visibility::Hidden, ..Symbol::local(b"_DYNAMIC", own_section, SymbolKind::NONE) };
        let mut symbols = self.object.symbols.clone();
        symbols.retain(|symbol| !matches!(symbol.home, Home::Section(section) if self.locate(section).0 == 0));
        symbols.retain(|symbol| symbol.binding != Binding::Local || !symbol.name.starts_with(b".L"));
        symbols.push(dynamic);
        // The sections' order in the file, unlike their order in a source, survives disassembly.
        for symbol in &mut symbols {
            if let Home::Section(section) = symbol.home {
                symbol.home = Home::Section(self.locate(section).0 as u32);
            }
        }
        let mut strings = Strings::new();
        let order = image::canonical_order(self.object, &symbols);
        let table = image::symbol_table(order.iter().map(|&index| &symbols[index]), &mut strings, |number| {
            (number as usize, self.parts[number as usize].address)
        });
        let info = 1 + symbols.iter().filter(|symbol| symbol.binding == Binding::Local).count() as u32;
        let link = self.parts.len() as u32 + 1;
        self.parts.push(Part { link, info, ..Part::table(".symtab", elf::SHT_SYMTAB, 8, ENTRY_SIZE, table) });
        self.parts.push(Part::table(".strtab", elf::SHT_STRTAB, 1, 0, strings.0));
    }
}
