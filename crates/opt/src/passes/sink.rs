//! A value that only a later block needs is computed there, so that it holds no register on the way, and costs the other
//! paths nothing.

use warpsmith_ir::{Block, Dominators, Effects, EntityRef, Function, Loops, MemoryKind, Op, SecondaryMap, Type, Value};

use crate::pass::{Pass, Scope};

pub const SINK: Pass = Pass { name: "sink", level: 2, run };

/// How far up the dominator tree one step may look, so that time stays linear.
const MAX_CLIMB: usize = 64;
/// So many more registers may be held on the way, since some of the operands are mostly needed there anyway.
const SLACK: u32 = 2;

fn run(scope: &Scope, function: &mut Function) -> bool {
    let cfg = scope.flow.cfg(function);
    if cfg.order.len() == 1 {
        return false;
    }
    let dominators = scope.flow.dominators(function);
    let loops = scope.flow.loops(function);
    if !loops.is_complete {
        return false;
    }
    let holds = registers_held(scope, function, &cfg.order);
    // For each value, a block that dominates all its uses.
    let mut needed_in = vec![None::<Block>; function.values.len()];
    let mut arrivals = SecondaryMap::<Block, Vec<Value>>::new();
    for &block in cfg.order.iter().rev() {
        function[block].exit.operands().for_each(|value| note_use(&dominators, &mut needed_in[value.index()], block));
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.reverse();
        insts.retain(|&value| {
            let later = needed_in[value.index()].filter(|&later| later != block && dominators.dominates(block, later));
            let home = match later.filter(|_| can_move(scope, function, value)) {
                Some(later) if is_widening(function, value) => later,
                Some(later) if holds[value.index()] <= registers(function, value) + SLACK => {
                    outside_loops(&dominators, &loops, later, block).unwrap_or(block)
                }
                _ => block,
            };
            function.args(value).iter().for_each(|arg| note_use(&dominators, &mut needed_in[arg.index()], home));
            if home != block {
                arrivals[home].push(value);
            }
            home == block
        });
        insts.reverse();
        function[block].insts = insts;
    }
    for (block, values) in arrivals.iter().filter(|(_, values)| !values.is_empty()) {
        function[block].insts.splice(0..0, values.iter().rev().copied());
    }
    false
}

fn registers(function: &Function, value: Value) -> u32 {
    if function.ty(value) == Type::I1 { 0 } else { function.ty(value).total_bits().div_ceil(32) }
}

/// For each value, the registers that its operands would hold if it moved, and took along what only it needs. What follows
/// from a kernel's parameters and a thread's place alone holds none.
fn registers_held(scope: &Scope, function: &Function, order: &[Block]) -> Vec<u32> {
    let uses = function.count_uses(order);
    let mut holds = vec![u32::MAX; function.values.len()];
    function.params().iter().filter(|_| scope.info.is_kernel).for_each(|param| holds[param.index()] = 0);
    for &value in order.iter().flat_map(|&block| &function[block].insts) {
        let held_by = |&arg: &Value| match holds[arg.index()] {
            _ if function.op(arg).is_constant() => 0,
            held if held == 0 || uses[arg] == 1 => held.min(registers(function, arg)),
            _ => registers(function, arg),
        };
        if can_move(scope, function, value) {
            holds[value.index()] = function.args(value).iter().map(held_by).sum();
        }
    }
    holds
}

fn above(dominators: &Dominators, block: Block) -> impl Iterator<Item = Block> {
    std::iter::successors(Some(block), |&block| Some(dominators.parent(block))).take(MAX_CLIMB)
}

#[inline]
fn note_use(dominators: &Dominators, needed_in: &mut Option<Block>, block: Block) {
    *needed_in = Some(match *needed_in {
        None => block,
        Some(other) if dominators.dominates(other, block) => other,
        Some(other) => above(dominators, block).find(|&top| dominators.dominates(top, other)).unwrap_or(Block::ENTRY),
    });
}

/// The latest block that dominates `later`, and that is in just the loops that `block` is in.
fn outside_loops(dominators: &Dominators, loops: &Loops, later: Block, block: Block) -> Option<Block> {
    above(dominators, later).find(|&home| loops.innermost(home) == loops.innermost(block))
}

fn can_move(scope: &Scope, function: &Function, value: Value) -> bool {
    match function.op(value) {
        Op::Load(_) => {
            scope.context.types.memory_kind(function.ty(function.args(value)[0])) == MemoryKind::Parameter
                && !function[value].effects().contains(Effects::SIDE_EFFECT)
        }
        // These only name the registers of their operands.
        Op::Extract(_) => false,
        _ => function[value].effects().is_empty(),
    }
}

/// The instruction that uses such a value mostly widens it at no cost, and outside a loop it would hold a second register.
fn is_widening(function: &Function, value: Value) -> bool {
    matches!(function.op(value), Op::Sext | Op::Zext)
        && function.ty(value) == Type::I64
        && function.ty(function.args(value)[0]) == Type::I32
}
