//! The parts of an ELF file that relocatable and linked objects share.

use std::borrow::Cow;

use object::{I64, LittleEndian as LE, U16, U32, U64, bytes_of, elf};
use rustc_hash::FxHashSet;

use super::{Binding, CodeObject, Home, RelocationKind, Section, Symbol, SymbolKind};

pub const HEADER_SIZE: u64 = 64;
pub const SEGMENT_SIZE: u64 = 56;
pub const ENTRY_SIZE: u64 = 24;
/// The ABI that an ELF header names.
pub const HSA: u8 = 64;
/// The section number of a symbol that the linker places in the LDS.
pub const LDS_SECTION: u16 = 0xFF00;

/// A section as the file has it.
#[derive(Default)]
pub struct Part<'a> {
    pub name: Cow<'a, [u8]>,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub data: Cow<'a, [u8]>,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
    pub entry_size: u64,
}

impl<'a> Part<'a> {
    pub fn of(section: &'a Section) -> Part<'a> {
        let Section { kind, flags, align, entry_size, .. } = *section;
        let (name, data) = (Cow::Borrowed(&*section.name), Cow::Borrowed(&*section.data));
        Part { name, kind: kind.0, flags, data, size: section.size(), align, entry_size, ..Part::default() }
    }

    pub fn table(name: &'a str, kind: elf::SectionType, align: u64, entry_size: u64, data: Vec<u8>) -> Part<'a> {
        let name = name.as_bytes().into();
        let size = data.len() as u64;
        Part { name, kind: kind.0, align, entry_size, size, data: data.into(), ..Part::default() }
    }
}

/// A string table.
pub struct Strings(pub Vec<u8>);

impl Strings {
    pub fn new() -> Strings {
        Strings(vec![0])
    }

    pub fn add(&mut self, name: &[u8]) -> u32 {
        if name.is_empty() {
            return 0;
        }
        self.0.extend(name.iter().chain(&[0]));
        (self.0.len() - name.len() - 1) as u32
    }
}

/// The order in which `symbols` are written. So that disassembly need not keep it, it does not depend on where a
/// source mentions them, but for those whose order the linker heeds.
pub fn canonical_order(object: &CodeObject, symbols: &[Symbol]) -> Vec<usize> {
    let heeded: FxHashSet<&[u8]> =
        object.indirect_symbols().into_iter().map(|symbol| &*object.symbols[symbol].name).collect();
    let mut order: Vec<usize> = (0..symbols.len()).collect();
    order.sort_by_key(|&index| {
        let Symbol { name, home, value, kind, binding, .. } = &symbols[index];
        let is_local = *binding == Binding::Local;
        let place = is_local.then_some((*kind != SymbolKind::FILE, home, value));
        (!is_local, place, (is_local || !heeded.contains(&**name)).then_some(name))
    });
    order
}

/// A symbol table's entries, the null one first. `locate` gives a section's number and address in the file.
pub fn symbol_table<'s>(
    symbols: impl Iterator<Item = &'s Symbol>,
    strings: &mut Strings,
    locate: impl Fn(u32) -> (usize, u64),
) -> Vec<u8> {
    let mut table = vec![0; ENTRY_SIZE as usize];
    for symbol in symbols {
        let (section, address) = match symbol.home {
            Home::Undefined => (0, 0),
            Home::Section(section) => locate(section),
            Home::Absolute => (elf::SHN_ABS.0.into(), 0),
            Home::Common => (elf::SHN_COMMON.0.into(), 0),
            Home::Lds => (LDS_SECTION.into(), 0),
        };
        table.extend(bytes_of(&elf::Sym64 {
            st_name: U32::new(LE, strings.add(&symbol.name)),
            st_info: elf::SymbolInfo((symbol.binding as u8) << 4 | symbol.kind.0),
            st_other: elf::SymbolOther(symbol.visibility as u8),
            st_shndx: U16::new(LE, elf::SymbolSection(section as u16)),
            st_value: U64::new(LE, address.wrapping_add(symbol.value)),
            st_size: U64::new(LE, symbol.size),
        }));
    }
    table
}

pub fn add_relocation(table: &mut Vec<u8>, offset: u64, kind: RelocationKind, symbol: usize, addend: i64) {
    let r_info = U64::new(LE, (symbol as u64) << 32 | kind as u64);
    table.extend(bytes_of(&elf::Rela64 { r_offset: U64::new(LE, offset), r_info, r_addend: I64::new(LE, addend) }));
}

/// The whole file. A part with no offset yet follows the one before it, and the names of the sections come last.
pub fn file(object: &CodeObject, mut parts: Vec<Part>, segments: &[elf::ProgramHeader64<LE>]) -> Vec<u8> {
    let mut strings = Strings::new();
    let mut names: Vec<u32> = parts.iter().map(|part| strings.add(&part.name)).collect();
    names.push(strings.add(b".shstrtab"));
    parts.push(Part::table(".shstrtab", elf::SHT_STRTAB, 1, 0, strings.0));
    let mut file = Vec::with_capacity(parts.iter().map(|part| part.data.len() + 512).sum());
    file.resize(HEADER_SIZE as usize, 0);
    file.extend(object::bytes_of_slice(segments));
    for part in &mut parts[1..] {
        if part.offset == 0 {
            // Nothing maps such a part, so a large alignment would only waste space.
            part.offset = (file.len() as u64).next_multiple_of(part.align.clamp(1, 4096));
        }
        if !part.data.is_empty() || part.size == 0 {
            file.resize(part.offset as usize, 0);
            file.extend_from_slice(&part.data);
        }
    }
    file.resize(file.len().next_multiple_of(8), 0);
    let header = header(object, file.len() as u64, parts.len() as u16, segments.len() as u16);
    file[..HEADER_SIZE as usize].copy_from_slice(bytes_of(&header));
    for (part, name) in parts.iter().zip(names) {
        file.extend(bytes_of(&section_header(part, name)));
    }
    file
}

fn header(object: &CodeObject, table: u64, sections: u16, segments: u16) -> elf::FileHeader64<LE> {
    let is_linked = segments > 0;
    elf::FileHeader64 {
        e_ident: elf::Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::OsAbi(HSA),
            abi_version: object.version - 2,
            padding: [0; 7],
        },
        e_type: U16::new(LE, if is_linked { elf::ET_DYN } else { elf::ET_REL }),
        e_machine: U16::new(LE, elf::EM_AMDGPU),
        e_version: U32::new(LE, 1),
        e_entry: U64::new(LE, 0),
        e_phoff: U64::new(LE, if is_linked { HEADER_SIZE } else { 0 }),
        e_shoff: U64::new(LE, table),
        e_flags: U32::new(LE, elf::FileFlags(object.target.flags(object.version))),
        e_ehsize: U16::new(LE, HEADER_SIZE as u16),
        e_phentsize: U16::new(LE, if is_linked { SEGMENT_SIZE as u16 } else { 0 }),
        e_phnum: U16::new(LE, segments),
        e_shentsize: U16::new(LE, size_of::<elf::SectionHeader64<LE>>() as u16),
        e_shnum: U16::new(LE, sections),
        e_shstrndx: U16::new(LE, elf::SymbolSection(sections - 1)),
    }
}

fn section_header(part: &Part, name: u32) -> elf::SectionHeader64<LE> {
    elf::SectionHeader64 {
        sh_name: U32::new(LE, name),
        sh_type: U32::new(LE, elf::SectionType(part.kind)),
        sh_flags: U64::new(LE, elf::SectionFlags(part.flags)),
        sh_addr: U64::new(LE, part.address),
        sh_offset: U64::new(LE, part.offset),
        sh_size: U64::new(LE, part.size),
        sh_link: U32::new(LE, part.link),
        sh_info: U32::new(LE, part.info),
        sh_addralign: U64::new(LE, part.align),
        sh_entsize: U64::new(LE, part.entry_size),
    }
}

pub fn add_uleb128(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 128 {
        bytes.push(value as u8 | 128);
        value >>= 7;
    }
    bytes.push(value as u8);
}

pub fn add_sleb128(bytes: &mut Vec<u8>, mut value: i64) {
    while !(-64..64).contains(&value) {
        bytes.push(value as u8 | 128);
        value >>= 7;
    }
    bytes.push(value as u8 & 127);
}
