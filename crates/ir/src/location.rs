//! Where instructions came from.

use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};
use warpsmith_base::Span;

/// Where an instruction came from.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loc(u32);
entity_impl!(Loc, "loc");

impl Loc {
    pub const NONE: Loc = Loc(0);
    /// Those from here on are of inlined copies. Their order depends on the threads, so nothing may depend on it.
    const FIRST_COPY: u32 = 1 << 31;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Location {
    /// The place in our own input, for diagnostics.
    pub span: Span,
    /// The place in the producer's input, as an index into [`Context::lines`](crate::Context::lines).
    pub line: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DebugLine {
    pub file: u32,
    pub line: u32,
    pub column: u32,
    /// An index into [`Context::source_functions`](crate::Context::source_functions).
    pub function: u32,
    /// The entry of the call, if the producer has inlined the function, or else 0. These links form no circle.
    pub inlined_at: u32,
}

/// The table that a [`Loc`] indexes.
#[derive(Clone, Debug)]
pub struct Locations {
    read: PrimaryMap<Loc, Location>,
    /// Whether an inlined copy of an instruction remembers its call.
    pub describes_inlining: bool,
    /// Functions are inlined into on several threads at once, which share the context.
    copies: boxcar::Vec<InlinedCopy>,
}

#[derive(Clone, Copy, Debug)]
struct InlinedCopy {
    /// That of the original.
    location: Location,
    original: Loc,
    call: Loc,
}

impl Default for Locations {
    fn default() -> Locations {
        let read = [Location::default()].into_iter().collect();
        Locations { read, describes_inlining: false, copies: boxcar::Vec::new() }
    }
}

impl Locations {
    #[inline]
    pub fn push(&mut self, location: Location) -> Loc {
        self.read.push(location)
    }

    /// All but those of inlined copies.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &Location> {
        self.read.values()
    }

    /// The place for a copy of an instruction that is inlined at `call`.
    #[inline]
    pub fn inlined(&self, original: Loc, call: Loc) -> Loc {
        if !self.describes_inlining {
            return original;
        }
        Loc(Loc::FIRST_COPY + self.copies.push(InlinedCopy { location: self[original], original, call }) as u32)
    }

    /// The instruction as it was read, and then each call that it has been inlined at, from the innermost.
    pub(crate) fn origins(&self, loc: Loc) -> impl Iterator<Item = Loc> {
        let mut pending: SmallVec<[Loc; 8]> = smallvec![loc];
        std::iter::from_fn(move || {
            let mut loc = pending.pop()?;
            while let Some(copy) = self.copy(loc) {
                pending.push(copy.call);
                loc = copy.original;
            }
            Some(loc)
        })
    }

    fn copy(&self, loc: Loc) -> Option<&InlinedCopy> {
        self.copies.get(loc.0.checked_sub(Loc::FIRST_COPY)? as usize)
    }
}

impl Index<Loc> for Locations {
    type Output = Location;

    #[inline]
    fn index(&self, loc: Loc) -> &Location {
        self.read.get(loc).unwrap_or_else(|| &self.copies[(loc.0 - Loc::FIRST_COPY) as usize].location)
    }
}

impl IndexMut<Loc> for Locations {
    #[inline]
    fn index_mut(&mut self, loc: Loc) -> &mut Location {
        &mut self.read[loc]
    }
}
