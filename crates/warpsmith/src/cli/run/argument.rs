//! The words of the command line that stand for a kernel's arguments.

use std::path::Path;

use warpsmith_base::float::{Format, Rounding};
use warpsmith_base::{Diagnostic, MAX_INPUT_BYTES, Result};

use super::array::{Array, Scalar};

pub enum Argument {
    Value(Vec<u8>),
    Buffer(Array),
}

impl Argument {
    /// `position` seeds a random buffer, so that two of them differ.
    pub fn parse(word: &str, position: usize) -> Result<Argument> {
        let faulty = |why: String| Diagnostic::new(format!("argument {position}, `{word}`: {why}"));
        let (kind, rest) = word.split_once(':').unwrap_or(("", word));
        match kind {
            _ if word == "null" => Ok(Argument::Value(vec![0; 8])),
            "bytes" => hex_bytes(rest).map(Argument::Value).map_err(faulty),
            "zeros" | "iota" | "random" => generated(kind, rest, position).map(Argument::Buffer).map_err(faulty),
            _ => match Scalar::from_name(kind) {
                Some(scalar) => value(scalar, rest).map(Argument::Value).map_err(faulty),
                None => {
                    Array::read(Path::new(word)).map(Argument::Buffer).map_err(|error| match word.ends_with(".npy") {
                        true => error,
                        false => error
                            .with_help("a scalar is written as i32:5 or f32:1.5, and a new buffer as zeros:f32:1024"),
                    })
                }
            },
        }
    }
}

fn hex_bytes(text: &str) -> Result<Vec<u8>, String> {
    let digits = text.chars().map(|digit| digit.to_digit(16)).collect::<Option<Vec<u32>>>();
    let digits =
        digits.filter(|digits| digits.len() % 2 == 0).ok_or("expected two hexadecimal digits for each byte")?;
    Ok(digits.chunks(2).map(|pair| (16 * pair[0] + pair[1]) as u8).collect())
}

/// A hexadecimal number gives the bits themselves, whatever the type.
fn value(scalar: Scalar, text: &str) -> Result<Vec<u8>, String> {
    let (is_negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let (hex, all) = (digits.strip_prefix("0x").or(digits.strip_prefix("0X")), u128::MAX >> (128 - 8 * scalar.size()));
    let bits = match scalar {
        Scalar::Float(format) if hex.is_none() => format.parse(text).ok_or("expected a number")?.into(),
        _ => {
            let magnitude = u128::from_str_radix(hex.unwrap_or(digits), if hex.is_some() { 16 } else { 10 });
            let magnitude = magnitude.map_err(|_| "expected a whole number")?;
            let most = match (scalar, is_negative) {
                (Scalar::Signed(_), true) => all / 2 + 1,
                (Scalar::Signed(_), false) if hex.is_none() => all / 2,
                (_, true) => 0,
                (_, false) => all,
            };
            if magnitude > most {
                return Err(format!("that is outside the range of {scalar}"));
            }
            if is_negative { magnitude.wrapping_neg() } else { magnitude }
        }
    };
    Ok(bits.to_le_bytes()[..scalar.size()].into())
}

fn generated(kind: &str, description: &str, position: usize) -> Result<Array, String> {
    let parsed = description.split_once(':').and_then(|(name, shape)| {
        let shape = shape.split('x').map(|length| length.parse().ok()).collect::<Option<Vec<u64>>>()?;
        Some((Scalar::from_name(name).filter(|scalar| scalar.size() <= 8)?, shape))
    });
    let (scalar, shape) = parsed.ok_or_else(|| format!("expected a type and a length, as in {kind}:f32:1024"))?;
    let size = shape.iter().try_fold(scalar.size() as u64, |size, length| size.checked_mul(*length));
    let size = size.filter(|size| *size <= MAX_INPUT_BYTES as u64).ok_or("the limit for a buffer is 1 GiB")?;
    let (mut data, mut random) = (Vec::new(), fastrand::Rng::with_seed(position as u64));
    data.try_reserve_exact(size as usize).map_err(|_| "there is no memory for it")?;
    data.resize(size as usize, 0);
    for (index, element) in (0u64..).zip(data.chunks_mut(scalar.size())).take_while(|_| kind != "zeros") {
        let bits = match (kind, scalar) {
            ("iota", Scalar::Float(format)) => format.from_unsigned(index.into(), Rounding::NearestEven),
            ("iota", _) => index,
            (_, Scalar::Float(format)) => Format::F64.convert(random.f64().to_bits(), format, Rounding::Zero),
            _ => random.u64(..),
        };
        element.copy_from_slice(&bits.to_le_bytes()[..scalar.size()]);
    }
    Ok(Array::new(scalar, shape, data))
}
