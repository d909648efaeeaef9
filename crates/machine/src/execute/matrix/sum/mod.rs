//! The arithmetic of a tensor core: adds the product of two matrices to a third.

mod model;
mod quick;
#[cfg(test)]
mod tests;

use warpsmith_base::float::Format;
use warpsmith_device::Vectors;
use warpsmith_device::floats::{rounder, splitter};

use super::eight::{Eight, Host, Operand, with_host};
use super::factor::{LINES, Lines, Pairs};
use crate::arithmetic::float::canonical_nan;
use crate::arithmetic::summation::Summation;
use crate::program::Arithmetic;

/// Eight rows of eight sums. A matrix has such tiles from left to right, and then down.
pub type Sums = [[u32; LINES]; LINES];

/// How many rows of a tile are worked out together.
const ROWS: usize = 4;

/// What some rows of a tile take in.
#[derive(Clone, Copy)]
struct Terms<'a> {
    a: &'a [Pairs],
    b: &'a [Pairs],
    first_row: usize,
}

/// `sums` are floats in `format`, or 32-bit integers. Chained arithmetic is not a tensor core's, and is not done here.
#[inline(never)]
pub fn accumulate(
    vectors: Vectors,
    arithmetic: &Arithmetic,
    format: Format,
    factors: [Lines<'_>; 2],
    sums: &mut [Sums],
) {
    match *arithmetic {
        Arithmetic::Aligned(ref summation) if format == Format::F16 => with_host!(vectors, |host| {
            widen_halves(sums.as_flattened_mut().as_flattened_mut());
            aligned::<_, true>(host, summation, factors, sums);
            narrow_halves(sums.as_flattened_mut().as_flattened_mut());
        }),
        Arithmetic::Aligned(ref summation) => {
            with_host!(vectors, |host| aligned::<_, false>(host, summation, factors, sums))
        }
        Arithmetic::Binary { is_xor: true } => with_host!(vectors, |host| exact::<_, true>(host, false, factors, sums)),
        _ => {
            let saturates = matches!(arithmetic, Arithmetic::Integer { saturates: true });
            with_host!(vectors, |host| exact::<_, false>(host, saturates, factors, sums));
        }
    }
}

#[inline(always)]
fn for_each_block(
    [a, b]: [Lines<'_>; 2],
    sums: &mut [Sums],
    mut work: impl FnMut(Terms<'_>, &mut [[u32; LINES]; ROWS]),
) {
    let depth = a.depth;
    let mut tiles = sums.iter_mut();
    for a in a.pairs.chunks(depth) {
        for (b, tile) in b.pairs.chunks(depth).zip(&mut tiles) {
            for (index, block) in tile.as_chunks_mut().0.iter_mut().enumerate() {
                work(Terms { a, b: &b[..a.len()], first_row: index % 2 * ROWS }, block);
            }
        }
    }
}

#[inline(always)]
fn exact<H: Host, const IS_XOR: bool>(host: H, saturates: bool, factors: [Lines<'_>; 2], sums: &mut [Sums]) {
    for_each_block(
        factors,
        sums,
        #[inline(always)]
        |terms, sums| {
            let mut totals = [0.spread(host); ROWS];
            for (a, b) in terms.a.iter().zip(terms.b) {
                let b = Eight::new(host, b.halves);
                for (row, total) in totals.iter_mut().enumerate() {
                    let a = a.halves[terms.first_row + row];
                    *total = total.plus(if IS_XOR { b.xor(a).dot_halves(0x1_0001) } else { b.dot_halves(a) });
                }
            }
            for (sums, total) in sums.iter_mut().zip(&totals) {
                let old = Eight::new(host, *sums);
                let mut new = old.plus(*total);
                if saturates {
                    let overflows = new.xor(old).and(new.xor(*total)).shifted_down_signed(31);
                    let limits = old.shifted_down_signed(31).xor(i32::MAX as u32);
                    new = overflows.clearing(new).or(overflows.and(limits));
                }
                *sums = new.words;
            }
        },
    );
}

/// The sums are `f32`, also where they stand for halves.
#[inline(always)]
fn aligned<H: Host, const ARE_HALVES: bool>(
    host: H,
    summation: &Summation,
    factors: [Lines<'_>; 2],
    sums: &mut [Sums],
) {
    let format = if ARE_HALVES { Format::F16 } else { Format::F32 };
    let is_scaled = factors[0].is_scaled;
    // A pass has to wait for the last, so the processor can only overlap the work of different blocks.
    for pass in &summation.passes {
        for_each_block(
            factors,
            sums,
            #[inline(always)]
            |terms, sums| {
                if quick::add::<H, ARE_HALVES>(host, summation, terms, pass, is_scaled, sums).is_none() {
                    model::add(summation, format, terms, pass, sums);
                }
            },
        );
    }
}

#[inline(always)]
fn widen_halves(sums: &mut [u32]) {
    let split = splitter(Format::F16);
    for sum in sums {
        let (significand, exponent) = split(*sum);
        *sum = (significand * f32::from_bits(((exponent + 127) as u32) << 23)).to_bits();
    }
}

#[inline(always)]
fn narrow_halves(sums: &mut [u32]) {
    let round = rounder(Format::F16);
    for sum in sums {
        let value = f32::from_bits(*sum);
        *sum = if value.is_nan() { canonical_nan(Format::F16) as u32 } else { round(value.into()) };
    }
}
