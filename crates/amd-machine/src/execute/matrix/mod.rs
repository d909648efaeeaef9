//! Operations on packed elements: products of matrices, and conversions of many values.

mod product;
mod rows;

use crate::arithmetic::{next_random, random_fraction};
use crate::mode::Mode;
use crate::program::matrix::{Packed, Repack};
use crate::program::vector::Place;
use crate::row::{RowId, lanes_of};
use crate::scalars::ScalarSource;
use crate::wave::Wave;
pub use product::multiply;

/// Some bits of a lane, from the low end of a run of registers.
#[inline]
pub fn bits_at(wave: &Wave, first: RowId, lane: usize, start: usize, bits: usize) -> u64 {
    wave.value(first + start / 32, start % 32 + bits > 32, lane) >> (start % 32)
}

#[inline]
pub fn set_bits(wave: &mut Wave, first: RowId, lane: usize, start: usize, bits: usize, value: u64) {
    let (row, shift) = (first + start / 32, start % 32);
    let mask = u64::MAX >> (64 - bits) << shift;
    let is_wide = shift + bits > 32;
    wave.set_value(row, is_wide, lane, wave.value(row, is_wide, lane) & !mask | value << shift & mask);
}

#[inline]
fn element(packed: &Packed, wave: &Wave, lane: usize, item: usize) -> f64 {
    let start = packed.start + item * packed.stride;
    let bits = packed.element.bits();
    let value = packed.element.value(match packed.place {
        Place::Row(row) => bits_at(wave, row, lane, start, bits),
        Place::Scalar(constant @ ScalarSource { mask: 0, .. }) if packed.repeats => wave.scalars.read(constant),
        Place::Scalar(source) => wave.scalars.read(source) >> (start % 64),
    });
    let value = if packed.takes_magnitude { value.abs() } else { value };
    if packed.negates[item % 2] { -value } else { value }
}

#[inline]
fn set_element(packed: &Packed, wave: &mut Wave, lane: usize, item: usize, bits: u64) {
    if let Place::Row(row) = packed.place {
        set_bits(wave, row, lane, packed.start + item * packed.stride, packed.element.bits(), bits);
    }
}

fn power_of_two(biased: u32) -> f64 {
    if biased & 0xff == 0xff { f64::NAN } else { libm::ldexp(1.0, (biased & 0xff) as i32 - 127) }
}

pub fn repack(repack: &Repack, wave: &mut Wave) {
    let to = repack.result.element;
    let narrows = to.bits() <= 8;
    let saturates = narrows && wave.mode.has(Mode::SATURATES);
    let sources = repack.sources.len();
    for lane in lanes_of(wave.exec()) {
        let scale = power_of_two(wave.word(repack.scale, lane) >> 23);
        let mut random = repack.random.map(|place| wave.word(place, lane));
        let convert = |item: usize| {
            let value = element(&repack.sources[item % sources], wave, lane, item / sources);
            let value = if narrows { value / scale } else { value * scale };
            match &mut random {
                Some(state) => {
                    to.stochastic(value, random_fraction(std::mem::replace(state, next_random(*state)), to), saturates)
                }
                None => to.nearest(value, saturates),
            }
        };
        let results: Vec<u64> = (0..repack.count).map(convert).collect();
        results.into_iter().enumerate().for_each(|(item, bits)| set_element(&repack.result, wave, lane, item, bits));
    }
}
