//! Takes apart and rounds floats of at most 32 bits, for matrices of them.
//!
//! `base` does the same for one value at a time. These have no branches, so that loops over them are vectorised.

use warpsmith_base::float::Format;

/// For the exponent of a normal `f64`.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[inline(always)]
fn bias(format: Format) -> i32 {
    (format.one() >> format.fraction_bits()) as i32
}

/// Gives the significand of a float in the low bits of a word, which is below 2 unless it is infinite or NaN, and the
/// exponent of its encoding. For a subnormal or a zero, that is the least normal's. A NaN loses its payload.
#[inline(always)]
pub fn splitter(format: Format) -> impl Fn(u32) -> (f32, i32) + Copy {
    let fraction_bits = format.fraction_bits();
    let to_sign = 32 - format.bits();
    let magnitudes = (format.sign_bit() - 1) as i32;
    let bias = bias(format);
    let last_place = power_of_two(-(fraction_bits as i32)) as f32;
    let largest = format.largest() as i32;
    let infinity = if format.is_infinite(format.infinity()) { format.infinity() as i32 } else { -1 };
    #[inline(always)]
    move |bits| {
        let magnitude = bits as i32 & magnitudes;
        let field = (magnitude >> fraction_bits).max(1);
        let finite = (magnitude - ((field - 1) << fraction_bits)) as f32 * last_place;
        let special = if magnitude == infinity { f32::INFINITY } else { f32::NAN };
        let significand = if magnitude <= largest { finite } else { special };
        (f32::from_bits(significand.to_bits() | bits << to_sign & 1 << 31), field - bias)
    }
}

/// Gives the nearest float to anything but NaN, in a format that has infinities.
#[inline(always)]
pub fn rounder(format: Format) -> impl Fn(f64) -> u32 + Copy {
    const EXPONENT: u64 = 0x7ff << 52;
    let dropped_bits = 52 - format.fraction_bits();
    let least_normal = power_of_two(1 - bias(format));
    let overflow = power_of_two(1 + bias(format));
    let sign = format.bits() - 1;
    #[inline(always)]
    move |value| {
        let magnitude = if value.abs() < overflow { value.abs() } else { overflow };
        let power = if magnitude > least_normal { magnitude } else { least_normal }.to_bits() & EXPONENT;
        // An `f64` as large as this has the result's last place. So adding it rounds, and leaves the significand in its
        // low bits.
        let shifter = power + (u64::from(dropped_bits) << 52);
        let significand = (magnitude + f64::from_bits(shifter)).to_bits() - shifter;
        let exponent = (power - least_normal.to_bits()) >> dropped_bits;
        (value.to_bits() >> 63 << sign | (exponent + significand)) as u32
    }
}

/// The low word of an integer of at most 51 bits.
#[inline(always)]
pub fn low_word(integer: f64) -> u32 {
    (integer + (3_u64 << 51) as f64).to_bits() as u32
}

#[cfg(test)]
mod tests {
    use warpsmith_base::float::Format::{BF16, E2M1, E2M3, E3M2, E4M3, E5M2, F16, TF32};

    use super::*;

    #[test]
    fn every_narrow_float_is_split_exactly() {
        for format in [E2M1, E2M3, E3M2, E4M3, E5M2, F16, BF16, TF32] {
            for bits in 0..1 << format.bits() {
                let (significand, exponent) = splitter(format)(bits | u32::MAX << format.bits());
                let found = f64::from(significand) * power_of_two(exponent);
                let wanted = format.to_f64(bits.into());
                assert!(
                    found.to_bits() == wanted.to_bits() || found.is_nan() && wanted.is_nan(),
                    "{format:?} {bits:#x}"
                );
            }
        }
    }

    #[test]
    fn halves_are_rounded_to_the_nearest_on_both_sides_of_every_tie() {
        for format in [F16, BF16] {
            let value = |bits| format.to_f64(bits).min(power_of_two(1 + bias(format)));
            let ties = (0..format.infinity()).map(|bits| (value(bits) + value(bits + 1)) / 2.0);
            for tie in ties.chain([0.0, f64::MAX]) {
                for near in [tie.next_down(), tie, -tie, tie.next_up()] {
                    assert_eq!(u64::from(rounder(format)(near)), format.from_f64(near), "{format:?} {near:e}");
                }
            }
        }
    }
}
