//! The arithmetic of a tensor core.

use warpsmith_base::float::{Format, Rounding};

use crate::arithmetic::float::{self, Modes};
use crate::arithmetic::single::truncated;
use crate::arithmetic::summation::Summation;
use crate::arithmetic::{number, saturate};
use crate::operand::Slot;
use crate::program::{Arithmetic, MatrixShape, Product};
use crate::row::Mask;
use crate::warp::Warp;

/// How many columns are worked out together. Every shape has a multiple of it.
const COLUMNS: usize = 8;

/// Stands in a sparse A for an element that is left out. Unlike a zero, it makes no NaN with an infinity.
const ABSENT: u64 = u64::MAX;

/// A float with the exponent that its encoding has, which for a subnormal is that of the smallest normal.
#[derive(Clone, Copy, Default)]
struct Term {
    value: f64,
    exponent: i32,
}

impl Term {
    #[inline(always)]
    fn all(format: Format, values: &[u64], as_halves: bool) -> Vec<Term> {
        let mut terms = vec![Term::default(); values.len()];
        if as_halves {
            // This gives a subnormal its true exponent.
            let halves: Vec<_> = values.iter().map(|bits| format.convert(*bits, Format::F16, Rounding::Zero)).collect();
            Term::fill(Format::F16, &halves, &mut terms);
        } else {
            Term::fill(format, values, &mut terms);
        }
        terms
    }

    /// Each format gets a loop of its own, in which it is a constant.
    #[inline(always)]
    fn fill(format: Format, values: &[u64], terms: &mut [Term]) {
        match format {
            Format::F16 => Term::fill_as(Format::F16, values, terms),
            Format::BF16 => Term::fill_as(Format::BF16, values, terms),
            Format::F32 => Term::fill_as(Format::F32, values, terms),
            Format::TF32 => Term::fill_as(Format::TF32, values, terms),
            _ => Term::fill_as(format, values, terms),
        }
    }

    #[inline(always)]
    fn fill_as(format: Format, values: &[u64], terms: &mut [Term]) {
        for (term, bits) in terms.iter_mut().zip(values) {
            *term = Term::new(format, *bits);
        }
    }

