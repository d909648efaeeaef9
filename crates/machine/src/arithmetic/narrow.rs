//! Values of a byte or less: how they are packed, the scales of their blocks, and stochastic rounding to them.

use warpsmith_base::float::{Format, Rounding};
pub use warpsmith_device::floats::power_of_two;

/// Sixteen values of 4 or 6 bits, and then padding, become a byte each, with the value in its low bits.
pub fn spread_to_bytes(packed: [u8; 16], bits: u32) -> [u8; 16] {
    let packed = u128::from_le_bytes(packed);
    std::array::from_fn(|index| (packed >> (index as u32 * bits)) as u8 & u8::MAX >> (8 - bits))
}

/// How far up a tensor core expects a 4-bit float in a byte of its own. One of 6 bits lies at the bottom.
pub const FOUR_BIT_SHIFT: u32 = 2;

/// The format of the factor that a block of values has in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScaleFormat {
    UE8M0,
    UE4M3,
}

impl ScaleFormat {
    pub fn value(self, bits: u8) -> f64 {
        match self {
            ScaleFormat::UE8M0 if bits == u8::MAX => f64::NAN,
            ScaleFormat::UE8M0 => power_of_two(self.exponent(bits)),
            ScaleFormat::UE4M3 => Format::E4M3.to_f64(u64::from(bits & 0x7f)),
        }
    }

    /// The one that its encoding has.
    pub fn exponent(self, bits: u8) -> i32 {
        match self {
            ScaleFormat::UE8M0 => i32::from(bits) - 127,
            ScaleFormat::UE4M3 => i32::from(bits >> 3 & 0xf).max(1) - 7,
        }
    }
}

/// The `ue8m0` at or below the magnitude of an `f32`, or at or above it. The least is 2^-127, since it has no zero.
pub fn to_ue8m0(value: f32, rounds_up: bool, saturates: bool) -> u8 {
    let bits = value.abs().to_bits();
    let is_between = bits & 0x7f_ffff != 0 && bits > 0x40_0000;
    let exponent = (bits >> 23) + u32::from(rounds_up && is_between);
    exponent.min(if saturates && !value.is_nan() { 0xfe } else { 0xff }) as u8
}

/// The way in which `value` is rounded to a format, if `random`, a fraction of its last place, is added and the rest cut off.
pub fn stochastic_rounding(value: f32, to: Format, random: f64) -> Rounding {
    let magnitude = f64::from(value.abs());
    let bias = (to.one() >> to.fraction_bits()) as i32;
    let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).clamp(1 - bias, 128);
    let places = magnitude * power_of_two(to.fraction_bits() as i32 - exponent);
    let is_beyond_format = exponent > bias && matches!(to, Format::F16 | Format::BF16);
    match is_beyond_format || places.fract() >= 1.0 - random {
        false => Rounding::Zero,
        true if value.is_sign_negative() => Rounding::Down,
        true => Rounding::Up,
    }
}
