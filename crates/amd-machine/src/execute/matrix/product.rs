//! MFMA and WMMA.
//!
//! A sum of `f32` or `f64` products is a chain of multiply-adds. Any other is worked out in `f64`, and rounded once.

use std::cell::RefCell;

use smallvec::SmallVec;
use warpsmith_base::float::Format;
use warpsmith_device::Vectors;

use super::{power_of_two, rows};
use crate::arithmetic::element::Element;
use crate::program::matrix::{Factor, Layout, Product};
use crate::row::{MAX_LANES, RowId};
use crate::wave::Wave;

/// How many elements share a scale.
const SCALED_RUN: usize = 32;

thread_local! {
    /// For A, B and the sums. Clearing new room for each product would take as long as its arithmetic.
    static ROOM: RefCell<[Vec<f64>; 3]> = RefCell::default();
}

/// A or B. Each entry has all of A's rows, or of B's columns, at one depth.
struct Matrix<'a, const SIZE: usize> {
    entries: &'a [[f64; SIZE]],
    /// Of the entries, by block and then by depth.
    order: SmallVec<[u16; 128]>,
}

/// It takes no notice of `exec`.
pub fn multiply(product: &Product, wave: &mut Wave, vectors: Vectors) {
    ROOM.with_borrow_mut(|[of_a, of_b, sums]| {
        rows::read_all(&product.addend, product.items(wave.lanes()), wave, sums, vectors);
        match product.size {
            4 => accumulate::<4>(product, wave, [of_a, of_b], sums, vectors),
            16 => accumulate::<16>(product, wave, [of_a, of_b], sums, vectors),
            _ => accumulate::<32>(product, wave, [of_a, of_b], sums, vectors),
        }
        rows::write_all(&product.result, product.saturates, sums, wave, vectors);
    });
}

fn accumulate<const SIZE: usize>(
    product: &Product,
    wave: &Wave,
    [of_a, of_b]: [&mut Vec<f64>; 2],
    sums: &mut [f64],
    vectors: Vectors,
) {
    let a = gather::<SIZE>(product, &product.factors[0], product.sparsity, wave, of_a, vectors);
    let b = gather::<SIZE>(product, &product.factors[1], None, wave, of_b, vectors);
    let is_single = product.factors[0].packed.element == Element::Float(Format::F32);
    let lanes = wave.lanes();
    vectors.run(
        #[inline(always)]
        |vectors| {
            for (item, sums) in sums.chunks_mut(lanes).enumerate() {
                for (group, sums) in sums.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
                    let (block, row) = block_and_row::<SIZE>(product, lanes, group, item);
                    let depths = block * product.depth..(block + 1) * product.depth;
                    let places = a.order[depths.clone()].iter().zip(&b.order[depths]);
                    let terms = places.map(|(&of_a, &of_b)| {
                        (a.entries[usize::from(of_a)][row % SIZE], &b.entries[usize::from(of_b)])
                    });
                    if is_single { chain_singles(sums, terms) } else { chain(sums, terms, vectors) }
                }
            }
        },
    );
}

/// One row of the sums takes in each element of A's row, times a row of B.
#[inline(always)]
#[allow(unsafe_code)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn chain<'a, const SIZE: usize>(
    sums: &mut [f64; SIZE],
    terms: impl Iterator<Item = (f64, &'a [f64; SIZE])>,
    vectors: Vectors,
) {
    // Compilers do not reliably keep a row in vector registers.
    #[cfg(target_arch = "x86_64")]
    if vectors.has_avx2() {
        use std::arch::x86_64::*;
        // SAFETY: the CPU has AVX2 and FMA, and each load and store is of four elements inside its row.
        unsafe {
            let mut parts = [_mm256_setzero_pd(); 8];
            for (part, sums) in parts.iter_mut().zip(sums.as_chunks::<4>().0) {
                *part = _mm256_loadu_pd(sums.as_ptr());
            }
            for (a, b) in terms {
                for (part, b) in parts.iter_mut().zip(b.as_chunks::<4>().0) {
                    *part = _mm256_fmadd_pd(_mm256_set1_pd(a), _mm256_loadu_pd(b.as_ptr()), *part);
                }
            }
            for (part, sums) in parts.iter().zip(sums.as_chunks_mut::<4>().0) {
                _mm256_storeu_pd(sums.as_mut_ptr(), *part);
            }
        }
        return;
    }
    for (a, b) in terms {
        sums.iter_mut().zip(b).for_each(|(sum, b)| *sum = a.mul_add(*b, *sum));
    }
}

