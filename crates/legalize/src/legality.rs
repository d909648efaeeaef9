//! The contract between the legaliser and a back end: which operations the back end's selector takes as they are.

use warpsmith_ir::{AtomicOp, Context, Flags, Function, MemoryKind, Op, Ordering, Space, Type, Value};

/// Marks an `Fneg` or `Fabs` that has to be done with integer operations, which keep the other bits of a NaN. No float
/// operation has this flag of its own.
pub const BITWISE: Flags = Flags::EXACT;
/// Marks a variadic call whose extra arguments are already one pointer to a buffer. Calls have no flags of their own.
pub(crate) const PACKED: Flags = Flags::EXACT;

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

    fn has_atomic(&self, update: AtomicOp, ty: Type) -> bool;

    /// The width in bits of its narrowest compare-and-swap, which is at most 32.
    fn narrowest_exchange(&self) -> u32;
}

/// Whether other threads can write to memory in this space.
pub(crate) fn is_contended(context: &Context, space: Space) -> bool {
    !matches!(context.target().kind(space), MemoryKind::Stack | MemoryKind::Constant | MemoryKind::Parameter)
}

/// Whether an instruction stays as it is.
#[inline]
pub(crate) fn is_legal(
    legality: &impl Legality,
    context: &Context,
    function: &Function,
    (op, ty, args, flags): (Op, Type, &[Value], Flags),
) -> bool {
    use Op::*;
    let first = args.first().map_or(ty, |&arg| function.ty(arg));
    match op {
        Load(access) | Store(access) => {
            let value = args.get(1).map_or(ty, |&value| function.ty(value));
            access.ordering == Ordering::NotAtomic || value.is_scalar() && is_contended(context, first.space())
        }
        Atomic(update, _) => is_contended(context, first.space()) && legality.has_atomic(update, ty),
        CompareExchange(_) => {
            is_contended(context, first.space()) && ty.is_scalar() && ty.bits() >= legality.narrowest_exchange()
        }
        Call(signature) => !context.signatures[signature].variadic || flags.contains(PACKED),
        MemCopy(..) | MemMove(..) | MemSet(_) | ExtractLane | InsertLane | Insert(_) => false,
        Fneg | Fabs if flags.contains(BITWISE) => false,
        Select => first == Type::I1,
        Bitcast | Freeze | PtrToInt | IntToPtr => true,
        _ if !op.is_lanewise() => true,
        _ if ty.is_vector() => legality.has_vector(op, ty, first),

        PtrAdd => true,
        SpaceCast => [first.space(), Space::GENERIC].contains(&ty.space()) || first.space() == Space::GENERIC,
        Trunc => !are_whole_limbs(first.bits(), ty.bits()),
        Zext | Sext => !are_whole_limbs(ty.bits(), first.bits()),
        _ => legality.has_scalar(op, ty, first),
    }
}

/// A change between two such widths is a plain move of 64-bit limbs, and folds better as such.
#[inline]
fn are_whole_limbs(wide: u32, narrow: u32) -> bool {
    wide > 64 && wide.is_multiple_of(64) && (narrow <= 64 || narrow.is_multiple_of(64))
}
