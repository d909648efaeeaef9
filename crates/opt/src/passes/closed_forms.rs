//! A loop that only counts and sums goes straight to its last round: its parameters start at the values that they would
//! have by then.

use warpsmith_ir::{
    Block, Build, EdgeId, Exit, ExitKind, Flags, Function, IntCond, Op, SecondaryMap, Type, Value, Values,
};

use crate::cursor::Cursor;
use crate::nest::Nest;
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const CLOSED_FORMS: Pass = Pass { name: "closed-forms", level: 2, run };

const MAX_INSTRUCTIONS: usize = 32;
const MAX_DEPTH: u32 = 4;

fn run(scope: &Scope, function: &mut Function) -> bool {
    let only_counts = |function: &Function, block: Block| {
        let data = &function[block];
        data.exit.kind == ExitKind::Branch
            && data.exit.edges.iter().filter(|edge| edge.to == block).count() == 1
            && data.insts.len() <= MAX_INSTRUCTIONS
            && data.params.iter().all(|&param| function.ty(param).is_int() && function.ty(param).is_small_scalar())
            && data.insts.iter().all(|&value| function[value].effects().is_empty())
    };
    let blocks: Vec<Block> = function.blocks.keys().filter(|&block| only_counts(function, block)).collect();
    let Some(nest) = (!blocks.is_empty()).then(|| Nest::of(scope, function)).flatten() else { return false };
    let homes = nest.homes(function);
    let mut changed = false;
    for block in blocks.into_iter().filter(|&block| nest.cfg.is_reachable(block)) {
        let &[entry, latch] = nest.cfg.incoming(block) else { continue };
        // The loop before it may just have lost an edge.
        let Some(index) = function[entry.from].exit.edges.iter().position(|edge| edge.to == block) else { continue };
        let entry = EdgeId { index: index as u32, ..entry };
        let cursor = Cursor { loc: function[block].exit.loc, function, block: entry.from };
        if let Some(args) = (Sums { cursor, homes: &homes, block, entry, latch }).in_last_round() {
            entry.get_mut(function).args = args;
            let exit = &mut function[block].exit;
            *exit = Exit::jump(exit.edges.swap_remove(1 - latch.index as usize), exit.loc);
            changed = true;
        }
    }
    if changed {
        scope.flow.forget();
    }
    tidy(scope, function);
    changed
}

/// A value that is `first + round * slope`.
#[derive(Clone, Copy)]
struct Linear {
    first: Value,
    slope: Value,
}

/// Builds in the block before a loop of one block.
struct Sums<'a> {
    cursor: Cursor<'a>,
    homes: &'a SecondaryMap<Value, Block>,
    block: Block,
    entry: EdgeId,
    latch: EdgeId,
}

