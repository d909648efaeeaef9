//! Products of matrices, and conversions of many elements.
//!
//! A sum of `f32` or `f64` products is a chain of multiply-adds. Any other is worked out in `f64`, and rounded once.

use warpsmith_base::float::Format;
use warpsmith_device::Vectors;

use crate::arithmetic::element::Element;
use crate::arithmetic::{next_random, random_fraction};
use crate::mode::Mode;
use crate::program::matrix::{Factor, Layout, Packed, Product, Repack};
use crate::program::vector::Place;
use crate::row::{RowId, lanes_of};
use crate::scalars::ScalarSource;
use crate::wave::Wave;

/// How many elements share a scale.
const SCALED_RUN: usize = 32;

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

/// Either factor, by block, then by depth, and then by A's row or B's column.
fn gather(product: &Product, factor: &Factor, sparsity: Option<(RowId, usize)>, wave: &Wave) -> Vec<f64> {
    let &Product { size, depth, blocks, .. } = product;
    let stored_depth = if sparsity.is_some() { depth / 2 } else { depth };
    let groups = stored_depth / factor.items;
    let mut values = vec![0.0; blocks * depth * size];
    for lane in 0..size * blocks * groups {
        let (line, block, group) = (lane % size, lane / size % blocks, lane / size / blocks);
        let source = ((lane + factor.rotation) % factor.period + factor.first) % 64;
        for item in 0..factor.items {
            let mut k = (item / factor.run * groups + group) * factor.run + item % factor.run;
            if let Some((indices, first)) = sparsity {
                k = k / 2 * 4 + (wave.rows[indices][lane] >> (first + 2 * item) & 3) as usize;
            }
            let scale = factor
                .scale
                .map_or(1.0, |(place, bit)| power_of_two(wave.word(place, line + size * (k / SCALED_RUN)) >> bit));
            values[(block * depth + k) * size + line] = scale * element(&factor.packed, wave, source, item);
        }
    }
    values
}

/// The block and the row of a lane's element of C or D. Its column is the lane's place among `size` of them.
fn block_and_row(product: &Product, lanes: usize, lane: usize, item: usize) -> (usize, usize) {
    let size = product.size;
    let (group, groups) = (lane / size, lanes / size);
    match product.layout {
        Layout::Replicated => (group, item * groups + group),
        Layout::Wmma => (0, group % 2 * 8 + group / 2 * 4 + item),
        // Four blocks of four rows, with one element for each lane.
        Layout::Mfma if size == 4 && product.result.element.bits() == 64 => (group % 4, group / 4),
        Layout::Mfma => {
            let height = if product.result.element.bits() == 64 { 1 } else { 4 };
            let row = (item / height * groups + group) * height + item % height;
            (row / size, row % size)
        }
    }
}

/// It takes no notice of `exec`.
pub fn multiply(product: &Product, wave: &mut Wave, vectors: Vectors) {
    let &Product { size, depth, .. } = product;
    let lanes = wave.lanes();
    let a = gather(product, &product.factors[0], product.sparsity, wave);
    let b = gather(product, &product.factors[1], None, wave);
    let items = product.items(lanes);
    let mut sums: Vec<f64> = Vec::with_capacity(items * lanes);
    for item in 0..items {
        sums.extend((0..lanes).map(|lane| element(&product.addend, wave, lane, item)));
    }
    let is_single = product.factors[0].packed.element == Element::Float(Format::F32);
    vectors.run(
        #[inline(always)]
        |_| {
            for (index, row_sums) in sums.chunks_mut(size).enumerate() {
                let (block, row) = block_and_row(product, lanes, index * size % lanes, index * size / lanes);
                for k in block * depth..(block + 1) * depth {
                    let factor = a[k * size + row];
                    let terms = row_sums.iter_mut().zip(&b[k * size..][..size]);
                    if is_single {
                        terms.for_each(|(sum, b)| *sum = (factor as f32).mul_add(*b as f32, *sum as f32).into());
                    } else {
                        terms.for_each(|(sum, b)| *sum = factor.mul_add(*b, *sum));
                    }
                }
            }
        },
    );
    for (item, sums) in sums.chunks(lanes).enumerate() {
        for (lane, sum) in sums.iter().enumerate() {
            set_element(&product.result, wave, lane, item, product.result.element.nearest(*sum, product.saturates));
        }
    }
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
