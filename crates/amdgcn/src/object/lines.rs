//! The line table, and the least of DWARF that leads a debugger to it.

use rustc_hash::FxHashMap;
use warpsmith_amdgpu::asm::{SourceLine, line_table};
use warpsmith_amdgpu::object::{Anchor, CodeObject, Home, Relocation, RelocationKind, Section, SectionKind};
use warpsmith_base::Result;

use crate::{Compiled, Program};

/// One kind of entry, a compilation unit with no children. It has a name, the offset of its line table, and the start
/// and the length of its code.
const ABBREVIATIONS: [u8; 14] = [1, 0x11, 0, 0x03, 0x08, 0x10, 0x17, 0x11, 0x01, 0x12, 0x06, 0, 0, 0];

impl Program<'_> {
    /// Adds to what [`Program::object`] made of the same functions, if any of their instructions has a line.
    pub fn add_lines(&self, object: &mut CodeObject<'static>, functions: &[Compiled]) -> Result<()> {
        let context = &self.module.context;
        if context.files.is_empty() {
            return Ok(());
        }
        let symbols: FxHashMap<&[u8], _> = object.symbols.iter().map(|it| (&*it.name, (it.home, it.value))).collect();
        let mut text = 0;
        let mut paths = Vec::new();
        let mut numbers = FxHashMap::default();
        let mut lines = Vec::<SourceLine>::new();
        for function in functions {
            let Some(&(Home::Section(section), start)) = symbols.get(context.symbols[function.symbol].name.as_bytes())
            else {
                continue;
            };
            text = section;
            let first = lines.len();
            let places = function
                .bytes
                .places
                .iter()
                .map(|&(offset, loc)| (offset, context.lines[context.locations[loc].line as usize]));
            for (offset, place) in places.filter(|(_, place)| place.line != 0) {
                let file = *numbers.entry(place.file).or_insert_with(|| {
                    paths.push(&*context.files[place.file as usize]);
                    paths.len() as u32 - 1
                });
                // A function's first line also stands for its prologue.
                let offset = start + if lines.len() == first { 0 } else { u64::from(offset) };
                if lines[first..]
                    .last()
                    .is_none_or(|last| (last.file, last.line, last.column) != (file, place.line, place.column))
                {
                    lines.push(SourceLine { offset, file, line: place.line, column: place.column });
                }
            }
            // Line 0 keeps the last line of one function from reaching over the next.
            if let Some(last) = lines.last().filter(|last| lines.len() == first && last.line != 0) {
                lines.push(SourceLine { offset: start, line: 0, column: 0, ..*last });
            }
        }
        let Some(name) = paths.first() else { return Ok(()) };
        let size = object.sections[text as usize].size();
        let table = object.sections.len() as u32;
        let abbreviations =
            Section { data: ABBREVIATIONS[..].into(), ..Section::new(b".debug_abbrev", SectionKind::DATA, 0) };
        let unit = compilation_unit(name, [table + 1, table, text], size);
        object.sections.extend([line_table(&paths, text, size, &lines)?, abbreviations, unit]);
        Ok(())
    }
}

/// In DWARF 4. It refers to the starts of these sections.
fn compilation_unit(name: &str, [abbreviations, table, text]: [u32; 3], code_bytes: u64) -> Section<'static> {
    let mut relocations = Vec::new();
    let mut refer = |data: &mut Vec<u8>, kind: RelocationKind, section| {
        relocations.push(Relocation { offset: data.len() as u64, kind, anchor: Anchor::Section(section), addend: 0 });
        data.resize(data.len() + kind.bytes(), 0);
    };
    // The length, which is filled in last, and the version.
    let mut data = vec![0, 0, 0, 0, 4, 0];
    refer(&mut data, RelocationKind::Abs32, abbreviations);
    // The size of an address, and the kind of the one entry.
    data.extend([8, 1]);
    data.extend(name.bytes().filter(|&byte| byte != 0).chain([0]));
    refer(&mut data, RelocationKind::Abs32, table);
    refer(&mut data, RelocationKind::Abs64, text);
    data.extend((code_bytes as u32).to_le_bytes());
    let length = data.len() as u32 - 4;
    data[..4].copy_from_slice(&length.to_le_bytes());
    Section { data: data.into(), relocations, ..Section::new(b".debug_info", SectionKind::DATA, 0) }
}