impl Sums<'_> {
    fn in_last_round(&mut self) -> Option<Values> {
        let rounds = self.rounds_after_first()?;
        let params = self.cursor.function[self.block].params.clone();
        let last = |(position, param): (usize, Value)| {
            let ty = self.cursor.ty(param);
            let next = self.latch.get(self.cursor.function).args[position];
            let Linear { first, slope } = self.increase(next, param, MAX_DEPTH)?;
            // The number of pairs of rounds, with the division by two done before anything can wrap.
            let half = self.cursor.binary_const(Op::Lshr, rounds, 1);
            let [rounds, half] = [rounds, half].map(|count| self.cursor.resize(Op::Zext, count, ty));
            let fewer = self.cursor.binary_const(Op::Add, rounds, -1);
            let odd = self.cursor.binary_const(Op::Or, fewer, 1);
            let pairs = self.cursor.binary(Op::Mul, half, odd);
            let terms = [(rounds, first), (pairs, slope)].map(|(count, each)| self.cursor.binary(Op::Mul, count, each));
            let start = self.entry.get(self.cursor.function).args[position];
            Some(terms.into_iter().fold(start, |sum, term| self.cursor.binary(Op::Add, sum, term)))
        };
        params.into_iter().enumerate().map(last).collect()
    }

    fn rounds_after_first(&mut self) -> Option<Value> {
        let function = &*self.cursor.function;
        let test = function[self.block].exit.value?;
        let (Op::Icmp(cond), &[counter, limit]) = (function.op(test), function.args(test)) else { return None };
        let stays_if = if self.latch.index == 0 { cond } else { cond.inverse() };
        let no_wrap = if cond.is_signed() { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP };
        let never_wraps = self.is_stepped_exactly(counter, no_wrap);
        let ty = function.ty(counter);
        if self.homes[limit] == self.block || !matches!(ty, Type::I32 | Type::I64) {
            return None;
        }
        let Linear { first, slope } = self.linear(counter, MAX_DEPTH)?;
        let step = warpsmith_ir::signed(self.cursor.function.bits(slope)?, ty.bits());
        let [low, high] = if step > 0 { [first, limit] } else { [limit, first] };
        let furthest = match (stays_if, step) {
            (IntCond::Ne, 1 | -1) => return Some(self.cursor.binary(Op::Sub, high, low)),
            _ if step.unsigned_abs() != 1 && !(never_wraps && step > 0) => return None,
            (IntCond::Slt, 1..) | (IntCond::Sgt, -1) => self.cursor.binary(Op::Smax, high, low),
            (IntCond::Ult, 1..) | (IntCond::Ugt, -1) => self.cursor.binary(Op::Umax, high, low),
            _ => return None,
        };
        let distance = self.cursor.binary(Op::Sub, furthest, low);
        if step.unsigned_abs() == 1 {
            return Some(distance);
        }
        let whole = self.cursor.binary_const(Op::Udiv, distance, step);
        let rest = self.cursor.binary_const(Op::Urem, distance, step);
        let one_more = self.cursor.binary_const(Op::Umin, rest, 1);
        Some(self.cursor.binary(Op::Add, whole, one_more))
    }

    /// Whether a value is a counter, or its next value, and its step is a positive constant that does not wrap in this sense.
    fn is_stepped_exactly(&self, value: Value, no_wrap: Flags) -> bool {
        let function = &*self.cursor.function;
        let mut counters = function[self.block].params.iter().zip(&self.latch.get(function).args);
        counters.any(|(&param, &next)| {
            let is_small = |step: Value| function.bits(step).is_some_and(|step| step < 1 << 7);
            [param, next].contains(&value)
                && function.op(next) == Op::Add
                && function[next].flags.contains(no_wrap)
                && matches!(*function.args(next), [counter, step] if counter == param && is_small(step))
        })
    }

    fn fixed(&mut self, first: Value) -> Linear {
        Linear { first, slope: self.cursor.constant(self.cursor.ty(first), 0) }
    }

    fn combined(&mut self, op: Op, a: Linear, b: Linear) -> Linear {
        Linear { first: self.cursor.binary(op, a.first, b.first), slope: self.cursor.binary(op, a.slope, b.slope) }
    }

    /// `sum - param`, where `sum` adds to `param` once.
    fn increase(&mut self, sum: Value, param: Value, depth: u32) -> Option<Linear> {
        if sum == param {
            let zero = self.cursor.constant(self.cursor.ty(param), 0);
            return Some(self.fixed(zero));
        }
        let op = self.cursor.function.op(sum);
        let (Op::Add | Op::Sub, &[a, b], 1..) = (op, self.cursor.function.args(sum), depth) else { return None };
        if self.homes[sum] != self.block {
            return None;
        }
        let (inner, other) = match self.increase(a, param, depth - 1) {
            Some(inner) => (inner, b),
            None => (self.increase(b, param, depth - 1).filter(|_| op == Op::Add)?, a),
        };
        let other = self.linear(other, depth - 1)?;
        Some(self.combined(op, inner, other))
    }

    fn linear(&mut self, value: Value, depth: u32) -> Option<Linear> {
        if self.homes[value] != self.block {
            return Some(self.fixed(value));
        }
        let depth = depth.checked_sub(1)?;
        let function = &*self.cursor.function;
        let ty = function.ty(value);
        match (function.op(value), function.args(value)) {
            (Op::Param, _) => {
                let position = function[self.block].params.iter().position(|&param| param == value)?;
                let first = self.entry.get(function).args[position];
                let step = self.increase(self.latch.get(function).args[position], value, depth + 1)?;
                (self.cursor.function.bits(step.slope) == Some(0)).then_some(Linear { first, slope: step.first })
            }
            (op @ (Op::Add | Op::Sub), &[a, b]) => {
                let [a, b] = [self.linear(a, depth)?, self.linear(b, depth)?];
                Some(self.combined(op, a, b))
            }
            (Op::Mul, &[factor, a]) | (Op::Mul, &[a, factor]) if self.homes[factor] != self.block => {
                let a = self.linear(a, depth)?;
                Some(self.combined(Op::Mul, a, Linear { first: factor, slope: factor }))
            }
            (Op::Shl, &[a, by]) if function.bits(by).is_some_and(|by| by < ty.bits().into()) => {
                let a = self.linear(a, depth)?;
                Some(self.combined(Op::Shl, a, Linear { first: by, slope: by }))
            }
            (op @ (Op::Sext | Op::Zext), &[narrow])
                if self.is_stepped_exactly(
                    narrow,
                    if op == Op::Sext { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP },
                ) && function.ty(narrow).bits() >= 8 =>
            {
                let Linear { first, slope } = self.linear(narrow, depth)?;
                let [first, slope] = [first, slope].map(|part| self.cursor.make(op, ty, &[part]));
                Some(Linear { first, slope })
            }
            _ => None,
        }
    }
}
