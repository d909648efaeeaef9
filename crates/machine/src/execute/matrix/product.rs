//! `mma` and `wmma.mma`: a product of matrices that are all in the registers of one warp.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_device::Vectors;
use warpsmith_ptx::Type;

use super::eight::Host;
use super::factor::{Factor, LINES, sparse_group_width};
use super::room::Room;
use super::sum::{Sums, accumulate};
use crate::arithmetic::float::{self, Modes};
use crate::program::{Arithmetic, BlockScales, MatrixShape, Product, ScaleSource, Sparsity};
use crate::row::Mask;
use crate::warp::Warp;

impl Product {
    #[inline(always)]
    pub fn run<H: Host>(
        &self,
        host: H,
        Room { factors, sums }: &mut Room,
        warp: &mut Warp,
        vectors: Vectors,
        mask: Mask,
    ) {
        if let Arithmetic::Chained(format, rounding) = self.arithmetic {
            return self.run_chained(format, rounding, warp, mask);
        }
        let [result, _, _, addends] = &self.fragments;
        let MatrixShape { m, n, k } = self.shape;
        let [to, from] =
            [result, addends].map(|sums| if sums.ty == Type::Float(Format::F16) { Format::F16 } else { Format::F32 });
        // Sums are in half precision only if both C and D are.
        let inner = if to == Format::F16 && from == to { to } else { Format::F32 };
        addends.gather_sums(n, warp, sums);
        if from != inner {
            each(sums).for_each(|addend| *addend = converted((*addend).into(), from, inner) as u32);
        }
        let last: Vec<u32> = if self.adds_last { each(sums).map(std::mem::take).collect() } else { Vec::new() };
        factors[0].restart(if self.sparsity.is_some() { k / 2 } else { k });
        factors[1].restart(k);
        for (index, factor) in factors.iter_mut().enumerate() {
            self.read_factor(host, index, factor, warp);
        }
        let [a, b] = factors;
        if let Some(sparsity) = self.sparsity {
            *a = sparsity.expand(a, k, self.factors[0].slot, warp);
        }
        if let Some(scales) = &self.scales {
            scales.apply(a, b, warp);
        }
        // There are several only in `m8n8k4`.
        for (index, sums) in sums.chunks_mut(m * n / (LINES * LINES)).enumerate() {
            let lines = [a.lines(index * m..(index + 1) * m), b.lines(index * n..(index + 1) * n)];
            accumulate(vectors, &self.arithmetic, inner, lines, sums);
        }
        for (sum, addend) in each(sums).zip(last) {
            *sum = added((*sum).into(), addend.into(), inner) as u32;
        }
        if to != inner {
            each(sums).for_each(|sum| *sum = Modes::plain(to).output(converted((*sum).into(), inner, to)) as u32);
        }
        result.scatter_sums(n, sums, warp, mask);
    }

    /// A is the first, and B the second.
    #[inline(always)]
    fn read_factor<H: Host>(&self, host: H, index: usize, factor: &mut Factor, warp: &Warp) {
        let fragment = &self.fragments[1 + index];
        let coding = self.factors[index];
        if !fragment.tiles.is_empty() {
            return fragment.add_to(host, factor, coding, warp);
        }
        let MatrixShape { n, k, .. } = self.shape;
        let matrices = fragment.gather(warp);
        let place =
            |line: usize, at: usize| if index == 0 { line * k + at } else { (line / n * k + at) * n + line % n };
        factor.add_elements(coding, matrices.len() / k, |line, at| matrices[place(line, at)] as u32);
    }

    #[inline(never)]
    fn run_chained(&self, format: Format, rounding: Rounding, warp: &mut Warp, mask: Mask) {
        let [result, inputs @ ..] = &self.fragments;
        let [a, b, c] = inputs.each_ref().map(|fragment| fragment.gather(warp));
        let MatrixShape { m, n, k } = self.shape;
        let [to, from] = [result, &inputs[2]].map(|fragment| fragment.ty.format().unwrap_or(format));
        let sum = |place: usize| {
            let first_of_b = place / (m * n) * k * n + place % n;
            let factors = (0..k).map(|at| [a[place / n * k + at], b[first_of_b + at * n]]);
            if !self.adds_last {
                return chain(format, rounding, factors, c[place]);
            }
            let sum = added(chain(format, rounding, factors, 0), converted(c[place], from, format), format);
            Modes::plain(to).output(converted(sum, format, to))
        };
        result.scatter(warp, sum, mask);
    }
}

#[inline(always)]
fn each(sums: &mut [Sums]) -> impl Iterator<Item = &mut u32> {
    sums.as_flattened_mut().as_flattened_mut().iter_mut()
}

fn converted(bits: u64, from: Format, to: Format) -> u64 {
    from.convert(bits, to, Rounding::NearestEven)
}

#[inline(always)]
fn added(a: u64, b: u64, format: Format) -> u64 {
    Modes::plain(format).output(match format {
        Format::F32 => (f32::from_bits(a as u32) + f32::from_bits(b as u32)).to_bits().into(),
        _ => format.add(a, b, Rounding::NearestEven),
    })
}

/// The factors are `f64` for a sum in that, and otherwise `f16`.
fn chain(format: Format, rounding: Rounding, factors: impl Iterator<Item = [u64; 2]>, start: u64) -> u64 {
    let widened = |bits| if format == Format::F64 { bits } else { Format::F16.convert(bits, format, rounding) };
    factors.fold(start, |sum, [a, b]| float::fma(format, [widened(a), widened(b), sum], rounding))
}

impl Sparsity {
    /// To sixteen rows of `k` elements, which took so many bits.
    pub fn expand(self, packed: &Factor, k: usize, bits: u32, warp: &Warp) -> Factor {
        let groups = k / sparse_group_width(bits);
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
        let [of_a, of_b] = self.sources.each_ref().map(|&ScaleSource { data, byte, thread }| {
            let [byte, thread] = [byte, thread].map(|selector| warp.get(selector, 0) as usize);
            (thread, move |lane: usize, block: usize| warp.row(data).0[lane].to_le_bytes()[(byte + block) % 4])
        });
        a.scale(self.format, self.count, |row, block| of_a.1(4 * (row % 8) + of_a.0 % 2 * 2 + row / 8, block));
        b.scale(self.format, self.count, |column, block| of_b.1(4 * column + of_b.0 % 4, block));
    }
}
