//! What a tensor core makes of floats, one sum at a time. It takes what the quick way turns down, and is what that is
//! tested against.

use std::ops::Range;

use warpsmith_base::float::Format;
use warpsmith_device::Vectors;

use super::{ROWS, Terms};
use crate::arithmetic::coding::least_field;
use crate::arithmetic::float::canonical_nan;
use crate::arithmetic::narrow::power_of_two;
use crate::arithmetic::single::truncated;
use crate::arithmetic::summation::Summation;
use crate::execute::matrix::factor::{LINES, Pairs};

/// An exact value, and the exponent by which it is aligned.
type Term = (f64, i32);

/// Makes one pass. The sums are `f32`, with values that `format` has.
#[inline(never)]
pub fn add(summation: &Summation, format: Format, terms: Terms<'_>, pass: &[usize], sums: &mut [[u32; LINES]; ROWS]) {
    let rows = lines(terms.a, pass, terms.first_row..terms.first_row + ROWS);
    let columns = lines(terms.b, pass, 0..LINES);
    // Without newer instructions, each `trunc` is a call.
    Vectors::detect().run(
        #[inline(always)]
        |_| {
            for (row, sums) in rows.chunks(2 * pass.len()).zip(sums) {
                for (column, sum) in columns.chunks(2 * pass.len()).zip(sums) {
                    *sum = aligned_sum(summation, format, row, column, f32::from_bits(*sum)).to_bits();
                }
            }
        },
    );
}

/// The elements of one line after another.
fn lines(pairs: &[Pairs], pass: &[usize], lines: Range<usize>) -> Vec<Option<Term>> {
    let mut elements = Vec::with_capacity(2 * pass.len() * lines.len());
    for line in lines {
        pass.iter().for_each(|pair| elements.extend([pairs[*pair].float(line, 0), pairs[*pair].float(line, 1)]));
    }
    elements
}

/// An `f32` is rounded towards zero, and an `f16` to the nearest. Either way, a sum that is too large becomes infinite.
#[inline(always)]
fn aligned_sum(
    summation: &Summation,
    format: Format,
    row: &[Option<Term>],
    column: &[Option<Term>],
    addend: f32,
) -> f32 {
    let products = row.iter().zip(column).filter_map(|(a, b)| a.zip(*b)).map(|(a, b)| (a.0 * b.0, a.1 + b.1));
    let mut largest = summation.floor(format);
    if addend != 0.0 {
        largest = largest.max((addend.abs().to_bits() >> 23).max(least_field(format.exponent_bits())) as i32 - 127);
    }
    for (_, exponent) in products.clone() {
        largest = largest.max(exponent);
    }
    let scale = power_of_two(summation.kept_bits - largest);
    // A sum of zeros is positive.
    let mut total = 0.0 + (f64::from(addend) * scale).trunc();
    for (value, _) in products {
        total += (value * scale).trunc();
    }
    let sum = total / scale;
    match format {
        _ if sum.is_nan() => f32::from_bits(canonical_nan(Format::F32) as u32),
        _ if sum.abs() >= power_of_two(128) => (sum * f64::INFINITY) as f32,
        Format::F32 => f32::from_bits(truncated(sum).0.to_bits() & summation.kept_in_single()),
        _ => format.to_f64(format.from_f64(sum)) as f32,
    }
}
