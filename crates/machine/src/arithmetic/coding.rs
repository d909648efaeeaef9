//! How the elements of a matrix lie in words, and what they mean.

use warpsmith_base::float::Format;
use warpsmith_ptx::Type;

use super::narrow::FOUR_BIT_SHIFT;

/// All that decoding needs is worked out here once.
#[derive(Clone, Copy)]
pub struct Coding {
    /// How many bits each element has to itself, how many of those are unused above it, and how many it has.
    pub slot: u32,
    pub padding: u32,
    pub bits: u32,
    pub is_signed: bool,
    pub float: Option<FloatCoding>,
}

#[derive(Clone, Copy)]
pub struct FloatCoding {
    pub format: Format,
    pub exponent_bits: u32,
    /// The least exponent that a float counts as having, as the field of an `f32`.
    pub least_field: u32,
    /// The bits of the `f32` that the first code above the format's numbers would be, if it were one too.
    pub beyond_numbers: u32,
}

/// The field that an `f32` has for the smallest normal of a format with so many bits of exponent.
#[inline(always)]
pub const fn least_field(exponent_bits: u32) -> u32 {
    129 - (1 << (exponent_bits - 1))
}

impl Coding {
    pub fn new(ty: Type, slot: u32) -> Coding {
        match ty.format() {
            Some(format) => Coding::of_floats(format, slot),
            None => Coding { slot, padding: 0, bits: slot, is_signed: ty.is_signed(), float: None },
        }
    }

    /// A 4-bit float in a wider slot lies where a tensor core expects it.
    pub const fn of_floats(format: Format, slot: u32) -> Coding {
        let bits = format.bits();
        let below = match format {
            Format::E2M1 if slot > bits => FOUR_BIT_SHIFT,
            Format::TF32 => slot - bits,
            _ => 0,
        };
        let exponent_bits = format.exponent_bits();
        let least_field = least_field(exponent_bits);
        let beyond_numbers =
            ((format.largest() as u32 + 1) << (23 - format.fraction_bits())) + ((least_field - 1) << 23);
        let float = Some(FloatCoding { format, exponent_bits, least_field, beyond_numbers });
        Coding { slot, padding: slot - bits - below, bits, is_signed: true, float }
    }

    /// Gives subnormals the exponents that they would have as `f16`.
    pub fn by_way_of_halves(self) -> Coding {
        let least_field = least_field(Format::F16.exponent_bits());
        Coding { float: self.float.map(|float| FloatCoding { least_field, ..float }), ..self }
    }
}
