//! A cluster as the scheduler of all machines sees it.

use std::time::{Duration, Instant};

use warpsmith_device::schedule::{self, Pace, Patience};
use warpsmith_device::{Act, Dispatch, Error, ErrorKind};

use super::block::Block;
use super::cluster::Cluster;
use super::warp::{Effort, SLICE};
use super::{lockstep, ring};
use crate::execute::{Addresses, Neighbour};
use crate::launch::LaunchState;
use crate::tensor_memory::TensorMemory;

/// A cluster whose warps have done nothing but wait for mbarriers for so long is stuck, even if its state keeps changing,
/// as when they read the clock to choose how long to sleep.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

impl<'a> schedule::Cluster<'a> for Cluster<'a> {
    type Launch = LaunchState<'a>;
    type Lockstep = Addresses;

    fn new(launch: &'a LaunchState<'a>) -> Self {
        let blocks = (0..launch.blocks_per_cluster as usize).map(|rank| Block::new(launch, rank)).collect();
        Cluster { index: 0, blocks, launch, patience: Patience::default(), waiting_since: None }
    }

    fn new_lockstep(launch: &LaunchState<'_>) -> Addresses {
        Addresses::new(launch.program.registers.rows)
    }

    fn dispatch(&self) -> &'a Dispatch<'a> {
        &self.launch.dispatch
    }

    fn start(&mut self, index: u64) -> Result<(), Error> {
        self.index = index;
        self.waiting_since = None;
        if self.launch.program.uses_tensor_memory {
            let count = self.blocks.len();
            let memories = &mut self.blocks[0].context.tensor_memories;
            memories.resize_with(count, TensorMemory::new);
            memories.iter_mut().for_each(TensorMemory::reset);
        }
        let request = self.launch.request;
        (0..self.blocks.len())
            .try_for_each(|rank| self.with_block(rank, |block| block.start(request.tiling().block_of(index, rank))))?;
        if self.blocks.len() > 1 {
            let memories =
                self.blocks.iter_mut().map(|block| Some(Neighbour(block.context.shared.as_mut_ptr().cast())));
            let neighbours: Vec<_> = memories.collect();
            self.blocks.iter_mut().for_each(|block| block.context.neighbours.clone_from(&neighbours));
        }
        Ok(())
    }

    fn index(&self) -> u64 {
        self.index
    }

    fn has_ended(&self) -> bool {
        self.blocks.iter().all(Block::has_ended)
    }

    fn patience(&mut self) -> &mut Patience {
        &mut self.patience
    }

    /// Every warp has the same number of chances.
    fn turn(&mut self, is_brief: bool) -> Result<Pace, Error> {
        let length = if is_brief { 1 } else { SLICE };
        let mut effort = Effort::default();
        while effort.instructions < length {
            let before = effort.instructions;
            self.run_blocks(&mut effort)?;
            self.launch.warm(effort.instructions - before, self.index + 1);
            if self.has_ended() {
                return Ok(Pace::Ended);
            } else if effort.instructions == before {
                return Err(self.stalled(ErrorKind::Deadlock, "for ever"));
            }
        }
        if effort.worked {
            self.waiting_since = None;
        } else if self.waiting_since.get_or_insert_with(Instant::now).elapsed() > LONGEST_WAIT {
            return Ok(Pace::Stuck);
        }
        Ok(if effort.waited { Pace::Waiting } else { Pace::Working })
    }

    fn take_effect(&mut self) -> bool {
        self.blocks.iter_mut().fold(false, |any, block| any | std::mem::take(&mut block.context.had_effect))
    }

    fn take_printed(&mut self, mut keep: impl FnMut(u64, Vec<u8>)) {
        for block in self.blocks.iter_mut().filter(|block| !block.context.printed.is_empty()) {
            keep(block.index, std::mem::take(&mut block.context.printed));
        }
    }

    fn whereabouts(&self) -> impl Iterator<Item = Act> {
        self.blocks.iter().flat_map(Block::whereabouts)
    }

    fn in_turn<T>(launch: &LaunchState<'_>, turns: impl FnOnce() -> T) -> T {
        launch.record.take_turn(&launch.dispatch, turns)
    }

    fn advance_in_step(
        batch: &mut [Self],
        launch: &'a LaunchState<'a>,
        addresses: &mut Addresses,
        renew: impl FnMut() -> Option<u64>,
    ) -> bool {
        if let Some(code) = launch.jit.usable() {
            return ring::advance(batch, code, renew);
        }
        let clusters = (lockstep::BATCH_WARPS as usize / launch.dispatch.warps_per_block()).max(1);
        batch.chunks_mut(clusters).fold(false, |any, part| any | lockstep::advance(part, launch, addresses))
    }
}
