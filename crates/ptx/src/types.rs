//! Types and state spaces.

use std::fmt;

use warpsmith_base::float::Format;

/// The type of a variable, or the one that an instruction names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Pred,
    /// Each of these three holds its width in bits.
    Bits(u8),
    Unsigned(u8),
    Signed(u8),
    Float(Format),
    /// Two values in one register, such as `f16x2`.
    FloatPair(Format),
    TexRef,
    SamplerRef,
    SurfRef,
}

impl Type {
    /// Reads a name without its dot.
    pub fn from_name(name: &str) -> Option<Type> {
        let float = |name| match name {
            "e2m1" => Some(Format::E2M1),
            "e2m3" => Some(Format::E2M3),
            "e3m2" => Some(Format::E3M2),
            "e4m3" => Some(Format::E4M3),
            "e5m2" => Some(Format::E5M2),
            "f16" => Some(Format::F16),
            "bf16" => Some(Format::BF16),
            "tf32" => Some(Format::TF32),
            "f32" => Some(Format::F32),
            "f64" => Some(Format::F64),
            _ => None,
        };
        Some(match name {
            "pred" => Type::Pred,
            "b1" | "b8" | "b16" | "b32" | "b64" | "b128" => Type::Bits(name[1..].parse().ok()?),
            "u2" | "u4" | "u8" | "u16" | "u32" | "u64" => Type::Unsigned(name[1..].parse().ok()?),
            "s2" | "s4" | "s8" | "s16" | "s32" | "s64" => Type::Signed(name[1..].parse().ok()?),
            "e2m1x2" | "e2m3x2" | "e3m2x2" | "e4m3x2" | "e5m2x2" | "f16x2" | "bf16x2" | "f32x2" => {
                Type::FloatPair(float(&name[..name.len() - 2])?)
            }
            "texref" => Type::TexRef,
            "samplerref" => Type::SamplerRef,
            "surfref" => Type::SurfRef,
            _ => Type::Float(float(name)?),
        })
    }

    /// The width of a register that holds it.
    pub fn bits(self) -> u32 {
        match self {
            Type::Pred => 1,
            Type::Bits(bits) | Type::Unsigned(bits) | Type::Signed(bits) => bits.into(),
            Type::Float(format) => format.bits().next_power_of_two(),
            Type::FloatPair(format) => 2 * format.bits().next_power_of_two(),
            Type::TexRef | Type::SamplerRef | Type::SurfRef => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Type::Signed(_))
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Type::Bits(_) | Type::Unsigned(_) | Type::Signed(_))
    }

    /// The format of a float, or of each half of a pair.
    pub fn format(self) -> Option<Format> {
        match self {
            Type::Float(format) | Type::FloatPair(format) => Some(format),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Type::Bits(bits) => write!(f, "b{bits}"),
            Type::Unsigned(bits) => write!(f, "u{bits}"),
            Type::Signed(bits) => write!(f, "s{bits}"),
            Type::Float(format) => f.write_str(&format!("{format:?}").to_lowercase()),
            Type::FloatPair(format) => write!(f, "{}x2", Type::Float(format)),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Reg,
    Const,
    Global,
    Local,
    Param,
    Shared,
}

impl Space {
    /// Reads a name without its dot. A qualifier, as in `shared::cta`, makes no difference.
    pub fn from_name(name: &str) -> Option<Space> {
        Some(match name {
            "reg" => Space::Reg,
            "const" => Space::Const,
            "global" => Space::Global,
            "local" => Space::Local,
            "param" | "param::entry" | "param::func" => Space::Param,
            "shared" | "shared::cta" | "shared::cluster" => Space::Shared,
            _ => return None,
        })
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
