//! `f32` with directed rounding, flushing or saturation, by way of the host's `f64`, in a form that vectorises.

use warpsmith_base::float::Rounding;

pub const SIGN: u32 = 1 << 31;

/// `a * b + c` for values that fit an `f32`, with its last bit set if it is inexact. So it rounds as the exact one
/// does.
#[inline(always)]
pub fn odd_fma(a: f64, b: f64, c: f64) -> f64 {
    let product = a * b;
    let sum = a * b + c;
    let c_kept = sum - product;
    let error = (product - (sum - c_kept)) + (c - c_kept);
    let is_too_large = (error < 0.0) != (sum < 0.0);
    if error.abs() > 0.0 { f64::from_bits(sum.to_bits().wrapping_sub(is_too_large.into()) | 1) } else { sum }
}

/// Rounds towards zero, and says whether that lost anything.
#[inline(always)]
pub fn truncated(value: f64) -> (f32, bool) {
    let nearest = value as f32;
    let kept = f64::from(nearest).abs();
    let whole = value.abs();
    (f32::from_bits(nearest.to_bits().wrapping_sub((kept > whole).into())), (kept > whole) | (kept < whole))
}

#[inline(always)]
pub fn flushed(value: f32, ftz: bool) -> f32 {
    if ftz & (value.abs() < f32::MIN_POSITIVE) { 0f32.copysign(value) } else { value }
}

/// `.ftz` flushes a result that is below the smallest normal once it is rounded to 24 bits, though rounding it as a
/// subnormal might give that normal. These are the least magnitudes that escape, when rounded to nearest and outwards.
pub const LEAST_KEPT_NEAREST: f64 = f64::from_bits(0x380f_ffff_f000_0000);
const LEAST_KEPT_OUTWARDS: f64 = f64::from_bits(0x380f_ffff_e000_0001);

/// A result that rounds towards zero is subnormal below either, so the second serves for every direction.
#[inline(always)]
pub fn is_tiny(exact: f64, rounding: Rounding) -> bool {
    exact.abs() < if rounding == Rounding::NearestEven { LEAST_KEPT_NEAREST } else { LEAST_KEPT_OUTWARDS }
}

#[inline(always)]
pub fn fma([a, b, c]: [u32; 3], rounding: Rounding, ftz: bool) -> f32 {
    // Rounding down is rounding the opposite up, which also gives a cancelled sum its negative zero.
    let mirror = if rounding == Rounding::Down { SIGN } else { 0 };
    let wide = |bits| f64::from(flushed(f32::from_bits(bits), ftz));
    let exact = odd_fma(wide(a ^ mirror), wide(b), wide(c ^ mirror));
    let (cut, is_inexact) = truncated(exact);
    let directed =
        cut.to_bits().wrapping_add(((rounding != Rounding::Zero) & is_inexact & (exact > 0.0)).into()) ^ mirror;
    let result = if rounding == Rounding::NearestEven { exact as f32 } else { f32::from_bits(directed) };
    if ftz & is_tiny(exact, rounding) { 0f32.copysign(result) } else { flushed(result, ftz) }
}

#[inline(always)]
pub fn saturated(value: f32) -> f32 {
    if value > 0.0 { value.min(1.0) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use warpsmith_base::float::Format::F32;

    use super::*;
    use crate::arithmetic::float::Modes;
    use crate::lanes::Value;

    #[test]
    fn the_short_way_agrees_with_the_long_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sample = || {
            let bits = random.u32(..) & u32::MAX << random.u32(..32);
            [bits, bits & 0x81ff_ffff | 0x3e00_0000, bits & 0x80ff_ffff, bits & SIGN | 0x7f80_0000]
                [random.usize(..7) / 2]
        };
        for operands in (0..100_000).map(|_| [sample(), sample(), sample()]) {
            for rounding in [Rounding::NearestEven, Rounding::Zero, Rounding::Up, Rounding::Down] {
                let [a, b, c] = operands.map(u64::from);
                let wanted = Modes::plain(F32).output(F32.fma(a, b, c, rounding));
                assert_eq!(u64::from(fma(operands, rounding, false).split().0), wanted, "{operands:x?} {rounding:?}");
            }
        }
    }
}
