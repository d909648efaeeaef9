//! Float operations that a back end lacks, or lacks for this format.

use std::f64::consts::{LN_2, LOG2_E};

use warpsmith_base::float::Format;
use warpsmith_ir::{Build, Flags, FloatCond, IntCond, MathFunction, Op, Rounding, Type, Value, Values, mask};

use super::Legalizer;
use crate::legality::Legality;

// Masks of `Op::IsClass`, for either sign.
const ZERO: u16 = 1 << 5 | 1 << 6;
const SUBNORMAL: u16 = 1 << 4 | 1 << 7;
const NORMAL: u16 = 1 << 3 | 1 << 8;
const INFINITE: u16 = 1 << 2 | 1 << 9;

impl<L: Legality> Legalizer<'_, L> {
    pub(super) fn float(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        use Op::*;
        let a = args[0];
        let b = args[args.len().min(2) - 1];
        let format = self.format(a);
        match op {
            Fcmp(cond @ (FloatCond::TRUE | FloatCond::FALSE)) => self.constant(ty, (cond == FloatCond::TRUE).into()),
            Fneg | Fabs | Copysign => self.sign_operation(op, a, b),
            Canonicalize => {
                let is_nan = self.fcmp(FloatCond::UNORDERED, a, a);
                let nan = self.constant(ty, format.nan());
                self.select(is_nan, nan, a)
            }
            IsClass(classes) => self.is_class(a, classes),
            _ if self.is_done_as_fma(op, ty) => {
                let args = match op {
                    Fadd => [b, self.number(ty, 1.0), a],
                    Fsub => [b, self.number(ty, -1.0), a],
                    _ => [a, b, self.number(ty, -0.0)],
                };
                self.make(Fma, ty, &args)
            }
            Fma => self.narrow_fma(args),
            Ldexp | FrexpFraction | FrexpExponent if format != Format::F64 => {
                self.widened(op, ty, args, flags, Type::F64)
            }
            Ldexp => self.ldexp(a, b),
            FrexpFraction | FrexpExponent => self.frexp(a)[usize::from(op == FrexpExponent)],
            // A float has over twice their precision, so rounding twice gives the same as rounding once.
            _ if format.bits() == 16 => self.widened(op, ty, args, flags, Type::F32),
            Frem => self.remainder(a, b),
            Minimum | Maximum => {
                let chosen = self.binary(if op == Minimum { MinNum } else { MaxNum }, a, b);
                let has_nan = self.fcmp(FloatCond::UNORDERED, a, b);
                let nan = self.constant(ty, format.nan());
                self.select(has_nan, nan, chosen)
            }
            Round(_) => {
                // Just under a half, so that the largest number below 0.5 does not round up in the sum.
                let nearly_half = self.constant(ty, format.from_f64(0.5) - 1);
                let nudge = self.binary(Copysign, nearly_half, a);
                let sum = self.binary(Fadd, a, nudge);
                self.unary(Round(Rounding::Zero), sum)
            }
            Math(MathFunction::Exp) => {
                let scale = self.number(ty, LOG2_E);
                let scaled = self.emit(Fmul, ty, &[a, scale], flags);
                self.emit(Math(MathFunction::Exp2), ty, &[scaled], flags)
            }
            Math(MathFunction::Log) => {
                let operands = [self.emit(Math(MathFunction::Log2), ty, args, flags), self.number(ty, LN_2)];
                self.emit(Fmul, ty, &operands, flags)
            }
            _ => unreachable!("{op:?} on {ty} is legal, or became a library call"),
        }
    }

    /// Some processors have `Fma` for bfloats, and no other arithmetic.
    pub(super) fn is_done_as_fma(&self, op: Op, ty: Type) -> bool {
        let has = if ty.is_vector() { L::has_vector } else { L::has_scalar };
        matches!(op, Op::Fadd | Op::Fsub | Op::Fmul) && ty.scalar() == Type::BF16 && has(self.legality, Op::Fma, ty, ty)
    }

    pub(super) fn format(&self, value: Value) -> Format {
        self.ty(value).float_format().expect("the verifier admits only floats here")
    }

    pub(super) fn number(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, ty.float_format().map_or(0, |format| format.from_f64(value)))
    }

    pub(super) fn bits_of(&mut self, value: Value) -> Value {
        self.make(Op::Bitcast, self.ty(value).as_int(), &[value])
    }

    /// The operation in a wider format. Nothing may be fused with it, or the rounding in between would be lost.
    fn widened(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags, wide: Type) -> Value {
        let widen = |&arg: &Value| if self.ty(arg).is_float() { self.make(Op::FloatCast, wide, &[arg]) } else { arg };
        let args: Values = args.iter().map(widen).collect();
        let result = self.emit(op, if ty.is_float() { wide } else { ty }, &args, flags - Flags::CONTRACT);
        self.cast(Op::FloatCast, result, ty)
    }

    pub(super) fn sign_operation(&mut self, op: Op, value: Value, sign_source: Value) -> Value {
        let bits = self.bits_of(value);
        let sign = self.format(value).sign_bit() as i64;
        let mut result = if op == Op::Fneg {
            self.binary_const(Op::Xor, bits, sign)
        } else {
            self.binary_const(Op::And, bits, !sign)
        };
        if op == Op::Copysign {
            let source = self.bits_of(sign_source);
            let sign = self.binary_const(Op::And, source, sign);
            result = self.binary(Op::Or, result, sign);
        }
        self.make(Op::Bitcast, self.ty(value), &[result])
    }

    /// Each class is a range of bit patterns, and neighbouring ranges are tested as one.
    fn is_class(&mut self, value: Value, classes: u16) -> Value {
        let format = self.format(value);
        let normal = 1 << format.fraction_bits();
        let infinity = format.infinity();
        let sign = format.sign_bit();
        let starts = [0, 1, normal, infinity, infinity + 1, format.nan(), sign];
        // For each sign, the bit in `classes` of zero, subnormal, normal, infinity, signalling and quiet NaN.
        let wanted = [[6, 7, 8, 9, 0, 1], [5, 4, 3, 2, 0, 1]].map(|bits| bits.map(|bit| classes >> bit & 1 != 0));
        let mut bits = self.bits_of(value);
        let sides = if wanted[0] == wanted[1] { 1 } else { 2 };
        if sides == 1 {
            bits = self.binary_const(Op::And, bits, !sign as i64);
        }
        let mut result = self.constant(Type::I1, 0);
        for (wanted, base) in wanted.iter().zip([0, sign]).take(sides) {
            let mut first = 0;
            for run in wanted.chunk_by(|a, b| a == b) {
                let low = starts[first];
                let end = starts[first + run.len()];
                first += run.len();
                if run[0] {
                    let distance = self.binary_const(Op::Sub, bits, (base + low) as i64);
                    let inside = self.icmp_const(IntCond::Ult, distance, (end - low) as i64);
                    result = self.binary(Op::Or, result, inside);
                }
            }
        }
        result
    }

    /// In doubles the product is exact. The sum is rounded to odd, which makes the second rounding harmless.
    fn narrow_fma(&mut self, args: &[Value]) -> Value {
        let [a, b, addend] = [0, 1, 2].map(|at| self.make(Op::FloatCast, Type::F64, &[args[at]]));
        let product = self.binary(Op::Fmul, a, b);
        let sum = self.binary(Op::Fadd, product, addend);
        // Knuth's two-sum gives the exact error.
        let addend_part = self.binary(Op::Fsub, sum, product);
        let product_part = self.binary(Op::Fsub, sum, addend_part);
        let errors = [self.binary(Op::Fsub, product, product_part), self.binary(Op::Fsub, addend, addend_part)];
        let error = self.binary(Op::Fadd, errors[0], errors[1]);
        let zero = self.number(Type::F64, 0.0);
        let inexact = self.fcmp(FloatCond::NE, error, zero);
        let [sum_bits, error_bits] = [sum, error].map(|value| self.bits_of(value));
        let signs = self.binary(Op::Xor, sum_bits, error_bits);
        let too_large = self.icmp_const(IntCond::Slt, signs, 0);
        let odd = self.rounded_to_odd(sum, inexact, too_large);
        self.make(Op::FloatCast, self.ty(args[0]), &[odd])
    }

    /// Turns a result that was rounded to nearest into the neighbour of the exact one whose last bit is set.
    pub(super) fn rounded_to_odd(&mut self, nearest: Value, inexact: Value, too_large: Value) -> Value {
        let bits = self.bits_of(nearest);
        let step = self.make(Op::Zext, self.ty(bits), &[too_large]);
        let truncated = self.binary(Op::Sub, bits, step);
        let odd = self.binary_const(Op::Or, truncated, 1);
        let chosen = self.select(inexact, odd, bits);
        self.make(Op::Bitcast, self.ty(nearest), &[chosen])
    }

    /// Two to the power of an `i32` in the normal range of a double.
    fn power_of_two(&mut self, exponent: Value) -> Value {
        let biased = self.binary_const(Op::Add, exponent, 1023);
        let wide = self.make(Op::Zext, Type::I64, &[biased]);
        let bits = self.binary_const(Op::Shl, wide, 52);
        self.make(Op::Bitcast, Type::F64, &[bits])
    }

    /// For a double. Three factors reach every result. The last takes all that it can, and the first two stop short of
    /// the subnormals unless the result vanishes anyway, so that only the last product is rounded.
    fn ldexp(&mut self, mut value: Value, exponent: Value) -> Value {
        let clamp = |this: &mut Self, exponent: Value, low: i64, high: i64| {
            let raised = this.binary_const(Op::Smax, exponent, low);
            this.binary_const(Op::Smin, raised, high)
        };
        let mut left = clamp(self, exponent, -3000, 3000);
        let factors = [(); 3].map(|()| {
            let step = clamp(self, left, -1022, 1023);
            left = self.binary(Op::Sub, left, step);
            self.power_of_two(step)
        });
        for factor in factors.into_iter().rev() {
            value = self.binary(Op::Fmul, value, factor);
        }
        value
    }

    /// For a double: the fraction and the exponent.
    fn frexp(&mut self, value: Value) -> [Value; 2] {
        let is_subnormal = self.is_class(value, SUBNORMAL);
        let is_number = self.is_class(value, SUBNORMAL | NORMAL);
        let scale = self.number(Type::F64, 2f64.powi(54));
        let scaled = self.binary(Op::Fmul, value, scale);
        let normal = self.select(is_subnormal, scaled, value);
        let bits = self.bits_of(normal);
        let (_, field) = self.decompose(bits, Format::F64);
        let biases = [1022 + 54, 1022, 0].map(|bias| self.int(Type::I32, bias));
        let bias = self.select(is_subnormal, biases[0], biases[1]);
        let exponent = self.binary(Op::Sub, field, bias);
        let cleared = self.binary_const(Op::And, bits, !Format::F64.infinity() as i64);
        let fraction = self.binary_const(Op::Or, cleared, 0.5f64.to_bits() as i64);
        let fraction = self.make(Op::Bitcast, Type::F64, &[fraction]);
        [self.select(is_number, fraction, value), self.select(is_number, exponent, biases[2])]
    }

    /// The significand as an `i64` and the biased exponent as an `i32`, which is 1 for a subnormal.
    pub(super) fn decompose(&mut self, bits: Value, format: Format) -> (Value, Value) {
        let width = format.fraction_bits();
        let bits = self.resize(Op::Zext, bits, Type::I64);
        let shifted = self.binary_const(Op::Lshr, bits, width.into());
        let field = self.binary_const(Op::And, shifted, mask(format.exponent_bits()) as i64);
        let leading = self.binary_const(Op::Umin, field, 1);
        let leading = self.binary_const(Op::Shl, leading, width.into());
        let fraction = self.binary_const(Op::And, bits, mask(width) as i64);
        let field = self.make(Op::Trunc, Type::I32, &[field]);
        (self.binary(Op::Or, leading, fraction), self.binary_const(Op::Umax, field, 1))
    }

    /// `fmod`, exactly: long division of the significands, taking as many bits a round as fit in 64.
    fn remainder(&mut self, x: Value, y: Value) -> Value {
        let ty = self.ty(x);
        let format = self.format(x);
        let x_is_finite = self.is_class(x, ZERO | SUBNORMAL | NORMAL);
        let y_is_nonzero = self.is_class(y, SUBNORMAL | NORMAL | INFINITE);
        let is_valid = self.binary(Op::And, x_is_finite, y_is_nonzero);
        let nan = self.constant(ty, format.nan());
        let trivial = self.select(is_valid, x, nan);
        let [x_bits, y_bits] = [x, y].map(|value| {
            let bits = self.bits_of(value);
            self.binary_const(Op::And, bits, !format.sign_bit() as i64)
        });
        let is_larger = self.icmp(IntCond::Uge, x_bits, y_bits);
        let divides = self.binary(Op::And, is_valid, is_larger);
        self.when(divides, &[trivial], |this| {
            let ((dividend, from), (divisor, to)) = (this.decompose(x_bits, format), this.decompose(y_bits, format));
            let distance = this.binary(Op::Sub, from, to);
            let (header, state) = this.begin_loop(&[dividend, distance]);
            let step = this.binary_const(Op::Umin, state[1], i64::from(63 - format.fraction_bits()));
            let amount = this.make(Op::Zext, Type::I64, &[step]);
            let shifted = this.binary(Op::Shl, state[0], amount);
            let next = [this.binary(Op::Urem, shifted, divisor), this.binary(Op::Sub, state[1], step)];
            let again = this.icmp_const(IntCond::Ne, next[1], 0);
            this.end_loop(header, again, &next);

            // The remainder counts units in the last place of y. Both products are exact.
            let units = this.make(Op::UnsignedToFloat, ty, &[next[0]]);
            let unit = this.number(ty, 2f64.powi(-(format.fraction_bits() as i32)));
            let fraction = this.binary(Op::Fmul, units, unit);
            let field = this.resize(Op::Zext, to, ty.as_int());
            let scale = this.binary_const(Op::Shl, field, format.fraction_bits().into());
            let scale = this.make(Op::Bitcast, ty, &[scale]);
            let magnitude = this.binary(Op::Fmul, fraction, scale);
            Values::from_slice(&[this.binary(Op::Copysign, magnitude, x)])
        })[0]
    }
}
