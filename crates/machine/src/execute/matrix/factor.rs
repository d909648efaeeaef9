//! The matrices A and B of a product, decoded once for all their uses.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_ptx::Type;

use crate::arithmetic::narrow::{ScaleFormat, power_of_two};
use crate::arithmetic::number;

/// The exponent of a zero, which must not affect how the other terms are aligned.
const OF_ZERO: i32 = -1000;
/// The exponent of an element that a sparse A leaves out. Unlike a zero, it makes no NaN with an infinity.
pub const ABSENT: i32 = i32::MIN;

/// A matrix, row by row. Each float has the exponent of its encoding, which for a subnormal is that of the smallest normal.
#[derive(Clone)]
pub struct Factor {
    pub values: Vec<f64>,
    pub exponents: Vec<i32>,
    pub columns: usize,
}

/// Each format gets a loop of its own, in which it is a constant.
#[inline(always)]
pub fn decode_floats(format: Format, elements: &[u64], values: &mut [f64], exponents: &mut [i32]) {
    match format {
        Format::E4M3 => decode_as(Format::E4M3, elements, values, exponents),
        Format::E5M2 => decode_as(Format::E5M2, elements, values, exponents),
        Format::F16 => decode_as(Format::F16, elements, values, exponents),
        Format::BF16 => decode_as(Format::BF16, elements, values, exponents),
        Format::F32 => decode_as(Format::F32, elements, values, exponents),
        Format::TF32 => decode_as(Format::TF32, elements, values, exponents),
        _ => decode_as(format, elements, values, exponents),
    }
}

#[inline(always)]
fn decode_as(format: Format, elements: &[u64], values: &mut [f64], exponents: &mut [i32]) {
    let fraction_bits = format.fraction_bits();
    let bias = (format.one() >> fraction_bits) as i32;
    for ((bits, value), exponent) in elements.iter().zip(values).zip(exponents) {
        let bits = if format == Format::TF32 { bits >> 13 } else { *bits };
        let field = (format.abs(bits) >> fraction_bits) as i32;
        let significand = bits & ((1 << fraction_bits) - 1) | u64::from(field != 0) << fraction_bits;
        let special = if format.is_nan(bits) { f64::NAN } else { f64::INFINITY };
        let finite = f64::from(significand as i32) * power_of_two(field.max(1) - bias - fraction_bits as i32);
        let magnitude = if format.is_finite(bits) { finite } else { special };
        *value = if format.is_negative(bits) { -magnitude } else { magnitude };
        *exponent = if significand == 0 { OF_ZERO } else { field.max(1) - bias };
    }
}

impl Factor {
    #[inline(always)]
    pub fn new(ty: Type, elements: &[u64], columns: usize) -> Factor {
        let mut values = vec![0.0; elements.len()];
        let mut exponents = vec![0; elements.len()];
        match ty.format() {
            Some(format) => decode_floats(format, elements, &mut values, &mut exponents),
            None => values.iter_mut().zip(elements).for_each(|(it, bits)| *it = (number(ty, *bits) as i32).into()),
        }
        Factor { values, exponents, columns }
    }

    /// By way of `f16`, which gives a subnormal its true exponent.
    #[inline(always)]
    pub fn as_halves(format: Format, elements: &[u64], columns: usize) -> Factor {
        let halves: Vec<_> = elements.iter().map(|bits| format.convert(*bits, Format::F16, Rounding::Zero)).collect();
        Factor::new(Type::Float(Format::F16), &halves, columns)
    }

    pub fn negate(&mut self) {
        self.values.iter_mut().for_each(|value| *value = -*value);
    }

    /// Multiplies each element by the scale that its row and its column have.
    pub fn scale(&mut self, format: ScaleFormat, scale: impl Fn(usize, usize) -> u8) {
        let mut known = [None; 256];
        let rows = self.values.chunks_mut(self.columns).zip(self.exponents.chunks_mut(self.columns));
        for (row, (values, exponents)) in rows.enumerate() {
            for (column, (value, exponent)) in values.iter_mut().zip(exponents).enumerate() {
                let bits = scale(row, column);
                *value *= *known[usize::from(bits)].get_or_insert_with(|| format.value(bits));
                if *exponent != ABSENT {
                    *exponent = if *value == 0.0 { OF_ZERO } else { *exponent + format.exponent(bits) };
                }
            }
        }
    }

    /// Spreads a sparse A, whose elements took so many bits, over its full width. For each row and each group of its
    /// columns, `choice` gives four bits that say which two of four units are not zero.
    pub fn expanded(&self, bits: u32, choice: impl Fn(usize, usize) -> u32) -> Factor {
        let length = 2 * self.values.len();
        let mut full = Factor { values: vec![0.0; length], exponents: vec![ABSENT; length], columns: 2 * self.columns };
        // A unit is one element, but a pair of 4-bit ones, and half of a 32-bit one.
        let width = sparse_group_width(bits);
        let unit = if bits == 4 { 2 } else { 1 };
        let groups = full.columns / width;
        for index in 0..length / width {
            let choice = choice(index / groups, index % groups) as usize;
            for at in 0..width / 2 {
                let chosen = choice >> (2 * (at / unit)) & 3;
                let to = index * width + if bits == 32 { chosen / 2 } else { chosen * unit + at % unit };
                full.values[to] = self.values[index * width / 2 + at];
                full.exponents[to] = self.exponents[index * width / 2 + at];
            }
        }
        full
    }
}

/// How many columns of a sparse A share four bits of metadata.
pub fn sparse_group_width(bits: u32) -> usize {
    match bits {
        4 => 8,
        32 => 2,
        _ => 4,
    }
}
