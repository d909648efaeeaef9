//! The functions of MLIR's runner libraries, and the maths that our IR has no operation for.

use warpsmith_base::Result;
use warpsmith_base::float::Format;
use warpsmith_interpreter::Memory;
use warpsmith_ir::signed;

use crate::memref::{MemRef, load};

#[derive(Clone, Copy)]
enum Element {
    Float(Format),
    Signed(u32),
    Unsigned,
    /// The runner prints an `i8` as C++ does.
    Character,
}

impl Element {
    fn named(suffix: &str) -> Option<Element> {
        Some(match suffix {
            "F16" => Element::Float(Format::F16),
            "BF16" => Element::Float(Format::BF16),
            "F32" => Element::Float(Format::F32),
            "F64" => Element::Float(Format::F64),
            "I8" => Element::Character,
            "I16" => Element::Signed(16),
            "I32" => Element::Signed(32),
            "I64" => Element::Signed(64),
            "U64" | "Ind" => Element::Unsigned,
            _ => return None,
        })
    }

    fn size(self) -> usize {
        match self {
            Element::Float(format) => format.bits() as usize / 8,
            Element::Signed(bits) => bits as usize / 8,
            Element::Unsigned => 8,
            Element::Character => 1,
        }
    }

    fn text(self, bits: u64) -> Vec<u8> {
        match self {
            Element::Float(format) => shortest(format.to_f64(bits)).into(),
            Element::Signed(width) => signed(bits, width).to_string().into(),
            Element::Unsigned => bits.to_string().into(),
            Element::Character => vec![bits as u8],
        }
    }
}

/// What a print function prints, or `None` if there is none of that name that takes these arguments.
pub(crate) fn printed(name: &str, args: &[u64], memory: &dyn Memory) -> Result<Option<Vec<u8>>> {
    let Some(what) = name.strip_prefix("print") else { return Ok(None) };
    Ok(Some(match (what, args) {
        ("Open", []) => "( ".into(),
        ("Close", []) => " )".into(),
        ("Comma", []) => ", ".into(),
        ("Newline", []) => "\n".into(),
        ("String", &[address]) => c_string(memory, address)?,
        (_, &[bits]) if let Some(element) = Element::named(what) => element.text(bits),
        (_, &[rank, descriptor]) if let Some(element) = what.strip_prefix("Memref").and_then(Element::named) => {
            memref_text(&MemRef::read(memory, rank, descriptor)?, element, memory)?
        }
        _ => return Ok(None),
    }))
}

pub(crate) fn c_string(memory: &dyn Memory, address: u64) -> Result<Vec<u8>> {
    let bytes = (0..).map(|offset| load(memory, address.wrapping_add(offset), 1).map(|byte| byte as u8));
    bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
}

fn memref_text(memref: &MemRef, element: Element, memory: &dyn Memory) -> Result<Vec<u8>> {
    let MemRef { aligned, offset, sizes, strides } = memref;
    let rank = sizes.len();
    let shape = format!("rank = {rank} offset = {offset} sizes = {sizes:?} strides = {strides:?}");
    let mut text = format!("Unranked Memref base@ = {aligned:#x} {shape} data = \n").into_bytes();
    text.extend(b"[".repeat(rank.max(1)));
    let mut indices = vec![0; rank];
    while memref.extent() > 0 {
        let position = indices.iter().zip(strides).fold(*offset, |sum, (&i, s)| sum.wrapping_add(s.wrapping_mul(i)));
        let address = aligned.wrapping_add((position as u64).wrapping_mul(element.size() as u64));
        text.extend(element.text(load(memory, address, element.size())?));
        let Some(axis) = (0..rank).rfind(|&axis| indices[axis] + 1 < sizes[axis]) else { break };
        indices[axis] += 1;
        indices[axis + 1..].fill(0);
        let inner = rank - 1 - axis;
        let line = if inner > 0 { "\n" } else { "" };
        text.extend(format!("{}, {line}{}{}", "]".repeat(inner), " ".repeat(axis + 1), "[".repeat(inner)).bytes());
    }
    text.extend(b"]".repeat(rank.max(1)));
    text.push(b'\n');
    Ok(text)
}

/// C's `%g`.
fn shortest(value: f64) -> String {
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    let scientific = format!("{value:.5e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, exponent @ -4..6)) => trimmed(&format!("{value:.*}", (5 - exponent) as usize)),
        Some((digits, exponent)) => format!("{}e{exponent:+03}", trimmed(digits)),
        None if value.is_nan() && value.is_sign_negative() => "-nan".to_owned(),
        None => scientific.to_lowercase(),
    }
}

/// The result of one of libdevice's functions, as bits.
pub(crate) fn maths(name: &str, args: &[u64]) -> Option<u64> {
    let functions = [
        ("acosh", libm::acosh as fn(f64) -> f64),
        ("asinh", libm::asinh),
        ("atanh", libm::atanh),
        ("cbrt", libm::cbrt),
        ("erf", libm::erf),
        ("erfc", libm::erfc),
        ("expm1", libm::expm1),
        ("log1p", libm::log1p),
    ];
    let name = name.strip_prefix("__nv_")?;
    let &[bits] = args else { return None };
    functions.into_iter().find_map(|(stem, function)| {
        let format = match name.strip_prefix(stem)? {
            "" => Format::F64,
            "f" => Format::F32,
            _ => return None,
        };
        Some(format.from_f64(function(format.to_f64(bits))))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn floats_print_as_in_c() {
        let values = [0.0, -2.5, 100000.0, 999999.5, 0.0001, 0.00001234, 1.0 / 3.0, f64::INFINITY];
        let wanted = ["0", "-2.5", "100000", "1e+06", "0.0001", "1.234e-05", "0.333333", "inf"];
        assert_eq!(values.map(super::shortest), wanted);
    }
}
