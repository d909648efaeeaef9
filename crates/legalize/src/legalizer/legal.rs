//! Which instructions stay as they are: those that every selector takes, and those that the back end says that it has.

use warpsmith_ir::{Build, Flags, MemoryKind, Op, Ordering, Space, Type, Value};

use super::Legalizer;
use crate::legality::{BITWISE, Legality};

/// Marks a variadic call whose extra arguments are already one pointer to a buffer. Calls have no flags of their own.
pub(super) const PACKED: Flags = Flags::EXACT;

impl<L: Legality> Legalizer<'_, L> {
    /// Whether other threads can write to memory in this space.
    pub(super) fn is_contended(&self, space: Space) -> bool {
        !matches!(self.context.target().kind(space), MemoryKind::Stack | MemoryKind::Constant | MemoryKind::Parameter)
    }

    #[inline]
    pub(super) fn is_legal(&self, op: Op, ty: Type, args: &[Value], flags: Flags) -> bool {
        use Op::*;
        let first = args.first().map_or(ty, |&arg| self.ty(arg));
        match op {
            Load(access) | Store(access) => {
                let value = args.get(1).map_or(ty, |&value| self.ty(value));
                access.ordering == Ordering::NotAtomic || value.is_scalar() && self.is_contended(first.space())
            }
            Atomic(update, access) => {
                let memory = self.context.target().kind(first.space());
                self.is_contended(first.space()) && self.legality.has_atomic(update, ty, memory, access.scope)
            }
            CompareExchange(_) => {
                self.is_contended(first.space()) && ty.is_scalar() && ty.bits() >= self.legality.narrowest_exchange()
            }
            Call(signature) => !self.context.signatures[signature].variadic || flags.contains(PACKED),
            MemCopy(..) | MemMove(..) | MemSet(_) | ExtractLane | InsertLane | Insert(_) => false,
            Fneg | Fabs if flags.contains(BITWISE) => false,
            Select => first == Type::I1,
            Bitcast | Freeze | PtrToInt | IntToPtr => true,
            _ if !op.is_lanewise() => true,
            _ if ty.is_vector() => self.legality.has_vector(op, ty, first),

            PtrAdd => true,
            SpaceCast => [first.space(), Space::GENERIC].contains(&ty.space()) || first.space() == Space::GENERIC,
            Trunc => !are_whole_limbs(first.bits(), ty.bits()),
            Zext | Sext => !are_whole_limbs(ty.bits(), first.bits()),
            _ => self.legality.has_scalar(op, ty, first),
        }
    }
}

/// A change between two such widths is a plain move of 64-bit limbs, and folds better as such.
#[inline]
fn are_whole_limbs(wide: u32, narrow: u32) -> bool {
    wide > 64 && wide.is_multiple_of(64) && (narrow <= 64 || narrow.is_multiple_of(64))
}
