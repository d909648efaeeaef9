//! Asynchronous copies, which here are complete at once, and the mbarriers that threads wait for them with.

use warpsmith_device::{ErrorKind, Outcome, Pointer, SHARED_START, Window, fault, in_block, rank_of};
use warpsmith_ptx::Type;
use warpsmith_sanitizer::Deed;

use super::context::Context;
use super::matrix::direct::copy_chunks;
use crate::arithmetic::combine::Combine;
use crate::arithmetic::mbarrier::{MAX_COUNT, MbarrierState};
use crate::operand::{Address, Predicate, Slot};
use crate::program::{BulkCopy, Mbarrier, MbarrierAction, Signal, SmallCopy};
use crate::row::{LANES, Mask, lanes_of};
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
        if at.window == Window::Shared && rank_of(at.address) != context.rank && context.launch.outside.is_none() {
            return fault(ErrorKind::Bounds, lane, "waits for an mbarrier that is not in its own block");
        }
        let awaited = warp.get(operation.operand, lane);
        let phase = if by_parity { awaited & 1 != 0 } else { MbarrierState::from_bits(awaited).phase };
        let passes = MbarrierState::from_bits(read(warp, context, at)?).phase != phase;
        context.note_instead(1, at, 8, Deed::Await { passes });
        complete |= u32::from(passes) << lane;
        warp.awaited = (!passes).then_some((at.address, phase));
    }
    context.has_passed_mbarrier |= complete != 0;
    warp.set_predicate(result, complete, mask);
    warp.polls = warp.polls.saturating_add(u32::from(complete != mask));
    Ok(())
}

/// Says what a warp waits for, if its last test of an mbarrier was in vain.
pub fn describe_wait(warp: &Warp, context: &Context<'_>) -> Option<String> {
    let (address, phase) = warp.awaited.filter(|_| context.launch.outside.is_none())?;
    let word = (in_block(address, 0) - SHARED_START) as usize / 4;
    let [low, high] = [word, word + 1].map(|word| u64::from(context.shared[word / LANES].0[word % LANES]));
    let state = MbarrierState::from_bits(high << 32 | low);
    let place = context.launch.dispatch.place(Pointer::new(Window::Shared, address, 0));
    let bytes = match state.bytes {
        0 => String::new(),
        lacking @ 1.. => format!(" and {lacking} bytes"),
        excess => format!(" and has had {} bytes more than expected", -excess),
    };
    let lack = format!("it lacks {} of {} arrivals{bytes}", state.pending, state.expected);
    (state.phase == phase).then(|| format!("waits for phase {} of the mbarrier at {place} ({lack})", u8::from(phase)))
}

/// Where bytes go that are sent to `to`, each place with the mbarrier that is told of them.
pub fn receivers(signal: &Signal, to: Pointer, warp: &Warp) -> Outcome<Vec<[Pointer; 2]>> {
    let mbarrier = warp.pointer(signal.mbarrier, to.lane);
    [to, mbarrier].iter().try_for_each(|it| it.check_window(&[Window::Shared], "an asynchronous store"))?;
    let in_pair = |rank: usize| if signal.is_for_pair { rank & !1 | rank_of(mbarrier.address) & 1 } else { rank };
    match signal.multicast {
        Some(mask) => {
            let ranks = lanes_of(warp.get(mask, to.lane) as Mask);
            Ok(ranks.map(|rank| [to.in_block(rank), mbarrier.in_block(in_pair(rank))]).collect())
        }
        None if in_pair(rank_of(to.address)) == rank_of(mbarrier.address) => Ok(vec![[to, mbarrier]]),
        None => fault(
            ErrorKind::Bounds,
            to.lane,
            "sends bytes to one block of its cluster, and tells an mbarrier in another",
        ),
    }
}

/// Tells an mbarrier that some bytes have come.
pub fn complete_bytes(warp: &mut Warp, context: &mut Context<'_>, mbarrier: Pointer, bytes: u64) -> Outcome {
    update(warp, context, mbarrier, |state| state.bytes -= bytes as i64).map(drop)
}

pub fn arrive(warp: &mut Warp, context: &mut Context<'_>, mbarrier: Pointer) -> Outcome {
    update(warp, context, mbarrier, |state| state.pending -= 1).map(drop)
}

pub fn clear(address: Address, size: Slot, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    for lane in lanes_of(mask) {
        let start = warp.pointer(address, lane);
        let size = warp.get(size, lane);
        start.check_window(&[Window::Shared], "`st.bulk`")?;
        if !size.is_multiple_of(8) {
            return fault(ErrorKind::Align, lane, format!("clears {size} bytes, which is no multiple of 8"));
        }
        (0..size).step_by(8).try_for_each(|offset| context.write_value(warp, start.plus(offset), 8, 0))?;
    }
    Ok(())
}

pub fn small_copy(copy: &SmallCopy, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let SmallCopy { to, from, size, filled } = *copy;
    let rest = context.vectors.run(
        #[inline(always)]
        |_| copy_chunks(copy, warp, context, mask),
    );
    for lane in lanes_of(rest) {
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
        let byte_mask = copy.byte_mask.map(|mask| warp.get(mask, lane) as Mask);
        let move_to = |to: Pointer, warp: &mut Warp, context: &mut Context<'_>| {
            (0..size).step_by(16).try_for_each(|offset| match byte_mask {
                None => {
                    let bytes = context.read_value(warp, from.plus(offset), 16)?.to_le_bytes();
                    deposit(warp, context, to.plus(offset), &bytes, copy.reduction)
                }
                Some(mask) => lanes_of(mask).map(|byte| offset + byte as u64).try_for_each(|offset| {
                    let byte = context.read_value(warp, from.plus(offset), 1)?;
                    context.write_value(warp, to.plus(offset), 1, byte)
                }),
            })
        };
        context.check_alignment(warp, to, 16, 16, "writes")?;
        let Some(signal) = &copy.signal else {
            move_to(to, warp, context)?;
            continue;
        };
        for [to, mbarrier] in receivers(signal, to, warp)? {
            move_to(to, warp, context)?;
            complete_bytes(warp, context, mbarrier, size)?;
        }
    }
    Ok(())
}

/// Stores up to 16 bytes, or combines each of their elements with what is there.
pub fn deposit(
    warp: &mut Warp,
    context: &mut Context<'_>,
    to: Pointer,
    bytes: &[u8],
    reduction: Option<(Combine, Type)>,
) -> Outcome {
    let Some((operation, ty)) = reduction else { return context.write(warp, to, bytes, 1) };
    let size = ty.bytes() as usize;
    (0..).step_by(size).zip(bytes.chunks(size)).try_for_each(|(offset, element)| {
        let element = element.iter().rfold(0, |value, byte| value << 8 | u128::from(*byte));
        let change = |old| operation.apply(ty, Window::Global, old, element, 0);
        context.update(warp, to.plus(offset), size, change).map(drop)
    })
}
