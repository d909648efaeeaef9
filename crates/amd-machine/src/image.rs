//! A linked code object in memory, as the HSA loader leaves it.

use std::ops::Range;
use std::sync::Arc;

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{
    LittleEndian as LE, Object, ObjectKind, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
    SymbolKind, elf,
};
use rustc_hash::FxHashMap;
use warpsmith_amdgpu::object::RelocationKind;
use warpsmith_base::{Diagnostic, Source, Span};
use warpsmith_device::{Error, ErrorKind, Memory, Region, Result, Storage};

/// Images lie from here on, where no host puts anything. Code for gfx12 extends the sign of bit 47 of its own address.
const FIRST_ADDRESS: u64 = 0x1000_0000_0000;
const MAX_BYTES: u64 = 1 << 34;

pub type Elf<'a> = ElfFile64<'a, LE>;

pub struct Image {
    /// Of every segment, for unloading.
    starts: Vec<u64>,
    pub base: u64,
    code: Vec<CodeSegment>,
    /// Of the whole file.
    span: Span,
    /// The addresses of each variable and each descriptor.
    pub data: FxHashMap<String, Range<u64>>,
    /// In order.
    functions: Vec<Range<u64>>,
    /// Each word that a relocation has pointed at code, and that address.
    pub code_pointers: FxHashMap<u64, u64>,
}

struct CodeSegment {
    start: u64,
    in_file: u64,
    bytes: Vec<u8>,
}

pub fn refusal(name: &str, why: impl std::fmt::Display) -> Error {
    Error::code(Diagnostic::new(format!("cannot load {name}: {why}")))
}

impl Image {
    pub fn load(source: Source<'_>, memory: &mut Memory) -> Result<Image> {
        let file = Elf::parse(source.bytes).map_err(|error| refusal(source.name, error))?;
        if file.kind() != ObjectKind::Dynamic {
            return Err(refusal(source.name, "it has not been linked"));
        }
        let is_free = |base: &u64| memory.region(*base).is_none_or(|region| !region.holds(*base));
        let base = (0..).map(|index| FIRST_ADDRESS + index * MAX_BYTES).find(is_free).unwrap_or(FIRST_ADDRESS);
        let mut image = Image {
            starts: Vec::new(),
            base,
            code: Vec::new(),
            span: source.span(0..source.bytes.len()),
            data: FxHashMap::default(),
            functions: Vec::new(),
            code_pointers: FxHashMap::default(),
        };
        match image.fill(&file, source.name, memory) {
            Ok(()) => Ok(image),
            Err(error) => image.unload(memory).and(Err(error)),
        }
    }

    pub fn unload(&self, memory: &mut Memory) -> Result<()> {
        self.starts.iter().try_for_each(|start| memory.free(*start))
    }

    fn fill(&mut self, file: &Elf<'_>, name: &str, memory: &mut Memory) -> Result<()> {
        let is_loaded =
            |header: &&elf::ProgramHeader64<LE>| header.p_type(LE) == elf::PT_LOAD && header.p_memsz(LE) > 0;
        let segments: Vec<_> = file.elf_program_headers().iter().filter(is_loaded).collect();
        let end = |header: &&elf::ProgramHeader64<LE>| header.p_vaddr(LE).saturating_add(header.p_memsz(LE));
        let size = segments.iter().map(end).max().filter(|size| *size <= MAX_BYTES);
        let size = size.ok_or_else(|| refusal(name, "it has no segments, or they span more than 16 GiB"))?;
        let no_memory = || Error::new(ErrorKind::OutOfMemory, format!("no memory for the {size} bytes of {name}"));
        let storage = Arc::new(Storage::zeroed(size).ok_or_else(no_memory)?);
        // The first byte marks these addresses as taken.
        if segments.iter().all(|header| header.p_vaddr(LE) != 0) {
            self.map(0..1, false, "the code object", &storage, memory)?;
        }
        for header in &segments {
            let flags = header.p_flags(LE);
            let is_writable = flags.contains(elf::PF_W);
            let label = if is_writable { "the code object's variables" } else { "the code object's constants" };
            let bytes = header.data(LE, file.data()).ok().filter(|bytes| bytes.len() as u64 <= header.p_memsz(LE));
            let bytes = bytes.ok_or_else(|| refusal(name, "a segment lies outside the file"))?;
            let start = self.base + header.p_vaddr(LE);
            self.map(header.p_vaddr(LE)..end(header), is_writable, label, &storage, memory)
                .map_err(|_| refusal(name, "its segments overlap"))?;
            memory.bytes_mut(start, bytes.len())?.copy_from_slice(bytes);
            if flags.contains(elf::PF_X) {
                self.code.push(CodeSegment { start, in_file: header.p_offset(LE), bytes: bytes.to_vec() });
            }
        }
        self.relocate(file, name, memory)?;
        self.list_symbols(file);
        Ok(())
    }

