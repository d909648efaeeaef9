//! Loads and stores that convert between a buffer's format and registers.

use warpsmith_amdgpu::isa::Generation;
use warpsmith_base::float::Format;
use warpsmith_device::{ErrorKind, Outcome, fault};

use super::Context;
use super::matrix::{bits_at, set_bits};
use super::transfer::{load_all, store};
use crate::arithmetic::texel::Texel;
use crate::program::memory::{Addressing, Formatted};
use crate::program::vector::Rest;
use crate::row::{STAGED, first_lane, lanes_of};
use crate::wave::Wave;

/// A descriptor gives each register a zero, a one, or from this number on, a component.
const FIRST_COMPONENT: usize = 4;
const ONE: usize = 1;

pub fn run(
    formatted: Formatted,
    addressing: Addressing,
    offset: i64,
    wave: &mut Wave,
    context: &mut Context<'_>,
) -> Outcome {
    let Addressing::Buffer { descriptor, .. } = addressing else { return Ok(()) };
    let Formatted { row, is_store, components, first_half, format } = formatted;
    let generation = context.launch.program.isa.generation();
    let flags = wave.scalars[descriptor + 3];
    let code = format.unwrap_or(match generation {
        Generation::Gfx9 => flags >> 15 & 0xf | (flags >> 12 & 7) << 4,
        Generation::Gfx10 => flags >> 12 & 0x7f,
        _ => flags >> 12 & 0x3f,
    });
    let Some(texel) = Texel::numbered(code, generation) else {
        return fault(
            ErrorKind::Trap,
            first_lane(wave.exec()),
            format!("uses buffer format {code}, which does not exist"),
        );
    };
    let stored = texel.widths.len();
    let selection = |index: usize| match format {
        None => flags as usize >> (3 * index) & 7,
        Some(_) if index < stored => FIRST_COMPONENT + index,
        Some(_) => usize::from(index == 3),
    };
    if is_store && (0..stored).any(|index| selection(index) != FIRST_COMPONENT + index) {
        let deed = "stores through a descriptor that reorders the components, which the machine cannot do";
        return fault(ErrorKind::Trap, first_lane(wave.exec()), deed);
    }
    let in_register = if first_half.is_some() { Format::F16 } else { Format::F32 };
    let bits = in_register.bits() as usize;
    let start = |index: usize| (first_half.map_or(0, |(half, _)| half) + index) * bits;
    let bytes = texel.bytes();
    for lane in lanes_of(wave.exec()) {
        let mut target = context.target(addressing, offset, bytes, wave, lane)?;
        // An element is in range as a whole, or not at all.
        target.skipped = if target.skipped == 0 { 0 } else { u8::MAX };
        if is_store {
            for (index, (at, width)) in texel.places().enumerate() {
                let value = if index < components { bits_at(wave, row, lane, start(index), bits) } else { 0 };
                set_bits(wave, STAGED[0], lane, at, width, texel.encode(value, width, in_register));
            }
            store(target, STAGED[0], bytes, 0, wave, context)?;
            continue;
        }
        load_all(&[target], STAGED[0], bytes, false, wave, context)?;
        if matches!(first_half, Some((_, Rest::Zeros))) {
            wave.rows[row + (components - 1) / 2][lane] = 0;
        }
        for index in 0..components {
            let place = selection(index).checked_sub(FIRST_COMPONENT).and_then(|index| texel.places().nth(index));
            let value = match place {
                Some((at, width)) => texel.decode(bits_at(wave, STAGED[0], lane, at, width), width, in_register),
                None if selection(index) == ONE => texel.one(in_register),
                None => 0,
            };
            set_bits(wave, row, lane, start(index), bits, value);
        }
    }
    Ok(())
}
