//! Accesses, lane by lane. This is the way that can do everything, finds faults, and can be watched.

use smallvec::SmallVec;
use warpsmith_base::little_endian;
use warpsmith_device::{ErrorKind, Fault, Outcome, Pointer, Vectors, Window};
use warpsmith_sanitizer::Deed;

use super::addresses::Target;
use super::matrix::{bits_at, set_bits};
use super::spaces::{Arriving, in_lds};
use super::transfer::{extended, load_all, store};
use super::vector::place_part;
use super::{Context, formatted, quick};
use crate::flights::Ticket;
use crate::program::memory::{Access, Action, ScalarAccess, ScalarAction};
use crate::row::{HALF, MAX_LANES, RESULTS, RowId, STAGED, first_lane, half_of, lanes_of};
use crate::scalars::M0;
use crate::wave::Wave;

type Targets = SmallVec<[Target; MAX_LANES]>;

#[inline(always)]
pub fn run<const HALVES: usize>(
    access: &Access,
    wave: &mut Wave,
    context: &mut Context<'_>,
    vectors: Vectors,
) -> Outcome {
    if wave.exec() == 0 || context.arriving.is_empty() && quick::run::<HALVES>(access, wave, context, vectors) {
        return Ok(());
    }
    run_by_lanes(access, wave, context)
}

/// For a wave that has been turned down by the short way for waves in lockstep.
#[inline(never)]
pub fn run_irregular(access: &Access, wave: &mut Wave, context: &mut Context<'_>) -> Outcome {
    if wave.exec() == 0 || quick::run_scattered(access, wave, context).is_some() {
        return Ok(());
    }
    run_by_lanes(access, wave, context)
}

#[inline(never)]
fn run_by_lanes(access: &Access, wave: &mut Wave, context: &mut Context<'_>) -> Outcome {
    let ticket = wave.flights.ticket(&access.issue);
    if let (offset, Action::Convert(formatted)) = access.actions[0] {
        formatted::run(formatted, access.addressing, offset, wave, context)?;
        return context.watcher.review(0, ticket, wave, context.wave);
    }
    // A result may replace the address, so every address comes first.
    let mut all: SmallVec<[Targets; 2]> = SmallVec::new();
    for (offset, action) in &access.actions {
        let is_halved = matches!(action, Action::LoadTransposed { is_halved: true, .. });
        let lanes = if is_halved { half_of(wave.exec(), 0).into() } else { wave.exec() };
        let targets =
            lanes_of(lanes).map(|lane| context.target(access.addressing, *offset, action.bytes(), wave, lane));
        all.push(targets.collect::<Outcome<_>>()?);
    }
    for (part, ((offset, action), targets)) in access.actions.iter().zip(&all).enumerate() {
        if !context.arriving.is_empty() {
            targets.iter().try_for_each(|target| context.check_arrival(target.pointer, action.bytes()))?;
        }
        match *action {
            Action::Load { to, bytes, is_signed, part } => {
                let old = wave.rows[to];
                load_all(targets, to, bytes, is_signed, wave, context)?;
                if let Some(part) = part {
                    let mut new = wave.rows[to];
                    place_part(part, &mut new, &old);
                    lanes_of(wave.exec()).for_each(|lane| wave.rows[to][lane] = new[lane]);
                }
            }
            Action::LoadTransposed { to, bytes, bits, lanes, is_halved } => {
                if wave.exec() != wave.all {
                    return Fault::new(
                        ErrorKind::Mask,
                        first_lane(wave.exec()),
                        "transposes a load while some lanes are not active",
                    )
                    .raise();
                }
                load_all(targets, STAGED[0], bytes, false, wave, context)?;
                transpose(to, 8 * bytes / bits, bits, lanes, is_halved, wave);
            }
            Action::LoadToLds { bytes, is_signed } => {
                load_all(targets, STAGED[0], bytes, is_signed, wave, context)?;
                deposit(bytes, *offset, ticket, wave, context)?;
            }
            Action::Store { from, bytes, shift } => {
                targets.iter().try_for_each(|target| store(*target, from, bytes, shift, wave, context))?;
            }
            Action::Update { atomic, bytes, data, to } => {
                for target in targets {
                    let lane = target.pointer.lane;
                    let operands = data.map(|row| wave.value(row, bytes == 8, lane));
                    let old = if target.skipped == 0 {
                        update(target.pointer, bytes, |old| atomic.apply(old, operands, bytes), context)?
                    } else {
                        0
                    };
                    to.into_iter().for_each(|to| wave.set_value(to, bytes == 8, lane, old));
                }
            }
            Action::Convert(_) => {}
            Action::Count { to, adds } => {
                let count = u64::from(wave.exec().count_ones());
                let old = update(
                    targets[0].pointer,
                    4,
                    |old| if adds { old + count } else { old.wrapping_sub(count) },
                    context,
                )?;
                lanes_of(wave.exec()).for_each(|lane| wave.rows[to][lane] = old as u32);
            }
        }
        context.watcher.review(part, ticket, wave, context.wave)?;
    }
    Ok(())
}

