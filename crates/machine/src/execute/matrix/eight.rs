//! Eight words that are worked on at once, as integers, as pairs of 16-bit ones, or as floats.
//!
//! A product keeps blocks of sums in vector registers through several loops, which no compiler finds by itself. Each
//! operation here is one instruction of AVX2, with its meaning for other hosts beside it.

// Intrinsics, and the casts between types of 32 plain bytes that they need.
#![allow(unsafe_code, clippy::missing_transmute_annotations)]

use std::array::from_fn;
#[cfg(target_arch = "x86_64")]
use std::{arch::x86_64::*, mem::transmute};

use warpsmith_device::Vectors;

use crate::row::Row;

pub trait Host: Copy {
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    const HAS_AVX2: bool;
}

/// Only a CPU that has it can make one.
#[derive(Clone, Copy)]
pub struct Avx2(());

#[derive(Clone, Copy)]
pub struct Portable;

impl Avx2 {
    #[inline(always)]
    pub fn of(vectors: Vectors) -> Option<Avx2> {
        vectors.has_avx2().then_some(Avx2(()))
    }
}

impl Host for Avx2 {
    const HAS_AVX2: bool = true;
}

impl Host for Portable {
    const HAS_AVX2: bool = false;
}

/// As [`Vectors::run`], with the best [`Host`]. All that the work calls with that has to be `#[inline(always)]`.
macro_rules! with_host {
    ($vectors:expr, |$host:ident| $work:expr) => {
        $vectors.run(
            #[inline(always)]
            |vectors| match $crate::execute::matrix::eight::Avx2::of(vectors) {
                Some($host) => $work,
                None => {
                    let $host = $crate::execute::matrix::eight::Portable;
                    $work
                }
            },
        )
    };
}
pub(crate) use with_host;

#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Eight<H> {
    pub words: [u32; 8],
    host: H,
}

/// Eight words, or one that stands for eight.
pub trait Operand<H>: Copy {
    fn spread(self, host: H) -> Eight<H>;
}

impl<H: Host> Operand<H> for Eight<H> {
    #[inline(always)]
    fn spread(self, _: H) -> Eight<H> {
        self
    }
}

/// Returns the intrinsics' result, if the host has them.
macro_rules! if_avx2 {
    ($result:expr) => {
        #[cfg(target_arch = "x86_64")]
        if H::HAS_AVX2 {
            // SAFETY: there is an `Avx2`, and every cast is between plain bytes.
            return unsafe { $result };
        }
    };
}

impl<H: Host> Operand<H> for u32 {
    #[inline(always)]
    fn spread(self, host: H) -> Eight<H> {
        if_avx2!(Eight::new(host, transmute(_mm256_set1_epi32(self as i32))));
        Eight::new(host, [self; 8])
    }
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident: $intrinsic:ident, $each:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, other: impl Operand<H>) -> Self {
            let [a, b] = [self.words, other.spread(self.host).words];
            if_avx2!(Eight::new(self.host, transmute($intrinsic(transmute(a), transmute(b)))));
            let each: fn(u32, u32) -> u32 = $each;
            Eight::new(self.host, from_fn(|lane| each(a[lane], b[lane])))
        }
    )*};
}

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident: $intrinsic:ident, $each:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self) -> Self {
            if_avx2!(Eight::new(self.host, transmute($intrinsic(transmute(self.words)))));
            Eight::new(self.host, self.words.map($each))
        }
    )*};
}

#[inline(always)]
fn in_halves(a: u32, b: u32, each: fn(i16, i16) -> i16) -> u32 {
    u32::from(each(a as i16, b as i16) as u16) | (each((a >> 16) as i16, (b >> 16) as i16) as u32) << 16
}

#[inline(always)]
fn in_floats(a: u32, b: u32, each: fn(f32, f32) -> f32) -> u32 {
    each(f32::from_bits(a), f32::from_bits(b)).to_bits()
}

#[inline(always)]
fn dot_of_halves(a: u32, b: u32) -> u32 {
    (i32::from(a as i16) * i32::from(b as i16)).wrapping_add((a as i32 >> 16) * (b as i32 >> 16)) as u32
}

