//! Small branches become selects, and nested tests with a common way out become one test. On a GPU a branch costs more
//! than a few instructions that were not needed.

use warpsmith_ir::{Block, Build, Edge, Exit, ExitKind, Function, IntCond, Op, SecondaryMap, Type, Value, Values};

use crate::cost::{block_cost, is_speculable};
use crate::cursor::Cursor;
use crate::location::Location;
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const SELECTS: Pass = Pass { name: "selects", level: 1, run };

/// What one arm may cost, and how many values may differ between the two.
const MAX_ARM_COST: usize = 4;
const MAX_SELECTS: usize = 8;
/// The most instructions that move with a block, counting those that cost nothing.
const MAX_MOVED: usize = 4 * MAX_ARM_COST;

fn run(scope: &Scope, function: &mut Function) -> bool {
    if !function.blocks.values().any(|data| data.exit.edges.len() > 1) {
        return false;
    }
    let cfg = scope.flow.cfg(function);
    let mut entries = SecondaryMap::<Block, usize>::new();
    cfg.order.iter().for_each(|&block| entries[block] = cfg.incoming(block).len());
    let mut flattener = Flattener { scope, cursor: Cursor::new(function), entries };
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        while flattener.join_branch(block).or_else(|| flattener.join_cases(block)).is_some() {
            changed = true;
        }
    }
    if changed {
        scope.flow.forget();
        tidy(scope, function);
    }
    changed
}

struct Flattener<'a> {
    scope: &'a Scope<'a>,
    cursor: Cursor<'a>,
    /// The number of edges into each block.
    entries: SecondaryMap<Block, usize>,
}

