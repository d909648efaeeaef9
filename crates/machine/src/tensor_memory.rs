//! A block's tensor memory: 128 lanes of 512 words, which it allocates by columns.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use warpsmith_device::{ErrorKind, Fault, Origin, Outcome};
use warpsmith_sanitizer::{TENSOR_COLUMNS, TENSOR_LANES};

/// The fewest columns that are allocated.
pub const UNIT: usize = 32;

/// Who allocated some columns.
#[derive(Clone, Copy)]
pub struct Owner {
    pub warp: usize,
    pub origin: Origin,
}

pub struct TensorMemory {
    pub lanes: Vec<[u32; TENSOR_COLUMNS]>,
    /// For each [`UNIT`] of columns.
    owners: [Option<Owner>; TENSOR_COLUMNS / UNIT],
    /// The first columns of what the other block of the pair has allocated for both, until this one asks too.
    pub granted: VecDeque<usize>,
    pub may_allocate: bool,
}

impl Hash for TensorMemory {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.lanes, self.owners.map(|owner| owner.is_some())).hash(hasher);
    }
}

impl TensorMemory {
    pub fn new() -> TensorMemory {
        let lanes = vec![[0; TENSOR_COLUMNS]; TENSOR_LANES];
        TensorMemory { lanes, owners: Default::default(), granted: VecDeque::new(), may_allocate: true }
    }

    /// For the next block.
    pub fn reset(&mut self) {
        self.owners = Default::default();
        self.granted.clear();
        self.may_allocate = true;
    }

    fn owners_of(&self, columns: &Range<usize>) -> Option<&[Option<Owner>]> {
        self.owners.get(columns.start / UNIT..columns.end.div_ceil(UNIT))
    }

    pub fn is_free(&self, columns: &Range<usize>) -> bool {
        self.owners_of(columns).is_some_and(|owners| owners.iter().all(Option::is_none))
    }

    pub fn is_allocated(&self, columns: &Range<usize>) -> bool {
        self.owners_of(columns).is_some_and(|owners| owners.iter().all(Option::is_some))
    }

    /// Allocates whole units, which then hold zeros, or frees them.
    pub fn set_owner(&mut self, columns: &Range<usize>, owner: Option<Owner>) {
        self.owners[columns.start / UNIT..columns.end / UNIT].fill(owner);
        if owner.is_some() {
            self.lanes.iter_mut().for_each(|lane| lane[columns.clone()].fill(0));
        }
    }

    /// At the end of the block.
    pub fn check_all_freed(&self) -> Outcome {
        let Some(owner) = self.owners.iter().flatten().next() else { return Ok(()) };
        let columns = self.owners.iter().flatten().count() * UNIT;
        Fault::new(
            ErrorKind::Trap,
            0,
            format!("allocates tensor memory, and its block exits with {columns} columns not freed"),
        )
        .by_warp(owner.warp)
        .at(owner.origin)
        .help("free them with tcgen05.dealloc")
        .raise()
    }
}
