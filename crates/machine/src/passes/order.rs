//! Puts a function's basic blocks in the order in which lanes should run them.
//!
//! Every block comes after its predecessors, back edges aside, and a loop comes whole, before its exits. So running
//! the earliest lanes first brings them together again at each join, however the PTX was laid out.

use smallvec::SmallVec;

use crate::program::{BasicBlock, BlockId, Exit, Program};

/// Loops nested deeper than this keep the order that they have. That costs only speed.
const MAX_LOOP_DEPTH: u32 = 32;
const PLACED: u32 = u32::MAX;

pub fn blocks(program: &mut Program) {
    let ranges: Vec<_> = (0..program.functions.len()).map(|function| program.blocks_of(function)).collect();
    let mut decoded = std::mem::take(&mut program.blocks).into_iter();
    for (function, range) in program.functions.iter_mut().zip(ranges) {
        let mut own: Vec<_> = decoded.by_ref().take(range.len()).collect();
        own.iter_mut().for_each(|block| block.exit.for_each_successor(|next| *next -= function.entry));
        function.entry = program.blocks.len() as BlockId;
        for mut block in arrange(own) {
            block.exit.for_each_successor(|next| *next += function.entry);
            program.blocks.push(block);
        }
    }
}

/// Block 0 is the entry, and stays so. What it cannot reach is dropped.
fn arrange(mut blocks: Vec<BasicBlock>) -> Vec<BasicBlock> {
    skip_empty_blocks(&mut blocks);
    let reachable = reverse_post_order(&mut blocks);
    let mut arranger = Arranger {
        predecessors: vec![SmallVec::new(); blocks.len()],
        ranks: vec![0; blocks.len()],
        depths: vec![0; blocks.len()],
        order: Vec::new(),
        blocks,
    };
    for (rank, &block) in reachable.iter().enumerate() {
        arranger.ranks[block as usize] = rank;
        let exit = &mut arranger.blocks[block as usize].exit;
        exit.for_each_successor(|next| arranger.predecessors[*next as usize].push(block));
    }
    arranger.place(&reachable, 0);
    let Arranger { mut blocks, order, .. } = arranger;
    let mut places = vec![0; blocks.len()];
    (0..).zip(&order).for_each(|(place, block)| places[*block as usize] = place);
    let renumbered = |block: &BlockId| {
        let mut block = std::mem::take(&mut blocks[*block as usize]);
        block.exit.for_each_successor(|next| *next = places[*next as usize]);
        block
    };
    order.iter().map(renumbered).collect()
}

/// Only jumps and branches are redirected, since the scheduler looks for loops in no other exit.
fn skip_empty_blocks(blocks: &mut [BasicBlock]) {
    let forward = |block: &BasicBlock| match block.exit {
        Exit::Jump(next) if block.instructions.is_empty() => Some(next),
        _ => None,
    };
    let forwards: Vec<_> = blocks.iter().map(forward).collect();
    for block in blocks.iter_mut().filter(|block| matches!(block.exit, Exit::Jump(_) | Exit::Branch { .. })) {
        block.exit.for_each_successor(|next| (0..4).for_each(|_| *next = forwards[*next as usize].unwrap_or(*next)));
    }
}

fn reverse_post_order(blocks: &mut [BasicBlock]) -> Vec<BlockId> {
    let mut order = Vec::new();
    let mut seen = vec![false; blocks.len()];
    let mut stack = vec![(0, false)];
    while let Some((block, is_finished)) = stack.pop() {
        if is_finished {
            order.push(block);
        } else if !std::mem::replace(&mut seen[block as usize], true) {
            stack.push((block, true));
            blocks[block as usize].exit.for_each_successor(|next| stack.push((*next, false)));
        }
    }
    order.reverse();
    order
}

struct Arranger {
    blocks: Vec<BasicBlock>,
    predecessors: Vec<SmallVec<[BlockId; 2]>>,
    /// In reverse post-order.
    ranks: Vec<usize>,
    /// In how many loops each block is known to be.
    depths: Vec<u32>,
    order: Vec<BlockId>,
}

impl Arranger {
    /// Places blocks that are all at `depth`, one strongly connected part after another.
    fn place(&mut self, blocks: &[BlockId], depth: u32) {
        for &header in blocks {
            if self.depths[header as usize] != depth {
                continue;
            }
            self.depths[header as usize] = PLACED;
            self.order.push(header);
            if depth < MAX_LOOP_DEPTH {
                let body = self.loop_body(header, depth);
                self.place(&body, depth + 1);
                self.join_back_edges(header, &body);
            }
        }
    }

    /// Of the blocks yet to be placed, those that lead to the first of them are in a loop with it.
    fn loop_body(&mut self, header: BlockId, depth: u32) -> Vec<BlockId> {
        let mut body = Vec::new();
        let mut stack = self.predecessors[header as usize].to_vec();
        while let Some(block) = stack.pop() {
            if self.depths[block as usize] == depth {
                self.depths[block as usize] = depth + 1;
                body.push(block);
                stack.extend(&self.predecessors[block as usize]);
            }
        }
        body.sort_by_key(|block| self.ranks[*block as usize]);
        body
    }

    /// Lanes that go round early have to wait for the others, at a block that ends the loop.
    fn join_back_edges(&mut self, header: BlockId, body: &[BlockId]) {
        let last = self.order[self.order.len() - 1];
        let latch = self.blocks.len() as BlockId;
        let is_inside = |block: &BlockId| {
            body.binary_search_by_key(&self.ranks[*block as usize], |at| self.ranks[*at as usize]).is_ok()
        };
        let sources =
            self.predecessors[header as usize].iter().filter(|source| **source == header || is_inside(source));
        let sources: Vec<BlockId> = sources.copied().collect();
        if sources.iter().all(|source| *source == last) {
            return;
        }
        for source in sources {
            self.blocks[source as usize]
                .exit
                .for_each_successor(|next| *next = if *next == header { latch } else { *next });
        }
        let exit_origin = self.blocks[header as usize].first_origin();
        self.blocks.push(BasicBlock { exit: Exit::Jump(header), exit_origin, ..BasicBlock::default() });
        self.order.push(latch);
    }
}
