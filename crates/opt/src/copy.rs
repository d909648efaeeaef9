//! Copying blocks, within a function or from another. Instructions fold as they are copied, and a branch that has become
//! constant is followed only one way, so code that would be dead is never made.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Build, Context, Edge, Exit, ExitKind, Function, Loc, SecondaryMap, Value, Values};

use crate::cursor::Cursor;
use crate::pass::Scope;
use crate::repair::{Version, repair};
use crate::tidy::tidy;

/// The blocks to copy.
pub trait Region {
    fn contains(&self, block: Block) -> bool;

    /// Such a block needs no copy of its own after one that jumps to it.
    fn has_one_entry(&self, _: Block) -> bool {
        false
    }

    /// Where the region is copied again and again, whether each copy of the block dominates the next copy of the region.
    fn dominates_next_copy(&self, _: Block) -> bool {
        false
    }
}

#[derive(PartialEq)]
enum Blocks {
    All,
    None,
}

impl Region for Blocks {
    fn contains(&self, _: Block) -> bool {
        *self == Blocks::All
    }
}

#[derive(Default)]
pub struct Copier<'a> {
    /// The function to copy from, if it is not the one that is copied into.
    source: Option<&'a Function>,
    /// Where the call that is being inlined stands, if that has a line.
    call: Option<(&'a Context, Loc)>,
    values: SecondaryMap<Value, Option<Value>>,
    blocks: SecondaryMap<Block, Option<Block>>,
    /// Within one function: each value that now has more than one definition, for [`Copier::finish`].
    versions: Vec<Version>,
    /// How many of `versions` are no longer in `values`.
    forgotten: usize,
}

impl<'a> Copier<'a> {
    /// Turns to a function that is being inlined. What has no line of its own takes that of the call.
    pub fn restart(&mut self, source: &'a Function, context: &'a Context, call: Loc) {
        self.source = Some(source);
        self.call = (context.locations[call].line != 0).then_some((context, call));
        self.values.clear();
        self.values.resize(source.values.len());
    }

    /// Appends the instructions of the source's entry to `block`, and gives the copy of its exit's value.
    pub fn entry_into(&mut self, function: &mut Function, block: Block, args: &[Value]) -> Option<Value> {
        let entry = &self.source?[Block::ENTRY];
        entry.params.iter().zip(args).for_each(|(&param, &arg)| self.values[param] = Some(arg));
        self.instructions(function, Block::ENTRY, block, false);
        entry.exit.value.map(|value| self.value(function, value))
    }

    #[inline]
    fn loc(&self, own: Loc) -> Loc {
        match self.call {
            None => own,
            Some((context, call)) if context.locations[own].line == 0 => call,
            Some((context, call)) => context.locations.inlined(own, call),
        }
    }

    /// Copies all of the source, with `args` for its parameters. Gives the new blocks, with the copy of the entry first.
    pub fn body(&mut self, function: &mut Function, args: &[Value]) -> Vec<Block> {
        let start = function.add_block();
        self.region_into(function, Block::ENTRY, start, args, &Blocks::All)
    }

    /// Appends `first` to `start`, with `args` for its parameters, and copies every block of the region that it leads to. Edges
    /// to other blocks, and back to `first`, keep their targets. Gives the blocks of the copy, with `start` first.
    pub fn region_into(
        &mut self,
        function: &mut Function,
        first: Block,
        start: Block,
        args: &[Value],
        region: &impl Region,
    ) -> Vec<Block> {
        let mut queue = SmallVec::<[_; 8]>::from_slice(&[(first, start)]);
        let mut done = 0;
        while let Some(&(old, new)) = queue.get(done) {
            let params: Values = match done {
                0 => args.into(),
                _ => {
                    let params = self.source.unwrap_or(function)[old].params.clone();
                    params
                        .iter()
                        .map(|&param| function.add_param(new, self.source.unwrap_or(function).ty(param)))
                        .collect()
                }
            };
            let mut exit = self.block(function, old, new, &params, region);
            while let (ExitKind::Jump, [edge]) = (&exit.kind, &exit.edges[..])
                && edge.to != first
                && region.contains(edge.to)
                && region.has_one_entry(edge.to)
            {
                exit = self.block(function, edge.to, new, &edge.args, region);
            }
            for edge in exit.edges.iter_mut().filter(|edge| edge.to != first && region.contains(edge.to)) {
                edge.to = *self.blocks[edge.to].get_or_insert_with(|| {
                    let copy = function.add_block();
                    function[copy].unroll = self.source.unwrap_or(function)[edge.to].unroll;
                    queue.push((edge.to, copy));
                    copy
                });
            }
            function[new].exit = exit;
            done += 1;
        }
        queue.iter().for_each(|&(old, _)| self.blocks[old] = None);
        queue.into_iter().map(|(_, new)| new).collect()
    }

