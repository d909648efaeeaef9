//! Floats. Without a flag that allows more, a rule must give the same bits for every input that is no NaN.

use warpsmith_ir::{Build, Flags, Op, Rounding, Type, Value, Vendor};

use super::Simplifier;

impl Simplifier<'_> {
    pub(super) fn float(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Option<Value> {
        let negated = |position: usize| self.operand_of(Op::Fneg, args[position]);
        Some(match op {
            Op::Fadd if let Some(b) = negated(1) => self.emit(Op::Fsub, ty, &[args[0], b], flags),
            Op::Fadd if let Some(a) = negated(0) => self.emit(Op::Fsub, ty, &[args[1], a], flags),
            Op::Fsub if let Some(b) = negated(1) => self.emit(Op::Fadd, ty, &[args[0], b], flags),
            Op::Fsub if self.function.bits(args[0]) == Some(ty.float_format()?.sign_bit()) => {
                self.unary(Op::Fneg, args[1])
            }
            Op::Fabs if let Some(a) = negated(0) => self.unary(Op::Fabs, a),
            Op::Fmul
                if self.function.bits(args[1]) == Some(0)
                    && flags.contains(Flags::NO_NANS | Flags::NO_SIGNED_ZEROS) =>
            {
                args[1]
            }
            Op::Fdiv => {
                let format = ty.float_format()?;
                let divisor = self.function.bits(args[1])?;
                let reciprocal = format.div(format.one(), divisor, Rounding::NearestEven);
                let is_normal =
                    |bits: u64| format.is_finite(bits) && !format.is_zero(bits) && !format.is_subnormal(bits);
                let is_exact = divisor.trailing_zeros() >= format.fraction_bits();
                let factor =
                    (is_normal(divisor) && is_normal(reciprocal) && (is_exact || flags.contains(Flags::RECIPROCAL)))
                        .then(|| self.constant(ty, reciprocal))?;
                self.emit(Op::Fmul, ty, &[args[0], factor], flags)
            }
            Op::FloatCast => return self.in_single_precision(args[0], ty),
            Op::SignedToFloat | Op::UnsignedToFloat => {
                let is_nvidia = self.scope.context.target().vendor == Vendor::Nvidia;
                let extension = self.function.op(args[0]);
                let narrow = *self.function.args(args[0]).first()?;
                match extension {
                    Op::Zext if self.ty(narrow) == Type::I1 => {
                        let [one, zero] = [ty.float_format()?.one(), 0].map(|bits| self.constant(ty, bits));
                        self.select(narrow, one, zero)
                    }
                    // NVIDIA's conversions pick a byte out of a register by themselves.
                    Op::Sext if op == Op::SignedToFloat && is_nvidia && self.ty(narrow) == Type::I8 => {
                        self.make(op, ty, &[narrow])
                    }
                    _ if self.ty(narrow) != Type::I32 => return None,
                    Op::Zext => self.make(Op::UnsignedToFloat, ty, &[narrow]),
                    Op::Sext if op == Op::SignedToFloat => self.make(op, ty, &[narrow]),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// C's promotion of floats to double and back. A double has over twice the precision, so one operation in it and a
    /// second rounding give what the operation on floats gives.
    fn in_single_precision(&mut self, wide: Value, to: Type) -> Option<Value> {
        let op = self.function.op(wide);
        let (&[a, b], Op::Fadd | Op::Fsub | Op::Fmul | Op::Fdiv, Type::F64, Type::F32) =
            (self.function.args(wide), op, self.ty(wide), to)
        else {
            return None;
        };
        // What is finite as a double may overflow as a float.
        let flags = self.flags(wide) - Flags::APPROXIMATE - Flags::NO_INFINITIES;
        let [a, b] = [a, b].map(|operand| match self.function.bits(operand).map(f64::from_bits) {
            Some(number) => {
                (f64::from(number as f32) == number).then(|| self.constant(to, (number as f32).to_bits().into()))
            }
            None => self.operand_of(Op::FloatCast, operand).filter(|&narrow| self.ty(narrow) == to),
        });
        Some(self.emit(op, to, &[a?, b?], flags))
    }
}
