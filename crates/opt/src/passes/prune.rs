//! The least that takes out branches on constants: folding, and nothing else.

use warpsmith_ir::{Cfg, Function, Op};

use crate::fold;

pub fn prune_constant_branches(function: &mut Function) {
    for block in Cfg::new(function).order {
        for position in 0..function[block].insts.len() {
            let value = function[block].insts[position];
            function.resolve_args(value);
            let (inst, args) = (function[value], function.copy_args(value));
            if let Some(folded) = Some(inst.op)
                .filter(|&op| op != Op::Alias)
                .and_then(|op| fold(function, op, inst.ty, &args, inst.flags))
            {
                function.replace(value, folded);
            }
        }
        function.resolve_exit(block);
        let decided = function[block].exit.value.and_then(|value| function.bits(value));
        decided.into_iter().for_each(|bits| function[block].exit.decide(bits));
    }
    function.resolve_aliases();
}
