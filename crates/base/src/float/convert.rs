//! Conversions between formats, and to and from integers.

// `self` names the format, and the value is an argument.
#![allow(clippy::wrong_self_convention)]

use super::{Exact, Format, Rounding};

impl Format {
    /// Converts `a` from this format to another.
    pub fn convert(self, a: u64, to: Format, rounding: Rounding) -> u64 {
        if self.is_finite(a) {
            return to.pack(self.unpack(a), rounding);
        }
        let payload = (a << (64 - self.fraction_bits())) >> (64 - to.fraction_bits());
        to.signed(self.is_negative(a), if self.is_nan(a) { to.nan() | payload } else { to.infinity() })
    }

    /// Exact. Rust prints the result with the fewest digits that read back the same.
    pub fn to_f64(self, a: u64) -> f64 {
        f64::from_bits(self.convert(a, Format::F64, Rounding::NearestEven))
    }

    /// The nearest value.
    pub fn from_f64(self, value: f64) -> u64 {
        Format::F64.convert(value.to_bits(), self, Rounding::NearestEven)
    }

    /// Reads a decimal number, `inf` or `nan`. Formats narrower than `f32` are read by way of `f64`.
    pub fn parse(self, text: &str) -> Option<u64> {
        match self {
            Format::F32 => text.parse().ok().map(|value: f32| value.to_bits().into()),
            _ => text.parse().ok().map(|value| self.from_f64(value)),
        }
    }

    pub fn from_unsigned(self, value: u128, rounding: Rounding) -> u64 {
        self.pack(Exact { negative: false, significand: value, exponent: 0 }, rounding)
    }

    pub fn from_signed(self, value: i128, rounding: Rounding) -> u64 {
        self.pack(Exact { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 }, rounding)
    }

    /// The integer of `width` bits (1 to 128), or the nearest end of their range. NaN gives 0.
    pub fn to_unsigned(self, a: u64, width: u32, rounding: Rounding) -> u128 {
        if self.is_negative(a) { 0 } else { self.whole_magnitude(a, rounding).min(u128::MAX >> (128 - width)) }
    }

    /// The integer of `width` bits (1 to 128), or the nearest end of their range. NaN gives 0.
    pub fn to_signed(self, a: u64, width: u32, rounding: Rounding) -> i128 {
        let magnitude = self.whole_magnitude(a, rounding);
        let limit = 1 << (width - 1);
        if self.is_negative(a) { magnitude.min(limit).wrapping_neg() as i128 } else { magnitude.min(limit - 1) as i128 }
    }

    fn whole_magnitude(self, a: u64, rounding: Rounding) -> u128 {
        let value = self.unpack(a);
        if self.is_nan(a) {
            0
        } else if self.is_infinite(a) || value.exponent > value.significand.leading_zeros() as i32 {
            u128::MAX
        } else {
            value.in_units(0, rounding)
        }
    }
}
