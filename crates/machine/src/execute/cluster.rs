//! What one block of a cluster does to another, and to the clusters that have not started.

use std::sync::atomic::Ordering::Relaxed;

use warpsmith_device::{ErrorKind, Fault, Outcome, coordinates, rank_of};

use super::context::Context;
use super::copy_async::{complete_bytes, deposit, receivers};
use crate::operand::Address;
use crate::program::{AsyncStore, CancelCluster, Signal};
use crate::row::{Mask, lanes_of};
use crate::warp::Warp;

/// A GPU would use the same place in the block's own memory.
pub fn require_own_block(address: Address, warp: &Warp, context: &Context<'_>, mask: Mask) -> Outcome {
    let is_in_other = |rank: usize| rank != context.rank && rank < context.neighbours.len();
    let mut pointers = lanes_of(mask).map(|lane| warp.pointer(address, lane));
    let Some(pointer) = pointers.find(|pointer| is_in_other(rank_of(pointer.address))) else { return Ok(()) };
    let place = context.launch.dispatch.place(pointer);
    Fault::new(ErrorKind::Bounds, pointer.lane, format!("gives {place} to an instruction for its own block's memory"))
        .about(place)
        .help("only `.shared::cluster` and generic addresses reach other blocks")
        .raise()
}

pub fn store(store: &AsyncStore, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let signal = Signal { mbarrier: store.mbarrier, multicast: None, is_for_pair: false };
    let element = store.ty.bytes() as usize;
    for lane in lanes_of(mask) {
        let values = store.values.iter().map(|value| warp.get(*value, lane).to_le_bytes());
        let bytes: Vec<u8> = values.flat_map(|bytes| bytes.into_iter().take(element)).collect();
        for [to, mbarrier] in receivers(&signal, warp.pointer(store.address, lane), warp)? {
            context.check_alignment(warp, to, bytes.len(), bytes.len() as u64, "writes")?;
            deposit(warp, context, to, &bytes, store.reduction.map(|combine| (combine, store.ty)))?;
            complete_bytes(warp, context, mbarrier, bytes.len() as u64)?;
        }
    }
    Ok(())
}

pub fn cancel(request: &CancelCluster, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let launch = context.launch;
    for lane in lanes_of(mask) {
        let cluster = launch.course.unclaimed.fetch_add(1, Relaxed);
        let mut answer = 0;
        if cluster < launch.course.clusters() {
            let place = coordinates(launch.request.tiling().block_of(cluster, 0), launch.request.grid);
            answer = place.into_iter().rfold(1, |answer, word| answer << 32 | u128::from(word));
            context.had_effect = true;
        }
        for [to, mbarrier] in receivers(&request.signal, warp.pointer(request.answer, lane), warp)? {
            context.write_value(warp, to, 16, answer)?;
            complete_bytes(warp, context, mbarrier, 16)?;
        }
    }
    Ok(())
}
