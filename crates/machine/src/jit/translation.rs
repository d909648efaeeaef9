//! A program as the host's code, for one shape of block.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::{Mmap, MmapMut};

use super::form::{Patterns, Presets};
use super::lower::{self, PresetValues};
use super::plan::{Held, Plan, Site, Step};
use super::variables::Variables;
use super::x86::{self, Assembly};
use crate::program::{BlockId, Preset, Verified};

/// A translation is given up when it has cost so many of the executor's instructions more than it has saved. It is credited
/// with no more than that either, so that a change in a kernel's behaviour soon shows.
const MAX_BALANCE: i64 = 1 << 17;

pub(super) struct BlockCode {
    pub start: usize,
    /// What is in cells at its start, and what it has put there by its exit.
    pub live_in: Vec<Held>,
    pub kept: Vec<Held>,
    /// Where other lanes may be waiting while it runs, and the cell that has them.
    pub waiting: Vec<(BlockId, i32)>,
}

pub struct Translation {
    /// The code, and then its constants. It is never writable while it is executable.
    memory: Mmap,
    constants: usize,
    pub(super) variables: Variables,
    pub(super) patterns: Patterns,
    pub(super) assumed: Presets,
    /// The presets that have cells: those that differ between blocks, and the others.
    pub(super) block_presets: Vec<(Preset, Held)>,
    pub(super) warp_presets: Vec<(Preset, Held)>,
    pub(super) blocks: Vec<BlockCode>,
    /// Each with the start and the end of its code.
    pub(super) steps: Vec<(Step, [usize; 2])>,
    pub(super) drop_out: usize,
    pub(super) sites: Vec<Site>,
    pub(super) frame_bytes: usize,
    pub(super) workspace_bytes: usize,
    balance: AtomicI64,
}

impl Translation {
    /// None if the program is too large, or the host refuses executable memory.
    pub(super) fn new(program: &Verified, values: &PresetValues<'_>) -> Option<Translation> {
        let variables = Variables::new(program);
        let plan = lower::plan(program, &variables, values)?;
        let Assembly { code, constants, blocks, steps, drop_out, sites, waiting_cells, frame_bytes, workspace_bytes } =
            x86::assemble(program, &plan)?;
        let constants_start = code.len().next_multiple_of(64);
        let constants = constants.as_flattened();
        let mut memory = MmapMut::map_anon(constants_start + size_of_val(constants)).ok()?;
        memory[..code.len()].copy_from_slice(&code);
        let words = memory[constants_start..].as_chunks_mut().0;
        words.iter_mut().zip(constants).for_each(|(bytes, word)| *bytes = word.to_ne_bytes());

        let Plan { blocks: plans, waiting, live_in, presets, patterns, assumed, .. } = plan;
        let (block_presets, warp_presets) =
            presets.into_iter().partition(|(preset, _)| preset.differs_between_blocks());
        let mut all_steps = Vec::with_capacity(steps.len());
        let mut all_blocks = Vec::with_capacity(blocks.len());
        for (((plan, start), waiting), live_in) in plans.into_iter().zip(blocks).zip(waiting).zip(live_in) {
            all_steps.extend(plan.steps.into_iter().map(|(step, _)| step));
            let waiting = waiting.into_iter().filter_map(|block| Some((block, waiting_cells[block as usize]?)));
            all_blocks.push(BlockCode { start, live_in, kept: plan.kept, waiting: waiting.collect() });
        }
        Some(Translation {
            memory: memory.make_exec().ok()?,
            constants: constants_start,
            variables,
            patterns,
            assumed,
            block_presets,
            warp_presets,
            blocks: all_blocks,
            steps: all_steps.into_iter().zip(steps).collect(),
            drop_out,
            sites,
            frame_bytes: frame_bytes as usize,
            workspace_bytes: workspace_bytes as usize,
            balance: AtomicI64::new(0),
        })
    }

    #[inline(always)]
    pub(super) fn address(&self, offset: usize) -> *const u8 {
        self.memory.as_ptr().wrapping_add(offset)
    }

    pub(super) fn constants(&self) -> *const u8 {
        self.address(self.constants)
    }

    #[inline(always)]
    pub fn step(&self, index: usize) -> &Step {
        &self.steps[index].0
    }

    /// How many variables are in cells at the start of a basic block.
    #[inline(always)]
    pub fn cells_at(&self, block: BlockId) -> usize {
        self.blocks[block as usize].live_in.len()
    }

    /// Notes how many of the executor's instructions it has saved, less what going to and fro has cost.
    pub fn credit(&self, saving: i64) {
        if saving < 0 || self.balance.load(Relaxed) < MAX_BALANCE {
            self.balance.fetch_add(saving.min(MAX_BALANCE), Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn pays(&self) -> bool {
        self.balance.load(Relaxed) > -MAX_BALANCE
    }
}
