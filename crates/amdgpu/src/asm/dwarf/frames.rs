//! The `.cfi_` directives, and the tables of call frames.

use gimli::constants as dw;
use warpsmith_base::{Diagnostic, Result, Span};

use super::{ADDRESS_BYTES, INSTRUCTION_BYTES, Table};
use crate::asm::sections::Sections;
use crate::isa::{File, Register};
use crate::object::{RelocationKind, Section, SectionKind, flag};
use crate::syntax::{Cursor, Scope, SectionOffset};

/// The unit in which a saved register's offset is counted.
const SLOT_BYTES: i64 = 4;
const PROGRAM_COUNTER: u64 = 16;
const LLVM_DEF_ASPACE_CFA: dw::DwCfa = dw::DwCfa(0x30);

pub struct Frames {
    open: Option<Frame>,
    closed: Vec<Frame>,
    wants_eh_frame: bool,
    wants_debug_frame: bool,
}

impl Default for Frames {
    fn default() -> Frames {
        Frames { open: None, closed: Vec::new(), wants_eh_frame: true, wants_debug_frame: false }
    }
}

/// From `.cfi_startproc` to `.cfi_endproc`.
struct Frame {
    span: Span,
    start: SectionOffset,
    /// Of the last instruction while it is open, and then of its end.
    offset: u64,
    common: Common,
    instructions: Table,
    /// The offset of the canonical frame address, after those that have been remembered.
    cfa_offset: i64,
    remembered: Vec<i64>,
}

/// What frames share through a common information entry.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Common {
    return_register: u64,
    is_signal_frame: bool,
}

impl Frames {
    /// Handles the directive whose name has `name` after `.cfi_`, if there is one.
    pub fn directive(&mut self, name: &str, scope: &mut Scope, span: Span, cursor: &mut Cursor) -> Result<bool> {
        let outside = || Diagnostic::new(format!("`.cfi_{name}` follows no `.cfi_startproc` in this section"));
        let is_here = |frame: &mut Frame| frame.start.section == scope.here.section;
        match name {
            "sections" => self.choose_sections(cursor)?,
            "startproc" => {
                self.check_closed()?;
                // A frame has no initial instructions here, so every one is simple.
                cursor.eat_all(b"simple");
                self.open = Some(Frame::new(scope.here, span));
            }
            "endproc" => {
                let frame = self.open.take_if(is_here).ok_or_else(outside)?;
                self.closed.push(Frame { offset: scope.here.offset, ..frame });
            }
            _ => {
                let frame = self.open.as_mut().and_then(|frame| is_here(frame).then_some(frame)).ok_or_else(outside)?;
                return frame.directive(name, &mut Operands { scope, cursor, is_first: true });
            }
        }
        Ok(true)
    }

    fn choose_sections(&mut self, cursor: &mut Cursor) -> Result<()> {
        self.wants_eh_frame = false;
        self.wants_debug_frame = false;
        while !cursor.at_end() {
            match cursor.word() {
                b".eh_frame" => self.wants_eh_frame = true,
                b".debug_frame" => self.wants_debug_frame = true,
                word => {
                    return Err(Diagnostic::at(cursor.span_of_last(word), "expected `.eh_frame` or `.debug_frame`"));
                }
            }
            cursor.eat(b',');
        }
        Ok(())
    }

    fn check_closed(&self) -> Result<()> {
        self.open.as_ref().map_or(Ok(()), |open| Err(Diagnostic::at(open.span, "this has no `.cfi_endproc`")))
    }

    pub fn write(&self, sections: &mut Sections) -> Result<()> {
        self.check_closed()?;
        if self.wants_eh_frame && !self.closed.is_empty() {
            self.write_table(Format::Exceptions, Section::new(b".eh_frame", SectionKind::DATA, flag::ALLOC), sections)?;
        }
        if self.wants_debug_frame && !self.closed.is_empty() {
            self.write_table(Format::Debug, Section::new(b".debug_frame", SectionKind::DATA, 0), sections)?;
        }
        Ok(())
    }

