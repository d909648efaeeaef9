//! Vector instructions that convert a value, or two into one word.

use warpsmith_base::float::Format::{BF16, F16, F32, F64};
use warpsmith_base::float::Rounding;

use super::Variant;
use super::element::Element;
use super::float::trimmed;
use super::integer::Integer;
use super::lanewise::{Circumstances, Function, unary};
use crate::mode::Mode;

type Conversion = Box<dyn Fn(u64, Circumstances) -> u64 + Send + Sync>;

pub fn named(name: &str, variant: Variant) -> Option<Function> {
    if let Some(function) = irregular(name) {
        return Some(function);
    }
    let (rest, from) = name.strip_prefix("cvt_")?.rsplit_once('_')?;
    let (manner, to) = rest.rsplit_once('_').unwrap_or(("", rest));
    let element = |name| Element::named(name, variant, false);
    if manner == "sr" {
        let to = element(to)?;
        return Some(Function::of_lane(move |[a, random, _], at| {
            to.stochastic(F32.to_f64(a), random_fraction(random as u32, to), at.mode.has(Mode::SATURATES))
        }));
    }
    let (is_pair, manner) = match manner.strip_prefix("pk") {
        Some(manner) => (true, manner.trim_start_matches('_')),
        None => (false, manner),
    };
    let [from, to] = [element(from)?, element(to)?];
    let convert = conversion(from, to, manner)?;
    let place = move |bits: u64, index: usize| (bits & u64::MAX >> (64 - to.bits())) << (index * to.bits());
    Some(match is_pair {
        true if from.bits() == 8 => {
            Function::of_lane(move |[a, ..], at| place(convert(a, at), 0) | place(convert(a >> 8, at), 1))
        }
        true => Function::of_lane(move |[a, b, _], at| place(convert(a, at), 0) | place(convert(b, at), 1)),
        false => Function::of_lane(move |[a, ..], at| convert(a, at)).or_quickly(quick(name)),
    })
}

/// A 16-bit result takes the low bits of a random word that its source has to spare, and a narrower one the high bits.
pub fn random_fraction(random: u32, to: Element) -> f64 {
    let spare = F32.fraction_bits() - to.fraction_bits();
    let bits = if to.bits() == 16 { random % (1 << spare) } else { random >> (32 - spare) };
    f64::from(bits) / f64::from(1 << spare)
}

fn quick(name: &str) -> Option<Function> {
    Some(match name {
        "cvt_f32_i32" => unary(|a: i32| a as f32),
        "cvt_f32_u32" => unary(|a: u32| a as f32),
        "cvt_i32_f32" => unary(|a: f32| a as i32),
        "cvt_u32_f32" => unary(|a: f32| a as u32),
        "cvt_f64_f32" => unary(|a: f32| f64::from(a)),
        "cvt_f32_f64" => unary(|a: f64| a as f32),
        "cvt_f64_i32" => unary(|a: i32| f64::from(a)),
        _ => return None,
    })
}

fn conversion(from: Element, to: Element, manner: &str) -> Option<Conversion> {
    use Element::{Float, Fnuz};
    let whole = |is_signed, bits: u8| Integer { is_signed, bits: bits.into() };
    Some(match (from, to, manner) {
        (Float(from), Float(F16), "rtz") => Box::new(move |a, _| from.convert(a, F16, Rounding::Zero)),
        (Float(from), Float(BF16), "") => Box::new(move |a, _| from.convert(a, BF16, Rounding::NearestEven)),
        (Float(from), Float(to @ (F16 | F32 | F64)), "") => {
            Box::new(move |a, at| from.convert(trimmed(from, a), to, at.mode.rounding(to)))
        }
        (_, Float(_) | Fnuz(_), "") if to.bits() == 8 || matches!(from, Fnuz(_)) => {
            Box::new(move |a, at| to.nearest(from.value(a), to.bits() == 8 && at.mode.has(Mode::SATURATES)))
        }
        (Element::Integer { is_signed, bits }, Float(to), "") => {
            Box::new(move |a, at| to.from_signed(whole(is_signed, bits).read(a).into(), at.rounding))
        }
        (_, Element::Integer { is_signed, bits }, _) => {
            let largest = whole(is_signed, bits).saturate(i128::MAX) as f64;
            let least = if is_signed { -1.0 } else { 0.0 };
            match manner {
                "" => Box::new(move |a, _| to.nearest(from.value(a), true)),
                "flr" | "floor" => Box::new(move |a, _| to.nearest(from.value(a).floor(), true)),
                "rpi" | "nearest" => Box::new(move |a, _| to.nearest((from.value(a) + 0.5).floor(), true)),
                "norm" => Box::new(move |a, _| {
                    to.nearest((from.value(a).clamp(least, 1.0) * largest).round_ties_even(), true)
                }),
                _ => return None,
            }
        }
        _ => return None,
    })
}

fn irregular(name: &str) -> Option<Function> {
    fn byte_of(float: u32) -> u32 {
        u32::from(f32::from_bits(float).round_ties_even() as u8)
    }
    Some(match name {
        "cvt_off_f32_i4" => unary(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        "cvt_hi_f32_f16" => Function::of_lane(|[a, ..], at| F16.convert(a >> 16, F32, at.rounding)).flushing(false),
        "cvt_pk_u8_f32" | "cvt_pkaccum_u8_f32" => {
            Function::of_words(|a, byte, old| old & !(0xff << (8 * (byte & 3))) | byte_of(a) << (8 * (byte & 3)))
        }
        "sat_pk_u8_i16" => {
            unary(|a: u32| u16::from_le_bytes([a as i16, (a >> 16) as i16].map(|it| it.clamp(0, 255) as u8)))
        }
        "ashr_pk_i8_i32" => Function::of_words(|a, b, count| shift_to_bytes([a, b], count, -128)),
        "ashr_pk_u8_i32" => Function::of_words(|a, b, count| shift_to_bytes([a, b], count, 0)),
        _ => {
            let byte: u32 = name.strip_prefix("cvt_f32_ubyte")?.parse().ok()?;
            unary(move |a: u32| f32::from((a >> (8 * byte)) as u8))
        }
    })
}

fn shift_to_bytes(words: [u32; 2], count: u32, least: i32) -> u32 {
    u16::from_le_bytes(words.map(|word| (word as i32).wrapping_shr(count).clamp(least, least + 255) as u8)).into()
}
