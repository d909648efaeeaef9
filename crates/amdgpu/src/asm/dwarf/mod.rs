//! The tables that `.file`, `.loc` and `.cfi_*` ask for, in the form that llvm-mc gives them.

mod files;
mod frames;
mod lines;

pub use lines::{SourceLine, line_table};
use warpsmith_base::{Diagnostic, Result, Span};

use super::Assembler;
use super::sections::Sections;
use crate::object::{Anchor, Relocation, RelocationKind, Section, add_sleb128, add_uleb128};
use crate::syntax::{Cursor, SectionOffset};

/// The unit in which the tables count addresses.
const INSTRUCTION_BYTES: u64 = 4;
const ADDRESS_BYTES: u8 = 8;

#[derive(Default)]
pub struct Dwarf {
    files: files::Files,
    pub lines: lines::Lines,
    frames: frames::Frames,
}

impl Assembler {
    /// Handles a directive about lines or call frames, if `name` is one.
    pub(super) fn dwarf_directive(&mut self, name: &str, span: Span, cursor: &mut Cursor) -> Result<bool> {
        match name {
            ".file" => self.dwarf.files.declare(&mut self.scope, span, cursor)?,
            ".loc" => self.dwarf.lines.locate(&self.dwarf.files, &mut self.scope, cursor)?,
            _ => match name.strip_prefix(".cfi_") {
                Some(name) => return self.dwarf.frames.directive(name, &mut self.scope, span, cursor),
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    pub(super) fn write_dwarf(&mut self) -> Result<()> {
        let Dwarf { files, lines, frames } = &self.dwarf;
        frames.write(&mut self.sections)?;
        lines.write(files, &mut self.sections)
    }
}

/// Bytes that will be added to the end of a section.
#[derive(Default)]
struct Table {
    bytes: Vec<u8>,
    /// With offsets into `bytes`.
    relocations: Vec<Relocation>,
}

impl Table {
    fn add(&mut self, bytes: &[u8]) -> &mut Table {
        self.bytes.extend_from_slice(bytes);
        self
    }

    fn unsigned(&mut self, value: u64) -> &mut Table {
        add_uleb128(&mut self.bytes, value);
        self
    }

    fn signed(&mut self, value: i64) -> &mut Table {
        add_sleb128(&mut self.bytes, value);
        self
    }

    fn reference(&mut self, kind: RelocationKind, to: SectionOffset) -> &mut Table {
        let offset = self.bytes.len() as u64;
        self.relocations.push(Relocation {
            offset,
            kind,
            anchor: Anchor::Section(to.section),
            addend: to.offset as i64,
        });
        self.add(&[0; 8][..kind.bytes()])
    }

    /// Adds what `fill` does, after its length.
    fn with_length(&mut self, fill: impl FnOnce(&mut Table) -> Result<()>) -> Result<()> {
        let start = self.add(&[0; 4]).bytes.len();
        fill(self)?;
        let length =
            u32::try_from(self.bytes.len() - start).map_err(|_| Diagnostic::new("a DWARF table is too long"))?;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    fn append_to(self, section: Section<'static>, sections: &mut Sections) -> Result<()> {
        sections.within(section, |sections| {
            let start = sections.here().offset;
            let moved = |relocation: Relocation| Relocation { offset: start + relocation.offset, ..relocation };
            sections.current().relocations.extend(self.relocations.into_iter().map(moved));
            sections.emit(&self.bytes)
        })
    }
}
