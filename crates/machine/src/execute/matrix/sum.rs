//! The arithmetic of a tensor core: adds the product of two matrices to a third.

use warpsmith_base::float::Format;
use warpsmith_device::Vectors;

use super::factor::{ABSENT, Factor, decode_floats};
use crate::arithmetic::float::{self, Modes};
use crate::arithmetic::narrow::power_of_two;
use crate::arithmetic::single::truncated;
use crate::arithmetic::summation::Summation;
use crate::program::Arithmetic;

/// How many columns are worked out together. Every shape has a multiple of it.
const COLUMNS: usize = 8;

/// An element of a row of A, and where the row of B starts that it multiplies, in units of [`COLUMNS`].
struct Term {
    value: f64,
    exponent: i32,
    row_of_b: usize,
}

/// `sums` are floats in `format`, or 32-bit integers. Chained arithmetic is not a tensor core's, and is not done here.
#[inline(never)]
pub fn accumulate(vectors: Vectors, arithmetic: &Arithmetic, format: Format, [a, b]: [&Factor; 2], sums: &mut [u64]) {
    vectors.run(
        #[inline(always)]
        |_| match *arithmetic {
            Arithmetic::Aligned(ref summation) if format == Format::F16 => aligned(summation, Format::F16, a, b, sums),
            Arithmetic::Aligned(ref summation) => aligned(summation, Format::F32, a, b, sums),
            Arithmetic::Binary { is_xor: true } => exact(a, b, sums, false, |a, b| (a - b).abs()),
            Arithmetic::Integer { saturates } => exact(a, b, sums, saturates, |a, b| a * b),
            _ => exact(a, b, sums, false, |a, b| a * b),
        },
    );
}

#[inline(always)]
fn list_terms(a: &Factor, row: usize, columns: impl Iterator<Item = usize>, across: usize, terms: &mut Vec<Term>) {
    terms.clear();
    for column in columns {
        let at = row * a.columns + column;
        if a.exponents[at] != ABSENT {
            terms.push(Term { value: a.values[at], exponent: a.exponents[at], row_of_b: column * across });
        }
    }
}

/// An `f64` holds every sum of the integers that tensor cores take.
#[inline(always)]
fn exact(a: &Factor, b: &Factor, sums: &mut [u64], saturates: bool, product: impl Fn(f64, f64) -> f64) {
    let values = b.values.as_chunks::<COLUMNS>().0;
    let mut terms = Vec::with_capacity(a.columns);
    for (row, sums) in sums.chunks_mut(b.columns).enumerate() {
        list_terms(a, row, 0..a.columns, b.columns / COLUMNS, &mut terms);
        for (part, sums) in sums.as_chunks_mut::<COLUMNS>().0.iter_mut().enumerate() {
            let mut totals = [0.0; COLUMNS];
            for term in &terms {
                for (total, value) in totals.iter_mut().zip(values[term.row_of_b + part]) {
                    *total += product(term.value, value);
                }
            }
            for (sum, total) in sums.iter_mut().zip(totals) {
                let add = if saturates { i32::saturating_add } else { i32::wrapping_add };
                *sum = u64::from(add(*sum as i32, total as i32) as u32);
            }
        }
    }
}

#[inline(always)]
fn aligned(summation: &Summation, format: Format, a: &Factor, b: &Factor, sums: &mut [u64]) {
    let values = b.values.as_chunks::<COLUMNS>().0;
    let exponents = b.exponents.as_chunks::<COLUMNS>().0;
    let kept_bits = summation.kept_bits;
    let floor = summation.floor(format).max(-800);
    let mut terms = Vec::with_capacity(a.columns);
    for (row, sums) in sums.chunks_mut(b.columns).enumerate() {
        for pass in &summation.passes {
            list_terms(a, row, pass.iter().copied(), b.columns / COLUMNS, &mut terms);
            for (part, sums) in sums.as_chunks_mut::<COLUMNS>().0.iter_mut().enumerate() {
                let mut addends = [0.0; COLUMNS];
                let mut largest = [0; COLUMNS];
                decode_floats(format, sums, &mut addends, &mut largest);
                for term in &terms {
                    for (largest, exponent) in largest.iter_mut().zip(exponents[term.row_of_b + part]) {
                        *largest = (*largest).max(term.exponent.wrapping_add(exponent));
                    }
                }
                let mut scales = [0.0; COLUMNS];
                let mut totals = [0.0; COLUMNS];
                for at in 0..COLUMNS {
                    scales[at] = power_of_two(kept_bits.wrapping_sub(largest[at].max(floor)));
                }
                for term in &terms {
                    for ((total, value), scale) in totals.iter_mut().zip(values[term.row_of_b + part]).zip(scales) {
                        *total += (term.value * value * scale).trunc();
                    }
                }
                for at in 0..COLUMNS {
                    let total = totals[at] + (addends[at] * scales[at]).trunc();
                    sums[at] = narrowed(total / scales[at], format, kept_bits);
                }
            }
        }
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
