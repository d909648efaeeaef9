//! The blocks that can be reached, their order and their predecessors.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::{Block, Edge, Exit, Function};

/// An edge, by the block that it leaves and its position in that block's exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EdgeId {
    pub from: Block,
    pub index: u32,
}

impl EdgeId {
    pub fn get(self, function: &Function) -> &Edge {
        &function[self.from].exit.edges[self.index as usize]
    }

    pub fn get_mut(self, function: &mut Function) -> &mut Edge {
        &mut function[self.from].exit.edges[self.index as usize]
    }

    /// Puts an empty block on the edge.
    pub fn split(self, function: &mut Function) -> Block {
        let middle = function.add_block();
        let loc = function[self.from].exit.loc;
        let onward = std::mem::replace(self.get_mut(function), Edge::new(middle, &[]));
        function[middle].exit = Exit::jump(onward, loc);
        middle
    }
}

/// A snapshot: it knows nothing of blocks and edges that are added later.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    /// Reverse postorder: a block comes before all that it dominates.
    pub order: Vec<Block>,
    positions: Vec<u32>,
    /// For each position in `order`, where its incoming edges start.
    starts: Vec<u32>,
    incoming: Vec<EdgeId>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let mut positions = vec![UNREACHED; function.blocks.len()];
        let mut order = Vec::with_capacity(function.blocks.len());
        // Edges are followed last to first, so that a branch's first target comes first in the order.
        let mut stack = SmallVec::<[_; 32]>::new();
        stack.push((Block::ENTRY, function[Block::ENTRY].exit.edges.iter()));
        positions[0] = 0;
        while let Some((block, edges)) = stack.last_mut() {
            match edges.next_back() {
                Some(edge) if positions[edge.to.index()] == UNREACHED => {
                    positions[edge.to.index()] = 0;
                    stack.push((edge.to, function[edge.to].exit.edges.iter()));
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        for (position, block) in order.iter().enumerate() {
            positions[block.index()] = position as u32;
        }

        // A counting sort in one array. Each count is stored two places to the right, so that after the prefix sum and
        // the fill each entry is its block's start.
        let mut starts = vec![0u32; order.len() + 2];
        for edge in order.iter().flat_map(|&block| &function[block].exit.edges) {
            starts[positions[edge.to.index()] as usize + 2] += 1;
        }
        for position in 2..starts.len() {
            starts[position] += starts[position - 1];
        }
        let mut incoming = vec![EdgeId { from: Block::ENTRY, index: 0 }; starts[order.len() + 1] as usize];
        for &from in &order {
            for (index, edge) in function[from].exit.edges.iter().enumerate() {
                let next = &mut starts[positions[edge.to.index()] as usize + 1];
                incoming[*next as usize] = EdgeId { from, index: index as u32 };
                *next += 1;
            }
        }
        Cfg { order, positions, starts, incoming }
    }

    pub fn has_same_edges(&self, other: &Cfg) -> bool {
        (&self.order, &self.starts, &self.incoming) == (&other.order, &other.starts, &other.incoming)
    }

    /// Whether an edge that closes a cycle leads to a reachable block.
    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.incoming(block).last().is_some_and(|edge| self.position(edge.from) >= self.position(block))
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.positions.get(block.index()).is_some_and(|&position| position != UNREACHED)
    }

    /// The place of a reachable block in `order`.
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.positions[block.index()] as usize
    }

    /// The edges into a reachable block from reachable blocks, in the order of their sources.
    #[inline]
    pub fn incoming(&self, block: Block) -> &[EdgeId] {
        let position = self.position(block);
        &self.incoming[self.starts[position] as usize..self.starts[position + 1] as usize]
    }
}
