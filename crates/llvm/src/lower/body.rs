//! A function body under construction: phis become block parameters, and forward references are tied up.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Block, Builder, Cfg, Context, Dominators, Exit, Flags, Function, Loc, Op, SecondaryMap, Type, Unroll, Value, Values,
};

pub struct Body {
    pub function: Function,
    /// Where instructions go. Lowering one of LLVM's blocks may take several of ours.
    pub block: Block,
    /// The block that LLVM's current block began as, by which phis and branches name it.
    label: Block,
    labels: SecondaryMap<Block, Option<Block>>,
    incoming: Vec<Incoming>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Incoming {
    from: Block,
    to: Block,
    param: u32,
    value: Value,
}

impl Body {
    pub fn new(params: impl IntoIterator<Item = Type>) -> Body {
        let function = Function::new(params);
        let entry = Block::ENTRY;
        Body { function, block: entry, label: entry, labels: SecondaryMap::new(), incoming: Vec::new() }
    }

    pub fn start_block(&mut self, block: Block) {
        (self.block, self.label) = (block, block);
    }

    /// Runs `build` on a builder at the end of the current block.
    #[inline]
    pub fn with<T>(&mut self, context: &mut Context, loc: Loc, build: impl FnOnce(&mut Builder) -> T) -> T {
        let mut builder = Builder { context, function: &mut self.function, block: self.block, loc };
        let built = build(&mut builder);
        self.block = builder.block;
        built
    }

    /// The same at the end of the entry block, which is where a phi's constant expressions are computed.
    pub fn with_entry<T>(&mut self, context: &mut Context, loc: Loc, build: impl FnOnce(&mut Builder) -> T) -> T {
        build(&mut Builder { context, function: &mut self.function, block: Block::ENTRY, loc })
    }

    pub fn end_block(&mut self, exit: Exit) {
        self.function[self.block].exit = exit;
        self.labels[self.block] = Some(self.label);
    }

    pub fn phi(&mut self, ty: Type, loc: Loc) -> Result<Value> {
        if self.label == Block::ENTRY {
            return Err(Diagnostic::new("a function's first block cannot have a phi"));
        }
        let param = self.function.add_param(self.label, ty);
        self.function[param].loc = loc;
        Ok(param)
    }

    /// Adds a case to the latest phi.
    pub fn phi_incoming(&mut self, from: Block, value: Value) {
        let param = self.function[self.label].params.len() as u32 - 1;
        self.incoming.push(Incoming { from, to: self.label, param, value });
    }

    /// Stands for a value that is defined further on; [`Function::replace`] ties it up.
    pub fn placeholder(&mut self, ty: Type, first_use: Loc) -> Value {
        self.function.create(Op::Param, ty, &[], Flags::empty(), first_use)
    }

    pub fn finish(mut self, context: &Context) -> Result<Function> {
        self.incoming.sort_unstable();
        self.incoming.dedup_by_key(|case| (case.from, case.to, case.param));
        for (block, label) in self.labels.iter() {
            let Some(from) = *label else { continue };
            for index in 0..self.function[block].exit.edges.len() {
                let to = self.function[block].exit.edges[index].to;
                let params = &self.function[to].params;
                if params.is_empty() {
                    continue;
                }
                let cases = &self.incoming[self.incoming.partition_point(|case| (case.from, case.to) < (from, to))..];
                let mut args = Values::with_capacity(params.len());
                for (position, &param) in params.iter().enumerate() {
                    match cases.get(position) {
                        Some(case) if (case.from, case.to, case.param) == (from, to, position as u32) => {
                            args.push(case.value);
                        }
                        _ => {
                            let why = "this phi has no value for one of the blocks that branch to it";
                            let branch = context.span(self.function[block].exit.loc);
                            let fault = Diagnostic::at(context.span(self.function[param].loc), why);
                            return Err(fault.with_related(branch, "that branch is here"));
                        }
                    }
                }
                self.function[block].exit.edges[index].args = args;
            }
        }
        self.function.resolve_aliases();
        // No rule holds in code that cannot be reached, so no pass should ever see it.
        if self.function.blocks.len() > 1 {
            self.function.clear_unreachable(&Cfg::new(&self.function));
        }
        Ok(self.function)
    }

    /// LLVM has loop hints on the branch that closes the loop; we have them on its header.
    pub fn place_loop_hints(function: &mut Function, hints: &[(Block, Unroll)]) {
        if hints.is_empty() {
            return;
        }
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        for &(latch, hint) in hints.iter().filter(|(latch, _)| cfg.is_reachable(*latch)) {
            let targets = function[latch].exit.edges.iter().map(|edge| edge.to);
            let headers = targets.filter(|&target| dominators.dominates(target, latch));
            if let Some(header) = headers.max_by_key(|&header| dominators.depth(header)) {
                function[header].unroll = hint;
            }
        }
    }
}
