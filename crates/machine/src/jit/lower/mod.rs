//! Makes the plan of a program, for one shape of block.
//!
//! The form of a register that outlives a basic block has to suit all that is written to it, and that follows from the
//! forms of other registers. So forms start as narrow as can be, and a basic block is lowered again whenever one that it
//! has used widens. The same goes for the places where lanes may wait: a register that waiting lanes need is varying, and
//! only the active lanes of it are written.

mod access;
mod arithmetic;
mod block;
mod presets;
mod registers;

use std::collections::BTreeSet;

pub use presets::PresetValues;
use presets::Source;
use rustc_hash::FxHashMap;

use super::build::Builder;
use super::form::{Facts, Form};
use super::layout::{frame, workspace};
use super::liveness::Liveness;
use super::plan::{BlockPlan, Ending, Held, Plan};
use super::variables::{Class, Location, Variable, Variables};
use crate::program::{BlockId, Verified};

/// A program whose forms have not settled after so many rounds is left to the executor.
const MAX_ROUNDS: u32 = 64;
/// So is one with more locations, or more pairs of a basic block and a location.
const MAX_LOCATIONS: usize = 1 << 20;
const MAX_LIVENESS_BITS: usize = 1 << 27;
/// The same goes for the lists that grow with the square of a program: of live variables, and of places where lanes wait.
const MAX_BOOKKEEPING: usize = 1 << 21;

struct Lowering<'p> {
    program: &'p Verified,
    variables: &'p Variables,
    liveness: Liveness,
    builder: Builder,
    /// For each of the program's presets.
    sources: Vec<Source>,
    /// Of each lasting variable that has been mentioned, by its first location, with the time when that last changed.
    forms: Vec<Option<(Form, u32)>>,
    is_in_loop: Vec<bool>,
    cells: FxHashMap<Tenant, i32>,
    frame_bytes: i32,
    scratch_start: i32,
    waiting: Vec<BTreeSet<BlockId>>,
    /// When each of those last changed.
    waiting_times: Vec<u32>,
    /// Counts the basic blocks that have been lowered.
    time: u32,
    round: u32,
    bookkeeping: usize,
}

/// What a cell of the frame is for.
#[derive(PartialEq, Eq, Hash)]
enum Tenant {
    Variable(Location),
    /// The last address of one of a basic block's sites.
    Trail(BlockId, u32),
}

struct Lowered {
    plan: BlockPlan,
    time: u32,
    /// The lasting variables whose forms it rests on.
    used: Vec<Variable>,
}

pub fn plan(program: &Verified, variables: &Variables, values: &PresetValues<'_>) -> Option<Plan> {
    let blocks = program.blocks.len();
    if variables.locations() > MAX_LOCATIONS || blocks * variables.locations() > MAX_LIVENESS_BITS {
        return None;
    }
    let mut builder = Builder::default();
    let mut lowering = Lowering {
        program,
        variables,
        liveness: Liveness::new(program, variables),
        sources: presets::sources(program, values, &mut builder.patterns),
        builder,
        forms: vec![None; variables.locations()],
        is_in_loop: find_loops(program),
        cells: FxHashMap::default(),
        frame_bytes: frame::CELLS,
        scratch_start: workspace::PRESETS + (4 * program.presets.len()).next_multiple_of(64) as i32,
        waiting: vec![BTreeSet::new(); blocks],
        waiting_times: vec![0; blocks],
        time: 0,
        round: 0,
        bookkeeping: 0,
    };
    lowering.bookkeeping = (0..blocks).map(|block| lowering.liveness.live_in(block as BlockId).count_ones(..)).sum();
    // What a function reads before it writes it holds anything.
    for function in &program.functions {
        for location in lowering.liveness.live_in(function.entry).ones() {
            lowering.forms[variables.owner(location as Location).first as usize] = Some((Form::Varying, 0));
        }
    }
    let mut lowered: Vec<Option<Lowered>> = (0..blocks).map(|_| None).collect();
    while lowering.lower_stale_blocks(&mut lowered)? {}
    Some(lowering.finish(lowered.into_iter().flatten().map(|lowered| lowered.plan).collect()))
}

