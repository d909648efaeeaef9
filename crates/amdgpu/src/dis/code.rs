//! Instructions, one a line.

use std::ops::Range;

use super::{Line, Printer};
use crate::isa::{self, BAD_BRANCH_OFFSET, Decoded, Decoder, Isa, NOP, Step};
use crate::object::Relocation;
use crate::text::Text;

/// Outside a function, a word that repeats this often is padding.
const SHORTEST_FILL: usize = 8;
const CODE_END: u32 = 0xBF9F_0000;

/// The instructions of bare code, with `.long` for the words that are none.
pub fn raw(isa: Isa, mut code: &[u8]) -> String {
    let mut out = String::new();
    let mut decoder = Decoder::for_text(isa);
    while !code.is_empty() {
        let (step, bytes) = decoder.decode(code);
        print(isa, step, &code[..bytes], None, &mut out);
        code = &code[bytes..];
    }
    out
}

#[inline]
fn print(isa: Isa, step: Step, bytes: &[u8], symbolic: Option<(usize, &str)>, out: &mut String) {
    out.push('\t');
    match step {
        Step::Single(one) => one.print(isa, symbolic, out),
        Step::Pair(pair) => {
            pair[0].print(isa, None, out);
            pair[1].print(isa, None, out.add(" :: "));
        }
        Step::Refused(reason) => words(bytes, out).push_str(&format!(" ; {reason}")),
        Step::Unknown => _ = words(bytes, out),
    }
    out.push('\n');
}

/// `.long` for whole words, and else `.byte`.
pub(super) fn words<'t>(bytes: &[u8], out: &'t mut String) -> &'t mut String {
    let (directive, width) = if bytes.len().is_multiple_of(4) { (".long ", 4) } else { (".byte ", 1) };
    for (index, item) in bytes.chunks(width).enumerate() {
        out.add(if index == 0 { directive } else { ", " }).add("0x");
        let digits = item.iter().rev().flat_map(|byte| [byte >> 4, byte & 15]);
        out.extend(digits.filter_map(|digit| char::from_digit(digit.into(), 16)));
    }
    out
}

impl<'o> Printer<'o> {
    pub(super) fn relocations(&self, section: usize, range: Range<u64>) -> &'o [Relocation] {
        self.object.sections[section].relocations_in(range)
    }

    /// The first offset from `start` that has a label or a relocation, or `end`.
    pub(super) fn next_mark(&self, section: usize, Range { start, end }: Range<u64>) -> u64 {
        let label = self.labels.within(section, start..end).first().copied();
        label
            .unwrap_or(end)
            .min(self.relocations(section, start..end).first().map_or(end, |relocation| relocation.offset))
    }

    pub(super) fn code(&mut self, section: usize, range: Range<u64>, is_function: bool) {
        let data = &self.object.sections[section].data[..range.end as usize];
        let mut offset = range.start;
        let mut mark = self.next_mark(section, range.clone());
        let mut decoder = Decoder::for_text(self.isa);
        while offset < range.end {
            let code = &data[offset as usize..];
            if !is_function && let Some(bytes) = self.fill(&code[..(mark - offset) as usize]) {
                offset += bytes as u64;
                continue;
            }
            // Instructions lie at multiples of four.
            let code = if offset.is_multiple_of(4) { code } else { &code[..code.len().min(4 - offset as usize % 4)] };
            let (step, bytes) = decoder.decode(code);
            let extent = offset..offset + bytes as u64;
            let mut symbolic = None;
            if mark < extent.end {
                symbolic = self.marks(section, extent.clone(), step);
                mark = self.next_mark(section, extent.end..range.end);
            }
            if let (Step::Single(decoded), None) = (step, &symbolic) {
                symbolic = self.branch_target(section as u32, extent.end, decoded);
            }
            let start = self.out.len();
            print(
                self.isa,
                step,
                &code[..bytes],
                symbolic.as_ref().map(|(operand, text)| (*operand, &**text)),
                &mut self.out,
            );
            if let Some(lines) = &mut self.lines {
                // Without the tab and the line's end.
                lines.push(Line { section, offset, text: start + 1..self.out.len() - 1 });
            }
            offset = extent.end;
        }
    }

    /// Prints the `s_nop` or `s_code_end` that `code` starts with many times, and returns their length.
    fn fill(&mut self, code: &[u8]) -> Option<usize> {
        let words = code.as_chunks::<4>().0;
        let first = words.first().filter(|first| matches!(u32::from_le_bytes(**first), 0 | NOP | CODE_END))?;
        let count =
            Some(words.iter().take_while(|word| *word == first).count()).filter(|&count| count >= SHORTEST_FILL)?;
        self.out.add("\t.fill ").decimal(count as i64).add(", 4, ").hex(u32::from_le_bytes(*first)).add("\n");
        Some(4 * count)
    }

    /// Prints the labels and relocations of an instruction, or returns the operand that stands for its relocation.
    fn marks(&mut self, section: usize, extent: Range<u64>, step: Step) -> Option<(usize, String)> {
        self.labels_at(section, extent.clone());
        let relocations = self.relocations(section, extent.clone());
        if let (Step::Single(decoded), [relocation]) = (step, relocations)
            && let Some(operand) = decoded.literal
        {
            let kind = relocation.kind;
            let written = decoded.instruction.operands[usize::from(operand)];
            let is_plain = written.value == isa::Value::Int(0) && !(written.neg || written.abs || written.sext);
            if is_plain && relocation.offset + 4 == extent.end && kind.bytes() == 4 && self.has_specifier(relocation) {
                return Some((
                    operand.into(),
                    self.labels.expression(self.object, &self.names, relocation, kind.specifier()),
                ));
            }
        }
        relocations.iter().for_each(|relocation| self.explicit_relocation(relocation, extent.start));
        None
    }

    #[inline]
    fn branch_target(&self, section: u32, end: u64, decoded: &Decoded) -> Option<(usize, String)> {
        let (operand, distance) = decoded.branch()?;
        let target = end.checked_add_signed(distance).filter(|&target| self.labels.exists(section, target))?;
        let mut label = String::new();
        self.labels.write(section, target, &mut label);
        // The assembler pads such a branch if it is written with a plain label.
        if distance == BAD_BRANCH_OFFSET && self.isa.set.mishandles_a_branch_offset() {
            label = format!("({label} - . - 4) / 4 ; gfx10.1 mishandles this offset; the label alone would mend that");
        }
        Some((operand, label))
    }
}