    #[allow(unsafe_code)]
    fn map(
        &mut self,
        part: Range<u64>,
        writable: bool,
        label: &str,
        storage: &Arc<Storage>,
        memory: &mut Memory,
    ) -> Result<()> {
        let host = storage.start().wrapping_add(part.start as usize);
        let region = Region { host, base: self.base + part.start, size: part.end - part.start, writable };
        // SAFETY: the storage reaches to the end of the last segment, and the mapping keeps it alive.
        self.starts.push(unsafe { memory.map(region, label, Some(storage.clone())) }?);
        Ok(())
    }

    fn relocate(&mut self, file: &Elf<'_>, name: &str, memory: &mut Memory) -> Result<()> {
        for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let symbol = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    file.dynamic_symbol_table().and_then(|table| table.symbol_by_index(index).ok())
                }
                _ => None,
            };
            let anchor = match symbol {
                Some(symbol) if symbol.is_undefined() && symbol.is_weak() => 0,
                Some(symbol) if symbol.is_undefined() => {
                    return Err(refusal(
                        name,
                        format!("it needs `{}`, and does not define that", symbol.name().unwrap_or("?")),
                    ));
                }
                Some(symbol) => self.base.wrapping_add(symbol.address()),
                None => self.base,
            };
            let value = anchor.wrapping_add_signed(relocation.addend());
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            let bytes = value.to_le_bytes();
            let bytes = match RelocationKind::numbered(r_type.0) {
                Some(RelocationKind::None) => continue,
                Some(RelocationKind::Abs64 | RelocationKind::Relative64) => &bytes[..],
                Some(RelocationKind::Abs32Lo | RelocationKind::Abs32) => &bytes[..4],
                Some(RelocationKind::Abs32Hi) => &bytes[4..],
                _ => return Err(refusal(name, format!("the HSA loader has no relocation of type {}", r_type.0))),
            };
            let address = self.base.wrapping_add(offset);
            let is_inside = offset < MAX_BYTES;
            let place = memory.bytes_mut(address, bytes.len()).ok().filter(|_| is_inside);
            place.ok_or_else(|| refusal(name, "a relocation lies outside its segments"))?.copy_from_slice(bytes);
            if !self.code_at(value).is_empty() {
                self.code_pointers.insert(address, value);
            }
        }
        for segment in &mut self.code {
            segment.bytes = memory.bytes(segment.start, segment.bytes.len())?.to_vec();
        }
        Ok(())
    }

    fn list_symbols(&mut self, file: &Elf<'_>) {
        // The exported ones come last, so that they win over local ones of the same name.
        for symbol in file.symbols().chain(file.dynamic_symbols()).filter(ObjectSymbol::is_definition) {
            let start = self.base.wrapping_add(symbol.address());
            let addresses = start..start.saturating_add(symbol.size());
            match (symbol.kind(), symbol.name()) {
                (SymbolKind::Text, _) => self.functions.push(addresses),
                (_, Ok(name)) => drop(self.data.insert(name.into(), addresses)),
                _ => {}
            }
        }
        self.functions.sort_by_key(|function| (function.start, function.end));
    }

    fn segment_at(&self, address: u64) -> Option<&CodeSegment> {
        self.code.iter().find(|segment| address.wrapping_sub(segment.start) < segment.bytes.len() as u64)
    }

    /// From an address to the end of its segment. Empty unless that holds code.
    pub fn code_at(&self, address: u64) -> &[u8] {
        self.segment_at(address).map_or(&[], |segment| &segment.bytes[(address - segment.start) as usize..])
    }

    /// The place in the file of some code.
    pub fn span_at(&self, address: u64) -> Span {
        let start = |segment: &CodeSegment| self.span.start + (segment.in_file + (address - segment.start)) as u32;
        self.segment_at(address).map(start).map_or_else(Span::default, |start| Span { start, end: start + 4 })
    }

    /// The end of the function that an address is in, if a symbol tells that.
    pub fn end_of_function(&self, address: u64) -> Option<u64> {
        let before = &self.functions[..self.functions.partition_point(|function| function.start <= address)];
        before.last().map(|function| function.end).filter(|end| address < *end)
    }
}
