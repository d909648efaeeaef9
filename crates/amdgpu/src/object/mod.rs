//! Code objects as plain data, and writing their ELF files.

mod debug;
mod image;
mod link;
mod relocation;
mod write;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use object::elf;

pub(crate) use image::{HSA, LDS_SECTION, add_sleb128, add_uleb128};
pub use relocation::{Anchor, Relocation, RelocationKind};

use crate::descriptor;
use crate::target::TargetId;

/// The most that the sections of one object may hold together.
pub const MOST_BYTES: u64 = 1 << 29;
/// The most that a section of zeros, which takes no room in the file, may hold.
pub const MOST_ZEROS: u64 = 1 << 46;
/// With its relocations and its group, each section takes up to three of the 65,280 numbers that ELF has.
pub const MOST_SECTIONS: usize = 21_000;

/// A relocatable object. A linked one is read as the relocatable object that links to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeObject<'a> {
    pub target: TargetId,
    /// The code object version, from 3 to 6.
    pub version: u8,
    pub was_linked: bool,
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol>,
    /// The symbols whose address matters, if the object says which those are.
    pub address_significant: Option<Vec<u32>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section<'a> {
    pub name: Box<[u8]>,
    pub kind: SectionKind,
    pub flags: u64,
    pub align: u64,
    pub entry_size: u64,
    pub group: Option<Group>,
    /// The section whose order it follows.
    pub follows: Option<u32>,
    pub data: Cow<'a, [u8]>,
    /// The size of a section that the file does not hold.
    pub zeros: u64,
    /// In the order of their offsets.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    pub signature: Box<[u8]>,
    pub comdat: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SectionKind(pub u32);

impl SectionKind {
    pub const DATA: Self = Self(elf::SHT_PROGBITS.0);
    pub const NOTE: Self = Self(elf::SHT_NOTE.0);
    pub const ZEROS: Self = Self(elf::SHT_NOBITS.0);
    pub const INITIALIZERS: Self = Self(elf::SHT_INIT_ARRAY.0);
    pub const FINALIZERS: Self = Self(elf::SHT_FINI_ARRAY.0);
    pub(crate) const ADDRESS_SIGNIFICANT: Self = Self(0x6FFF_4C03);
    /// As `.section` spells them.
    pub(crate) const NAMES: [(&str, Self); 5] = [
        ("progbits", Self::DATA),
        ("note", Self::NOTE),
        ("nobits", Self::ZEROS),
        ("init_array", Self::INITIALIZERS),
        ("fini_array", Self::FINALIZERS),
    ];

    /// Whether sections of this kind are made from the object's other parts when it is written.
    pub(crate) fn is_derived(self) -> bool {
        use elf::{
            SHT_DYNAMIC, SHT_DYNSYM, SHT_GNU_HASH, SHT_GROUP, SHT_HASH, SHT_NULL, SHT_REL, SHT_RELA, SHT_STRTAB,
            SHT_SYMTAB,
        };
        let kinds = [
            SHT_NULL,
            SHT_SYMTAB,
            SHT_STRTAB,
            SHT_RELA,
            SHT_REL,
            SHT_GROUP,
            SHT_DYNSYM,
            SHT_DYNAMIC,
            SHT_HASH,
            SHT_GNU_HASH,
        ];
        kinds.contains(&elf::SectionType(self.0)) || self == Self::ADDRESS_SIGNIFICANT
    }
}

/// The flags of a section.
pub mod flag {
    use object::elf;

    pub const WRITE: u64 = elf::SHF_WRITE.0;
    pub const ALLOC: u64 = elf::SHF_ALLOC.0;
    pub const EXECUTE: u64 = elf::SHF_EXECINSTR.0;
    pub const MERGE: u64 = elf::SHF_MERGE.0;
    pub const STRINGS: u64 = elf::SHF_STRINGS.0;
    pub const FOLLOWS: u64 = elf::SHF_LINK_ORDER.0;
    pub const GROUP: u64 = elf::SHF_GROUP.0;
    pub const RETAIN: u64 = elf::SHF_GNU_RETAIN.0;
    pub const EXCLUDE: u64 = elf::SHF_EXCLUDE.0;

    /// As `.section` spells them.
    pub(crate) const LETTERS: [(u8, u64); 9] = [
        (b'a', ALLOC),
        (b'e', EXCLUDE),
        (b'x', EXECUTE),
        (b'w', WRITE),
        (b'M', MERGE),
        (b'S', STRINGS),
        (b'o', FOLLOWS),
        (b'G', GROUP),
        (b'R', RETAIN),
    ];
}

