//! The two ends of a block: which edges can still be taken, and what follows from taking one.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;
use warpsmith_ir::{Block, Build, EdgeId, Exit, ExitKind, Function, IntCond, Op, Type, Value};

use super::Simplifier;
use crate::conditions::parts_of;

/// How deep a condition is taken apart into the ones that follow from it.
const MAX_CONDITION_DEPTH: u32 = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    Ahead,
    Unreachable,
    Open,
    /// It leaves by this edge alone. The exit stays as it is until the walk ends, so that edges keep their numbers.
    Decided(u32),
}

impl Simplifier<'_> {
    /// Says whether the block can be reached.
    pub(super) fn enter(&mut self) -> bool {
        let block = self.block;
        let is_live = |edge: &EdgeId| match self.progress[edge.from] {
            Progress::Ahead | Progress::Open => true,
            Progress::Unreachable => false,
            Progress::Decided(index) => index == edge.index,
        };
        let edges: SmallVec<[EdgeId; 4]> = self.cfg.incoming(block).iter().copied().filter(is_live).collect();
        let is_cut_off = self.progress[self.dominators.parent(block)] == Progress::Unreachable;
        if block != Block::ENTRY && (is_cut_off || edges.iter().all(|edge| self.dominators.dominates(block, edge.from)))
        {
            self.progress[block] = Progress::Unreachable;
            return false;
        }
        for position in 0..self.function[block].params.len() {
            self.param(position, &edges);
        }
        if let [edge] = edges[..]
            && self.progress[edge.from] == Progress::Open
            && let Exit { kind: ExitKind::Branch, value: Some(condition), .. } = self.function[edge.from].exit
        {
            self.assume(condition, edge.index == 0, 0);
        }
        true
    }

    /// A parameter that only ever gets one value is that value.
    fn param(&mut self, position: usize, edges: &[EdgeId]) {
        let function = &*self.function;
        let block = self.block;
        let param = function[block].params[position];
        let incoming =
            edges.iter().map(|edge| function.resolve(edge.get(function).args[position])).filter(|&arg| arg != param);
        let mut defined = incoming.clone().filter(|&arg| !function.is_undefined(arg));
        let only = defined.next().filter(|&first| defined.all(|other| other == first));
        // If every edge passes it, it is available here. If some pass undef, it may not be.
        let is_seen = |&only: &Value| {
            edges
                .iter()
                .any(|edge| self.progress[edge.from] != Progress::Ahead && edge.get(function).args[position] == only)
        };
        let is_available = |&only: &Value| {
            incoming.clone().all(|arg| arg == only)
                || self.dominators.dominates(self.homes[only], self.dominators.parent(block))
        };
        match only.filter(is_seen).filter(is_available) {
            Some(only) => self.function.replace(param, only),
            None if block != Block::ENTRY && incoming.clone().all(|arg| function.is_undefined(arg)) => {
                let undef = self.function.undef(self.ty(param));
                self.function.replace(param, undef);
            }
            None if let Some(twin) = twin_of(function, &mut self.twins, block, position, edges) => {
                self.function.replace(param, twin);
            }
            None => {
                self.homes[param] = block;
                self.known.learn_param(self.scope, function, block, position, incoming);
            }
        }
    }

    /// Takes note that a condition has this value in all that the current block dominates.
    fn assume(&mut self, condition: Value, holds: bool, depth: u32) {
        if self.function.op(condition).is_constant() || self.fact(condition).is_some() || depth > MAX_CONDITION_DEPTH {
            return;
        }
        self.facts[condition] = Some((self.block, holds));
        if let (Op::Icmp(cond), &[a, b]) = (self.function.op(condition), self.function.args(condition)) {
            self.narrow_by(if holds { cond } else { cond.inverse() }, a, b);
        }
        for (part, holds) in parts_of(self.function, condition, holds).into_iter().flatten() {
            self.assume(part, holds, depth + 1);
        }
    }

    /// One in the entry block stays, for the code that later passes make. Any other would stand in their way.
    pub(super) fn assumption(&mut self, condition: Value) -> Option<Value> {
        if self.scope.notes.is_none() {
            self.assume(condition, true, 0);
        }
        let stays = self.block == Block::ENTRY && !self.function.op(condition).is_constant();
        (!stays).then(|| self.function.undef(Type::VOID))
    }

    /// The value of `wanted` wherever `condition` has the value `holds`.
    fn implied(&self, condition: Value, holds: bool, wanted: Value, depth: u32) -> Option<bool> {
        if condition == wanted {
            return Some(holds);
        }
        let parts = parts_of(self.function, condition, holds).filter(|_| depth < MAX_CONDITION_DEPTH)?;
        parts.into_iter().find_map(|(part, holds)| self.implied(part, holds, wanted, depth + 1))
    }

    pub(super) fn leave(&mut self) {
        let block = self.block;
        self.function.resolve_exit(block);
        let mut exit = std::mem::take(&mut self.function[block].exit);
        self.loc = exit.loc;
        exit.map_operands(|value| self.as_known_here(value));
        if let (ExitKind::Branch, Some(condition)) = (&exit.kind, exit.value) {
            for (holds, edge) in [true, false].into_iter().zip(&mut exit.edges) {
                for arg in &mut edge.args {
                    let chooses =
                        self.operand_of(Op::Select, *arg).and_then(|it| self.implied(condition, holds, it, 0));
                    if let Some(chooses_first) = chooses {
                        *arg = self.function.args(*arg)[if chooses_first { 1 } else { 2 }];
                    }
                }
            }
        }
        let bits = exit
            .value
            .and_then(|value| if self.function.is_undefined(value) { Some(0) } else { self.function.bits(value) });
        self.progress[block] =
            bits.and_then(|bits| exit.edge_for(bits)).map_or(Progress::Open, |index| Progress::Decided(index as u32));
        if let (ExitKind::Switch(cases), Some(value), Progress::Open) = (&exit.kind, exit.value, self.progress[block])
            && let [case] = cases[..]
        {
            let case = self.constant(self.ty(value), case);
            (exit.kind, exit.value) = (ExitKind::Branch, Some(self.icmp(IntCond::Ne, value, case)));
        }
        self.function[block].exit = exit;
    }

    /// Says whether an edge that closes a cycle has gone. All that follows from the other decisions, this walk has seen.
    pub(super) fn apply_decisions(&mut self) -> bool {
        let is_gone = |edge: &EdgeId| match self.progress[edge.from] {
            Progress::Decided(index) => index != edge.index,
            progress => progress == Progress::Unreachable,
        };
        let has_opened_cycle = self.cfg.order.iter().any(|&block| {
            let is_back = |edge: &&EdgeId| self.cfg.position(edge.from) >= self.cfg.position(block);
            self.progress[block] != Progress::Unreachable
                && self.cfg.incoming(block).iter().filter(is_back).any(is_gone)
        });
        for &block in &self.cfg.order {
            let negated = self.function[block].exit.value.and_then(|condition| self.negated(condition));
            let exit = &mut self.function[block].exit;
            match (self.progress[block], negated) {
                (Progress::Decided(index), _) => {
                    *exit = Exit::jump(exit.edges.swap_remove(index as usize), exit.loc);
                    self.scope.flow.forget();
                }
                (Progress::Open, Some(condition)) if exit.kind == ExitKind::Branch => {
                    exit.value = Some(condition);
                    exit.edges.swap(0, 1);
                    self.scope.flow.forget();
                }
                _ => {}
            }
        }
        has_opened_cycle
    }
}

/// An earlier parameter of the block that gets the same on every edge.
fn twin_of(
    function: &Function,
    twins: &mut FxHashMap<u64, usize>,
    block: Block,
    position: usize,
    edges: &[EdgeId],
) -> Option<Value> {
    let params = &function[block].params;
    if params.len() < 2 || block == Block::ENTRY {
        return None;
    }
    let passed = |position: usize| edges.iter().map(move |edge| function.resolve(edge.get(function).args[position]));
    let mut hasher = FxHasher::default();
    block.hash(&mut hasher);
    passed(position).for_each(|arg| arg.hash(&mut hasher));
    let other = *twins.entry(hasher.finish()).or_insert(position);
    (other < position && passed(other).eq(passed(position))).then(|| params[other])
}
