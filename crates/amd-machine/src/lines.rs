//! A code object's line table.

use gimli::{ColumnType, Dwarf, EndianSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;
use warpsmith_device::LineEntry;

use crate::image::Elf;

#[derive(Default)]
pub struct Lines {
    pub files: Vec<(u32, String)>,
    /// In order of address. Each holds until the next.
    rows: Vec<(u64, Option<LineEntry>)>,
}

impl Lines {
    /// A damaged table gives what was read before the damage, since a kernel runs well without it.
    pub fn read(file: &[u8]) -> Lines {
        let mut lines = Lines::default();
        if let Ok(file) = Elf::parse(file) {
            let _ = lines.add_units(&file);
        }
        // Where one sequence ends and another begins, the beginning counts.
        lines.rows.sort_by_key(|(address, entry)| (*address, entry.is_some()));
        lines
    }

    /// `offset` counts from the start of the image.
    pub fn at(&self, offset: u64) -> Option<LineEntry> {
        self.rows[..self.rows.partition_point(|row| row.0 <= offset)].last()?.1
    }

    fn add_units(&mut self, file: &Elf<'_>) -> gimli::Result<()> {
        let section = |id: SectionId| {
            let bytes = file.section_by_name(id.name()).and_then(|section| section.data().ok());
            gimli::Result::Ok(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
        };
        let dwarf = Dwarf::load(section)?;
        let mut numbers = FxHashMap::default();
        // Assembly has a line table and no units, so the tables are read one after another.
        let mut offset = 0;
        while offset < section(SectionId::DebugLine)?.len() {
            let program = dwarf.debug_line.program(gimli::DebugLineOffset(offset), 8, None, None)?;
            offset += program.header().unit_length() + usize::from(program.header().format().initial_length_size());
            let mut rows = program.rows();
            while let Some((header, row)) = rows.next_row()? {
                let path = row.file(header).and_then(|entry| dwarf.attr_line_string(entry.path_name()).ok());
                let entry = path.zip(row.line()).filter(|_| !row.end_sequence()).map(|(path, line)| {
                    let file = *numbers.entry(path.slice()).or_insert_with(|| {
                        self.files.push((self.files.len() as u32, path.to_string_lossy().into_owned()));
                        self.files.len() as u32 - 1
                    });
                    let column = if let ColumnType::Column(column) = row.column() { column.get() as u32 } else { 0 };
                    LineEntry { file, line: line.get() as u32, column }
                });
                self.rows.push((row.address(), entry));
            }
        }
        Ok(())
    }
}
