//! Attributes as constants.

use warpsmith_base::{Diagnostic, MAX_INPUT_BYTES, Result};
use warpsmith_ir::{Shape, Type, Types};
use warpsmith_llvm::lower::{Constant, ConstantKind};

use crate::Attr;
use crate::attribute::parse_integer;

/// The most scalars in an array that cannot be kept as its bytes.
const MAX_SPELT_OUT: u64 = 1 << 22;

pub(super) fn constant(types: &Types, attr: &Attr, ty: Type) -> Result<Constant> {
    let kind = match attr {
        Attr::Int(value, _) if ty.is_int() => return Ok(spelt_out(types, ty, &[*value])),
        Attr::Number(text, _) if ty.is_scalar() => return Ok(number(ty, literal(text, ty)?)),
        Attr::Dense(..) if ty.is_vector() => {
            return Ok(spelt_out(types, ty, &numbers(attr, ty.scalar(), ty.lanes().into())?));
        }
        Attr::Dense(..) if array_of(types, ty).is_some() && types.leaf_count(ty) > 0 => {
            return dense_array(types, attr, ty);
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

/// The element and the length, if it is an array.
fn array_of(types: &Types, ty: Type) -> Option<(Type, u64)> {
    if let Shape::Array { element, count } = types.aggregate(ty)?.shape { Some((element, count)) } else { None }
}

/// An array of any rank, of scalars or of vectors.
fn dense_array(types: &Types, attr: &Attr, ty: Type) -> Result<Constant> {
    let mut element = ty;
    while let Some((inner, _)) = array_of(types, element) {
        element = inner;
    }
    if element.is_aggregate() {
        return Err(Diagnostic::new(format!("a dense value cannot fill {}", types.display(element))));
    }
    let count = types.leaf_count(ty).saturating_mul(element.lanes().into());
    if element.is_scalar() && matches!(element.bits(), 8 | 16 | 32 | 64) {
        let bytes = dense_bytes(types, attr, element, count)?;
        let kind = if bytes.is_empty() { ConstantKind::Bits(0) } else { ConstantKind::Bytes(bytes.into()) };
        return Ok(Constant { ty, kind });
    }
    match &numbers(attr, element.scalar(), count)?[..] {
        [0] => Ok(Constant::bits(ty, 0)),
        numbers if count <= MAX_SPELT_OUT => Ok(spelt_out(types, ty, numbers)),
        _ => Err(Diagnostic::new(format!("a dense array of {element} has a limit of {MAX_SPELT_OUT} numbers"))),
    }
}

/// `numbers` are all the scalars of a type that is not empty, or one that stands for them all.
fn spelt_out(types: &Types, ty: Type, numbers: &[i128]) -> Constant {
    let (member, count) = match array_of(types, ty) {
        Some(array) => array,
        None if ty.is_scalar() || numbers.len() == 1 && ty.bits() <= 64 => return number(ty, numbers[0]),
        None => (ty.scalar(), ty.lanes().into()),
    };
    let members = match numbers {
        [_] => vec![spelt_out(types, member, numbers); count as usize],
        _ => numbers.chunks(numbers.len() / count as usize).map(|part| spelt_out(types, member, part)).collect(),
    };
    Constant { ty, kind: ConstantKind::Members(members.into()) }
}

fn is_text(types: &Types, ty: Type, length: usize) -> bool {
    array_of(types, ty) == Some((Type::I8, length as u64))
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
            let bytes = bytes
                .collect::<Option<Vec<u8>>>()
                .filter(|_| (8..=128).contains(&element.bits()))
                .ok_or_else(faulty)?;
            let from_bytes = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &low| high << 8 | i128::from(low));
            bytes.chunks(element.bits().div_ceil(8) as usize).map(from_bytes).collect()
        }
        _ => attr.elements().ok_or_else(faulty)?.map(|text| literal(text, element)).collect::<Result<Vec<_>>>()?,
    };
    if numbers.len() == 1 || numbers.len() as u64 == count { Ok(numbers) } else { Err(faulty()) }
}

/// The elements as they lie in memory, or nothing if they are all zero.
pub(super) fn dense_bytes(types: &Types, attr: &Attr, element: Type, count: u64) -> Result<Vec<u8>> {
    let numbers = numbers(attr, element, count)?;
    let size = types.size(element) as usize;
    if numbers.iter().all(|&number| number == 0) {
        return Ok(Vec::new());
    }
    if !element.is_scalar() || size > 16 || count.saturating_mul(size as u64) > MAX_INPUT_BYTES as u64 {
        return Err(Diagnostic::new("a dense value has numbers of at most 128 bits, and a limit of 1 GiB"));
    }
    let all = numbers.iter().cycle().take(count as usize);
    Ok(all.flat_map(|number| number.to_le_bytes().into_iter().take(size)).collect())
}
