//! Cuts a basic block into steps.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::registers::StepState;
use super::{Lowered, Lowering, Tenant, is_in_cell, live_bits};
use crate::jit::form::Form;
use crate::jit::plan::{BlockPlan, Ending, Held, Step, Work};
use crate::jit::variables::{Location, Variable};
use crate::operand::{Predicate, Slot};
use crate::program::{BarrierKind, BlockId, Collective, Exit, Instruction, Operation, Preset};

/// The most instructions in a translated step. In longer ones, more is spilled than is saved.
const MAX_STEP: usize = 128;

pub(super) struct BlockLowering<'l, 'p> {
    pub lowering: &'l mut Lowering<'p>,
    pub block: BlockId,
    /// The variables that earlier steps have written, for as long as they are live.
    pub written: FxHashMap<Variable, Form>,
    pub used: Vec<Variable>,
    pub step: StepState,
    steps: Vec<(Step, Option<Work>)>,
    /// How many of its sites remember their last address.
    trails: u32,
}

pub(super) fn lower(lowering: &mut Lowering<'_>, id: BlockId) -> Lowered {
    let time = lowering.time;
    let program = lowering.program;
    let block = &program.blocks[id as usize];
    let mut own = BlockLowering {
        lowering,
        block: id,
        written: FxHashMap::default(),
        used: Vec::new(),
        step: StepState::default(),
        steps: Vec::new(),
        trails: 0,
    };
    own.instructions(&block.instructions, 0);
    let exit = block.instructions.len();
    let kept = own.kept(exit, &[]);
    let mut meeting = None;
    let ending = match block.exit {
        Exit::Jump(next) => Ending::Jump(next),
        Exit::Branch { taken, otherwise, .. } if taken == otherwise => Ending::Jump(taken),
        Exit::Branch { condition, taken, otherwise } if taken < otherwise => own.branch(condition, taken, otherwise),
        Exit::Branch { condition, taken, otherwise } => own.branch(condition.not(), otherwise, taken),
        Exit::End => Ending::End,
        Exit::Return if program.blocks_of(0).contains(&(id as usize)) => Ending::End,
        Exit::Meet { members, ref action, next } if let Some(members) = own.constant(members) => {
            meeting = Some((own.steps.len(), members));
            own.action(action, members, exit + 1);
            Ending::Jump(next)
        }
        Exit::Barrier { id, threads, kind, .. }
            if kind != BarrierKind::Count && [id].into_iter().chain(threads).all(|at| own.constant(at).is_some()) =>
        {
            Ending::Barrier
        }
        _ => Ending::Leave,
    };
    Lowered { plan: BlockPlan { steps: own.steps, meeting, ending, kept }, time, used: own.used }
}

impl BlockLowering<'_, '_> {
    /// The word of a preset that is a constant.
    pub fn constant(&self, slot: Slot) -> Option<u32> {
        let (_, preset) = self.lowering.program.presets[self.lowering.variables.preset(slot.row)?];
        if let Preset::Constant(word) = preset { Some(word) } else { None }
    }

    /// A cell for the last address of one more site.
    pub fn trail_cell(&mut self) -> i32 {
        self.trails += 1;
        self.lowering.cell_for(Tenant::Trail(self.block, self.trails), 8)
    }

    fn branch(&mut self, to_earlier: Predicate, earlier: BlockId, later: BlockId) -> Ending {
        if to_earlier.index == Predicate::FALSE.index {
            return Ending::Jump(if to_earlier.flip == 0 { later } else { earlier });
        }
        let variable = self.lowering.variables.owner(self.lowering.variables.location_of(to_earlier));
        let is_uniform = self.form_of(variable).is_uniform();
        Ending::Branch { cell: self.lowering.cell(variable), flip: to_earlier.flip, is_uniform, earlier, later }
    }

    fn action(&mut self, action: &[Instruction], members: u32, first: usize) {
        if action.iter().any(|it| !matches!(it.operation, Operation::Collective(Collective::Shuffle(_)))) {
            let members = self.lowering.builder.literal(members.into(), false);
            self.write(Slot::MEMBERS.into(), members);
            self.end_translated(first..first);
        }
        self.instructions(action, first);
    }

    /// `first` is the position of the first.
    fn instructions(&mut self, instructions: &[Instruction], first: usize) {
        let mut start = first;
        let mut is_translated = true;
        for (position, instruction) in (first..).zip(instructions) {
            // A step's loads all come before its stores.
            let loads = instruction.operation.transfer().is_some_and(|(_, stores)| !stores);
            if is_translated && (position - start == MAX_STEP || loads && self.step.has_stores()) {
                self.end_translated(start..position);
                start = position;
            }
            if !is_translated {
                // Whether it can be translated depends on the forms that the executor's step leaves.
                if !self.may_translate(&instruction.operation) {
                    continue;
                }
                self.end_interpreted(start..position);
                start = position;
            }
            is_translated = self.translate(instruction).is_some();
            if !is_translated && position > start {
                self.end_translated(start..position);
                start = position;
            } else if !is_translated {
                self.take_work();
            }
        }
        match start..first + instructions.len() {
            rest if rest.is_empty() => {}
            rest if is_translated => self.end_translated(rest),
            rest => self.end_interpreted(rest),
        }
    }

