//! Vectorised operations for `f16` and `bf16` when they round to nearest, by way of the host's `f32`.

use warpsmith_base::float::Format;

use crate::arithmetic::single::{odd_fma, truncated};
use crate::decode::build::{map1, map2, map3};
use crate::operand::{Destination, Slot};
use crate::program::Operation;

const NAN: u32 = 0x7fff;

/// Exact. Only the low 16 bits count.
#[inline(always)]
fn from_f16(bits: u32) -> f32 {
    let shifted = (bits & 0x7fff) << 13;
    // A subnormal is made normal by adding the smallest normal, which is then taken away again.
    let magnitude = match bits & 0x7c00 {
        0 => (f32::from_bits(shifted + (113 << 23)) - f32::from_bits(113 << 23)).to_bits(),
        0x7c00 => shifted | 0xff << 23,
        _ => shifted + (112 << 23),
    };
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

#[inline(always)]
fn to_f16(value: f32) -> u32 {
    let bits = value.abs().to_bits();
    // The last place of 0.5 is that of a subnormal, so the host's addition does the rounding.
    let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = (bits.wrapping_sub(112 << 23).wrapping_add(0xfff + (bits >> 13 & 1)) >> 13).min(0x7c00);
    let magnitude = if bits < 113 << 23 { subnormal } else { normal };
    if value.is_nan() { NAN } else { magnitude | value.to_bits() >> 16 & 0x8000 }
}

#[inline(always)]
fn from_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

#[inline(always)]
fn to_bf16(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() { NAN } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16 }
}

/// `a * b + c`, with its last bit set if it is inexact, so that it can be rounded again.
#[inline(always)]
fn fma(a: f32, b: f32, c: f32) -> f32 {
    let (cut, is_inexact) = truncated(odd_fma(a.into(), b.into(), c.into()));
    f32::from_bits(cut.to_bits() | u32::from(is_inexact))
}

/// An `f32` has more than twice the digits, so rounding a sum or a product twice does no harm.
pub fn arithmetic(name: &str, format: Format, destination: Destination, [a, b, c]: [Slot; 3]) -> Option<Operation> {
    macro_rules! both {
        ($map:ident, [$($source:ident),+], $from:ident, $to:ident, $result:expr) => {
            $map(destination, [$($source),+], #[inline(always)] |$($source: u32),+| {
                let low = { $(let $source = $from($source);)+ $to($result) };
                let high = { $(let $source = $from($source >> 16);)+ $to($result) };
                high << 16 | low
            })
        };
    }
    // For a single value, the upper half is worked out too, and ignored.
    Some(match (name, format) {
        ("add", Format::F16) => both!(map2, [a, b], from_f16, to_f16, a + b),
        ("sub", Format::F16) => both!(map2, [a, b], from_f16, to_f16, a - b),
        ("mul", Format::F16) => both!(map2, [a, b], from_f16, to_f16, a * b),
        ("fma", Format::F16) => both!(map3, [a, b, c], from_f16, to_f16, fma(a, b, c)),
        ("add", Format::BF16) => both!(map2, [a, b], from_bf16, to_bf16, a + b),
        ("sub", Format::BF16) => both!(map2, [a, b], from_bf16, to_bf16, a - b),
        ("mul", Format::BF16) => both!(map2, [a, b], from_bf16, to_bf16, a * b),
        ("fma", Format::BF16) => both!(map3, [a, b, c], from_bf16, to_bf16, fma(a, b, c)),
        _ => return None,
    })
}

pub fn conversion(to: Format, from: Format, destination: Destination, source: Slot) -> Option<Operation> {
    Some(match (to, from) {
        (Format::F32, Format::F16) => map1(destination, [source], from_f16),
        (Format::F32, Format::BF16) => map1(destination, [source], |bits: u32| bits << 16),
        (Format::F16, Format::F32) => map1(destination, [source], to_f16),
        (Format::BF16, Format::F32) => map1(destination, [source], to_bf16),
        _ => return None,
    })
}

/// Two `f32` to a pair, the first to its upper half.
pub fn pair(to: Format, destination: Destination, sources: [Slot; 2]) -> Option<Operation> {
    Some(match to {
        Format::F16 => map2(destination, sources, |high, low| to_f16(high) << 16 | to_f16(low)),
        Format::BF16 => map2(destination, sources, |high, low| to_bf16(high) << 16 | to_bf16(low)),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use warpsmith_base::float::Rounding::NearestEven;

    use super::*;
    use crate::arithmetic::float::Modes;

    #[test]
    fn the_short_ways_agree_with_the_long_one() {
        let f16 = Format::F16;
        let mut random = fastrand::Rng::with_seed(1);
        let settled = |format, bits| Modes::plain(format).output(bits) as u32;
        for a in 0..=0xffff {
            let widened = settled(Format::F32, f16.convert(a.into(), Format::F32, NearestEven));
            assert_eq!(settled(Format::F32, from_f16(a).to_bits().into()), widened);
            for single in [0, 0x1000, 0x8000, random.u32(..=0xffff)].map(|low| a << 16 | low) {
                let narrowed = |to| settled(to, Format::F32.convert(single.into(), to, NearestEven));
                assert_eq!([to_f16, to_bf16].map(|to| to(f32::from_bits(single))), [f16, Format::BF16].map(narrowed));
            }
            // One and a half times an odd number is a tie, which the smallest addend decides.
            for [b, c] in [[0x3e00, 1], [0x3e00, 0x8001], [0; 2].map(|_| random.u32(..=0xffff))] {
                assert_eq!(
                    to_f16(fma(from_f16(a), from_f16(b), from_f16(c))),
                    settled(f16, f16.fma(a.into(), b.into(), c.into(), NearestEven))
                );
            }
        }
    }
}
