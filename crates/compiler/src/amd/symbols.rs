//! The symbols of a code object to which nothing more will be linked.

use warpsmith_base::{Diagnostic, Result, demangle};
use warpsmith_ir::{Align, Cfg, Linkage, MemoryKind, Module, Op, SymbolId, SymbolKind};

/// A weak definition is final, and goes if it is unused. A weak reference that nothing defines is null.
/// The runtime can name no function but a kernel, so where there are kernels the others go too if they are unused.
pub(super) fn settle_weak(module: &mut Module) {
    if module.definitions().any(|(_, info, _)| info.is_kernel) {
        crate::whole_program::hide_functions(module);
    }
    let is_weak = |symbol: SymbolId| {
        matches!(module.context.symbols[symbol].linkage, Linkage::Weak | Linkage::WeakEquivalent | Linkage::Duplicated)
    };
    let weak = module.context.symbols.keys().filter(|&symbol| is_weak(symbol));
    let (defined, null): (Vec<_>, Vec<_>) = weak.partition(|&symbol| module.is_defined(symbol));
    for symbol in defined {
        let data = &mut module.context.symbols[symbol];
        data.linkage = match &data.kind {
            SymbolKind::Function(info) if !info.is_kernel && !data.retained => Linkage::Internal,
            _ => Linkage::Duplicated,
        };
    }
    if null.is_empty() {
        return;
    }
    let is_null = |symbol: SymbolId| null.binary_search(&symbol).is_ok();
    for function in module.bodies.values_mut().flatten() {
        let uses: Vec<_> = function.symbols().filter(|&(symbol, _)| is_null(symbol)).collect();
        for &(_, address) in &uses {
            let zero = function.constant(function.ty(address), 0);
            function.replace(address, zero);
        }
        if !uses.is_empty() {
            function.resolve_aliases();
        }
    }
    for data in module.context.symbols.values_mut() {
        let SymbolKind::Variable(variable) = &mut data.kind else { continue };
        variable.initializer.iter_mut().for_each(|it| it.relocations.retain(|relocation| !is_null(relocation.symbol)));
    }
}

/// The loader can supply a variable, but no function.
pub(super) fn refuse_undefined(module: &Module) -> Result<()> {
    let context = &module.context;
    let is_undefined = |symbol: SymbolId| context.function(symbol).is_some() && !module.is_defined(symbol);
    let fault = |symbol: SymbolId| {
        if &*context.symbols[symbol].name == "printf" && context.opencl_version.is_some() {
            return Diagnostic::new("OpenCL's `printf` is not supported").with_help("write the values to a buffer");
        }
        Diagnostic::new(format!("`{}` is used, but nothing defines it", demangle(&context.symbols[symbol].name)))
            .with_help(
                "give the file that defines it as a further input or with `--link`, or use `--emit obj` and link later",
            )
    };
    for (_, _, function) in
        module.definitions().filter(|(.., body)| body.symbols().any(|(named, _)| is_undefined(named)))
    {
        for value in Cfg::new(function).order.into_iter().flat_map(|block| &function[block].insts) {
            for &arg in function.args(*value) {
                if let Op::Symbol(symbol) = function.op(arg)
                    && is_undefined(symbol)
                {
                    return Err(fault(symbol).or_at(context.span(function[*value].loc)));
                }
            }
        }
    }
    let mut used = Vec::new();
    context.symbols.keys().for_each(|user| warpsmith_opt::for_each_reference(module, user, |named| used.push(named)));
    used.into_iter()
        .find(|&symbol| is_undefined(symbol))
        .map_or(Ok(()), |symbol| Err(fault(symbol).or_at(context.symbols[symbol].span)))
}

/// A wide access to LDS needs an alignment of its own size. No variable gets more than its size is a multiple of, so
/// that none needs more room.
pub(super) fn align_lds(module: &mut Module) {
    let target = module.context.target();
    for data in module.context.symbols.values_mut() {
        if let SymbolKind::Variable(variable) = &mut data.kind
            && target.kind(variable.space) == MemoryKind::Shared
        {
            variable.align = variable.align.max(Align::of(target.widest_access).at(variable.size));
        }
    }
}
