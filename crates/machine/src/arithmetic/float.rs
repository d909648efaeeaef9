//! A GPU's NaNs, flushing and saturation, around `base`'s float arithmetic.

use warpsmith_base::float::{Format, Rounding};

/// The one NaN that a GPU makes in any format but `f64`.
pub const fn canonical_nan(format: Format) -> u64 {
    format.sign_bit() - 1
}

/// Each 16 bits of the NaN that a tensor copy gives for an element outside its tensor.
pub const OUTSIDE_NAN: u16 = 0x7ff7;

/// What an invalid operation gives in `f64`.
const INVALID: u64 = 0xfff8_0000_0000_0000;

/// A format, and what happens to values on their way into and out of an operation in it.
#[derive(Clone, Copy)]
pub struct Modes {
    pub format: Format,
    pub ftz: bool,
    pub sat: bool,
    pub relu: bool,
}

impl Modes {
    pub fn plain(format: Format) -> Modes {
        Modes { format, ftz: false, sat: false, relu: false }
    }

    pub fn is_plain(self) -> bool {
        !(self.ftz || self.sat || self.relu)
    }

    #[inline]
    pub fn input(self, a: u64) -> u64 {
        if self.ftz { self.format.flush(a) } else { a }
    }

    #[inline]
    pub fn output(self, a: u64) -> u64 {
        let format = self.format;
        match (format.is_nan(a), format.is_negative(a)) {
            (true, _) if self.sat => 0,
            (true, _) if format != Format::F64 => canonical_nan(format),
            (false, true) if self.sat || self.relu => 0,
            _ if self.sat => self.input(a).min(format.one()),
            _ => self.input(a),
        }
    }
}

/// In `f64`, a NaN result is the first NaN among `operands`, made quiet.
#[inline(always)]
pub fn with_payload<const N: usize>(result: f64, operands: [f64; N]) -> f64 {
    let mut nan = INVALID;
    for operand in operands.into_iter().rev() {
        nan = if operand.is_nan() { operand.to_bits() | 1 << 51 } else { nan };
    }
    if result.is_nan() { f64::from_bits(nan) } else { result }
}

/// The same for raw bits. Other formats have only one NaN, and are left alone.
#[inline]
pub fn settled<const N: usize>(format: Format, result: u64, operands: [u64; N]) -> u64 {
    if format == Format::F64 {
        with_payload(f64::from_bits(result), operands.map(f64::from_bits)).to_bits()
    } else {
        result
    }
}

pub fn add(format: Format, a: u64, b: u64, rounding: Rounding) -> u64 {
    settled(format, format.add(a, b, rounding), [b, a])
}

pub fn fma(format: Format, [a, b, c]: [u64; 3], rounding: Rounding) -> u64 {
    settled(format, format.fma(a, b, c, rounding), [b, c, a])
}

/// The greater or the lesser, where -0 is below +0 and a NaN counts only if both are, or if it `spreads`.
#[inline]
pub fn extremum(format: Format, [a, b]: [u64; 2], is_max: bool, spreads: bool) -> u64 {
    let key = |x: u64| if format.is_negative(x) { !format.abs(x) as i64 } else { x as i64 };
    match (format.is_nan(a), format.is_nan(b)) {
        (false, false) if (key(a) > key(b)) == is_max => a,
        (false, false) => b,
        (false, true) if !spreads => a,
        (true, false) if !spreads => b,
        _ => settled(format, format.nan(), [b, a]),
    }
}
