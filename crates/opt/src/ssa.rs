//! Putting variables into SSA form: parameters on the iterated dominance frontier of their definitions, then one walk
//! down the dominator tree. Parameters that nobody reads are left for `tidy`.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Cfg, Dominators, EntityRef, Function, SecondaryMap, Type, Value};

pub type Variable = u32;

/// The value of each variable at the current point of the walk.
pub struct Variables {
    types: Vec<Type>,
    current: Vec<Option<Value>>,
    undo: Vec<(Variable, Option<Value>)>,
}

impl Variables {
    pub fn get(&self, function: &mut Function, variable: Variable) -> Value {
        self.current[variable as usize].unwrap_or_else(|| function.undef(self.types[variable as usize]))
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.undo.push((variable, self.current[variable as usize].replace(value)));
    }
}

/// For each block, the variables that need a parameter there.
pub type Merges = SecondaryMap<Block, Vec<Variable>>;

/// `visit` gets each block after its dominators, and reads and writes variables as it goes through it.
pub fn construct(
    function: &mut Function,
    dominators: &Dominators,
    types: Vec<Type>,
    merges: &Merges,
    mut visit: impl FnMut(&mut Function, Block, &mut Variables),
) {
    let mut variables = Variables { current: vec![None; types.len()], types, undo: Vec::new() };
    let mut undo_lengths: Vec<usize> = Vec::new();
    for &block in &dominators.preorder {
        let depth = dominators.depth(block) as usize;
        if let Some(&length) = undo_lengths.get(depth) {
            variables.undo.drain(length..).rev().for_each(|(variable, old)| variables.current[variable as usize] = old);
            undo_lengths.truncate(depth);
        }
        undo_lengths.push(variables.undo.len());
        for &variable in &merges[block] {
            variables.set(variable, function.add_param(block, variables.types[variable as usize]));
        }
        visit(function, block, &mut variables);
        for index in 0..function[block].exit.edges.len() {
            for &variable in &merges[function[block].exit.edges[index].to] {
                let value = variables.get(function, variable);
                function[block].exit.edges[index].args.push(value);
            }
        }
    }
}

/// `definitions` are the blocks in which each variable is written; one that is never read outside the block that wrote it
/// needs none. `may_be_read` says whether a variable's value at the start of a block could matter. If it could at
/// a loop's header, then it could at the headers inside that loop.
pub fn merge_points(
    function: &Function,
    cfg: &Cfg,
    dominators: &Dominators,
    mut definitions: Vec<(Variable, Block)>,
    may_be_read: impl Fn(Variable, Block) -> bool,
) -> Merges {
    let mut merges = Merges::new();
    definitions.retain(|&(_, block)| block != Block::ENTRY && cfg.is_reachable(block));
    if definitions.is_empty() {
        return merges;
    }
    let frontiers = frontiers(function, cfg, dominators);
    definitions.sort_unstable();
    definitions.dedup();
    let mut stack = Vec::new();
    for group in definitions.chunk_by(|a, b| a.0 == b.0) {
        let variable = group[0].0;
        stack.extend(group.iter().map(|definition| definition.1));
        while let Some(block) = stack.pop() {
            for &merge in &frontiers[block.index()] {
                if merges[merge].last() != Some(&variable) && may_be_read(variable, merge) {
                    merges[merge].push(variable);
                    stack.push(merge);
                }
            }
        }
    }
    merges
}

/// The dominance frontier of each block, less some loop headers that iterating reaches by way of an inner one. With
/// those, a nest of loops that test at the bottom would have frontiers of quadratic size.
fn frontiers(function: &Function, cfg: &Cfg, dominators: &Dominators) -> Vec<SmallVec<[Block; 4]>> {
    let mut frontiers = vec![SmallVec::<[Block; 4]>::new(); function.blocks.len()];
    for &merge in cfg.order.iter().rev().filter(|&&block| cfg.incoming(block).len() > 1) {
        for edge in cfg.incoming(merge) {
            let mut runner = edge.from;
            let closes_loop = dominators.dominates(merge, edge.from);
            while runner != dominators.parent(merge) {
                match frontiers[runner.index()].last() {
                    Some(&known) if known == merge => break,
                    Some(&inner) if closes_loop && inner != runner && dominators.dominates(inner, runner) => {
                        runner = inner;
                    }
                    _ => {
                        frontiers[runner.index()].push(merge);
                        runner = dominators.parent(runner);
                    }
                }
            }
        }
    }
    frontiers
}
