//! Logic, shifts and bit fields.

use warpsmith_base::Result;
use warpsmith_ptx::Type::{self, Bits, Signed, Unsigned};

use super::{U32, integer_type};
use crate::arithmetic::number;
use crate::decode::build::{map1, map2, map3, per_lane};
use crate::decode::decoder::Decoder;
use crate::decode::resolve::Arg;
use crate::operand::{Destination, Predicate, Slot};
use crate::program::{Kind, Meaning, Operation};

/// By the operation that `and`, `or` or `xor` names.
pub fn combine_predicates(result: Predicate, name: &str, sources: [Predicate; 2]) -> Operation {
    let kind = match name {
        "and" => Kind::Both,
        "or" => Kind::Either,
        _ => Kind::JustOne,
    };
    kind.connecting(result, sources)
}

pub fn logic(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    if d.take("pred") {
        let a = d.condition_at(1)?;
        let b = if name.ends_with("not") { Predicate::FALSE.not() } else { d.condition_at(2)? };
        let result = d.destination_flag()?;
        d.emit(combine_predicates(result, name, [a, b]));
        return Ok(());
    }
    let ty = integer_type(d)?;
    let a = d.source(1, ty)?;
    let b = if name.ends_with("not") { d.constant(u64::MAX, ty.bits()) } else { d.source(2, ty)? };
    let destination = d.destination(ty.bits())?;
    if name == "cnot" {
        d.emit(per_lane(destination, [a], |[a]| u64::from(a == 0)));
        return Ok(());
    }
    for word in 0..a.rows() {
        let destination = destination.word(word);
        let sources = [a.word(word), b.word(word)];
        d.emit(match name {
            "and" => Kind::And.of(destination, sources),
            "or" => Kind::Or.of(destination, sources),
            _ => Kind::Xor.of(destination, sources),
        });
    }
    Ok(())
}

pub fn lookup(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["b32"])?;
    let sources = d.sources([U32; 3])?;
    let table = d.immediate(4)?;
    let (value, flag) = d.paired_destinations()?;
    let destination = d.write(value, 32)?;
    let rows: [u32; 8] = std::array::from_fn(|row| (table as u32 >> row & 1).wrapping_neg());
    let choose = |by: u32, clear: u32, set: u32| clear & !by | set & by;
    d.emit(map3(destination, sources, move |a: u32, b: u32, c: u32| {
        let half = |at: usize| choose(b, choose(c, rows[at], rows[at + 1]), choose(c, rows[at + 2], rows[at + 3]));
        choose(a, half(0), half(4))
    }));
    if let Some(name) = d.one_of(&["and", "or"]) {
        let other = d.condition_at(5)?;
        let flag = d.flag(flag)?;
        let is_nonzero = d.scratch_predicate();
        let zero = d.constant(0, 32);
        d.emit(Kind::Equal.comparing(is_nonzero.not(), [destination.slot, zero]));
        d.emit(combine_predicates(flag, name, [is_nonzero, other]));
    }
    Ok(())
}

/// Any amount is allowed, and acts as the width at most.
pub fn shift(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let ty = integer_type(d)?;
    let (destination, sources) = d.mixed_operands(ty.bits(), [ty, U32])?;
    let constant = if matches!(d.arg(2)?, Arg::Constant(_)) { d.immediate(2)? } else { 0 };
    let by = (ty.bits() == 64 && (1..32).contains(&constant)).then_some(constant as u32);
    let meaning =
        if name == "shl" { Meaning::ShiftLeftWide } else { Meaning::ShiftRight { is_signed: ty.is_signed(), by } };
    let operation = match (name, ty) {
        _ if let Some(by) = by => short_shift(destination, sources[0], name, ty, by),
        ("shl", _) if ty.bits() == 64 => map2(destination, sources, |a: u64, by: u32| a.unbounded_shl(by)),
        ("shl", _) => Kind::ShiftLeft.of(destination, sources),
        (_, Signed(64)) => map2(destination, sources, |a: i64, by: u32| a >> by.min(63)),
        (_, Signed(32)) => Kind::ShiftRightSigned.of(destination, sources),
        (_, Signed(_)) => map2(destination, sources, |a: i16, by: u32| i32::from(a) >> by.min(31)),
        (_, Bits(64) | Unsigned(64)) => map2(destination, sources, u64::unbounded_shr),
        (_, Bits(32) | Unsigned(32)) => Kind::ShiftRight.of(destination, sources),
        _ => map2(destination, sources, |a: u16, by: u32| u32::from(a).unbounded_shr(by)),
    };
    d.emit(operation.meaning(meaning));
    Ok(())
}

