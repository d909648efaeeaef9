//! The contract between the legaliser and a back end: which operations the back end's selector takes as they are.

use warpsmith_ir::{AtomicOp, Flags, MemoryKind, Op, Scope, Type};

/// Marks an `Fneg` or `Fabs` that has to be done with integer operations, which keep the other bits of a NaN. No float
/// operation has this flag of its own.
pub const BITWISE: Flags = Flags::EXACT;

/// What a back end has. In each question `ty` is the type of the result, and `first` that of the first operand.
///
/// Expansions end in the operations below, so every back end has to have them:
///
/// | types | operations |
/// | --- | --- |
/// | `i1` to `i64` | `And`, `Or`, `Xor` |
/// | `i32` and `i64` | arithmetic, division, shifts, comparison, minimum and maximum, `Abs`, `Ctpop`, `Ctlz`, `Bitreverse` |
/// | `i32` | `Bswap` |
/// | `i64` | `SmulHigh`, `UmulHigh` |
/// | multiples of 64 bits | `Add`, `Sub` |
/// | `f32` and `f64` | arithmetic, `Fma`, `Sqrt`, comparison, `MinNum` and its kin, rounding but for `NearestAway` |
/// | the same | conversion to and from `i32`, `i64`, `f16` and each other |
///
/// It is never asked about what only moves bits: loads, stores, selects, and casts of integers and pointers.
pub trait Legality {
    /// Whether it has a lanewise operation on scalars.
    fn has_scalar(&self, op: Op, ty: Type, first: Type) -> bool;

    /// Whether it has a lanewise operation on vectors. A longer vector is tried in pieces of 32 bits.
    fn has_vector(&self, op: Op, ty: Type, first: Type) -> bool;

    fn has_atomic(&self, update: AtomicOp, ty: Type, memory: MemoryKind, scope: Scope) -> bool;

    /// The width in bits of its narrowest compare-and-swap, which is at most 32.
    fn narrowest_exchange(&self) -> u32;
}
