//! Loop rotation: a test at the top of a loop is copied before it, and then stands at its bottom. The body then runs
//! whenever the loop is entered, so code can move out of it, and each round takes one branch and not two.

use warpsmith_ir::{Block, Edge, EdgeId, Exit, ExitKind, Function, LoopId};

use crate::copy::Copier;
use crate::cost::{block_cost, can_duplicate};
use crate::nest::Nest;
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const ROTATE: Pass = Pass { name: "rotate", level: 2, run };

const MAX_HEADER_COST: usize = 16;

fn run(scope: &Scope, function: &mut Function) -> bool {
    let Some(nest) = Nest::of(scope, function) else { return false };
    let (mut copier, mut changed) = (Copier::default(), false);
    // Later loops come first, so the edge into a loop is still in place even if it leaves another loop's header.
    for (header, entry, inside) in
        nest.loops.all.keys().filter_map(|id| rotatable(function, &nest, id)).collect::<Vec<_>>()
    {
        // The new header is a block of its own, in case the body starts with another loop.
        let (top, loc) = (function.add_block(), function[header].exit.loc);
        let body = std::mem::replace(&mut function[header].exit.edges[inside], Edge::new(top, &[]));
        function[top].exit = Exit::jump(body, loc);
        function[top].unroll = std::mem::take(&mut function[header].unroll);
        let edge = entry.get(function).clone();
        *entry.get_mut(function) = copier.specialize(function, &edge);
        changed = true;
    }
    if changed {
        copier.repair(scope, function);
        tidy(scope, function);
    }
    changed
}

/// The header, the edge into it, and the position of its edge that stays in the loop.
fn rotatable(function: &Function, nest: &Nest, id: LoopId) -> Option<(Block, EdgeId, usize)> {
    let (header, (entry, latch)) = (nest.header(id), nest.entry_and_latch(id)?);
    let (ExitKind::Branch, [then, otherwise]) = (&function[header].exit.kind, &function[header].exit.edges[..]) else {
        return None;
    };
    let [then_stays, otherwise_stays] = [then, otherwise].map(|edge| nest.loops.contains(id, edge.to));
    let is_worthwhile = then_stays != otherwise_stays && function[latch.from].exit.kind == ExitKind::Jump;
    (is_worthwhile && block_cost(function, header) <= MAX_HEADER_COST && can_duplicate(function, header)).then_some((
        header,
        entry,
        usize::from(otherwise_stays),
    ))
}
