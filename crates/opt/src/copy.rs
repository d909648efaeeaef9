//! Copying blocks, within a function or from another. Instructions fold as they are copied, and a branch that has become
//! constant is followed only one way, so code that would be dead is never made.

use warpsmith_ir::{Block, Build, Cfg, Edge, EntitySet, Exit, Function, SecondaryMap, Value, Values};

use crate::cursor::Cursor;
use crate::ssa::{self, Variable};

#[derive(Default)]
pub struct Copier<'a> {
    /// The function to copy from, if it is not the one that is copied into.
    source: Option<&'a Function>,
    values: SecondaryMap<Value, Option<Value>>,
    blocks: SecondaryMap<Block, Option<Block>>,
    /// Within one function: each value that now has more than one definition, for [`Copier::repair`].
    versions: Vec<Version>,
    forgotten: usize,
}

struct Version {
    original: Value,
    home: Block,
    copy: Value,
    copy_home: Block,
}

impl<'a> Copier<'a> {
    pub fn from(source: &'a Function) -> Self {
        Copier { source: Some(source), ..Copier::default() }
    }

    /// Copies `first`, with `args` for its parameters, and every block that it leads to for which `is_inside` holds. Edges
    /// to other blocks, and back to `first`, keep their targets. Gives the new blocks, with the copy of `first` first.
    pub fn region(
        &mut self,
        function: &mut Function,
        first: Block,
        args: &[Value],
        is_inside: impl Fn(Block) -> bool,
    ) -> Vec<Block> {
        let start = function.add_block();
        self.region_into(function, first, start, args, is_inside)
    }

    /// The same, with `first` copied into the empty block `start`.
    pub fn region_into(
        &mut self,
        function: &mut Function,
        first: Block,
        start: Block,
        args: &[Value],
        is_inside: impl Fn(Block) -> bool,
    ) -> Vec<Block> {
        let (mut queue, mut done) = (vec![(first, start)], 0);
        while let Some(&(old, new)) = queue.get(done) {
            let data = &self.source.unwrap_or(function)[old];
            let (params, mut exit) = (data.params.clone(), data.exit.clone());
            for (position, param) in params.into_iter().enumerate() {
                let copy = if done == 0 {
                    args[position]
                } else {
                    function.add_param(new, self.source.unwrap_or(function).ty(param))
                };
                self.define(param, old, copy, new);
            }
            self.instructions(function, old, new);
            exit.map_operands(|value| self.value(function, value));
            exit.value.and_then(|value| function.bits(value)).into_iter().for_each(|bits| exit.decide(bits));
            for edge in exit.edges.iter_mut().filter(|edge| edge.to != first && is_inside(edge.to)) {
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
        self.region_into(function, edge.to, start, &args, |_| false);
        self.forget();
        Edge { to: start, args: edge.args.iter().copied().filter(|&arg| !is_constant(function, arg)).collect() }
    }

    fn instructions(&mut self, function: &mut Function, old: Block, new: Block) {
        let count = self.source.unwrap_or(function)[old].insts.len();
        function[new].insts.reserve(count);
        for position in 0..count {
            let source = self.source.unwrap_or(function);
            let value = source[old].insts[position];
            let (inst, mut args) = (source[value], Values::from_slice(source.args(value)));
            args.iter_mut().for_each(|arg| *arg = self.value(function, *arg));
            let copy = Cursor { function, block: new, loc: inst.loc }.emit(inst.op, inst.ty, &args, inst.flags);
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

    /// Restores SSA form: a use of a value that was copied gets whichever version reaches it.
    pub fn repair(mut self, function: &mut Function) {
        let cfg = Cfg::new(function);
        let mut homes = SecondaryMap::<Value, Option<Block>>::new();
        self.versions.iter().for_each(|version| homes[version.original] = Some(version.home));
        let mut escapes: EntitySet<Value> = EntitySet::new();
        self.versions.iter().for_each(|version| _ = escapes.insert(version.copy));
        for &block in &cfg.order {
            let data = &function[block];
            let operands =
                data.insts.iter().flat_map(|&value| function.args(value).iter().copied()).chain(data.exit.operands());
            operands
                .filter(|&value| homes[value].is_some_and(|home| home != block))
                .for_each(|value| _ = escapes.insert(value));
        }
        self.versions.retain(|version| escapes.contains(version.original));

        let (mut variables, mut types) = (SecondaryMap::<Value, Option<Variable>>::new(), Vec::new());
        let mut writes = SecondaryMap::<Block, Vec<(Variable, Value)>>::new();
        for version in &self.versions {
            let variable = *variables[version.original].get_or_insert_with(|| {
                writes[version.home].push((types.len() as Variable, version.original));
                types.push(function.ty(version.original));
                types.len() as Variable - 1
            });
            writes[version.copy_home].push((variable, version.copy));
        }
        let definitions =
            writes.iter().flat_map(|(block, writes)| writes.iter().map(move |write| (write.0, block))).collect();
        ssa::construct(function, &cfg, types, definitions, |function, block, current| {
            let rename = |function: &mut Function, value: Value| match variables[value] {
                Some(variable) if homes[value] != Some(block) => current.get(function, variable),
                _ => value,
            };
            for position in 0..function[block].insts.len() {
                let inst = function[block].insts[position];
                for at in 0..function.args(inst).len() {
                    function.args_mut(inst)[at] = rename(function, function.args(inst)[at]);
                }
            }
            let mut exit: Exit = std::mem::take(&mut function[block].exit);
            exit.map_operands(|value| rename(function, value));
            function[block].exit = exit;
            let written: Vec<_> =
                writes[block].iter().map(|&(variable, value)| (variable, rename(function, value))).collect();
            written.into_iter().for_each(|(variable, value)| current.set(variable, value));
        });
    }
}
