//! The matrices A and B of a product, decoded once for all their uses.
//!
//! Both are made of lines along K, which are A's rows and B's columns. Eight lines are kept side by side, with two elements
//! of each at a time.

use std::ops::Range;

use warpsmith_base::float::Format;

use super::eight::{Eight, Host, Operand, Portable};
use crate::arithmetic::coding::{Coding, FloatCoding, least_field};
use crate::arithmetic::narrow::{ScaleFormat, power_of_two};
use crate::row::Row;

/// How many lines are kept side by side.
pub const LINES: usize = 8;
pub const SIGN: u32 = 1 << 31;
/// Each exponent is kept with this added. A zero has 0, so that it has no effect on how the other terms are aligned.
pub const BIAS: u32 = 1000;
/// In place of an exponent, for an element that a sparse A leaves out. Unlike a zero, it makes no NaN with an infinity.
const ABSENT: u16 = u16::MAX;
/// Added to the exponent of a float that is no finite `f32`, and whose value is then only its significand.
const UNUSUAL: u16 = 1 << 13;
/// An `f32` holds any element times a power of two up to this, or down to its reciprocal.
const USUAL_SCALES: i32 = 64;

/// Two neighbouring elements of each of some lines.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Pairs {
    /// The bits of an `f32`, for a float.
    pub values: [[u32; LINES]; 2],
    /// The first element's is in the low half. It is an integer's value, and a float's exponent: that of its encoding,
    /// which for a subnormal is that of the smallest normal.
    pub halves: [u32; LINES],
}

#[derive(Clone, Default)]
pub struct Factor {
    /// All those of the first lines, then those of the next. Any beyond `count` are left over from an earlier matrix.
    room: Vec<Pairs>,
    count: usize,
    /// How many pairs a line has.
    depth: usize,
    is_float: bool,
    is_scaled: bool,
}

/// Some lines of a factor.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    pub pairs: &'a [Pairs],
    pub depth: usize,
    /// Whether a float may be below 3 times its power of two, and not only below twice that.
    pub is_scaled: bool,
}

impl Coding {
    #[inline(always)]
    fn decode_tile<H: Host>(self, host: H, tile: &Row, pairs: &mut [Pairs], largest: &mut Eight<H>) {
        let words = Eight::across(host, tile);
        if self.slot == 32 {
            pairs[0] = self.decode([words[0], words[1]], largest);
            pairs[1] = self.decode([words[2], words[3]], largest);
            return;
        }
        let per_word = pairs.len() / 4;
        for (index, word) in words.iter().enumerate() {
            for pair in 0..per_word {
                let second = word.shifted_up(32 - 2 * (pair as u32 + 1) * self.slot);
                pairs[index * per_word + pair] = self.decode([second.shifted_up(self.slot), second], largest);
            }
        }
    }

    /// Takes each element with the top of its slot at the top of a word. Raises `largest` to the magnitudes of floats.
    #[inline(always)]
    fn decode<H: Host>(self, [first, second]: [Eight<H>; 2], largest: &mut Eight<H>) -> Pairs {
        let [first, second] = [first.shifted_up(self.padding), second.shifted_up(self.padding)];
        let Some(float) = self.float else {
            let halves = self.integer(first).and(0xffff).or(self.integer(second).shifted_up(16));
            return Pairs { values: [[0; LINES]; 2], halves: halves.words };
        };
        let [low, high] = [self.magnitude(float, first), self.magnitude(float, second)];
        *largest = largest.max(low.max(high));
        Pairs {
            values: [low.or(first.and(SIGN)).words, high.or(second.and(SIGN)).words],
            halves: float.exponent(low).or(float.exponent(high).shifted_up(16)).words,
        }
    }

    #[inline(always)]
    fn integer<H: Host>(self, top: Eight<H>) -> Eight<H> {
        if self.is_signed { top.shifted_down_signed(32 - self.bits) } else { top.shifted_down(32 - self.bits) }
    }

    /// As an `f32`. A narrow format's infinity and NaNs come out as numbers beyond its largest.
    #[inline(always)]
    fn magnitude<H: Host>(self, FloatCoding { exponent_bits, .. }: FloatCoding, top: Eight<H>) -> Eight<H> {
        let magnitude = top.and(u32::MAX << (32 - self.bits) & !SIGN);
        if exponent_bits == 8 {
            return magnitude;
        }
        let normal = magnitude.shifted_down(8 - exponent_bits).plus((least_field(exponent_bits) - 1) << 23);
        // A subnormal has been given a leading one and too low an exponent. This undoes both, and is more than any normal.
        normal.min(normal.plus(1 << 23).minus_floats(least_field(exponent_bits) << 23))
    }
}

