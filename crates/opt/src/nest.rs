//! What the loop passes need to know of a function's loops.

use warpsmith_ir::{Block, Cfg, Dominators, EdgeId, Function, LoopId, Loops, SecondaryMap, Value};

pub struct Nest {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
}

impl Nest {
    /// `None` for a function with no loop.
    pub fn of(function: &Function) -> Option<Nest> {
        let cfg = Cfg::new(function);
        let goes_back = |&block: &Block| {
            cfg.incoming(block).last().is_some_and(|edge| cfg.position(edge.from) >= cfg.position(block))
        };
        cfg.order.iter().any(goes_back).then_some(())?;
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        Some(Nest { cfg, dominators, loops })
    }

    pub fn header(&self, id: LoopId) -> Block {
        self.loops.all[id].header
    }

    pub fn is_innermost(&self, id: LoopId) -> bool {
        self.loops.blocks(id).iter().all(|&block| self.loops.innermost(block) == Some(id))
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
