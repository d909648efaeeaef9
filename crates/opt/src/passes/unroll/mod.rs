//! Unrolling: in full where the number of rounds is known, and in part where `#pragma unroll N` asks for it. Other loops
//! are left to ptxas, which unrolls them itself.
//!
//! A full unrolling peels as many rounds as it expects and leaves the loop after them, for folding to remove. So a wrong
//! expectation could cost speed, but never change a result.

mod count;
mod part;

use std::cell::OnceCell;

use warpsmith_ir::{Block, Edge, EdgeId, EntitySet, Function, LoopId, Unroll};

use self::count::Counted;
use crate::copy::Copier;
use crate::nest::{MAX_HEIGHT, Nest};
use crate::pass::{Pass, Scope};

pub const UNROLL: Pass = Pass { name: "unroll", level: 2, run: unroll_in_full };
pub const UNROLL_IN_PART: Pass = Pass { name: "unroll-in-part", level: 2, run: part::run };

/// What a loop may cost, unrolled, if a pragma asks for it.
const PRAGMA_BUDGET: usize = 1 << 16;

fn unroll_in_full(scope: &Scope, function: &mut Function) -> bool {
    let Some(nest) = Nest::of(scope, function) else { return false };
    let homes = nest.homes(function);
    let known = OnceCell::new();
    let mut has_changed_inside = EntitySet::<LoopId>::new();
    let mut chosen = Vec::new();
    for (id, data) in &nest.loops.all {
        let is_open = !has_changed_inside.contains(id) && data.height <= MAX_HEIGHT;
        let counted = is_open.then(|| Counted::new(function, &nest, &homes, id)).flatten();
        let rounds = counted.and_then(|counted| counted.affordable_rounds(scope, &known));
        chosen.extend(rounds.map(|rounds| (id, rounds)));
        if let Some(parent) = data.parent.filter(|_| rounds.is_some() || has_changed_inside.contains(id)) {
            has_changed_inside.insert(parent);
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let mut copier = Copier::default();
    for (id, rounds) in chosen {
        let Some((entry, _)) = nest.entry_and_latch(id) else { continue };
        peel(function, &nest, id, entry, rounds, &mut copier);
        function[nest.header(id)].unroll = Unroll::Never;
    }
    copier.finish(scope, function);
    true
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
    let peeled = (0..rounds).try_for_each(|_| {
        let args = edge.get(function).args.clone();
        let blocks = copier.region(function, header, &args, |block| nest.loops.contains(id, block));
        *edge.get_mut(function) = Edge::new(blocks[0], &[]);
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