impl Lowering<'_> {
    fn is_too_large(&self) -> bool {
        self.bookkeeping > MAX_BOOKKEEPING || self.round > MAX_ROUNDS
    }

    /// Whether there were any. None if it gives up.
    fn lower_stale_blocks(&mut self, all: &mut [Option<Lowered>]) -> Option<bool> {
        self.round += 1;
        let start = self.time;
        for (block, lowered) in (0..).zip(all) {
            let is_current = |Lowered { time, used, .. }: &Lowered| {
                let changed = |variable: &Variable| self.forms[variable.first as usize].map_or(0, |(_, time)| time);
                self.waiting_times[block as usize] < *time && used.iter().all(|variable| changed(variable) < *time)
            };
            if !lowered.as_ref().is_some_and(is_current) {
                self.time += 1;
                let ending = lowered.insert(block::lower(self, block)).plan.ending;
                self.follow(block, ending);
            }
            if self.is_too_large() {
                return None;
            }
        }
        Some(self.time > start)
    }

    /// Passes on to the basic blocks that may run next where lanes may be waiting. The earliest lanes run first.
    fn follow(&mut self, block: BlockId, ending: Ending) {
        let others = self.waiting[block as usize].clone();
        match ending {
            Ending::Jump(next) => self.arrive(next, others),
            Ending::Branch { is_uniform, earlier, later, .. } => {
                let parted = (!is_uniform).then_some(later);
                self.arrive(earlier, others.iter().copied().chain(parted).collect());
                self.arrive(later, others);
            }
            Ending::End => self.arrive(BlockId::MAX, others),
            Ending::Barrier | Ending::Leave => {}
        }
    }

    fn arrive(&mut self, next: BlockId, mut places: BTreeSet<BlockId>) {
        places.extend((next != BlockId::MAX).then_some(next));
        while let Some(first) = places.pop_first().filter(|first| *first <= next) {
            self.bookkeeping += places.len();
            if self.is_too_large() {
                return;
            }
            let waiting = &mut self.waiting[first as usize];
            if !places.is_subset(waiting) {
                waiting.extend(&places);
                self.waiting_times[first as usize] = self.time;
            }
        }
    }

    fn is_lasting(&self, variable: Variable) -> bool {
        variable.locations().any(|location| self.liveness.is_lasting(location))
    }

    /// Widens the form of a lasting variable so that it suits one more, and gives that.
    fn widen(&mut self, variable: Variable, form: Form) -> Form {
        let entry = &mut self.forms[variable.first as usize];
        let (old, _) = *entry.get_or_insert((form, 0));
        let new = match old.join(form) {
            // A loop that shifts right would take a round for each bit.
            Form::Affine(pattern, facts) if self.round > 2 && old != old.join(form) => {
                Form::Affine(pattern, Facts { zeros: 0, ..facts })
            }
            new => new,
        };
        if new != old {
            *entry = Some((new, self.time));
        }
        new
    }

    fn cell(&mut self, variable: Variable) -> i32 {
        self.cell_for(Tenant::Variable(variable.first), 4 * variable.locations().len() as u32)
    }

    fn cell_for(&mut self, tenant: Tenant, bytes: u32) -> i32 {
        *self.cells.entry(tenant).or_insert_with(|| {
            let cell = (self.frame_bytes as u32).next_multiple_of(bytes);
            self.frame_bytes = (cell + bytes) as i32;
            cell as i32
        })
    }

    fn held(&mut self, variable: Variable, form: Form, live: u64) -> Held {
        Held { variable, form, cell: if is_in_cell(variable, form) { self.cell(variable) } else { 0 }, live }
    }

    fn live_in(&mut self, block: BlockId) -> Vec<Held> {
        let locations = self.liveness.live_in(block);
        let mut variables: Vec<_> = locations.ones().map(|at| self.variables.owner(at as Location)).collect();
        variables.dedup();
        let in_cell = |variable: Variable| {
            let form = self.forms[variable.first as usize].map_or(Form::Varying, |(form, _)| form);
            let live = live_bits(variable, |location| self.liveness.live_in(block).contains(location as usize));
            is_in_cell(variable, form).then(|| self.held(variable, form, live))
        };
        variables.into_iter().filter_map(in_cell).collect()
    }

    /// The preset with this index, if it has a cell.
    fn preset_in_cell(&mut self, index: usize) -> Option<Held> {
        let Source::Cell(pattern, facts) = self.sources[index] else { return None };
        Some(self.held(Variable::word(self.program.presets[index].0), Form::Affine(pattern, facts), u32::MAX.into()))
    }

    fn finish(mut self, blocks: Vec<BlockPlan>) -> Plan {
        let presets = self.program.presets.iter().enumerate();
        let presets = presets.filter_map(|(index, (_, preset))| Some((*preset, self.preset_in_cell(index)?))).collect();
        let live_in = (0..blocks.len() as BlockId).map(|block| self.live_in(block)).collect();
        let Builder { patterns, constants, assumed, .. } = self.builder;
        let Lowering { waiting, frame_bytes, scratch_start, .. } = self;
        Plan { blocks, waiting, live_in, presets, patterns, constants, assumed, frame_bytes, scratch_start }
    }
}

/// Whether each basic block is in a loop. The blocks of a loop lie together.
fn find_loops(program: &Verified) -> Vec<bool> {
    let mut header = BlockId::MAX;
    let mut is_in_loop = vec![false; program.blocks.len()];
    for (index, block) in program.blocks.iter().enumerate().rev() {
        header = block.exit.successors().into_iter().fold(header, BlockId::min);
        is_in_loop[index] = header as usize <= index;
    }
    is_in_loop
}

fn is_in_cell(variable: Variable, form: Form) -> bool {
    form != Form::Varying || variable.class == Class::Predicate
}

fn live_bits(variable: Variable, is_live: impl Fn(Location) -> bool) -> u64 {
    let live = variable.locations().filter(|location| is_live(*location));
    live.fold(0, |bits, location| bits | u64::from(u32::MAX) << (32 * (location - variable.first)))
}
