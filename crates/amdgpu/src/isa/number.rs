//! Constants: those that have an operand code of their own, and those that need a literal.

use warpsmith_base::float::Format;

use super::Value;

pub(super) const LITERAL: u32 = 255;
const ZERO: u32 = 128;
const FIRST_FLOAT: u32 = 240;
const INVERSE_TWO_PI: u32 = 248;
/// The last is the hardware's 1/2π.
const FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3FC4_5F30_6DC9_C882)];
const HALVES: [u64; 9] = [0x3800, 0xB800, 0x3C00, 0xBC00, 0x4000, 0xC000, 0x4400, 0xC400, 0x3118];
const BRAINS: [u64; 9] = [0x3F00, 0xBF00, 0x3F80, 0xBF80, 0x4000, 0xC000, 0x4080, 0xC080, 0x3E22];

/// How an operand reads a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    I16,
    F16,
    Bf16,
    PackedF16,
    PackedBf16,
    /// A pair in which an inline float fills both halves.
    SplatF16,
    B32,
    I64,
    F64,
}

impl Number {
    pub(super) fn width(self) -> u32 {
        match self {
            Number::I16 | Number::F16 | Number::Bf16 => 16,
            Number::PackedF16 | Number::PackedBf16 | Number::SplatF16 | Number::B32 => 32,
            Number::I64 | Number::F64 => 64,
        }
    }

    /// The bits of `float` in this type, unless it is too large or too small for it.
    fn bits_of(self, float: f64) -> Option<u64> {
        let format = match self {
            Number::I64 | Number::F64 => return Some(float.to_bits()),
            // By far the most common, so the host converts it.
            Number::I16 | Number::B32 => {
                let single = float as f32;
                return (single.is_normal() || f64::from(single) == float).then_some(single.to_bits().into());
            }
            Number::F16 | Number::PackedF16 | Number::SplatF16 => Format::F16,
            // The hardware's constant is rounded down.
            Number::Bf16 | Number::PackedBf16 if float as f32 == FLOATS[8] as f32 => return Some(BRAINS[8]),
            Number::Bf16 | Number::PackedBf16 => Format::BF16,
        };
        let bits = format.from_f64(float);
        let is_normal = format.is_finite(bits) && !format.is_zero(format.flush(bits));
        (is_normal || format.to_f64(bits) == float).then_some(bits)
    }

    fn fits(self, int: i64) -> bool {
        self.width() == 64 || (-1 << (self.width() - 1)..1 << self.width()).contains(&int)
    }

    /// The operand code that stands for `value`, if there is one.
    #[inline]
    pub(super) fn inline_code(self, value: Value) -> Option<u32> {
        let (int, bits) = match value {
            Value::Int(small @ -16..=64) => (small, 0),
            Value::Int(int) if self.fits(int) && self != Number::I16 => {
                let unused = 64 - self.width();
                (int << unused >> unused, (int << unused) as u64 >> unused)
            }
            Value::Float(float) => self.bits_of(float).map(|bits| (bits as i64, bits))?,
            _ => return None,
        };
        let float = |table: [u64; 9]| table.iter().position(|&entry| entry == bits).map(|at| FIRST_FLOAT + at as u32);
        match (int, self) {
            (0..=64, _) => Some(ZERO + int as u32),
            (-16..0, _) => Some(ZERO + 64 + -int as u32),
            (_, Number::F16 | Number::PackedF16) => float(HALVES),
            (_, Number::SplatF16) => float(HALVES.map(|half| half << 16 | half)),
            (_, Number::Bf16 | Number::PackedBf16) => float(BRAINS),
            (_, Number::I16 | Number::B32) => float(FLOATS.map(|float| (float as f32).to_bits().into())),
            (_, Number::I64 | Number::F64) => float(FLOATS.map(f64::to_bits)),
        }
    }

    /// The word that holds `value` as a literal. Of a 64-bit float that is the upper half.
    #[inline]
    pub(super) fn literal(self, value: Value) -> Option<u32> {
        match (value, self) {
            (Value::Int(int), Number::I64 | Number::F64) => Number::B32.fits(int).then_some(int as u32),
            (Value::Int(int), Number::F16 | Number::Bf16) => self.fits(int).then_some(int as u32 & 0xFFFF),
            (Value::Int(int), _) => self.fits(int).then_some(int as u32),
            (Value::Float(_), Number::I64) => None,
            (Value::Float(float), Number::F64) => Some((float.to_bits() >> 32) as u32),
            (Value::Float(float), _) => self.bits_of(float).map(|bits| bits as u32),
            _ => None,
        }
    }

    /// How the float with an operand code of its own is written.
    pub(super) fn float_name(self, float: f64) -> Option<&'static str> {
        let name = match self.inline_code(Value::Float(float))? {
            240 => "0.5",
            241 => "-0.5",
            242 => "1.0",
            243 => "-1.0",
            244 => "2.0",
            245 => "-2.0",
            246 => "4.0",
            247 => "-4.0",
            INVERSE_TWO_PI if self.width() == 64 => "0.15915494309189532",
            INVERSE_TWO_PI => "0.15915494",
            _ => return None,
        };
        Some(name)
    }
}

/// The constant that has this operand code.
#[inline]
pub(super) fn inline_value(code: u32, number: Number) -> Option<Value> {
    match code {
        FIRST_FLOAT..=INVERSE_TWO_PI if number == Number::SplatF16 => {
            Some(Value::Int(HALVES[(code - FIRST_FLOAT) as usize] as i64 * 0x1_0001))
        }
        128..=192 => Some(Value::Int(i64::from(code - ZERO))),
        193..=208 => Some(Value::Int(192 - i64::from(code))),
        FIRST_FLOAT..=INVERSE_TWO_PI => Some(Value::Float(FLOATS[(code - FIRST_FLOAT) as usize])),
        _ => None,
    }
}
