//! What an instruction does.

use warpsmith_base::float::Rounding;

use crate::{
    Access, Align, AsmId, AtomicOp, Effects, Flags, FloatCond, IntCond, IntrinsicId, Ordering, Scope, SignatureId,
    SymbolId,
};

/// Arithmetic, comparisons, casts and selects work lane by lane on vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // These stand in no block.
    /// Up to 64 bits, zero-extended to a wider integer and repeated in every lane. Of an aggregate, all zeros.
    Const,
    Undef,
    Poison,
    /// The address of a variable or function.
    Symbol(SymbolId),
    /// A parameter of a block. Those of the entry block are the function's.
    Param,
    /// A value that was replaced by its operand. No pass leaves a use of one behind.
    Alias,

    Add,
    Sub,
    Mul,
    Udiv,
    Sdiv,
    Urem,
    Srem,
    And,
    Or,
    Xor,
    Shl,
    Lshr,
    Ashr,
    Smin,
    Smax,
    Umin,
    Umax,
    SaddSat,
    UaddSat,
    SsubSat,
    UsubSat,
    SshlSat,
    UshlSat,
    /// The upper half of the double-width product.
    SmulHigh,
    UmulHigh,
    Abs,
    Ctpop,
    Ctlz,
    Cttz,
    Bswap,
    Bitreverse,
    Fshl,
    Fshr,
    /// On integers or pointers.
    Icmp(IntCond),
    /// Whether the operation on the two operands would wrap.
    Overflows(Overflow),

    Fadd,
    Fsub,
    Fmul,
    Fdiv,
    Frem,
    Fneg,
    Fabs,
    Sqrt,
    Fma,
    Copysign,
    /// Makes a signalling NaN quiet, and flushes a subnormal if the function's arithmetic does.
    Canonicalize,
    MinNum,
    MaxNum,
    Minimum,
    Maximum,
    MinimumNum,
    MaximumNum,
    /// To a whole number, in the same format.
    Round(Rounding),
    Fcmp(FloatCond),
    /// The mask is that of `llvm.is.fpclass`.
    IsClass(u16),
    /// A float times two to the power of an `i32`.
    Ldexp,
    /// The two results of `frexp`; the exponent is an `i32`.
    FrexpFraction,
    FrexpExponent,
    /// A function of the C maths library, whose result is not fixed to the last bit.
    Math(MathFunction),

    Trunc,
    Zext,
    Sext,
    /// From one float format to another.
    FloatCast,
    FloatToSigned,
    FloatToUnsigned,
    FloatToSignedSat,
    FloatToUnsignedSat,
    SignedToFloat,
    UnsignedToFloat,
    /// Between a pointer and the integer of its width.
    PtrToInt,
    IntToPtr,
    Bitcast,
    SpaceCast,

    Select,
    Freeze,
    /// A pointer plus a number of bytes, which is as wide as the pointer.
    PtrAdd,

    /// A vector from its lanes, or an aggregate from members whose leaves, in order, are its own.
    Build,
    /// A lane of a vector, or the member of an aggregate that starts at this leaf.
    Extract(u32),
    /// The first operand, with the second in the place that [`Op::Extract`] reads.
    Insert(u32),
    /// Operands: vector, lane number.
    ExtractLane,
    /// Operands: vector, scalar, lane number.
    InsertLane,

    /// Stack memory. The operand is its size in bytes, an `i64`.
    Alloca(Align),
    Load(Access),
    /// Operands: pointer, value.
    Store(Access),
    /// Operands: pointer, value. Gives the old value.
    Atomic(AtomicOp, Access),
    /// Operands: pointer, expected, new. Gives the old value, and never fails spuriously.
    CompareExchange(Access),
    Fence(Ordering, Scope),
    /// Operands: destination, source, length. The alignments are in that order too.
    MemCopy(Align, Align),
    MemMove(Align, Align),
    /// Operands: destination, byte, length.
    MemSet(Align),
    /// What a stack slot holds is undefined from here on, and its life starts or ends. Only the optimiser has these.
    LifetimeStart,
    LifetimeEnd,
    /// Its operand is true. Only the optimiser makes use of that, and none is left after it.
    Assume,
    StackSave,
    StackRestore,
    /// The address of the function's variadic arguments.
    VarArgs,
    Trap,
    DebugTrap,

    /// Operands: callee, arguments.
    Call(SignatureId),
    Intrinsic(IntrinsicId, Effects),
    Asm(AsmId, Effects),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overflow {
    SignedAdd,
    UnsignedAdd,
    SignedSub,
    UnsignedSub,
    SignedMul,
    UnsignedMul,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MathFunction {
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Exp,
    Exp2,
    Exp10,
    Log,
    Log2,
    Log10,
    Pow,
    /// The exponent is an `i32`.
    Powi,
}

impl MathFunction {
    pub const ALL: [MathFunction; 18] = {
        use MathFunction::*;
        [Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Exp, Exp2, Exp10, Log, Log2, Log10, Pow, Powi]
    };

    /// Its name in C.
    pub fn name(self) -> &'static str {
        let names = "sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10 pow powi";
        names.split(' ').nth(self as usize).unwrap_or_default()
    }
}