impl FloatCoding {
    #[inline(always)]
    fn exponent<H: Host>(self, magnitude: Eight<H>) -> Eight<H> {
        magnitude.equals(0).clearing(magnitude.shifted_down(23).max(self.least_field).plus(BIAS - 127))
    }
}

impl Pairs {
    const ZEROS: Pairs = Pairs { values: [[0; LINES]; 2], halves: [0; LINES] };

    /// The value and the half of a line's first or second element.
    #[inline(always)]
    fn get(&self, line: usize, which: usize) -> (f32, u16) {
        (f32::from_bits(self.values[which][line]), (self.halves[line] >> (16 * which)) as u16)
    }

    #[inline(always)]
    fn set(&mut self, line: usize, which: usize, (value, half): (f32, u16)) {
        self.values[which][line] = value.to_bits();
        self.halves[line] = self.halves[line] & 0xffff_0000 >> (16 * which) | u32::from(half) << (16 * which);
    }

    /// The exact value of a float, and its exponent, unless it is absent.
    #[inline(always)]
    pub fn float(&self, line: usize, which: usize) -> Option<(f64, i32)> {
        let (value, half) = self.get(line, which);
        let exponent = i32::from(half % UNUSUAL) - BIAS as i32;
        match half {
            ABSENT => None,
            UNUSUAL.. => Some((f64::from(value) * power_of_two(exponent), exponent)),
            _ => Some((value.into(), exponent)),
        }
    }
}

impl Factor {
    /// It has no lines yet. Each will have so many elements.
    #[inline(always)]
    pub fn new(depth: usize) -> Factor {
        Factor { depth: depth / 2, ..Factor::default() }
    }

    /// As `new`, keeping its room.
    #[inline(always)]
    pub fn restart(&mut self, depth: usize) {
        *self = Factor { room: std::mem::take(&mut self.room), ..Factor::new(depth) };
    }

    fn pairs(&mut self) -> &mut [Pairs] {
        &mut self.room[..self.count]
    }

    /// Gives so many more pairs, which the caller has to fill.
    #[inline(always)]
    fn extend(&mut self, more: usize) -> &mut [Pairs] {
        let start = self.count;
        self.count += more;
        if self.room.len() < self.count {
            self.room.resize(self.count, Pairs::ZEROS);
        }
        &mut self.room[start..self.count]
    }

