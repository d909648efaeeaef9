//! The video instructions: arithmetic on the bytes and half-words of a register.

use warpsmith_base::Result;
use warpsmith_ptx::Type::{self, Signed, Unsigned};

use super::compare::Relation;
use super::{U32, integer_type};
use crate::arithmetic::{number, saturate};
use crate::decode::build::per_lane;
use crate::decode::decoder::Decoder;
use crate::decode::resolve::Arg;
use crate::operand::Slot;

pub fn is_video(name: &str) -> bool {
    let stem = name.trim_end_matches(['2', '4']);
    matches!(stem, "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vavrg" | "vset")
        || matches!(name, "vshl" | "vshr" | "vmad")
}

/// A register with the parts of it that are meant.
#[derive(Clone, Copy)]
struct Selection {
    /// 8 or 16 where there is a selector, and otherwise 32.
    width: u8,
    /// The selector's digits, the last of them in the lowest four bits.
    digits: u32,
    count: u32,
    negated: bool,
}

fn selection<'a>(d: &mut Decoder<'a>, index: usize) -> Result<(Arg<'a>, Selection)> {
    let whole = Selection { width: 32, digits: 0, count: 0, negated: false };
    let arg = d.arg(index)?;
    let Arg::Part { register, selector, negated } = *arg else { return Ok((arg.clone(), whole)) };
    let (width, digits) = match selector.split_at_checked(1) {
        None => return Ok((Arg::Register(register), Selection { negated, ..whole })),
        Some(("b", digits)) if digits.len() <= 4 => (8, digits),
        Some(("h", digits)) if digits.len() <= 2 => (16, digits),
        Some(_) => return Err(d.expected("a selector such as .b0 or .h1", arg)),
    };
    let Ok(parsed) = u32::from_str_radix(digits, 16) else { return Err(d.expected("digits in its selector", arg)) };
    Ok((Arg::Register(register), Selection { width, digits: parsed, count: digits.len() as u32, negated }))
}

fn source(d: &mut Decoder<'_>, index: usize) -> Result<(Slot, Selection)> {
    let (arg, selection) = selection(d, index)?;
    Ok((d.read(&arg, U32)?, selection))
}

fn narrowed(ty: Type, width: u8) -> Type {
    if ty.is_signed() { Signed(width) } else { Unsigned(width) }
}

/// Part `index` of a value, with the sign that `ty` gives it.
fn part(ty: Type, width: u8, value: u64, index: u32) -> i128 {
    number(narrowed(ty, width), value.unbounded_shr(index * u32::from(width)))
}

fn merged(into: u64, width: u8, index: u32, value: i128) -> u64 {
    let shift = index * u32::from(width) % 32;
    let field = (1u64 << width) - 1;
    into & !(field << shift) | (value as u64 & field) << shift
}

type Binary = Box<dyn Fn(i128, i128) -> i128 + Send + Sync>;

fn operation(d: &mut Decoder<'_>, stem: &str) -> Result<Binary> {
    Ok(match stem {
        "vadd" => Box::new(|a, b| a + b),
        "vsub" => Box::new(|a, b| a - b),
        "vabsdiff" => Box::new(|a, b| (a - b).abs()),
        "vmin" => Box::new(i128::min),
        "vmax" => Box::new(i128::max),
        "vavrg" => Box::new(|a, b| (a + b + i128::from(a + b >= 0)) >> 1),
        "vset" => {
            let Some(relation) = d.take_with(Relation::from_name) else { return d.refuse() };
            Box::new(move |a, b| relation.holds(Some(a.cmp(&b))).into())
        }
        _ => {
            let wraps = d.require(&["clamp", "wrap"])? == "wrap";
            let left = stem == "vshl";
            let amount = move |by: i128| if wraps { by & 31 } else { by.clamp(0, 32) };
            // The intermediate result has 34 bits.
            Box::new(move |a, by| if left { number(Signed(34), (a << amount(by)) as u64) } else { a >> amount(by) })
        }
    })
}

