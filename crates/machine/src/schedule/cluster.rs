//! Runs one cluster: blocks that start together, stay on one host thread, and may wait for one another.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use warpsmith_device::{Error, ErrorKind};

use super::block::Block;
use super::warp::{Effort, SLICE};
use crate::launch::LaunchState;

/// The most turns in which a cluster is watched for a state that it has been in before.
const MAX_PATIENCE: u32 = 64;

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
}

impl<'a> Cluster<'a> {
    /// A cluster that has to be started, and can be started again when it has ended.
    pub fn new(launch: &'a LaunchState<'a>) -> Self {
        let blocks = (0..launch.blocks_per_cluster).map(|_| Block::new(launch)).collect();
        Cluster { index: 0, blocks, launch, patience: 0, was_stuck: false }
    }

    pub fn start(&mut self, index: u64) -> Result<(), Error> {
        self.index = index;
        self.patience = 2;
        let first = index * self.launch.blocks_per_cluster;
        (first..).zip(&mut self.blocks).try_for_each(|(index, block)| block.start(index))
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
            if pace == Pace::Ended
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
            self.blocks.iter_mut().try_for_each(|block| block.run_warps(&mut effort))?;
            if self.has_ended() {
                return Ok(Pace::Ended);
            } else if effort.instructions == before {
                return Err(self.stalled(ErrorKind::Deadlock, "for ever"));
            }
        }
        Ok(if effort.waited { Pace::Waiting } else { Pace::Working })
    }

    /// Says where the threads of its first unfinished block are, when they are not going to end.
    pub fn stalled(&self, kind: ErrorKind, how_long: &str) -> Error {
        self.blocks.iter().find(|block| !block.has_ended()).unwrap_or(&self.blocks[0]).stalled(kind, how_long)
    }
}
