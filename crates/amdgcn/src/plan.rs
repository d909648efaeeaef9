//! Which values differ between lanes, and in what order a wave runs blocks that its lanes do not agree on.
//!
//! The blocks are laid out so that each follows its predecessors, and each loop and all that a block dominates stay
//! together. The wave only moves forwards, but for the loops' own back edges. Lanes that want a later block than others
//! do wait for it, and the wave never passes a block that any may be waiting for. A branch on which the lanes agree stays
//! a branch. This follows Moll and Hack, "Partial control-flow linearization" (PLDI 2018).

use std::collections::BTreeSet;

use smallvec::SmallVec;
use warpsmith_ir::{Block, Cfg, Dominators, EntityRef, ExitKind, Function, LoopId, Loops, SecondaryMap, Value};

/// After so many sweeps, every parameter of a loop is taken to differ, which bounds the time.
const MAX_SWEEPS: usize = 12;

/// How far a value is from fitting a scalar register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    #[default]
    Scalar,
    /// It is the same in all lanes, but a vector instruction has made it.
    Uniform,
    Divergent,
}

#[derive(Clone, Default)]
pub struct BlockPlan {
    /// The block that runs once before this one does: its immediate dominator, or the block before a loop that holds that.
    pub parent: usize,
    /// Whether lanes may wait for it while others run.
    pub is_awaited: bool,
    /// Whether all the lanes that leave its parent come here, so that no edge has to keep count.
    pub is_certain: bool,
    /// The first later block that lanes may be waiting for as this one starts.
    pub next_awaited: Option<usize>,
    /// Where the wave goes for each edge. Those of a divergent branch agree, but for a back edge.
    pub onward: SmallVec<[usize; 2]>,
    pub is_divergent: bool,
    pub depth: u32,
    /// The end of the innermost loop around it that lanes leave at different times.
    pub parting_loop_end: Option<usize>,
}

pub struct Plan {
    pub order: Vec<Block>,
    pub position: SecondaryMap<Block, usize>,
    /// By position.
    pub blocks: Vec<BlockPlan>,
    pub spread: SecondaryMap<Value, Spread>,
    /// The position of each value's block.
    pub home: SecondaryMap<Value, u32>,
    /// Whether it is used after such a loop, where each lane wants what it last saw.
    pub escapes: SecondaryMap<Value, bool>,
    pub cfg: Cfg,
    loops: Loops,
    /// For each loop: the position after it, the blocks that it is left for, and whether its lanes may part.
    loop_facts: SecondaryMap<LoopId, (usize, Vec<usize>, bool)>,
}

impl Plan {
    /// `spread_of` gives that of an instruction or of a parameter of the function, from the greatest of its operands'.
    pub fn new(
        function: &Function,
        spread_of: impl Fn(Value, Spread, usize) -> Spread,
        prepare: impl FnOnce(&Plan),
    ) -> Plan {
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let mut plan = Plan {
            order: Vec::new(),
            position: SecondaryMap::new(),
            blocks: Vec::new(),
            spread: SecondaryMap::new(),
            home: SecondaryMap::new(),
            escapes: SecondaryMap::new(),
            cfg,
            loops,
            loop_facts: SecondaryMap::new(),
        };
        plan.lay_out(function, &dominators);
        plan.survey(function);
        prepare(&plan);
        let mut sweeps = 0;
        while plan.sweep(function, &spread_of, sweeps >= MAX_SWEEPS) && !plan.loops.all.is_empty() {
            sweeps += 1;
        }
        plan
    }

    fn lay_out(&mut self, function: &Function, dominators: &Dominators) {
        let mut parents: SecondaryMap<Block, Block> = SecondaryMap::with_default(Block::ENTRY);
        let mut children: Vec<SmallVec<[Block; 2]>> = vec![SmallVec::new(); function.blocks.len()];
        for &block in &self.cfg.order[1..] {
            let mut parent = dominators.parent(block);
            while let Some(left) = self.loops.innermost(parent).filter(|id| !self.loops.contains(*id, block)) {
                parent = dominators.parent(self.loops.all[left].header);
            }
            parents[block] = parent;
            children[parent.index()].push(block);
        }
        let mut stack = vec![Block::ENTRY];
        while let Some(block) = stack.pop() {
            self.position[block] = self.order.len();
            self.order.push(block);
            self.blocks.push(BlockPlan {
                parent: self.position[parents[block]],
                depth: self.loops.depth(block),
                ..BlockPlan::default()
            });
            stack.extend(children[block.index()].iter().rev());
        }
    }

    fn survey(&mut self, function: &Function) {
        // Earlier blocks, each with the farthest that it leads to.
        let mut leaps: Vec<(usize, usize)> = Vec::new();
        for (position, &block) in self.order.iter().enumerate() {
            function[block]
                .params
                .iter()
                .chain(&function[block].insts)
                .for_each(|value| self.home[*value] = position as u32);
            while leaps.pop_if(|(_, target)| *target <= position).is_some() {}
            self.blocks[position].is_certain =
                leaps.last().is_none_or(|(from, _)| *from < self.blocks[position].parent);
            for edge in &function[block].exit.edges {
                let mut around = self.loops.innermost(block);
                while let Some(id) = around.filter(|id| !self.loops.contains(*id, edge.to)) {
                    self.loop_facts[id].1.push(self.position[edge.to]);
                    around = self.loops.all[id].parent;
                }
            }
            leaps.extend(function[block].exit.edges.iter().map(|edge| (position, self.position[edge.to])).max());
        }
        for (id, each) in &self.loops.all {
            self.loop_facts[id].0 = self.position[each.header] + self.loops.blocks(id).len();
        }
    }

