//! The quick way against the model, on random matrices.

use fastrand::Rng;
use warpsmith_base::float::Format::{self, BF16, E2M1, E2M3, E3M2, E4M3, E5M2, F16, F32, TF32};
use warpsmith_ptx::{Gpu, Type};

use super::*;
use crate::arithmetic::coding::Coding;
use crate::arithmetic::narrow::ScaleFormat;
use crate::arithmetic::summation::ProductKind;
use crate::execute::matrix::eight::transposed;
use crate::execute::matrix::factor::Factor;
use crate::row::Row;

const M: usize = 8;
const N: usize = 16;

/// One matrix has one character: close exponents, any at all, tiny, huge or full ones, and maybe zeros, infinities and NaNs.
fn floats(random: &mut Rng, format: Format, count: usize) -> Vec<u32> {
    let unit = 1 << format.fraction_bits();
    let largest = format.largest();
    let middle = if random.bool() { format.one() } else { random.u64(..=largest) };
    let magnitudes = match random.u32(..8) {
        0..3 => middle.saturating_sub(3 * unit)..=largest.min(middle + 3 * unit),
        3 | 4 => 0..=largest,
        5 => 0..=2 * unit,
        6 => largest - 2 * unit..=largest,
        _ => largest.min(middle | (unit - 1))..=largest.min(middle | (unit - 1)),
    };
    let zeros = [0, 0, 30, 95, 100][random.usize(..5)];
    let specials = if random.u32(..10) == 0 { 3 } else { 0 };
    let negatives = [0, 50, 50, 100][random.usize(..4)];
    let mut float = || {
        let magnitude = match random.u32(..100) {
            chance if chance < specials => [format.infinity(), format.sign_bit() - 1][random.usize(..2)],
            chance if chance < zeros => 0,
            _ => random.u64(magnitudes.clone()),
        };
        let bits = if random.u32(..100) < negatives { format.neg(magnitude) } else { magnitude } as u32;
        if format == TF32 { bits << 13 | random.u32(..1 << 13) } else { bits }
    };
    (0..count).map(|_| float()).collect()
}

fn factor(ty: Type, elements: &[u32], depth: usize) -> Factor {
    let mut factor = Factor::new(depth);
    factor.add_elements(Coding::new(ty, ty.bits()), elements.len() / depth, |line, k| elements[line * depth + k]);
    factor
}

fn tiles(sums: &[u32]) -> Vec<Sums> {
    sums.as_chunks().0.as_chunks().0.to_vec()
}

fn hosts() -> [Vectors; 2] {
    [Vectors::detect(), Vectors::PORTABLE]
}

#[test]
fn floats_are_summed_as_the_model_has_it() {
    let mut random = Rng::with_seed(21);
    for round in 0..6000 {
        let gpu = Gpu::at_least(*random.choice(&[70, 75, 80, 89, 90, 100, 120]).unwrap());
        let input = *random.choice(&[F16, F16, BF16, BF16, TF32, E4M3, E5M2, E2M1, E2M3, E3M2]).unwrap();
        let kinds = [ProductKind::Dense, ProductKind::Sparse, ProductKind::Wmma, ProductKind::Asynchronous];
        let kind = *random.choice(&kinds).unwrap();
        let format = if input.bits() <= 16 && input != BF16 && random.bool() { F16 } else { F32 };
        let ty = Type::Float(input);
        let mut k = 256 / ty.bits() as usize;
        let mut a = factor(ty, &floats(&mut random, input, M * k), k);
        if kind == ProductKind::Sparse {
            let choices: Vec<u32> = (0..M * k).map(|_| [4, 14, 8, 9, 12, 13][random.usize(..6)]).collect();
            a = a.expanded(ty.bits(), |row, group| choices[row * k + group]);
            k *= 2;
        }
        let mut b = factor(ty, &floats(&mut random, input, N * k), k);
        if input.bits() <= 8 && random.bool() {
            let is_float = input == E2M1 && random.bool();
            let near = if is_float { 63..=63 } else { 100..=150 };
            let scales: Vec<u8> =
                (0..4 * N).map(|_| random.u8(if round % 2 == 0 { 0..=255 } else { near.clone() })).collect();
            let scale_format = if is_float { ScaleFormat::UE4M3 } else { ScaleFormat::UE8M0 };
            a.scale(scale_format, 2, |row, block| scales[2 * row + block]);
            b.scale(scale_format, 2, |column, block| scales[2 * (N + column) + block]);
        }
        let summation = Summation::new(gpu, input, k, kind);
        let factors = [a.lines(0..M), b.lines(0..N)];
        let start = floats(&mut random, format, M * N);
        let singles: Vec<u32> = start.iter().map(|sum| (format.to_f64((*sum).into()) as f32).to_bits()).collect();
        let mut wanted = tiles(&singles);
        for_each_block(factors, &mut wanted, |terms, sums| {
            summation.passes.iter().for_each(|pass| model::add(&summation, format, terms, pass, sums));
        });
        for sum in wanted.as_flattened_mut().as_flattened_mut() {
            let value = f32::from_bits(*sum);
            *sum = if value.is_nan() { canonical_nan(format) } else { format.from_f64(value.into()) } as u32;
        }
        let arithmetic = Arithmetic::Aligned(summation);
        for vectors in hosts() {
            let mut sums = tiles(&start);
            accumulate(vectors, &arithmetic, format, factors, &mut sums);
            assert_eq!(sums, wanted, "round {round}: {input:?} to {format:?} on sm_{}", gpu.sm);
        }
    }
}

