//! The types of random values.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    /// Of a float, its name.
    pub float: Option<&'static str>,
    /// Of one lane.
    pub bits: u32,
    /// 1 for a scalar.
    pub lanes: u32,
}

pub const I1: Type = int(1);
pub const I8: Type = int(8);
pub const I16: Type = int(16);
pub const I32: Type = int(32);
pub const I64: Type = int(64);
pub const HALF: Type = float("half", 16);
pub const BFLOAT: Type = float("bfloat", 16);
pub const FLOAT: Type = float("float", 32);
pub const DOUBLE: Type = float("double", 64);

/// The common ones stand more than once.
pub const INTS: [Type; 14] = [I32, I32, I32, I32, I32, I64, I64, I64, I16, I8, I1, int(24), int(33), int(128)];
pub const FLOATS: [Type; 6] = [FLOAT, FLOAT, FLOAT, DOUBLE, HALF, BFLOAT];
pub const VECTORS: [Type; 10] = [
    I32.vector(4),
    I32.vector(3),
    I64.vector(2),
    I16.vector(2),
    I16.vector(4),
    I8.vector(4),
    I1.vector(4),
    FLOAT.vector(2),
    HALF.vector(2),
    BFLOAT.vector(2),
];

/// These pack into AMD's registers in ways of their own.
pub const AMD_TYPES: [Type; 11] = [
    FLOAT.vector(4),
    FLOAT.vector(3),
    DOUBLE.vector(2),
    HALF.vector(4),
    I8.vector(2),
    I8.vector(8),
    I16.vector(3),
    I32.vector(2),
    int(3),
    int(48),
    int(96),
];

/// An aggregate with padding, and the path and type of each of its leaves.
pub const RECORD: &str = "{ i8, [2 x { i32, half }], <2 x i16>, i64 }";
pub const FIELDS: [(&str, Type); 7] = [
    ("0", I8),
    ("1, 0, 0", I32),
    ("1, 0, 1", HALF),
    ("1, 1, 0", I32),
    ("1, 1, 1", HALF),
    ("2", I16.vector(2)),
    ("3", I64),
];

pub const fn int(bits: u32) -> Type {
    Type { float: None, bits, lanes: 1 }
}

const fn float(name: &'static str, bits: u32) -> Type {
    Type { float: Some(name), bits, lanes: 1 }
}

impl Type {
    pub const fn vector(self, lanes: u32) -> Type {
        Type { lanes, ..self }
    }

    pub fn scalar(self) -> Type {
        self.vector(1)
    }

    /// Integers of this width, with as many lanes.
    pub fn with_bits(self, bits: u32) -> Type {
        int(bits).vector(self.lanes)
    }

    pub fn total_bits(self) -> u32 {
        self.bits * self.lanes
    }

    /// As it ends the name of an intrinsic.
    pub fn suffix(self) -> String {
        let kind = match self.float {
            None => "i",
            Some("bfloat") => "bf",
            Some(_) => "f",
        };
        if self.lanes == 1 { format!("{kind}{}", self.bits) } else { format!("v{}{kind}{}", self.lanes, self.bits) }
    }

    /// An integer constant, the same in every lane.
    pub fn number(self, number: i128) -> String {
        let spare = 128 - self.bits.min(128);
        let number = number << spare >> spare;
        if self.lanes == 1 { number.to_string() } else { format!("splat ({} {number})", self.scalar()) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.float {
            _ if self.lanes > 1 => write!(f, "<{} x {}>", self.lanes, self.scalar()),
            Some(name) => f.write_str(name),
            None => write!(f, "i{}", self.bits),
        }
    }
}
