//! After a loop with a constant number of rounds, its counter is a constant, and so are the addresses that follow from it.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Build, EdgeId, ExitKind, Flags, Function, Op, SecondaryMap, Value, Values, mask};

use crate::cursor::Cursor;
use crate::evaluate::evaluate;
use crate::fold::fold;
use crate::nest::Nest;
use crate::pass::{Pass, Scope};

pub const EXIT_VALUES: Pass = Pass { name: "exit-values", level: 2, run };

/// The rounds are played through.
const MAX_ROUNDS: usize = 256;

fn run(scope: &Scope, function: &mut Function) -> bool {
    let Some(nest) = Nest::of(scope, function) else { return false };
    let counted = nest.cfg.order.iter().filter_map(|&block| match *nest.cfg.incoming(block) {
        [entry, latch] if latch.from == block => Some((entry, latch, last_count(function, entry, latch)?)),
        _ => None,
    });
    let counted: SmallVec<[_; 4]> = counted.collect();
    if counted.is_empty() {
        return false;
    }
    let homes = nest.homes(function);
    let mut lasts = SecondaryMap::new();
    for &(entry, latch, (counter, bits)) in &counted {
        lasts[counter] = Some(function.constant(function.ty(counter), bits));
        follow_counter(function, entry.from, latch.from, &homes, &mut lasts);
    }

    let mut changed = false;
    for &block in &nest.cfg.order {
        let mut replaced = |value: Value, is_outside: bool| match lasts[value] {
            Some(last) if is_outside || homes[value] != block => {
                changed = true;
                last
            }
            _ => value,
        };
        for position in 0..function[block].insts.len() {
            let user = function[block].insts[position];
            function.args_mut(user).iter_mut().for_each(|arg| *arg = replaced(*arg, false));
        }
        let exit = &mut function[block].exit;
        exit.value = exit.value.map(|value| replaced(value, false));
        for edge in &mut exit.edges {
            edge.args.iter_mut().for_each(|arg| *arg = replaced(*arg, edge.to != block));
        }
    }
    changed
}

/// The counter that ends a loop of one block, and its value in the last round.
fn last_count(function: &Function, entry: EdgeId, latch: EdgeId) -> Option<(Value, u64)> {
    let data = &function[latch.from];
    let test = data.exit.value.filter(|_| data.exit.kind == ExitKind::Branch)?;
    let (compare @ Op::Icmp(_), &[tested, limit]) = (function.op(test), function.args(test)) else { return None };
    let ty = function.ty(tested);
    let limit = function.bits(limit).filter(|_| ty.is_int() && ty.is_small_scalar())?;
    let passed = &latch.get(function).args;
    let position = data.params.iter().zip(passed).position(|(&param, &next)| [param, next].contains(&tested))?;
    let (counter, next) = (data.params[position], passed[position]);
    let step = match (function.op(next), function.args(next)) {
        (Op::Add, &[base, step]) if base == counter => function.bits(step)?,
        _ => return None,
    };
    let mut count = function.bits(entry.get(function).args[position])?;
    for _ in 0..MAX_ROUNDS {
        let stepped = count.wrapping_add(step) & mask(ty.bits());
        let holds = evaluate(compare, ty, function.ty(test), &[if tested == next { stepped } else { count }, limit])?;
        if data.exit.edge_for(holds) != Some(latch.index as usize) {
            return Some((counter, count));
        }
        count = stepped;
    }
    None
}

/// Notes the last value of each instruction of `block` that follows from those in `lasts`. Addresses are built in `before`.
fn follow_counter(
    function: &mut Function,
    before: Block,
    block: Block,
    homes: &SecondaryMap<Value, Block>,
    lasts: &mut SecondaryMap<Value, Option<Value>>,
) {
    for value in function[block].insts.clone() {
        let inst = function[value];
        let last = |&arg: &Value| if homes[arg] == block { lasts[arg] } else { Some(arg) };
        let Some(args) = function.args(value).iter().map(last).collect::<Option<Values>>() else { continue };
        let is_constant = |arg: &Value| function.bits(*arg).is_some();
        lasts[value] = match (inst.op, &args[..]) {
            (Op::PtrAdd, [_, offset]) if is_constant(offset) => {
                Some(Cursor { function, block: before, loc: inst.loc }.make(Op::PtrAdd, inst.ty, &args))
            }
            (op, _) if op.is_lanewise() && inst.ty.is_int() && args.iter().all(is_constant) => {
                fold(function, op, inst.ty, &args, Flags::empty())
            }
            _ => None,
        };
    }
}
