//! Where a loadable object's sections lie, and its segments.

use object::{LittleEndian as LE, U32, U64, elf};

use crate::object::image::{HEADER_SIZE, Part, SEGMENT_SIZE};
use crate::object::{SectionKind, flag};

const PAGE: u64 = 0x1000;
pub const PADDING: &str = ".relro_padding";

/// The groups of sections that are loaded together, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    ReadOnly,
    Code,
    WritableCode,
    /// Written by the loader, and then protected.
    Relocated,
    Writable,
    Never,
}

impl Load {
    fn permissions(self) -> u32 {
        match self {
            Load::ReadOnly | Load::Never => elf::PF_R.0,
            Load::Code => elf::PF_R.0 | elf::PF_X.0,
            Load::WritableCode => elf::PF_R.0 | elf::PF_W.0 | elf::PF_X.0,
            Load::Relocated | Load::Writable => elf::PF_R.0 | elf::PF_W.0,
        }
    }
}

/// What sections are sorted by.
pub fn rank(part: &Part) -> (Load, u8) {
    let relocated = [".data.rel.ro", ".init_array", ".fini_array", ".dynamic", ".got", PADDING];
    let load = match [flag::ALLOC, flag::EXECUTE, flag::WRITE].map(|flag| part.flags & flag != 0) {
        [false, _, _] => return (Load::Never, 0),
        [_, false, false] => Load::ReadOnly,
        [_, true, false] => Load::Code,
        [_, true, true] => Load::WritableCode,
        _ if relocated.iter().any(|name| *name.as_bytes() == *part.name) => Load::Relocated,
        _ => Load::Writable,
    };
    match SectionKind(part.kind) {
        SectionKind::NOTE => (load, 0),
        kind if kind.is_derived() && load == Load::ReadOnly => (load, 1),
        SectionKind::ZEROS => (load, 3),
        _ => (load, 2),
    }
}

/// Gives the loaded parts their addresses and offsets, and returns the program headers.
pub fn assign_addresses(parts: &mut [Part]) -> Vec<elf::ProgramHeader64<LE>> {
    let loaded = parts[1..].iter().take_while(|part| rank(part).0 != Load::Never).count();
    let parts = &mut parts[1..=loaded];
    let headers = SEGMENT_SIZE * segments(parts, 0).len() as u64;
    let mut address = HEADER_SIZE + headers;
    let mut offset = HEADER_SIZE + headers;
    for (index, load) in parts.chunk_by_mut(|a, b| rank(a).0 == rank(b).0).enumerate() {
        if index > 0 {
            // A new page in memory, but the same page of the file.
            address = (address.next_multiple_of(PAGE) + address % PAGE).next_multiple_of(load[0].align);
            offset += address.wrapping_sub(offset) % alignment(load);
        }
        let distance = address - offset;
        for part in load {
            part.address = address.next_multiple_of(part.align);
            if part.kind == SectionKind::ZEROS.0 {
                part.offset = offset;
            } else {
                part.offset = part.address - distance;
                offset = part.offset + part.size;
            }
            address = part.address + part.size;
            if *part.name == *PADDING.as_bytes() {
                part.size = address.next_multiple_of(PAGE) - address;
            }
        }
    }
    segments(parts, headers)
}

fn alignment(load: &[Part]) -> u64 {
    load.iter().fold(PAGE, |align, part| align.max(part.align))
}

fn segments(parts: &[Part], headers: u64) -> Vec<elf::ProgramHeader64<LE>> {
    let read = elf::PF_R.0;
    let write = elf::PF_R.0 | elf::PF_W.0;
    let loads = || parts.chunk_by(|a, b| rank(a).0 == rank(b).0);
    let table = Part { address: HEADER_SIZE, offset: HEADER_SIZE, size: headers, ..Part::default() };
    let mut all = vec![segment(elf::PT_PHDR, read, 8, &table, &table)];
    for (index, load) in loads().enumerate() {
        let first = if index == 0 { &Part::default() } else { &load[0] };
        all.push(segment(elf::PT_LOAD, rank(&load[0]).0.permissions(), alignment(load), first, &load[load.len() - 1]));
    }
    let of_kind = |kind: u32| parts.iter().filter(move |part| part.kind == kind);
    all.extend(of_kind(elf::SHT_DYNAMIC.0).map(|part| segment(elf::PT_DYNAMIC, write, 8, part, part)));
    let relocated = loads().filter(|load| rank(&load[0]).0 == Load::Relocated);
    all.extend(relocated.map(|load| segment(elf::PT_GNU_RELRO, read, 1, &load[0], &load[load.len() - 1])));
    all.push(segment(elf::PT_GNU_STACK, write, 0, &Part::default(), &Part::default()));
    all.extend(of_kind(SectionKind::NOTE.0).map(|part| segment(elf::PT_NOTE, read, part.align, part, part)));
    all
}

fn segment(
    kind: elf::ProgramType,
    permissions: u32,
    align: u64,
    first: &Part,
    last: &Part,
) -> elf::ProgramHeader64<LE> {
    let stored = if last.kind == SectionKind::ZEROS.0 { 0 } else { last.size };
    elf::ProgramHeader64 {
        p_type: U32::new(LE, kind),
        p_flags: U32::new(LE, elf::ProgramFlags(permissions)),
        p_offset: U64::new(LE, first.offset),
        p_vaddr: U64::new(LE, first.address),
        p_paddr: U64::new(LE, first.address),
        p_filesz: U64::new(LE, last.offset + stored - first.offset),
        p_memsz: U64::new(LE, last.address + last.size - first.address),
        p_align: U64::new(LE, align),
    }
}
