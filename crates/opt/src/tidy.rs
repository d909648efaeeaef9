//! Clearing up after a pass: aliases, dead code, empty blocks, and chains of blocks that could be one.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Block, Cfg, Edge, Effects, EntityRef, Exit, ExitKind, Function, Op, Unroll};

use crate::pass::Scope;

/// Removing code can leave a block empty, and removing a branch can leave its condition dead.
const MAX_ROUNDS: usize = 4;

pub fn tidy(scope: &Scope, function: &mut Function) {
    let flow = scope.flow;
    let step = |function: &mut Function, change: fn(&mut Function, &Cfg) -> bool| {
        let cfg = flow.cfg(function);
        let changed = change(function, &cfg);
        if changed {
            flow.forget();
        }
        changed
    };
    for round in 0..MAX_ROUNDS {
        let changed = step(function, bypass_empty_blocks) | step(function, merge_chains);
        if round > 0 && !changed || !remove_dead_code(function, &flow.cfg(function)) {
            break;
        }
    }
    function.clear_unreachable(&flow.cfg(function));
}

fn bypass_empty_blocks(function: &mut Function, cfg: &Cfg) -> bool {
    let can_bypass = |&block: &Block| {
        let data = &function[block];
        let [edge] = &data.exit.edges[..] else { return false };
        data.insts.is_empty()
            && data.exit.kind == ExitKind::Jump
            && !cfg.is_header(block)
            && match cfg.is_header(edge.to) {
                // A loop keeps its one entry and its one latch, where its threads meet again.
                true => data.params.is_empty() && cfg.incoming(block).len() == 1,
                // If another edge leads to the target, nothing there can use this block's parameters.
                false => data.params.is_empty() || cfg.incoming(edge.to).len() > 1,
            }
    };
    let can_bypass: Vec<bool> = cfg.order.iter().map(can_bypass).collect();
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        for index in 0..function[block].exit.edges.len() {
            let edge = &function[block].exit.edges[index];
            if can_bypass[cfg.position(edge.to)] {
                let params = &function[edge.to].params;
                let mut onward = function[edge.to].exit.edges[0].clone();
                for arg in &mut onward.args {
                    *arg = function.resolve(*arg);
                    *arg = params.iter().position(|param| param == arg).map_or(*arg, |position| edge.args[position]);
                }
                function[block].exit.edges[index] = onward;
                changed = true;
            }
        }
        changed |= narrow_exit(function, block);
    }
    changed
}

/// Drops the cases that do the same as the default edge, and the edges that lead only to `unreachable`.
fn narrow_exit(function: &mut Function, block: Block) -> bool {
    let exit = &function[block].exit;
    let is_impossible =
        |edge: &Edge| function[edge.to].insts.is_empty() && function[edge.to].exit.kind == ExitKind::Unreachable;
    let kept = match (&exit.kind, &exit.edges[..]) {
        (ExitKind::Branch, [then, otherwise]) if then == otherwise || is_impossible(otherwise) => then,
        (ExitKind::Branch, [then, otherwise]) if is_impossible(then) => otherwise,
        (ExitKind::Switch(cases), [first, rest @ ..]) => {
            let default = rest.last().filter(|_| is_impossible(first)).unwrap_or(first);
            let differs = |(_, edge): &(&u64, &Edge)| *edge != default && !is_impossible(edge);
            match cases.iter().zip(rest).filter(differs).count() {
                0 => default,
                count if count == cases.len() => return false,
                _ => {
                    let (cases, edges): (Vec<u64>, Vec<Edge>) =
                        cases.iter().zip(rest).filter(differs).map(|(case, edge)| (*case, edge.clone())).unzip();
                    let edges = [default.clone()].into_iter().chain(edges).collect();
                    function[block].exit = Exit { kind: ExitKind::Switch(cases.into()), edges, ..*exit };
                    return true;
                }
            }
        }
        _ => return false,
    };
    function[block].exit = Exit::jump(kept.clone(), exit.loc);
    true
}

fn merge_chains(function: &mut Function, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in &cfg.order {
        while let (ExitKind::Jump, [edge]) = (&function[block].exit.kind, &function[block].exit.edges[..])
            && cfg.incoming(edge.to).len() == 1
        {
            let Edge { to, args } = edge.clone();
            let mut next = std::mem::take(&mut function[to]);
            for (param, arg) in next.params.into_iter().zip(args) {
                if function.op(param) == Op::Param {
                    function.replace(param, arg);
                }
            }
            let data = &mut function[block];
            data.insts.append(&mut next.insts);
            data.exit = next.exit;
            data.unroll = if data.unroll == Unroll::Unspecified { next.unroll } else { data.unroll };
            changed = true;
        }
    }
    changed
}

/// Resolves the aliases in all that is live. Walking backwards meets each use before its definition, but for what is
/// passed round a cycle, which is then followed up by itself.
fn live_values(function: &mut Function, cfg: &Cfg) -> Vec<bool> {
    let mut is_live = vec![false; function.values.len()];
    let mut unused_params = FxHashMap::default();
    let mut late = Vec::new();
    for &block in cfg.order.iter().rev() {
        function.resolve_exit(block);
        if let Some(value) = function[block].exit.value {
            is_live[value.index()] = true;
        }
        let insts = std::mem::take(&mut function[block].insts);
        for &value in insts.iter().rev() {
            if is_live[value.index()] || function[value].effects().intersects(Effects::WRITES | Effects::SIDE_EFFECT) {
                is_live[value.index()] = true;
                function.resolve_args(value);
                function.args(value).iter().for_each(|arg| is_live[arg.index()] = true);
            }
        }
        function[block].insts = insts;
        for (position, &param) in function[block].params.iter().enumerate().filter(|_| block != Block::ENTRY) {
            if !is_live[param.index()] {
                unused_params.insert(param, (block, position));
                continue;
            }
            for edge in cfg.incoming(block) {
                let arg = function.resolve(edge.get(function).args[position]);
                if cfg.position(edge.from) < cfg.position(block) { is_live[arg.index()] = true } else { late.push(arg) }
            }
        }
        while let Some(value) = late.pop() {
            if !std::mem::replace(&mut is_live[value.index()], true) {
                function.resolve_args(value);
                late.extend(function.args(value));
                if let Some(&(block, position)) = unused_params.get(&value) {
                    late.extend(
                        cfg.incoming(block).iter().map(|edge| function.resolve(edge.get(function).args[position])),
                    );
                }
            }
        }
    }
    is_live
}

/// Says whether a block lost a parameter or its last instruction.
fn remove_dead_code(function: &mut Function, cfg: &Cfg) -> bool {
    let is_live = live_values(function, cfg);
    let mut changed = false;
    for &block in &cfg.order {
        let data = &mut function[block];
        let had_insts = !data.insts.is_empty();
        data.insts.retain(|value| is_live[value.index()]);
        changed |= had_insts && data.insts.is_empty();
        if block == Block::ENTRY || data.params.iter().all(|param| is_live[param.index()]) {
            continue;
        }
        let params = data.params.clone();
        data.params.retain(|param| is_live[param.index()]);
        for edge in cfg.incoming(block) {
            let mut params = params.iter();
            edge.get_mut(function).args.retain(|_| params.next().is_some_and(|param| is_live[param.index()]));
        }
        changed = true;
    }
    changed
}
