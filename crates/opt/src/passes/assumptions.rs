//! Takes out the assumptions that `simplify` has kept, once no more code will be made that they could speak of. They would
//! keep their conditions alive, and let the pointers in them seem to get away.

use warpsmith_ir::{Function, Op};

use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const FORGET_ASSUMPTIONS: Pass = Pass { name: "forget-assumptions", level: 0, run };

fn run(scope: &Scope, function: &mut Function) -> bool {
    let assumptions: Vec<_> = function.insts().filter(|&value| matches!(function.op(value), Op::Assume)).collect();
    for &assumption in &assumptions {
        let nothing = function.undef(function.ty(assumption));
        function.replace(assumption, nothing);
    }
    match scope.level {
        _ if assumptions.is_empty() => {}
        0 => function.resolve_aliases(),
        _ => tidy(scope, function),
    }
    false
}
