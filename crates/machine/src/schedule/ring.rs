//! Gives the warps of a few neighbouring blocks a head start in translated code, as [`lockstep`](super::lockstep) does in
//! the executor.
//!
//! The warps form a ring, in which each runs until it ends, comes to a barrier, or has made one iteration of a loop over
//! global memory. A warp pauses before anything whose order shows, and a fault is held back for its turn.

// The ring links the frames of the warps by their addresses.
#![allow(unsafe_code)]

use warpsmith_device::Vectors;

use super::block::Block;
use super::cluster::Cluster;
use super::translated::{Stay, new_workspace};
use super::warp::Effort;
use crate::jit::{Halt, Ring, Translation, Workspace};
use crate::program::{BarrierKind, Exit};
use crate::row::{LANES, lanes_of};

/// How many warps a batch has in a large launch. Together they use a whole page of each buffer, and still fit the cache.
pub const BATCH_WARPS: u64 = 32;
/// How many instructions of single warps make a round: a millisecond or two.
const ROUND: i64 = 1 << 21;

/// Runs a batch, whose clusters have one block each, for one round. False if its blocks have ended, or have to take turns
/// before they can go on. `renew` gives the index of the next batch, which starts without leaving the code.
pub fn advance(batch: &mut [Cluster<'_>], code: &Translation, mut renew: impl FnMut() -> Option<u64>) -> bool {
    let Some(first) = batch.first_mut().map(|cluster| &mut cluster.blocks[0]) else { return false };
    let mut workspace = first.workspace.take().unwrap_or_else(|| new_workspace(code, &first.context));
    workspace.grant(ROUND, true);
    let mut stay = Stay::new(code);
    Vectors::detect().run(
        #[inline(always)]
        |_| while workspace.spent() < ROUND && run(batch, &mut stay, &mut workspace, &mut renew) {},
    );
    let spent = workspace.spent();
    stay.end(spent);
    // Only what a turn does counts in finding a block stuck.
    workspace.take_effect();
    batch[0].blocks[0].workspace = Some(workspace);
    spent >= ROUND
}

/// Runs all the warps that can enter the code, until they have halted. False if none is left to run.
#[inline(always)]
fn run(
    batch: &mut [Cluster<'_>],
    stay: &mut Stay<'_>,
    workspace: &mut Workspace,
    renew: &mut impl FnMut() -> Option<u64>,
) -> bool {
    let mut ring = Ring::default();
    for (index, cluster) in (0..).zip(&mut *batch) {
        let block = &mut cluster.blocks[0];
        block.enter_ring(stay, index);
        // SAFETY: they have just entered, and the batch outlives the ring.
        unsafe { block.join(&mut ring) };
    }
    let has_run = !ring.is_empty();
    let launch = batch[0].launch;
    let threads = launch.request.threads_per_block() as usize;
    let all_warps = batch.len() * launch.dispatch.warps_per_block();
    let mut ended = 0;
    workspace.take_ended();
    while !ring.is_empty() {
        // SAFETY: the workspace is this launch's, and a warp's index is its place in the batch.
        unsafe {
            ring.run(stay.code, workspace, |index, workspace| {
                let block = &mut batch[index / LANES].blocks[0];
                let warp = index % LANES;
                block.context.warp = warp;
                if let Err(stop) = block.warps[warp].help(stay, workspace, &mut block.context) {
                    block.in_ring &= !(1 << warp);
                    block.hold(warp, stop);
                }
                &raw mut block.warps[warp].translated.frame
            });
        }
        ended += workspace.take_ended();
        if ended < all_warps {
            for block in batch.iter_mut().map(|cluster| &mut cluster.blocks[0]) {
                if block.pass_barrier(stay.code) {
                    // SAFETY: as above. The ring that they were in has ended.
                    unsafe { block.join(&mut ring) };
                }
            }
        } else if is_renewable(batch, workspace)
            && let Some(first) = renew()
        {
            ended = 0;
            for (index, cluster) in (first..).zip(&mut *batch) {
                cluster.index = index;
                let place = cluster.blocks[0].take_place(index);
                let frames = cluster.blocks[0].warps.iter_mut().map(|state| &mut state.translated.frame);
                // SAFETY: as above.
                unsafe { ring.restart(stay.code, frames, threads, |preset| launch.block_preset(preset, place)) };
            }
        }
    }
    let mut has_ended = true;
    for block in batch.iter_mut().map(|cluster| &mut cluster.blocks[0]) {
        block.leave_ring(stay);
        has_ended &= block.has_ended();
    }
    has_run && !has_ended
}

/// Of a batch whose warps have all ended in the code: whether the scheduler's state is still as if it had just started.
/// One that started late in the round would most likely have to pause.
#[inline(always)]
fn is_renewable(batch: &[Cluster<'_>], workspace: &Workspace) -> bool {
    let is_as_new = |cluster: &Cluster<'_>| cluster.blocks[0].has_only_live(cluster.blocks[0].in_ring);
    let program = batch[0].launch.program;
    !program.moves_stack && !program.polls && workspace.spent() < ROUND / 2 && batch.iter().all(is_as_new)
}

impl Block<'_> {
    /// `index` is the block's place in its batch.
    #[inline(always)]
    fn enter_ring(&mut self, stay: &mut Stay<'_>, index: u32) {
        let blocks = &self.context.launch.program.blocks;
        for warp in 0..self.warps.len() {
            let is_held = self.is_held(warp);
            let state = &mut self.warps[warp];
            let Some(group) = state.ready.pop() else { continue };
            let may_enter =
                !is_held && !blocks[group.block as usize].takes_turns && state.lanes_beside(group) == state.warp.live;
            if may_enter && state.enter(stay, &mut self.context, group, index * LANES as u32 + warp as u32) {
                self.in_ring |= 1 << warp;
            } else {
                state.ready.push(group);
            }
        }
    }

    /// # Safety
    /// As for [`Ring::push`].
    #[inline(always)]
    unsafe fn join(&mut self, ring: &mut Ring) {
        // SAFETY: the caller's promise.
        lanes_of(self.in_ring).for_each(|warp| unsafe { ring.push(&mut self.warps[warp].translated.frame) });
    }

    /// Lets the warps go on without leaving the code, if all that have not exited are at the same plain barrier.
    #[inline(always)]
    fn pass_barrier(&mut self, code: &Translation) -> bool {
        let halt = |warp: usize| self.warps[warp].translated.frame.halt();
        let Some(first @ Halt::AtBarrier(at)) = lanes_of(self.in_ring).next().map(halt) else { return false };
        let Exit::Barrier { id, threads: None, kind: BarrierKind::Wait, next } =
            self.context.launch.program.blocks[at as usize].exit
        else {
            return false;
        };
        let is_valid = self.warps[0].warp.row(id).0[0] < 16;
        if !is_valid || !self.has_only_live(self.in_ring) || lanes_of(self.in_ring).any(|warp| halt(warp) != first) {
            return false;
        }
        for warp in lanes_of(self.in_ring) {
            let frame = &mut self.warps[warp].translated.frame;
            frame.start_at(code, next, frame.mask());
        }
        true
    }

    #[inline(always)]
    fn leave_ring(&mut self, stay: &mut Stay<'_>) {
        for warp in lanes_of(std::mem::take(&mut self.in_ring)) {
            let state = &mut self.warps[warp];
            let halted = state.withdraw(stay);
            self.context.warp = warp;
            match state.go_on(halted, &mut self.context, &mut Effort::default()) {
                Ok(()) => self.settle_if_stopped(warp),
                Err(stop) => self.hold(warp, stop),
            }
        }
    }
}
