//! Reads and writes packed elements for all the lanes at once. What is unusual is left to the way for one lane.

use warpsmith_base::float::Format;
use warpsmith_device::Vectors;
use warpsmith_device::floats::{low_word, power_of_two, rounder, splitter};

use super::{element, set_element};
use crate::arithmetic::element::Element;
use crate::program::matrix::Packed;
use crate::program::vector::Place;
use crate::row::{HALF, RowId};
use crate::wave::Wave;

const SIGN: u32 = 1 << 31;

/// Gives the register of an element and its first bit there, if it lies in one.
#[inline(always)]
fn words_of(packed: &Packed) -> impl Fn(usize) -> Option<(RowId, usize)> {
    let bits = packed.element.bits();
    #[inline(always)]
    move |item| {
        let Place::Row(first) = packed.place else { return None };
        let start = packed.start + item * packed.stride;
        (start % 32 + bits <= 32).then_some((first + start / 32, start % 32))
    }
}

/// The first element of every lane, then the second, and so on.
pub fn read_all(packed: &Packed, items: usize, wave: &Wave, values: &mut Vec<f64>, vectors: Vectors) {
    values.resize(items * wave.lanes(), 0.0);
    macro_rules! read {
        ($is_float:literal, |$bits:ident| $word:expr) => {
            vectors.run(
                #[inline(always)]
                |_| {
                    read_with::<$is_float>(
                        packed,
                        wave,
                        values,
                        #[inline(always)]
                        |$bits| $word,
                    )
                },
            )
        };
    }
    match packed.element {
        Element::Float(Format::F32) => read!(true, |bits| bits),
        Element::Float(Format::BF16) => read!(true, |bits| bits << 16),
        Element::Xf32 => read!(true, |bits| bits & !0x1fff),
        Element::Float(Format::F64) | Element::Integer { is_signed: false, bits: 32.. } => {
            (0..).zip(values.chunks_mut(wave.lanes())).for_each(|(item, values)| read_each(packed, wave, item, values))
        }
        Element::Float(format) => {
            let split = splitter(format);
            read!(true, |bits| (split(bits).0 * f32::from_bits(((split(bits).1 + 127) as u32) << 23)).to_bits())
        }
        Element::Fnuz(format) => {
            let fraction_bits = format.fraction_bits();
            let last_place = power_of_two(-((format.one() >> fraction_bits) as i32) - 1 - fraction_bits as i32) as f32;
            read!(true, |bits| {
                let field = ((bits & 0x7f) >> fraction_bits).max(1);
                let significand = ((bits & 0x7f) - ((field - 1) << fraction_bits)) as i32 as f32;
                let value = significand * f32::from_bits((last_place.to_bits() + (field << 23)) | bits << 24 & SIGN);
                if bits & 0xff == 0x80 { f32::NAN } else { value }.to_bits()
            })
        }
        Element::Integer { is_signed, bits: width } => {
            let field = if is_signed { u32::MAX } else { (1 << width) - 1 };
            read!(false, |bits| ((bits << (32 - width)) as i32 >> (32 - width)) as u32 & field)
        }
    }
}

/// `widen` makes an `f32` or an `i32` of the low bits of a word.
#[inline(always)]
fn read_with<const IS_FLOAT: bool>(packed: &Packed, wave: &Wave, values: &mut [f64], widen: impl Fn(u32) -> u32) {
    let word_of = words_of(packed);
    let kept = if packed.takes_magnitude { !SIGN } else { u32::MAX };
    for (item, values) in values.chunks_mut(wave.lanes()).enumerate() {
        let is_edited = packed.takes_magnitude || packed.negates[item % 2];
        let Some((row, shift)) = word_of(item).filter(|_| IS_FLOAT || !is_edited) else {
            read_each(packed, wave, item, values);
            continue;
        };
        let flipped = if packed.negates[item % 2] { SIGN } else { 0 };
        let mut largest = 0;
        for (values, words) in values.as_chunks_mut::<HALF>().0.iter_mut().zip(&wave.rows[row].0) {
            let mut widened = [0; HALF];
            for lane in 0..HALF {
                widened[lane] = widen(words[lane] >> shift) & kept ^ flipped;
                largest = largest.max(widened[lane] & !SIGN);
            }
            for lane in 0..HALF {
                values[lane] =
                    if IS_FLOAT { f32::from_bits(widened[lane]).into() } else { (widened[lane] as i32).into() };
            }
        }
        // A NaN's payload counts.
        if IS_FLOAT && f32::from_bits(largest).is_nan() {
            read_each(packed, wave, item, values);
        }
    }
}

