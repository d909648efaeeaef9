//! A program as it is translated: basic blocks of steps.
//!
//! A step is some instructions that are all translated, or all left to the executor. Between steps every value is in
//! memory, in its [`Form`]. A translated step makes all its checks before it changes anything, so the executor can run it
//! from its start instead.

use std::collections::BTreeSet;
use std::ops::Range;

use warpsmith_device::Window;

use super::form::{Form, Patterns, Presets};
use super::graph::{CHUNK_LANES, Graph};
use super::variables::Variable;
use crate::program::{BlockId, Exit, Instruction, Preset, Program};
use crate::row::Mask;

/// A variable, and how it is kept at some point.
#[derive(Clone, Copy)]
pub struct Held {
    pub variable: Variable,
    pub form: Form,
    /// Its offset in the frame, unless it is in its rows.
    pub cell: i32,
    /// The bits that are still needed.
    pub live: u64,
}

pub struct Step {
    pub block: BlockId,
    /// Among the [positions](crate::program::Mentions) of the basic block.
    pub positions: Range<usize>,
    /// What the executor needs in the warp's registers.
    pub(super) reads: Vec<Held>,
    /// What it leaves there that later steps need.
    pub(super) writes: Vec<Held>,
    /// What earlier steps of the basic block have left in cells for later ones.
    pub(super) kept: Vec<Held>,
}

impl Step {
    #[inline]
    pub fn instructions<'p>(&self, program: &'p Program) -> &'p [Instruction] {
        let block = &program.blocks[self.block as usize];
        let Range { start, end } = self.positions;
        let exit = block.instructions.len();
        match &block.exit {
            Exit::Meet { action, .. } if start > exit => &action[start - exit - 1..end - exit - 1],
            _ => &block.instructions[start..end],
        }
    }
}

/// Accesses that one check covers.
#[derive(Clone)]
pub struct Site {
    pub window: Window,
    /// The bytes that they use, counted from their address.
    pub bytes: Range<i32>,
    pub align: u32,
    pub stores: bool,
}

/// What a translated step does.
#[derive(Default)]
pub struct Work {
    pub graph: Graph,
    pub sites: Vec<Site>,
    /// How much of the workspace's scratch space it names.
    pub scratch: i32,
}

#[derive(Clone, Copy)]
pub enum Ending {
    Jump(BlockId),
    /// To the earlier basic block in the lanes where the cell differs from `flip`.
    Branch {
        cell: i32,
        flip: Mask,
        is_uniform: bool,
        earlier: BlockId,
        later: BlockId,
    },
    End,
    Barrier,
    /// The scheduler takes the exit.
    Leave,
}

pub struct BlockPlan {
    /// Each with its work, if it is translated.
    pub steps: Vec<(Step, Option<Work>)>,
    /// Of a meeting: how many steps come before it, and its members.
    pub meeting: Option<(usize, Mask)>,
    pub ending: Ending,
    /// What is in cells at the exit, of all that the block has written.
    pub kept: Vec<Held>,
}

pub type Constant = [u32; CHUNK_LANES];

pub struct Plan {
    pub blocks: Vec<BlockPlan>,
    /// For each basic block, those at which other lanes may be waiting while it runs.
    pub waiting: Vec<BTreeSet<BlockId>>,
    /// For each basic block, what is in cells at its start.
    pub live_in: Vec<Vec<Held>>,
    /// The presets that have cells. The rows of those that differ between blocks are filled only when they are needed.
    pub presets: Vec<(Preset, Held)>,
    pub patterns: Patterns,
    pub constants: Vec<Constant>,
    /// The presets that have to be as in the launch that was translated.
    pub assumed: Presets,
    pub frame_bytes: i32,
    /// Where the workspace's scratch space starts.
    pub scratch_start: i32,
}
