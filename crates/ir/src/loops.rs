//! Natural loops. A cycle with more than one entry is not a loop here, and loop passes leave it alone.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use crate::{Block, Cfg, Dominators};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// How deep loops nest inside it: 0 for an innermost loop.
    pub height: u32,
    /// Its blocks are `Loops::order[first..end]`.
    first: u32,
    end: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Loops {
    /// Inner loops come before the loops around them.
    pub all: PrimaryMap<LoopId, Loop>,
    /// The reachable blocks, each after its dominators, with the blocks of each loop together and its header first.
    pub order: Vec<Block>,
    /// Whether every cycle is one of these loops.
    pub is_complete: bool,
    innermost: SecondaryMap<Block, PackedOption<LoopId>>,
    positions: SecondaryMap<Block, Option<u32>>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Loops {
        let mut loops = Loops::default();
        loops.discover(cfg, dominators);
        loops.arrange(cfg);
        loops.is_complete = dominators.has_only_natural_loops(cfg);
        loops
    }

    /// Walks backwards from each header's back edges, stepping over the inner loops that are found already.
    fn discover(&mut self, cfg: &Cfg, dominators: &Dominators) {
        let mut stack = Vec::new();
        let mut outermost: PrimaryMap<LoopId, LoopId> = PrimaryMap::new();
        for &header in cfg.order.iter().rev() {
            let sources = cfg.incoming(header).iter().map(|edge| edge.from);
            stack.extend(sources.filter(|&from| dominators.dominates(header, from)));
            if stack.is_empty() {
                continue;
            }
            let id = self.all.push(Loop { header, parent: None, depth: 1, height: 0, first: 0, end: 1 });
            outermost.push(id);
            self.innermost[header] = id.into();
            while let Some(mut block) = stack.pop() {
                if let Some(mut inner) = self.innermost(block) {
                    while outermost[inner] != inner {
                        inner = std::mem::replace(&mut outermost[inner], id);
                    }
                    if inner == id {
                        continue;
                    }
                    (outermost[inner], self.all[inner].parent) = (id, Some(id));
                    self.all[id].end += self.all[inner].end;
                    self.all[id].height = self.all[id].height.max(self.all[inner].height + 1);
                    block = self.all[inner].header;
                } else {
                    self.innermost[block] = id.into();
                    self.all[id].end += 1;
                }
                stack.extend(cfg.incoming(block).iter().map(|edge| edge.from));
            }
        }
    }

    /// On entry a loop's `end` is its size. From its header on, it is where the loop's next block goes.
    fn arrange(&mut self, cfg: &Cfg) {
        self.order = vec![Block::ENTRY; cfg.order.len()];
        self.positions.resize(cfg.order.iter().map(|block| block.index() + 1).max().unwrap_or(0));
        let mut outside = 0;
        for &block in &cfg.order {
            let own = self.innermost(block);
            let headed = own.filter(|&id| self.all[id].header == block);
            let (around, size) = headed.map_or((own, 1), |id| (self.all[id].parent, self.all[id].end));
            let next = around.map_or(&mut outside, |id| &mut self.all[id].end);
            let position = std::mem::replace(next, *next + size);
            if let Some(id) = headed {
                let depth = around.map_or(1, |parent| self.all[parent].depth + 1);
                self.all[id] = Loop { depth, first: position, end: position + 1, ..self.all[id] };
            }
            self.order[position as usize] = block;
            self.positions[block] = Some(position);
        }
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        self.innermost[block].expand()
    }

    /// The place of a reachable block in `order`.
    pub fn position(&self, block: Block) -> usize {
        self.positions[block].unwrap_or_default() as usize
    }

    /// The number of loops around a block.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |id| self.all[id].depth)
    }

    #[inline]
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.positions[block].is_some_and(|position| (self.all[id].first..self.all[id].end).contains(&position))
    }

    /// The header first, and the blocks of inner loops among the rest.
    pub fn blocks(&self, id: LoopId) -> &[Block] {
        &self.order[self.all[id].first as usize..self.all[id].end as usize]
    }
}
