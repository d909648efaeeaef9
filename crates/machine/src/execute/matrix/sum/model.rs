//! What a tensor core makes of floats, one sum at a time. It takes what the quick way turns down, and is what that is
//! tested against.

use warpsmith_base::float::{Format, Rounding};

use super::{ROWS, Terms};
use crate::arithmetic::coding::least_field;
use crate::arithmetic::float::Modes;
use crate::arithmetic::narrow::power_of_two;
use crate::arithmetic::summation::Summation;
use crate::execute::matrix::factor::LINES;

/// Makes one pass. The sums are `f32`, with values that `format` has.
#[cold]
pub fn add(summation: &Summation, format: Format, terms: Terms<'_>, pass: &[usize], sums: &mut [[u32; LINES]; ROWS]) {
    let mut exact = Vec::with_capacity(2 * pass.len() + 1);
    for (row, sums) in (terms.first_row..).zip(sums) {
        for (column, sum) in sums.iter_mut().enumerate() {
            exact.clear();
            for (&pair, which) in pass.iter().flat_map(|pair| [(pair, 0), (pair, 1)]) {
                let factors = terms.a[pair].float(row, which).zip(terms.b[pair].float(column, which));
                exact.extend(factors.map(|(a, b)| (a.0 * b.0, a.1 + b.1)));
            }
            let addend = f32::from_bits(*sum);
            let exponent = (*sum >> 23 & 0xff).max(least_field(format.exponent_bits())) as i32 - 127;
            exact.extend((addend != 0.0).then_some((addend.into(), exponent)));
            *sum = aligned_sum(summation, format, &exact);
        }
    }
}

/// Each term has its exact value, and the exponent by which it is aligned. An `f32` is rounded towards zero, and an `f16`
/// to the nearest. Either way, a sum that is too large becomes infinite.
fn aligned_sum(summation: &Summation, format: Format, terms: &[(f64, i32)]) -> u32 {
    let largest = terms.iter().fold(summation.floor(format), |largest, term| largest.max(term.1));
    let unit = power_of_two(largest - summation.kept_bits);
    let sum = terms.iter().fold(0.0, |total, term| total + (term.0 / unit).trunc()) * unit;
    let sum = if sum.abs() >= power_of_two(128) { sum * f64::INFINITY } else { sum };
    let single = |value: f64| {
        Modes::plain(Format::F32).output(Format::F64.convert(value.to_bits(), Format::F32, Rounding::Zero))
    };
    match format {
        Format::F32 if !sum.is_nan() => single(sum) as u32 & summation.kept_in_single(),
        _ => single(format.to_f64(format.from_f64(sum))) as u32,
    }
}
