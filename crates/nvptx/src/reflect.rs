//! `__nvvm_reflect`, by which library code asks about the compilation that it has been linked into.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Context, Function, Module, Op, SymbolId, Value};
use warpsmith_opt::prune_constant_branches;

#[derive(Clone, Copy, Debug)]
pub struct Reflection {
    /// 800 for sm_80.
    pub arch: u32,
    pub flushes_subnormals: bool,
    pub precise_sqrt: bool,
}

impl Reflection {
    fn answer(self, question: &[u8]) -> u64 {
        match question {
            b"__CUDA_ARCH" => self.arch.into(),
            b"__CUDA_FTZ" => self.flushes_subnormals.into(),
            b"__CUDA_PREC_SQRT" => self.precise_sqrt.into(),
            _ => 0,
        }
    }
}

/// The branches that are not taken go at once, at every level, since they may hold code for other GPUs.
pub fn resolve_reflection(module: &mut Module, answers: Reflection) -> Result<()> {
    let context = &module.context;
    let has_name = |symbol: &SymbolId| context.target().link_time_functions.contains(&&*context.symbols[*symbol].name);
    let reflects: Vec<SymbolId> = context.symbols.keys().filter(has_name).collect();
    let is_reflect = |symbol| reflects.contains(&symbol);
    for function in module.bodies.values_mut().flatten().take_while(|_| !reflects.is_empty()) {
        if !function.symbols().any(|(symbol, _)| is_reflect(symbol)) {
            continue;
        }
        let calls: Vec<_> = function.insts().filter(|&value| function.callee(value).is_some_and(is_reflect)).collect();
        for call in calls {
            let Some(question) = question(context, function, call).filter(|_| function.ty(call).is_int()) else {
                let why = "`__nvvm_reflect` takes one constant string, and gives an integer";
                return Err(Diagnostic::at(context.span(function[call].loc), why));
            };
            let answer = function.constant(function.ty(call), answers.answer(question));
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
