//! The pattern that the addresses of neighbouring lanes nearly always have.

use crate::vectors::Vectors;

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

/// Whether each run of words has its start, and then one stride after another.
#[inline(always)]
#[allow(unsafe_code)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn are_runs(vectors: Vectors, runs: &[[u32; RUN]], starts: &[u32], stride: u32) -> bool {
    /// Compilers treat the first lanes apart, and then vectorise the rest badly.
    #[cfg(target_arch = "x86_64")]
    #[inline]
    #[target_feature(enable = "avx2")]
    fn with_avx2(runs: &[[u32; RUN]], starts: &[u32], stride: u32) -> bool {
        use std::arch::x86_64::*;
        let stride = _mm256_set1_epi32(stride as i32);
        let steps = [_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_setr_epi32(8, 9, 10, 11, 12, 13, 14, 15)];
        let mut differences = _mm256_setzero_si256();
        for (run, start) in runs.iter().zip(starts) {
            // SAFETY: both types are 64 plain bytes.
            let parts = unsafe { std::mem::transmute::<[u32; RUN], [__m256i; 2]>(*run) };
            for index in 0..2 {
                let wanted =
                    _mm256_add_epi32(_mm256_set1_epi32(*start as i32), _mm256_mullo_epi32(stride, steps[index]));
                differences = _mm256_or_si256(differences, _mm256_xor_si256(parts[index], wanted));
            }
        }
        _mm256_testz_si256(differences, differences) != 0
    }
    #[cfg(target_arch = "x86_64")]
    if vectors.has_avx2() {
        // SAFETY: the CPU has AVX2.
        return unsafe { with_avx2(runs, starts, stride) };
    }
    let words =
        runs.iter().zip(starts).flat_map(|(run, start)| (0..).zip(run).map(move |(lane, word)| (lane, word, start)));
    words.fold(0, |differences, (lane, word, start)| differences | word ^ start.wrapping_add(stride.wrapping_mul(lane)))
        == 0
}