    /// Gives an edge its own copy of its target, in which the constants that it passes are folded.
    pub fn specialize(&mut self, function: &mut Function, edge: &Edge) -> Edge {
        let start = function.add_block();
        let is_constant = |function: &Function, arg: Value| function.op(arg).is_constant();
        let args: Values = edge
            .args
            .iter()
            .map(|&arg| if is_constant(function, arg) { arg } else { function.add_param(start, function.ty(arg)) })
            .collect();
        self.region_into(function, edge.to, start, &args, &Blocks::None);
        self.forget();
        Edge { to: start, args: edge.args.iter().copied().filter(|&arg| !is_constant(function, arg)).collect() }
    }

    /// Appends a block to `new`, with `args` for its parameters, and gives the copy of its exit.
    fn block(&mut self, function: &mut Function, old: Block, new: Block, args: &[Value], region: &impl Region) -> Exit {
        for (position, &arg) in args.iter().enumerate() {
            self.define(self.source.unwrap_or(function)[old].params[position], old, arg, new);
        }
        self.instructions(function, old, new, region.dominates_next_copy(old));
        let mut exit = self.source.unwrap_or(function)[old].exit.clone();
        exit.loc = self.loc(exit.loc);
        exit.map_operands(|value| self.value(function, value));
        if let Some(bits) = exit.value.and_then(|value| function.bits(value)) {
            exit.decide(bits);
        }
        exit
    }

    /// With `reuses`, what comes out as it did in the copy before is not made again.
    fn instructions(&mut self, function: &mut Function, old: Block, new: Block, reuses: bool) {
        let count = self.source.unwrap_or(function)[old].insts.len();
        function[new].insts.reserve(count);
        for position in 0..count {
            let source = self.source.unwrap_or(function);
            let value = source[old].insts[position];
            let inst = source[value];
            let mut args = source.copy_args(value);
            args.iter_mut().for_each(|arg| *arg = self.value(function, *arg));
            let is_same = |&before: &Value| {
                let other = &function[before];
                function.args(before) == &args[..]
                    && inst.effects().is_empty()
                    && (other.op, other.ty, other.flags) == (inst.op, inst.ty, inst.flags)
            };
            let copy = self.values[value].filter(|before| reuses && is_same(before)).unwrap_or_else(|| {
                Cursor { function, block: new, loc: self.loc(inst.loc) }.emit(inst.op, inst.ty, &args, inst.flags)
            });
            self.define(value, old, copy, new);
        }
    }

    fn define(&mut self, original: Value, home: Block, copy: Value, copy_home: Block) {
        self.values[original] = Some(copy);
        if self.source.is_none() {
            self.versions.push(Version { original, home, copy, copy_home });
        }
    }

    #[inline]
    fn value(&mut self, function: &mut Function, value: Value) -> Value {
        match (self.values[value], self.source) {
            (Some(copy), _) => copy,
            (None, None) => value,
            (None, Some(source)) => {
                let constant = function.intern(source.op(value), source.ty(value), source.bits(value).unwrap_or(0));
                *self.values[value].insert(constant)
            }
        }
    }

    /// Forgets which copy stands for which value, before an unrelated region is copied.
    pub fn forget(&mut self) {
        self.versions[self.forgotten..].iter().for_each(|version| self.values[version.original] = None);
        self.forgotten = self.versions.len();
    }

    /// Restores SSA form and clears up, after copying within a function.
    pub fn finish(self, scope: &Scope, function: &mut Function) {
        scope.flow.forget();
        repair(scope, function, &self.versions);
        tidy(scope, function);
    }
}
