//! The steps of an exact division, and the reduction of a large angle.
//!
//! A division scales its operands so that no step meets a denormal, refines a reciprocal, scales the quotient back in
//! its last multiply-add, and then mends the special cases. The manuals' pseudocode has the wrong powers of two for
//! scaling back, and for a denominator that is scaled down. These are the ones with which every quotient is exact.

use warpsmith_base::float::Format::{self, F32, F64};
use warpsmith_base::float::Rounding;

use super::Variant;
use super::float::{format_named, of_floats, scale, trimmed};
use super::lanewise::{Function, ternary};

/// The bits of 2/π after the point.
const TWO_OVER_PI: [u64; 19] = [
    0xA2F9836E4E441529,
    0xFC2757D1F534DDC0,
    0xDB6295993C439041,
    0xFE5163ABDEBBC561,
    0xB7246E3A424DD2E0,
    0x06492EEA09D1921C,
    0xFE1DEB1CB129A73E,
    0xE88235F52EBB4484,
    0xE99C7026B45F7E41,
    0x3991D639835339F4,
    0x9C845F8BBDF9283B,
    0x1FF897FFDE05980F,
    0xEF2F118B5A0A6D1F,
    0x6D367ECF27CB09B7,
    0x4F463F669E5FEA2D,
    0x7527BAC7EBE5F17B,
    0x3D0739F78A5292EA,
    0x6BFB5FB11F8D5D08,
    0x56033046FC7B6BAB,
];

pub fn named(name: &str, _: Variant) -> Option<Function> {
    let (operation, format) = name.rsplit_once('_')?;
    let format = format_named(format)?;
    Some(match operation {
        "div_scale" if format == F32 => ternary(|a: u32, b: u32, c: u32| {
            let (scaled, flag) = scale_operand(F32, [a, b, c].map(u64::from));
            (scaled as u32, flag)
        }),
        "div_scale" => ternary(|a, b, c| scale_operand(F64, [a, b, c])),
        "div_fmas" => Function::of_lane(move |sources, at| {
            let [a, b, c] = sources.map(|bits| trimmed(format, bits));
            if at.flag { scale_back(format, [a, b, c], at.rounding) } else { format.fma(a, b, c, at.rounding) }
        }),
        "div_fixup" | "div_fixup_legacy" => of_floats(format, mend),
        "trig_preop" => Function::of_lane(|[angle, segment, _], _| segment_of_two_over_pi(angle, segment as i32 & 31)),
        _ => return None,
    })
}

/// As it is stored.
fn exponent(format: Format, a: u64) -> i32 {
    (format.abs(a) >> format.fraction_bits()) as i32
}

fn bias(format: Format) -> i32 {
    exponent(format, format.one())
}

fn step(format: Format) -> i32 {
    if format == F32 { 64 } else { 128 }
}

/// One of the two operands, scaled, and whether their quotient is then scaled too.
fn scale_operand(format: Format, [chosen, denominator, numerator]: [u64; 3]) -> (u64, bool) {
    if format.is_zero(numerator) || format.is_zero(denominator) {
        return (format.nan(), false);
    }
    let step = step(format);
    let is_tiny = |numerator| exponent(format, format.div(numerator, denominator, Rounding::Zero)) == 0;
    let is_huge = exponent(format, numerator) - exponent(format, denominator) >= 3 * (bias(format) + 1) / 4;
    // No division is needed to see that most quotients are far from tiny.
    let has_tiny_quotient =
        exponent(format, numerator) - exponent(format, denominator) < 3 - bias(format) && is_tiny(numerator);
    let has_tiny_reciprocal = exponent(format, denominator) > 2 * bias(format) - 2 && is_tiny(format.one());
    let [for_numerator, for_denominator] = match () {
        () if is_huge => [0, step],
        () if format.is_subnormal(denominator) => [step; 2],
        () if has_tiny_reciprocal && has_tiny_quotient => [0, -step],
        () if has_tiny_reciprocal => [-step; 2],
        () if has_tiny_quotient => [step, 0],
        () if exponent(format, numerator) <= format.fraction_bits() as i32 + 1 => [step; 2],
        () => return (chosen, false),
    };
    let power = if chosen == denominator { for_denominator } else { for_numerator };
    (scale(format, chosen, power, Rounding::NearestEven), for_numerator != for_denominator)
}

