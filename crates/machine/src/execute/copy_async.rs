//! Asynchronous copies, which here are complete at once, and the mbarriers that threads wait for them with.

use warpsmith_device::{ErrorKind, Outcome, Pointer, Window, fault};
use warpsmith_ptx::Type;
use warpsmith_sanitizer::Deed;

use super::context::Context;
use crate::arithmetic::combine::Combine;
use crate::arithmetic::mbarrier::{MAX_COUNT, MbarrierState};
use crate::operand::Predicate;
use crate::program::{BulkCopy, Mbarrier, MbarrierAction, SmallCopy};
use crate::row::{Mask, lanes_of};
use crate::warp::Warp;

fn read(warp: &Warp, context: &mut Context<'_>, at: Pointer) -> Outcome<u64> {
    at.check_window(&[Window::Shared], "`mbarrier`")?;
    context.read_value(warp, at, 8).map(|bits| bits as u64)
}

/// Applies a change, and begins the next phase if that completes this one. Returns the state before it.
fn update(
    warp: &mut Warp,
    context: &mut Context<'_>,
    at: Pointer,
    change: impl Fn(&mut MbarrierState),
) -> Outcome<u64> {
    let before = read(warp, context, at)?;
    let mut state = MbarrierState::from_bits(before);
    change(&mut state);
    if [state.pending, state.expected, state.bytes.abs()].iter().any(|count| !(0..=MAX_COUNT).contains(count)) {
        return fault(ErrorKind::Trap, at.lane, "takes an mbarrier's count out of range; was it initialised?");
    }
    let completes = state.pending == 0 && state.bytes == 0;
    if completes {
        state.phase = !state.phase;
        state.pending = state.expected;
    }
    context.write_value(warp, at, 8, state.to_bits().into())?;
    context.note_instead(2, at, 8, Deed::Signal { completes });
    Ok(before)
}

pub fn mbarrier(operation: &Mbarrier, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    if let MbarrierAction::Test { result, by_parity } = operation.action {
        return test(operation, result, by_parity, warp, context, mask);
    }
    for lane in lanes_of(mask) {
        let at = warp.pointer(operation.address, lane);
        let count = warp.get(operation.operand, lane) as i64;
        let before = update(warp, context, at, |state| apply(operation.action, state, count))?;
        match operation.action {
            MbarrierAction::Init => context.note_instead(1, at, 8, Deed::Write { changes: true }),
            MbarrierAction::Arrive { state, .. } => warp.set(state.slot, lane, before),
            _ => {}
        }
    }
    Ok(())
}

fn apply(action: MbarrierAction, state: &mut MbarrierState, count: i64) {
    match action {
        MbarrierAction::Init | MbarrierAction::Invalidate => {
            *state = MbarrierState { phase: false, expected: count, pending: count, bytes: 0 };
        }
        MbarrierAction::ExpectBytes => state.bytes += count,
        MbarrierAction::CompleteBytes => state.bytes -= count,
        MbarrierAction::Arrive { expects_bytes, drops, .. } => {
            let (arrivals, bytes) = if expects_bytes { (1, count) } else { (count, 0) };
            state.bytes += bytes;
            state.pending -= arrivals;
            state.expected -= if drops { arrivals } else { 0 };
        }
        MbarrierAction::ArriveAfterCopies => state.pending -= count,
        MbarrierAction::Test { .. } => {}
    }
}

fn test(
    operation: &Mbarrier,
    result: Predicate,
    by_parity: bool,
    warp: &mut Warp,
    context: &mut Context<'_>,
    mask: Mask,
) -> Outcome {
    let mut complete = 0;
    for lane in lanes_of(mask) {
        let at = warp.pointer(operation.address, lane);
        let awaited = warp.get(operation.operand, lane);
        let phase = if by_parity { awaited & 1 != 0 } else { MbarrierState::from_bits(awaited).phase };
        let passes = MbarrierState::from_bits(read(warp, context, at)?).phase != phase;
        context.note_instead(1, at, 8, Deed::Await { passes });
        complete |= u32::from(passes) << lane;
    }
    warp.set_predicate(result, complete, mask);
    warp.polls = warp.polls.saturating_add(u32::from(complete != mask));
    Ok(())
}

pub fn small_copy(copy: &SmallCopy, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let SmallCopy { to, from, size, filled } = *copy;
    for lane in lanes_of(mask) {
        let filled = warp.get(filled, lane) as usize;
        if filled > size as usize {
            return fault(ErrorKind::Trap, lane, format!("asks a copy of {size} bytes to read {filled}"));
        }
        let mut bytes = [0; 16];
        if filled != 0 {
            context.read(warp, warp.pointer(from, lane), &mut bytes[..filled], size)?;
        }
        context.write(warp, warp.pointer(to, lane), &bytes[..size as usize], size)?;
    }
    Ok(())
}

pub fn bulk_copy(copy: &BulkCopy, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    for lane in lanes_of(mask) {
        let [to, from] = [copy.to, copy.from].map(|address| warp.pointer(address, lane));
        let size = warp.get(copy.size, lane);
        if !size.is_multiple_of(16) {
            return fault(ErrorKind::Align, lane, format!("copies {size} bytes, which is no multiple of 16"));
        }
        for offset in (0..size).step_by(16) {
            let value = context.read_value(warp, from.plus(offset), 16)?;
            deposit(warp, context, to.plus(offset), value, copy.reduction)?;
        }
        if let Some(mbarrier) = copy.mbarrier {
            update(warp, context, warp.pointer(mbarrier, lane), |state| state.bytes -= size as i64)?;
        }
    }
    Ok(())
}

/// Stores 16 bytes, or combines each of their elements with what is there.
fn deposit(
    warp: &mut Warp,
    context: &mut Context<'_>,
    to: Pointer,
    value: u128,
    reduction: Option<(Combine, Type)>,
) -> Outcome {
    let Some((operation, ty)) = reduction else { return context.write_value(warp, to, 16, value) };
    (0..16).step_by(ty.bytes() as usize).try_for_each(|offset| {
        let element = value >> (8 * offset) & u128::MAX >> (128 - ty.bits());
        let change = |old| operation.apply(ty, Window::Global, old, element, 0);
        context.update(warp, to.plus(offset), ty.bytes() as usize, change).map(drop)
    })
}