impl Section<'_> {
    pub fn new(name: &[u8], kind: SectionKind, flags: u64) -> Self {
        Section {
            name: name.into(),
            kind,
            flags,
            align: 1,
            entry_size: 0,
            group: None,
            follows: None,
            data: Cow::Owned(Vec::new()),
            zeros: 0,
            relocations: Vec::new(),
        }
    }

    #[inline]
    pub fn size(&self) -> u64 {
        self.data.len() as u64 + self.zeros
    }

    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// The relocations that start in this part of it.
    pub(crate) fn relocations_in(&self, range: Range<u64>) -> &[Relocation] {
        let before = |offset: u64| self.relocations.partition_point(|relocation| relocation.offset < offset);
        &self.relocations[before(range.start)..before(range.end)]
    }

    /// Where a linker has placed its contents, no later one may merge them again.
    pub(crate) fn settle_merging(&mut self) {
        if self.has(flag::ALLOC) || self.entry_size == 0 {
            (self.flags, self.entry_size) = (self.flags & !(flag::MERGE | flag::STRINGS), 0);
        }
    }

    /// Whether it is named `stem`, or `stem`, a dot and more.
    pub(crate) fn is_named(name: &[u8], stem: &str) -> bool {
        name.strip_prefix(stem.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: Box<[u8]>,
    pub home: Home,
    /// An offset in its section, a number, or the alignment of what the linker places.
    pub value: u64,
    pub size: u64,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: Visibility,
}

impl Symbol {
    pub fn local(name: &[u8], home: Home, kind: SymbolKind) -> Symbol {
        Symbol {
            name: name.into(),
            home,
            value: 0,
            size: 0,
            kind,
            binding: Binding::Local,
            visibility: Visibility::Default,
        }
    }

    /// Whether another object's definition may take its place at load time.
    pub fn is_preemptible(&self) -> bool {
        self.binding != Binding::Local && self.visibility == Visibility::Default
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    Undefined,
    Section(u32),
    Absolute,
    Common,
    Lds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SymbolKind(pub u8);

impl SymbolKind {
    pub const NONE: Self = Self(0);
    pub const OBJECT: Self = Self(1);
    pub const FUNCTION: Self = Self(2);
    pub(crate) const SECTION: Self = Self(3);
    pub const FILE: Self = Self(4);
}

/// With ELF's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Local,
    Global,
    Weak,
}

/// With ELF's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Default,
    Internal,
    Hidden,
    Protected,
}

/// A symbol that has the name and the size of a kernel descriptor.
pub(crate) struct Descriptor<'o> {
    pub symbol: usize,
    pub section: usize,
    pub kernel_name: &'o [u8],
    pub bytes: &'o [u8; descriptor::SIZE],
}

impl CodeObject<'_> {
    pub(crate) fn descriptors(&self) -> impl Iterator<Item = Descriptor<'_>> {
        self.symbols.iter().enumerate().filter_map(|(index, symbol)| {
            let (Home::Section(section), true) = (symbol.home, symbol.size == descriptor::SIZE as u64) else {
                return None;
            };
            let bytes = self.sections[section as usize].data.get(symbol.value as usize..)?.first_chunk()?;
            let kernel_name = symbol.name.strip_suffix(b".kd")?;
            Some(Descriptor { symbol: index, section: section as usize, kernel_name, bytes })
        })
    }

    /// In order, the global symbols that are reached through the global offset table. Its entries have their order.
    pub(crate) fn indirect_symbols(&self) -> BTreeSet<usize> {
        let relocations = self.sections.iter().flat_map(|section| &section.relocations);
        let symbols = relocations.filter(|relocation| relocation.kind.is_indirect()).filter_map(|relocation| {
            match relocation.anchor {
                Anchor::Symbol(symbol) => Some(symbol as usize),
                _ => None,
            }
        });
        symbols.filter(|&symbol| self.symbols[symbol].binding != Binding::Local).collect()
    }

    /// The number of the symbol that has each name. Of several, a global one wins.
    pub(crate) fn symbols_by_name(&self) -> rustc_hash::FxHashMap<&[u8], usize> {
        let with = |local: bool| {
            self.symbols.iter().enumerate().rev().filter(move |(_, symbol)| (symbol.binding == Binding::Local) == local)
        };
        let named = with(true).chain(with(false)).filter(|(_, symbol)| symbol.kind != SymbolKind::FILE);
        named.map(|(index, symbol)| (&*symbol.name, index)).collect()
    }
}
