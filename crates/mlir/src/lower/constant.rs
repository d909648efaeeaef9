//! Attributes as constants.

use warpsmith_base::{Diagnostic, MAX_INPUT_BYTES, Result};
use warpsmith_ir::{Shape, Type, Types};
use warpsmith_llvm::lower::{Constant, ConstantKind};

use crate::Attr;
use crate::read::parse_integer;

pub(super) fn constant(types: &Types, attr: &Attr, ty: Type) -> Result<Constant> {
    let kind = match attr {
        Attr::Int(value, _) if ty.is_int() => return Ok(number(ty, *value)),
        Attr::Number(text, _) if ty.is_scalar() => return Ok(number(ty, literal(text, ty)?)),
        Attr::Dense(..) if ty.is_vector() => {
            let lanes = numbers(attr, ty.scalar(), ty.lanes().into())?;
            if lanes.len() == 1 && ty.bits() <= 64 {
                return Ok(number(ty, lanes[0]));
            }
            let lanes = lanes.iter().cycle().take(ty.lanes() as usize);
            ConstantKind::Members(lanes.map(|&lane| number(ty.scalar(), lane)).collect())
        }
        Attr::Dense(..) if ty.is_aggregate() && types.leaf_count(ty) > 0 => {
            let element = types.leaf(ty, 0).ty.scalar();
            let mut bytes = dense_bytes(types, attr, element, types.size(ty) / types.size(element))?;
            if bytes.is_empty() {
                return Ok(Constant::bits(ty, 0));
            }
            bytes.resize(types.size(ty) as usize, 0);
            ConstantKind::Bytes(bytes.into())
        }
        Attr::String(bytes) if is_text(types, ty, bytes.len()) => ConstantKind::Bytes(bytes.clone()),
        Attr::Array(items) if ty.is_aggregate() && types.member(ty, items.len() as u64).is_none() => {
            let member = |(index, item)| constant(types, item, types.member(ty, index).map_or(Type::VOID, |it| it.ty));
            ConstantKind::Members((0..).zip(&items[..]).map(member).collect::<Result<_>>()?)
        }
        _ => return Err(Diagnostic::new(format!("this value is no constant of type {}", types.display(ty)))),
    };
    Ok(Constant { ty, kind })
}

fn is_text(types: &Types, ty: Type, length: usize) -> bool {
    types.aggregate(ty).is_some_and(|array| array.shape == Shape::Array { element: Type::I8, count: length as u64 })
}

fn number(ty: Type, value: i128) -> Constant {
    if ty.bits() <= 64 || u64::try_from(value).is_ok() {
        return Constant::bits(ty, value as u64);
    }
    let mut bytes = value.to_le_bytes().to_vec();
    bytes.resize(ty.bits().div_ceil(8) as usize, if value < 0 { 0xff } else { 0 });
    Constant { ty, kind: ConstantKind::Bytes(bytes.into()) }
}

/// The bits of a number. A float in hexadecimal is its bits already.
fn literal(text: &str, ty: Type) -> Result<i128> {
    let bits = match (text, ty.float_format()) {
        ("true" | "false", None) => Some((text == "true").into()),
        (_, Some(format)) if !text.contains('x') => format.parse(text).map(i128::from),
        _ => parse_integer(text),
    };
    bits.ok_or_else(|| Diagnostic::new(format!("`{text}` is no value of type {ty}")))
}

/// Either `count` numbers, or one that stands for them all.
pub(super) fn numbers(attr: &Attr, element: Type, count: u64) -> Result<Vec<i128>> {
    let faulty = || Diagnostic::new(format!("expected a dense value with {count} elements of type {element}"));
    let numbers = match attr {
        Attr::Dense(text, _) if let Some(digits) = text.strip_prefix("\"0x") => {
            let bytes = digits.trim_end_matches('"').as_bytes().chunks(2);
            let bytes = bytes.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
            let bytes = bytes.collect::<Option<Vec<u8>>>().filter(|_| element.bits() >= 8).ok_or_else(faulty)?;
            let from_bytes = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &low| high << 8 | i128::from(low));
            bytes.chunks(element.bits().div_ceil(8) as usize).map(from_bytes).collect()
        }
        _ => attr.elements().ok_or_else(faulty)?.map(|text| literal(text, element)).collect::<Result<Vec<_>>>()?,
    };
    if numbers.len() == 1 || numbers.len() as u64 == count { Ok(numbers) } else { Err(faulty()) }
}

/// The elements as they lie in memory, or nothing if they are all zero.
pub(super) fn dense_bytes(types: &Types, attr: &Attr, element: Type, count: u64) -> Result<Vec<u8>> {
    let (numbers, size) = (numbers(attr, element, count)?, types.size(element) as usize);
    if numbers.iter().all(|&number| number == 0) {
        return Ok(Vec::new());
    }
    if !element.is_scalar() || size > 16 || count.saturating_mul(size as u64) > MAX_INPUT_BYTES as u64 {
        return Err(Diagnostic::new("a dense value has numbers of at most 128 bits, and a limit of 1 GiB"));
    }
    let all = numbers.iter().cycle().take(count as usize);
    Ok(all.flat_map(|number| number.to_le_bytes().into_iter().take(size)).collect())
}
