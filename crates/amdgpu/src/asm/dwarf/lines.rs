//! `.loc`, and the line table.

use gimli::constants as dw;
use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result};

use super::files::Files;
use super::{ADDRESS_BYTES, INSTRUCTION_BYTES, Table};
use crate::asm::sections::Sections;
use crate::object::{RelocationKind, Section, SectionKind};
use crate::syntax::{Cursor, Scope, SectionOffset};

const NAME: &[u8] = b".debug_line";

/// One byte, a special opcode, steps the address and moves the line by one of `LINE_RANGE` amounts from `LINE_BASE`.
const LINE_BASE: i64 = -5;
const LINE_RANGE: u64 = 14;
const OPCODE_BASE: u64 = 13;
/// How many operands each of the standard opcodes has.
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
/// How many instructions `DW_LNS_const_add_pc` steps over.
const CONSTANT_STEP: u64 = (255 - OPCODE_BASE) / LINE_RANGE;

#[derive(Clone, Copy)]
struct Row {
    offset: u64,
    file: u32,
    line: u32,
    column: u32,
    isa: u32,
    discriminator: u32,
    is_statement: bool,
    starts_block: bool,
    ends_prologue: bool,
    starts_epilogue: bool,
}

impl Default for Row {
    /// The state in which a line program starts.
    fn default() -> Row {
        Row {
            offset: 0,
            file: 1,
            line: 1,
            column: 0,
            isa: 0,
            discriminator: 0,
            is_statement: true,
            starts_block: false,
            ends_prologue: false,
            starts_epilogue: false,
        }
    }
}

#[derive(Default)]
pub struct Lines {
    /// What the last `.loc` said.
    last: Row,
    /// The section in which that waits for the instruction or the data that it describes.
    waits_in: Option<u32>,
    /// Each section that has rows, in the order of their first.
    sequences: Vec<(u32, Vec<Row>)>,
    sequence_of: FxHashMap<u32, usize>,
}

impl Lines {
    /// Reads `file [line [column]]`, and then any options.
    pub fn locate(&mut self, files: &Files, scope: &mut Scope, cursor: &mut Cursor) -> Result<()> {
        self.mark(scope.here);
        let mut number = |cursor: &mut Cursor, most: u32, what: &str| {
            scope.bounded(cursor, 0..=most.into(), what).map(|number| number as u32)
        };
        let start = cursor.position;
        let file = number(cursor, u32::MAX, "a file's number")?;
        if !files.has(file.into()) {
            return Err(Diagnostic::at(cursor.span_from(start), format!("no `.file` has declared file {file}")));
        }
        let mut row = Row { file, line: 0, is_statement: self.last.is_statement, ..Row::default() };
        for (field, what) in [(&mut row.line, "a line"), (&mut row.column, "a column")] {
            if cursor.peek().is_ascii_digit() {
                *field = number(cursor, u32::MAX, what)?;
            }
        }
        while !cursor.at_end() {
            match cursor.word() {
                b"basic_block" => row.starts_block = true,
                b"prologue_end" => row.ends_prologue = true,
                b"epilogue_begin" => row.starts_epilogue = true,
                b"is_stmt" => row.is_statement = number(cursor, 1, "`is_stmt`")? == 1,
                b"isa" => row.isa = number(cursor, u32::MAX, "`isa`")?,
                b"discriminator" => row.discriminator = number(cursor, u32::MAX, "a discriminator")?,
                word => {
                    let known = "`basic_block`, `prologue_end`, `epilogue_begin`, `is_stmt`, `isa` or `discriminator`";
                    return Err(Diagnostic::at(cursor.span_of_last(word), format!("expected {known}")));
                }
            }
        }
        self.last = row;
        self.waits_in = Some(scope.here.section);
        Ok(())
    }

    /// Says that an instruction or data starts at `place`.
    #[inline]
    pub fn mark(&mut self, place: SectionOffset) {
        if self.waits_in.take() == Some(place.section) {
            self.add_row(place);
        }
    }

    fn add_row(&mut self, place: SectionOffset) {
        let index = *self.sequence_of.entry(place.section).or_insert_with(|| {
            self.sequences.push((place.section, Vec::new()));
            self.sequences.len() - 1
        });
        self.sequences[index].1.push(Row { offset: place.offset, ..self.last });
    }

    pub fn write(&self, files: &Files, sections: &mut Sections) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let sizes: Vec<u64> = sections.all.iter().map(Section::size).collect();
        let table = self.table(files, sections, |section| sizes[section as usize])?;
        table.append_to(Section::new(NAME, SectionKind::DATA, 0), sections)
    }

    fn table(&self, files: &Files, sections: &mut Sections, size_of: impl Fn(u32) -> u64) -> Result<Table> {
        let mut table = Table::default();
        table.with_length(|table| {
            table.add(&files.version().to_le_bytes());
            if files.version() == 5 {
                // There are no segments.
                table.add(&[ADDRESS_BYTES, 0]);
            }
            table.with_length(|table| {
                // An instruction holds one operation, and a row is a statement unless it says otherwise.
                table.add(&[INSTRUCTION_BYTES as u8, 1, 1]);
                table.add(&[LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8]).add(&OPERAND_COUNTS);
                files.write(table, sections)
            })?;
            for (section, rows) in &self.sequences {
                let mut program = Program { table, section: *section, address: None, state: Row::default() };
                rows.iter().for_each(|row| program.row(*row));
                program.end(size_of(*section));
            }
            Ok(())
        })?;
        Ok(table)
    }
}

