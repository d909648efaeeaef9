//! Which operations the selector takes as they are.

use warpsmith_amdgpu::isa::Generation;
use warpsmith_ir::{AtomicOp, FloatCond, MathFunction, MemoryKind, Op, Rounding, Scope, Type};
use warpsmith_legalize::Legality;

use crate::Processor;

impl Legality for Processor {
    #[inline(always)]
    fn has_scalar(&self, op: Op, ty: Type, first: Type) -> bool {
        use Op::*;
        let bits = ty.bits();
        let is_whole = |bits: u32| matches!(bits, 32 | 64);
        match op {
            Add | Sub => (2..=64).contains(&bits) || bits.is_multiple_of(64),
            And | Or | Xor => bits <= 64,
            Mul | Shl => (2..=64).contains(&bits),
            Udiv | Sdiv | Urem | Srem | Lshr | Ashr | Smin | Smax | Umin | Umax | Abs | SmulHigh | UmulHigh => {
                is_whole(bits)
            }
            Ctpop | Ctlz | Cttz | Bitreverse => is_whole(bits),
            Icmp(_) => is_whole(first.bits()),
            Bswap | Fshl | Fshr | SaddSat | UaddSat | SsubSat | UsubSat => bits == 32,
            FloatCast => match (first, ty) {
                (Type::BF16, Type::F32) => true,
                (Type::F32, Type::BF16) => true,
                _ => first != Type::BF16 && ty != Type::BF16,
            },
            FloatToSigned | FloatToUnsigned => is_whole(bits) && first != Type::BF16,
            // The hardware saturates, and makes zero of a NaN.
            FloatToSignedSat | FloatToUnsignedSat => bits == 32 && first != Type::BF16,
            SignedToFloat | UnsignedToFloat => is_whole(first.bits()) && ty != Type::BF16,
            Math(function) => ty == Type::F32 && has_function(function),
            Fcmp(FloatCond::TRUE | FloatCond::FALSE) | Round(Rounding::NearestAway) => false,
            Fneg | Fabs | Copysign => true,
            _ if first == Type::BF16 => false,
            Fadd | Fsub | Fmul | Fma | Canonicalize | Round(_) | Fcmp(_) | IsClass(_) => true,
            MinNum | MaxNum | MinimumNum | MaximumNum => true,
            Minimum | Maximum => self.generation() >= Generation::Gfx12,
            Fdiv | Sqrt | Ldexp | FrexpFraction | FrexpExponent => first != Type::F16,
            _ => false,
        }
    }

    fn has_vector(&self, op: Op, ty: Type, first: Type) -> bool {
        use Op::*;
        match op {
            And | Or | Xor => matches!(ty.bits(), 8 | 16),
            Fadd | Fsub | Fmul | Fma if ty.scalar() == Type::F32 => {
                ty.lanes() == 2 && self.isa.set.has_unified_registers()
            }
            _ if ty.lanes() != 2 || first != ty => false,
            Fneg | Fabs => ty.bits() == 16,
            Fadd | Fsub | Fmul | Fma | MinNum | MaxNum | Canonicalize => ty.scalar() == Type::F16,
            Add | Sub | Mul | Smin | Smax | Umin | Umax | Shl | Lshr | Ashr => ty.scalar() == Type::I16,
            _ => false,
        }
    }

    fn has_atomic(&self, update: AtomicOp, ty: Type, memory: MemoryKind, scope: Scope) -> bool {
        use AtomicOp::*;
        let is_lds = memory == MemoryKind::Shared;
        // The bus to the host's memory has only a sum of integers and the two exchanges.
        let may_be_remote = scope == Scope::System && !is_lds;
        let is_recent = self.is_cdna3() || self.generation() >= Generation::Gfx12;
        match update {
            Exchange => ty.is_scalar() && matches!(ty.bits(), 32 | 64),
            Add => matches!(ty, Type::I32 | Type::I64),
            _ if may_be_remote && !self.is_cdna3() => false,
            Sub | And | Or | Xor | Smin | Smax | Umin | Umax | IncrementWrap | DecrementWrap => {
                matches!(ty, Type::I32 | Type::I64)
            }
            // The earlier ones for global memory lose denormals.
            Fadd => match (ty.scalar(), ty.lanes()) {
                (Type::F32, 1) => is_lds || is_recent || self.generation() == Generation::Gfx11,
                (Type::F64, 1) => self.isa.set.has_unified_registers(),
                (Type::F16 | Type::BF16, 2) => is_recent,
                _ => false,
            },
            _ => false,
        }
    }

    fn narrowest_exchange(&self) -> u32 {
        32
    }
}

/// Whether the back end has a function for `f32`, and so for the formats of 16 bits. The rest is the library's.
pub fn has_function(function: MathFunction) -> bool {
    use MathFunction::*;
    matches!(function, Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Sin | Cos)
}
