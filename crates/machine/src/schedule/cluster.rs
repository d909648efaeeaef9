//! Runs one cluster: blocks that start together, stay on one host thread, and may wait for one another.

use std::hash::{Hash, Hasher};
use std::time::Instant;

use warpsmith_device::Error;
use warpsmith_device::schedule::Patience;

use super::block::Block;
use super::warp::Effort;
use crate::launch::LaunchState;

pub struct Cluster<'a> {
    pub index: u64,
    pub blocks: Vec<Block<'a>>,
    pub launch: &'a LaunchState<'a>,
    pub patience: Patience,
    /// Since when its turns have been spent on nothing but waiting for mbarriers.
    pub waiting_since: Option<Instant>,
}

impl Hash for Cluster<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.blocks.hash(state);
    }
}

impl<'a> Cluster<'a> {
    /// Lends a block what is kept for the whole cluster.
    #[inline(always)]
    pub fn with_block<T>(&mut self, rank: usize, work: impl FnOnce(&mut Block<'a>) -> T) -> T {
        let Ok([first, block]) = self.blocks.get_disjoint_mut([0, rank]) else { return work(&mut self.blocks[0]) };
        block.context.swap_cluster_state(&mut first.context);
        let result = work(block);
        block.context.swap_cluster_state(&mut first.context);
        result
    }

    /// Gives each block a turn, and opens the cluster's barrier if all have come to it.
    #[inline(always)]
    pub fn run_blocks(&mut self, effort: &mut Effort) -> Result<(), Error> {
        for rank in 0..self.blocks.len() {
            self.with_block(rank, |block| block.run_warps(effort))?;
            if self.blocks.len() > 1 && self.blocks[rank].has_ended() {
                self.blocks.iter_mut().for_each(|block| block.context.neighbours[rank] = None);
            }
        }
        if self.launch.program.has_cluster_barriers {
            let arrivals = || self.blocks.iter().map(Block::arrivals_in_cluster);
            if arrivals().any(|[some, _]| some) && arrivals().all(|[_, all]| all) {
                (0..self.blocks.len()).try_for_each(|rank| self.with_block(rank, Block::open_cluster_barrier))?;
            }
        }
        Ok(())
    }
}
