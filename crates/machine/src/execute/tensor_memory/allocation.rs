//! Allocates and frees columns of tensor memory.

use std::ops::Range;

use warpsmith_device::{ErrorKind, Origin, Outcome, fault};
use warpsmith_sanitizer::{TENSOR_COLUMNS, TENSOR_LANES, TensorDeed};

use super::{Place, User};
use crate::execute::context::Context;
use crate::tensor_memory::{Owner, UNIT};

fn checked_count(count: u64, thread: usize) -> Outcome<usize> {
    if count.is_power_of_two() && (UNIT..=TENSOR_COLUMNS).contains(&(count as usize)) {
        return Ok(count as usize);
    }
    fault(
        ErrorKind::Trap,
        thread,
        format!("names {count} columns of tensor memory, which is no power of two from 32 to 512"),
    )
}

/// The first column, or none if there is no room yet. The first block of a pair to ask allocates for both.
pub(super) fn allocate(
    user: User,
    ranks: Range<usize>,
    count: u64,
    origin: Origin,
    context: &mut Context<'_>,
) -> Outcome<Option<usize>> {
    let count = checked_count(count, user.thread)?;
    let memories = &mut context.tensor_memories;
    if !memories[user.rank].may_allocate {
        return fault(
            ErrorKind::Trap,
            user.thread,
            "allocates tensor memory after its block has given up the right to",
        );
    }
    if let Some(start) = memories[user.rank].granted.pop_front() {
        return Ok(Some(start));
    }
    let mut choices = (0..TENSOR_COLUMNS).step_by(count).map(|start| start..start + count);
    let Some(columns) = choices.find(|columns| memories[ranks.clone()].iter().all(|it| it.is_free(columns))) else {
        return Ok(None);
    };
    for rank in ranks {
        let memory = &mut context.tensor_memories[rank];
        memory.set_owner(&columns, Some(Owner { warp: context.warp, origin }));
        memory.granted.extend((rank != user.rank).then_some(columns.start));
        let start = Place { lane: 0, column: columns.start };
        User { rank, ..user }.access(start, [TENSOR_LANES, count], TensorDeed::Allocate, context)?;
    }
    Ok(Some(columns.start))
}

pub(super) fn free(user: User, address: u64, count: u64, context: &mut Context<'_>) -> Outcome {
    let count = checked_count(count, user.thread)?;
    let column = address as usize;
    if column >= TENSOR_COLUMNS || !column.is_multiple_of(UNIT) {
        return fault(
            ErrorKind::Bounds,
            user.thread,
            format!("frees tensor memory at {address:#x}, where no allocation starts"),
        );
    }
    user.access(Place { lane: 0, column }, [TENSOR_LANES, count], TensorDeed::Free, context)?;
    context.tensor_memories[user.rank].set_owner(&(column..column + count), None);
    Ok(())
}
