//! The dominator tree, by the iterative method of Cooper, Harvey and Kennedy.

use cranelift_entity::EntityRef;

use crate::{Block, Cfg};

#[derive(Clone, Debug, Default)]
pub struct Dominators {
    nodes: Vec<Node>,
    /// The reachable blocks, depth first through the tree, with siblings in reverse postorder. Every edge but those
    /// that close a cycle leads forward in it.
    pub preorder: Vec<Block>,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    parent: Block,
    depth: u32,
    /// The subtree is `preorder[first..end]`.
    first: u32,
    end: u32,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Dominators {
        let mut parents = vec![UNKNOWN; cfg.order.len()];
        parents[0] = 0;
        // The first sweep sees no edge that closes a cycle. One that leads to a dominator would change nothing.
        sweep(cfg, &mut parents);
        let tree = Dominators::of_parents(cfg, &parents);
        if tree.has_only_natural_loops(cfg) {
            return tree;
        }
        while sweep(cfg, &mut parents) {}
        Dominators::of_parents(cfg, &parents)
    }

    /// Whether every edge that closes a cycle leads to a block that dominates it.
    pub fn has_only_natural_loops(&self, cfg: &Cfg) -> bool {
        cfg.order.iter().enumerate().all(|(position, &to)| {
            let mut back = cfg.incoming(to).iter().rev().take_while(|edge| cfg.position(edge.from) >= position);
            back.all(|edge| self.dominates(to, edge.from))
        })
    }

    fn of_parents(cfg: &Cfg, parents: &[u32]) -> Dominators {
        let mut sizes = vec![1u32; parents.len()];
        for position in (1..parents.len()).rev() {
            sizes[parents[position] as usize] += sizes[position];
        }
        let blocks = cfg.order.iter().map(|block| block.index() + 1).max().unwrap_or(1);
        let mut nodes = vec![Node { parent: Block::ENTRY, depth: 0, first: 0, end: 1 }; blocks];
        let mut preorder = vec![Block::ENTRY; parents.len()];
        // Until all its children are placed, a node's `end` is where the next one goes.
        for (position, &block) in cfg.order.iter().enumerate().skip(1) {
            let parent = cfg.order[parents[position] as usize];
            let Node { depth, end: first, .. } = nodes[parent.index()];
            nodes[parent.index()].end += sizes[position];
            nodes[block.index()] = Node { parent, depth: depth + 1, first, end: first + 1 };
            preorder[first as usize] = block;
        }
        Dominators { nodes, preorder }
    }

    /// The immediate dominator. The entry is its own.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.nodes[block.index()].parent
    }

    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block.index()].depth
    }

    /// Both must be reachable. A block dominates itself.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let above = &self.nodes[above.index()];
        (above.first..above.end).contains(&self.nodes[below.index()].first)
    }

    /// The blocks that `block` dominates, itself first.
    pub fn subtree(&self, block: Block) -> &[Block] {
        let node = &self.nodes[block.index()];
        &self.preorder[node.first as usize..node.end as usize]
    }

    /// The nearest block that dominates both.
    pub fn common(&self, mut a: Block, b: Block) -> Block {
        while !self.dominates(a, b) {
            a = self.parent(a);
        }
        a
    }
}

const UNKNOWN: u32 = u32::MAX;

/// Improves the immediate dominators, which go by position in the reverse postorder. Says whether any changed.
fn sweep(cfg: &Cfg, parents: &mut [u32]) -> bool {
    let mut changed = false;
    for (position, &block) in cfg.order.iter().enumerate().skip(1) {
        let mut found = UNKNOWN;
        // The deepest predecessor first: a chain of early exits to one block is then climbed only once.
        for edge in cfg.incoming(block).iter().rev() {
            let mut other = cfg.position(edge.from) as u32;
            if parents[other as usize] == UNKNOWN {
                continue;
            }
            found = if found == UNKNOWN { other } else { found };
            while found != other {
                let deeper = if found > other { &mut found } else { &mut other };
                *deeper = parents[*deeper as usize];
            }
        }
        changed |= std::mem::replace(&mut parents[position], found) != found;
    }
    changed
}
