//! Integer arithmetic. Where only the low bits matter, 16-bit operations share the 32-bit operations.

use warpsmith_base::Result;
use warpsmith_ptx::Type::{self, Signed, Unsigned};

use super::integer_type;
use crate::arithmetic::{fieldwise, number, saturate};
use crate::decode::build::{add, map1, map2, map3, per_lane};
use crate::decode::decoder::Decoder;
use crate::decode::resolve::Arg;
use crate::operand::{Destination, Slot};
use crate::program::{AddWithCarry, Kind, Meaning, Operation};

fn subtract(destination: Destination, sources: [Slot; 2]) -> Operation {
    if destination.slot.bits > 32 { Kind::SubtractWide } else { Kind::Subtract }.of(destination, sources)
}

/// The type of a whole operand and that of its parts, which differ for `.s16x2` and `.u16x2`.
fn packed_type(d: &mut Decoder<'_>) -> Result<(Type, Type)> {
    match d.one_of(&["s16x2", "u16x2"]) {
        Some("s16x2") => Ok((Type::Bits(32), Signed(16))),
        Some(_) => Ok((Type::Bits(32), Unsigned(16))),
        None => integer_type(d).map(|ty| (ty, ty)),
    }
}

pub fn sum(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let (ty, part) = packed_type(d)?;
    let subtracts = name.starts_with("sub");
    let carry_in = name.ends_with('c');
    let carry_out = d.take("cc");
    let saturates = d.take("sat");
    let (destination, sources) = d.operands(ty)?;
    d.emit(if carry_in || carry_out {
        Operation::AddWithCarry(AddWithCarry { destination, sources, subtracts, carry_in, carry_out })
    } else if saturates || ty != part {
        let exact =
            move |[a, b]: [u64; 2]| number(part, a) + if subtracts { -number(part, b) } else { number(part, b) };
        let result = move |values| if saturates { saturate(part, exact(values)) } else { exact(values) } as u64;
        per_lane(destination, sources, move |values| fieldwise(ty.bits(), part.bits(), values, result))
    } else if subtracts {
        subtract(destination, sources)
    } else {
        add(destination, sources)
    });
    Ok(())
}

pub fn product(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let ty = integer_type(d)?;
    let part = d.require(&["lo", "hi", "wide"])?;
    let carry_in = name == "madc";
    let carry_out = name != "mul" && d.take("cc");
    let saturates = name != "mul" && d.take("sat");
    let bits = match part {
        "wide" if ty.bits() == 64 => return d.refuse(),
        "wide" => 2 * ty.bits(),
        _ => ty.bits(),
    };
    let [a, b] = d.sources([ty; 2])?;
    let addend = (name != "mul").then(|| d.source(3, Type::Bits(bits as u8))).transpose()?;
    let destination = d.destination(bits)?;
    let is_plain = !(carry_in || carry_out || saturates);
    if let (Some(c), "lo", ..=32, true) = (addend, part, bits, is_plain) {
        d.emit(Kind::MultiplyAdd.of(destination, [a, b, c]));
        return Ok(());
    }
    let product = if addend.is_some() { d.scratch(bits) } else { destination };
    let factor = if matches!(d.arg(2)?, Arg::Constant(_)) { d.immediate(2)? } else { 0 };
    d.emit(multiply(product, [a, b], ty, part, factor));
    if let Some(addend) = addend {
        let terms = [product.slot, addend];
        d.emit(match (is_plain, saturates) {
            (true, _) => add(destination, terms),
            (_, true) => per_lane(destination, terms, move |[a, b]| saturate(ty, number(ty, a) + number(ty, b)) as u64),
            _ => Operation::AddWithCarry(AddWithCarry {
                destination,
                sources: terms,
                subtracts: false,
                carry_in,
                carry_out,
            }),
        });
    }
    Ok(())
}

/// `factor` is the second source if that is a constant. Scaling an index by a power of two is the commonest product.
fn multiply(destination: Destination, sources: [Slot; 2], ty: Type, part: &str, factor: u64) -> Operation {
    let shift = factor.trailing_zeros();
    let is_shift = factor.is_power_of_two() && (1..31).contains(&shift);
    let whole = Meaning::WholeProduct { is_signed: ty.is_signed() };
    let high = Meaning::HighProduct { is_signed: ty.is_signed() };
    match (part, ty) {
        ("lo", _) if ty.bits() == 64 => map2(destination, sources, u64::wrapping_mul).meaning(Meaning::MultiplyWide),
        ("lo", _) => Kind::Multiply.of(destination, sources),
        ("wide", Signed(32)) if is_shift => Kind::ScaleSigned.scaling(destination, sources[0], shift),
        ("wide", Unsigned(32)) if is_shift => Kind::Scale.scaling(destination, sources[0], shift),
        ("wide", Signed(32)) => map2(destination, sources, |a: i32, b: i32| i64::from(a) * i64::from(b)).meaning(whole),
        ("wide", Unsigned(32)) => {
            map2(destination, sources, |a: u32, b: u32| u64::from(a) * u64::from(b)).meaning(whole)
        }
        ("hi", Signed(32)) => {
            map2(destination, sources, |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as u32).meaning(high)
        }
        ("hi", Unsigned(32)) => {
            map2(destination, sources, |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32).meaning(high)
        }
        _ => {
            let shift = if part == "hi" { ty.bits() } else { 0 };
            per_lane(destination, sources, move |[a, b]| (number(ty, a).wrapping_mul(number(ty, b)) >> shift) as u64)
        }
    }
}

