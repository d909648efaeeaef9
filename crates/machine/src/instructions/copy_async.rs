//! Asynchronous copies, which here are complete at once, and the `mbarrier` objects that threads wait for them with.

use warpsmith_base::Result;
use warpsmith_device::{ErrorKind, Outcome, Pointer, Window, fault};
use warpsmith_ptx::{Space, Type};
use warpsmith_sanitizer::Deed;

use super::atomic::Operation;
use super::compare::select;
use super::memory::{ignore_cache_hints, is_scope};
use super::{U32, U64};
use crate::access::Context;
use crate::decode::Decoder;
use crate::lanes::map1;
use crate::step::step;
use crate::warp::{Slot, Warp, lanes_of};

/// The most that any count of an mbarrier may be.
const MAX_COUNT: i64 = (1 << 20) - 1;

/// An mbarrier, as it lies in its eight bytes.
#[derive(Clone, Copy)]
struct Mbarrier {
    phase: bool,
    /// Arrivals: those that each phase needs, and those that this one still lacks.
    expected: i64,
    pending: i64,
    /// Bytes that are expected and have not come. They may come first.
    bytes: i64,
}

impl Mbarrier {
    fn from_bits(bits: u64) -> Mbarrier {
        let bits = bits as i64;
        Mbarrier {
            phase: bits < 0,
            pending: bits & MAX_COUNT,
            expected: bits >> 20 & MAX_COUNT,
            bytes: bits << 1 >> 41,
        }
    }

    fn to_bits(self) -> u64 {
        u64::from(self.phase) << 63 | (self.bytes as u64) << 41 >> 1 | (self.expected << 20 | self.pending) as u64
    }

    fn read(warp: &Warp, context: &mut Context<'_>, at: Pointer) -> Outcome<u64> {
        at.check_window(&[Window::Shared], "`mbarrier`")?;
        context.read_value(warp, at, 8).map(|bits| bits as u64)
    }

    /// Applies a change, and begins the next phase if that completes this one. Returns the state before it.
    fn update(warp: &mut Warp, context: &mut Context<'_>, at: Pointer, change: impl Fn(&mut Mbarrier)) -> Outcome<u64> {
        let before = Mbarrier::read(warp, context, at)?;
        let mut state = Mbarrier::from_bits(before);
        change(&mut state);
        if [state.pending, state.expected, state.bytes.abs()].iter().any(|count| !(0..=MAX_COUNT).contains(count)) {
            return fault(ErrorKind::Trap, at.lane, "takes an mbarrier's count out of range; was it initialised?");
        }
        let completes = state.pending == 0 && state.bytes == 0;
        if completes {
            (state.phase, state.pending) = (!state.phase, state.expected);
        }
        context.write_value(warp, at, 8, state.to_bits().into())?;
        context.note_instead(2, at, 8, Deed::Signal { completes });
        Ok(before)
    }
}

pub fn mbarrier(d: &mut Decoder<'_>) -> Result<()> {
    let names = [
        "init",
        "inval",
        "arrive",
        "arrive_drop",
        "expect_tx",
        "complete_tx",
        "test_wait",
        "try_wait",
        "pending_count",
    ];
    let (name, space, _) = (d.require(&names)?, d.space(), d.require(&["b64"])?);
    d.ignore(|word| is_scope(word) || matches!(word, "release" | "acquire" | "relaxed" | "noComplete"));
    match name {
        "arrive" | "arrive_drop" => return arrive(d, space, name == "arrive_drop"),
        "test_wait" | "try_wait" => return wait(d, space),
        "pending_count" => {
            let (target, state) = d.mixed_operands(32, [U64])?;
            d.emit(map1(target, state, |state: u64| Mbarrier::from_bits(state).pending as u32));
            return Ok(());
        }
        _ => {}
    }
    let (address, count) = (d.address(0, space)?, if name == "inval" { d.constant(0, 32) } else { d.source(1, U32)? });
    let change: fn(&mut Mbarrier, i64) = match name {
        "expect_tx" => |state, count| state.bytes += count,
        "complete_tx" => |state, count| state.bytes -= count,
        _ => |state, count| *state = Mbarrier { phase: false, expected: count, pending: count, bytes: 0 },
    };
    let is_init = name == "init";
    d.emit_access(step(move |warp, context, mask| {
        for lane in lanes_of(mask) {
            let (at, count) = (address.of_lane(warp, lane), warp.get(count, lane) as i64);
            Mbarrier::update(warp, context, at, |state| change(state, count))?;
            if is_init {
                context.note_instead(1, at, 8, Deed::Write { changes: true });
            }
        }
        Ok(())
    }));
    Ok(())
}

