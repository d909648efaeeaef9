//! The operations on tensor memory, which here are complete at once.

mod allocation;
mod form;
mod moves;
mod product;

use std::ops::Range;

use warpsmith_device::{ErrorKind, Outcome, Window, fault};
use warpsmith_sanitizer::{TENSOR_COLUMNS, TENSOR_LANES, TensorAccess, TensorDeed};

use super::context::Context;
use super::copy_async::arrive;
use crate::operand::Address;
use crate::program::{Signal, TensorAction, TensorMemoryOperation};
use crate::row::{Mask, first_lane, lanes_of};
use crate::warp::Warp;

/// A place in tensor memory. Its lanes are not those of a warp, so here a warp is said to have threads.
#[derive(Clone, Copy)]
struct Place {
    lane: usize,
    column: usize,
}

impl Place {
    /// The top two bits are left out: CUTLASS keeps a byte's offset there.
    fn of(address: Address, warp: &Warp, thread: usize) -> Place {
        let bits = warp.get(address.base, thread).wrapping_add_signed(address.offset) as usize;
        Place { lane: bits >> 16 & 0x3fff, column: bits & 0xffff }
    }

    fn plus(self, lanes: usize, columns: usize) -> Place {
        Place { lane: self.lane + lanes, column: self.column + columns }
    }
}

/// The tensor memory of the block with some rank, as one thread of the running warp uses it.
#[derive(Clone, Copy)]
struct User {
    rank: usize,
    thread: usize,
}

impl User {
    /// Checks and logs an access to so many lanes and columns, and gives those lanes whole.
    fn access<'c>(
        self,
        start: Place,
        [lanes, columns]: [usize; 2],
        deed: TensorDeed,
        context: &'c mut Context<'_>,
    ) -> Outcome<&'c mut [[u32; TENSOR_COLUMNS]]> {
        let lanes = start.lane..start.lane + lanes;
        let columns = start.column..start.column + columns;
        if lanes.end > TENSOR_LANES {
            let deed =
                format!("uses lanes {} to {} of tensor memory, which has {TENSOR_LANES}", lanes.start, lanes.end - 1);
            return fault(ErrorKind::Bounds, self.thread, deed);
        }
        if !context.tensor_memories[self.rank].is_allocated(&columns) {
            let verb = if deed == TensorDeed::Free { "frees" } else { "uses" };
            let whose = if self.rank == context.rank { "" } else { " in the other block of its pair" };
            let place = format!("columns {} to {} of tensor memory{whose}", columns.start, columns.end - 1);
            return fault(ErrorKind::Bounds, self.thread, format!("{verb} {place}, which are not all allocated"));
        }
        if context.is_sanitized() {
            context.matrix_log.tensor_memory.push(TensorAccess {
                rank: self.rank,
                lanes: lanes.clone(),
                columns,
                deed,
            });
        }
        Ok(&mut context.tensor_memories[self.rank].lanes[lanes])
    }
}

#[inline(never)]
pub fn run(operation: &TensorMemoryOperation, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let ranks = ranks_of(operation.is_for_pair, context, first_lane(mask))?;
    let users = || lanes_of(mask).flat_map(|thread| ranks.clone().map(move |rank| User { rank, thread }));
    let own = User { rank: context.rank, thread: first_lane(mask) };
    match operation.action {
        TensorAction::Allocate { result, columns, must_wait, origin } => {
            let start = allocation::allocate(own, ranks.clone(), warp.get(columns, own.thread), origin, context)?;
            warp.set_predicate(must_wait, if start.is_none() { mask } else { 0 }, mask);
            warp.polls = warp.polls.saturating_add(start.is_none().into());
            let result = warp.pointer(result, own.thread);
            result.check_window(&[Window::Shared], "`tcgen05.alloc`")?;
            start.map_or(Ok(()), |start| context.write_value(warp, result, 4, start as u128))
        }
        TensorAction::Free { start, columns } => {
            allocation::free(own, warp.get(start, own.thread), warp.get(columns, own.thread), context)
        }
        TensorAction::Relinquish => {
            context.tensor_memories[own.rank].may_allocate = false;
            Ok(())
        }
        TensorAction::Transfer(ref transfer) => moves::transfer(transfer, own, warp, context, mask),
        TensorAction::Copy(ref copy) => users().try_for_each(|user| moves::copy(copy, user, warp, context)),
        TensorAction::Shift(address) => {
            users().try_for_each(|user| moves::shift(Place::of(address, warp, user.thread), user, context))
        }
        TensorAction::Product(ref product) => {
            lanes_of(mask).try_for_each(|thread| product::multiply(product, ranks.clone(), thread, warp, context))
        }
        TensorAction::Commit(signal) => lanes_of(mask).try_for_each(|thread| commit(signal, thread, warp, context)),
    }
}

fn ranks_of(is_for_pair: bool, context: &Context<'_>, thread: usize) -> Outcome<Range<usize>> {
    let first = if is_for_pair { context.rank & !1 } else { context.rank };
    let ranks = first..first + 1 + usize::from(is_for_pair);
    if ranks.end > context.tensor_memories.len() {
        return fault(
            ErrorKind::Trap,
            thread,
            "uses `.cta_group::2`, but its cluster has no block to make a pair with",
        );
    }
    Ok(ranks)
}

fn commit(signal: Signal, thread: usize, warp: &mut Warp, context: &mut Context<'_>) -> Outcome {
    let mbarrier = warp.pointer(signal.mbarrier, thread);
    let Some(ranks) = signal.multicast else { return arrive(warp, context, mbarrier) };
    lanes_of(warp.get(ranks, thread) as Mask).try_for_each(|rank| arrive(warp, context, mbarrier.in_block(rank)))
}
