//! Runs one cluster: blocks that start together, stay on one host thread, and may wait for one another.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use rustc_hash::FxBuildHasher;
use warpsmith_device::{Act, Error, ErrorKind};

use super::block::Block;
use super::warp::{Effort, SLICE};
use crate::execute::Neighbour;
use crate::launch::LaunchState;
use crate::tensor_memory::TensorMemory;

/// The most turns in which a cluster is watched for a state that it has been in before.
const MAX_PATIENCE: u32 = 64;

/// A cluster whose warps have done nothing but wait for mbarriers for so long is stuck, even if its state keeps changing,
/// as when they read the clock to choose how long to sleep.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// How many threads a report names, each of which does something else.
const MAX_NAMED: usize = 9;

/// How a cluster fared, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    /// It came back to the same state, without polling.
    Endless,
    /// It came back to the same state while polling, so it ends only if another cluster changes memory.
    Stuck,
    Waiting,
    Working,
    Ended,
}

pub struct Cluster<'a> {
    pub index: u64,
    pub blocks: Vec<Block<'a>>,
    launch: &'a LaunchState<'a>,
    /// For how many turns it is watched for a state that repeats.
    patience: u32,
    /// Whether it was stuck last time. It most likely still is, and very short turns are enough to show that.
    was_stuck: bool,
    /// Since when its turns have been spent on nothing but waiting for mbarriers.
    waiting_since: Option<Instant>,
}

impl<'a> Cluster<'a> {
    /// A cluster that has to be started, and can be started again when it has ended.
    pub fn new(launch: &'a LaunchState<'a>) -> Self {
        let blocks = (0..launch.blocks_per_cluster as usize).map(|rank| Block::new(launch, rank)).collect();
        Cluster { index: 0, blocks, launch, patience: 0, was_stuck: false, waiting_since: None }
    }

    pub fn start(&mut self, index: u64) -> Result<(), Error> {
        self.index = index;
        self.patience = 2;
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

    /// Lends a block what is kept for the whole cluster.
    #[inline(always)]
    fn with_block<T>(&mut self, rank: usize, work: impl FnOnce(&mut Block<'a>) -> T) -> T {
        let Ok([first, block]) = self.blocks.get_disjoint_mut([0, rank]) else { return work(&mut self.blocks[0]) };
        block.context.swap_cluster_state(&mut first.context);
        let result = work(block);
        block.context.swap_cluster_state(&mut first.context);
        result
    }

    /// Gives each block a turn, and opens the cluster's barrier if all have come to it.
    #[inline(always)]
    fn run_blocks(&mut self, effort: &mut Effort) -> Result<(), Error> {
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

    pub fn has_ended(&self) -> bool {
        self.blocks.iter().all(Block::has_ended)
    }

    /// Runs for a few milliseconds, or for longer while it seems to be getting nowhere.
    pub fn advance(&mut self) -> Result<Pace, Error> {
        let length = if std::mem::take(&mut self.was_stuck) { 1 } else { SLICE };
        self.blocks.iter_mut().for_each(|block| block.context.had_effect = false);
        let mut first_state = None;
        let mut pace = Pace::Working;
        for _ in 0..self.patience {
            pace = self.turn(length)?;
            if matches!(pace, Pace::Ended | Pace::Stuck)
                || self.blocks.iter().any(|block| block.context.had_effect)
                || self.launch.must_stop()
            {
                return Ok(pace);
            }
            let state = Some(FxBuildHasher.hash_one(&self.blocks));
            if first_state == state {
                self.was_stuck = true;
                return Ok(if pace == Pace::Waiting { Pace::Stuck } else { Pace::Endless });
            }
            first_state = first_state.or(state);
        }
        self.patience = (2 * self.patience).min(MAX_PATIENCE);
        Ok(pace)
    }

    /// Runs at least `length` instructions. Every warp has the same number of chances, so that what happens next depends
    /// on the cluster's state alone.
    fn turn(&mut self, length: usize) -> Result<Pace, Error> {
        let mut effort = Effort::default();
        while effort.instructions < length {
            let before = effort.instructions;
            self.run_blocks(&mut effort)?;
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

    /// Says where its threads are, when they are not going to end.
    #[cold]
    pub fn stalled(&self, kind: ErrorKind, how_long: &str) -> Error {
        let mut acts: Vec<Act> = Vec::new();
        for act in self.blocks.iter().flat_map(Block::whereabouts) {
            if !acts.iter().any(|other| other.origin.span == act.origin.span && other.deed == act.deed) {
                acts.push(act);
            }
        }
        acts.truncate(MAX_NAMED);
        acts.iter_mut().take(1).for_each(|first| first.deed = format!("{} {how_long}", first.deed));
        self.launch.dispatch.error(kind, &acts, None)
    }
}
