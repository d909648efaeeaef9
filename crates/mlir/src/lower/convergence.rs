//! Which reductions every thread of a block is sure to reach together, though they are not marked `uniform`.

use rustc_hash::FxHashSet;

use crate::{Op, Region, Value};

/// The results of the ops of a kernel that stand under no condition that could differ between threads.
pub(super) fn reached_by_all(kernel: &Op) -> FxHashSet<Value> {
    let mut walk = Walk::default();
    walk.uniform.extend(kernel.regions[0].args());
    walk.region(&kernel.regions[0]);
    walk.reached
}

#[derive(Default)]
struct Walk {
    /// The values that are the same for all threads of a block.
    uniform: FxHashSet<Value>,
    reached: FxHashSet<Value>,
}

impl Walk {
    /// All threads enter it together. Its first block may end in a plain branch, as that of an outlined kernel does.
    fn region(&mut self, region: &Region) {
        let mut entries = vec![0; region.blocks.len()];
        let successors = region.blocks.iter().filter_map(|block| block.ops.last()).flat_map(|op| &op.successors);
        successors.for_each(|&target| entries[target] += 1);
        let mut next = region.blocks.first();
        while let Some(block) = next.take() {
            block.ops.iter().for_each(|op| self.op(op));
            if let Some(&[target]) = block.ops.last().map(|op| &op.successors[..])
                && target > 0
                && entries[target] == 1
            {
                next = region.blocks.get(target);
            }
        }
    }

    fn op(&mut self, op: &Op) {
        let are_uniform = |values: &[Value]| values.iter().all(|value| self.uniform.contains(value));
        match (op.name.split_once('.').unwrap_or_default(), &op.regions[..]) {
            (("gpu", "all_reduce" | "subgroup_reduce"), _) => self.reached.extend(&op.results),
            (("gpu", "block_id" | "block_dim" | "grid_dim" | "num_subgroups" | "subgroup_size"), _) => {
                self.uniform.extend(&op.results);
            }
            (("arith" | "index" | "math", _) | ("memref", "dim"), []) if are_uniform(&op.operands) => {
                self.uniform.extend(&op.results);
            }
            (("scf", "for"), [body]) if ["low", "high", "step"].into_iter().all(|name| are_uniform(op.group(name))) => {
                self.uniform.extend(body.args().first());
                self.region(body);
            }
            (("scf", "if" | "index_switch" | "execute_region"), regions) if are_uniform(&op.operands) => {
                regions.iter().for_each(|region| self.region(region));
            }
            _ => {}
        }
    }
}
