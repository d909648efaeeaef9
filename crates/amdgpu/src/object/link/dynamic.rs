//! The tables that the loader reads.

use object::elf;

use super::Linker;
use super::layout::PADDING;
use crate::object::image::{self, ENTRY_SIZE, Part, Strings};
use crate::object::{Binding, CodeObject, Home, Symbol, flag};

const BLOOM_SHIFT: u32 = 26;

fn buckets(defined: usize) -> u32 {
    (defined as u32 / 4).max(1)
}

/// The symbols that the loader sees: the undefined ones, then the others in the order of their hash buckets.
pub fn exported(object: &CodeObject) -> Vec<usize> {
    let symbols = &object.symbols;
    let mut exported = image::canonical_order(object, &object.symbols);
    exported.retain(|&index| symbols[index].binding != Binding::Local);
    let buckets = buckets(exported.iter().filter(|&&index| symbols[index].home != Home::Undefined).count());
    exported.sort_by_cached_key(|&index| {
        let symbol = &symbols[index];
        (symbol.home != Home::Undefined).then(|| elf::gnu_hash(&symbol.name) % buckets)
    });
    exported
}

fn bytes(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn gnu_hash(symbols: &[&Symbol]) -> Vec<u8> {
    let first = symbols.partition_point(|symbol| symbol.home == Home::Undefined);
    let hashes: Vec<u32> = symbols[first..].iter().map(|symbol| elf::gnu_hash(&symbol.name)).collect();
    let count = buckets(hashes.len());
    // Twelve bits of filter for each symbol.
    let mut filter = vec![0_u64; (hashes.len() * 12 / 64 + 1).next_power_of_two()];
    let mut starts = vec![0; count as usize];
    let mut chain = Vec::new();
    for bucket in hashes.chunk_by(|a, b| a % count == b % count) {
        starts[(bucket[0] % count) as usize] = (1 + first + chain.len()) as u32;
        chain.extend(bucket.iter().enumerate().map(|(index, hash)| hash & !1 | u32::from(index + 1 == bucket.len())));
    }
    for hash in &hashes {
        let word = *hash as usize / 64 % filter.len();
        filter[word] |= 1 << (hash % 64) | 1 << ((hash >> BLOOM_SHIFT) % 64);
    }
    let header = [count, 1 + first as u32, filter.len() as u32, BLOOM_SHIFT];
    bytes(
        header
            .into_iter()
            .chain(filter.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]))
            .chain(starts)
            .chain(chain),
    )
}

fn classic_hash(symbols: &[&Symbol]) -> Vec<u8> {
    let count = symbols.len() + 1;
    let mut starts = vec![0; count];
    let mut chain = vec![0; count];
    for (symbol, number) in symbols.iter().zip(1..) {
        chain[number as usize] = std::mem::replace(&mut starts[elf::hash(&symbol.name) as usize % count], number);
    }
    bytes([count as u32; 2].into_iter().chain(starts).chain(chain))
}

impl<'o> Linker<'o> {
    pub(super) fn empty_tables(&self) -> impl Iterator<Item = Part<'o>> + use<'o> {
        let constant = flag::ALLOC;
        let writable = flag::ALLOC | flag::WRITE;
        let tables = [
            (".dynsym", elf::SHT_DYNSYM, constant, 8, ENTRY_SIZE, true),
            (".gnu.hash", elf::SHT_GNU_HASH, constant, 8, 0, true),
            (".hash", elf::SHT_HASH, constant, 4, 4, true),
            (".dynstr", elf::SHT_STRTAB, constant, 1, 0, true),
            (".rela.dyn", elf::SHT_RELA, constant, 8, ENTRY_SIZE, self.needs.has_pointers()),
            (".dynamic", elf::SHT_DYNAMIC, writable, 8, 16, true),
            (".got", elf::SHT_PROGBITS, writable, 8, 0, !self.needs.table.is_empty()),
            (PADDING, elf::SHT_NOBITS, writable, 1, 0, true),
        ];
        let needed = tables.into_iter().filter(|&(.., is_needed)| is_needed);
        needed.map(|(name, kind, flags, align, entry, _)| Part {
            flags,
            ..Part::table(name, kind, align, entry, Vec::new())
        })
    }

    pub(super) fn fill_tables(&mut self) {
        let symbols: Vec<&Symbol> = self.exported.iter().map(|&index| &self.object.symbols[index]).collect();
        let mut strings = Strings::new();
        let table = image::symbol_table(symbols.iter().copied(), &mut strings, |section| self.locate(section));
        let (relocations, relative) = self.dynamic_relocations();
        self.fill(".dynsym", table, ".dynstr").info = 1;
        self.fill(".gnu.hash", gnu_hash(&symbols), ".dynsym");
        self.fill(".hash", classic_hash(&symbols), ".dynsym");
        self.fill(".dynstr", strings.0, "");
        if self.needs.has_pointers() {
            self.fill(".rela.dyn", relocations, ".dynsym");
        }
        if !self.needs.table.is_empty() {
            self.fill(".got", vec![0; 8 * self.needs.table.len()], "");
        }
        self.fill(".dynamic", self.dynamic_section(relative), ".dynstr");
    }

    fn fill(&mut self, name: &str, data: Vec<u8>, link: &str) -> &mut Part<'o> {
        let (number, link) = (self.number_of(name), self.number_of(link));
        let part = &mut self.parts[number];
        (part.size, part.data, part.link) = (data.len() as u64, data.into(), link as u32);
        part
    }

    fn dynamic_section(&self, relative: u64) -> Vec<u8> {
        let part = |name: &str| &self.parts[self.number_of(name)];
        let mut entries = Vec::new();
        if self.needs.has_pointers() {
            let table = part(".rela.dyn");
            entries.extend([
                (elf::DT_RELA, table.address),
                (elf::DT_RELASZ, table.size),
                (elf::DT_RELAENT, ENTRY_SIZE),
            ]);
            entries.extend((relative > 0).then_some((elf::DT_RELACOUNT, relative)));
        }
        entries.extend([
            (elf::DT_SYMTAB, part(".dynsym").address),
            (elf::DT_SYMENT, ENTRY_SIZE),
            (elf::DT_STRTAB, part(".dynstr").address),
            (elf::DT_STRSZ, part(".dynstr").size),
            (elf::DT_GNU_HASH, part(".gnu.hash").address),
            (elf::DT_HASH, part(".hash").address),
        ]);
        let arrays = [
            (".init_array", elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ),
            (".fini_array", elf::DT_FINI_ARRAY, elf::DT_FINI_ARRAYSZ),
        ];
        for (name, start, size) in arrays.into_iter().filter(|array| self.number_of(array.0) != 0) {
            entries.extend([(start, part(name).address), (size, part(name).size)]);
        }
        entries.push((elf::DT_NULL, 0));
        entries.into_iter().flat_map(|(tag, value)| [tag.0 as u64, value]).flat_map(u64::to_le_bytes).collect()
    }
}
