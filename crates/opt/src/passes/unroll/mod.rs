//! Unrolling: in full where the number of rounds is known, and in part where `#pragma unroll N` asks for it. Other loops
//! are left to ptxas, which unrolls them itself.
//!
//! A full unrolling peels as many rounds as it expects and leaves the loop after them, for folding to remove. So a wrong
//! expectation could cost speed, but never change a result.

mod count;
mod part;

use std::cell::OnceCell;

use warpsmith_ir::{Block, Edge, EdgeId, EntitySet, ExitKind, Function, LoopId, SecondaryMap, Unroll, Value};

use self::count::Counted;
use crate::copy::{Copier, Region};
use crate::nest::{MAX_HEIGHT, Nest};
use crate::pass::{Pass, Scope};

pub const UNROLL: Pass = Pass { name: "unroll", level: 2, run: unroll_in_full };
pub const UNROLL_IN_PART: Pass = Pass { name: "unroll-in-part", level: 2, run: part::run };

/// What a loop may cost, unrolled, if a pragma asks for it.
const PRAGMA_BUDGET: usize = 1 << 16;

/// How many levels of loops that run at most once are taken away first.
const MAX_LEVELS: usize = 4;

fn unroll_in_full(scope: &Scope, function: &mut Function) -> bool {
    let mut changed = false;
    for level in 0..=MAX_LEVELS {
        let Some(nest) = Nest::of(scope, function) else { break };
        let homes = nest.homes(function);
        let needless = if level < MAX_LEVELS { needless_outer_loops(function, &nest, &homes) } else { Vec::new() };
        if needless.is_empty() {
            let chosen = affordable_loops(scope, function, &nest, &homes);
            return unroll(scope, function, &nest, chosen) || changed;
        }
        changed = unroll(scope, function, &nest, needless);
    }
    changed
}

/// Templates leave many loops that run once or never. They go before the loops in them are unrolled, perhaps for nothing.
fn needless_outer_loops(function: &Function, nest: &Nest, homes: &SecondaryMap<Value, Block>) -> Vec<(LoopId, usize)> {
    let mut is_copied = EntitySet::<LoopId>::new();
    let mut chosen = Vec::new();
    for (id, data) in nest.loops.all.iter().rev() {
        if data.parent.is_some_and(|parent| is_copied.contains(parent)) {
            is_copied.insert(id);
        } else if (1..=MAX_HEIGHT).contains(&data.height)
            && function[data.header].unroll != Unroll::Never
            && let Some(rounds) = Counted::new(function, nest, homes, id).and_then(|it| it.rounds_if_no_loop())
        {
            is_copied.insert(id);
            chosen.push((id, rounds));
        }
    }
    chosen.reverse();
    chosen
}

/// An inner loop goes first, since it may shrink enough for the outer one to be worth unrolling.
fn affordable_loops(
    scope: &Scope,
    function: &Function,
    nest: &Nest,
    homes: &SecondaryMap<Value, Block>,
) -> Vec<(LoopId, usize)> {
    let known = OnceCell::new();
    let mut has_changed_inside = EntitySet::<LoopId>::new();
    let mut chosen = Vec::new();
    for (id, data) in &nest.loops.all {
        let is_open = !has_changed_inside.contains(id) && data.height <= MAX_HEIGHT;
        let counted = is_open.then(|| Counted::new(function, nest, homes, id)).flatten();
        let rounds = counted.and_then(|counted| counted.affordable_rounds(scope, &known));
        chosen.extend(rounds.map(|rounds| (id, rounds)));
        if let Some(parent) = data.parent.filter(|_| rounds.is_some() || has_changed_inside.contains(id)) {
            has_changed_inside.insert(parent);
        }
    }
    chosen
}

/// Takes each loop with its number of rounds. None lies inside another.
fn unroll(scope: &Scope, function: &mut Function, nest: &Nest, chosen: Vec<(LoopId, usize)>) -> bool {
    if chosen.is_empty() {
        return false;
    }
    let mut copier = Copier::default();
    for (id, rounds) in chosen {
        let Some((entry, _)) = nest.entry_and_latch(id) else { continue };
        peel(function, nest, id, entry, rounds, &mut copier);
        function[nest.header(id)].unroll = Unroll::Never;
    }
    copier.finish(scope, function);
    true
}

/// One round of a loop that has one entry and one latch.
struct Round<'a> {
    nest: &'a Nest,
    id: LoopId,
}

impl Region for Round<'_> {
    fn contains(&self, block: Block) -> bool {
        self.nest.loops.contains(self.id, block)
    }

    fn has_one_entry(&self, block: Block) -> bool {
        self.nest.cfg.incoming(block).len() == 1
    }

    fn dominates_next_copy(&self, block: Block) -> bool {
        self.nest.entry_and_latch(self.id).is_some_and(|(_, latch)| self.nest.dominators.dominates(block, latch.from))
    }
}

/// Puts copies of the body on `edge`, which leads to the header. Gives the edge that then does, if any is left.
fn peel(
    function: &mut Function,
    nest: &Nest,
    id: LoopId,
    mut edge: EdgeId,
    rounds: usize,
    copier: &mut Copier,
) -> Option<EdgeId> {
    let header = nest.header(id);
    let peeled = (0..rounds).try_for_each(|round| {
        let args = edge.get(function).args.clone();
        let mut start = edge.from;
        if round == 0 || function[start].exit.kind != ExitKind::Jump {
            start = function.add_block();
            *edge.get_mut(function) = Edge::new(start, &[]);
        }
        let blocks = copier.region_into(function, header, start, &args, &Round { nest, id });
        let to_header = |&from: &Block| {
            let index = function[from].exit.edges.iter().position(|edge| edge.to == header)?;
            Some(EdgeId { from, index: index as u32 })
        };
        edge = blocks.iter().find_map(to_header)?;
        Some(())
    });
    copier.forget();
    peeled.map(|()| edge)
}
