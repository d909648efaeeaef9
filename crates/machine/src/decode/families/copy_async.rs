//! Asynchronous copies, and the `mbarrier` objects that threads wait for them with.

use warpsmith_base::Result;
use warpsmith_ptx::{Space, Type};

use super::compare::select;
use super::memory::{ignore_cache_hints, is_scope};
use super::{U32, U64};
use crate::arithmetic::combine::Combine;
use crate::arithmetic::mbarrier::MbarrierState;
use crate::decode::build::map1;
use crate::decode::decoder::Decoder;
use crate::operand::Slot;
use crate::program::{BulkCopy, Event, Mbarrier, MbarrierAction, Operation, Signal, SmallCopy};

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
    let name = d.require(&names)?;
    let space = d.space();
    d.require(&["b64"])?;
    d.ignore(|word| is_scope(word) || matches!(word, "release" | "acquire" | "relaxed" | "noComplete"));
    match name {
        "arrive" | "arrive_drop" => return arrive(d, space, name == "arrive_drop"),
        "test_wait" | "try_wait" => return wait(d, space),
        "pending_count" => {
            let (destination, state) = d.mixed_operands(32, [U64])?;
            d.emit(map1(destination, state, |state: u64| MbarrierState::from_bits(state).pending as u32));
            return Ok(());
        }
        _ => {}
    }
    let address = d.address(0, space)?;
    let operand = if name == "inval" { d.constant(0, 32) } else { d.source(1, U32)? };
    let action = match name {
        "expect_tx" => MbarrierAction::ExpectBytes,
        "complete_tx" => MbarrierAction::CompleteBytes,
        "init" => MbarrierAction::Init,
        _ => MbarrierAction::Invalidate,
    };
    d.emit_access(Operation::Mbarrier(Mbarrier { action, address, operand }));
    Ok(())
}

fn arrive(d: &mut Decoder<'_>, space: Option<Space>, drops: bool) -> Result<()> {
    let address = d.address(1, space)?;
    let operand = if d.arg_count() > 2 { d.source(2, U32)? } else { d.constant(1, 32) };
    let action = MbarrierAction::Arrive { state: d.destination(64)?, expects_bytes: d.take("expect_tx"), drops };
    d.emit_access(Operation::Mbarrier(Mbarrier { action, address, operand }));
    Ok(())
}

fn wait(d: &mut Decoder<'_>, space: Option<Space>) -> Result<()> {
    let address = d.address(1, space)?;
    let by_parity = d.take("parity");
    let operand = d.source(2, if by_parity { U32 } else { U64 })?;
    let action = MbarrierAction::Test { result: d.destination_flag()?, by_parity };
    d.ignore_args();
    d.emit_access(Operation::Mbarrier(Mbarrier { action, address, operand }));
    Ok(())
}

pub fn copy(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["async"])?;
    if let Some(name) = d.one_of(&["commit_group", "wait_group", "wait_all", "prefetch"]) {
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
    let is_bulk = d.take("bulk");
    let spared = if name == "wait_group" { d.immediate(0)? } else { 0 };
    if matches!(name, "commit_group" | "wait_all") {
        d.emit_notice(Event::CommitCopies { is_bulk });
    }
    if matches!(name, "wait_group" | "wait_all") {
        d.emit_notice(Event::AwaitCopies { is_bulk, spared });
    }
    d.ignore(|_| true);
    d.ignore_args();
    Ok(())
}

/// Unless it is `.noinc`, it first adds the arrival that it then makes.
fn arrive_after_copies(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["arrive"])?;
    d.require(&["b64"])?;
    let count = u64::from(d.take("noinc"));
    let space = d.space();
    let address = d.address(0, space)?;
    let operand = d.constant(count, 32);
    d.emit_access(Operation::Mbarrier(Mbarrier { action: MbarrierAction::ArriveAfterCopies, address, operand }));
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
    let ignores_source = d.condition(operand)?;
    let none = d.constant(0, 32);
    let chosen = d.scratch(32);
    select(d, chosen, [none, whole], ignores_source);
    Ok(chosen.slot)
}

fn small_copy(d: &mut Decoder<'_>) -> Result<()> {
    let has_policy = d.take("L2::cache_hint");
    let to_space = d.space();
    let from_space = d.space();
    let to = d.address(0, to_space)?;
    let from = d.address(1, from_space)?;
    let size @ (4 | 8 | 16) = d.immediate(2)? else { return d.refuse() };
    let filled = source_size(d, size, has_policy)?;
    ignore_cache_hints(d);
    d.ignore_args();
    d.emit_access(Operation::SmallCopy(SmallCopy { to, from, size, filled }));
    Ok(())
}

fn bulk_copy(d: &mut Decoder<'_>) -> Result<()> {
    let reduction = match d.take("reduce").then(|| (d.take_with(Combine::from_name), d.ty(), d.take("noftz"))) {
        Some((Some(operation), Ok(ty), _)) if ty.bits() >= 16 => Some((operation, ty)),
        Some(_) => return d.refuse(),
        None => None,
    };
    let to_space = d.space();
    let from_space = d.space();
    let to = d.address(0, to_space)?;
    let from = d.address(1, from_space)?;
    let size = d.source(2, U32)?;
    let signals = d.require(&["mbarrier::complete_tx::bytes", "bulk_group"])? != "bulk_group";
    let signal = signals.then(|| signal(d, 3, 4)).transpose()?;
    let byte_mask = d.take("cp_mask").then(|| d.source(d.arg_count() - 1, Type::Bits(16))).transpose()?;
    ignore_cache_hints(d);
    d.emit_access(Operation::BulkCopy(Box::new(BulkCopy { to, from, size, reduction, signal, byte_mask })));
    Ok(())
}

/// Is given the operand that is the mbarrier, and the one that would be the mask of a multicast.
pub fn signal(d: &mut Decoder<'_>, mbarrier: usize, mask: usize) -> Result<Signal> {
    let mbarrier = d.address(mbarrier, Some(Space::Shared))?;
    let multicast = d.take("multicast::cluster").then(|| d.source(mask, Type::Bits(16))).transpose()?;
    let is_for_pair = d.one_of(&["cta_group::1", "cta_group::2"]) == Some("cta_group::2");
    Ok(Signal { mbarrier, multicast, is_for_pair })
}
