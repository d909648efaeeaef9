//! Gives a function's control flow the shape that [`Plan`](crate::plan::Plan) needs.
//!
//! Afterwards there is one return, which every block leads to. There is no switch, no branch has both edges to one block, and every cycle is a loop with
//! one way in, from a block that leads nowhere else, and one way back, from a block that is in no inner loop.

mod irreducible;
mod switch;

use warpsmith_ir::{
    Block, Cfg, Dominators, Edge, EdgeId, Exit, ExitKind, Function, Loc, Loops, SecondaryMap, Type, Values,
};

pub fn shape(function: &mut Function) {
    let cfg = Cfg::new(function);
    function.clear_unreachable(&cfg);
    let mut last = Some(join_ends(function, &cfg));
    for &block in &cfg.order {
        switch::lower(function, block);
    }
    for from in function.blocks.keys() {
        if let [first, second] = &function[from].exit.edges[..]
            && first.to == second.to
        {
            EdgeId { from, index: 1 }.split(function);
        }
    }
    loop {
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        if !dominators.has_only_natural_loops(&cfg) {
            irreducible::give_single_entries(function, &cfg, &dominators);
            continue;
        }
        let loops = Loops::new(&cfg, &dominators);
        if !last.take().is_some_and(|last| open_endless_loops(function, &cfg, &loops, last)) {
            return separate_loops(function, &cfg, &loops);
        }
    }
}

/// Gives the block that returns.
fn join_ends(function: &mut Function, cfg: &Cfg) -> Block {
    let ends: Vec<Block> = cfg.order.iter().copied().filter(|block| function[*block].exit.edges.is_empty()).collect();
    let returning = ends.iter().map(|block| function[*block].exit.clone()).find(|exit| exit.kind == ExitKind::Return);
    if let ([only], Some(_)) = (&ends[..], &returning) {
        return *only;
    }
    let last = function.add_block();
    let result =
        returning.as_ref().and_then(|exit| exit.value).map(|value| function.add_param(last, function.ty(value)));
    function[last].exit = Exit::ret(result, returning.map_or(Loc::NONE, |exit| exit.loc));
    for block in ends {
        let Exit { value, loc, .. } = function[block].exit;
        let edge = value.map_or_else(|| with_nothing(function, last), |value| Edge::new(last, &[value]));
        function[block].exit = Exit::jump(edge, loc);
    }
    last
}

/// An edge that is never taken.
fn with_nothing(function: &mut Function, to: Block) -> Edge {
    Edge {
        to,
        args: function[to].params.clone().into_iter().map(|param| function.poison(function.ty(param))).collect(),
    }
}

/// Gives each loop that has no way out one that is never taken, and tells whether there was any.
fn open_endless_loops(function: &mut Function, cfg: &Cfg, loops: &Loops, last: Block) -> bool {
    let mut has_exit = SecondaryMap::<_, bool>::new();
    for &block in &cfg.order {
        let around = |id: Option<_>| std::iter::successors(id, |id| loops.all[*id].parent);
        for edge in &function[block].exit.edges {
            around(loops.innermost(block))
                .take_while(|id| !loops.contains(*id, edge.to))
                .for_each(|id| has_exit[id] = true);
        }
    }
    let endless: Vec<_> = loops.all.iter().filter(|(id, _)| !has_exit[*id]).collect();
    if endless.is_empty() {
        return false;
    }
    // What the return uses need not be made before such a loop.
    let body = function.add_block();
    function[body] = std::mem::take(&mut function[last]);
    cfg.incoming(last).iter().for_each(|edge| edge.get_mut(function).to = body);
    let Exit { value, loc, .. } = function[body].exit;
    let result = value.map(|value| function.add_param(last, function.ty(value)));
    function[last].exit = Exit::ret(result, loc);
    function[body].exit = Exit::jump(Edge::new(last, value.as_slice()), loc);
    for (id, each) in endless {
        let back: Vec<EdgeId> =
            cfg.incoming(each.header).iter().copied().filter(|edge| loops.contains(id, edge.from)).collect();
        let latch = funnel(function, each.header, &back);
        let Exit { mut edges, loc, .. } = std::mem::take(&mut function[latch].exit);
        function[latch].exit =
            Exit::branch(function.constant(Type::I1, 1), edges.swap_remove(0), with_nothing(function, last), loc);
    }
    true
}

fn separate_loops(function: &mut Function, cfg: &Cfg, loops: &Loops) {
    for (id, each) in &loops.all {
        let (back, entering): (Vec<EdgeId>, Vec<EdgeId>) =
            cfg.incoming(each.header).iter().partition(|edge| loops.contains(id, edge.from));
        if !matches!(entering[..], [only] if function[only.from].exit.kind == ExitKind::Jump) {
            funnel(function, each.header, &entering);
        }
        if !matches!(back[..], [only] if loops.innermost(only.from) == Some(id)) {
            funnel(function, each.header, &back);
        }
    }
}

/// Leads some of the edges to a block through a new one.
fn funnel(function: &mut Function, to: Block, edges: &[EdgeId]) -> Block {
    if let [only] = edges {
        return only.split(function);
    }
    let middle = function.add_block();
    let params: Values =
        function[to].params.clone().into_iter().map(|param| function.add_param(middle, function.ty(param))).collect();
    function[middle].exit = Exit::jump(Edge::new(to, &params), function[edges[0].from].exit.loc);
    edges.iter().for_each(|edge| edge.get_mut(function).to = middle);
    middle
}
