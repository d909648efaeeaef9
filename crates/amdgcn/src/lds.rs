//! Where each variable lies in a workgroup's LDS.
//!
//! What functions other than kernels name comes first, and lies alike for all kernels that call them. A kernel's own
//! variables follow, and then the dynamic part, which all variables of no size start at.

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Context, Function, MemoryKind, Module, Op, SymbolId, Variable};

use crate::Processor;

#[derive(Default)]
pub struct Lds {
    common: FxHashMap<SymbolId, u32>,
    /// By kernel and variable.
    own: FxHashMap<(SymbolId, SymbolId), u32>,
    sizes: FxHashMap<SymbolId, u32>,
}

/// The most aligned come first, so that little is lost between them.
pub fn variables_of<'a>(context: &'a Context, function: &Function) -> Vec<(SymbolId, &'a Variable)> {
    let in_lds = |symbol| {
        context.variable(symbol).filter(|variable| context.target().kind(variable.space) == MemoryKind::Shared)
    };
    if function.symbols().all(|(symbol, _)| in_lds(symbol).is_none()) {
        return Vec::new();
    }
    let operands = function.blocks.keys().flat_map(|block| function.operands(block));
    let named = operands.filter_map(|value| {
        if let Op::Symbol(symbol) = function.op(value) { Some((symbol, in_lds(symbol)?)) } else { None }
    });
    sorted(named.collect())
}

fn sorted(mut variables: Vec<(SymbolId, &Variable)>) -> Vec<(SymbolId, &Variable)> {
    variables.sort_by_key(|(symbol, variable)| (std::cmp::Reverse(variable.align), *symbol));
    variables.dedup_by_key(|(symbol, _)| *symbol);
    variables
}

/// Gives the end.
fn lay_out(variables: &[(SymbolId, &Variable)], start: u64, mut place: impl FnMut(SymbolId, u32)) -> u64 {
    variables.iter().filter(|(_, variable)| variable.size > 0).fold(start, |end, (symbol, variable)| {
        let offset = end.next_multiple_of(variable.align.bytes());
        place(*symbol, offset as u32);
        offset + variable.size
    })
}

fn dynamic<'a>(variables: &'a [(SymbolId, &Variable)]) -> impl Iterator<Item = (SymbolId, u64)> + 'a {
    variables
        .iter()
        .filter(|(_, variable)| variable.size == 0)
        .map(|(symbol, variable)| (*symbol, variable.align.bytes()))
}

impl Lds {
    pub fn new(module: &Module, processor: &Processor, needs_common: impl Fn(SymbolId) -> bool) -> Result<Lds> {
        let context = &module.context;
        let mut lds = Lds::default();
        let functions = module.definitions().filter(|(_, info, _)| !info.is_kernel);
        let common = sorted(functions.flat_map(|(_, _, function)| variables_of(context, function)).collect());
        let common_end = lay_out(&common, 0, |symbol, offset| _ = lds.common.insert(symbol, offset));
        let mut kernels = Vec::new();
        for (kernel, _, function) in module.definitions().filter(|(_, info, _)| info.is_kernel) {
            let mut own = variables_of(context, function);
            let initialized = own.iter().chain(&common).find(|(_, variable)| {
                variable
                    .initializer
                    .as_ref()
                    .is_some_and(|it| it.bytes.iter().any(|byte| *byte != 0) || !it.relocations.is_empty())
            });
            if let Some((symbol, _)) = initialized {
                return Err(Diagnostic::at(
                    context.symbols[*symbol].span,
                    "a variable in LDS cannot have an initial value",
                ));
            }
            own.retain(|(symbol, _)| !needs_common(kernel) || !lds.common.contains_key(symbol));
            let end = lay_out(&own, if needs_common(kernel) { common_end } else { 0 }, |symbol, offset| {
                _ = lds.own.insert((kernel, symbol), offset)
            });
            kernels.push((kernel, dynamic(&own).fold(end, |end, (_, align)| end.next_multiple_of(align)), own));
        }
        // A function cannot tell which kernel runs it, so the dynamic part starts at one place for all of them.
        let farthest = kernels
            .iter()
            .filter(|(kernel, ..)| needs_common(*kernel))
            .map(|(_, end, _)| *end)
            .max()
            .unwrap_or(common_end);
        let common_dynamic =
            dynamic(&common).map(|(_, align)| align).max().map(|align| farthest.next_multiple_of(align.max(16)));
        lds.common.extend(dynamic(&common).map(|(symbol, _)| (symbol, common_dynamic.unwrap_or(0) as u32)));
        for (kernel, end, own) in kernels {
            let end = common_dynamic.filter(|_| needs_common(kernel)).unwrap_or(end);
            if end > processor.lds_bytes() {
                let why = format!(
                    "this kernel needs {end} bytes of LDS, and {} has {}",
                    processor.target.processor,
                    processor.lds_bytes()
                );
                return Err(Diagnostic::at(context.symbols[kernel].span, why));
            }
            lds.own.extend(dynamic(&own).map(|(symbol, _)| ((kernel, symbol), end as u32)));
            lds.sizes.insert(kernel, end as u32);
        }
        Ok(lds)
    }

    /// `None` unless the variable is in LDS.
    pub fn offset(&self, function: SymbolId, variable: SymbolId) -> Option<u32> {
        self.own.get(&(function, variable)).or(self.common.get(&variable)).copied()
    }

    pub fn bytes(&self, kernel: SymbolId) -> u32 {
        self.sizes.get(&kernel).copied().unwrap_or(0)
    }
}