#[inline(always)]
fn chain_singles<'a, const SIZE: usize>(sums: &mut [f64; SIZE], terms: impl Iterator<Item = (f64, &'a [f64; SIZE])>) {
    for (a, b) in terms {
        for (sum, b) in sums.iter_mut().zip(b) {
            *sum = (a as f32).mul_add(*b as f32, *sum as f32).into();
        }
    }
}

fn gather<'a, const SIZE: usize>(
    product: &Product,
    factor: &Factor,
    sparsity: Option<(RowId, usize)>,
    wave: &Wave,
    values: &'a mut Vec<f64>,
    vectors: Vectors,
) -> Matrix<'a, SIZE> {
    let &Product { depth, blocks, .. } = product;
    let lanes = wave.lanes();
    rows::read_all(&factor.packed, factor.items, wave, values, vectors);
    if (factor.rotation, factor.period, factor.first) != (0, lanes, 0) {
        let source = |lane: usize| (((lane + factor.rotation) & (factor.period - 1)) + factor.first) % MAX_LANES;
        for values in values.as_chunks_mut::<MAX_LANES>().0 {
            *values = std::array::from_fn(|lane| values[source(lane)]);
        }
    }
    let stored_depth = if sparsity.is_some() { depth / 2 } else { depth };
    let groups = stored_depth / factor.items;
    let runs = lanes / SIZE;
    let mut order = SmallVec::new();
    for block in 0..blocks {
        for first in (0..factor.items).step_by(factor.run) {
            for group in 0..groups {
                (first..first + factor.run).for_each(|item| order.push((item * runs + group * blocks + block) as u16));
            }
        }
    }
    if let Some((indices, start)) = sparsity {
        // The full matrix follows the stored one.
        let stored = values.len() / SIZE;
        values.resize((stored + blocks * depth) * SIZE, 0.0);
        let entries = values.as_chunks_mut::<SIZE>().0;
        for (k, place) in order.iter().map(|place| usize::from(*place)).enumerate() {
            let choices = &wave.rows[indices].lanes()[place % runs * SIZE..][..SIZE];
            let shift = start + 2 * (place / runs);
            for (line, choice) in choices.iter().enumerate() {
                entries[stored + k / 2 * 4 + (choice >> shift & 3) as usize][line] = entries[place][line];
            }
        }
        order = (stored..entries.len()).map(|place| place as u16).collect();
    }
    let entries = values.as_chunks_mut::<SIZE>().0;
    if let Some((place, bit)) = factor.scale {
        for (run, order) in order.chunks(SCALED_RUN).enumerate() {
            let scales: [f64; SIZE] =
                std::array::from_fn(|line| power_of_two(wave.word(place, line + SIZE * run) >> bit));
            for entry in order {
                entries[usize::from(*entry)].iter_mut().zip(scales).for_each(|(value, scale)| *value *= scale);
            }
        }
    }
    Matrix { entries, order }
}

/// The block and the row of an element of C or D, in a group of as many lanes as there are columns.
#[inline(always)]
fn block_and_row<const SIZE: usize>(product: &Product, lanes: usize, group: usize, item: usize) -> (usize, usize) {
    let groups = lanes / SIZE;
    let is_double = product.result.element == Element::Float(Format::F64);
    match product.layout {
        Layout::Replicated => (group, item * groups + group),
        Layout::Wmma => (0, group % 2 * 8 + group / 2 * 4 + item),
        // Four blocks of four rows, with one element for each lane.
        Layout::Mfma if SIZE == 4 && is_double => (group % 4, group / 4),
        Layout::Mfma => {
            let row = if is_double { item * groups + group } else { (item / 4 * groups + group) * 4 + item % 4 };
            (row / SIZE, row % SIZE)
        }
    }
}
