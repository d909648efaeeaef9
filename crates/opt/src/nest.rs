//! What the loop passes need to know of a function's loops.

use std::rc::Rc;

use warpsmith_ir::{Block, Cfg, Dominators, EdgeId, Function, LoopId, Loops, SecondaryMap, Value};

use crate::pass::Scope;

/// Passes that scan all of a loop's blocks skip a loop with more levels than this inside it, so that time stays linear.
pub const MAX_HEIGHT: u32 = 16;

pub struct Nest {
    pub cfg: Rc<Cfg>,
    pub dominators: Rc<Dominators>,
    pub loops: Rc<Loops>,
}

impl Nest {
    /// `None` for a function with no loop.
    pub fn of(scope: &Scope, function: &Function) -> Option<Nest> {
        let cfg = scope.flow.cfg(function);
        if !cfg.order.iter().any(|&block| cfg.is_header(block)) {
            return None;
        }
        Some(Nest { cfg, dominators: scope.flow.dominators(function), loops: scope.flow.loops(function) })
    }

    pub fn header(&self, id: LoopId) -> Block {
        self.loops.all[id].header
    }

    pub fn is_innermost(&self, id: LoopId) -> bool {
        self.loops.all[id].height == 0
    }

    /// The edge into the loop and the edge that closes it, if there is just one of each.
    pub fn entry_and_latch(&self, id: LoopId) -> Option<(EdgeId, EdgeId)> {
        let &[entry, latch] = self.cfg.incoming(self.header(id)) else { return None };
        Some((entry, latch))
    }

    /// The blocks with an edge that leaves the loop.
    pub fn exiting(&self, function: &Function, id: LoopId) -> impl Iterator<Item = Block> {
        let leaves =
            move |block: &Block| function[*block].exit.edges.iter().any(|edge| !self.loops.contains(id, edge.to));
        self.loops.blocks(id).iter().copied().filter(leaves)
    }

    /// The block of each instruction and parameter. Constants count as the entry's.
    pub fn homes(&self, function: &Function) -> SecondaryMap<Value, Block> {
        let mut homes = SecondaryMap::with_default(Block::ENTRY);
        homes.resize(function.values.len());
        for &block in &self.cfg.order[1..] {
            function[block].params.iter().chain(&function[block].insts).for_each(|&value| homes[value] = block);
        }
        homes
    }
}
