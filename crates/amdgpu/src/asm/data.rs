//! Directives that put bytes in the current section.

use std::ops::RangeInclusive;

use warpsmith_base::float::Format;
use warpsmith_base::{Diagnostic, Result};

use super::Assembler;
use super::finish::{Fixup, Use, check_fits};
use super::growth::leb128;
use crate::isa::NOP;
use crate::object::{MOST_BYTES, RelocationKind, flag};
use crate::syntax::{Cursor, SectionOffset, Term};
use crate::text::lossy;

impl Assembler {
    /// Handles a directive that makes data, if `name` is one.
    pub(super) fn data_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool> {
        let start = self.scope.here;
        match name {
            ".byte" => self.each(cursor, |this, cursor| this.integer(1, cursor)),
            ".short" | ".hword" | ".2byte" | ".value" => self.each(cursor, |this, cursor| this.integer(2, cursor)),
            ".long" | ".int" | ".4byte" => self.each(cursor, |this, cursor| this.integer(4, cursor)),
            ".quad" | ".8byte" => self.each(cursor, |this, cursor| this.integer(8, cursor)),
            ".float" | ".single" => self.each(cursor, |this, cursor| this.float(Format::F32, cursor)),
            ".double" => self.each(cursor, |this, cursor| this.float(Format::F64, cursor)),
            ".ascii" => self.each(cursor, |this, cursor| this.sections.emit(&cursor.string()?)),
            ".asciz" | ".string" => {
                self.each(cursor, |this, cursor| this.sections.emit(&[cursor.string()?, vec![0]].concat()))
            }
            ".uleb128" | ".sleb128" => {
                self.each(cursor, |this, cursor| this.variable_length(name == ".sleb128", cursor))
            }
            ".zero" | ".space" | ".skip" => self.space(false, cursor),
            ".org" => self.space(true, cursor),
            ".fill" => self.fill(cursor),
            ".p2align" | ".balign" | ".align" => self.align(name, 1, cursor),
            ".p2alignw" | ".balignw" => self.align(name, 2, cursor),
            ".p2alignl" | ".balignl" => self.align(name, 4, cursor),
            ".reloc" => self.relocation(cursor),
            _ => return Ok(false),
        }?;
        // A `.loc` describes the next data, but not padding.
        if !matches!(name, ".zero" | ".space" | ".skip" | ".org" | ".reloc") && !name.contains("align") {
            self.dwarf.lines.mark(start);
        }
        Ok(true)
    }

    /// Reads a list that may be empty.
    pub(super) fn each(
        &mut self,
        cursor: &mut Cursor,
        item: impl Fn(&mut Self, &mut Cursor) -> Result<()>,
    ) -> Result<()> {
        let mut has_more = !cursor.at_end();
        while has_more {
            self.scope.here = self.sections.here();
            item(self, cursor)?;
            has_more = cursor.eat(b',');
        }
        Ok(())
    }

    /// Reads `, number` if it follows. The number alone may be left out too.
    pub(super) fn optional(
        &mut self,
        cursor: &mut Cursor,
        range: RangeInclusive<i64>,
        what: &str,
    ) -> Result<Option<i64>> {
        (cursor.eat(b',') && cursor.peek() != b',').then(|| self.scope.bounded(cursor, range, what)).transpose()
    }

    fn integer(&mut self, bytes: usize, cursor: &mut Cursor) -> Result<()> {
        let start = cursor.position;
        let value = match self.scope.expression(cursor)? {
            Term::Constant(value) => check_fits(value, bytes).map_err(|error| error.or_at(cursor.span_from(start)))?,
            term => {
                self.fixups.push(Fixup {
                    place: self.scope.here,
                    usage: Use::Data(bytes),
                    term,
                    span: cursor.span_from(start),
                });
                0
            }
        };
        self.sections.emit(&value.to_le_bytes()[..bytes])
    }