    #[inline(always)]
    fn new(format: Format, bits: u64) -> Term {
        let bits = if format == Format::TF32 { bits >> 13 } else { bits };
        let fraction_bits = format.fraction_bits();
        let bias = (format.one() >> format.fraction_bits()) as i32;
        let field = (format.abs(bits) >> fraction_bits) as i32;
        let significand = bits & ((1 << fraction_bits) - 1) | u64::from(field != 0) << fraction_bits;
        let exponent = field.max(1) - bias;
        let special = if format.is_nan(bits) { f64::NAN } else { f64::INFINITY };
        let finite = f64::from(significand as i32) * power_of_two(exponent - fraction_bits as i32);
        let magnitude = if format.is_finite(bits) { finite } else { special };
        let value = if format.is_negative(bits) { -magnitude } else { magnitude };
        // A zero must not affect how the other terms are aligned.
        Term { value, exponent: if significand == 0 { -400 } else { exponent } }
    }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Product {
    #[inline(always)]
    pub fn run(&self, warp: &mut Warp, mask: Mask) {
        let [result, inputs @ ..] = &self.fragments;
        let [mut a, mut b, mut c] = inputs.each_ref().map(|fragment| vec![0; fragment.len()]);
        for (fragment, matrix) in inputs.iter().zip([&mut a, &mut b, &mut c]) {
            fragment.gather(warp, matrix);
        }
        if let Some((metadata, selector)) = self.sparsity {
            a = self.expand(&a, warp, metadata, selector);
        }
        let MatrixShape { m, n, k } = self.shape;
        let [to, _, _, from] = self.formats();
        // Sums are in half precision only on a tensor core, and only if both C and D are.
        let is_half = to == Format::F16 && from == to && matches!(self.arithmetic, Arithmetic::Aligned(_));
        let inner = if is_half {
            Format::F16
        } else if to == Format::F64 {
            to
        } else {
            Format::F32
        };
        if from != inner {
            c.iter_mut().for_each(|addend| *addend = from.convert(*addend, inner, Rounding::NearestEven));
        }
        let last = if self.adds_last { std::mem::replace(&mut c, vec![0; result.len()]) } else { Vec::new() };
        for ((a, b), c) in a.chunks(m * k).zip(b.chunks(k * n)).zip(c.chunks_mut(m * n)) {
            if let Arithmetic::Aligned(summation) = &self.arithmetic {
                self.accumulate_aligned(a, b, c, inner, summation);
            } else {
                for (place, sum) in c.iter_mut().enumerate() {
                    *sum = self.accumulate((0..k).map(|at| [a[place / n * k + at], b[at * n + place % n]]), *sum);
                }
            }
        }
        for (sum, addend) in c.iter_mut().zip(last) {
            *sum = Modes::plain(inner).output(inner.add(*sum, addend, Rounding::NearestEven));
        }
        if to != inner {
            c.iter_mut().for_each(|sum| *sum = Modes::plain(to).output(inner.convert(*sum, to, Rounding::NearestEven)));
        }
        result.scatter(warp, &c, mask);
    }

    fn formats(&self) -> [Format; 4] {
        self.fragments.each_ref().map(|fragment| fragment.ty.format().unwrap_or(Format::F32))
    }

    fn accumulate(&self, factors: impl Iterator<Item = [u64; 2]>, start: u64) -> u64 {
        let [ty, a_type, b_type, _] = self.fragments.each_ref().map(|fragment| fragment.ty);
        match self.arithmetic {
            Arithmetic::Binary { is_xor } => {
                start + factors.map(|[a, b]| if is_xor { a ^ b } else { a & b }).sum::<u64>()
            }
            Arithmetic::Chained(Format::F64, rounding) => {
                factors.fold(start, |sum, [a, b]| float::fma(Format::F64, [a, b, sum], rounding))
            }
            Arithmetic::Chained(format, rounding) => {
                let widened = |bits| Format::F16.convert(bits, format, rounding);
                factors.fold(start, |sum, [a, b]| format.fma(widened(a), widened(b), sum, rounding))
            }
            _ => {
                let products =
                    factors.filter(|[a, _]| *a != ABSENT).map(|[a, b]| number(a_type, a) * number(b_type, b));
                let sum = number(ty, start) + products.sum::<i128>();
                (if matches!(self.arithmetic, Arithmetic::Integer { saturates: true }) {
                    saturate(ty, sum)
                } else {
                    sum
                }) as u64
            }
        }
    }

    #[inline(always)]
    fn accumulate_aligned(&self, a: &[u64], b: &[u64], c: &mut [u64], format: Format, summation: &Summation) {
        let MatrixShape { n, k, .. } = self.shape;
        let [_, a_format, b_format, _] = self.formats();
        let Summation { ref passes, kept_bits, is_emulated, .. } = *summation;
        let a_terms = Term::all(a_format, a, is_emulated);
        let b_terms = Term::all(b_format, b, is_emulated);
        let (values, exponents): (Vec<f64>, Vec<i32>) = b_terms.iter().map(|term| (term.value, term.exponent)).unzip();
        let values = values.as_chunks::<COLUMNS>().0;
        let exponents = exponents.as_chunks::<COLUMNS>().0;
        let across = n / COLUMNS;
        for (index, sums) in c.as_chunks_mut::<COLUMNS>().0.iter_mut().enumerate() {
            let row = index / across * k;
            let leftmost = index % across;
            for pass in passes {
                let present = pass.iter().filter(|at| a[row + **at] != ABSENT);
                let factors = present.map(|at| (a_terms[row + at], at * across + leftmost));
                let mut addends = [Term::default(); COLUMNS];
                Term::fill(format, sums, &mut addends);
                let mut largest = addends.map(|addend| addend.exponent.max(summation.floor(format)));
                for (a, b) in factors.clone() {
                    for (largest, exponent) in largest.iter_mut().zip(exponents[b]) {
                        *largest = (*largest).max(a.exponent + exponent);
                    }
                }
                let scales = largest.map(|exponent| power_of_two(kept_bits - exponent));
                let mut totals = [0.0; COLUMNS];
                for (a, b) in factors {
                    for ((total, value), scale) in totals.iter_mut().zip(values[b]).zip(scales) {
                        *total += (a.value * value * scale).trunc();
                    }
                }
                for at in 0..COLUMNS {
                    sums[at] = narrowed(
                        (totals[at] + (addends[at].value * scales[at]).trunc()) / scales[at],
                        format,
                        kept_bits,
                    );
                }
            }
        }
    }

    /// Spreads a sparse A over its full width. Four bits of metadata say which two of four units are not zero.
    fn expand(&self, packed: &[u64], warp: &Warp, metadata: Slot, selector: usize) -> Vec<u64> {
        let MatrixShape { m, k, .. } = self.shape;
        let bits = self.fragments[1].ty.bits() as usize;
        let mut full = vec![ABSENT; m * k];
        // A unit is one element, but a pair of 4-bit ones, and half of a 32-bit one.
        let (group_width, unit) = match bits {
            4 => (8, 2),
            32 => (2, 1),
            _ => (4, 1),
        };
        let groups = k / group_width;
        for (index, kept) in packed.chunks(group_width / 2).enumerate() {
            let row = index / groups;
            let group = index % groups;
            let (lane, shift) = match bits {
                16.. => (group / 4, 16 * (row / 8) + 4 * (group % 4)),
                _ => (row / 8 + 2 * (group / 8), 4 * (group % 8)),
            };
            let choice = warp.row(metadata).0[4 * (row % 8) + (selector * groups / 4 + lane) % 4] as usize >> shift;
            for (at, element) in kept.iter().enumerate() {
                let chosen = choice >> (2 * (at / unit)) & 3;
                full[index * group_width + if bits == 32 { chosen / 2 } else { chosen * unit + at % unit }] = *element;
            }
        }
        full
    }
}

/// An `f32` is rounded towards zero, and an `f16` to the nearest. Either way, a sum that is too large becomes infinite.
#[inline(always)]
fn narrowed(sum: f64, format: Format, kept_bits: i32) -> u64 {
    let sum = if sum.abs() >= power_of_two(128) { sum * f64::INFINITY } else { sum };
    match format {
        Format::F32 if sum.is_nan() => float::canonical_nan(format),
        Format::F32 => (truncated(sum).0.to_bits() & u32::MAX << (23 - kept_bits).max(0)).into(),
        _ => Modes::plain(format).output(format.from_f64(sum)),
    }
}
