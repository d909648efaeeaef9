//! Loads, stores and atomics.

use smallvec::SmallVec;
use warpsmith_sanitizer::Scope;

use super::vector::Rest;
use super::{Field, Issue};
use crate::arithmetic::atomic::Atomic;
use crate::row::RowId;
use crate::scalars::{ScalarId, ScalarSource};

pub struct Access {
    pub addressing: Addressing,
    /// Each with its offset. Only LDS has instructions with two.
    pub actions: SmallVec<[(i64, Action); 2]>,
    /// Of a load or a store: how far the caches let it see or be seen at once, if its bits say so.
    pub scope: Option<Scope>,
    pub issue: Issue,
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Addressing {
    /// A pair of registers points to any kind of memory.
    Flat(RowId),
    /// A pair of registers points to global memory.
    Global(RowId),
    /// A scalar address of global memory, and an offset for each lane.
    Based(ScalarSource, Offsets),
    Scratch(ScalarSource, Offsets),
    Lds(ScalarSource, Offsets),
    Buffer {
        descriptor: ScalarId,
        index: Option<RowId>,
        offset: Option<RowId>,
        scalar_offset: ScalarSource,
    },
}

#[derive(Clone, Copy)]
pub enum Offsets {
    Zero,
    Row(RowId),
    /// A word for each lane.
    ByLane,
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Action {
    Load {
        to: RowId,
        bytes: usize,
        is_signed: bool,
        part: Option<(Field, Rest)>,
    },
    /// The elements, of so many bits, are then exchanged within groups of `lanes`.
    LoadTransposed {
        to: RowId,
        bytes: usize,
        bits: usize,
        lanes: usize,
        /// Only the first 32 lanes load, and each hands the second half of its result to one of the others.
        is_halved: bool,
    },
    /// Each lane's value goes to its own place after the address in `m0`.
    LoadToLds {
        bytes: usize,
        is_signed: bool,
    },
    Store {
        from: RowId,
        bytes: usize,
        shift: u32,
    },
    Update {
        atomic: Atomic,
        bytes: usize,
        data: [RowId; 2],
        to: Option<RowId>,
    },
    /// Adds the number of active lanes to one word, or subtracts it. Each of them gets the old value.
    Count {
        to: RowId,
        adds: bool,
    },
    Convert(Formatted),
}

/// Loads or stores one element of a buffer, whose format says how its components are kept.
#[derive(Clone, Copy)]
pub struct Formatted {
    pub row: RowId,
    pub is_store: bool,
    /// How many are in registers.
    pub components: usize,
    /// If each has half a register: the half of the first, and what becomes of one that is left over.
    pub first_half: Option<(usize, Rest)>,
    /// The instruction's own, in place of the descriptor's.
    pub format: Option<u32>,
}

impl Action {
    /// In a lane's registers.
    #[inline]
    pub fn bytes(&self) -> usize {
        match *self {
            Action::Load { bytes, .. }
            | Action::LoadTransposed { bytes, .. }
            | Action::LoadToLds { bytes, .. }
            | Action::Store { bytes, .. }
            | Action::Update { bytes, .. } => bytes,
            Action::Count { .. } => 4,
            Action::Convert(formatted) => formatted.components * if formatted.first_half.is_some() { 2 } else { 4 },
        }
    }

    #[inline(always)]
    pub fn writes(&self) -> bool {
        matches!(
            self,
            Action::Store { .. }
                | Action::Update { .. }
                | Action::Count { .. }
                | Action::Convert(Formatted { is_store: true, .. })
        )
    }
}

pub struct ScalarAccess {
    /// An address, or a buffer's descriptor.
    pub base: ScalarId,
    pub is_buffer: bool,
    pub offset: i64,
    pub scalar_offset: ScalarSource,
    pub data: ScalarId,
    pub bytes: usize,
    pub action: ScalarAction,
    pub scope: Option<Scope>,
    pub issue: Issue,
}

#[derive(Clone, Copy)]
pub enum ScalarAction {
    Load { is_signed: bool },
    Store,
    Update { atomic: Atomic, returns: bool },
}

/// What an instruction does to the caches. Only the sanitizer takes notice.
#[derive(Clone, Copy, Default)]
pub struct Cache {
    /// Those that a workgroup has in common, and those that only some of its waves have.
    pub invalidates_shared: bool,
    pub invalidates_own: bool,
    pub writes_back: bool,
}

/// Where LDS and a work-item's scratch memory appear among flat addresses. Each is 2^32 bytes long.
pub const SHARED_APERTURE: u64 = 1 << 60;
pub const PRIVATE_APERTURE: u64 = 2 << 60;