/// A 64-bit shift by less than a word, as address arithmetic has them.
fn short_shift(destination: Destination, a: Slot, name: &str, ty: Type, by: u32) -> Operation {
    let back = 32 - by;
    match (name, ty.is_signed()) {
        ("shl", _) => Kind::ScaleWide.scaling(destination, a, by),
        (_, false) => map1(destination, [a], move |(low, high): (u32, u32)| (low >> by | high << back, high >> by)),
        _ => map1(destination, [a], move |(low, high): (u32, u32)| {
            (low >> by | high << back, (high as i32 >> by) as u32)
        }),
    }
}

/// What `.clamp` or `.wrap` makes of an amount.
fn limiter(wraps: bool) -> impl Fn(u32) -> u32 + Copy {
    let kept = if wraps { 31 } else { u32::MAX };
    move |amount: u32| (amount & kept).min(32)
}

pub fn funnel_shift(d: &mut Decoder<'_>) -> Result<()> {
    let direction = d.require(&["l", "r"])?;
    let wraps = d.require(&["clamp", "wrap"])? == "wrap";
    let limit = limiter(wraps);
    d.require(&["b32"])?;
    let (destination, sources) = d.operands(U32)?;
    let right = |low: u32, high: u32, by: u32| low.unbounded_shr(by) | high.unbounded_shl(32 - by);
    let operation = match direction {
        "l" => map3(destination, sources, move |low, high, by| right(low, high, 32 - limit(by))),
        _ => map3(destination, sources, move |low, high, by| right(low, high, limit(by))),
    };
    d.emit(operation.meaning(Meaning::Funnel { is_left: direction == "l", wraps }));
    Ok(())
}

pub fn scan(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let ty = integer_type(d)?;
    let bits = ty.bits();
    let as_shift = name == "bfind" && d.take("shiftamt");
    let (destination, sources) = d.mixed_operands(if name == "brev" { bits } else { 32 }, [ty])?;
    d.emit(match name {
        "popc" => per_lane(destination, sources, |[a]| a.count_ones().into()),
        "clz" => per_lane(destination, sources, move |[a]| (a.leading_zeros() + bits - 64).into()),
        "brev" => per_lane(destination, sources, move |[a]| a.reverse_bits() >> (64 - bits)),
        _ => per_lane(destination, sources, move |[a]| match number(ty, a).max(!number(ty, a)).checked_ilog2() {
            Some(top) => u64::from(if as_shift { bits - 1 - top } else { top }),
            None => u64::MAX,
        }),
    });
    Ok(())
}

/// The ISA allows places and lengths up to 255. Beyond that, ptxas ignores the upper bits only in the 32-bit forms.
pub fn extract(d: &mut Decoder<'_>) -> Result<()> {
    let ty = integer_type(d)?;
    let (destination, sources) = d.mixed_operands(ty.bits(), [ty, U32, U32])?;
    let unused = |length: u32| 32 - (length & 0xff).min(32);
    d.emit(match ty {
        Unsigned(32) => map3(destination, sources, move |a: u32, start: u32, length: u32| {
            a.unbounded_shr(start & 0xff) & u32::MAX.unbounded_shr(unused(length))
        })
        .meaning(Meaning::ExtractUnsigned),
        Signed(32) => map3(destination, sources, move |a: i32, start: u32, length: u32| {
            (a >> (start & 0xff).min(31)).unbounded_shl(unused(length)) >> unused(length).min(31)
        }),
        _ => per_lane(destination, sources, move |[a, start, length]| {
            let shifted = (number(ty, a) >> start.min(64)) as u64;
            let length = length.min(64) as u8;
            if length == 0 {
                0
            } else {
                number(if ty.is_signed() { Signed(length) } else { Unsigned(length) }, shifted) as u64
            }
        }),
    });
    Ok(())
}

