//! A word for each lane of a warp, and sets of lanes.

use warpsmith_device::masks;

pub const LANES: usize = 32;

/// One bit for each lane.
pub type Mask = u32;
pub const ALL: Mask = !0;

/// The lanes of a mask, from the lowest.
#[inline(always)]
pub fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask))?;
        mask &= mask - 1;
        Some(lane)
    })
}

#[inline(always)]
pub fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// Those that exist, in a block of so many threads.
#[inline(always)]
pub fn lanes_of_warp(warp: usize, threads: usize) -> Mask {
    ALL >> (LANES - (threads - warp * LANES).min(LANES))
}

/// The lanes for which `test` holds.
#[inline(always)]
pub fn mask_where(test: impl Fn(usize) -> bool) -> Mask {
    let row = Row::from_fn(
        #[inline(always)]
        |lane| u32::from(test(lane)).wrapping_neg(),
    );
    masks::signs(row.0)
}

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask & 1 << lane != 0
}

/// One 32-bit word in every lane. A narrower value leaves the upper bits unspecified; a wider one takes several rows,
/// so that every loop has the same shape, and splitting or joining a value is a copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(align(64))]
pub struct Row(pub [u32; LANES]);

impl Row {
    #[inline(always)]
    pub fn splat(word: u32) -> Row {
        Row([word; LANES])
    }

    #[inline(always)]
    pub fn from_fn(mut word: impl FnMut(usize) -> u32) -> Row {
        let mut row = Row::default();
        for lane in 0..LANES {
            row.0[lane] = word(lane);
        }
        row
    }

    /// Takes the lanes of `mask` from `new`.
    #[inline(always)]
    pub fn blend(&mut self, new: &Row, mask: Mask) {
        if mask == ALL {
            *self = *new;
        } else {
            let chosen = Row(masks::spread(mask));
            *self = Row::from_fn(|lane| self.0[lane] ^ (self.0[lane] ^ new.0[lane]) & chosen.0[lane]);
        }
    }

    #[inline(always)]
    pub fn is_zero_in(mut self, mask: Mask) -> bool {
        if mask != ALL {
            self.blend(&Row::default(), !mask);
        }
        self.0.iter().fold(0, |bits, word| bits | word) == 0
    }

    /// Of an 8 by 8 matrix of half-words, which has a row in every four lanes.
    pub fn transposed(&self) -> Row {
        let element = |row: usize, column: usize| self.0[4 * row + column / 2] >> (column % 2 * 16) & 0xffff;
        Row::from_fn(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16)
    }

    /// The word of the first lane of `mask`, and which of its lanes agree with that.
    #[inline(always)]
    pub fn leading_group(&self, mask: Mask) -> (u32, Mask) {
        let word = self.0[first_lane(mask)];
        (
            word,
            mask & mask_where(
                #[inline(always)]
                |lane| self.0[lane] == word,
            ),
        )
    }
}