    fn write_table(&self, format: Format, section: Section<'static>, sections: &mut Sections) -> Result<()> {
        let start =
            sections.within(section.clone(), |sections| sections.align(8, &[0], u64::MAX).map(|()| sections.here()))?;
        let mut table = Table::default();
        let align = if format == Format::Debug { 8 } else { 4 };
        let mut written = 0;
        for frames in self.closed.chunk_by(|first, second| first.common == second.common) {
            let common = table.bytes.len();
            table.entry(align, |table| frames[0].common.write(format, table))?;
            for frame in frames {
                written += 1;
                table.entry(if written == self.closed.len() { 8 } else { align }, |table| {
                    let length = frame.offset - frame.start.offset;
                    if format == Format::Debug {
                        table.reference(RelocationKind::Abs32, start.moved(common as i64));
                        table.reference(RelocationKind::Abs64, frame.start).add(&length.to_le_bytes());
                    } else {
                        let back = (table.bytes.len() - common) as u32;
                        table.add(&back.to_le_bytes()).reference(RelocationKind::Rel32, frame.start);
                        // No augmentation data follows.
                        table.add(&(length as u32).to_le_bytes()).add(&[0]);
                    }
                    table.add(&frame.instructions.bytes);
                })?;
            }
        }
        table.append_to(section, sections)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Exceptions,
    Debug,
}

impl Table {
    fn entry(&mut self, align: usize, fill: impl FnOnce(&mut Table)) -> Result<()> {
        self.with_length(|table| {
            fill(table);
            table.bytes.resize(table.bytes.len().next_multiple_of(align), dw::DW_CFA_nop.0);
            Ok(())
        })
    }
}

impl Common {
    fn write(self, format: Format, table: &mut Table) {
        if format == Format::Debug {
            // The mark of a common entry, the version, no augmentation, the size of an address, and no segments.
            table.add(&[0xFF; 4]).add(&[4, 0, ADDRESS_BYTES, 0]);
            table.unsigned(INSTRUCTION_BYTES).signed(SLOT_BYTES).unsigned(self.return_register);
            return;
        }
        // Version 1 has one byte for the register, and version 3 as many as it takes.
        let version = if self.return_register < 128 { 1 } else { 3 };
        table.add(&[0; 4]).add(&[version]).add(if self.is_signal_frame { b"zRS\0" } else { b"zR\0" });
        table.unsigned(INSTRUCTION_BYTES).signed(SLOT_BYTES).unsigned(self.return_register);
        table.add(&[1, (dw::DW_EH_PE_pcrel | dw::DW_EH_PE_sdata4).0]);
    }
}

impl Frame {
    fn new(start: SectionOffset, span: Span) -> Frame {
        Frame {
            span,
            start,
            offset: start.offset,
            common: Common { return_register: PROGRAM_COUNTER, is_signal_frame: false },
            instructions: Table::default(),
            cfa_offset: 0,
            remembered: Vec::new(),
        }
    }

    fn directive(&mut self, name: &str, operands: &mut Operands) -> Result<bool> {
        match name {
            "return_column" => self.common.return_register = operands.register()?,
            "signal_frame" => self.common.is_signal_frame = true,
            _ => {
                self.advance(operands.scope.here.offset)?;
                return self.instruction(name, operands);
            }
        }
        Ok(true)
    }

    fn advance(&mut self, offset: u64) -> Result<()> {
        let distance = offset - std::mem::replace(&mut self.offset, offset);
        if !distance.is_multiple_of(INSTRUCTION_BYTES) {
            return Err(Diagnostic::new("this does not lie a whole number of words into its function"));
        }
        let steps = distance / INSTRUCTION_BYTES;
        let (opcode, bytes) = match steps {
            0 => return Ok(()),
            1..64 => (dw::DwCfa(dw::DW_CFA_advance_loc.0 | steps as u8), 0),
            64..0x100 => (dw::DW_CFA_advance_loc1, 1),
            0x100..0x1_0000 => (dw::DW_CFA_advance_loc2, 2),
            _ => (dw::DW_CFA_advance_loc4, 4),
        };
        self.opcode(opcode).add(&steps.to_le_bytes()[..bytes]);
        Ok(())
    }

