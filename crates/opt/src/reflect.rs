//! `__nvvm_reflect`, by which library code asks about the compilation that it has been linked into.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Context, Function, Module, Op, Value};

use crate::passes::prune_constant_branches;

#[derive(Clone, Copy, Debug)]
pub struct Reflection {
    /// 800 for sm_80.
    pub arch: u32,
    pub flushes_subnormals: bool,
    pub precise_sqrt: bool,
}

/// The branches that are not taken go at once, at every level, since they may hold code for other GPUs.
pub fn resolve_reflection(module: &mut Module, answers: Reflection) -> Result<()> {
    let context = &module.context;
    let is_reflect = |symbol| {
        matches!(&*context.symbols[symbol].name, "__nvvm_reflect" | "llvm.nvvm.reflect" | "__nvvm_reflect_ocl")
    };
    for function in module.bodies.values_mut().flatten() {
        if !function.symbols().any(|(symbol, _)| is_reflect(symbol)) {
            continue;
        }
        for call in function.insts().filter(|&value| function.callee(value).is_some_and(is_reflect)).collect::<Vec<_>>()
        {
            let faulty = || {
                Diagnostic::at(
                    context.span(function[call].loc),
                    "`__nvvm_reflect` takes one constant string, and gives an integer",
                )
            };
            let answer =
                match question(context, function, call).filter(|_| function.ty(call).is_int()).ok_or_else(faulty)? {
                    b"__CUDA_ARCH" => answers.arch.into(),
                    b"__CUDA_FTZ" => answers.flushes_subnormals.into(),
                    b"__CUDA_PREC_SQRT" => answers.precise_sqrt.into(),
                    _ => 0,
                };
            let answer = function.constant(function.ty(call), answer);
            function.replace(call, answer);
        }
        prune_constant_branches(function);
    }
    Ok(())
}

fn question<'a>(context: &'a Context, function: &Function, call: Value) -> Option<&'a [u8]> {
    let &[_, mut pointer] = function.args(call) else { return None };
    while function.op(pointer) == Op::SpaceCast {
        pointer = function.args(pointer)[0];
    }
    let Op::Symbol(symbol) = function.op(pointer) else { return None };
    context.variable(symbol)?.initializer.as_ref()?.bytes.split(|&byte| byte == 0).next()
}
