//! Loop rotation: a test at the top of a loop is copied before it, and then stands at its bottom. The body then runs
//! whenever the loop is entered, so code can move out of it, and each round takes one branch and not two.

use warpsmith_ir::{EdgeId, ExitKind, Function, LoopId};

use crate::copy::Copier;
use crate::cost::{block_cost, can_duplicate};
use crate::nest::Nest;
use crate::pass::{Pass, Scope};

pub const ROTATE: Pass = Pass { name: "rotate", level: 2, run };

const MAX_HEADER_COST: usize = 16;

struct Rotation {
    /// The edge into the header.
    entry: EdgeId,
    /// The edge from the header that stays in the loop.
    onward: EdgeId,
}

fn run(scope: &Scope, function: &mut Function) -> bool {
    let Some(nest) = Nest::of(scope, function) else { return false };
    // Later loops come first, so the edge into a loop is still in place even if it leaves another loop's header.
    let rotations: Vec<_> = nest.loops.all.keys().filter_map(|id| rotation(function, &nest, id)).collect();
    if rotations.is_empty() {
        return false;
    }
    let mut copier = Copier::default();
    for Rotation { entry, onward } in rotations {
        // The new header is a block of its own, in case the body starts with another loop.
        let top = onward.split(function);
        function[top].unroll = std::mem::take(&mut function[onward.from].unroll);
        let edge = entry.get(function).clone();
        *entry.get_mut(function) = copier.specialize(function, &edge);
    }
    copier.finish(scope, function);
    true
}

fn rotation(function: &Function, nest: &Nest, id: LoopId) -> Option<Rotation> {
    let header = nest.header(id);
    let (entry, latch) = nest.entry_and_latch(id)?;
    let (ExitKind::Branch, [then, otherwise]) = (&function[header].exit.kind, &function[header].exit.edges[..]) else {
        return None;
    };
    let [then_stays, otherwise_stays] = [then, otherwise].map(|edge| nest.loops.contains(id, edge.to));
    let tests_at_top = then_stays != otherwise_stays && function[latch.from].exit.kind == ExitKind::Jump;
    let onward = EdgeId { from: header, index: otherwise_stays.into() };
    (tests_at_top && block_cost(function, header) <= MAX_HEADER_COST && can_duplicate(function, header))
        .then_some(Rotation { entry, onward })
}
