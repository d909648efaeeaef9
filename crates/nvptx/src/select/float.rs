//! Float arithmetic, comparisons and conversions.

use warpsmith_ir::{Flags, MathFunction, Op, Rounding, Type, Value};

use super::Selector;
use crate::parts::{Class, Operand, Operands};

/// By the bits of a `FloatCond`. The two constant ones are legalised away.
const COMPARISONS: [&str; 16] =
    ["", ".eq", ".gt", ".ge", ".lt", ".le", ".ne", ".num", ".nan", ".equ", ".gtu", ".geu", ".ltu", ".leu", ".neu", ""];

impl Selector<'_> {
    pub(super) fn float(&mut self, value: Value) {
        use Op::*;
        let inst = &self.function[value];
        let args = self.function.args(value);
        let ty = self.function.ty(args[0]);
        let allows = |flag| inst.flags.contains(flag);
        // An add or a multiply with no rounding mode is one that ptxas may fuse.
        let rounding = if allows(Flags::CONTRACT) { "" } else { ".rn" };
        let precision = if allows(Flags::APPROXIMATE) && ty == Type::F32 { ".approx" } else { ".rn" };
        let is_one = |value| self.function.bits(value) == ty.float_format().map(|format| format.one());
        let (opcode, mode, args) = match inst.op {
            Fadd => ("add", rounding, args),
            Fsub => ("sub", rounding, args),
            Fmul => ("mul", rounding, args),
            Fma => ("fma", ".rn", args),
            Fdiv if is_one(args[0]) => ("rcp", precision, &args[1..]),
            Fdiv => ("div", precision, args),
            Sqrt => ("sqrt", precision, args),
            Canonicalize => ("mul", ".rn", args),
            Fneg => ("neg", "", args),
            Fabs => ("abs", "", args),
            MinNum | MinimumNum | Minimum => ("min", "", args),
            MaxNum | MaximumNum | Maximum => ("max", "", args),
            Copysign => ("copysign", "", &[args[1], args[0]][..]),
            Fcmp(cond) => ("setp", COMPARISONS[usize::from(cond.0)], args),
            Math(MathFunction::Exp2) => ("ex2", ".approx", args),
            Math(MathFunction::Log2) => ("lg2", ".approx", args),
            Math(MathFunction::Sin) => ("sin", ".approx", args),
            Math(MathFunction::Cos) => ("cos", ".approx", args),
            _ => return self.convert(value, args[0]),
        };
        let mut operands: Operands = args.iter().map(|&arg| self.float_operand(arg)).collect();
        if inst.op == Canonicalize {
            operands.extend(ty.float_format().map(|format| Operand::Float(Class::holding(ty.bits()), format.one())));
        }
        operands.insert(0, self.result(value));
        let flush = self.flush(ty == Type::F32 && inst.op != Copysign);
        let keeps_nan = matches!(inst.op, Minimum | Maximum).then_some(".NaN");
        self.emit((opcode, mode, flush, keeps_nan, type_suffix(ty)), &operands[..]);
    }

    fn flush(&self, applies: bool) -> Option<&'static str> {
        (applies && self.info.flushes_subnormals).then_some(".ftz")
    }

    /// PTX has no literals for 16-bit floats.
    pub(super) fn float_operand(&mut self, value: Value) -> Operand {
        match (self.operand(value), self.function.ty(value)) {
            (Operand::Immediate(class, bits), Type::F32 | Type::F64) => Operand::Float(class, bits),
            (operand, _) => self.in_register(operand),
        }
    }

    fn convert(&mut self, value: Value, source: Value) {
        let op = self.function.op(value);
        let from = self.function.ty(source);
        let to = self.function.ty(value);
        let mode = match op {
            Op::Round(Rounding::Down) => ".rmi",
            Op::Round(Rounding::Up) => ".rpi",
            Op::Round(Rounding::Zero) | Op::FloatToSigned | Op::FloatToUnsigned => ".rzi",
            Op::Round(_) => ".rni",
            Op::FloatCast if to.bits() > from.bits() => "",
            Op::FloatCast | Op::SignedToFloat | Op::UnsignedToFloat => ".rn",
            _ => unreachable!("{op:?} was legalised"),
        };
        // A pair takes its upper lane first.
        let mut operands: Operands = self.parts(source).into_iter().rev().map(|part| self.in_register(part)).collect();
        operands.insert(0, self.result(value));
        let sign = if matches!(op, Op::FloatToSigned | Op::SignedToFloat) { ".s" } else { ".u" };
        let name = |ty: Type| {
            if ty.is_float() { (type_suffix(ty), None) } else { (sign, Some(Class::holding(ty.bits()).bits())) }
        };
        let flush = self.flush(from == Type::F32 && to.bits() >= 32 || from == Type::F64 && to == Type::F32);
        self.emit(("cvt", mode, flush, name(to), name(from.scalar())), &operands[..]);
    }
}

pub(super) fn type_suffix(ty: Type) -> &'static str {
    match (ty.scalar(), ty.is_vector()) {
        (Type::F16, false) => ".f16",
        (Type::F16, true) => ".f16x2",
        (Type::BF16, false) => ".bf16",
        (Type::BF16, true) => ".bf16x2",
        (Type::F32, _) => ".f32",
        _ => ".f64",
    }
}
