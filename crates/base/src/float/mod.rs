//! Floating-point arithmetic on raw bits, correctly rounded in every mode, whatever the host does.
//!
//! A value is its encoding in the low bits of a `u64`, with the other bits zero. A NaN operand comes back quiet, with
//! as much of its payload as fits; an invalid operation gives [`Format::nan`].

mod arithmetic;
mod convert;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

/// A binary floating-point encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// These three have four or six bits, and only numbers. Whatever is too large for one becomes its largest.
    E2M1,
    E2M3,
    E3M2,
    /// Eight bits, with no infinities: what would be infinite is NaN.
    E4M3,
    E5M2,
    F16,
    BF16,
    /// Nineteen bits. In a register they stand 13 places higher, where an `f32` has them.
    TF32,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    #[default]
    NearestEven,
    /// To the nearest, with ties away from zero.
    NearestAway,
    Zero,
    /// Towards positive infinity.
    Up,
    /// Towards negative infinity.
    Down,
}

/// `significand * 2^exponent`, with a sign. Bit 0 may stand for lower bits that were lost, if it is far below the
/// place of rounding.
#[derive(Clone, Copy, Debug)]
struct Exact {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Format {
    /// The width of the encoding.
    #[inline]
    pub const fn bits(self) -> u32 {
        1 + self.exponent_bits() + self.fraction_bits()
    }

    #[inline]
    pub const fn exponent_bits(self) -> u32 {
        match self {
            Format::E2M1 | Format::E2M3 => 2,
            Format::E3M2 => 3,
            Format::E4M3 => 4,
            Format::E5M2 | Format::F16 => 5,
            Format::BF16 | Format::TF32 | Format::F32 => 8,
            Format::F64 => 11,
        }
    }

