//! Turns what a watched warp does into events for the sanitizer, or for the record of stores.

use warpsmith_base::Span;
use warpsmith_device::{Outcome, Pointer, Window, Writer};
use warpsmith_sanitizer::{Cause, Sanitizer, SiteId};

use super::context::Context;
use super::transfer;
use crate::operand::{Address, Destination, Slot};
use crate::program::{AccessNote, Conditions, Event, Operation, Spread, Transfer, Watcher};
use crate::row::{LANES, Mask, Row, first_lane, has, lanes_of, mask_where};
use crate::warp::Warp;

/// Runs a plain load or store unlogged, if the sanitizer's short way finds nothing wrong with it.
#[inline(always)]
pub fn run_if_passed<R: AsRef<[Destination]>>(
    access: &Transfer<R>,
    note: &AccessNote,
    warp: &mut Warp,
    context: &mut Context<'_>,
    mask: Mask,
) -> Option<Outcome> {
    context.vectors.run(
        #[inline(always)]
        move |vectors| {
            let Address { base, offset, .. } = access.address;
            let runs = transfer::find_runs(warp, access.address, None, mask);
            let first = warp.pointer(access.address, first_lane(mask));
            // A generic address becomes one of its own space.
            let shift = first.address.wrapping_sub(warp.get(base, first.lane));
            let offered = warpsmith_sanitizer::Transfer {
                site: note.site,
                data: &note.data,
                size: access.size.into(),
                mask: mask.into(),
                first,
                stack_end: if first.window == Window::Local { warp.get(Slot::STACK, first.lane) } else { 0 },
                runs: runs.moved(shift.wrapping_sub(offset as u64)),
            };
            let at = |lane| warp.get(base, lane).wrapping_add(shift);
            let mut sanitizer = context.sanitizer()?;
            let passes =
                if access.stores { sanitizer.pass::<true>(offered, at) } else { sanitizer.pass::<false>(offered, at) };
            if passes { Some(transfer::run_here(access, warp, context, vectors, mask)) } else { None }
        },
    )
}

/// Shows the log of an access to its watcher.
pub fn review(access: &Operation, watcher: &Watcher, warp: &Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let note = match watcher {
        Watcher::Stores(span) => {
            record_stores(*span, context);
            return Ok(());
        }
        Watcher::Sanitizer { note, .. } => note,
    };
    let mut log = std::mem::take(&mut context.log);
    if let Operation::Narrowed { part, .. } = access {
        for entry in &mut log {
            (entry.pointer, entry.size) = part.within(warp, entry.pointer, entry.size);
        }
    }
    let bases = match access.transfer() {
        Some((address, false)) => lanes_of(mask).fold(0, |bits, lane| bits | warp.get(address.base, lane)),
        _ => 0,
    };
    let outcome = context.sanitize(|sanitizer| sanitizer.review(note.site, &note.data, &log, bases, mask.into()));
    let outcome = outcome.and_then(|()| match access {
        Operation::WarpgroupProduct(_) | Operation::TensorMemory(_) => {
            let more = std::mem::take(&mut context.matrix_log);
            context.sanitize(|sanitizer| sanitizer.review_matrices(note.site, &note.data, &log, &more, mask.into()))
        }
        _ => Ok(()),
    });
    context.log = log;
    outcome
}

fn record_stores(span: Span, context: &Context<'_>) {
    let mut stores = context.launch.dispatch.memory.stores();
    for access in context.log.iter().filter(|it| it.deed.writes() && it.pointer.window == Window::Global) {
        let thread = (context.warp * LANES + access.pointer.lane) as u32;
        stores.record(access.pointer.address, access.size, Writer { block: context.block, thread, span });
    }
}

pub fn notify(site: SiteId, event: &Event, warp: &Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let Some(mut sanitizer) = context.sanitizer() else { return Ok(()) };
    let lanes = mask.into();
    match *event {
        Event::Approach { members } => {
            sanitizer.approach(site, lanes);
            return members.map_or(Ok(()), |members| check_members(&sanitizer, warp.row(members), mask));
        }
        Event::Fence => sanitizer.fence(site, lanes),
        Event::CommitCopies { is_bulk } => sanitizer.commit_copies(is_bulk, lanes),
        Event::AwaitCopies { is_bulk, spared } => sanitizer.await_copies(is_bulk, spared, lanes),
        Event::StartProduct(ref registers) => return sanitizer.start_product(site, &registers[0], &registers[1]),
        Event::CommitProducts => sanitizer.commit_products(),
        Event::AwaitProducts { spared } => sanitizer.await_products(spared),
        Event::LeaveProductWait => sanitizer.leave_product_wait(),
        Event::UseRegisters(ref usage) => return sanitizer.use_registers(usage, lanes),
        Event::AwaitTensorTransfers(role) => sanitizer.await_tensor_transfers(role),
        Event::Spoil { register, cause, is_padding } => sanitizer.spoil(site, register, cause, is_padding, lanes),
        Event::Divide { register, divisor } => {
            sanitizer.spoil(site, register, Cause::ZeroDivisor, false, lanes & zeros(warp, divisor));
        }
        Event::ChangeScope { address, starts } => {
            let local = |lane| Pointer::new(Window::Local, warp.get(address, lane), lane).address;
            sanitizer.change_scope(local, starts, lanes);
        }
        Event::Shuffle { register, from } => {
            let [from, members] = [warp.row(from), warp.row(Slot::MEMBERS)];
            let source = |lane: usize| from.0[lane] as usize % LANES;
            let served = mask_where(|lane| has(members.0[lane] & warp.live, source(lane)));
            sanitizer.shuffle(site, register, source, served.into(), lanes);
        }
    }
    Ok(())
}

fn check_members(sanitizer: &Sanitizer<'_>, members: &Row, mask: Mask) -> Outcome {
    let mut rest = mask;
    while rest != 0 {
        let (named, namers) = members.leading_group(rest);
        sanitizer.check_members(named.into(), namers.into(), mask.into(), |lane| members.0[lane].into())?;
        rest &= !namers;
    }
    Ok(())
}

pub fn spread(spread: &Spread, warp: &Warp, context: &mut Context<'_>, mask: Mask) {
    let conditions = || match spread.conditions {
        Conditions::None => [0; 2],
        Conditions::Hold(predicates) => predicates.map(|predicate| warp.test(predicate).into()),
        Conditions::AreZero(slots) => slots.map(|slot| zeros(warp, slot)),
    };
    if let Some(mut sanitizer) = context.sanitizer() {
        sanitizer.spread(&spread.flow, conditions, mask.into());
    }
}

fn zeros(warp: &Warp, slot: Slot) -> u64 {
    mask_where(|lane| warp.get(slot, lane) == 0).into()
}
