//! Across the calls that stay: nothing is computed for a parameter or a result that the other side ignores, and a parameter
//! that always gets one constant is that constant. Signatures stay as they are.

use warpsmith_ir::{Block, ExitKind, Flags, Function, Op};

use crate::calls::{Argument, exact_callee};
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const DEAD_ARGUMENTS: Pass = Pass { name: "dead-arguments", level: 1, run: drop_arguments };
pub const SPECIALIZE: Pass = Pass { name: "specialize", level: 1, run: specialize };

fn drop_arguments(scope: &Scope, function: &mut Function) -> bool {
    if function.symbols().all(|(symbol, _)| scope.calls.ignored[symbol] == 0) {
        return false;
    }
    let ignored_by = |call| Some((call, scope.calls.ignored[exact_callee(scope.context, function, call)?]));
    let calls: Vec<_> = function.insts().filter_map(ignored_by).collect();
    let mut changed = false;
    for (call, ignored) in calls {
        for position in (0..64).filter(|position| ignored >> position & 1 != 0) {
            let arg = function.args(call)[1 + position];
            changed |= !function.is_undefined(arg);
            function.args_mut(call)[1 + position] = function.undef(function.ty(arg));
        }
    }
    if changed {
        tidy(scope, function);
    }
    changed
}

fn specialize(scope: &Scope, function: &mut Function) -> bool {
    let Some(agreement) = scope.calls.agreement(scope.symbol) else { return false };
    for (position, (argument, param)) in agreement.arguments.iter().zip(&scope.signature.params).enumerate() {
        if let (&Argument::Constant(op, ty, bits), None) = (argument, param.by_value) {
            let old = function.params()[position];
            let constant = function.intern(op, ty, bits);
            function[Block::ENTRY].params[position] =
                function.create(Op::Param, ty, &[], Flags::empty(), function[old].loc);
            function.replace(old, constant);
        }
    }
    for block in function.blocks.keys().filter(|_| !agreement.wants_result) {
        if let (ExitKind::Return, Some(result)) = (&function[block].exit.kind, function[block].exit.value) {
            function[block].exit.value = Some(function.undef(function.ty(result)));
        }
    }
    tidy(scope, function);
    true
}