fn arrive(d: &mut Decoder<'_>, space: Option<Space>, drops: bool) -> Result<()> {
    let (address, expects_bytes) = (d.address(1, space)?, d.take("expect_tx"));
    let operand = if d.arg_count() > 2 { d.source(2, U32)? } else { d.constant(1, 32) };
    let target = d.target(64)?;
    d.emit_access(step(move |warp, context, mask| {
        for lane in lanes_of(mask) {
            let (at, operand) = (address.of_lane(warp, lane), warp.get(operand, lane) as i64);
            let (count, bytes) = if expects_bytes { (1, operand) } else { (operand, 0) };
            let before = Mbarrier::update(warp, context, at, |state| {
                state.bytes += bytes;
                state.pending -= count;
                state.expected -= if drops { count } else { 0 };
            })?;
            warp.set(target.slot, lane, before);
        }
        Ok(())
    }));
    Ok(())
}

fn wait(d: &mut Decoder<'_>, space: Option<Space>) -> Result<()> {
    let (address, by_parity) = (d.address(1, space)?, d.take("parity"));
    let (awaited, result) = (d.source(2, if by_parity { U32 } else { U64 })?, d.target_flag()?);
    d.ignore_args();
    d.emit_access(step(move |warp, context, mask| {
        let mut complete = 0;
        for lane in lanes_of(mask) {
            let (at, awaited) = (address.of_lane(warp, lane), warp.get(awaited, lane));
            let now = Mbarrier::from_bits(Mbarrier::read(warp, context, at)?);
            let phase = if by_parity { awaited & 1 != 0 } else { Mbarrier::from_bits(awaited).phase };
            context.note_instead(1, at, 8, Deed::Await { passes: now.phase != phase });
            complete |= u32::from(now.phase != phase) << lane;
        }
        warp.set_predicate(result, complete, mask);
        warp.polls = warp.polls.saturating_add(u32::from(complete != mask));
        Ok(())
    }));
    Ok(())
}

pub fn copy(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["async"])?;
    if d.take("tensor") {
        d.refuse()
    } else if let Some(name) = d.one_of(&["commit_group", "wait_group", "wait_all", "prefetch"]) {
        manage_groups(d, name)
    } else if d.take("mbarrier") {
        arrive_after_copies(d)
    } else if d.take("bulk") {
        bulk_copy(d)
    } else {
        small_copy(d)
    }
}

/// Only the sanitizer minds which copies are still under way.
fn manage_groups(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let (is_bulk, spared) = (d.take("bulk"), if name == "wait_group" { d.immediate(0)? } else { 0 });
    if matches!(name, "commit_group" | "wait_all") {
        d.emit_notice(move |sanitizer, _, mask| sanitizer.commit_copies(is_bulk, mask));
    }
    if matches!(name, "wait_group" | "wait_all") {
        d.emit_notice(move |sanitizer, _, mask| sanitizer.await_copies(is_bulk, spared, mask));
    }
    d.ignore(|_| true);
    d.ignore_args();
    Ok(())
}

/// Unless it is `.noinc`, it first adds the arrival that it then makes.
fn arrive_after_copies(d: &mut Decoder<'_>) -> Result<()> {
    let (_, _, count, space) = (d.require(&["arrive"])?, d.require(&["b64"])?, i64::from(d.take("noinc")), d.space());
    let address = d.address(0, space)?;
    d.emit_access(step(move |warp, context, mask| {
        lanes_of(mask).try_for_each(|lane| {
            Mbarrier::update(warp, context, address.of_lane(warp, lane), |state| state.pending -= count).map(drop)
        })
    }));
    Ok(())
}

