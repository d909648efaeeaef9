//! The formats of a buffer's elements.

use warpsmith_amdgpu::isa::Generation;
use warpsmith_base::float::Format::{self, F16, F32};

use super::float::trimmed;
use super::integer::Integer;

/// The bits of each component, from the lowest, in the order in which the layouts are numbered from 1.
const LAYOUTS: [&[usize]; 14] = [
    &[8],
    &[16],
    &[8, 8],
    &[32],
    &[16, 16],
    &[11, 11, 10],
    &[10, 11, 11],
    &[2, 10, 10, 10],
    &[10, 10, 10, 2],
    &[8, 8, 8, 8],
    &[32, 32],
    &[16, 16, 16, 16],
    &[32, 32, 32],
    &[32, 32, 32, 32],
];

/// What a component's bits mean, by gfx9's numbers. An odd one is signed.
const NUMBERS: [Option<Number>; 8] = {
    use Number::*;
    [Some(Normalised), Some(Normalised), Some(Scaled), Some(Scaled), Some(Whole), Some(Whole), None, Some(Float)]
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    /// The largest integer stands for 1.0.
    Normalised,
    /// An integer in memory, and a float in a register.
    Scaled,
    Whole,
    Float,
}

#[derive(Clone, Copy)]
pub struct Texel {
    pub widths: &'static [usize],
    number: Number,
    is_signed: bool,
}

impl Texel {
    /// gfx9 has a field for the layout, and one for the number. Later generations count the pairs that they have.
    pub fn numbered(code: u32, generation: Generation) -> Option<Texel> {
        let pair = |layout: usize, number: usize| {
            let texel = Texel { widths: LAYOUTS.get(layout)?, number: NUMBERS[number]?, is_signed: number % 2 == 1 };
            Some(texel).filter(|texel| texel.exists_on(generation))
        };
        let code = code as usize;
        match generation {
            Generation::Gfx9 => pair((code % 16).checked_sub(1)?, code / 16 % 8),
            _ => (0..8 * LAYOUTS.len()).filter_map(|index| pair(index / 8, index % 8)).nth(code.checked_sub(1)?),
        }
    }

    fn exists_on(self, generation: Generation) -> bool {
        let is_late = generation >= Generation::Gfx11;
        match (self.widths, self.number) {
            ([32, ..], number) => matches!(number, Number::Whole | Number::Float),
            ([16, ..], _) | ([_, 11, _], Number::Float) => true,
            ([_, 11, _], _) | ([2, ..], Number::Scaled) => !is_late,
            (_, number) => number != Number::Float,
        }
    }

    pub fn bytes(self) -> usize {
        self.widths.iter().sum::<usize>() / 8
    }

    /// The first bit and the width of each component.
    pub fn places(self) -> impl Iterator<Item = (usize, usize)> {
        self.widths.iter().scan(0, |next, &width| Some((std::mem::replace(next, *next + width), width)))
    }

    pub fn one(self, in_register: Format) -> u64 {
        if self.number == Number::Whole { 1 } else { in_register.one() }
    }

    fn integer(self, width: usize) -> Integer {
        Integer { is_signed: self.is_signed, bits: width as u32 }
    }

    /// A float of 10 or 11 bits is the top of an `f16` without its sign.
    pub fn decode(self, raw: u64, width: usize, in_register: Format) -> u64 {
        let integer = self.integer(width);
        let bits = raw & u64::MAX >> (64 - width);
        in_register.from_f64(match self.number {
            Number::Whole => return integer.read(raw) as u64,
            Number::Float if width == in_register.bits() as usize => return bits,
            Number::Float if width == 32 => F32.to_f64(bits),
            Number::Float => F16.to_f64(bits << 15_usize.saturating_sub(width)),
            Number::Scaled => integer.read(raw) as f64,
            Number::Normalised => (integer.read(raw) as f64 / integer.saturate(i128::MAX) as f64).max(-1.0),
        })
    }

    pub fn encode(self, raw: u64, width: usize, in_register: Format) -> u64 {
        let integer = self.integer(width);
        let largest = integer.saturate(i128::MAX) as f64;
        let value = in_register.to_f64(trimmed(in_register, raw));
        let whole = match self.number {
            Number::Float if width == in_register.bits() as usize => return raw,
            Number::Float if width == 32 => return F32.from_f64(value),
            Number::Float if width == 16 => return F16.from_f64(value),
            Number::Float => return F16.abs(F16.from_f64(if value < 0.0 { 0.0 } else { value })) >> (15 - width),
            Number::Whole => self.integer(in_register.bits() as usize).read(raw).into(),
            Number::Scaled => value as i128,
            Number::Normalised => (value.clamp(-1.0, 1.0) * largest).round_ties_even() as i128,
        };
        integer.saturate(whole) as u64
    }
}
