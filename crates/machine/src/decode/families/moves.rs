//! Moving values between registers, and addresses between spaces.

use crate::program::Preset;
use warpsmith_base::Result;
use warpsmith_device::{LOCAL_WINDOW, PARAMETER_WINDOW, SHARED_WINDOW, Window, rank_of};
use warpsmith_ptx::{Space, Type};

use super::bits::combine_predicates;
use super::{U64, integer_type};
use crate::arithmetic::number;
use crate::decode::build::{add, copy, keeping_low_bits, map1, map2, per_wide_lane, test_each};
use crate::decode::decoder::Decoder;
use crate::decode::resolve::Arg;
use crate::operand::{Destination, Predicate, Slot};
use crate::program::{Kind, Meaning, Operation};

/// Fills a destination, of the same width or wider, with a value and its sign or zeros.
pub fn extend(destination: Destination, source: Slot, signed: bool) -> Operation {
    let unused = 32 - source.bits.min(32);
    let meaning = (source.bits < 32.min(destination.slot.bits) && destination.slot.bits <= 64)
        .then_some(Meaning::Extend { is_signed: signed });
    keeping_low_bits(match (source.bits, destination.slot.bits, signed) {
        (from, to, _) if from == to => copy(destination, source),
        (_, ..=32, true) => map1(destination, [source], move |a: i32| a << unused >> unused),
        (_, ..=32, false) => map1(destination, [source], move |a: u32| a << unused >> unused),
        (32, 64, true) => Kind::ScaleSigned.scaling(destination, source, 0),
        (32, 64, false) => Kind::Scale.scaling(destination, source, 0),
        (_, 64, true) => {
            map1(destination, [source], move |a: i32| ((a << unused >> unused) as u32, (a << unused >> 31) as u32))
        }
        (_, 64, false) => map1(destination, [source], move |a: u32| (a << unused >> unused, 0)),
        _ => {
            let ty = if signed { Type::Signed } else { Type::Unsigned }(source.bits as u8);
            per_wide_lane(destination, source, move |value| number(ty, value as u64) as u128)
        }
    })
    .meaning(meaning)
}

/// The words of a value that is made of parts of one width, the lowest first.
pub fn join(d: &mut Decoder<'_>, parts: &[Slot]) -> Vec<Slot> {
    let width = parts[0].bits;
    if width >= 32 {
        return parts.iter().flat_map(|part| (0..part.rows()).map(|word| part.word(word))).collect();
    }
    let word = |parts: &[Slot]| {
        let merge = |(low, shift): (Slot, u32), part: &Slot| {
            let merged = d.scratch(32);
            d.emit(
                map2(merged, [low, *part], move |low: u32, high: u32| low & !(u32::MAX << shift) | high << shift)
                    .meaning(Meaning::Merge { shift }),
            );
            (merged.slot, shift + width)
        };
        parts[1..].iter().fold((parts[0], width), merge).0
    };
    parts.chunks((32 / width) as usize).map(word).collect()
}

/// The bits of a value from `start` on, which lie in one word or start one.
pub fn part_of(d: &mut Decoder<'_>, whole: Slot, start: u32, bits: u32) -> Slot {
    let word = whole.word(start / 32);
    let shift = start % 32;
    if shift == 0 {
        return word.with_bits(bits);
    }
    let shifted = d.scratch(bits);
    d.emit(
        map1(shifted, [word], move |word: u32| word >> shift)
            .meaning(Meaning::ShiftRight { is_signed: false, by: Some(shift) }),
    );
    shifted.slot
}

