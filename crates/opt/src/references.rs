//! The graph of which symbols name which, as far as the roots lead.

use std::ops::Range;

use warpsmith_ir::{EntityRef, Module, SymbolId, SymbolKind};

use crate::symbols::{for_each_reference, place_in_input, roots};

pub struct References {
    /// Each symbol after all that it leads to, but for those on a cycle with it.
    pub order: Vec<SymbolId>,
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// When the walk came to it, counted from 1.
    arrival: u32,
    /// The earliest arrival that it is known to lead back to.
    earliest: u32,
    is_placed: bool,
    is_on_cycle: bool,
    height: u32,
}

/// A symbol whose references are being followed.
struct Visit {
    symbol: SymbolId,
    /// Those still to come, in the walk's list.
    targets: Range<usize>,
    /// The length of that list before it was entered.
    start: usize,
}

impl References {
    /// Tarjan's walk for strongly connected components.
    pub fn new(module: &Module) -> References {
        let mut graph = References { order: Vec::new(), nodes: vec![Node::default(); module.context.symbols.len()] };
        let mut targets = roots(module);
        targets.sort_by_key(|&symbol| place_in_input(module, symbol));
        let mut roots = 0..targets.len();
        let mut path = Vec::<Visit>::new();
        let mut open = Vec::new();
        let mut arrivals = 0;
        loop {
            let next = path.last_mut().map_or(&mut roots, |visit| &mut visit.targets).next();
            let target = match next.map(|position| targets[position]) {
                Some(symbol) if graph.nodes[symbol.index()].arrival == 0 => {
                    arrivals += 1;
                    graph.nodes[symbol.index()] = Node { arrival: arrivals, earliest: arrivals, ..Node::default() };
                    let start = targets.len();
                    append_named(module, symbol, &mut targets);
                    path.push(Visit { symbol, targets: start..targets.len(), start });
                    open.push(symbol);
                    continue;
                }
                Some(symbol) => symbol,
                None => {
                    let Some(Visit { symbol, start, .. }) = path.pop() else { return graph };
                    targets.truncate(start);
                    graph.close(symbol, &mut open);
                    symbol
                }
            };
            if let Some(visit) = path.last() {
                graph.note(visit.symbol, target);
            }
        }
    }

    fn note(&mut self, user: SymbolId, target: SymbolId) {
        let target = self.nodes[target.index()];
        let user = &mut self.nodes[user.index()];
        if target.is_placed {
            user.height = user.height.max(target.height + 1);
        } else {
            user.earliest = user.earliest.min(target.earliest);
            user.is_on_cycle = true;
        }
    }

    /// Places a symbol that leads back to no earlier one, with all that lead back to it.
    fn close(&mut self, symbol: SymbolId, open: &mut Vec<SymbolId>) {
        let Node { arrival, earliest, .. } = self.nodes[symbol.index()];
        if earliest < arrival {
            return;
        }
        let first = open.iter().rposition(|&member| member == symbol).unwrap_or(0);
        let height = open[first..].iter().map(|member| self.nodes[member.index()].height).max().unwrap_or(0);
        for member in open.drain(first..).rev() {
            self.nodes[member.index()] = Node { is_placed: true, height, ..self.nodes[member.index()] };
            self.order.push(member);
        }
    }

    /// Above that of all that it leads to, but for those on a cycle with it.
    pub fn height(&self, symbol: SymbolId) -> u32 {
        self.nodes[symbol.index()].height
    }

    pub fn is_on_cycle(&self, symbol: SymbolId) -> bool {
        self.nodes[symbol.index()].is_on_cycle
    }
}

/// A function's are in the order in which it first names them, which no format of input changes.
fn append_named(module: &Module, symbol: SymbolId, targets: &mut Vec<SymbolId>) {
    match (&module.context.symbols[symbol].kind, &module.bodies[symbol]) {
        (SymbolKind::Function(_), Some(body)) => {
            let mut named: smallvec::SmallVec<[_; 8]> = body.symbols().collect();
            named.sort_unstable_by_key(|&(_, value)| value);
            targets.extend(named.into_iter().map(|(target, _)| target));
        }
        _ => for_each_reference(module, symbol, |target| targets.push(target)),
    }
}
