//! The spellings of numbers.

use warpsmith_base::float::Format;
use warpsmith_base::little_endian;
use warpsmith_ir::{Type, mask};

use crate::lower::{Constant, ConstantKind};

#[inline]
pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    let step = |sum: u64, &digit: &u8| {
        digit.is_ascii_digit().then(|| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?
    };
    digits.first().and_then(|_| digits.iter().try_fold(0, step))
}

/// Decimal, or hexadecimal after `u0x` or `s0x`. As in LLVM, a number too large for its type wraps.
#[inline]
pub fn integer(text: &str, ty: Type) -> Option<Constant> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    match decimal(digits.as_bytes()) {
        Some(number) if !negative => Some(Constant::bits(ty, number)),
        Some(number) if ty.bits() <= 64 => Some(Constant::bits(ty, number.wrapping_neg())),
        _ => long_integer(digits, negative, ty),
    }
}

fn long_integer(text: &str, negative: bool, ty: Type) -> Option<Constant> {
    let (radix, digits) = text.strip_prefix("u0x").or(text.strip_prefix("s0x")).map_or((10, text), |hex| (16, hex));
    if digits.is_empty() || digits.len() > Type::MAX_INT_BITS as usize {
        return None;
    }
    let mut bytes = vec![0u8; ty.bits().div_ceil(8) as usize];
    let multiply_add = |bytes: &mut [u8], factor: u32, mut carry: u32| {
        for byte in bytes {
            carry += u32::from(*byte) * factor;
            (*byte, carry) = (carry as u8, carry >> 8);
        }
    };
    for digit in digits.chars() {
        multiply_add(&mut bytes, radix, digit.to_digit(radix)?);
    }
    if negative {
        bytes.iter_mut().for_each(|byte| *byte = !*byte);
        multiply_add(&mut bytes, 1, 1);
    }
    *bytes.last_mut()? &= mask((ty.bits() - 1) % 8 + 1) as u8;
    if bytes.iter().skip(8).any(|&byte| byte != 0) {
        return Some(Constant { ty, kind: ConstantKind::Bytes(bytes.into()) });
    }
    Some(Constant::bits(ty, little_endian(&bytes)))
}

/// The bits of a float. `payload` is what stands in brackets after `nan` or `snan`.
pub fn float(text: &str, payload: Option<u64>, format: Format) -> Option<u64> {
    let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
    if let Some(digits) = ["f0x", "0xH", "0xR"].iter().find_map(|prefix| text.strip_prefix(prefix)) {
        return hex(digits).filter(|&bits| bits <= mask(format.bits()));
    }
    if let Some(double) = text.strip_prefix("0x").and_then(hex) {
        return Some(narrowed(double, format));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let payload = payload.map(|payload| payload & mask(format.fraction_bits() - 1));
    let magnitude = match unsigned {
        "inf" => format.infinity(),
        "qnan" | "nan" => format.nan() | payload.unwrap_or(0),
        "snan" => format.infinity() | payload.unwrap_or(1).max(1),
        _ if unsigned.starts_with("0x") => format.from_f64(hexadecimal_float(&unsigned[2..])?),
        _ if unsigned.starts_with(|first: char| first.is_ascii_digit()) => format.parse(unsigned)?,
        _ => return None,
    };
    Some(if text.starts_with('-') { format.neg(magnitude) } else { magnitude })
}

/// The low and the high word of an `fp128`. After `0xL` the low one comes first.
pub fn quad(text: &str) -> Option<[u64; 2]> {
    let (prefix, digits) = text.split_at_checked(3).filter(|(_, digits)| digits.len() == 32)?;
    let bits = u128::from_str_radix(digits, 16).ok()?;
    match prefix {
        "0xL" => Some([(bits >> 64) as u64, bits as u64]),
        "f0x" => Some([bits as u64, (bits >> 64) as u64]),
        _ => None,
    }
}

/// Older IR spells every float as a double. A NaN keeps its leading bits, so a signalling one stays so.
fn narrowed(double: u64, format: Format) -> u64 {
    if !Format::F64.is_nan(double) {
        return format.from_f64(f64::from_bits(double));
    }
    let sign = if Format::F64.is_negative(double) { format.sign_bit() } else { 0 };
    let fraction_bits = Format::F64.fraction_bits();
    sign | format.infinity() | ((double & mask(fraction_bits)) >> (fraction_bits - format.fraction_bits())).max(1)
}

/// C's `1.8p3`.
fn hexadecimal_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let significand = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?;
    // In two steps, as the power alone may be out of range where the result is not.
    Some(significand as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_float_is_read() {
        let spellings = [
            ("1.5", 0x3fc0_0000),
            ("-1.500000e+00", 0xbfc0_0000),
            ("0x3FF8000000000000", 0x3fc0_0000),
            ("f0x3FB8AA3B", 0x3fb8_aa3b),
            ("+0x1.8p+0", 0x3fc0_0000),
            ("-inf", 0xff80_0000),
            ("+qnan", 0x7fc0_0000),
            ("0x7FF4000000000000", 0x7fa0_0000),
        ];
        for (text, bits) in spellings {
            assert_eq!(float(text, None, Format::F32), Some(bits), "{text}");
        }
        assert_eq!(float("0xH3C00", None, Format::F16), Some(0x3c00));
        assert_eq!(float("f0x3FB8AA3B", None, Format::F16), None);
    }
}