pub fn mov(d: &mut Decoder<'_>) -> Result<()> {
    let ty = d.ty()?;
    let length = d.vector_length();
    let part_type = |parts: &[Arg<'_>]| {
        let is_even = matches!(parts.len(), 2 | 4) && ty.bits() >= 8 * parts.len() as u32;
        is_even.then(|| Type::Bits((ty.bits() / parts.len() as u32) as u8))
    };
    match (d.arg(0)?, d.arg(1)?) {
        (result, value) if ty == Type::Pred => {
            let value = d.condition(value)?;
            let result = d.flag(result)?;
            d.emit(combine_predicates(result, "or", [value, Predicate::FALSE]));
        }
        _ if length > 1 => {
            // Through copies, since the two vectors may share registers.
            let copies: Vec<Destination> = (0..length).map(|_| d.scratch(ty.bits())).collect();
            for (element, held) in d.elements(1, length)?.iter().zip(&copies) {
                let value = d.read(element, ty)?;
                d.emit(copy(*held, value));
            }
            d.elements(0, length)?.iter().zip(copies).try_for_each(|(element, held)| d.assign(element, held.slot))?;
        }
        (result, Arg::Vector(parts)) if let Some(part) = part_type(parts) => {
            let parts = parts.iter().map(|value| d.read(value, part)).collect::<Result<Vec<_>>>()?;
            let words = join(d, &parts);
            let destination = d.write(result, ty.bits())?;
            (0..).zip(words).for_each(|(index, word)| d.emit(copy(destination.word(index), word)));
        }
        (Arg::Vector(parts), value) if let Some(part) = part_type(parts) => {
            let whole = d.read(value, ty)?;
            for (index, result) in (0..).zip(parts).filter(|(_, result)| !matches!(result, Arg::Sink)) {
                let value = part_of(d, whole, index * part.bits(), part.bits());
                d.assign(result, value)?;
            }
        }
        (result, value) => {
            let value = d.read(value, ty)?;
            d.assign(result, value)?;
        }
    }
    Ok(())
}

/// The generic address of a space's address 0.
fn window_start(d: &mut Decoder<'_>, space: Space) -> u64 {
    match d.window(Some(space)) {
        (Window::Shared, _) => SHARED_WINDOW,
        (Window::Local, _) => LOCAL_WINDOW,
        (_, start) => start,
    }
}

pub fn convert_address(d: &mut Decoder<'_>) -> Result<()> {
    let from_generic = d.take("to");
    let Some(space) = d.space() else { return d.refuse() };
    let ty = integer_type(d)?;
    let start = window_start(d, space);
    let source = d.source(1, ty)?;
    let result = d.arg(0)?;
    if start == 0 {
        return d.assign(result, source);
    }
    let destination = d.write(result, ty.bits())?;
    // From sm_90 on ptxas keeps the lower word and sets the upper one, so an address below the window ends up above it.
    if space == Space::Shared && ty.bits() == 64 && d.module.gpu.sm >= 90 {
        let upper = if from_generic { 0 } else { (SHARED_WINDOW >> 32) as u32 };
        let operation = map1(destination, [source.with_bits(32)], move |lower: u32| (lower, upper));
        d.emit(keeping_low_bits(operation).meaning(Meaning::WithUpperWord(upper)));
        return Ok(());
    }
    let offset = d.constant(if from_generic { start.wrapping_neg() } else { start }, ty.bits());
    d.emit(add(destination, [source, offset]));
    Ok(())
}

pub fn is_in_space(d: &mut Decoder<'_>) -> Result<()> {
    let reaches_cluster = d.take("shared::cluster");
    let Some(space) = d.space().or(reaches_cluster.then_some(Space::Shared)) else { return d.refuse() };
    let address = d.source(1, U64)?;
    let result = d.destination_flag()?;
    if space == Space::Shared && !reaches_cluster && d.is_clustered() {
        let own = d.preset(Preset::SharedBase, 64);
        let is_own =
            |[address, own]: [u64; 2]| address >> 32 == SHARED_WINDOW >> 32 && rank_of(address) == rank_of(own);
        d.emit(test_each(result, [address, own], is_own));
        return Ok(());
    }
    let constants = d.module.constants.clone();
    let is_inside = move |address: u64| match address & !0xffff_ffff {
        SHARED_WINDOW => space == Space::Shared,
        LOCAL_WINDOW => space == Space::Local,
        // Constants and parameters have their windows inside the global one.
        PARAMETER_WINDOW if space == Space::Param => true,
        _ => space == Space::Global || (space == Space::Const && constants.contains(&address)),
    };
    d.emit(test_each(result, [address], move |[address]| is_inside(address)));
    Ok(())
}
