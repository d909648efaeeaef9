//! How many rounds a loop has, found by playing them through, and whether unrolling them all is affordable.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use warpsmith_ir::{
    Block, Edge, EdgeId, Exit, ExitKind, Flags, Function, LoopId, Op, SecondaryMap, Unroll, Value, mask, signed,
};

use super::PRAGMA_BUDGET;
use crate::conditions::parts_of;
use crate::cost::cost;
use crate::evaluate::evaluate;
use crate::known::{Known, KnownValues};
use crate::nest::Nest;
use crate::pass::Scope;

/// What the unrolled loop may cost, by level.
const BUDGETS: [usize; 4] = [0, 0, 150, 300];
/// How much more it may cost if its counter indexes stack memory, which could then live in registers.
const STACK_BONUS: usize = 8;
/// Where only a bound on the rounds is known, each copy keeps its test, so few are worth making.
const MAX_UNCERTAIN_ROUNDS: usize = 5;
/// How far an expression is followed: inside the loop, before it, and from an address back to its stack slot.
const MAX_DEPTH: u32 = 6;
/// In the first round it is followed further, since a loop that ends there goes at no cost.
const MAX_FIRST_DEPTH: u32 = 10;
const MAX_ENTRY_DEPTH: u32 = 4;
const MAX_ADDRESS_DEPTH: usize = 8;

/// A value in some round: a constant, or a constant distance from a value that the loop does not change.
#[derive(Clone, Copy, PartialEq)]
struct Term {
    base: Option<Value>,
    bits: u64,
}

impl Term {
    fn of_bits(bits: u64) -> Term {
        Term { base: None, bits }
    }
}

/// The header's parameters in some round.
type State = SmallVec<[Option<Term>; 8]>;

/// One reason for which a loop may be left.
#[derive(Clone, Copy)]
enum Test<'a> {
    /// It is left if the condition has this value.
    Condition(Value, bool),
    Switch(Value, &'a Exit),
}

/// `selects` joins a loop's tests into one, of which only a part may follow from the counter.
fn split_test(function: &Function, condition: Value, leaves_if: bool, depth: u32, tests: &mut SmallVec<[Test; 4]>) {
    match parts_of(function, condition, !leaves_if).filter(|_| depth > 0) {
        Some(parts) => {
            parts.into_iter().for_each(|(part, stays_if)| split_test(function, part, !stays_if, depth - 1, tests))
        }
        None => tests.push(Test::Condition(condition, leaves_if)),
    }
}

/// A loop with one entry and one latch, whose rounds can be played through.
pub struct Counted<'a> {
    function: &'a Function,
    nest: &'a Nest,
    homes: &'a SecondaryMap<Value, Block>,
    id: LoopId,
    entry: &'a Edge,
    latch: EdgeId,
}

impl<'a> Counted<'a> {
    pub fn new(
        function: &'a Function,
        nest: &'a Nest,
        homes: &'a SecondaryMap<Value, Block>,
        id: LoopId,
    ) -> Option<Self> {
        let (entry, latch) = nest.entry_and_latch(id)?;
        Some(Counted { function, nest, homes, id, entry: entry.get(function), latch })
    }

    fn is_inside(&self, value: Value) -> bool {
        self.nest.loops.contains(self.id, self.homes[value])
    }

    fn start(&self) -> State {
        self.entry.args.iter().map(|&arg| self.term(arg, &[], MAX_ENTRY_DEPTH)).collect()
    }

    /// Where the test is at the top, the last round is only that test.
    fn whole_rounds(&self, rounds: usize) -> usize {
        rounds - usize::from(self.function[self.latch.from].exit.kind == ExitKind::Jump)
    }

    /// How often the header runs, if the body runs at most once.
    pub fn rounds_if_no_loop(&self) -> Option<usize> {
        self.rounds(self.start(), 2).filter(|&rounds| self.whole_rounds(rounds) <= 1)
    }

