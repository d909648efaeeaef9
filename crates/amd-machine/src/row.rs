//! A vector register, and the sets of its lanes.

use std::ops::Range;

pub use warpsmith_device::masks::{signs, spread};
pub use warpsmith_sanitizer::{Mask, first_lane, lanes_of};

pub const MAX_LANES: usize = 64;
/// A wave has one or two halves of so many lanes, and the loops over lanes take a half at a time.
pub const HALF: usize = 32;

pub type Half = [u32; HALF];

/// One word for each lane. A wave of 32 leaves the second half alone.
#[derive(Clone, Copy, Hash)]
#[repr(C, align(64))]
pub struct Row(pub [Half; 2]);

/// An index into a wave's rows, of which the first few are the machine's own.
pub type RowId = usize;

/// Where each source of an instruction is put, if it cannot be read in place. Each has room for 64 bits.
pub const STAGED: [RowId; 3] = [0, 2, 4];
/// Where the results of one or two operations wait until all the sources have been read.
pub const RESULTS: [RowId; 2] = [6, 8];
/// Each only ever has one word in all its lanes, and is likely to still hold the scalar that it is wanted for. There are
/// a few for each word of each source.
pub const SPLATS: Range<RowId> = 10..58;
/// `v0`. The accumulation registers follow the vector ones.
pub const FIRST_REGISTER: RowId = SPLATS.end;

impl Row {
    #[inline(always)]
    pub const fn splat(word: u32) -> Row {
        Row([[word; HALF]; 2])
    }

    pub fn from_fn(mut word: impl FnMut(usize) -> u32) -> Row {
        Row(std::array::from_fn(|half| std::array::from_fn(|lane| word(half * HALF + lane))))
    }

    #[inline(always)]
    pub fn fill(&mut self, word: u32, halves: usize) {
        self.0[..halves].as_flattened_mut().fill(word);
    }

    /// Replaces the lanes of `mask`.
    #[inline(always)]
    pub fn take(&mut self, new: &Row, mask: Mask) {
        for half in 0..2 {
            blend(&mut self.0[half], &new.0[half], half_of(mask, half));
        }
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[u32] {
        self.0.as_flattened()
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self) -> &mut [u32] {
        self.0.as_flattened_mut()
    }
}

impl std::ops::Index<usize> for Row {
    type Output = u32;

    #[inline(always)]
    fn index(&self, lane: usize) -> &u32 {
        &self.lanes()[lane % MAX_LANES]
    }
}

impl std::ops::IndexMut<usize> for Row {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.lanes_mut()[lane % MAX_LANES]
    }
}

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask >> lane & 1 != 0
}

#[inline(always)]
pub fn half_of(mask: Mask, half: usize) -> u32 {
    (mask >> (half * HALF)) as u32
}

/// Replaces the lanes of `mask`.
#[inline(always)]
pub fn blend(old: &mut Half, new: &Half, mask: u32) {
    if mask == u32::MAX {
        *old = *new;
        return;
    } else if mask == 0 {
        return;
    }
    let chosen = spread(mask);
    for lane in 0..HALF {
        old[lane] ^= (old[lane] ^ new[lane]) & chosen[lane];
    }
}
