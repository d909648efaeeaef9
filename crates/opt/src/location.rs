//! The bytes that an access touches.

use warpsmith_ir::{Align, DataKind, Flags, Function, Op, Ordering, Value, signed};

use crate::pass::Scope;

/// How many constant steps are followed back from a pointer.
const MAX_STEPS: usize = 8;

/// Bytes in memory: `size` of them, at a constant distance from `base`.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub base: Value,
    pub offset: i64,
    /// `None` reaches as far as the object does, both ways.
    pub size: Option<u64>,
    pub data: DataKind,
}

/// The same bytes are the same place, whatever type they are accessed as.
impl PartialEq for Location {
    fn eq(&self, other: &Location) -> bool {
        (self.base, self.offset, self.size) == (other.base, other.offset, other.size)
    }
}

impl Location {
    pub fn new(function: &Function, mut base: Value, size: Option<u64>) -> Location {
        let mut offset = 0i64;
        for _ in 0..MAX_STEPS {
            let (Op::PtrAdd, &[inner, bytes]) = (function.op(base), function.args(base)) else { break };
            let Some(bits) = function.bits(bytes) else { break };
            (base, offset) = (inner, offset.wrapping_add(signed(bits, function.ty(bytes).bits())));
        }
        Location { base, offset, size, data: DataKind::Any }
    }

    /// What a load or a store touches, unless it is volatile or atomic.
    #[inline]
    pub fn of_plain_access(scope: &Scope, function: &Function, value: Value) -> Option<Location> {
        let inst = &function[value];
        let args = function.args(value);
        let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
        let size = scope.context.types.store_size(function.accessed_type(value));
        (access.ordering == Ordering::NotAtomic && !inst.flags.contains(Flags::VOLATILE))
            .then(|| Location { data: access.data, ..Location::new(function, args[0], Some(size)) })
    }

    /// Its alignment, if it lies wholly inside a stack slot, and so can be read at any time.
    pub fn align_in_slot(self, function: &Function) -> Option<Align> {
        let slot = Location::new(function, self.base, None);
        let slot = match function.op(slot.base) {
            Op::SpaceCast => Location { base: function.args(slot.base)[0], ..slot },
            _ => slot,
        };
        let Op::Alloca(align) = function.op(slot.base) else { return None };
        let start = u64::try_from(slot.offset.checked_add(self.offset)?).ok()?;
        (start + self.size? <= function.bits(function.args(slot.base)[0])?).then(|| align.at(start))
    }

    /// The pointer from which it is reached by steps of any size.
    pub fn root(self, function: &Function) -> Value {
        let inner = |&pointer: &Value| {
            matches!(function.op(pointer), Op::PtrAdd | Op::SpaceCast).then(|| function.args(pointer)[0])
        };
        std::iter::successors(Some(self.base), inner).take(MAX_STEPS).last().unwrap_or(self.base)
    }

    fn end(self) -> Option<i128> {
        self.size.map(|size| i128::from(self.offset) + i128::from(size))
    }

    /// Of two with one base, whether this one ends before the other starts.
    pub fn is_before(self, other: Location) -> bool {
        other.size.and(self.end()).is_some_and(|end| end <= other.offset.into())
    }

    pub fn covers(self, other: Location) -> bool {
        self.base == other.base
            && self.offset <= other.offset
            && self.end().zip(other.end()).is_some_and(|(end, other)| other <= end)
    }
}