/// Each step gives `Some` if it has changed the block.
impl Flattener<'_> {
    fn join_branch(&mut self, block: Block) -> Option<()> {
        let exit = &self.cursor.function[block].exit;
        let (ExitKind::Branch, Some(condition), [then, otherwise]) = (&exit.kind, exit.value, &exit.edges[..]) else {
            return None;
        };
        let edges = [then.clone(), otherwise.clone()];
        (self.cursor.block, self.cursor.loc) = (block, exit.loc);
        self.join_arms(condition, &edges)
            .or_else(|| self.join_tests(condition, &edges, 0))
            .or_else(|| self.join_tests(condition, &edges, 1))
    }

    /// A switch that only chooses a value or two.
    fn join_cases(&mut self, block: Block) -> Option<()> {
        let exit = &self.cursor.function[block].exit;
        let (ExitKind::Switch(cases), Some(value), [default, others @ ..]) = (&exit.kind, exit.value, &exit.edges[..])
        else {
            return None;
        };
        let differing = |edge: &Edge| edge.args.iter().zip(&default.args).filter(|(a, b)| a != b).count();
        if others.iter().any(|edge| edge.to != default.to) || others.iter().map(differing).sum::<usize>() > MAX_SELECTS
        {
            return None;
        }
        let (cases, mut chosen): (Vec<_>, _) =
            (cases.iter().copied().zip(others.iter().cloned()).collect(), default.clone());
        (self.cursor.block, self.cursor.loc) = (block, exit.loc);
        for (case, edge) in cases {
            let matches = self.cursor.icmp_const(IntCond::Eq, value, case as i64);
            chosen = self.merged(matches, [&edge, &chosen]);
        }
        self.cursor.function[block].exit = Exit::jump(chosen, self.cursor.loc);
        Some(())
    }

    /// The exit of a block that only this edge leads to, and that may as well always run.
    fn cheap_exit(&self, edge: &Edge) -> Option<&Exit> {
        let function = &*self.cursor.function;
        let data = &self.cursor.function[edge.to];
        let is_cheap = data.insts.len() <= MAX_MOVED && block_cost(function, edge.to) <= MAX_ARM_COST;
        let is_private = self.entries[edge.to] == 1 && data.params.is_empty();
        let may_run = |&value: &Value| is_speculable(function, value) || self.is_loaded_next(value, &data.exit);
        (is_private && is_cheap && data.insts.iter().all(may_run)).then_some(&data.exit)
    }

    /// Whether the block after an arm starts by loading what the arm does, so that the other arm would load it too.
    fn is_loaded_next(&self, value: Value, exit: &Exit) -> bool {
        let function = &*self.cursor.function;
        let loaded = |value: Value| {
            Location::of_plain_access(self.scope, function, value).filter(|_| matches!(function.op(value), Op::Load(_)))
        };
        let (Some(location), [only]) = (loaded(value), &exit.edges[..]) else { return false };
        let align = |load: Value| if let Op::Load(access) = function.op(load) { Some(access.align) } else { None };
        let first = function[only.to].insts.iter().take(MAX_MOVED);
        first
            .take_while(|&&next| function[next].effects().is_empty() || loaded(next).is_some())
            .any(|&next| loaded(next) == Some(location) && align(next) >= align(value))
    }

    fn absorb(&mut self, block: Block) {
        let mut data = std::mem::take(&mut self.cursor.function[block]);
        self.cursor.function[self.cursor.block].insts.append(&mut data.insts);
    }

    fn can_merge(a: &Edge, b: &Edge) -> bool {
        a.to == b.to && a.args.iter().zip(&b.args).filter(|(a, b)| a != b).count() <= MAX_SELECTS
    }

    fn merged(&mut self, condition: Value, [then, otherwise]: [&Edge; 2]) -> Edge {
        self.entries[then.to] -= 1;
        let args: Values = then
            .args
            .iter()
            .zip(&otherwise.args)
            .map(|(&then, &otherwise)| self.cursor.select(condition, then, otherwise))
            .collect();
        Edge { to: then.to, args }
    }

    /// A diamond, a triangle, or two edges to one block.
    fn join_arms(&mut self, condition: Value, edges: &[Edge; 2]) -> Option<()> {
        let onward = edges.each_ref().map(|edge| {
            self.cheap_exit(edge).filter(|exit| exit.kind == ExitKind::Jump).map(|exit| exit.edges[0].clone())
        });
        let ends = [0, 1].map(|side| onward[side].as_ref().unwrap_or(&edges[side]));
        if !Self::can_merge(ends[0], ends[1]) {
            return None;
        }
        (0..2).filter(|&side| onward[side].is_some()).for_each(|side| self.absorb(edges[side].to));
        let mut exit = Exit::jump(self.merged(condition, ends), self.cursor.loc);
        // Taking in the join at once lets the branch around this one be flattened in the same walk. A long one is left
        // for `tidy`, or each branch of a chain would move all that follows it.
        let Edge { to: join, args } = exit.edges[0].clone();
        if self.entries[join] == 1 && self.cursor.function[join].insts.len() <= MAX_MOVED {
            let function = &mut *self.cursor.function;
            function[join].params.clone().into_iter().zip(args).for_each(|(param, arg)| function.replace(param, arg));
            exit = std::mem::take(&mut function[join].exit);
            self.absorb(join);
        }
        self.cursor.function[self.cursor.block].exit = exit;
        Some(())
    }

    /// `side` leads to a second test, one of whose edges goes where the first test's other edge goes.
    fn join_tests(&mut self, first: Value, edges: &[Edge; 2], side: usize) -> Option<()> {
        let inner = self.cheap_exit(&edges[side]).filter(|exit| exit.kind == ExitKind::Branch)?.clone();
        let second = inner.value?;
        let early = &edges[1 - side];
        let common = inner.edges.iter().position(|edge| edge.to == early.to && edge.args == early.args)?;
        self.absorb(edges[side].to);
        self.entries[early.to] -= 1;
        let mut arms = [second, self.cursor.constant(Type::I1, (common == 0).into())];
        arms.rotate_left(side);
        let condition = self.cursor.select(first, arms[0], arms[1]);
        self.cursor.function[self.cursor.block].exit = Exit { value: Some(condition), ..inner };
        Some(())
    }
}
