//! The pattern that the addresses of neighbouring lanes nearly always have.

/// How many lanes make a run. With 16, a block of 16 by 16 threads has a pattern too.
pub const RUN: usize = 16;

/// The addresses of two neighbouring runs of lanes: in each, a start and then one stride after another. Inactive lanes
/// keep their places.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Runs {
    pub starts: [u64; 2],
    pub stride: u64,
}

impl Runs {
    #[inline(always)]
    pub fn address(&self, lane: usize) -> u64 {
        self.starts[lane / RUN % 2].wrapping_add((lane % RUN) as u64 * self.stride)
    }

    #[inline(always)]
    pub fn moved(self, step: u64) -> Runs {
        Runs { starts: [self.starts[0].wrapping_add(step), self.starts[1].wrapping_add(step)], ..self }
    }

    /// From the start of a run to the end of its last access.
    #[inline(always)]
    pub fn length(&self, size: u64) -> u64 {
        self.stride * (RUN as u64 - 1) + size
    }

    /// Whether every access of `size` bytes is aligned, and in the `room` bytes from `base`.
    #[inline(always)]
    pub fn fit(&self, size: u64, base: u64, room: u64) -> bool {
        let [first, second] = self.starts;
        let farthest = first.wrapping_sub(base).max(second.wrapping_sub(base));
        room.checked_sub(self.length(size)).is_some_and(|last| farthest <= last)
            && (first | second | self.stride) & (size - 1) == 0
    }
}