    /// Adds lines. A tile has 16 bytes of each of eight, and is followed by the rest of the same ones.
    #[inline(always)]
    pub fn add_tiles<'a, H: Host>(&mut self, host: H, coding: Coding, tiles: impl ExactSizeIterator<Item = &'a Row>) {
        let mut largest = 0.spread(host);
        macro_rules! add_all {
            ($coding:expr) => {{
                let coding = $coding;
                let count = 64 >> coding.slot.ilog2();
                let pairs = self.extend(count * tiles.len());
                for (index, tile) in tiles.enumerate() {
                    coding.decode_tile(host, tile, &mut pairs[index * count..][..count], &mut largest);
                }
            }};
        }
        // The commonest types get loops of their own, in which they are constants.
        match coding.float.map(|float| float.format) {
            Some(Format::F16) => add_all!(const { Coding::of_floats(Format::F16, 16) }),
            Some(Format::BF16) => add_all!(const { Coding::of_floats(Format::BF16, 16) }),
            Some(Format::TF32) => add_all!(const { Coding::of_floats(Format::TF32, 32) }),
            None if coding.slot == 8 => add_all!(Coding { slot: 8, padding: 0, bits: 8, float: None, ..coding }),
            _ => add_all!(coding),
        }
        self.finish(coding, largest);
    }

    /// Adds so many lines, however their elements lie. `element` takes a line and a place in it.
    pub fn add_elements(&mut self, coding: Coding, lines: usize, element: impl Fn(usize, usize) -> u32) {
        let mut largest = 0.spread(Portable);
        for first in (0..lines).step_by(LINES) {
            for pair in 0..self.depth {
                let slots = |k| std::array::from_fn(|line| element(first + line, k) << (32 - coding.slot));
                let words = [2 * pair, 2 * pair + 1].map(|k| Eight::new(Portable, slots(k)));
                self.extend(1)[0] = coding.decode(words, &mut largest);
            }
        }
        self.finish(coding, largest);
    }

    #[inline(always)]
    fn finish<H: Host>(&mut self, coding: Coding, largest: Eight<H>) {
        self.is_float = coding.float.is_some();
        if let Some(float) = coding.float
            && !largest.min(float.beyond_numbers - 1).xor(largest).is_zero()
        {
            self.mark_infinities_and_nans(float);
        }
    }

    #[cold]
    fn mark_infinities_and_nans(&mut self, FloatCoding { format, beyond_numbers: beyond, .. }: FloatCoding) {
        for pairs in self.pairs() {
            for (line, which) in places() {
                let (value, _) = pairs.get(line, which);
                let magnitude = value.abs().to_bits();
                if magnitude >= beyond {
                    let is_infinite =
                        value.is_infinite() || magnitude == beyond && format.is_infinite(format.infinity());
                    let special = if is_infinite { f32::INFINITY.copysign(value) } else { f32::NAN };
                    pairs.set(line, which, (special, UNUSUAL + BIAS as u16));
                }
            }
        }
    }

    #[inline(always)]
    pub fn lines(&self, lines: Range<usize>) -> Lines<'_> {
        let pairs = &self.room[..self.count][lines.start / LINES * self.depth..lines.end / LINES * self.depth];
        Lines { pairs, depth: self.depth, is_scaled: self.is_scaled }
    }

    pub fn negate(&mut self) {
        self.pairs().iter_mut().flat_map(|pairs| pairs.values.as_flattened_mut()).for_each(|value| *value ^= SIGN);
    }

    pub fn clear_line(&mut self, line: usize) {
        for pairs in &mut self.room[line / LINES * self.depth..][..self.depth] {
            (0..2).for_each(|which| pairs.set(line % LINES, which, (0.0, 0)));
        }
    }

    /// Divides each line into so many blocks, and multiplies the elements by the scale that their line and block have.
    pub fn scale(&mut self, format: ScaleFormat, blocks: usize, scale: impl Fn(usize, usize) -> u8) {
        self.is_scaled = true;
        for (index, block) in self.room[..self.count].chunks_mut(self.depth / blocks).enumerate() {
            for line in 0..LINES {
                let bits = scale(index / blocks * LINES + line, index % blocks);
                let factor = format.value(bits);
                let exponent = format.exponent(bits);
                let is_usual = factor > 0.0 && exponent.abs() <= USUAL_SCALES;
                for pairs in &mut *block {
                    for which in 0..2 {
                        let scaled = match pairs.get(line, which) {
                            (value, half @ 1..UNUSUAL) if is_usual => {
                                (value * factor as f32, half.wrapping_add_signed(exponent as i16))
                            }
                            _ => scaled_exactly(pairs.float(line, which), factor, exponent),
                        };
                        pairs.set(line, which, scaled);
                    }
                }
            }
        }
    }

    /// Spreads a sparse A, whose elements took so many bits, over its full width. For each row and each group of its
    /// columns, `choice` gives four bits that say which two of four units are not zero.
    pub fn expanded(&self, bits: u32, choice: impl Fn(usize, usize) -> u32) -> Factor {
        let absent = Pairs { halves: [if self.is_float { u32::MAX } else { 0 }; LINES], ..Pairs::ZEROS };
        let count = 2 * self.count;
        let mut full = Factor { room: vec![absent; count], count, depth: 2 * self.depth, ..*self };
        // A unit is one element, but a pair of 4-bit ones, and half of a 32-bit one.
        let width = sparse_group_width(bits);
        let halvings = u32::from(bits == 4);
        let bands = self.room.chunks(self.depth).zip(full.room.chunks_mut(full.depth));
        for (band, (packed, full)) in bands.enumerate() {
            for line in 0..LINES {
                for group in 0..4 * self.depth / width {
                    let choice = choice(band * LINES + line, group) as usize;
                    for at in 0..width / 2 {
                        let chosen = choice >> (2 * (at >> halvings)) & 3;
                        let from = group * width / 2 + at;
                        let within =
                            if bits == 32 { chosen / 2 } else { (chosen << halvings) + (at & halvings as usize) };
                        let to = group * width + within;
                        full[to / 2].set(line, to % 2, packed[from / 2].get(line, from % 2));
                    }
                }
            }
        }
        full
    }
}

/// Each line, with each of its two elements.
fn places() -> impl Iterator<Item = (usize, usize)> {
    (0..2 * LINES).map(|place| (place / 2, place % 2))
}

/// A float of any kind times a scale of any kind, as `Pairs` keep it.
#[inline(always)]
fn scaled_exactly(float: Option<(f64, i32)>, factor: f64, of_factor: i32) -> (f32, u16) {
    let Some((value, exponent)) = float else { return (0.0, ABSENT) };
    match value * factor {
        0.0 => (0.0, 0),
        scaled if scaled.is_finite() => {
            let exponent = exponent + of_factor;
            ((scaled / power_of_two(exponent)) as f32, UNUSUAL + (exponent + BIAS as i32) as u16)
        }
        scaled => (scaled as f32, UNUSUAL + BIAS as u16),
    }
}

/// How many columns of a sparse A share four bits of metadata.
pub fn sparse_group_width(bits: u32) -> usize {
    match bits {
        4 => 8,
        32 => 2,
        _ => 4,
    }
}
