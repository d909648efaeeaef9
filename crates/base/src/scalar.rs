//! The types that arguments and the elements of buffers have.

use std::fmt;

use crate::float::Format;
use crate::little_endian;

/// An integer holds its size in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Signed(usize),
    Unsigned(usize),
    Float(Format),
}

const FLOATS: [Format; 4] = [Format::F16, Format::BF16, Format::F32, Format::F64];

impl Scalar {
    pub fn from_name(name: &str) -> Option<Scalar> {
        let integers = [1, 2, 4, 8, 16].into_iter().flat_map(|size| [Scalar::Signed(size), Scalar::Unsigned(size)]);
        integers.chain(FLOATS.map(Scalar::Float)).find(|scalar| scalar.to_string() == name)
    }

    pub fn size(self) -> usize {
        match self {
            Scalar::Signed(size) | Scalar::Unsigned(size) => size,
            Scalar::Float(format) => format.bits() as usize / 8,
        }
    }

    pub fn show(self, bytes: &[u8]) -> String {
        let bits = little_endian(bytes);
        let unused = 64 - 8 * bytes.len();
        match self {
            Scalar::Signed(_) => ((bits as i64) << unused >> unused).to_string(),
            Scalar::Unsigned(_) => bits.to_string(),
            Scalar::Float(Format::F64) => format!("{:?}", f64::from_bits(bits)),
            Scalar::Float(format) => format!("{:?}", format.to_f64(bits) as f32),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Scalar::Signed(size) => write!(f, "i{}", 8 * size),
            Scalar::Unsigned(size) => write!(f, "u{}", 8 * size),
            Scalar::Float(Format::BF16) => f.write_str("bf16"),
            Scalar::Float(format) => write!(f, "f{}", format.bits()),
        }
    }
}