    fn take_work(&mut self) -> Work {
        let StepState { sites, scratch, .. } = std::mem::take(&mut self.step);
        Work { graph: std::mem::take(&mut self.lowering.builder.graph).finished(), sites, scratch }
    }

    fn end_translated(&mut self, positions: Range<usize>) {
        let reads = self.reads(positions.clone());
        let writes = self.commit(positions.end);
        let work = self.take_work();
        self.add_step(positions, reads, writes, Some(work));
    }

    /// What the executor gives is varying, unless it is a function of uniform values alone.
    fn end_interpreted(&mut self, positions: Range<usize>) {
        let Lowering { program, variables, .. } = *self.lowering;
        let reads = self.reads(positions.clone());
        let mut results: Vec<(Variable, bool)> = Vec::new();
        let step =
            Step { block: self.block, positions: positions.clone(), reads: vec![], writes: vec![], kept: vec![] };
        for (position, instruction) in positions.clone().zip(step.instructions(program)) {
            let mut is_uniform = matches!(instruction.operation, Operation::Lanewise(_));
            for &mention in program.mentions().at(self.block, position) {
                let (locations, writes) = variables.named(mention);
                for location in locations.clone() {
                    let variable = variables.owner(location);
                    let result = results.iter().position(|(other, _)| *other == variable);
                    if !writes {
                        is_uniform = is_uniform && result.map_or_else(|| self.is_uniform(location), |at| results[at].1);
                    } else if variables.is_tracked(location) {
                        let is_whole = variable.locations().all(|own| locations.contains(&own));
                        result.map(|at| results.swap_remove(at));
                        results.push((variable, is_uniform && is_whole));
                    }
                }
            }
        }
        let settle = |(variable, is_uniform)| {
            self.settle(variable, if is_uniform { Form::UNIFORM } else { Form::Varying }, positions.end)
        };
        let writes = results.into_iter().filter_map(settle).collect();
        self.add_step(positions, reads, writes, None);
    }

    fn add_step(&mut self, positions: Range<usize>, reads: Vec<Held>, writes: Vec<Held>, work: Option<Work>) {
        let kept = self.kept(positions.end, &writes);
        self.steps.push((Step { block: self.block, positions, reads, writes, kept }, work));
    }

    pub fn live_bits(&self, variable: Variable, position: usize) -> u64 {
        live_bits(variable, |location| self.lowering.liveness.is_live(self.block, position, location))
    }

    /// The variables that some instructions mention and that are live before them, and the presets that differ between
    /// blocks.
    fn reads(&mut self, positions: Range<usize>) -> Vec<Held> {
        let Lowering { program, variables, .. } = *self.lowering;
        let mentions = positions.clone().flat_map(|position| program.mentions().at(self.block, position));
        let mut locations: Vec<Location> = mentions.flat_map(|mention| variables.named(*mention).0).collect();
        locations.sort_unstable();
        locations.dedup_by_key(|at| if variables.is_tracked(*at) { variables.owner(*at).first } else { *at });
        let needed = |location: Location| match variables.preset(location) {
            Some(index) if program.presets[index].1.differs_between_blocks() => self.lowering.preset_in_cell(index),
            _ if !variables.is_tracked(location) => None,
            _ => {
                let variable = variables.owner(location);
                let live = Some(self.live_bits(variable, positions.start)).filter(|live| *live != 0)?;
                let form = self.form_of(variable);
                Some(self.lowering.held(variable, form, live))
            }
        };
        locations.into_iter().filter_map(needed).collect()
    }

    /// What the block has written to cells, and is live at a position, but for some variables.
    fn kept(&mut self, position: usize, except: &[Held]) -> Vec<Held> {
        self.lowering.bookkeeping += self.written.len();
        if self.lowering.is_too_large() {
            return Vec::new();
        }
        let mut written = std::mem::take(&mut self.written);
        written.retain(|variable, _| self.live_bits(*variable, position) != 0);
        let is_kept = |&(variable, form): &(&Variable, &Form)| {
            is_in_cell(*variable, *form) && except.iter().all(|held| held.variable != *variable)
        };
        let kept =
            written.iter().filter(is_kept).map(|(variable, form)| self.lowering.held(*variable, *form, !0)).collect();
        self.written = written;
        kept
    }
}