    fn instruction(&mut self, name: &str, operands: &mut Operands) -> Result<bool> {
        match name {
            "def_cfa" | "llvm_def_aspace_cfa" => {
                let register = operands.register()?;
                self.cfa_offset = operands.offset()?;
                let offset = self.cfa_offset as u64;
                let has_space = name != "def_cfa";
                self.opcode(if has_space { LLVM_DEF_ASPACE_CFA } else { dw::DW_CFA_def_cfa });
                self.instructions.unsigned(register).unsigned(offset);
                if has_space {
                    self.instructions.unsigned(operands.number(0, u32::MAX.into(), "an address space")? as u64);
                }
            }
            "def_cfa_offset" | "adjust_cfa_offset" => {
                let base = if name == "def_cfa_offset" { 0 } else { self.cfa_offset };
                self.cfa_offset = base + operands.offset()?;
                let offset = self.cfa_offset as u64;
                self.opcode(dw::DW_CFA_def_cfa_offset).unsigned(offset);
            }
            "offset" | "rel_offset" | "val_offset" => self.saved(name, operands.register()?, operands.offset()?)?,
            "def_cfa_register" => _ = self.opcode(dw::DW_CFA_def_cfa_register).unsigned(operands.register()?),
            "undefined" => _ = self.opcode(dw::DW_CFA_undefined).unsigned(operands.register()?),
            "same_value" => _ = self.opcode(dw::DW_CFA_same_value).unsigned(operands.register()?),
            "register" => {
                self.opcode(dw::DW_CFA_register).unsigned(operands.register()?).unsigned(operands.register()?);
            }
            "restore" => match operands.register()? {
                register @ ..64 => _ = self.instructions.add(&[dw::DW_CFA_restore.0 | register as u8]),
                register => _ = self.opcode(dw::DW_CFA_restore_extended).unsigned(register),
            },
            "remember_state" => {
                self.remembered.push(self.cfa_offset);
                self.opcode(dw::DW_CFA_remember_state);
            }
            "restore_state" => {
                let unmatched = || Diagnostic::new("this follows no `.cfi_remember_state`");
                self.cfa_offset = self.remembered.pop().ok_or_else(unmatched)?;
                self.opcode(dw::DW_CFA_restore_state);
            }
            "escape" => {
                while operands.is_first || !operands.cursor.at_end() {
                    self.instructions.add(&[operands.number(-128, 255, "a byte")? as u8]);
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A register that is saved at an offset from the frame's address or, for `val_offset`, that holds such an address.
    fn saved(&mut self, name: &str, register: u64, offset: i64) -> Result<()> {
        let offset = if name == "rel_offset" { offset - self.cfa_offset } else { offset };
        if offset % SLOT_BYTES != 0 {
            return Err(Diagnostic::new(format!("the offset must be a multiple of {SLOT_BYTES}, not {offset}")));
        }
        let slots = offset / SLOT_BYTES;
        match (name, slots, register) {
            ("val_offset", ..0, _) => self.opcode(dw::DW_CFA_val_offset_sf).unsigned(register).signed(slots),
            ("val_offset", ..) => self.opcode(dw::DW_CFA_val_offset).unsigned(register).unsigned(slots as u64),
            (_, ..0, _) => self.opcode(dw::DW_CFA_offset_extended_sf).unsigned(register).signed(slots),
            (_, _, ..64) => self.instructions.add(&[dw::DW_CFA_offset.0 | register as u8]).unsigned(slots as u64),
            _ => self.opcode(dw::DW_CFA_offset_extended).unsigned(register).unsigned(slots as u64),
        };
        Ok(())
    }

    fn opcode(&mut self, opcode: dw::DwCfa) -> &mut Table {
        self.instructions.add(&[opcode.0])
    }
}

/// Reads a directive's operands, and the commas between them.
struct Operands<'a, 't> {
    scope: &'a mut Scope,
    cursor: &'a mut Cursor<'t>,
    is_first: bool,
}

impl Operands<'_, '_> {
    fn comma(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_first) { Ok(()) } else { self.cursor.expect(b',') }
    }

    fn number(&mut self, least: i64, most: i64, what: &str) -> Result<i64> {
        self.comma()?;
        self.scope.bounded(self.cursor, least..=most, what)
    }

    fn offset(&mut self) -> Result<i64> {
        self.number(i32::MIN.into(), u32::MAX.into(), "an offset")
    }

    /// A number, or a name that AMDGPU's DWARF has a number for. As to llvm-mc, a vector register has 64 lanes.
    fn register(&mut self) -> Result<u64> {
        self.comma()?;
        let start = self.cursor.position;
        let word = self.cursor.word();
        Ok(match (word, Register::named(word).map(|register| (register.file, u64::from(register.first)))) {
            (b"exec_lo", _) => 1,
            (b"pc", _) => PROGRAM_COUNTER,
            (b"exec", _) => 17,
            (_, Some((File::Scalar, number @ ..64))) => 32 + number,
            (_, Some((File::Scalar, number @ ..106))) => 1024 + number,
            (_, Some((File::Vector, number @ ..256))) => 2560 + number,
            (_, Some((File::Accumulator, number @ ..256))) => 3072 + number,
            _ => {
                self.cursor.position = start;
                self.scope.bounded(self.cursor, 0..=u32::MAX.into(), "a register's number")? as u64
            }
        })
    }
}