#[inline(never)]
fn read_each(packed: &Packed, wave: &Wave, item: usize, values: &mut [f64]) {
    match packed.place {
        Place::Scalar(_) => values.fill(element(packed, wave, 0, item)),
        Place::Row(_) => (0..).zip(values).for_each(|(lane, value)| *value = element(packed, wave, lane, item)),
    }
}

/// Each value becomes the nearest element. What is too large for an integer wraps, unless it `saturates`.
pub fn write_all(packed: &Packed, saturates: bool, values: &[f64], wave: &mut Wave, vectors: Vectors) {
    macro_rules! write {
        ($nearest:expr) => {
            vectors.run(
                #[inline(always)]
                |_| write_with(packed, saturates, values, wave, $nearest),
            )
        };
    }
    match (packed.element, saturates) {
        (Element::Float(Format::F32), false) => write!(|value| (value as f32).to_bits()),
        (Element::Float(format @ (Format::F16 | Format::BF16)), false) => write!(rounder(format)),
        (Element::Integer { is_signed: true, bits: 32 }, false) => write!(low_word),
        (Element::Integer { is_signed: true, bits: 32 }, true) => {
            write!(|value| low_word(value.clamp(i32::MIN.into(), i32::MAX.into())))
        }
        _ => (0..)
            .zip(values.chunks(wave.lanes()))
            .for_each(|(item, values)| write_each(packed, saturates, values, wave, item)),
    }
}

/// `nearest` need not know about NaNs.
#[inline(always)]
fn write_with(packed: &Packed, saturates: bool, values: &[f64], wave: &mut Wave, nearest: impl Fn(f64) -> u32) {
    let word_of = words_of(packed);
    let field = u32::MAX >> (32 - packed.element.bits());
    for (item, values) in values.chunks(wave.lanes()).enumerate() {
        let Some((row, shift)) = word_of(item) else { continue };
        let mut nans = 0_u64;
        for (word, value) in wave.rows[row].lanes_mut().iter_mut().zip(values) {
            nans += u64::from(value.is_nan());
            *word = *word & !(field << shift) | nearest(*value) << shift;
        }
        if nans != 0 {
            write_each(packed, saturates, values, wave, item);
        }
    }
}

#[inline(never)]
fn write_each(packed: &Packed, saturates: bool, values: &[f64], wave: &mut Wave, item: usize) {
    for (lane, value) in values.iter().enumerate() {
        set_element(packed, wave, lane, item, packed.element.nearest(*value, saturates));
    }
}

#[cfg(test)]
mod tests {
    use warpsmith_base::float::Format::{BF16, E2M1, E2M3, E4M3, E5M2, F16, F32, F64};

    use super::*;
    use crate::row::Row;

    #[test]
    fn all_the_lanes_get_what_each_would_alone() {
        let mut random = fastrand::Rng::with_seed(21);
        let integers = [(true, 4), (false, 4), (true, 8), (false, 8), (true, 32)];
        let mut elements = vec![Element::Xf32, Element::Fnuz(E4M3), Element::Fnuz(E5M2)];
        elements.extend([E2M1, E2M3, E4M3, E5M2, F16, BF16, F32, F64].map(Element::Float));
        elements.extend(integers.map(|(is_signed, bits)| Element::Integer { is_signed, bits }));
        for (round, ty) in elements.into_iter().cycle().take(4000).enumerate() {
            let mut waves = [0; 2].map(|_| Wave::new(0, 16, 32 << (round % 3 % 2)));
            // Few bits make subnormals and zeros, and let whole registers do without NaNs.
            let bits = [u32::MAX, 0xbfbf_bfbf, 0x8387_8387][random.usize(..3)];
            waves[0].rows.fill_with(|| Row::from_fn(|_| random.u32(..) & bits));
            waves[1].rows = waves[0].rows.clone();
            let negates = [random.bool(), random.bool()];
            let packed = Packed { negates, takes_magnitude: random.bool(), ..Packed::new(Place::Row(0), ty) };
            let mut items = Vec::new();
            read_all(&packed, 8, &waves[0], &mut items, Vectors::detect());
            let is_integer = matches!(ty, Element::Integer { .. });
            let saturates = is_integer && random.bool();
            for (item, values) in items.chunks_mut(waves[0].lanes()).enumerate() {
                for (lane, value) in values.iter_mut().enumerate() {
                    assert_eq!(value.to_bits(), element(&packed, &waves[0], lane, item).to_bits(), "round {round}");
                    *value *= if is_integer { 3.0 } else { 2.0 * random.f64() };
                    set_element(&packed, &mut waves[1], lane, item, ty.nearest(*value, saturates));
                }
            }
            write_all(&packed, saturates, &items, &mut waves[0], Vectors::detect());
            assert!(waves[0].rows.iter().map(Row::lanes).eq(waves[1].rows.iter().map(Row::lanes)), "round {round}");
        }
    }
}
