//! `mma` and `wmma.mma`: a product of matrices that are all in the registers of one warp.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_device::Vectors;
use warpsmith_ptx::Type;

use super::factor::{Factor, sparse_group_width};
use super::sum::accumulate;
use crate::arithmetic::float::{self, Modes};
use crate::arithmetic::narrow::FOUR_BIT_SHIFT;
use crate::program::{Arithmetic, BlockScales, MatrixShape, Product, ScaleSource, Sparsity};
use crate::row::Mask;
use crate::warp::Warp;

impl Product {
    #[inline(always)]
    pub fn run(&self, warp: &mut Warp, vectors: Vectors, mask: Mask) {
        let [result, inputs @ ..] = &self.fragments;
        let [mut a, mut b, mut c] = inputs.each_ref().map(|fragment| vec![0; fragment.len()]);
        for (fragment, matrix) in inputs.iter().zip([&mut a, &mut b, &mut c]) {
            fragment.gather(warp, matrix);
        }
        let MatrixShape { m, n, k } = self.shape;
        let [to, from] = [result, &inputs[2]].map(|fragment| fragment.ty.format().unwrap_or(Format::F32));
        // Sums are in half precision only on a tensor core, and only if both C and D are.
        let is_half = to == Format::F16 && from == to && matches!(self.arithmetic, Arithmetic::Aligned(_));
        let inner = if is_half || to == Format::F64 { to } else { Format::F32 };
        if from != inner {
            c.iter_mut().for_each(|addend| *addend = from.convert(*addend, inner, Rounding::NearestEven));
        }
        let last = if self.adds_last { std::mem::replace(&mut c, vec![0; result.len()]) } else { Vec::new() };
        for ((a, b), c) in a.chunks_mut(m * k).zip(b.chunks_mut(k * n)).zip(c.chunks_mut(m * n)) {
            if let Arithmetic::Chained(format, rounding) = self.arithmetic {
                for (place, sum) in c.iter_mut().enumerate() {
                    *sum =
                        chain(format, rounding, (0..k).map(|at| [a[place / n * k + at], b[at * n + place % n]]), *sum);
                }
                continue;
            }
            let columns = a.len() / m;
            let mut a = self.factor(0, a, columns);
            let mut b = self.factor(1, b, n);
            if let Some(sparsity) = self.sparsity {
                a = sparsity.expand(&a, inputs[0].ty.bits(), warp);
            }
            if let Some(scales) = &self.scales {
                scales.apply(&mut a, &mut b, warp);
            }
            accumulate(vectors, &self.arithmetic, inner, [&a, &b], c);
        }
        for (sum, addend) in c.iter_mut().zip(last) {
            *sum = Modes::plain(inner).output(inner.add(*sum, addend, Rounding::NearestEven));
        }
        if to != inner {
            c.iter_mut().for_each(|sum| *sum = Modes::plain(to).output(inner.convert(*sum, to, Rounding::NearestEven)));
        }
        result.scatter(warp, &c, mask);
    }

    /// A is the first, and B the second.
    #[inline(always)]
    fn factor(&self, index: usize, elements: &mut [u64], columns: usize) -> Factor {
        let ty = self.factors[index];
        if ty.bits() < self.fragments[1 + index].ty.bits() {
            elements.iter_mut().for_each(|bits| *bits >>= FOUR_BIT_SHIFT);
        }
        match (ty, &self.arithmetic) {
            (Type::Float(format), Arithmetic::Aligned(summation)) if summation.is_emulated => {
                Factor::as_halves(format, elements, columns)
            }
            _ => Factor::new(ty, elements, columns),
        }
    }
}

/// The factors are `f64` for a sum in that, and otherwise `f16`.
fn chain(format: Format, rounding: Rounding, factors: impl Iterator<Item = [u64; 2]>, start: u64) -> u64 {
    let widened = |bits| if format == Format::F64 { bits } else { Format::F16.convert(bits, format, rounding) };
    factors.fold(start, |sum, [a, b]| float::fma(format, [widened(a), widened(b), sum], rounding))
}

impl Sparsity {
    /// For sixteen rows whose elements took so many bits.
    pub fn expand(self, packed: &Factor, bits: u32, warp: &Warp) -> Factor {
        let groups = 2 * packed.columns / sparse_group_width(bits);
        packed.expanded(bits, |row, group| {
            let (lane, shift) = match bits {
                16.. => (group / 4, 16 * (row / 8) + 4 * (group % 4)),
                _ => (row / 8 + 2 * (group / 8), 4 * (group % 8)),
            };
            warp.row(self.metadata).0[4 * (row % 8) + (self.selector * groups / 4 + lane) % 4] >> shift
        })
    }
}

impl BlockScales {
    fn apply(&self, a: &mut Factor, b: &mut Factor, warp: &Warp) {
        let length = a.columns / self.count;
        let [of_a, of_b] = self.sources.each_ref().map(|&ScaleSource { data, byte, thread }| {
            let [byte, thread] = [byte, thread].map(|selector| warp.get(selector, 0) as usize);
            (thread, move |lane: usize, k: usize| warp.row(data).0[lane].to_le_bytes()[(byte + k / length) % 4])
        });
        a.scale(self.format, |row, k| of_a.1(4 * (row % 8) + of_a.0 % 2 * 2 + row / 8, k));
        b.scale(self.format, |k, column| of_b.1(4 * column + of_b.0 % 4, k));
    }
}
