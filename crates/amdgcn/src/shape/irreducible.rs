//! Makes loops of cycles that have several ways in. Every edge to one of those goes to a new header, with a number that
//! says which was meant. No value needs mending: whatever dominated one of the ways in dominates the header.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Block, Cfg, Dominators, Edge, EdgeId, EntityRef, Exit, ExitKind, Function, Type, Values};

use super::switch;

/// One round. The cycles inside those that it mends may need another.
///
/// The ways into such a cycle have one immediate dominator. So each block's children, with all that they dominate, are the
/// nodes of a small graph, whose strongly connected components are those cycles.
pub fn give_single_entries(function: &mut Function, cfg: &Cfg, dominators: &Dominators) {
    let mut successors: FxHashMap<Block, Vec<Block>> = FxHashMap::default();
    for &to in &cfg.order[1..] {
        let parent = dominators.parent(to);
        for edge in cfg.incoming(to).iter().filter(|edge| edge.from != parent && !dominators.dominates(to, edge.from)) {
            let mut sibling = edge.from;
            while dominators.parent(sibling) != parent {
                sibling = dominators.parent(sibling);
            }
            successors.entry(sibling).or_default().push(to);
        }
    }
    for entries in cycles(cfg, &successors, function.blocks.len()) {
        let edges = entries
            .iter()
            .flat_map(|&entry| cfg.incoming(entry).iter().filter(move |edge| !dominators.dominates(entry, edge.from)));
        dispatch(function, &entries, &edges.copied().collect::<Vec<_>>());
    }
}

/// The strongly connected components of more than one block. The blocks are taken in reverse postorder, so each one is
/// all that leads to its first block and has not been taken yet.
fn cycles(cfg: &Cfg, successors: &FxHashMap<Block, Vec<Block>>, blocks: usize) -> Vec<Vec<Block>> {
    let mut predecessors: Vec<Vec<Block>> = vec![Vec::new(); blocks];
    for &from in &cfg.order {
        successors.get(&from).into_iter().flatten().for_each(|to| predecessors[to.index()].push(from));
    }
    let mut is_taken = vec![false; blocks];
    let mut found = Vec::new();
    for &first in &cfg.order {
        let mut component = Vec::new();
        let mut stack = vec![first];
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut is_taken[block.index()], true) {
                component.push(block);
                stack.extend(&predecessors[block.index()]);
            }
        }
        found.extend(Some(component).filter(|blocks| blocks.len() > 1));
    }
    found
}

fn dispatch(function: &mut Function, entries: &[Block], edges: &[EdgeId]) {
    let header = function.add_block();
    let choice = function.add_param(header, Type::I32);
    let mut onward = |entry: Block| {
        let params = function[entry].params.clone();
        Edge {
            to: entry,
            args: params.into_iter().map(|param| function.add_param(header, function.ty(param))).collect(),
        }
    };
    let onward: Vec<Edge> = entries.iter().map(|entry| onward(*entry)).collect();
    for id in edges {
        // Both edges of a branch may come here.
        let edge = EdgeId { from: id.split(function), index: 0 };
        let Edge { to, args: given } = edge.get(function).clone();
        let number = entries.iter().position(|entry| *entry == to).unwrap_or_default();
        let mut args = Values::from_elem(function.constant(Type::I32, number as u64), 1);
        for each in &onward {
            match each.to == to {
                true => args.extend(given.iter().copied()),
                false => args.extend(each.args.iter().map(|param| function.undef(function.ty(*param)))),
            }
        }
        *edge.get_mut(function) = Edge { to: header, args };
    }
    let kind = ExitKind::Switch((1..entries.len() as u64).collect());
    function[header].exit =
        Exit { kind, value: Some(choice), edges: onward.into(), loc: function[entries[0]].exit.loc };
    switch::lower(function, header);
}
