//! Which operations PTX has for a target, and so which the selector takes as they are.

use warpsmith_ir::{AtomicOp, Cfg, Context, FloatCond, Function, MathFunction, Op, Rounding, Type};
use warpsmith_legalize::Legality;

use crate::features::{Features, Since};
use crate::signs::mark_bitwise_changes;

/// Rewrites all the others. Aggregates must have been split already, so that only calls and returns still hold them.
pub fn legalize(context: &Context, function: &mut Function, features: &Features) {
    let cfg = Cfg::new(function);
    mark_bitwise_changes(function, &cfg);
    warpsmith_legalize::legalize(context, function, &cfg, features);
}

impl Legality for Features {
    #[inline(always)]
    fn has_scalar(&self, op: Op, ty: Type, first: Type) -> bool {
        use Op::*;
        let bits = ty.bits();
        let from = first.bits();
        let in_register = |bits: u32| matches!(bits, 16 | 32 | 64);
        match op {
            Add | Sub => bits > 1,
            And | Or | Xor => bits <= 64,
            Mul | Shl => (2..=64).contains(&bits),
            Udiv | Sdiv | Urem | Srem | Lshr | Ashr | Smin | Smax | Umin | Umax | Abs | SmulHigh | UmulHigh => {
                in_register(bits)
            }
            Icmp(_) => in_register(from),
            Ctpop | Ctlz | Bitreverse => matches!(bits, 32 | 64),
            Bswap | Fshl | Fshr => bits == 32,

            FloatCast => match (first, ty) {
                (Type::F32, Type::BF16) => self.has(Since::AMPERE),
                (Type::F64, Type::BF16) => self.has(Since::HOPPER),
                _ => first != Type::BF16 && ty != Type::BF16,
            },
            FloatToSigned | FloatToUnsigned => in_register(bits) && first != Type::BF16,
            SignedToFloat | UnsignedToFloat => in_register(from) && (ty != Type::BF16 || self.has(Since::HOPPER)),
            Math(function) => ty == Type::F32 && !matches!(function, MathFunction::Exp | MathFunction::Log),
            Fcmp(FloatCond::TRUE | FloatCond::FALSE) => false,
            _ => first.is_float() && self.has_float(op, first),
        }
    }

    /// PTX has some operations on all the lanes of one 32-bit register.
    fn has_vector(&self, op: Op, ty: Type, first: Type) -> bool {
        match op {
            _ if ty.total_bits() != 32 || !matches!(ty.bits(), 8 | 16) => false,
            Op::And | Op::Or | Op::Xor => true,
            Op::FloatCast => first.scalar() == Type::F32 && self.has(Since::AMPERE),
            _ => ty.is_float() && first == ty && self.has_float(op, ty),
        }
    }

    fn has_atomic(&self, update: AtomicOp, ty: Type, _: warpsmith_ir::MemoryKind, _: warpsmith_ir::Scope) -> bool {
        use AtomicOp::*;
        match update {
            Exchange => ty.is_scalar() && ty.bits() >= 32,
            Add | And | Or | Xor | Smin | Smax | Umin | Umax => matches!(ty, Type::I32 | Type::I64),
            IncrementWrap | DecrementWrap => ty == Type::I32,
            Fadd => match (ty.scalar(), ty.lanes()) {
                (Type::F32, 1) => true,
                (Type::F64, 1) => self.has(Since::DOUBLE_ATOMICS),
                (Type::F16, 1) => self.has(Since::NARROW_ATOMICS),
                (Type::F16, 2) => self.has(Since::HALF_PAIR_ATOMICS),
                (Type::BF16, 1 | 2) => self.has(Since::HOPPER),
                _ => false,
            },
            _ => false,
        }
    }

    fn narrowest_exchange(&self) -> u32 {
        if self.has(Since::NARROW_ATOMICS) { 16 } else { 32 }
    }
}

impl Features {
    /// `ty` is a scalar, or a pair of 16-bit floats.
    fn has_float(&self, op: Op, ty: Type) -> bool {
        use Op::*;
        let has = |since| self.has(since);
        match (op, ty.scalar()) {
            (Round(Rounding::NearestAway), _) => false,
            (Fadd | Fsub | Fmul | Fma | Fdiv | Sqrt | Fneg | Fabs | Copysign | Canonicalize, Type::F32 | Type::F64)
            | (MinNum | MaxNum | MinimumNum | MaximumNum | Round(_) | Fcmp(_), Type::F32 | Type::F64) => true,
            (Fadd | Fsub | Fmul | Fma | Fcmp(_), Type::F16) => has(Since::HALF),
            (Fneg, Type::F16) => has(Since::HALF_NEG),
            (Fabs, Type::F16) => has(Since::HALF_ABS),
            (Round(_), Type::F16) => ty.is_scalar(),
            (Fma | Fneg | Fabs, Type::BF16) => has(Since::AMPERE),
            (Fadd | Fsub | Fmul | Fcmp(_), Type::BF16) => has(Since::HOPPER),
            (MinNum | MaxNum | MinimumNum | MaximumNum | Minimum | Maximum, _) => ty != Type::F64 && has(Since::AMPERE),
            _ => false,
        }
    }
}