pub fn product24(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let ty = integer_type(d)?;
    let shift = if d.require(&["lo", "hi"])? == "hi" { 16 } else { 0 };
    let narrow = if ty.is_signed() { Signed(24) } else { Unsigned(24) };
    let saturates = d.take("sat");
    let (destination, [a, b]) = d.operands(ty)?;
    let c = if name == "mad24" { d.source(3, ty)? } else { d.constant(0, 32) };
    d.emit(per_lane(destination, [a, b, c], move |[a, b, c]| {
        let total = number(ty, ((number(narrow, a) * number(narrow, b)) >> shift) as u64) + number(ty, c);
        (if saturates { saturate(ty, total) } else { total }) as u64
    }));
    Ok(())
}

/// The ISA leaves division by zero open. The code that ptxas makes for it sets every bit, of the quotient and of the
/// remainder.
pub fn quotient(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let ty = integer_type(d)?;
    let wants_remainder = name == "rem";
    let (destination, sources) = d.operands(ty)?;
    d.emit(per_lane(destination, sources, move |[a, b]| match (ty.is_signed(), wants_remainder) {
        _ if b == 0 => u64::MAX,
        (false, false) => a / b,
        (false, true) => a % b,
        (true, false) => (number(ty, a) as i64).wrapping_div(number(ty, b) as i64) as u64,
        (true, true) => (number(ty, a) as i64).wrapping_rem(number(ty, b) as i64) as u64,
    }));
    Ok(())
}

pub fn extreme(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let (ty, part) = packed_type(d)?;
    let is_max = name == "max";
    let relu = d.take("relu");
    let (destination, sources) = d.operands(ty)?;
    let meaning = (part.bits() >= 32 && !relu).then_some(Meaning::Extreme { is_max, is_signed: part.is_signed() });
    let operation = match (part, is_max, relu) {
        (Signed(32), false, false) => Kind::Min.of(destination, sources),
        (Signed(32), true, false) => Kind::Max.of(destination, sources),
        (Unsigned(32), false, false) => map2(destination, sources, u32::min),
        (Unsigned(32), true, false) => map2(destination, sources, u32::max),
        _ => per_lane(destination, sources, move |values| {
            fieldwise(ty.bits(), part.bits(), values, |[a, b]| {
                let chosen = if (number(part, a) > number(part, b)) == is_max { a } else { b };
                if relu && number(part, chosen) < 0 { 0 } else { chosen }
            })
        }),
    };
    d.emit(operation.meaning(meaning));
    Ok(())
}

pub fn sign(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let ty = integer_type(d)?;
    let (destination, [a]) = d.operands(ty)?;
    let zero = d.constant(0, ty.bits());
    d.emit(match (name, ty) {
        ("neg", _) => subtract(destination, [zero, a]),
        (_, Signed(32)) => map1(destination, [a], i32::wrapping_abs).meaning(Meaning::Absolute),
        _ => per_lane(destination, [a], move |[a]| number(ty, a).unsigned_abs() as u64),
    });
    Ok(())
}

pub fn absolute_difference(d: &mut Decoder<'_>) -> Result<()> {
    let ty = integer_type(d)?;
    let (destination, sources) = d.operands(ty)?;
    d.emit(per_lane(destination, sources, move |[a, b, c]| {
        c.wrapping_add(number(ty, a).abs_diff(number(ty, b)) as u64)
    }));
    Ok(())
}

pub fn dot_product(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let first_byte = if name == "dp2a" && d.require(&["lo", "hi"])? == "hi" { 2 } else { 0 };
    let a_signed = integer_type(d)?.is_signed();
    let b_signed = integer_type(d)?.is_signed();
    let (destination, sources) = d.operands(Type::Bits(32))?;
    // Each field is extended with its sign, and the extension is masked off again if it is unsigned.
    let field = |word: u32, index: u32, width: u32, signed: bool| {
        let extended = ((word << (32 - width * (index + 1))) as i32 >> (32 - width)) as u32;
        extended & if signed { u32::MAX } else { (1 << width) - 1 }
    };
    let term = move |a, b, index, width| {
        field(a, index, width, a_signed).wrapping_mul(field(b, first_byte + index, 8, b_signed))
    };
    d.emit(match name {
        "dp4a" => map3(destination, sources, move |a: u32, b: u32, c: u32| {
            (0..4).fold(c, |sum, at| sum.wrapping_add(term(a, b, at, 8)))
        }),
        _ => map3(destination, sources, move |a: u32, b: u32, c: u32| {
            (0..2).fold(c, |sum, at| sum.wrapping_add(term(a, b, at, 16)))
        }),
    });
    Ok(())
}