/// How many bytes come from the source; the rest are zeros.
fn source_size(d: &mut Decoder<'_>, size: u64, has_policy: bool) -> Result<Slot> {
    let whole = d.constant(size, 32);
    if d.arg_count() <= 3 + usize::from(has_policy) {
        return Ok(whole);
    }
    let operand = d.arg(3)?;
    if d.declared_type(operand) != Some(Type::Pred) {
        return d.read(operand, U32);
    }
    let (ignores_source, none, chosen) = (d.condition(operand)?, d.constant(0, 32), d.scratch(32));
    select(d, chosen, [none, whole], ignores_source);
    Ok(chosen.slot)
}

fn small_copy(d: &mut Decoder<'_>) -> Result<()> {
    let (has_policy, to_space, from_space) = (d.take("L2::cache_hint"), d.space(), d.space());
    let (to, from, size @ (4 | 8 | 16)) = (d.address(0, to_space)?, d.address(1, from_space)?, d.immediate(2)?) else {
        return d.refuse();
    };
    let filled = source_size(d, size, has_policy)?;
    ignore_cache_hints(d);
    d.ignore_args();
    d.emit_access(step(move |warp, context, mask| {
        for lane in lanes_of(mask) {
            let (mut bytes, filled) = ([0; 16], warp.get(filled, lane) as usize);
            if filled > size as usize {
                return fault(ErrorKind::Trap, lane, format!("asks a copy of {size} bytes to read {filled}"));
            }
            if filled != 0 {
                context.read(warp, from.of_lane(warp, lane), &mut bytes[..filled], size)?;
            }
            context.write(warp, to.of_lane(warp, lane), &bytes[..size as usize], size)?;
        }
        Ok(())
    }));
    Ok(())
}

fn bulk_copy(d: &mut Decoder<'_>) -> Result<()> {
    let reduction = match d.take("reduce").then(|| (d.take_with(Operation::from_name), d.ty(), d.take("noftz"))) {
        Some((Some(operation), Ok(ty), _)) if ty.bits() >= 16 => Some((operation, ty)),
        Some(_) => return d.refuse(),
        None => None,
    };
    let (to_space, from_space) = (d.space(), d.space());
    let (to, from, size) = (d.address(0, to_space)?, d.address(1, from_space)?, d.source(2, U32)?);
    let signals = d.require(&["mbarrier::complete_tx::bytes", "bulk_group"])? != "bulk_group";
    let barrier = signals.then(|| d.address(3, Some(Space::Shared))).transpose()?;
    ignore_cache_hints(d);
    d.emit_access(step(move |warp, context, mask| {
        for lane in lanes_of(mask) {
            let (to, from, size) = (to.of_lane(warp, lane), from.of_lane(warp, lane), warp.get(size, lane));
            if size % 16 != 0 {
                return fault(ErrorKind::Align, lane, format!("copies {size} bytes, which is no multiple of 16"));
            }
            for offset in (0..size).step_by(16) {
                let value = context.read_value(warp, from.plus(offset), 16)?;
                deposit(warp, context, to.plus(offset), value, reduction)?;
            }
            if let Some(barrier) = barrier {
                Mbarrier::update(warp, context, barrier.of_lane(warp, lane), |state| state.bytes -= size as i64)?;
            }
        }
        Ok(())
    }));
    Ok(())
}

/// Stores 16 bytes, or combines each of their elements with what is there.
fn deposit(
    warp: &mut Warp,
    context: &mut Context<'_>,
    to: Pointer,
    value: u128,
    reduction: Option<(Operation, Type)>,
) -> Outcome {
    let Some((operation, ty)) = reduction else { return context.write_value(warp, to, 16, value) };
    (0..16).step_by(ty.bytes() as usize).try_for_each(|offset| {
        let element = value >> (8 * offset) & u128::MAX >> (128 - ty.bits());
        let change = |old| operation.apply(ty, Window::Global, old, element, 0);
        context.update(warp, to.plus(offset), ty.bytes() as usize, change).map(drop)
    })
}