    pub fn affordable_rounds(&self, scope: &Scope, known: &OnceCell<KnownValues>) -> Option<usize> {
        let most = match self.function[self.entry.to].unroll {
            Unroll::Never => return None,
            Unroll::Full => PRAGMA_BUDGET,
            Unroll::By(count) => count as usize + 1,
            Unroll::Unspecified => BUDGETS[usize::from(scope.level)],
        };
        let rounds =
            self.rounds(self.start(), most.min(PRAGMA_BUDGET)).or_else(|| self.rounds_at_most(scope, known))?;
        let (cost, indexes_stack) = self.cost_of_round();
        let is_hinted = self.function[self.entry.to].unroll != Unroll::Unspecified;
        let budget = if is_hinted {
            PRAGMA_BUDGET
        } else if indexes_stack {
            most * STACK_BONUS
        } else {
            most
        };
        let whole_rounds = self.whole_rounds(rounds);
        (whole_rounds <= 1 || whole_rounds * cost.max(1) <= budget).then_some(rounds)
    }

    /// A counter that starts at a thread's index and stops at a constant takes longest from one end of its range.
    fn rounds_at_most(&self, scope: &Scope, known: &OnceCell<KnownValues>) -> Option<usize> {
        let function = self.function;
        let limit =
            |block: Block| function.args(function[block].exit.value?).get(1).and_then(|&limit| function.bits(limit));
        self.nest.exiting(function, self.id).find_map(limit)?;
        let known = known.get_or_init(|| KnownValues::new(scope, function, &self.nest.cfg));
        let from = |end: fn(Known) -> u64| {
            let range =
                |&arg: &Value| Some(known.of(scope, function, arg)).filter(|known| known.max <= u16::MAX.into());
            let start = self.entry.args.iter().map(|arg| range(arg).map(|known| Term::of_bits(end(known))));
            self.rounds(start.collect(), MAX_UNCERTAIN_ROUNDS)
        };
        Some(from(|known| known.min)?.max(from(|known| known.max)?))
    }

    /// How often the header runs at the most.
    fn rounds(&self, mut state: State, most: usize) -> Option<usize> {
        let function = self.function;
        let loops = &self.nest.loops;
        let runs_every_round = |block: &Block| {
            self.nest.dominators.dominates(*block, self.latch.from) && loops.innermost(*block) == Some(self.id)
        };
        let mut tests = SmallVec::new();
        for exit in self.nest.exiting(function, self.id).filter(runs_every_round).map(|block| &function[block].exit) {
            match (&exit.kind, exit.value) {
                (ExitKind::Branch, Some(value)) => {
                    split_test(function, value, !loops.contains(self.id, exit.edges[0].to), MAX_DEPTH, &mut tests);
                }
                (_, value) => tests.extend(value.map(|value| Test::Switch(value, exit))),
            }
        }
        for round in 1..=most {
            let depth = if round == 1 { MAX_FIRST_DEPTH } else { MAX_DEPTH };
            let mut leaves = false;
            tests.retain(|test| {
                let (Test::Condition(value, _) | Test::Switch(value, _)) = *test;
                let Some(bits) = self.constant(value, &state, depth) else { return false };
                leaves |= match *test {
                    Test::Condition(_, leaves_if) => (bits != 0) == leaves_if,
                    Test::Switch(_, exit) => {
                        exit.edge_for(bits).is_some_and(|at| !loops.contains(self.id, exit.edges[at].to))
                    }
                };
                true
            });
            if leaves || tests.is_empty() {
                return leaves.then_some(round);
            }
            let passed = self.latch.get(function).args.iter().zip(&state);
            state = passed.map(|(&arg, old)| old.and_then(|_| self.term(arg, &state, MAX_DEPTH))).collect();
        }
        None
    }

    fn constant(&self, value: Value, state: &[Option<Term>], depth: u32) -> Option<u64> {
        self.term(value, state, depth).filter(|term| term.base.is_none()).map(|term| term.bits)
    }