fn update(pointer: Pointer, bytes: usize, change: impl Fn(u64) -> u64, context: &mut Context<'_>) -> Outcome<u64> {
    let old = context.update(pointer, bytes, change)?;
    context.watcher.log(pointer, bytes, Deed::Update, true);
    Ok(old)
}

/// A group of lanes has loaded a matrix row by row, each row in one lane or several. Each gets a column.
fn transpose(to: RowId, items: usize, bits: usize, group: usize, is_halved: bool, wave: &mut Wave) {
    let kept = if is_halved { items / 2 } else { items };
    for lane in 0..if is_halved { HALF } else { wave.lanes() } {
        let column = lane % group;
        for item in 0..items {
            let source = lane - column + item * (group / items) + column / items;
            let value = bits_at(wave, STAGED[0], source, column % items * bits, bits);
            set_bits(wave, to, lane + item / kept * HALF, item % kept * bits, bits, value);
        }
    }
}

/// Puts what each lane has loaded in LDS. A value takes a word at the least, and three words take the room of four.
fn deposit(bytes: usize, offset: i64, ticket: Ticket, wave: &mut Wave, context: &mut Context<'_>) -> Outcome {
    const { assert!(STAGED[0] + 4 <= RESULTS[0]) };
    let bytes = bytes.max(4);
    let start = (wave.scalars[M0] % (1 << 18)).wrapping_add(offset as u32);
    let place = |lane: usize| in_lds(start.wrapping_add((lane * bytes.next_power_of_two()) as u32), lane);
    let exec = wave.exec();
    for lane in lanes_of(exec) {
        store(Target { pointer: place(lane), skipped: 0, step: 4 }, STAGED[0], bytes, 0, wave, context)?;
    }
    let addresses = place(first_lane(exec)).address..place(exec.ilog2() as usize).address + bytes as u64;
    context.arriving.retain(|load| load.addresses != addresses);
    context.arriving.push(Arriving { wave: context.wave, step: wave.next, ticket, addresses });
    Ok(())
}

#[inline(always)]
pub fn run_scalar(access: &ScalarAccess, wave: &mut Wave, context: &mut Context<'_>) -> Outcome {
    if quick::load_scalars(access, wave, context) {
        return Ok(());
    }
    run_scalar_with_care(access, wave, context)
}

#[inline(never)]
pub fn run_scalar_with_care(access: &ScalarAccess, wave: &mut Wave, context: &mut Context<'_>) -> Outcome {
    let offset = wave.scalars.read(access.scalar_offset).wrapping_add_signed(access.offset);
    let (base, room) = match access.is_buffer {
        true => {
            let descriptor = context.descriptor(wave, access.base, false);
            (descriptor.base, (descriptor.stride.max(1) * descriptor.records).saturating_sub(offset))
        }
        false => (wave.scalars.pair(access.base), u64::MAX),
    };
    let pointer = Pointer { window: Window::Global, address: base.wrapping_add(offset), lane: first_lane(wave.exec()) };
    let unit = access.bytes.min(4);
    let bytes = (access.bytes as u64).min(room) as usize / unit * unit;
    if bytes > 0 && !pointer.address.is_multiple_of(unit as u64) {
        let place = context.launch.dispatch.place(pointer);
        let fault = Fault::new(
            ErrorKind::Align,
            pointer.lane,
            format!("uses {bytes} bytes at {place} with a scalar instruction"),
        );
        return fault.about(place).help("the hardware drops the low bits of such an address").raise();
    }
    let words = access.bytes.div_ceil(4);
    let mut value = [0; 64];
    match access.action {
        ScalarAction::Load { is_signed } => {
            // A load of less than a word may be widened to one.
            let length = context.readable(pointer, bytes, (bytes as u64 / 2).max(4));
            if length > 0 {
                context.read(wave, pointer, &mut value[..length])?;
                context.watcher.log(pointer, length, Deed::Read, length == access.bytes);
            }
            let loaded = value.as_chunks().0[..words].iter().map(|word| u32::from_le_bytes(*word));
            wave.scalars
                .set_all(access.data, loaded.map(|word| if is_signed { extended(word, access.bytes) } else { word }));
        }
        _ if bytes == 0 => {}
        ScalarAction::Store => {
            let value: Vec<u8> =
                (access.data..).flat_map(|register| wave.scalars[register].to_le_bytes()).take(bytes).collect();
            let changes = context.write(wave, pointer, &value)?;
            context.watcher.log(pointer, bytes, Deed::Write { changes }, false);
        }
        ScalarAction::Update { atomic, returns } => {
            let words = words as u8;
            let operand = |first: u8| little_endian(&wave.scalars.pair(first).to_le_bytes()[..access.bytes]);
            let operands = [operand(access.data), operand(access.data + words)];
            let old = update(pointer, access.bytes, |old| atomic.apply(old, operands, access.bytes), context)?;
            if returns {
                wave.scalars.set(access.data, words, old);
            }
        }
    }
    context.watcher.review(0, wave.flights.ticket(&access.issue), wave, context.wave)
}
