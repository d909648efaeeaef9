//! Writes a relocatable object.

use std::collections::BTreeSet;

use object::elf;
use rustc_hash::FxHashMap;

use super::image::{self, ENTRY_SIZE, Part, Strings};
use super::{Anchor, Binding, CodeObject, Group, Home, Relocation, Section, SectionKind, Symbol, SymbolKind, flag};

/// The file's sections are the null one, the groups, the object's own, their relocations, and the tables.
struct Writer<'o> {
    object: &'o CodeObject<'o>,
    /// Each group, and the numbers in the file of its members.
    groups: Vec<(&'o Group, Vec<u32>)>,
    group_numbers: FxHashMap<&'o Group, usize>,
    /// Symbols that only the file has: for sections, and for groups that no symbol is named after.
    extra: Vec<Symbol>,
    order: Vec<usize>,
    /// The number in the file of each anchor.
    numbers: FxHashMap<Anchor, usize>,
    signatures: Vec<usize>,
}

impl CodeObject<'_> {
    /// The relocatable ELF file.
    pub fn write(&self) -> Vec<u8> {
        let group_numbers = FxHashMap::default();
        let numbers = FxHashMap::default();
        let order = image::canonical_order(self, &self.symbols);
        let mut writer = Writer {
            object: self,
            groups: Vec::new(),
            group_numbers,
            extra: Vec::new(),
            order,
            numbers,
            signatures: Vec::new(),
        };
        writer.collect_groups();
        writer.number_symbols();
        image::file(self, writer.parts(), &[])
    }
}

impl<'o> Writer<'o> {
    fn collect_groups(&mut self) {
        for group in self.object.sections.iter().filter_map(|section| section.group.as_ref()) {
            self.group_numbers.entry(group).or_insert_with(|| {
                self.groups.push((group, Vec::new()));
                self.groups.len() - 1
            });
        }
    }

    fn number_symbols(&mut self) {
        let anchors =
            self.object.sections.iter().flat_map(|section| &section.relocations).map(|relocation| relocation.anchor);
        let sections: BTreeSet<u32> = anchors
            .filter_map(|anchor| if let Anchor::Section(section) = anchor { Some(section) } else { None })
            .collect();
        for section in sections {
            self.extra.push(Symbol::local(b"", Home::Section(section), SymbolKind::SECTION));
            self.numbers.insert(Anchor::Section(section), self.extra.len());
        }
        let by_name = self.object.symbols_by_name();
        self.signatures = vec![0; self.groups.len()];
        for (index, (group, _)) in
            self.groups.iter().enumerate().filter(|(_, (group, _))| !by_name.contains_key(&*group.signature))
        {
            let own_section = Home::Section((self.object.sections.len() + index) as u32);
            self.extra.push(Symbol::local(&group.signature, own_section, SymbolKind::NONE));
            self.signatures[index] = self.extra.len();
        }
        let numbered = self.order.iter().zip(self.extra.len() + 1..);
        self.numbers.extend(numbered.map(|(&symbol, number)| (Anchor::Symbol(symbol as u32), number)));
        self.numbers.insert(Anchor::Zero, 0);
        for (signature, (group, _)) in self.signatures.iter_mut().zip(&self.groups) {
            if let Some(&symbol) = by_name.get(&*group.signature) {
                *signature = self.numbers[&Anchor::Symbol(symbol as u32)];
            }
        }
    }

    /// The number in the file of one of the object's sections or, after those, of a group.
    fn number_of(&self, section: u32) -> usize {
        (section as usize)
            .checked_sub(self.object.sections.len())
            .map_or(1 + self.groups.len() + section as usize, |group| 1 + group)
    }

    fn parts(mut self) -> Vec<Part<'o>> {
        let sections = &self.object.sections;
        let relocated = || sections.iter().zip(0..).filter(|(section, _)| !section.relocations.is_empty());
        let symtab = (1 + self.groups.len() + sections.len() + relocated().count()) as u32;
        let mut parts: Vec<Part> = (0..=self.groups.len()).map(|_| Part::default()).collect();
        for section in sections {
            let link = section.follows.map_or(0, |other| self.number_of(other) as u32);
            self.add(&mut parts, section, Part { link, ..Part::of(section) });
        }
        for (section, index) in relocated() {
            let part = Part { link: symtab, info: self.number_of(index) as u32, ..self.relocations(section) };
            self.add(&mut parts, section, part);
        }
        for (index, (group, members)) in self.groups.iter().enumerate() {
            let words = [u32::from(group.comdat)].into_iter().chain(members.iter().copied());
            let table = Part::table(".group", elf::SHT_GROUP, 4, 4, words.flat_map(u32::to_le_bytes).collect());
            parts[1 + index] = Part { link: symtab, info: self.signatures[index] as u32, ..table };
        }
        parts.extend(self.symbol_tables(symtab));
        parts.extend(self.address_significant(symtab));
        parts
    }

    fn add(&mut self, parts: &mut Vec<Part<'o>>, section: &Section, part: Part<'o>) {
        if let Some(group) = &section.group {
            self.groups[self.group_numbers[group]].1.push(parts.len() as u32);
        }
        parts.push(part);
    }

    fn relocations(&self, section: &Section) -> Part<'o> {
        let mut table = Vec::new();
        for &Relocation { offset, kind, anchor, addend } in &section.relocations {
            image::add_relocation(&mut table, offset, kind, self.numbers[&anchor], addend);
        }
        let name = [b".rela", &*section.name].concat().into();
        let flags = elf::SHF_INFO_LINK.0 | section.flags & flag::GROUP;
        Part { name, flags, ..Part::table("", elf::SHT_RELA, 8, ENTRY_SIZE, table) }
    }

    fn symbol_tables(&self, symtab: u32) -> [Part<'o>; 2] {
        let mut strings = Strings::new();
        let symbols = || self.extra.iter().chain(self.order.iter().map(|&index| &self.object.symbols[index]));
        let table = image::symbol_table(symbols(), &mut strings, |section| (self.number_of(section), 0));
        let locals = 1 + symbols().filter(|symbol| symbol.binding == Binding::Local).count() as u32;
        [
            Part { link: symtab + 1, info: locals, ..Part::table(".symtab", elf::SHT_SYMTAB, 8, ENTRY_SIZE, table) },
            Part::table(".strtab", elf::SHT_STRTAB, 1, 0, strings.0),
        ]
    }

    fn address_significant(&self, symtab: u32) -> Option<Part<'o>> {
        let mut table = Vec::new();
        for &symbol in self.object.address_significant.as_ref()? {
            image::add_uleb128(&mut table, self.numbers[&Anchor::Symbol(symbol)] as u64);
        }
        let kind = elf::SectionType(SectionKind::ADDRESS_SIGNIFICANT.0);
        Some(Part { flags: flag::EXCLUDE, link: symtab, ..Part::table(".llvm_addrsig", kind, 1, 0, table) })
    }
}