pub fn insert(d: &mut Decoder<'_>) -> Result<()> {
    let ty = integer_type(d)?;
    let (destination, sources) = d.mixed_operands(ty.bits(), [ty, ty, U32, U32])?;
    let kept = if ty.bits() == 32 { 0xff } else { u32::MAX };
    d.emit(per_lane(destination, sources, move |[field, into, start, length]| {
        let start = start as u32 & kept;
        let length = length as u32 & kept;
        let place = (!u64::MAX.unbounded_shl(length)).unbounded_shl(start);
        into & !place | field.unbounded_shl(start) & place
    }));
    Ok(())
}

pub fn field_mask(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let limit = limiter(d.require(&["clamp", "wrap"])? == "wrap");
    let signed = d.require(&["b32", "u32", "s32"])? == "s32";
    let (destination, sources) = d.operands(U32)?;
    let ones = move |length: u64| (1u64 << limit(length as u32)) - 1;
    d.emit(match name {
        "bmsk" => per_lane(destination, sources, move |[start, length]| ones(length) << limit(start as u32)),
        _ => per_lane(destination, sources, move |[a, length]| {
            let is_negative = signed && a & (ones(length) + 1) >> 1 != 0;
            if is_negative { a | !ones(length) } else { a & ones(length) }
        }),
    });
    Ok(())
}

pub fn find_nth(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["b32"])?;
    let (destination, sources) = d.operands(U32)?;
    d.emit(per_lane(destination, sources, |[bits, base, offset]| {
        let offset = offset as i32;
        let is_set = |at: &u64| bits >> at & 1 != 0;
        let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
        let found = match offset {
            _ if base > 31 => None,
            0 => Some(base).filter(is_set),
            1.. => (base..32).filter(is_set).nth(skipped),
            _ => (0..=base).rev().filter(is_set).nth(skipped),
        };
        found.unwrap_or(u64::MAX)
    }));
    Ok(())
}

pub fn permute(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["b32"])?;
    // In a mode, the two low bits of the selector choose one of four ordinary selectors.
    let selectors: Option<[u32; 4]> = d.take_with(|mode| match mode {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    let (destination, [a, b, mut selector]) = d.operands(U32)?;
    let constant =
        if selectors.is_none() && matches!(d.arg(3)?, Arg::Constant(_)) { Some(d.immediate(3)? as u16) } else { None };
    if let Some(selectors) = selectors {
        let chosen = d.scratch(32);
        d.emit(per_lane(chosen, [selector], move |[selector]| selectors[selector as usize & 3].into()));
        selector = chosen.slot;
    }
    d.emit(
        map3(
            destination,
            [a, b, selector],
            #[inline(always)]
            |a: u32, b: u32, selector: u32| {
                let byte = |index: u32| chosen_byte(a, b, selector >> (4 * index)) << (8 * index);
                byte(0) | byte(1) | byte(2) | byte(3)
            },
        )
        .meaning(constant.filter(|selector| selector & 0x8888 == 0).map(Meaning::PickBytes)),
    );
    Ok(())
}

/// Three bits of `choice` number a byte of `a` and `b`, and the fourth asks for its sign instead.
#[inline(always)]
fn chosen_byte(a: u32, b: u32, choice: u32) -> u32 {
    let is_set = |bit: u32| (choice >> bit & 1).wrapping_neg();
    let byte = (a ^ (a ^ b) & is_set(2)) >> (choice % 4 * 8) & 0xff;
    byte ^ (byte ^ ((byte >> 7) * 0xff)) & is_set(3)
}