    /// How many bits of the significand are stored.
    #[inline]
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Format::E2M1 => 1,
            Format::E3M2 | Format::E5M2 => 2,
            Format::E2M3 | Format::E4M3 => 3,
            Format::BF16 => 7,
            Format::F16 | Format::TF32 => 10,
            Format::F32 => 23,
            Format::F64 => 52,
        }
    }

    #[inline]
    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    #[inline]
    pub const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits()
    }

    /// Whether it has neither infinities nor NaNs.
    #[inline]
    pub const fn has_only_numbers(self) -> bool {
        matches!(self, Format::E2M1 | Format::E2M3 | Format::E3M2)
    }

    /// The largest finite value.
    #[inline]
    pub const fn largest(self) -> u64 {
        self.infinity() - !self.has_only_numbers() as u64
    }

    /// Positive infinity; NaN for [`Format::E4M3`], and the largest value where there are only numbers.
    #[inline]
    pub const fn infinity(self) -> u64 {
        match self {
            Format::E2M1 | Format::E2M3 | Format::E3M2 | Format::E4M3 => self.sign_bit() - 1,
            _ => ((1 << self.exponent_bits()) - 1) << self.fraction_bits(),
        }
    }

    /// The positive quiet NaN with no payload.
    #[inline]
    pub const fn nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits() - 1)
    }

    #[inline]
    pub const fn abs(self, a: u64) -> u64 {
        a & (self.sign_bit() - 1)
    }

    #[inline]
    pub const fn neg(self, a: u64) -> u64 {
        a ^ self.sign_bit()
    }

    /// Whether the sign bit is set, even on a zero or a NaN.
    #[inline]
    pub const fn is_negative(self, a: u64) -> bool {
        a & self.sign_bit() != 0
    }

    #[inline]
    pub const fn is_zero(self, a: u64) -> bool {
        self.abs(a) == 0
    }

    #[inline]
    pub const fn is_subnormal(self, a: u64) -> bool {
        !self.is_zero(a) && self.abs(a) >> self.fraction_bits() == 0
    }

    #[inline]
    pub const fn is_finite(self, a: u64) -> bool {
        self.abs(a) <= self.largest()
    }

    #[inline]
    pub const fn is_infinite(self, a: u64) -> bool {
        self.abs(a) == self.infinity() && !matches!(self, Format::E4M3) && !self.has_only_numbers()
    }

    #[inline]
    pub const fn is_nan(self, a: u64) -> bool {
        !self.is_finite(a) && !self.is_infinite(a)
    }

    /// A subnormal becomes the zero of its sign.
    #[inline]
    pub const fn flush(self, a: u64) -> u64 {
        if self.abs(a) >> self.fraction_bits() == 0 { a & self.sign_bit() } else { a }
    }

    /// `None` if either is NaN. The two zeros are equal.
    pub fn compare(self, a: u64, b: u64) -> Option<Ordering> {
        let key = |x: u64| if self.is_negative(x) { -(self.abs(x) as i64) } else { self.abs(x) as i64 };
        (!self.is_nan(a) && !self.is_nan(b)).then(|| key(a).cmp(&key(b)))
    }

    #[inline]
    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits() - 1)) - 1
    }

    /// The exponent of the smallest subnormal.
    #[inline]
    const fn least_exponent(self) -> i32 {
        1 - self.bias() - self.fraction_bits() as i32
    }

    #[inline]
    const fn signed(self, negative: bool, magnitude: u64) -> u64 {
        if negative { magnitude | self.sign_bit() } else { magnitude }
    }

    /// The value of a finite encoding.
    fn unpack(self, a: u64) -> Exact {
        let hidden = 1 << self.fraction_bits();
        let field = (self.abs(a) >> self.fraction_bits()) as i32;
        let fraction = a & (hidden - 1);
        Exact {
            negative: self.is_negative(a),
            significand: u128::from(if field == 0 { fraction } else { fraction | hidden }),
            exponent: self.least_exponent() + (field - 1).max(0),
        }
    }

    /// The one place where results are rounded.
    fn pack(self, value: Exact, rounding: Rounding) -> u64 {
        if value.significand == 0 {
            return self.signed(value.negative, 0);
        }
        let top = value.exponent + value.significand.ilog2() as i32;
        let unit = (top - self.fraction_bits() as i32).max(self.least_exponent());
        // The hidden bit, and any carry out of the rounding, add themselves to the exponent field.
        let encoded =
            (((unit - self.least_exponent()) as u128) << self.fraction_bits()) + value.in_units(unit, rounding);
        let overflow = match rounding {
            Rounding::NearestEven | Rounding::NearestAway => self.infinity(),
            Rounding::Up if !value.negative => self.infinity(),
            Rounding::Down if value.negative => self.infinity(),
            _ => self.largest(),
        };
        self.signed(value.negative, encoded.min(u128::from(overflow)) as u64)
    }
}

impl Exact {
    /// The magnitude as a whole number of `2^unit`, which has to fit.
    fn in_units(self, unit: i32, rounding: Rounding) -> u128 {
        if unit <= self.exponent {
            return self.significand << (self.exponent - unit);
        }
        let shift = (unit - self.exponent) as u32;
        let whole = self.significand.checked_shr(shift).unwrap_or(0);
        // What is cut off, as a fraction of 2^128.
        let rest = if shift <= 128 { self.significand << (128 - shift) } else { u128::from(self.significand != 0) };
        let half = 1 << 127;
        let away = match rounding {
            Rounding::NearestEven => rest > half || (rest == half && whole & 1 == 1),
            Rounding::NearestAway => rest >= half,
            Rounding::Zero => false,
            Rounding::Up => rest != 0 && !self.negative,
            Rounding::Down => rest != 0 && self.negative,
        };
        whole + u128::from(away)
    }

    /// The same value with its highest bit at `place`, which is no lower than it stands. Not for zero.
    fn normalised(self, place: u32) -> Exact {
        let shift = place - self.significand.ilog2();
        Exact { significand: self.significand << shift, exponent: self.exponent - shift as i32, ..self }
    }
}
