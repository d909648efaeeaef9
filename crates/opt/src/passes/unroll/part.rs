//! `#pragma unroll N`: a new loop of N copies of the body.

use warpsmith_ir::{
    Block, Build, Edge, EdgeId, EntitySet, Exit, ExitKind, Function, IntCond, LoopId, Op, SecondaryMap, Type, Unroll,
    Value, Values, signed,
};

use super::{PRAGMA_BUDGET, peel};
use crate::copy::Copier;
use crate::cost::can_duplicate;
use crate::cursor::Cursor;
use crate::nest::Nest;
use crate::pass::Scope;

/// Below this, the steps of all copies together fit in an `i32`.
const STEP_LIMIT: u64 = (1 << 30) / PRAGMA_BUDGET as u64;

/// Which copies of the body need their exit tests.
#[derive(Clone, Copy)]
enum Plan {
    /// All do.
    KeepTests,
    /// The number of rounds is a multiple of N, so only the last does.
    Even,
    /// The new loop runs only while N more rounds are sure to come, and the old loop takes the rest.
    Remainder(Counter),
}

pub fn run(scope: &Scope, function: &mut Function) -> bool {
    if !function.blocks.values().any(|data| matches!(data.unroll, Unroll::By(_))) {
        return false;
    }
    let Some(nest) = Nest::of(scope, function) else { return false };
    let homes = nest.homes(function);
    let mut has_changed = EntitySet::<LoopId>::new();
    let mut chosen = Vec::new();
    for (id, data) in &nest.loops.all {
        if let Some(widening) = (!has_changed.contains(id)).then(|| Widening::of(function, &nest, &homes, id)).flatten()
        {
            chosen.push(widening);
            has_changed.insert(id);
        }
        if let Some(parent) = data.parent.filter(|_| has_changed.contains(id)) {
            has_changed.insert(parent);
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let mut copier = Copier::default();
    chosen.into_iter().for_each(|widening| widen(function, &nest, widening, &mut copier));
    copier.finish(scope, function);
    true
}

/// A loop that is to have `count` copies of its body.
struct Widening {
    id: LoopId,
    entry: EdgeId,
    count: usize,
    plan: Plan,
}

impl Widening {
    fn of(function: &Function, nest: &Nest, homes: &SecondaryMap<Value, Block>, id: LoopId) -> Option<Widening> {
        let Unroll::By(count) = function[nest.header(id)].unroll else { return None };
        let blocks = nest.loops.blocks(id);
        let (entry, latch) = nest.entry_and_latch(id)?;
        let size: usize = blocks.iter().map(|&block| function[block].insts.len() + 1).sum();
        let count = (count as usize).min(PRAGMA_BUDGET / size).max(1);
        let is_even = |rounds: u64| rounds.is_multiple_of(count as u64);
        let plan = match Counter::of(function, nest, homes, id, latch) {
            Some(counter) if counter.rounds(function, entry).is_some_and(is_even) => Plan::Even,
            // With two loops, threads that leave the first at different times would miss each other at a barrier.
            Some(counter) if blocks.iter().all(|&block| can_duplicate(function, block)) => Plan::Remainder(counter),
            _ => Plan::KeepTests,
        };
        Some(Widening { id, entry, count, plan })
    }
}

/// A loop that only leaves at its bottom, once `parameter + step` is no longer below `limit`.
#[derive(Clone, Copy)]
struct Counter {
    position: usize,
    step: u64,
    limit: Value,
    cond: IntCond,
}

impl Counter {
    fn of(
        function: &Function,
        nest: &Nest,
        homes: &SecondaryMap<Value, Block>,
        id: LoopId,
        latch: EdgeId,
    ) -> Option<Counter> {
        let exit = &function[latch.from].exit;
        let test =
            exit.value.filter(|_| exit.kind == ExitKind::Branch && nest.exiting(function, id).eq([latch.from]))?;
        let (Op::Icmp(cond), &[next, limit]) = (function.op(test), function.args(test)) else { return None };
        let cond = if latch.index == 0 { cond } else { cond.inverse() };
        let position = latch.get(function).args.iter().position(|&arg| arg == next)?;
        let (Op::Add, &[counter, step]) = (function.op(next), function.args(next)) else { return None };
        let step = function.bits(step).filter(|step| (1..STEP_LIMIT).contains(step))?;
        let is_counter =
            counter == function[nest.header(id)].params[position] && matches!(function.ty(next), Type::I32 | Type::I64);
        let counts_up = matches!(cond, IntCond::Slt | IntCond::Ult | IntCond::Ne);
        let is_fixed = !nest.loops.contains(id, homes[limit]);
        (is_counter && counts_up && is_fixed).then_some(Counter { position, step, limit, cond })
    }

    /// Where it runs between constants, and reaches its limit exactly.
    fn rounds(&self, function: &Function, entry: EdgeId) -> Option<u64> {
        let number = |value: Value| {
            function.bits(value).map(|bits| signed(bits, function.ty(value).bits())).filter(|&number| number >= 0)
        };
        let distance = u64::try_from(number(self.limit)? - number(entry.get(function).args[self.position])?).ok()?;
        (distance > 0 && distance.is_multiple_of(self.step)).then(|| distance / self.step)
    }
}

fn widen(function: &mut Function, nest: &Nest, Widening { id, entry, count, plan }: Widening, copier: &mut Copier) {
    let header = nest.header(id);
    let top = function.add_block();
    let loc = function[header].exit.loc;
    let params: Values =
        function[header].params.clone().iter().map(|&param| function.add_param(top, function.ty(param))).collect();
    (function[top].unroll, function[header].unroll) = (Unroll::Never, Unroll::Never);
    entry.get_mut(function).to = top;
    function[top].exit = Exit::jump(Edge::new(header, &params), loc);
    if let Plan::Remainder(Counter { position, step, limit, cond }) = plan {
        let mut cursor = Cursor { function, block: top, loc };
        let has_room = cursor.icmp(cond, params[position], limit);
        let distance = cursor.binary(Op::Sub, limit, params[position]);
        let is_far = cursor.icmp_const(IntCond::Ugt, distance, ((count as u64 - 1) * step) as i64);
        let has_enough = cursor.binary(Op::And, has_room, is_far);
        function[top].exit = Exit::branch(has_enough, Edge::new(header, &params), Edge::new(header, &params), loc);
    }
    let mut edge = EdgeId { from: top, index: 0 };
    for round in 1..=count {
        let Some(latch) = peel(function, nest, id, edge, 1, copier) else { return };
        edge = latch;
        if !matches!(plan, Plan::KeepTests) && round < count {
            function[latch.from].exit = Exit::jump(latch.get(function).clone(), loc);
            edge.index = 0;
        }
    }
    edge.get_mut(function).to = top;
}