    /// A float may also be written as an integer, `inf` or `nan`.
    fn float(&mut self, format: Format, cursor: &mut Cursor) -> Result<()> {
        cursor.eat(b'+');
        let is_negative = cursor.eat(b'-');
        let text = cursor.float_text();
        // To assemblers, `nan` is the NaN that has every bit set but the sign.
        let nan = u64::MAX >> (65 - format.bits());
        let magnitude = if text.eq_ignore_ascii_case(b"nan") { Some(nan) } else { format.parse(&lossy(text)) };
        let magnitude =
            magnitude.ok_or_else(|| Diagnostic::at(cursor.span_of_last(text), "expected a decimal number"))?;
        let bits = if is_negative { format.neg(magnitude) } else { magnitude };
        self.sections.emit(&bits.to_le_bytes()[..format.bits() as usize / 8])
    }

    fn variable_length(&mut self, signed: bool, cursor: &mut Cursor) -> Result<()> {
        let start = cursor.position;
        let term = self.scope.expression(cursor)?;
        match self.scope.absolute(term) {
            Ok(value) => self.sections.emit(&leb128(value, signed)),
            Err(_) => self.reserve_leb128(signed, term, cursor.span_from(start)),
        }
    }

    /// So many bytes or, for `.org`, up to that offset.
    fn space(&mut self, is_offset: bool, cursor: &mut Cursor) -> Result<()> {
        let start = if is_offset { self.scope.here.offset as i64 } else { 0 };
        let end = self.scope.bounded(cursor, start..=i64::MAX, if is_offset { "the offset" } else { "the size" })?;
        let byte = self.optional(cursor, -128..=255, "the byte")?.unwrap_or(0);
        self.sections.fill(&[byte as u8], (end - start) as u64)
    }

    fn fill(&mut self, cursor: &mut Cursor) -> Result<()> {
        let times = self.scope.bounded(cursor, 0..=i64::MAX, "the number of repetitions")?;
        let size = self.optional(cursor, 0..=8, "the size")?.unwrap_or(1);
        let value = self.optional(cursor, i64::MIN..=i64::MAX, "the value")?.unwrap_or(0);
        // As in GNU as, only the lower four bytes of the value count.
        self.sections.fill(&u64::from(value as u32).to_le_bytes()[..size as usize], times as u64)
    }

    fn align(&mut self, name: &str, width: usize, cursor: &mut Cursor) -> Result<()> {
        let align = if name.starts_with(".p2") {
            1 << self.scope.bounded(cursor, 0..=MOST_BYTES.ilog2().into(), "the power of two")?
        } else {
            self.alignment(cursor)?
        };
        let value = self.optional(cursor, i32::MIN.into()..=u32::MAX.into(), "the padding")?;
        let most = self.optional(cursor, 1..=i64::MAX, "the longest padding")?.map_or(u64::MAX, |most| most as u64);
        if value.is_none() && width == 1 && self.sections.current().has(flag::EXECUTE) {
            return self.sections.align(align, &NOP.to_le_bytes(), most);
        }
        self.sections.align(align, &value.unwrap_or(0).to_le_bytes()[..width], most)
    }

    pub(super) fn alignment(&mut self, cursor: &mut Cursor) -> Result<u64> {
        let align = self.scope.bounded(cursor, 0..=MOST_BYTES as i64, "the alignment")?.max(1) as u64;
        if align.is_power_of_two() { Ok(align) } else { Err(Diagnostic::new("the alignment must be a power of two")) }
    }

    /// Reads `place, R_AMDGPU_TYPE[, expression]`.
    fn relocation(&mut self, cursor: &mut Cursor) -> Result<()> {
        let start = cursor.position;
        let here = self.scope.here;
        let at = self.scope.expression(cursor).and_then(|term| self.scope.evaluate(term))?;
        // A number counts from the start of the current section.
        let base = at.plus.map_or(Some(SectionOffset { offset: 0, ..here }), |base| self.scope.place_of(base));
        let unplaced =
            || Diagnostic::at(cursor.span_from(start), "the place of a relocation must be defined before it");
        let place = base.filter(|_| at.minus.is_none()).ok_or_else(unplaced)?.moved(at.constant);
        cursor.expect(b',')?;
        let name = cursor.word();
        let unknown = || Diagnostic::at(cursor.span_of_last(name), "expected a type such as `R_AMDGPU_ABS64`");
        let usage = Use::Relocation(RelocationKind::named(name).ok_or_else(unknown)?);
        let term = if cursor.eat(b',') { self.scope.expression(cursor)? } else { Term::Constant(0) };
        self.fixups.push(Fixup { place, usage, term, span: cursor.span_from(start) });
        Ok(())
    }
}
