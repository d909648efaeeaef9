//! What an instruction does.

use warpsmith_base::float::Rounding;

use crate::{AsmId, IntrinsicId, SignatureId, SymbolId};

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

bitflags::bitflags! {
    /// What an instruction does besides computing its result from its operands.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Effects: u8 {
        const READS = 1;
        const WRITES = 1 << 1;
        /// Observable, or dependent on hidden state: it runs as often as written, in order with its like.
        const SIDE_EFFECT = 1 << 2;
        /// It depends on which threads run it together, so the control flow that leads to it must stay as it is.
        const CONVERGENT = 1 << 3;
        /// The memory that it reads or writes is only that behind its pointer operands.
        const OPERAND_MEMORY = 1 << 4;
        /// It has no effect, but is not safe to run where the program did not ask for it.
        const MAY_TRAP = 1 << 5;

        const UNKNOWN = Self::READS.bits() | Self::WRITES.bits() | Self::SIDE_EFFECT.bits() | Self::CONVERGENT.bits();
    }

    /// Promises and permissions on one instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        const NO_UNSIGNED_WRAP = 1;
        const NO_SIGNED_WRAP = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NON_NEGATIVE = 1 << 4;
        const IN_BOUNDS = 1 << 5;
        /// `Ctlz` and `Cttz` of zero, and `Abs` of the lowest number, are poison.
        const EDGE_IS_POISON = 1 << 6;
        const VOLATILE = 1 << 7;
        /// What this loads does not change while the kernel runs.
        const INVARIANT = 1 << 8;
        const NO_NANS = 1 << 9;
        const NO_INFINITIES = 1 << 10;
        const NO_SIGNED_ZEROS = 1 << 11;
        const RECIPROCAL = 1 << 12;
        const CONTRACT = 1 << 13;
        const APPROXIMATE = 1 << 14;
        const REASSOCIATE = 1 << 15;

        const FAST = 0x7f << 9;
    }
}

/// A power of two, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    pub const BYTE: Align = Align(0);
    pub const MAX: Align = Align(32);

    /// The largest alignment that `bytes` is a multiple of.
    pub fn of(bytes: u64) -> Align {
        Align(bytes.trailing_zeros() as u8).min(Align::MAX)
    }

    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The alignment of an address `offset` bytes further on.
    pub fn at(self, offset: u64) -> Align {
        self.min(Align::of(offset))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub align: Align,
    pub ordering: Ordering,
    pub scope: Scope,
}

impl Access {
    /// An access that is not atomic.
    pub const fn plain(align: Align) -> Access {
        Access { align, ordering: Ordering::NotAtomic, scope: Scope::System }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    NotAtomic,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

/// The threads that an atomic operation synchronises with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Thread,
    Block,
    Cluster,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Exchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Smin,
    Smax,
    Umin,
    Umax,
    IncrementWrap,
    DecrementWrap,
    SubIfEnough,
    UsubSat,
    Fadd,
    Fsub,
    MinNum,
    MaxNum,
    Minimum,
    Maximum,
    MinimumNum,
    MaximumNum,
}

impl AtomicOp {
    /// The operation on the old value and the operand that gives the new value, where one does.
    pub const fn binary(self) -> Option<Op> {
        Some(match self {
            AtomicOp::Add => Op::Add,
            AtomicOp::Sub => Op::Sub,
            AtomicOp::And => Op::And,
            AtomicOp::Or => Op::Or,
            AtomicOp::Xor => Op::Xor,
            AtomicOp::Smin => Op::Smin,
            AtomicOp::Smax => Op::Smax,
            AtomicOp::Umin => Op::Umin,
            AtomicOp::Umax => Op::Umax,
            AtomicOp::UsubSat => Op::UsubSat,
            AtomicOp::Fadd => Op::Fadd,
            AtomicOp::Fsub => Op::Fsub,
            AtomicOp::MinNum => Op::MinNum,
            AtomicOp::MaxNum => Op::MaxNum,
            AtomicOp::Minimum => Op::Minimum,
            AtomicOp::Maximum => Op::Maximum,
            AtomicOp::MinimumNum => Op::MinimumNum,
            AtomicOp::MaximumNum => Op::MaximumNum,
            AtomicOp::Exchange
            | AtomicOp::Nand
            | AtomicOp::IncrementWrap
            | AtomicOp::DecrementWrap
            | AtomicOp::SubIfEnough => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntCond {
    Eq,
    Ne,
    Ugt,
    Uge,
    Ult,
    Ule,
    Sgt,
    Sge,
    Slt,
    Sle,
}

impl IntCond {
    /// True exactly where this one is false.
    pub const fn inverse(self) -> IntCond {
        use IntCond::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The same test with the operands exchanged.
    pub const fn swapped(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    pub const fn unsigned(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Ugt, Uge, Ult, Ule][self as usize]
    }

    pub const fn signed(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Sgt, Sge, Slt, Sle, Sgt, Sge, Slt, Sle][self as usize]
    }

    pub const fn is_signed(self) -> bool {
        self as u8 >= IntCond::Sgt as u8
    }

    pub const fn is_equality(self) -> bool {
        matches!(self, IntCond::Eq | IntCond::Ne)
    }

    /// Whether it holds where the left operand compares so to the right one.
    pub const fn accepts(self, order: std::cmp::Ordering) -> bool {
        match self {
            IntCond::Eq => order.is_eq(),
            IntCond::Ne => order.is_ne(),
            IntCond::Ugt | IntCond::Sgt => order.is_gt(),
            IntCond::Uge | IntCond::Sge => order.is_ge(),
            IntCond::Ult | IntCond::Slt => order.is_lt(),
            IntCond::Ule | IntCond::Sle => order.is_le(),
        }
    }
}

/// The outcomes for which a float comparison holds, a bit for each: equal, greater, less, unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatCond(pub u8);

impl FloatCond {
    pub const FALSE: FloatCond = FloatCond(0);
    pub const EQ: FloatCond = FloatCond(1);
    pub const GT: FloatCond = FloatCond(2);
    pub const GE: FloatCond = FloatCond(3);
    pub const LT: FloatCond = FloatCond(4);
    pub const LE: FloatCond = FloatCond(5);
    pub const NE: FloatCond = FloatCond(6);
    pub const UNORDERED: FloatCond = FloatCond(8);
    pub const TRUE: FloatCond = FloatCond(15);

    pub const fn inverse(self) -> FloatCond {
        FloatCond(self.0 ^ 15)
    }

    pub const fn swapped(self) -> FloatCond {
        FloatCond(self.0 & 9 | (self.0 & 2) << 1 | (self.0 & 4) >> 1)
    }

    pub const fn accepts(self, order: Option<std::cmp::Ordering>) -> bool {
        use std::cmp::Ordering::*;
        let outcome = match order {
            Some(Equal) => FloatCond::EQ,
            Some(Greater) => FloatCond::GT,
            Some(Less) => FloatCond::LT,
            None => FloatCond::UNORDERED,
        };
        self.0 & outcome.0 != 0
    }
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
            && !matches!(self, Trap | DebugTrap | Call(_) | Intrinsic(..) | Asm(..))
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
            Op::MemSet(_) => memory(Effects::WRITES, Ordering::NotAtomic),
            Op::Fence(..) | Op::StackSave | Op::StackRestore | Op::Trap | Op::DebugTrap => {
                Effects::READS | Effects::WRITES | Effects::SIDE_EFFECT
            }
            Op::Call(_) => Effects::UNKNOWN,
            Op::Intrinsic(_, effects) | Op::Asm(_, effects) => effects,
            _ => Effects::empty(),
        }
    }
}
