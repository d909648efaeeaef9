//! Jump threading: an edge whose constants decide the branch at its target goes straight to where that branch leads.
//! Front ends make such edges for `&&`, `||` and for leaving scopes.

use warpsmith_ir::{Block, Edge, Function, Op, Value};

use crate::copy::Copier;
use crate::cost::can_duplicate;
use crate::evaluate::evaluate_with;
use crate::pass::{Pass, Scope};

pub const THREAD: Pass = Pass { name: "thread", level: 1, run };

const MAX_COPIED: usize = 6;
/// How many instructions may lie between a parameter and the branch that it decides.
const MAX_DEPTH: u32 = 4;

fn run(scope: &Scope, function: &mut Function) -> bool {
    let is_candidate = |function: &Function, block: Block| {
        let data = &function[block];
        !data.params.is_empty() && data.exit.edges.len() > 1 && data.insts.len() <= MAX_COPIED
    };
    if !function.blocks.keys().skip(1).any(|block| is_candidate(function, block)) {
        return false;
    }
    let cfg = scope.flow.cfg(function);
    let mut copier = Copier::default();
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        // Going round a loop's header would give the loop a second entry.
        if cfg.is_header(block) || !is_candidate(function, block) || !can_duplicate(function, block) {
            continue;
        }
        for id in cfg.incoming(block) {
            let edge = id.get(function).clone();
            if decides(function, &edge) {
                *id.get_mut(function) = copier.specialize(function, &edge);
                changed = true;
            }
        }
    }
    if changed {
        copier.finish(scope, function);
    }
    changed
}

fn decides(function: &Function, edge: &Edge) -> bool {
    let target = &function[edge.to];
    let passed = |value: Value| {
        let position =
            (function.op(value) == Op::Param).then(|| target.params.iter().position(|&param| param == value))??;
        function.bits(edge.args[position])
    };
    let is_inside = |value: Value| target.insts.contains(&value);
    target.exit.value.is_some_and(|value| evaluate_with(function, value, &passed, &is_inside, MAX_DEPTH).is_some())
}
