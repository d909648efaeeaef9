//! Invariant motion: what a loop would compute again and again is computed once, before it.

use warpsmith_ir::{Block, Effects, EntitySet, ExitKind, Flags, Function, LoopId, Op, SecondaryMap, Value, Vendor};

use crate::cost::{cost, is_speculable};
use crate::location::Location;
use crate::memory::Memory;
use crate::nest::{MAX_HEIGHT, Nest};
use crate::pass::{Pass, Scope};

pub const HOIST: Pass = Pass { name: "hoist", level: 2, run };

/// A loop with more writes than this is taken to write everything.
const MAX_WRITES: usize = 64;
/// How many registers a loop may hold for what has left it. ptxas hoists more by itself where it has room.
const MOST_HELD_FOR_NVIDIA: u32 = 16;
const MOST_HELD_FOR_AMD: u32 = 96;
const MANY_USERS: u32 = 4;

fn run(scope: &Scope, function: &mut Function) -> bool {
    let Some(mut nest) = Nest::of(scope, function) else { return false };
    if add_preheaders(function, &nest) {
        scope.flow.forget();
        nest = Nest::of(scope, function).unwrap_or(nest);
    }
    let memory = Memory::new(scope, function, &nest.cfg);
    let mut hoister =
        Hoister { scope, memory, homes: nest.homes(function), nest: &nest, summaries: SecondaryMap::new() };
    let in_loops: Vec<Block> = nest.cfg.order.iter().copied().filter(|&block| nest.loops.depth(block) > 0).collect();
    for &block in &in_loops {
        for &value in &function[block].insts {
            hoister.homes[value] = hoister.best_home(function, value, block);
        }
    }
    hoister.spare_registers(function, &in_loops);
    for &block in &in_loops {
        let mut kept = std::mem::take(&mut function[block].insts);
        for value in kept.extract_if(.., |value| hoister.homes[*value] != block) {
            function[hoister.homes[value]].insts.push(value);
        }
        function[block].insts = kept;
    }
    // The new blocks stay, for `promote`.
    false
}

/// Gives each loop with one entry a block that leads only into it.
fn add_preheaders(function: &mut Function, nest: &Nest) -> bool {
    let mut changed = false;
    for (entry, _) in nest.loops.all.keys().filter_map(|id| nest.entry_and_latch(id)) {
        if function[entry.from].exit.kind != ExitKind::Jump {
            entry.split(function);
            changed = true;
        }
    }
    changed
}

#[derive(Clone)]
struct Summary {
    /// `None` if there are too many.
    writes: Option<Vec<Value>>,
    /// What dominates this block runs whenever the loop is entered. `None` if the thread could end first.
    last_certain: Option<Block>,
}

struct Hoister<'a> {
    scope: &'a Scope<'a>,
    nest: &'a Nest,
    memory: Memory<'a>,
    homes: SecondaryMap<Value, Block>,
    summaries: SecondaryMap<LoopId, Option<Summary>>,
}

impl Hoister<'_> {
    fn best_home(&mut self, function: &Function, value: Value, mut home: Block) -> Block {
        let loops = &self.nest.loops;
        while let Some(id) = loops.innermost(home)
            && loops.all[id].height <= MAX_HEIGHT
            && function.args(value).iter().all(|&arg| !loops.contains(id, self.homes[arg]))
            && let Some((entry, latch)) = self.nest.entry_and_latch(id)
            && (is_speculable(function, value) || self.can_run_first(function, value, home, id, latch.from))
        {
            home = entry.from;
        }
        home
    }

    /// Each value that leaves a loop holds a register all through it. Where that would take too many, only those leave that
    /// are dear or have many users, with all that they need.
    fn spare_registers(&mut self, function: &Function, blocks: &[Block]) {
        let loops = &self.nest.loops;
        let mut users = SecondaryMap::<Value, Option<u32>>::new();
        let mut held = SecondaryMap::<LoopId, u32>::new();
        for &block in blocks {
            let Some(id) = loops.innermost(block) else { continue };
            for &value in &function[block].insts {
                if self.homes[value] != block {
                    users[value] = Some(0);
                    continue;
                }
                for &arg in function.args(value) {
                    let Some(count) = users[arg] else { continue };
                    users[arg] = Some(count + 1);
                    held[id] += if count == 0 { function.ty(arg).total_bits().div_ceil(32) } else { 0 };
                }
            }
        }
        let most =
            if self.scope.context.target().vendor == Vendor::Nvidia { MOST_HELD_FOR_NVIDIA } else { MOST_HELD_FOR_AMD };
        let mut is_needed = EntitySet::new();
        for &block in blocks.iter().rev() {
            let is_crowded = loops.innermost(block).is_some_and(|id| held[id] > most);
            for &value in function[block].insts.iter().rev().filter(|&&value| users[value].is_some()) {
                let is_dear = cost(function, value) > 1 || !is_speculable(function, value);
                if !is_crowded || is_dear || users[value] >= Some(MANY_USERS) || is_needed.contains(value) {
                    is_needed.extend(function.args(value).iter().copied());
                } else {
                    self.homes[value] = block;
                }
            }
        }
    }

    /// Whether a load or a division is sure to run in the first round, and gives the same in every round.
    fn can_run_first(&mut self, function: &Function, value: Value, home: Block, id: LoopId, latch: Block) -> bool {
        let inst = &function[value];
        let location =
            Location::of_plain_access(self.scope, function, value).filter(|_| matches!(inst.op, Op::Load(_)));
        if location.is_none() && !matches!(inst.op, Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem) {
            return false;
        }
        let summary = self.summaries[id].get_or_insert_with(|| summarize(function, self.nest, id, latch));
        let is_unchanged = |location: Location| {
            let is_invariant =
                inst.flags.contains(Flags::INVARIANT) || self.memory.is_invariant(function, location.base);
            let is_harmless = |&write: &Value| !self.memory.touches(function, write, Effects::WRITES, location);
            is_invariant || summary.writes.as_ref().is_some_and(|writes| writes.iter().all(is_harmless))
        };
        summary.last_certain.is_some_and(|last| self.nest.dominators.dominates(home, last))
            && location.is_none_or(is_unchanged)
    }
}

fn summarize(function: &Function, nest: &Nest, id: LoopId, latch: Block) -> Summary {
    let insts = || nest.loops.blocks(id).iter().flat_map(|&block| &function[block].insts).copied();
    let writes: Vec<Value> =
        insts().filter(|&value| function[value].effects().contains(Effects::WRITES)).take(MAX_WRITES + 1).collect();
    let may_stop = insts().any(|value| function[value].effects().contains(Effects::MAY_END_THREAD));
    let last_certain = nest.exiting(function, id).fold(latch, |last, block| nest.dominators.common(last, block));
    Summary {
        writes: (writes.len() <= MAX_WRITES).then_some(writes),
        last_certain: (!may_stop).then_some(last_certain),
    }
}