impl<H: Host> Eight<H> {
    #[inline(always)]
    pub fn new(host: H, words: [u32; 8]) -> Self {
        Eight { words, host }
    }

    binary! {
        plus: _mm256_add_epi32, u32::wrapping_add;
        minus: _mm256_sub_epi32, u32::wrapping_sub;
        and: _mm256_and_si256, |a, b| a & b;
        or: _mm256_or_si256, |a, b| a | b;
        xor: _mm256_xor_si256, |a, b| a ^ b;
        /// The other, without these bits.
        clearing: _mm256_andnot_si256, |a, b| !a & b;
        shifted_up: _mm256_sllv_epi32, u32::unbounded_shl;
        shifted_down: _mm256_srlv_epi32, u32::unbounded_shr;
        shifted_down_signed: _mm256_srav_epi32, |a, b| (a as i32).unbounded_shr(b) as u32;
        min: _mm256_min_epu32, u32::min;
        max: _mm256_max_epu32, u32::max;
        /// All ones where they are equal.
        equals: _mm256_cmpeq_epi32, |a, b| u32::from(a == b).wrapping_neg();
        plus_halves: _mm256_add_epi16, |a, b| in_halves(a, b, i16::wrapping_add);
        max_halves: _mm256_max_epi16, |a, b| in_halves(a, b, i16::max);
        dot_halves: _mm256_madd_epi16, dot_of_halves;
        plus_floats: _mm256_add_ps, |a, b| in_floats(a, b, |a, b| a + b);
        minus_floats: _mm256_sub_ps, |a, b| in_floats(a, b, |a, b| a - b);
        times_floats: _mm256_mul_ps, |a, b| in_floats(a, b, |a, b| a * b);
    }

    unary! {
        abs: _mm256_abs_epi32, |a| (a as i32).unsigned_abs();
        nearest_floats: _mm256_cvtepi32_ps, |a| (a as i32 as f32).to_bits();
        /// Hosts differ in what they make of a float that is too large.
        whole_parts: _mm256_cvttps_epi32, |a| f32::from_bits(a) as i32 as u32;
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        if_avx2!(_mm256_testz_si256(transmute(self.words), transmute(self.words)) != 0);
        self.words == [0; 8]
    }

    /// Of a tile whose eight lines have four words each: the first word of every line, then the second, and so on.
    #[inline(always)]
    pub fn across(host: H, tile: &Row) -> [Self; 4] {
        if_avx2!({
            let lines: [__m128i; 8] = transmute(tile.0);
            let [a, b] = [_mm256_set_m128i(lines[4], lines[0]), _mm256_set_m128i(lines[5], lines[1])];
            let [c, d] = [_mm256_set_m128i(lines[6], lines[2]), _mm256_set_m128i(lines[7], lines[3])];
            let [first, second] = [_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d)];
            let [third, fourth] = [_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d)];
            [
                Eight::new(host, transmute(_mm256_unpacklo_epi64(first, second))),
                Eight::new(host, transmute(_mm256_unpackhi_epi64(first, second))),
                Eight::new(host, transmute(_mm256_unpacklo_epi64(third, fourth))),
                Eight::new(host, transmute(_mm256_unpackhi_epi64(third, fourth))),
            ]
        });
        from_fn(|word| Eight::new(host, from_fn(|line| tile.0[4 * line + word])))
    }

    /// The low halves of the words, and then the high ones.
    #[inline(always)]
    pub fn sorted_halves(self) -> Self {
        if_avx2!({
            let order =
                _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
            let sorted = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_shuffle_epi8(transmute(self.words), order));
            Eight::new(self.host, transmute(sorted))
        });
        let half = |at: usize| self.words[at % 8] >> (at / 8 * 16) & 0xffff;
        Eight::new(self.host, from_fn(|word| half(2 * word) | half(2 * word + 1) << 16))
    }
}

/// Of a tile with eight lines of eight half-words.
#[inline(always)]
pub fn transposed<H: Host>(host: H, tile: &Row) -> Row {
    let [a, b, c, d] = Eight::across(host, tile);
    let mut transposed = Row::default();
    let parts = [a.sorted_halves().words, b.sorted_halves().words, c.sorted_halves().words, d.sorted_halves().words];
    transposed.0.copy_from_slice(parts.as_flattened());
    transposed
}
