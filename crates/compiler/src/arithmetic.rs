//! Applying rules for a whole compilation to its instructions.

use warpsmith_ir::{Effects, Flags, Module, Op, Type};

use crate::Arithmetic;

pub(crate) fn impose(module: &mut Module, rules: Arithmetic) {
    if let Arithmetic { contract: None, precise_division: None, precise_sqrt: None } = rules {
        return;
    }
    for (symbol, function) in module.bodies.iter_mut().filter_map(|(symbol, body)| Some((symbol, body.as_mut()?))) {
        let flushes = module.context.function(symbol).is_some_and(|info| info.flushes_subnormals);
        // Unlike `div.approx`, these hold over the whole range.
        let fast_division = if flushes { "llvm.nvvm.div.full.ftz" } else { "llvm.nvvm.div.full" };
        for inst in function.values.values_mut() {
            match (inst.op, inst.ty) {
                (Op::Fadd | Op::Fsub | Op::Fmul, _) if let Some(is_allowed) = rules.contract => {
                    inst.flags.set(Flags::CONTRACT, is_allowed);
                }
                (Op::Fdiv, _) if rules.precise_division == Some(true) => {
                    inst.flags -= Flags::APPROXIMATE | Flags::RECIPROCAL;
                }
                (Op::Sqrt, _) if rules.precise_sqrt == Some(true) => inst.flags -= Flags::APPROXIMATE,
                (Op::Fdiv, Type::F32) if rules.precise_division == Some(false) => {
                    inst.op = Op::Intrinsic(module.context.intrinsic(fast_division, None), Effects::empty());
                    inst.flags = Flags::empty();
                }
                _ => {}
            }
        }
    }
}
