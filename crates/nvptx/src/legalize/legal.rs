//! Which operations the selector takes as they are. This is the contract between the two.

use warpsmith_ir::{AtomicOp, Flags, FloatCond, MathFunction, Op, Ordering, Rounding, Space, Type, Value};

use super::Legalizer;
use crate::features::Since;
use crate::spaces::is_common;

/// Marks a variadic call whose extra arguments are already one pointer to a buffer. Calls have no flags of their own.
pub(super) const PACKED: Flags = Flags::EXACT;
/// Marks a change of sign that must keep the other bits of a NaN. No float operation has this flag of its own.
pub(super) const BITWISE: Flags = Flags::EXACT;

impl Legalizer<'_> {
    #[inline]
    pub(super) fn is_legal(&self, op: Op, ty: Type, args: &[Value], flags: Flags) -> bool {
        use Op::*;
        let first = args.first().map_or(ty, |&arg| self.function.ty(arg));
        let (bits, from) = (ty.bits(), first.bits());
        let in_register = |bits: u32| matches!(bits, 16 | 32 | 64);
        match op {
            Load(access) | Store(access) => {
                let value = args.get(1).map_or(ty, |&value| self.function.ty(value));
                access.ordering == Ordering::NotAtomic || value.is_scalar() && is_common(first.space())
            }
            Atomic(update, _) => is_common(first.space()) && self.has_atomic(update, ty),
            CompareExchange(_) => is_common(first.space()) && ty.is_scalar() && bits >= self.narrowest_exchange(),
            Call(signature) => !self.context.signatures[signature].variadic || flags.contains(PACKED),
            MemCopy(..) | MemMove(..) | MemSet(_) | ExtractLane | InsertLane | Insert(_) => false,
            Fneg | Fabs if flags.contains(BITWISE) => false,
            Select => first == Type::I1,
            Bitcast | Freeze | PtrToInt | IntToPtr => true,
            _ if !op.is_lanewise() => true,
            _ if ty.is_vector() => self.is_legal_packed(op, ty, first),

            PtrAdd => true,
            SpaceCast => [first.space(), Space::GENERIC].contains(&ty.space()) || first.space() == Space::GENERIC,
            Add | Sub => bits > 1,
            And | Or | Xor => bits <= 64,
            Mul | Shl => (2..=64).contains(&bits),
            Udiv | Sdiv | Urem | Srem | Lshr | Ashr | Smin | Smax | Umin | Umax | Abs | SmulHigh | UmulHigh => {
                in_register(bits)
            }
            Icmp(_) => in_register(from),
            Ctpop | Ctlz | Bitreverse => matches!(bits, 32 | 64),
            Bswap | Fshl | Fshr => bits == 32,
            // Between whole limbs these are plain moves of limbs, which fold better as such.
            Trunc => !(from > 64 && from.is_multiple_of(64) && (bits <= 64 || bits.is_multiple_of(64))),
            Zext | Sext => !(bits > 64 && bits.is_multiple_of(64) && (from <= 64 || from.is_multiple_of(64))),

            FloatCast => match (first, ty) {
                (Type::F32, Type::BF16) => self.features.has(Since::AMPERE),
                (Type::F64, Type::BF16) => self.features.has(Since::HOPPER),
                _ => first != Type::BF16 && ty != Type::BF16,
            },
            FloatToSigned | FloatToUnsigned => in_register(bits) && first != Type::BF16,
            SignedToFloat | UnsignedToFloat => {
                in_register(from) && (ty != Type::BF16 || self.features.has(Since::HOPPER))
            }
            Math(function) => ty == Type::F32 && !matches!(function, MathFunction::Exp | MathFunction::Log),
            Fcmp(FloatCond::TRUE | FloatCond::FALSE) => false,
            _ => first.is_float() && self.has_float(op, first),
        }
    }

    /// `ty` is a scalar, or a pair of 16-bit floats.
    fn has_float(&self, op: Op, ty: Type) -> bool {
        use Op::*;
        let has = |since| self.features.has(since);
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

    /// An operation on all the lanes of one 32-bit register.
    pub(super) fn is_legal_packed(&self, op: Op, ty: Type, first: Type) -> bool {
        match op {
            _ if ty.total_bits() != 32 || !matches!(ty.bits(), 8 | 16) => false,
            Op::And | Op::Or | Op::Xor => true,
            Op::FloatCast => first.scalar() == Type::F32 && self.features.has(Since::AMPERE),
            _ => ty.is_float() && first == ty && self.has_float(op, ty),
        }
    }

    fn has_atomic(&self, update: AtomicOp, ty: Type) -> bool {
        use AtomicOp::*;
        match update {
            Exchange => ty.is_scalar() && ty.bits() >= 32,
            Add | And | Or | Xor | Smin | Smax | Umin | Umax => matches!(ty, Type::I32 | Type::I64),
            IncrementWrap | DecrementWrap => ty == Type::I32,
            Fadd => match (ty.scalar(), ty.lanes()) {
                (Type::F32, 1) => true,
                (Type::F64, 1) => self.features.has(Since::DOUBLE_ATOMICS),
                (Type::F16, 1) => self.features.has(Since::NARROW_ATOMICS),
                (Type::F16, 2) => self.features.has(Since::HALF_PAIR_ATOMICS),
                (Type::BF16, 1 | 2) => self.features.has(Since::HOPPER),
                _ => false,
            },
            _ => false,
        }
    }

    pub(super) fn narrowest_exchange(&self) -> u32 {
        if self.features.has(Since::NARROW_ATOMICS) { 16 } else { 32 }
    }
}