#[test]
fn integers_are_summed_exactly() {
    let mut random = Rng::with_seed(21);
    for round in 0..200 {
        let types = [0; 2].map(|_| if random.bool() { Type::Signed(8) } else { Type::Unsigned(8) });
        let saturates = random.bool();
        let [a, b] = [M, N].map(|lines| (0..lines * 64).map(|_| random.u32(..256)).collect::<Vec<_>>());
        let start: Vec<u32> = (0..M * N).map(|_| random.u32(..1 << 17) + [0, 0x7fff_0000][random.usize(..2)]).collect();
        let mut sums = tiles(&start);
        let factors = [factor(types[0], &a, 64), factor(types[1], &b, 64)];
        let lines = [factors[0].lines(0..M), factors[1].lines(0..N)];
        accumulate(hosts()[round % 2], &Arithmetic::Integer { saturates }, F32, lines, &mut sums);
        let number = |side: usize, byte: u32| if types[side].is_signed() { (byte as i8).into() } else { byte as i32 };
        for (at, sum) in sums.as_flattened().as_flattened().iter().enumerate() {
            let [row, column] = [at / 8 % 8, at / 64 * 8 + at % 8];
            let total = (0..64).map(|k| number(0, a[row * 64 + k]) * number(1, b[column * 64 + k])).sum();
            let add = if saturates { i32::saturating_add } else { i32::wrapping_add };
            assert_eq!(*sum as i32, add(start[at] as i32, total));
        }
    }
}

#[test]
fn every_float_in_a_tile_gets_its_value_and_the_exponent_of_its_encoding() {
    for (format, vectors) in
        [E2M1, E2M3, E3M2, E4M3, E5M2, F16, BF16, TF32].into_iter().flat_map(|it| hosts().map(|host| (it, host)))
    {
        let slot = Type::Float(format).bits();
        let per_word = 32 / slot as usize;
        let code = |index: usize| index as u32 % (1 << format.bits());
        let element = |index: usize| if format == TF32 { code(index) << 13 | 0x1234 } else { code(index) };
        let word = |at: usize| (0..per_word).map(|part| element(at * per_word + part) << (part as u32 * slot)).sum();
        let count = (1_usize << format.bits()).div_ceil(32 * per_word);
        let tiles: Vec<Row> = (0..count).map(|tile| Row::from_fn(|lane| word(32 * tile + lane))).collect();
        let depth = 4 * per_word;
        let mut factor = Factor::new(depth);
        with_host!(vectors, |host| factor.add_tiles(host, Coding::new(Type::Float(format), slot), tiles.iter()));
        for index in 0..1 << format.bits() {
            let [line, k] = [index / depth, index % depth];
            let pairs = factor.lines(line / LINES * LINES..line / LINES * LINES + LINES).pairs[k / 2];
            let (value, exponent) = pairs.float(line % LINES, k % 2).unwrap();
            let wanted = format.to_f64(index as u64);
            assert!(value.to_bits() == wanted.to_bits() || value.is_nan() && wanted.is_nan(), "{format:?} {index:#x}");
            if wanted.is_normal() {
                let field = |bits: u64| (format.abs(bits) >> format.fraction_bits()) as i32;
                assert_eq!(exponent, field(index as u64).max(1) - field(format.one()), "{format:?} {index:#x}");
            }
        }
    }
}

#[test]
fn a_tile_is_transposed_alike_on_every_host() {
    let mut random = Rng::with_seed(21);
    let tile = Row::from_fn(|_| random.u32(..));
    for vectors in hosts() {
        assert_eq!(with_host!(vectors, |host| transposed(host, &tile)), tile.transposed());
    }
}
