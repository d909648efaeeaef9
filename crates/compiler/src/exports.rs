//! What the IR can say of symbols and the back ends cannot: an alias of a kernel or a variable, and a call of a kernel.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{FunctionInfo, LaunchBounds, Linkage, Module, Symbol, SymbolId, SymbolKind, Type, Value};

/// Uses of aliases must have been resolved. An exported one takes the place of a private target, or else becomes a copy
/// of its function. `.alias` serves a device function that is not weak.
pub(crate) fn define_aliases(module: &mut Module) {
    for alias in module.context.symbols.keys() {
        let symbols = &module.context.symbols;
        let SymbolKind::Alias(target, 0) = symbols[alias].kind else { continue };
        let info = module.context.function(target);
        let is_plain = |symbol: SymbolId| matches!(symbols[symbol].linkage, Linkage::External | Linkage::Internal);
        let has_directive = info.is_some_and(|info| !info.is_kernel) && is_plain(alias) && is_plain(target);
        if has_directive || symbols[alias].linkage == Linkage::Internal || !module.is_defined(target) {
            continue;
        }
        let is_function = info.is_some();
        let symbols = &mut module.context.symbols;
        if symbols[target].linkage == Linkage::Internal {
            let [exported, private] = [alias, target].map(|symbol| symbols[symbol].clone());
            symbols[target] = Symbol { name: exported.name, linkage: exported.linkage, ..private };
            symbols[alias] = Symbol { name: private.name, linkage: Linkage::Internal, retained: false, ..exported };
        } else if is_function {
            symbols[alias].kind = symbols[target].kind.clone();
            symbols[alias].span = symbols[target].span;
            module.bodies[alias] = module.bodies[target].clone();
        }
    }
}

/// Each kernel that is called gets a device function with the same body, which the calls go to.
pub(crate) fn separate_called_kernels(module: &mut Module) {
    let is_kernel =
        |symbol| module.is_defined(symbol) && module.context.function(symbol).is_some_and(|info| info.is_kernel);
    let mut calls: Vec<(SymbolId, Value, SymbolId)> = Vec::new();
    for (caller, _, body) in module.definitions().filter(|(.., body)| body.symbols().any(|(named, _)| is_kernel(named)))
    {
        let callees = body.insts().filter_map(|call| Some((caller, call, body.callee(call)?)));
        calls.extend(callees.filter(|&(.., callee)| is_kernel(callee)));
    }
    if calls.is_empty() {
        return;
    }
    let mut names = module.context.symbols.values().map(|symbol| symbol.name.clone()).collect();
    let mut functions = FxHashMap::default();
    for (caller, call, kernel) in calls {
        let function = *functions.entry(kernel).or_insert_with(|| declare_as_function(module, kernel, &mut names));
        let Some(body) = &mut module.bodies[caller] else { continue };
        body.args_mut(call)[0] = body.symbol(function, body.ty(body.args(call)[0]));
    }
    // Last, so that the copies have their own calls redirected too.
    for (kernel, function) in functions {
        module.bodies[function] = module.bodies[kernel].clone();
    }
}

fn declare_as_function(module: &mut Module, kernel: SymbolId, taken: &mut FxHashSet<Box<str>>) -> SymbolId {
    let context = &mut module.context;
    let mut symbol = Symbol { linkage: Linkage::Internal, retained: false, ..context.symbols[kernel].clone() };
    while !taken.insert(symbol.name.clone()) {
        symbol.name = format!("{}_body", symbol.name).into();
    }
    if let SymbolKind::Function(info) = &mut symbol.kind {
        let mut signature = context.signatures[info.signature].clone();
        // What a kernel reads in place is a plain pointer to a function.
        signature.params.iter_mut().for_each(|param| _ = param.by_value.take_if(|_| param.ty != Type::PTR));
        let copies = signature.params.iter_mut().filter_map(|param| param.by_value.as_mut());
        copies.for_each(|by_value| by_value.grid_constant = false);
        let signature = context.signature(&signature);
        *info = FunctionInfo { signature, is_kernel: false, bounds: LaunchBounds::default(), source: None, ..*info };
    }
    context.symbols.push(symbol)
}
