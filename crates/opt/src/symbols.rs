//! Which symbols refer to which, and which are needed.

use rustc_hash::FxHashSet;
use warpsmith_ir::{Block, Cfg, Function, Linkage, Module, Op, PrimaryMap, SecondaryMap, SymbolId, SymbolKind};

/// Visits each symbol that a reachable instruction names, once for each mention.
pub fn for_each_symbol_used(function: &Function, mut visit: impl FnMut(SymbolId)) {
    if function.symbols().next().is_none() {
        return;
    }
    let visit_block = |block: Block| {
        function.operands(block).for_each(|value| {
            if let Op::Symbol(symbol) = function.op(value) {
                visit(symbol);
            }
        });
    };
    match function.blocks.len() {
        1 => function.blocks.keys().for_each(visit_block),
        _ => Cfg::new(function).order.into_iter().for_each(visit_block),
    }
}

pub fn for_each_reference(module: &Module, symbol: SymbolId, mut visit: impl FnMut(SymbolId)) {
    match &module.context.symbols[symbol].kind {
        SymbolKind::Function(_) => module.bodies[symbol].iter().for_each(|body| for_each_symbol_used(body, &mut visit)),
        SymbolKind::Variable(variable) => {
            let relocations = variable.initializer.iter().flat_map(|initializer| &initializer.relocations);
            relocations.for_each(|relocation| visit(relocation.symbol));
        }
        SymbolKind::Alias(target, _) => visit(*target),
    }
}

/// Whether something outside the module may use it. The host finds a kernel by name, whatever its linkage.
pub fn is_root(module: &Module, symbol: SymbolId) -> bool {
    let data = &module.context.symbols[symbol];
    let is_kernel = module.context.function(symbol).is_some_and(|info| info.is_kernel);
    module.is_defined(symbol)
        && (data.retained || is_kernel || !matches!(data.linkage, Linkage::Internal | Linkage::Duplicated))
}

/// What is needed whatever any function does. Assembly names variables in its text, where no operand shows it.
pub fn roots(module: &Module) -> Vec<SymbolId> {
    let context = &module.context;
    let (mut roots, others): (Vec<_>, Vec<_>) = context.symbols.keys().partition(|&symbol| is_root(module, symbol));
    let mut variables = others.into_iter().filter(|&symbol| context.variable(symbol).is_some()).peekable();
    if variables.peek().is_some() {
        let texts = context.asms.values().map(|asm| &*asm.template).chain([&*context.module_asm]);
        let words: FxHashSet<&str> =
            texts.flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')).collect();
        roots.extend(variables.filter(|&symbol| words.contains(&*context.symbols[symbol].name)));
    }
    roots
}

/// The roots, and all that they lead to.
fn live_symbols(module: &Module) -> SecondaryMap<SymbolId, bool> {
    let mut is_live = SecondaryMap::<SymbolId, bool>::new();
    let mut stack = roots(module);
    while let Some(symbol) = stack.pop() {
        if !std::mem::replace(&mut is_live[symbol], true) {
            for_each_reference(module, symbol, |target| stack.push(target));
        }
    }
    is_live
}

/// Variables come first.
pub fn place_in_input(module: &Module, symbol: SymbolId) -> impl Ord + use<'_> {
    let data = &module.context.symbols[symbol];
    (module.context.function(symbol).is_some(), data.span.start, &data.name)
}

/// Drops all that is not live, and puts the rest in the order of the input, which no longer depends on its format.
pub fn remove_dead_symbols(module: &mut Module) {
    let is_live = live_symbols(module);
    let mut kept: Vec<_> = module.context.symbols.keys().filter(|&symbol| is_live[symbol]).collect();
    kept.sort_by_key(|&symbol| place_in_input(module, symbol));
    let mut renamed = SecondaryMap::<SymbolId, Option<SymbolId>>::new();
    let old_symbols = std::mem::take(&mut module.context.symbols);
    let mut old_bodies = std::mem::take(&mut module.bodies);
    let mut old_symbols: PrimaryMap<SymbolId, _> = old_symbols.into_iter().map(|(_, symbol)| Some(symbol)).collect();
    for old in kept {
        let Some(symbol) = old_symbols[old].take() else { continue };
        let new = module.context.symbols.push(symbol);
        (renamed[old], module.bodies[new]) = (Some(new), old_bodies[old].take());
    }
    for symbol in module.context.symbols.values_mut() {
        symbol.kind.map_references(|target| renamed[target].unwrap_or(target));
    }
    module.bodies.values_mut().flatten().for_each(|body| body.rename_symbols(|symbol| renamed[symbol]));
}
