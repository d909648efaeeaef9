//! Floats of 32 bits, where the host's instructions differ from a GPU's.

use warpsmith_base::float::Rounding;

use super::Builder;
use crate::jit::graph::Chunks;
use crate::jit::op::{Binary, Op, Unary};

const SIGN: u32 = 1 << 31;

impl Builder {
    fn is_nan(&mut self, a: Chunks) -> Chunks {
        self.binary(Binary::UnorderedFloat, a, a)
    }

    /// With the one NaN that a GPU makes.
    pub fn canonical(&mut self, a: Chunks) -> Chunks {
        let is_nan = self.is_nan(a);
        let nan = self.repeated(!SIGN);
        self.blend(is_nan, nan, a)
    }

    pub fn negated(&mut self, a: Chunks) -> Chunks {
        self.with_word(Binary::Xor, a, SIGN)
    }

    pub fn magnitude(&mut self, a: Chunks) -> Chunks {
        self.with_word(Binary::And, a, !SIGN)
    }

    /// A NaN loses, and negative zero is less than zero.
    pub fn float_extreme(&mut self, a: Chunks, b: Chunks, is_max: bool) -> Chunks {
        let [first, second] = [a, b].map(|float| {
            let sign = self.unary(Unary::ShiftRightSigned(31), float);
            let flip = self.unary(Unary::ShiftRight(1), sign);
            self.binary(Binary::Xor, float, flip)
        });
        let is_greater = self.binary(Binary::Greater, first, second);
        let mut chosen = if is_max { self.blend(is_greater, a, b) } else { self.blend(is_greater, b, a) };
        for (one, other) in [(a, b), (b, a)] {
            let is_nan = self.is_nan(one);
            chosen = self.blend(is_nan, other, chosen);
        }
        chosen
    }

    /// From 0 to 1. A NaN gives zero. Positive floats are in the order of their bits.
    pub fn saturated(&mut self, a: Chunks) -> Chunks {
        let zero = self.repeated(0);
        let is_positive = self.binary(Binary::LessFloat, zero, a);
        let limited = self.with_word(Binary::Min, a, 1f32.to_bits());
        self.binary(Binary::And, is_positive, limited)
    }

    pub fn whole(&mut self, a: Chunks, rounding: Rounding) -> Chunks {
        let mode = match rounding {
            Rounding::Down => 1,
            Rounding::Up => 2,
            Rounding::Zero => 3,
            _ => 0,
        };
        self.unary(Unary::Round(mode), a)
    }

    /// Both halves convert exactly, so their sum is rounded once.
    pub fn unsigned_to_float(&mut self, a: Chunks) -> Chunks {
        let halves = [self.unary(Unary::ShiftRight(16), a), self.with_word(Binary::And, a, 0xffff)];
        let [high, low] = halves.map(|half| self.unary(Unary::ToFloat, half));
        let scale = self.repeated(65536f32.to_bits());
        self.each(Op::MultiplyAdd { is_double: false }, [high, scale, low])
    }

    /// Rounds towards zero and saturates. A NaN gives zero.
    pub fn float_to_signed(&mut self, a: Chunks) -> Chunks {
        let truncated = self.unary(Unary::Truncate, a);
        let limit = self.repeated((SIGN as f32).to_bits());
        let is_too_large = self.binary(Binary::AtMostFloat, limit, a);
        let saturated = self.binary(Binary::Xor, truncated, is_too_large);
        let is_nan = self.is_nan(a);
        self.binary(Binary::AndNot, is_nan, saturated)
    }
}
