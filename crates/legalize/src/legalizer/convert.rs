//! Conversions to and from floats that a back end lacks. Each rounds once.

use warpsmith_base::float::Format;
use warpsmith_ir::{Build, FloatCond, IntCond, Op, Type, Value};

use super::Legalizer;
use crate::legality::Legality;

impl<L: Legality> Legalizer<'_, L> {
    /// One of the two formats is bfloat.
    pub(super) fn float_cast(&mut self, value: Value, to: Type) -> Value {
        let single = match self.ty(value) {
            Type::F32 => return self.single_to_bfloat(value),
            Type::BF16 => {
                let bits = self.bits_of(value);
                let wide = self.make(Op::Zext, Type::I32, &[bits]);
                let shifted = self.binary_const(Op::Shl, wide, 16);
                self.make(Op::Bitcast, Type::F32, &[shifted])
            }
            Type::F64 => {
                let nearest = self.make(Op::FloatCast, Type::F32, &[value]);
                let back = self.make(Op::FloatCast, Type::F64, &[nearest]);
                let inexact = self.fcmp(FloatCond::NE, back, value);
                let [got, wanted] = [back, value].map(|each| self.unary(Op::Fabs, each));
                let too_large = self.fcmp(FloatCond::GT, got, wanted);
                self.rounded_to_odd(nearest, inexact, too_large)
            }
            _ => self.make(Op::FloatCast, Type::F32, &[value]),
        };
        self.cast(Op::FloatCast, single, to)
    }

    /// To nearest, with ties to even, by a carry out of the lower half.
    fn single_to_bfloat(&mut self, value: Value) -> Value {
        let bits = self.bits_of(value);
        let upper = self.binary_const(Op::Lshr, bits, 16);
        let is_odd = self.binary_const(Op::And, upper, 1);
        let bias = self.binary_const(Op::Add, is_odd, 0x7fff);
        let sum = self.binary(Op::Add, bits, bias);
        let rounded = self.binary_const(Op::Lshr, sum, 16);
        let is_nan = self.fcmp(FloatCond::UNORDERED, value, value);
        let nan = self.int(Type::I32, 0x7fff);
        let chosen = self.select(is_nan, nan, rounded);
        let narrow = self.make(Op::Trunc, Type::I16, &[chosen]);
        self.make(Op::Bitcast, Type::BF16, &[narrow])
    }

    pub(super) fn float_to_int(&mut self, op: Op, mut value: Value, to: Type) -> Value {
        if self.ty(value).bits() == 16 {
            value = self.make(Op::FloatCast, Type::F32, &[value]);
        }
        match op {
            Op::FloatToSignedSat | Op::FloatToUnsignedSat => self.saturated(op == Op::FloatToSignedSat, value, to),
            _ if to.bits() > 64 => self.float_to_wide(value, to),
            _ => {
                let whole = self.make(op, Type::int(to.bits().next_multiple_of(32)), &[value]);
                self.cast(Op::Trunc, whole, to)
            }
        }
    }

    fn saturated(&mut self, is_signed: bool, value: Value, to: Type) -> Value {
        let ty = self.ty(value);
        let magnitude_bits = to.bits() - u32::from(is_signed);
        let result = self.make(if is_signed { Op::FloatToSigned } else { Op::FloatToUnsigned }, to, &[value]);
        let zero = self.constant(to, 0);
        let highest = self.low_bits(to, magnitude_bits);
        let lowest = if is_signed { self.not(highest) } else { zero };
        // A power of two is exact, or else infinite, and then only infinity is out of range.
        let end = 2f64.powi(magnitude_bits as i32);
        let [start, end] = [if is_signed { -end } else { 0.0 }, end].map(|limit| self.number(ty, limit));
        let cases =
            [(FloatCond::GE, end, highest), (FloatCond::LE, start, lowest), (FloatCond::UNORDERED, value, zero)];
        cases.into_iter().fold(result, |otherwise, (cond, limit, clamped)| {
            let applies = self.fcmp(cond, value, limit);
            self.select(applies, clamped, otherwise)
        })
    }

    /// The significand, shifted to its place.
    fn float_to_wide(&mut self, value: Value, to: Type) -> Value {
        let double = self.cast(Op::FloatCast, value, Type::F64);
        let bits = self.bits_of(double);
        let (significand, exponent) = self.decompose(bits, Format::F64);
        let up = self.binary_const(Op::Sub, exponent, 1023 + 52);
        let down = self.negate(up);
        let [up, down] = [up, down].map(|amount| self.binary_const(Op::Smax, amount, 0));
        let down = self.binary_const(Op::Umin, down, 63);
        let up = self.make(Op::Zext, to, &[up]);
        let down = self.make(Op::Zext, Type::I64, &[down]);
        let whole = self.binary(Op::Lshr, significand, down);
        let whole = self.make(Op::Zext, to, &[whole]);
        let magnitude = self.binary(Op::Shl, whole, up);
        let sign = self.make(Op::Sext, to, &[bits]);
        self.with_sign_of(sign, magnitude)
    }

    pub(super) fn int_to_float(&mut self, op: Op, value: Value, to: Type) -> Value {
        let bits = self.ty(value).bits();
        let extend = if op == Op::SignedToFloat { Op::Sext } else { Op::Zext };
        let narrowest = if self.legality.has_scalar(op, Type::F32, Type::I16) { 16 } else { 32 };
        let whole_registers = bits.next_multiple_of(if bits <= 32 { narrowest } else { 64 });
        if bits != whole_registers {
            let wider = self.make(extend, Type::int(whole_registers), &[value]);
            return self.make(op, to, &[wider]);
        }
        if bits <= 32 {
            let exact = self.make(op, if bits == 16 { Type::F32 } else { Type::F64 }, &[value]);
            return self.make(Op::FloatCast, to, &[exact]);
        }
        if op == Op::UnsignedToFloat {
            return self.wide_to_float(value, to);
        }
        let magnitude = self.unary(Op::Abs, value);
        let positive = self.wide_to_float(magnitude, to);
        let is_negative = self.icmp_const(IntCond::Slt, value, 0);
        let negative = self.unary(Op::Fneg, positive);
        self.select(is_negative, negative, positive)
    }

    /// Keeps the leading bits, and a last one that says whether any were dropped, so that one rounding remains.
    fn wide_to_float(&mut self, value: Value, to: Type) -> Value {
        let ty = self.ty(value);
        let kept = if to == Type::F64 { 64 } else { 53 };
        let zeros = self.unary(Op::Ctlz, value);
        let zeros = self.make(Op::Trunc, Type::I32, &[zeros]);
        let spare = self.int(Type::I32, i64::from(ty.bits()) - kept);
        let dropped = self.binary(Op::UsubSat, spare, zeros);
        let amount = self.make(Op::Zext, ty, &[dropped]);
        let leading = self.binary(Op::Lshr, value, amount);
        let restored = self.binary(Op::Shl, leading, amount);
        let inexact = self.icmp(IntCond::Ne, restored, value);
        let leading = self.cast(Op::Trunc, leading, Type::I64);
        let sticky = self.make(Op::Zext, Type::I64, &[inexact]);
        let significand = self.binary(Op::Or, leading, sticky);
        let double = self.make(Op::UnsignedToFloat, Type::F64, &[significand]);
        let scaled = self.binary(Op::Ldexp, double, dropped);
        self.cast(Op::FloatCast, scaled, to)
    }
}