    /// The positions of the outermost loop around a block, or else its own.
    pub fn extent(&self, position: usize) -> std::ops::Range<usize> {
        let around = std::iter::successors(self.loops.innermost(self.order[position]), |id| self.loops.all[*id].parent);
        around
            .last()
            .map_or(position..position + 1, |id| self.position[self.loops.all[id].header]..self.loop_facts[id].0)
    }

    /// Whether a block comes after a loop that made the value, and that lanes leave at different times.
    #[inline]
    pub fn has_escaped(&self, value: Value, position: usize) -> bool {
        self.blocks[self.home[value] as usize].parting_loop_end.is_some_and(|end| position >= end)
    }

    #[inline]
    pub fn spread_at(&self, value: Value, position: usize) -> Spread {
        if self.has_escaped(value, position) { Spread::Divergent } else { self.spread[value] }
    }

    #[inline]
    fn note_use(&mut self, value: Value, position: usize) -> Spread {
        if self.has_escaped(value, position) {
            self.escapes[value] = true;
        }
        self.spread_at(value, position)
    }

    /// Tells whether it has learnt anything that an earlier block depends on.
    fn sweep(
        &mut self,
        function: &Function,
        spread_of: &impl Fn(Value, Spread, usize) -> Spread,
        gives_up: bool,
    ) -> bool {
        let mut awaited = BTreeSet::new();
        let mut changed = false;
        for position in 0..self.order.len() {
            let block = self.order[position];
            awaited.remove(&position);
            let innermost = self.loops.innermost(block);
            let mut parting_loop_end = self.blocks[self.blocks[position].parent].parting_loop_end;
            let heads = innermost.filter(|id| self.loops.all[*id].header == block);
            if let Some(id) = heads.filter(|id| self.loop_facts[*id].2 || gives_up) {
                self.loop_facts[id].2 = true;
                parting_loop_end = Some(self.loop_facts[id].0);
                for exit in self.loop_facts[id].1.clone() {
                    changed |= self.make_awaited(exit, position, &mut awaited);
                }
            }
            self.blocks[position].parting_loop_end = parting_loop_end;
            self.blocks[position].next_awaited = awaited.first().copied();
            for &param in &function[block].params {
                let parts = self.blocks[position].is_awaited || heads.is_some() && gives_up;
                let own = if position == 0 { spread_of(param, Spread::Scalar, 0) } else { self.spread[param] };
                self.spread[param] = if parts { Spread::Divergent } else { own };
            }
            for &value in &function[block].insts {
                let operands = function
                    .args(value)
                    .iter()
                    .fold(Spread::Scalar, |most, arg| most.max(self.note_use(*arg, position)));
                self.spread[value] = spread_of(value, operands, position);
            }
            changed |= self.leave(function, position, &mut awaited);
        }
        changed
    }

    fn leave(&mut self, function: &Function, position: usize, awaited: &mut BTreeSet<usize>) -> bool {
        let exit = &function[self.order[position]].exit;
        let mut changed = false;
        let spread = exit.value.map(|value| self.note_use(value, position));
        let is_divergent = exit.kind == ExitKind::Branch && spread == Some(Spread::Divergent);
        let targets: SmallVec<[usize; 2]> = exit.edges.iter().map(|edge| self.position[edge.to]).collect();
        for (edge, &target) in exit.edges.iter().zip(&targets) {
            for (&arg, &param) in edge.args.iter().zip(&function[edge.to].params) {
                let spread = self.note_use(arg, position);
                changed |= target <= position && spread > self.spread[param];
                self.spread[param] = self.spread[param].max(spread);
            }
        }
        let mut first = awaited.first().copied().unwrap_or(usize::MAX);
        if is_divergent {
            first = targets.iter().copied().filter(|target| *target > position).fold(first, usize::min);
        }
        let has_back_edge = targets.iter().any(|target| *target <= position);
        for &target in
            targets.iter().filter(|target| **target > first || is_divergent && has_back_edge && **target > position)
        {
            changed |= self.make_awaited(target, position, awaited);
        }
        self.blocks[position].is_divergent = is_divergent;
        self.blocks[position].onward = targets.iter().map(|target| first.min(*target)).collect();
        changed
    }

    /// Tells whether that makes the lanes of any more loops part.
    fn make_awaited(&mut self, target: usize, from: usize, awaited: &mut BTreeSet<usize>) -> bool {
        self.blocks[target].is_awaited = true;
        awaited.insert(target);
        let mut changed = false;
        let mut around = self.loops.innermost(self.order[from]);
        while let Some(id) = around.filter(|id| self.loop_facts[*id].0 <= target) {
            changed |= !std::mem::replace(&mut self.loop_facts[id].2, true);
            around = self.loops.all[id].parent;
        }
        changed
    }
}
