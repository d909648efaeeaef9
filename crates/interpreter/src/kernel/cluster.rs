//! One cluster: blocks that start together, can reach each other's shared memory, and have a barrier in common.

use std::hash::{Hash, Hasher};

use warpsmith_base::Diagnostic;
use warpsmith_device::{Tiling, volume};

use super::block::Block;
use super::{Failure, Launch};
use crate::Arena;

pub struct Cluster<'p> {
    blocks: Vec<Block<'p>>,
    shared: Arena,
}

impl<'p> Cluster<'p> {
    pub fn start(launch: &mut Launch<'p, '_>, tiling: Tiling, index: u64) -> Result<Cluster<'p>, Failure> {
        let mut shared = launch.shared.clone();
        let start = |rank| Block::start(launch, &mut shared, tiling.block_of(index, rank), rank);
        let blocks = (0..volume(tiling.cluster) as usize).map(start).collect::<Result<_, _>>()?;
        Ok(Cluster { blocks, shared })
    }

    pub fn has_ended(&self) -> bool {
        self.blocks.iter().all(Block::has_ended)
    }

    /// Gives each thread a turn. Says whether any has polled.
    pub fn round(&mut self, launch: &mut Launch<'p, '_>) -> Result<bool, Failure> {
        let mut has_polled = false;
        for block in &mut self.blocks {
            has_polled |= block.round(launch, &mut self.shared)?;
        }
        let phases = self.blocks.iter().map(Block::cluster_arrivals).min().unwrap_or(0);
        if phases > 0 {
            self.blocks.iter_mut().try_for_each(|block| block.open_cluster_barrier(phases))?;
        }
        if !self.has_ended() && !self.blocks.iter().any(Block::can_go_on) {
            return Err(self.whereabouts(launch, "deadlock", " for threads that never come").into());
        }
        Ok(has_polled)
    }

    /// Says where the threads of its first unfinished block are.
    pub fn whereabouts(&self, launch: &Launch<'p, '_>, heading: &str, how_long: &str) -> Diagnostic {
        let block = self.blocks.iter().find(|block| !block.has_ended()).unwrap_or(&self.blocks[0]);
        block.whereabouts(launch, heading, how_long)
    }
}

/// Hashes all the state that decides what it does next, except the memory that its threads share.
impl Hash for Cluster<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.blocks.hash(state);
    }
}