    /// `state` has the header's parameters.
    fn term(&self, value: Value, state: &[Option<Term>], depth: u32) -> Option<Term> {
        let inst = &self.function[value];
        let args = self.function.args(value);
        let operand = |position: usize| self.term(args[position], state, depth.checked_sub(1)?);
        let constant = |position: usize| self.constant(args[position], state, depth.checked_sub(1)?);
        let is_sum = matches!(inst.op, Op::Add | Op::PtrAdd) || inst.flags.contains(Flags::DISJOINT);
        match inst.op {
            _ if !inst.ty.is_small_scalar() => None,
            Op::Const => self.function.bits(value).map(Term::of_bits),
            _ if is_sum && let Some(step) = self.function.bits(args[1]) => {
                operand(0).map(|term| Term { bits: term.bits.wrapping_add(step) & mask(inst.ty.bits()), ..term })
            }
            _ if !self.is_inside(value) => Some(Term { base: Some(value), bits: 0 }),
            Op::Param if self.homes[value] != self.entry.to => {
                let depth = depth.checked_sub(1)?;
                self.term(self.passed_to(value, state, depth)?, state, depth)
            }
            Op::Param => state[self.function[self.entry.to].params.iter().position(|&param| param == value)?],
            Op::Select => operand(if constant(0)? != 0 { 1 } else { 2 }),
            Op::Icmp(cond)
                if let (Some(a), Some(b)) = (operand(0), operand(1))
                    && a.base.is_some() =>
            {
                let width = self.function.ty(args[0]).bits();
                let is_ordered = cond.is_signed() || cond.is_equality() || self.function.ty(args[0]).is_pointer();
                (a.base == b.base && is_ordered)
                    .then(|| Term::of_bits(cond.accepts(signed(a.bits, width).cmp(&signed(b.bits, width))).into()))
            }
            op if op.is_lanewise() => {
                let bits = (0..args.len()).map(constant).collect::<Option<SmallVec<[u64; 3]>>>()?;
                evaluate(op, self.function.ty(args[0]), inst.ty, &bits).map(Term::of_bits)
            }
            _ => None,
        }
    }

    /// What a parameter gets where the two arms of a branch meet, if that branch is decided.
    fn passed_to(&self, param: Value, state: &[Option<Term>], depth: u32) -> Option<Value> {
        let Nest { cfg, dominators, .. } = self.nest;
        let join = self.homes[param];
        let fork = dominators.parent(join);
        let (&[a, b], false) = (cfg.incoming(join), cfg.is_header(join)) else { return None };
        let exit = &self.function[fork].exit;
        let taken = EdgeId { from: fork, index: exit.edge_for(self.constant(exit.value?, state, depth)?)? as u32 };
        let arm = taken.get(self.function).to;
        let is_on_arm =
            |edge: &EdgeId| *edge == taken || cfg.incoming(arm).len() == 1 && dominators.dominates(arm, edge.from);
        let position = self.function[join].params.iter().position(|&other| other == param)?;
        [a, b].into_iter().find(is_on_arm).map(|edge| edge.get(self.function).args[position])
    }

    /// What is left of a round once its counters are constants, and whether they index stack memory.
    fn cost_of_round(&self) -> (usize, bool) {
        let function = self.function;
        let start: State = self.entry.args.iter().map(|&arg| function.bits(arg).map(Term::of_bits)).collect();
        let passed = function[self.entry.to].params.iter().zip(&self.latch.get(function).args);
        let counters = passed.filter(|(_, next)| self.constant(**next, &start, MAX_DEPTH).is_some());
        let mut folds: FxHashSet<Value> = counters.map(|(&param, _)| param).collect();
        let mut total = 0;
        let mut indexes_stack = false;
        for &block in self.nest.loops.blocks(self.id) {
            for &value in &function[block].insts {
                let op = function.op(value);
                let args = function.args(value);
                let is_fixed = |arg: &Value| function.op(*arg).is_constant() || folds.contains(arg);
                if op == Op::PtrAdd && is_fixed(&args[1]) {
                    indexes_stack |= folds.contains(&args[1]) && is_on_stack(function, args[0]);
                } else if op.is_lanewise() && args.iter().all(is_fixed) {
                    folds.insert(value);
                } else {
                    total += cost(function, value);
                }
            }
            total += usize::from(function[block].exit.value.is_some_and(|condition| !folds.contains(&condition)));
        }
        (total, indexes_stack)
    }
}

fn is_on_stack(function: &Function, pointer: Value) -> bool {
    let bases = std::iter::successors(Some(pointer), |&pointer| {
        matches!(function.op(pointer), Op::PtrAdd | Op::SpaceCast).then(|| function.args(pointer)[0])
    });
    bases.take(MAX_ADDRESS_DEPTH).any(|base| matches!(function.op(base), Op::Alloca(_)))
}
