//! A function that ends by calling itself becomes a loop, which needs no stack and can be inlined. So does one that still
//! adds to the result, or multiplies it.

use warpsmith_ir::{Block, Build, Edge, Exit, ExitKind, Function, Linkage, Loc, Op, Value, Values};

use crate::calls::exact_callee;
use crate::cursor::Cursor;
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const TAIL_CALLS: Pass = Pass { name: "tail-calls", level: 2, run };

struct TailCall {
    block: Block,
    call: Value,
    /// The operation that follows the call, and its other operand.
    last_step: Option<(Op, Value)>,
}

fn run(scope: &Scope, function: &mut Function) -> bool {
    // A later link may put another body in a weak function's place.
    let is_final = scope.context.symbols[scope.symbol].linkage != Linkage::Weak;
    // For the sanitizer, endless recursion still overflows the stack.
    if !is_final || scope.notes.is_some() || function.symbols().all(|(symbol, _)| symbol != scope.symbol) {
        return false;
    }
    // The callee may have been given the address of the caller's stack memory.
    let has_stack = function.insts().any(|value| matches!(function.op(value), Op::Alloca(_)))
        || scope.signature.params.iter().any(|param| param.by_value.is_some());
    let cfg = scope.flow.cfg(function);
    let mut calls: Vec<TailCall> = cfg.order.iter().filter_map(|&block| tail_call(scope, function, block)).collect();
    let op = calls.iter().find_map(|call| Some(call.last_step?.0));
    calls.retain(|call| call.block != Block::ENTRY && call.last_step.is_none_or(|step| Some(step.0) == op));
    // What is promised of a parameter holds for each call, but not from one round to the next.
    let has_promise = scope.signature.params.iter().any(|param| param.no_alias);
    if calls.is_empty() || has_stack || has_promise || scope.signature.variadic || scope.info.is_kernel {
        return false;
    }

    let header = function.add_block();
    function[header] = std::mem::take(&mut function[Block::ENTRY]);
    let old_params = function[header].params.clone();
    let mut first: Values =
        old_params.iter().map(|&param| function.add_param(Block::ENTRY, function.ty(param))).collect();
    let ty = scope.signature.result.ty;
    let so_far = op.map(|op| (op, function.add_param(header, ty)));
    first.extend(op.map(|op| function.constant(ty, (op == Op::Mul).into())));
    function[Block::ENTRY].exit = Exit::jump(Edge::new(header, &first), Loc::NONE);
    for TailCall { block, call, last_step } in calls {
        let mut args = Values::from_slice(&function.args(call)[1..]);
        let kept = function[block].insts.len() - 1 - usize::from(last_step.is_some());
        function[block].insts.truncate(kept);
        let mut cursor = Cursor { loc: function[call].loc, function, block };
        args.extend(so_far.map(|(op, so_far)| last_step.map_or(so_far, |(_, more)| cursor.binary(op, so_far, more))));
        function[block].exit = Exit::jump(Edge::new(header, &args), function[call].loc);
    }
    for block in function.blocks.keys() {
        if let (Some((op, so_far)), &Exit { kind: ExitKind::Return, value: Some(result), loc, .. }) =
            (so_far, &function[block].exit)
        {
            function[block].exit.value = Some(Cursor { function, block, loc }.binary(op, so_far, result));
        }
    }
    scope.flow.forget();
    tidy(scope, function);
    true
}

fn tail_call(scope: &Scope, function: &Function, block: Block) -> Option<TailCall> {
    let is_own = |call: Value| exact_callee(scope.context, function, call) == Some(scope.symbol);
    let returned = returned_from(function, block)?;
    match function[block].insts[..] {
        [.., call] if is_own(call) && returned.is_none_or(|result| result == call) => {
            Some(TailCall { block, call, last_step: None })
        }
        [.., call, step] if is_own(call) && returned == Some(step) && function.ty(step).is_small_scalar() => {
            let (op @ (Op::Add | Op::Mul), &[a, b]) = (function.op(step), function.args(step)) else { return None };
            let other = if a == call { b } else { a };
            ((a == call) != (b == call)).then_some(TailCall { block, call, last_step: Some((op, other)) })
        }
        _ => None,
    }
}

/// The result, if any, of a block after which the function returns at once.
fn returned_from(function: &Function, block: Block) -> Option<Option<Value>> {
    let exit = &function[block].exit;
    match (&exit.kind, &exit.edges[..]) {
        (ExitKind::Return, _) => Some(exit.value),
        (ExitKind::Jump, [edge]) => {
            let last = &function[edge.to];
            let passed =
                |result| last.params.iter().position(|&param| param == result).map_or(result, |at| edge.args[at]);
            (last.insts.is_empty() && last.exit.kind == ExitKind::Return).then(|| last.exit.value.map(passed))
        }
        _ => None,
    }
}