/// A multiply-add and the scaling of its result, with one rounding for both.
fn scale_back(format: Format, [a, b, quotient]: [u64; 3], rounding: Rounding) -> u64 {
    let power = if exponent(format, quotient) >= bias(format) { step(format) } else { -step(format) };
    let [up, down, cut] = [Rounding::Up, Rounding::Down, Rounding::Zero].map(|way| format.fma(a, b, quotient, way));
    let becomes_denormal = exponent(format, scale(format, cut, power, Rounding::Zero)) == 0;
    if rounding == Rounding::NearestEven && up != down && becomes_denormal {
        // The exact sum lies a little beyond `cut`, so it is no tie.
        return scale(format, cut, power, Rounding::NearestAway);
    }
    scale(format, format.fma(a, b, quotient, rounding), power, rounding)
}

fn mend(format: Format, [quotient, denominator, numerator]: [u64; 3], rounding: Rounding) -> u64 {
    if let Some(nan) = [numerator, denominator].into_iter().find(|it| format.is_nan(*it)) {
        return format.convert(nan, format, rounding);
    }
    let is_special = |a: u64| format.is_zero(a) || format.is_infinite(a);
    let least = -bias(format) - format.fraction_bits() as i32;
    let underflows = exponent(format, numerator) - exponent(format, denominator) < least;
    if is_special(numerator) || is_special(denominator) || underflows {
        return format.div(numerator, denominator, rounding);
    }
    let sign = (numerator ^ denominator) & format.sign_bit();
    match format.is_finite(quotient) {
        true => format.abs(quotient) | sign,
        false => scale(format, format.largest() | sign, 1, rounding),
    }
}

/// 53 bits of 2/π, from where they begin to matter to the angle.
fn segment_of_two_over_pi(angle: u64, segment: i32) -> u64 {
    const KNOWN_BITS: i32 = 1201;
    let exponent = exponent(F64, angle);
    let skipped = 53 * segment + (exponent - 1077).max(0);
    let bit =
        |index: i32| if index < KNOWN_BITS { TWO_OVER_PI[index as usize / 64] >> (63 - index % 64) & 1 } else { 0 };
    let bits = (skipped..skipped + 53).fold(0, |bits, index| bits << 1 | bit(index));
    let power = -53 - skipped + if exponent >= 1968 { 128 } else { 0 };
    scale(F64, (bits as f64).to_bits(), power, Rounding::Zero)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sequence that compilers emit.
    fn divide(format: Format, numerator: u64, denominator: u64) -> u64 {
        let near = Rounding::NearestEven;
        let fma = |a, b, c| format.fma(a, b, c, near);
        let (below, _) = scale_operand(format, [denominator, denominator, numerator]);
        let (above, is_scaled) = scale_operand(format, [numerator, denominator, numerator]);
        let rough = format.flush(format.div(format.one(), format.flush(below), near));
        let refine = |reciprocal| fma(fma(format.neg(below), reciprocal, format.one()), reciprocal, reciprocal);
        let reciprocal = if format == F32 { refine(rough) } else { refine(refine(rough)) };
        let rest = |quotient| fma(format.neg(below), quotient, above);
        let first = format.mul(above, reciprocal, near);
        let quotient = if format == F32 { fma(rest(first), reciprocal, first) } else { first };
        let last = [rest(quotient), reciprocal, quotient];
        let quotient = if is_scaled { scale_back(format, last, near) } else { fma(last[0], last[1], last[2]) };
        mend(format, [quotient, denominator, numerator], near)
    }

    #[test]
    fn every_quotient_is_exact() {
        let mut random = fastrand::Rng::with_seed(1);
        for format in [F32, F64] {
            let top = 2 * bias(format) as u64 + 1;
            for _ in 0..100_000 {
                let [numerator, denominator] = [(); 2].map(|()| {
                    let exponent = [random.u64(..=top), random.u64(..40), top - random.u64(..40), 0][random.usize(..4)];
                    let fraction =
                        random.u64(..1 << format.fraction_bits()) >> [0, random.u32(..50)][random.usize(..2)];
                    (random.u64(..2) * format.sign_bit()) | exponent << format.fraction_bits() | fraction
                });
                let found = divide(format, numerator, denominator);
                let wanted = format.div(numerator, denominator, Rounding::NearestEven);
                let are_nans = format.is_nan(found) && format.is_nan(wanted);
                assert!(
                    found == wanted || are_nans,
                    "{numerator:#x} / {denominator:#x} gave {found:#x}, not {wanted:#x}"
                );
            }
        }
    }
}
