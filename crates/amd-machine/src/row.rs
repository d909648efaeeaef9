//! A vector register, and the sets of its lanes.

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
/// A bit for each lane, as a word that is zero or not: a carry or a condition, on its way in or out.
pub const FLAG: RowId = 10;
/// `v0`. The accumulation registers follow the vector ones.
pub const FIRST_REGISTER: RowId = 11;

impl Row {
    pub const fn splat(word: u32) -> Row {
        Row([[word; HALF]; 2])
    }

    pub fn from_fn(mut word: impl FnMut(usize) -> u32) -> Row {
        Row(std::array::from_fn(|half| std::array::from_fn(|lane| word(half * HALF + lane))))
    }

    #[inline(always)]
    pub fn fill(&mut self, word: u32, halves: usize) {
        self.0[0] = [word; HALF];
        if halves == 2 {
            self.0[1] = [word; HALF];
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

const BITS: Half = {
    let mut bits = [0; HALF];
    let mut lane = 0;
    while lane < HALF {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// All ones in the lanes of `mask`, and zero in the others.
#[inline(always)]
pub fn spread(mask: u32) -> Half {
    let mut words = [0; HALF];
    for lane in 0..HALF {
        words[lane] = if mask & BITS[lane] == BITS[lane] { u32::MAX } else { 0 };
    }
    words
}

/// The reverse of [`spread`].
#[inline(always)]
pub fn gather(words: &Half) -> u32 {
    let mut mask = 0;
    for lane in 0..HALF {
        mask |= words[lane] & BITS[lane];
    }
    mask
}

/// Replaces the lanes of `mask`.
#[inline(always)]
pub fn blend(old: &mut Half, new: &Half, mask: u32) {
    let chosen = spread(mask);
    for lane in 0..HALF {
        old[lane] = new[lane] & chosen[lane] | old[lane] & !chosen[lane];
    }
}
