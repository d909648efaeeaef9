//! The types of packed elements, down to floats of four bits. An `f64` holds a value of any of them exactly.

use warpsmith_base::float::{Format, Rounding};

use super::Variant;
use super::float::format_named;
use super::integer::Integer;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Float(Format),
    /// Half the value that the format gives the same bits, with no infinities. In place of the negative zero is NaN.
    Fnuz(Format),
    /// An `f32` of which only ten bits of the fraction count.
    Xf32,
    Integer {
        is_signed: bool,
        bits: u8,
    },
}

impl Element {
    /// `is_signed` is for a name that leaves that open, such as `iu8`.
    pub fn named(name: &str, variant: Variant, is_signed: bool) -> Option<Element> {
        let eight_bits = if variant.has_fnuz { Element::Fnuz } else { Element::Float };
        Some(match name {
            "fp8" => eight_bits(Format::E4M3),
            "bf8" => eight_bits(Format::E5M2),
            "fp6" => Element::Float(Format::E2M3),
            "bf6" => Element::Float(Format::E3M2),
            "fp4" => Element::Float(Format::E2M1),
            "xf32" => Element::Xf32,
            "iu8" => Element::Integer { is_signed, bits: 8 },
            "iu4" => Element::Integer { is_signed, bits: 4 },
            _ => match Integer::named(name) {
                Some(Integer { is_signed, bits }) => Element::Integer { is_signed, bits: bits as u8 },
                None => Element::Float(format_named(name)?),
            },
        })
    }

    pub fn bits(self) -> usize {
        match self {
            Element::Float(format) | Element::Fnuz(format) => format.bits() as usize,
            Element::Xf32 => 32,
            Element::Integer { bits, .. } => bits.into(),
        }
    }

    /// The value of the low bits of `raw`.
    #[inline]
    pub fn value(self, raw: u64) -> f64 {
        let raw = raw & u64::MAX >> (64 - self.bits());
        match self {
            Element::Float(Format::F32) => f32::from_bits(raw as u32).into(),
            Element::Float(Format::BF16) => f32::from_bits((raw as u32) << 16).into(),
            Element::Float(format) => format.to_f64(raw),
            Element::Fnuz(format) if raw == format.sign_bit() => f64::NAN,
            Element::Fnuz(format) if format.is_finite(raw) => format.to_f64(raw) / 2.0,
            // Twice the value whose exponent is one less.
            Element::Fnuz(format) => format.to_f64(raw - (1 << format.fraction_bits())),
            Element::Xf32 => f32::from_bits(raw as u32 & !0x1fff).into(),
            Element::Integer { is_signed, bits } => Integer { is_signed, bits: bits.into() }.read(raw) as f64,
        }
    }

    /// The nearest element. What is too large becomes the largest if it `saturates`; else an integer wraps.
    #[inline]
    pub fn nearest(self, value: f64, saturates: bool) -> u64 {
        match self {
            Element::Float(Format::F32) | Element::Xf32 if !saturates => (value as f32).to_bits().into(),
            Element::Integer { is_signed, bits } if saturates => {
                Integer { is_signed, bits: bits.into() }.saturate(value as i128) as u64
            }
            Element::Integer { .. } => value as i64 as u64,
            _ => self.rounded(value, Rounding::NearestEven, saturates),
        }
    }

    /// Rounds away from zero if `random`, as a fraction of the last place, carries the value to the next.
    pub fn stochastic(self, value: f64, random: f64, saturates: bool) -> u64 {
        let away = if value < 0.0 { Rounding::Down } else { Rounding::Up };
        let below = self.value(self.rounded(value, Rounding::Zero, true)).abs();
        let beyond = self.rounded(value, away, saturates);
        let place = self.value(beyond).abs() - below;
        if value.abs() + random * place < below + place {
            self.rounded(value, Rounding::Zero, saturates)
        } else {
            beyond
        }
    }

    pub fn fraction_bits(self) -> u32 {
        self.format().fraction_bits()
    }

    fn format(self) -> Format {
        match self {
            Element::Float(format) | Element::Fnuz(format) => format,
            Element::Xf32 | Element::Integer { .. } => Format::F32,
        }
    }

    fn rounded(self, value: f64, rounding: Rounding, saturates: bool) -> u64 {
        let format = self.format();
        let convert = |value: f64| Format::F64.convert(value.to_bits(), format, rounding);
        let sign = if value.is_sign_negative() { format.sign_bit() } else { 0 };
        if self != Element::Fnuz(format) {
            // Only the floats of a byte lose a true infinity.
            let overflows =
                !format.is_finite(convert(value)) && (value.is_finite() || value.is_infinite() && format.bits() <= 8);
            return if saturates && overflows { format.largest() | sign } else { convert(value) };
        }
        let nan = format.sign_bit();
        let magnitude = match value.abs() {
            _ if value.is_nan() => return nan,
            ..1.0 => format.abs(convert(2.0 * value)),
            _ if format.is_finite(convert(value)) => format.abs(convert(value)) + (1 << format.fraction_bits()),
            _ => nan,
        };
        match magnitude {
            0 => 0,
            _ if magnitude < nan => magnitude | sign,
            _ if saturates && value.is_finite() => (nan - 1) | sign,
            _ => nan,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floats_of_gfx942_have_their_published_ranges() {
        for (format, least, largest) in
            [(Format::E4M3, 2_f64.powi(-10), 240.0), (Format::E5M2, 2_f64.powi(-17), 57344.0)]
        {
            let element = Element::Fnuz(format);
            assert_eq!([1, 0x7f, 0xff].map(|bits| element.value(bits)), [least, largest, -largest]);
            assert!((0..256).all(|bits| element.nearest(element.value(bits), false) == bits));
            assert_eq!([false, true].map(|saturates| element.nearest(2.0 * largest, saturates)), [0x80, 0x7f]);
            assert_eq!(element.nearest(-least / 4.0, false), 0);
        }
    }
}
