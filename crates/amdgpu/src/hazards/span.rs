//! Registers of every file, numbered so that any two runs of them can be compared.

use crate::isa::{File, Register};

/// Registers in a row, in one numbering: scalar registers by their operand codes, the halves of vector and of
/// accumulation registers, and hardware registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u16,
    pub end: u16,
}

pub const VCC: u16 = 106;
pub const EXEC: u16 = 126;
pub const FIRST_VECTOR: u16 = 256;
const FIRST_ACCUMULATOR: u16 = FIRST_VECTOR + 512;
pub const FIRST_HARDWARE: u16 = FIRST_ACCUMULATOR + 512;
pub const MODE: u16 = FIRST_HARDWARE + 1;
pub const STATUS: u16 = FIRST_HARDWARE + 2;
pub const TRAP_STATUS: Span = Span::at(FIRST_HARDWARE + 3, 1);
pub const PRIVILEGED_STATE: u16 = FIRST_HARDWARE + 4;

impl Span {
    pub const SCALARS: Span = Span::at(0, 124);

    pub const fn at(start: u16, count: u16) -> Span {
        Span { start, end: start + count }
    }

    pub fn of(Register { file, first, count, half }: Register) -> Span {
        let count = u16::from(count);
        let file = match file {
            File::Scalar | File::Trap => return Span::at(file.first_code() + first, count),
            File::Vector => FIRST_VECTOR,
            File::Accumulator => FIRST_ACCUMULATOR,
        };
        half.map_or(Span::at(file + 2 * first, 2 * count), |half| Span::at(file + 2 * first + half as u16, 1))
    }

    pub fn length(self) -> u16 {
        self.end - self.start
    }

    /// Its registers one by one if `is_split`, and else itself.
    pub fn parts(self, is_split: bool) -> impl Iterator<Item = Span> + Clone {
        let length = if is_split { 1 + u16::from(self.start >= FIRST_VECTOR) } else { self.length() };
        (self.start..self.end)
            .step_by(length.max(1).into())
            .map(move |start| Span { start, end: self.end.min(start + length) })
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub fn is_accumulator(self) -> bool {
        (FIRST_ACCUMULATOR..FIRST_HARDWARE).contains(&self.start)
    }
}
