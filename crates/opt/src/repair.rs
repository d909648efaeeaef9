//! Restores SSA form after blocks were copied: a use of a value that was copied gets whichever version reaches it.

use warpsmith_ir::{Block, Cfg, EntitySet, Function, SecondaryMap, Value};

use crate::pass::Scope;
use crate::ssa::{self, Variable, Variables};

/// At the end of `copy_home`, `copy` stands for `original`.
pub struct Version {
    pub original: Value,
    pub home: Block,
    pub copy: Value,
    pub copy_home: Block,
}

/// The part of the function in which a value's versions can matter. Without this bound, each would get parameters all
/// the way to the function's end.
#[derive(Clone, Copy)]
struct Extent {
    /// Dominates every version.
    top: Block,
    /// In [`Loops::order`].
    last_position: usize,
}

pub fn repair(scope: &Scope, function: &mut Function, versions: &[Version]) {
    let cfg = scope.flow.cfg(function);
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    homes.resize(function.values.len());
    versions.iter().for_each(|version| homes[version.original] = Some(version.home));
    let uses = distant_uses(function, &cfg, versions, &homes);
    if uses.is_empty() {
        return;
    }
    let dominators = scope.flow.dominators(function);
    let loops = scope.flow.loops(function);

    let mut variables = SecondaryMap::<Value, Option<Variable>>::new();
    let mut types = Vec::new();
    let mut writes = SecondaryMap::<Block, Vec<(Variable, Value)>>::new();
    for &(value, _) in &uses {
        variables[value].get_or_insert_with(|| {
            writes[homes[value].unwrap_or(Block::ENTRY)].push((types.len() as Variable, value));
            types.push(function.ty(value));
            types.len() as Variable - 1
        });
    }
    for version in versions {
        writes[version.copy_home].extend(variables[version.original].map(|variable| (variable, version.copy)));
    }
    let definitions: Vec<_> =
        cfg.order.iter().flat_map(|&block| writes[block].iter().map(move |write| (write.0, block))).collect();

    let mut extents = vec![None::<Extent>; types.len()];
    for &(variable, block) in &definitions {
        let extent = extents[variable as usize].get_or_insert(Extent { top: block, last_position: 0 });
        extent.top = dominators.common(extent.top, block);
    }
    for &(value, block) in &uses {
        let Some(extent) = variables[value].and_then(|variable| extents[variable as usize].as_mut()) else { continue };
        // A use in a loop may come again, from anywhere in that loop.
        let around = std::iter::successors(loops.innermost(block), |&id| loops.all[id].parent);
        let last =
            around.take_while(|&id| !loops.contains(id, extent.top)).last().and_then(|id| loops.blocks(id).last());
        extent.last_position = extent.last_position.max(loops.position(*last.unwrap_or(&block)));
    }
    let merges = ssa::merge_points(function, &cfg, &dominators, definitions, |variable, block| {
        extents[variable as usize].is_some_and(|extent| {
            dominators.dominates(extent.top, block)
                && (!loops.is_complete || loops.position(block) <= extent.last_position)
        })
    });
    let mut users = EntitySet::new();
    users.extend(uses.iter().map(|&(_, block)| block));
    let renamer = Renamer { homes, variables, writes, users };
    ssa::construct(function, &dominators, types, &merges, |function, block, current| {
        renamer.block(function, block, current)
    });
}

/// The uses of copied values outside their own blocks. A value that serves as another's copy counts as used there.
fn distant_uses(
    function: &Function,
    cfg: &Cfg,
    versions: &[Version],
    homes: &SecondaryMap<Value, Option<Block>>,
) -> Vec<(Value, Block)> {
    let mut uses = Vec::new();
    let mut note = |value: Value, block: Block| {
        if homes[value].is_some_and(|home| home != block) {
            uses.push((value, block));
        }
    };
    cfg.order.iter().for_each(|&block| function.operands(block).for_each(|value| note(value, block)));
    let reachable = versions.iter().filter(|version| cfg.is_reachable(version.copy_home));
    reachable.for_each(|version| note(version.copy, version.copy_home));
    uses
}

struct Renamer {
    homes: SecondaryMap<Value, Option<Block>>,
    variables: SecondaryMap<Value, Option<Variable>>,
    /// The versions that each block leaves behind.
    writes: SecondaryMap<Block, Vec<(Variable, Value)>>,
    /// The blocks with a distant use.
    users: EntitySet<Block>,
}

impl Renamer {
    fn block(&self, function: &mut Function, block: Block, current: &mut Variables) {
        let rename = |function: &mut Function, value: Value| match self.variables[value] {
            Some(variable) if self.homes[value] != Some(block) => current.get(function, variable),
            _ => value,
        };
        if self.users.contains(block) {
            for position in 0..function[block].insts.len() {
                let inst = function[block].insts[position];
                for at in 0..function.args(inst).len() {
                    function.args_mut(inst)[at] = rename(function, function.args(inst)[at]);
                }
            }
            let mut exit = std::mem::take(&mut function[block].exit);
            exit.map_operands(|value| rename(function, value));
            function[block].exit = exit;
        }
        let written: Vec<_> =
            self.writes[block].iter().map(|&(variable, value)| (variable, rename(function, value))).collect();
        written.into_iter().for_each(|(variable, value)| current.set(variable, value));
    }
}
