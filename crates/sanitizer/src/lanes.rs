//! Sets of lanes, in warps of any size.

/// One bit for each lane of a warp, or for each warp of a block.
pub type Mask = u64;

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
    (mask.trailing_zeros() % Mask::BITS) as usize
}

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask & 1 << lane != 0
}

/// The lanes of a mask for which `test` holds.
#[inline(always)]
pub fn filter(mask: Mask, test: impl Fn(usize) -> bool) -> Mask {
    lanes_of(mask).fold(0, |kept, lane| kept | Mask::from(test(lane)) << lane)
}

/// The lowest `count` bits, of which there is at least one.
#[inline(always)]
pub fn lowest(count: usize) -> Mask {
    Mask::MAX >> (Mask::BITS as usize - count)
}

/// How a block's threads are divided into warps.
#[derive(Clone, Copy, Default)]
pub struct WarpSize {
    lane_bits: u32,
}

impl WarpSize {
    pub fn new(lanes: usize) -> WarpSize {
        assert!(matches!(lanes, 32 | 64), "a warp has 32 or 64 lanes");
        WarpSize { lane_bits: lanes.ilog2() }
    }

    #[inline(always)]
    pub fn lanes(self) -> usize {
        1 << self.lane_bits
    }

    #[inline(always)]
    pub fn all(self) -> Mask {
        lowest(self.lanes())
    }

    #[inline(always)]
    pub fn thread(self, warp: usize, lane: usize) -> usize {
        (warp << self.lane_bits) + lane
    }

    #[inline(always)]
    pub fn warp_of(self, thread: usize) -> usize {
        thread >> self.lane_bits
    }

    #[inline(always)]
    pub fn lane_of(self, thread: usize) -> usize {
        thread & (self.lanes() - 1)
    }

    /// With a digit for every four lanes.
    pub fn show(self, mask: Mask) -> String {
        format!("{mask:#0width$x}", width = 2 + self.lanes() / 4)
    }
}
