//! `musttail` promises that a chain of calls needs no stack, and PTX has no tail calls. So a function that calls itself
//! becomes a loop, a chain that must end becomes plain calls, and the rest is refused.

use rustc_hash::FxHashMap;
use warpsmith_base::Result;
use warpsmith_ir::{Block, Edge, Exit, Function, Loc, Module, Op, SymbolId, Value};

use super::not_on_gpu;

/// The calls of a module that are marked `musttail`: each with its function, and the block that it is in.
#[derive(Default)]
pub struct TailCalls(Vec<(SymbolId, Block, Value)>);

impl TailCalls {
    pub fn add(&mut self, function: SymbolId, block: Block, call: Value) {
        self.0.push((function, block, call));
    }

    pub fn apply(self, module: &mut Module) -> Result<()> {
        let context = &module.context;
        let refusal = |loc: Loc, what: &str| not_on_gpu(&format!("a `musttail` call {what}")).or_at(context.span(loc));
        let mut onward = FxHashMap::<SymbolId, Vec<(Option<SymbolId>, Loc)>>::default();
        for calls in self.0.chunk_by(|a, b| a.0 == b.0) {
            let symbol = calls[0].0;
            let (Some(info), Some(function)) = (context.function(symbol), &mut module.bodies[symbol]) else { continue };
            let signature = &context.signatures[info.signature];
            let mut repeats = Vec::new();
            for &(_, block, call) in calls {
                let inst = function[call];
                // Code that nothing reaches has been cleared.
                let (Op::Call(stated), Some(&last)) = (inst.op, function[block].insts.last()) else { continue };
                let can_repeat = last == call
                    && context.signatures[stated].has_same_types(signature)
                    && signature.params.iter().all(|param| param.by_value.is_none());
                match function.callee(call) {
                    _ if signature.variadic => return Err(refusal(inst.loc, "that forwards variadic arguments")),
                    callee if callee == Some(symbol) && can_repeat => repeats.push((block, call)),
                    callee => onward.entry(symbol).or_default().push((callee, inst.loc)),
                }
            }
            if !repeats.is_empty() {
                make_loop(function, &repeats);
            }
        }
        match self.0.iter().find_map(|&(symbol, ..)| endless_call(&mut onward, symbol)) {
            Some(loc) => Err(refusal(loc, "that is indirect, or on a cycle of several functions,")),
            None => Ok(()),
        }
    }
}

/// A call on a chain from `start` that may never end. The functions whose chains all end are taken out of `onward`.
fn endless_call(onward: &mut FxHashMap<SymbolId, Vec<(Option<SymbolId>, Loc)>>, start: SymbolId) -> Option<Loc> {
    let mut path = indexmap::IndexSet::<SymbolId>::from_iter([start]);
    while let Some(&caller) = path.last() {
        match onward.get_mut(&caller).and_then(Vec::pop) {
            Some((Some(callee), _)) if path.insert(callee) => {}
            Some((_, loc)) => return Some(loc),
            None => _ = path.pop(),
        }
    }
    None
}

/// The entry block moves to the head of the loop, but for its stack memory, which every round can use again.
fn make_loop(function: &mut Function, calls: &[(Block, Value)]) {
    let header = function.add_block();
    // One that follows the stack memory would stay outside the loop.
    function.lifetimes.clear();
    for &(block, call) in calls {
        function[block].insts.pop();
        function[block].exit = Exit::jump(Edge::new(header, &function.args(call)[1..]), function[call].loc);
    }
    let mut entry = std::mem::take(&mut function[Block::ENTRY]);
    let is_fixed_slot = |&mut value: &mut Value| {
        matches!(function.op(value), Op::Alloca(_)) && function.bits(function.args(value)[0]).is_some()
    };
    function[Block::ENTRY].insts = entry.insts.extract_if(.., is_fixed_slot).collect();
    let params: Vec<_> =
        entry.params.iter().map(|&param| function.add_param(Block::ENTRY, function.ty(param))).collect();
    function[Block::ENTRY].exit = Exit::jump(Edge::new(header, &params), Loc::NONE);
    function[header] = entry;
}