impl Op {
    /// A value that is the same everywhere in its function, and so stands in no block.
    #[inline]
    pub const fn is_constant(self) -> bool {
        matches!(self, Op::Const | Op::Undef | Op::Poison | Op::Symbol(_))
    }

    #[inline]
    pub const fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | Smin | Smax | Umin | Umax | SaddSat | UaddSat | SmulHigh | UmulHigh)
            || matches!(self, Fadd | Fmul | MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum)
    }

    /// Whether it works on each lane of a vector apart from the others.
    #[inline(always)]
    pub const fn is_lanewise(self) -> bool {
        use Op::*;
        !self.is_constant()
            && !matches!(self, Param | Alias | Bitcast | Build | Extract(_) | Insert(_) | ExtractLane | InsertLane)
            && !matches!(self, Alloca(_) | Load(_) | Store(_) | Atomic(..) | CompareExchange(_) | Fence(..))
            && !matches!(self, MemCopy(..) | MemMove(..) | MemSet(_) | StackSave | StackRestore | VarArgs)
            && !matches!(
                self,
                Assume | LifetimeStart | LifetimeEnd | Trap | DebugTrap | Call(_) | Intrinsic(..) | Asm(..)
            )
    }

    #[inline(always)]
    pub fn effects(self, flags: Flags) -> Effects {
        let memory = |plain: Effects, ordering: Ordering| match ordering {
            Ordering::NotAtomic if !flags.contains(Flags::VOLATILE) => plain | Effects::OPERAND_MEMORY,
            Ordering::NotAtomic | Ordering::Relaxed => plain | Effects::OPERAND_MEMORY | Effects::SIDE_EFFECT,
            _ => Effects::READS | Effects::WRITES | Effects::SIDE_EFFECT,
        };
        match self {
            Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem | Op::Alloca(_) => Effects::MAY_TRAP,
            Op::Load(access) => memory(Effects::READS, access.ordering),
            Op::Store(access) => memory(Effects::WRITES, access.ordering),
            Op::Atomic(_, access) | Op::CompareExchange(access) => {
                memory(Effects::READS | Effects::WRITES, access.ordering)
            }
            Op::MemCopy(..) | Op::MemMove(..) => memory(Effects::READS | Effects::WRITES, Ordering::NotAtomic),
            Op::MemSet(_) | Op::LifetimeStart | Op::LifetimeEnd => memory(Effects::WRITES, Ordering::NotAtomic),
            Op::Fence(..) | Op::StackSave | Op::StackRestore | Op::DebugTrap => {
                Effects::READS | Effects::WRITES | Effects::SIDE_EFFECT
            }
            Op::Assume => Effects::SIDE_EFFECT,
            Op::Trap => Effects::READS | Effects::WRITES | Effects::SIDE_EFFECT | Effects::MAY_END_THREAD,
            Op::Call(_) => Effects::UNKNOWN | Effects::MAY_END_THREAD,
            Op::Intrinsic(_, effects) | Op::Asm(_, effects) => effects,
            _ => Effects::empty(),
        }
    }
}