/// Where the code of a place in the source starts.
#[derive(Clone, Copy)]
pub struct SourceLine {
    pub offset: u64,
    /// Counted from 0.
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// The line table of code that is not assembled, and is all in the section numbered `text`. `lines` are in order.
pub fn line_table(paths: &[&str], text: u32, size: u64, lines: &[SourceLine]) -> Result<Section<'static>> {
    let row =
        |&SourceLine { offset, file, line, column }| Row { offset, file: file + 1, line, column, ..Row::default() };
    let lines = Lines { sequences: vec![(text, lines.iter().map(row).collect())], ..Lines::default() };
    let Table { bytes, relocations } = lines.table(&Files::of(paths), &mut Sections::new(), |_| size)?;
    Ok(Section { data: bytes.into(), relocations, ..Section::new(NAME, SectionKind::DATA, 0) })
}

/// The opcodes that make one section's rows.
struct Program<'t> {
    table: &'t mut Table,
    section: u32,
    address: Option<u64>,
    state: Row,
}

impl Program<'_> {
    fn row(&mut self, row: Row) {
        let before = std::mem::replace(&mut self.state, row);
        if row.file != before.file {
            self.standard(dw::DW_LNS_set_file).unsigned(row.file.into());
        }
        if row.column != before.column {
            self.standard(dw::DW_LNS_set_column).unsigned(row.column.into());
        }
        if row.discriminator != 0 {
            let length = u64::from(row.discriminator.ilog2() / 7 + 1);
            self.extended(dw::DW_LNE_set_discriminator, length).unsigned(row.discriminator.into());
        }
        if row.isa != before.isa {
            self.standard(dw::DW_LNS_set_isa).unsigned(row.isa.into());
        }
        let flags = [
            (row.is_statement != before.is_statement, dw::DW_LNS_negate_stmt),
            (row.starts_block, dw::DW_LNS_set_basic_block),
            (row.ends_prologue, dw::DW_LNS_set_prologue_end),
            (row.starts_epilogue, dw::DW_LNS_set_epilogue_begin),
        ];
        flags.into_iter().filter(|(is_set, _)| *is_set).for_each(|(_, opcode)| _ = self.standard(opcode));
        let steps = self.steps_to(row.offset);
        self.advance(steps, i64::from(row.line) - i64::from(before.line));
    }

    /// How many instructions on `offset` lies. Where that is no whole number, the address is set outright.
    fn steps_to(&mut self, offset: u64) -> u64 {
        let distance = self.address.replace(offset).map(|address| offset - address);
        let distance = distance.filter(|distance| distance.is_multiple_of(INSTRUCTION_BYTES));
        if distance.is_none() {
            let place = SectionOffset { section: self.section, offset };
            self.extended(dw::DW_LNE_set_address, ADDRESS_BYTES.into()).reference(RelocationKind::Abs64, place);
        }
        distance.unwrap_or(0) / INSTRUCTION_BYTES
    }

    /// Moves on, and adds a row.
    fn advance(&mut self, mut steps: u64, mut lines: i64) {
        let is_far = !(LINE_BASE..LINE_BASE + LINE_RANGE as i64).contains(&lines);
        if is_far {
            self.standard(dw::DW_LNS_advance_line).signed(std::mem::take(&mut lines));
        }
        let special = |steps: u64| u8::try_from(OPCODE_BASE + (lines - LINE_BASE) as u64 + LINE_RANGE * steps).ok();
        let last = if steps == 0 && lines == 0 {
            None
        } else if special(steps).is_some() {
            special(steps)
        } else if steps >= CONSTANT_STEP && special(steps - CONSTANT_STEP).is_some() {
            self.standard(dw::DW_LNS_const_add_pc);
            steps -= CONSTANT_STEP;
            special(steps)
        } else {
            self.standard(dw::DW_LNS_advance_pc).unsigned(steps);
            special(0).filter(|_| !is_far)
        };
        self.table.add(&[last.unwrap_or(dw::DW_LNS_copy.0)]);
    }

    fn end(&mut self, offset: u64) {
        match self.steps_to(offset) {
            0 => {}
            CONSTANT_STEP => _ = self.standard(dw::DW_LNS_const_add_pc),
            steps => _ = self.standard(dw::DW_LNS_advance_pc).unsigned(steps),
        }
        self.extended(dw::DW_LNE_end_sequence, 0);
    }

    fn standard(&mut self, opcode: dw::DwLns) -> &mut Table {
        self.table.add(&[opcode.0])
    }

    fn extended(&mut self, opcode: dw::DwLne, operand_bytes: u64) -> &mut Table {
        self.table.add(&[0]).unsigned(1 + operand_bytes).add(&[opcode.0])
    }
}
