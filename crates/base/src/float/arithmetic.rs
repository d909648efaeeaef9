//! The operations. Each works out an exact result, or one with a sticky last bit, and rounds it once.

use super::{Exact, Format, Rounding};

impl Format {
    pub fn add(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        self.fma(a, self.one(), b, rounding)
    }

    pub fn sub(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        self.add(a, if self.is_nan(b) { b } else { self.neg(b) }, rounding)
    }

    pub fn mul(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        // Adding the zero of the product's own sign changes nothing.
        self.fma(a, b, (a ^ b) & self.sign_bit(), rounding)
    }

    /// `a * b + c`, rounded once.
    pub fn fma(self, a: u64, b: u64, c: u64, rounding: Rounding) -> u64 {
        if let Some(nan) = self.first_nan(&[a, b, c]) {
            return nan;
        }
        let negative = self.is_negative(a ^ b);
        if self.is_infinite(a) || self.is_infinite(b) {
            let product = self.signed(negative, self.infinity());
            return if self.is_zero(a) || self.is_zero(b) || c == self.neg(product) { self.nan() } else { product };
        }
        if self.is_infinite(c) {
            return c;
        }
        let (a, b) = (self.unpack(a), self.unpack(b));
        let product = Exact { negative, significand: a.significand * b.significand, exponent: a.exponent + b.exponent };
        self.pack(sum(product, self.unpack(c), rounding), rounding)
    }

    pub fn div(self, a: u64, b: u64, rounding: Rounding) -> u64 {
        if let Some(nan) = self.first_nan(&[a, b]) {
            return nan;
        }
        let negative = self.is_negative(a ^ b);
        match (self.is_infinite(a) || self.is_zero(b), self.is_zero(a) || self.is_infinite(b)) {
            (true, true) => self.nan(),
            (true, false) => self.signed(negative, self.infinity()),
            (false, true) => self.signed(negative, 0),
            (false, false) => {
                let a = self.unpack(a).normalised(127);
                let b = self.unpack(b);
                let significand =
                    (a.significand / b.significand) | u128::from(!a.significand.is_multiple_of(b.significand));
                self.pack(Exact { negative, significand, exponent: a.exponent - b.exponent }, rounding)
            }
        }
    }

    /// C's `fmod` and LLVM's `frem`: always exact, with the sign of `a`.
    pub fn rem(self, a: u64, b: u64) -> u64 {
        match self.first_nan(&[a, b]) {
            Some(nan) => nan,
            None if self.is_infinite(a) || self.is_zero(b) => self.nan(),
            None => self.from_f64(self.to_f64(a) % self.to_f64(b)),
        }
    }

    pub fn sqrt(self, a: u64, rounding: Rounding) -> u64 {
        if let Some(nan) = self.first_nan(&[a]) {
            return nan;
        }
        if self.is_zero(a) || a == self.infinity() {
            return a;
        }
        if self.is_negative(a) {
            return self.nan();
        }
        let square = self.unpack(a).normalised(126);
        let square = square.normalised(126 + (square.exponent & 1) as u32);
        let root = square.significand.isqrt();
        let significand = root | u128::from(root * root != square.significand);
        self.pack(Exact { negative: false, significand, exponent: square.exponent / 2 }, rounding)
    }

    /// Rounds to a whole number of the same format: `floor`, `ceil`, `trunc`, `rint` or `round`.
    pub fn round_to_integral(self, a: u64, rounding: Rounding) -> u64 {
        let value = self.unpack(a);
        if !self.is_finite(a) || value.exponent >= 0 {
            return self.first_nan(&[a]).unwrap_or(a);
        }
        self.pack(Exact { significand: value.in_units(0, rounding), exponent: 0, ..value }, rounding)
    }

    fn first_nan(self, operands: &[u64]) -> Option<u64> {
        operands.iter().find(|&&operand| self.is_nan(operand)).map(|nan| nan | self.nan())
    }
}

/// Both have at most 106 bits. Aligning them loses bits only if their exponents are far apart, and then little cancels.
fn sum(a: Exact, b: Exact, rounding: Rounding) -> Exact {
    let cancelled = Exact { negative: rounding == Rounding::Down, significand: 0, exponent: 0 };
    match (a.significand, b.significand) {
        (0, 0) if a.negative != b.negative => return cancelled,
        (_, 0) => return a,
        (0, _) => return b,
        _ => {}
    }
    let a = a.normalised(125);
    let b = b.normalised(125);
    let (large, small) = if (a.exponent, a.significand) >= (b.exponent, b.significand) { (a, b) } else { (b, a) };
    let shift = (large.exponent - small.exponent).min(127) as u32;
    let aligned = (small.significand >> shift) | u128::from(small.significand.trailing_zeros() < shift);
    let significand = if a.negative == b.negative { large.significand + aligned } else { large.significand - aligned };
    if significand == 0 { cancelled } else { Exact { significand, ..large } }
}
