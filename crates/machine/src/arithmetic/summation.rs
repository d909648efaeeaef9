//! How each generation of tensor cores adds up floats, which the ISA leaves open.
//!
//! The figures are those that Khattak and Mikaitis measured (arXiv 2512.07004). `docs/tensor-cores.md` says which of them
//! recorded answers confirm.

use warpsmith_base::float::Format::{self, E2M1, E4M3, E5M2, F16, TF32};
use warpsmith_ptx::Gpu;

/// Far below the exponent of any term that is not zero.
const NO_FLOOR: i32 = -700;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProductKind {
    Dense,
    Sparse,
    Wmma,
    /// `wgmma` and `tcgen05.mma`, dense or sparse.
    Asynchronous,
}

/// Each pass adds up the exact products at some values of k, and the sum so far, aligned to the largest and cut off.
pub struct Summation {
    /// Each has pairs of neighbouring values, by half of the first.
    pub passes: Vec<Vec<usize>>,
    /// How many bits below the largest term's exponent each term keeps. An `f32` sum keeps no more.
    pub kept_bits: i32,
    /// The least exponent that terms are aligned to, for sums in `f32` and in `f16`.
    floors: [i32; 2],
    /// Where there is no instruction for 8-bit floats, ptxas makes them `f16`, and adds C last, as to any float.
    pub is_emulated: bool,
}

impl Summation {
    /// For `k` products of floats that are as wide as `input`.
    pub fn new(gpu: &Gpu, input: Format, k: usize, kind: ProductKind) -> Summation {
        let is_eight_bit = matches!(input, E4M3 | E5M2);
        // How many products of 16-bit floats a pass takes.
        let (width, kept_bits, floors) = match gpu.sm {
            ..75 => (4, 23, [NO_FLOOR, -19]),
            89 if is_eight_bit => (8, 13, [-132, -20]),
            90 if is_eight_bit && kind == ProductKind::Asynchronous => (16, 13, [-133, -21]),
            75..90 => (8, 24, [-132, -20]),
            _ => (16, 25, [-133, -21]),
        };
        let spread = if kind == ProductKind::Sparse { 2 } else { 1 };
        let is_emulated = is_eight_bit && (90..120).contains(&gpu.sm) && kind != ProductKind::Asynchronous;
        let passes = if is_emulated {
            // The two passes take turns at pairs of products.
            [0, 1].map(|pass| (0..k / 2).filter(|pair| pair / spread % 2 == pass).collect()).into()
        } else {
            let length = match input {
                _ if kind == ProductKind::Asynchronous => k,
                E2M1 => 4 * width,
                TF32 if kind == ProductKind::Wmma => 4,
                TF32 => width / 2,
                E4M3 | E5M2 => 2 * width,
                _ => width,
            };
            Vec::from_iter(0..k / 2).chunks(length / 2 * spread).map(<[usize]>::to_vec).collect()
        };
        Summation { passes, kept_bits, floors, is_emulated }
    }

    /// The bits of an `f32` sum that are kept.
    #[inline(always)]
    pub fn kept_in_single(&self) -> u32 {
        u32::MAX << (23 - self.kept_bits).max(0)
    }

    #[inline(always)]
    pub fn floor(&self, sum: Format) -> i32 {
        self.floors[usize::from(sum == F16)]
    }
}