pub fn video(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let stem = name.trim_end_matches(['2', '4']);
    let result_type = if stem == "vset" { U32 } else { integer_type(d)? };
    let types = [result_type, integer_type(d)?, integer_type(d)?];
    let (a, a_parts) = source(d, 1)?;
    let (b, b_parts) = source(d, 2)?;
    let (c, c_parts) = if d.arg_count() > 3 { source(d, 3)? } else { (d.constant(0, 32), a_parts) };
    let (result, result_parts) = selection(d, 0)?;
    let destination = d.write(&result, 32)?;
    let parts = [result_parts, a_parts, b_parts];
    let function = match name.as_bytes()[name.len() - 1] {
        b'2' => packed(d, stem, 16, types, parts)?,
        b'4' => packed(d, stem, 8, types, parts)?,
        _ if stem == "vmad" => multiply_add(d, types, [a_parts, b_parts, c_parts]),
        _ => scalar(d, stem, types, parts)?,
    };
    d.emit(per_lane(destination, [a, b, c], function));
    Ok(())
}

type Function = Box<dyn Fn([u64; 3]) -> u64 + Send + Sync>;

fn scalar(
    d: &mut Decoder<'_>,
    stem: &str,
    [ty, a_type, b_type]: [Type; 3],
    [to, x, y]: [Selection; 3],
) -> Result<Function> {
    let operation = operation(d, stem)?;
    let saturates = d.take("sat");
    let second: Option<fn(i128, i128) -> i128> = d.take_with(|word| match word {
        "add" => Some((|a, b| a + b) as fn(i128, i128) -> i128),
        "min" => Some(i128::min),
        "max" => Some(i128::max),
        _ => None,
    });
    Ok(Box::new(move |[a, b, c]| {
        let exact = operation(part(a_type, x.width, a, x.digits), part(b_type, y.width, b, y.digits));
        let value = if saturates { saturate(narrowed(ty, to.width), exact) } else { exact };
        merged(c, to.width, to.digits, second.map_or(value, |second| second(value, number(ty, c))))
    }))
}

fn multiply_add(d: &mut Decoder<'_>, [_, a_type, b_type]: [Type; 3], [x, y, z]: [Selection; 3]) -> Function {
    let saturates = d.take("sat");
    let plus_one = i128::from(d.take("po"));
    let shift = d.one_of(&["shr7", "shr15"]).map_or(0, |word| if word == "shr7" { 7 } else { 15 });
    let negates_product = x.negated != y.negated;
    let negates_addend = z.negated && d.arg_count() > 3;
    let is_signed = a_type.is_signed() || b_type.is_signed() || negates_product || negates_addend;
    let ty = if is_signed { Signed(32) } else { U32 };
    Box::new(move |[a, b, c]| {
        let product = part(a_type, x.width, a, x.digits) * part(b_type, y.width, b, y.digits);
        let addend = if negates_addend { -number(ty, c) } else { number(ty, c) };
        let total = (if negates_product { -product } else { product } + addend + plus_one) >> shift;
        (if saturates { saturate(ty, total) } else { total }) as u64
    })
}

fn packed(
    d: &mut Decoder<'_>,
    stem: &str,
    width: u8,
    [ty, a_type, b_type]: [Type; 3],
    [to, x, y]: [Selection; 3],
) -> Result<Function> {
    let operation = operation(d, stem)?;
    let saturates = d.take("sat");
    let accumulates = d.take("add");
    let count = 32 / u32::from(width);
    // The parts of `a` and then of `b` are numbered together, and by default each operand selects its own.
    let chosen = move |parts: Selection, first: u32, index: u32| {
        if parts.count == 0 { first + index } else { parts.digits >> (4 * index) & 7 }
    };
    let is_written = move |index: &u32| to.count == 0 || (0..to.count).any(|digit| chosen(to, 0, digit) == *index);
    Ok(Box::new(move |[a, b, c]| {
        (0..count).filter(is_written).fold(c, |result, index| {
            let both = b << 32 | a;
            let exact = operation(
                part(a_type, width, both, chosen(x, 0, index)),
                part(b_type, width, both, chosen(y, count, index)),
            );
            let value = if saturates { saturate(narrowed(ty, width), exact) } else { exact };
            if accumulates { result.wrapping_add(value as u64) } else { merged(result, width, index, value) }
        })
    }))
}
