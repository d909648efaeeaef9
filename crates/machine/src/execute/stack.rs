//! A thread's stack in local memory, and its limits.

use warpsmith_device::{ErrorKind, Fault, Launch, Outcome, Pointer, Window, fault};
use warpsmith_sanitizer::Deed;

use super::context::Context;
use crate::operand::{Destination, Slot};
use crate::program::StackChange;
use crate::row::{Mask, Row, first_lane, lanes_of};
use crate::warp::Warp;

/// Moves the end of local memory, for the lanes of `mask`.
pub fn grow_stack(warp: &mut Warp, context: &mut Context<'_>, end: u64, mask: Mask) -> Outcome {
    let mut gaps = || context.sanitizer().map_or(0, |sanitizer| sanitizer.stack_gaps(first_lane(mask)));
    if end > u64::from(Launch::MAX_LOCAL_BYTES) && end.saturating_sub(gaps()) > u64::from(Launch::MAX_LOCAL_BYTES) {
        return fault(ErrorKind::StackOverflow, first_lane(mask), "needs more than 512 KiB of local memory");
    }
    warp.local.resize(warp.local.len().max(end.div_ceil(4) as usize), Row::default());
    warp.set_row(Destination::from(Slot::STACK), &Row::splat(end as u32), mask);
    Ok(())
}

/// `bytes` are the least that a GPU would need for a lane's recursion or `alloca`.
pub fn check_stack_limit(context: &Context<'_>, bytes: u64, lane: usize) -> Outcome {
    let limit = context.launch.request.stack_bytes;
    if bytes <= limit.into() {
        return Ok(());
    }
    let deed = format!("needs more than the {limit} bytes of stack that its context gives a thread");
    Fault::new(ErrorKind::StackOverflow, lane, deed).help("raise CU_LIMIT_STACK_SIZE with cuCtxSetLimit").raise()
}

pub fn change(change: &StackChange, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    lanes_of(mask).try_for_each(|lane| match *change {
        StackChange::Restore { end } => match warp.get(end, lane) {
            end if end >= warp.get(Slot::FRAME, lane) => grow_stack(warp, context, end, 1 << lane),
            _ => fault(ErrorKind::Trap, lane, "restores the stack to below its own frame"),
        },
        StackChange::Allocate { address, size, align } => {
            let stack = warp.get(Slot::STACK, lane);
            let size = warp.get(size, lane);
            let (start, end) = match context.sanitizer() {
                Some(mut sanitizer) => sanitizer.place_alloca(stack, size, align, lane),
                None => (stack.next_multiple_of(align), stack.next_multiple_of(align).saturating_add(size)),
            };
            warp.set(address.slot, lane, start);
            context.note(Pointer::new(Window::Local, stack, lane), (end - stack) as usize, Deed::Allocate);
            grow_stack(warp, context, end, 1 << lane)?;
            check_stack_limit(context, size, lane)
        }
    })
}
