//! Symbols that are other names for an address.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Block, Build, Builder, Context, Function, Loc, Module, SecondaryMap, SymbolId, SymbolKind};

/// For each alias, the variable or function that it lies in, and how many bytes in.
type Targets = SecondaryMap<SymbolId, Option<(SymbolId, i64)>>;

/// Points every use of an alias at what it stands for.
pub fn resolve_symbol_aliases(module: &mut Module) -> Result<()> {
    let targets = final_targets(&module.context)?;
    if targets.values().all(Option::is_none) {
        return Ok(());
    }
    for (symbol, data) in module.context.symbols.iter_mut() {
        match &mut data.kind {
            SymbolKind::Variable(variable) => {
                for relocation in variable.initializer.iter_mut().flat_map(|initializer| &mut initializer.relocations) {
                    let (target, offset) = targets[relocation.symbol].unwrap_or((relocation.symbol, 0));
                    (relocation.symbol, relocation.addend) = (target, relocation.addend.wrapping_add(offset));
                }
            }
            SymbolKind::Alias(target, offset) => (*target, *offset) = targets[symbol].unwrap_or((*target, *offset)),
            SymbolKind::Function(_) => {}
        }
    }
    module.bodies.values_mut().flatten().for_each(|function| resolve_in(&mut module.context, function, &targets));
    Ok(())
}

/// Walks each chain of aliases once.
fn final_targets(context: &Context) -> Result<Targets> {
    let mut targets = Targets::new();
    let mut chain = Vec::new();
    for (mut end, data) in &context.symbols {
        while let (None, &SymbolKind::Alias(next, step)) = (targets[end], &context.symbols[end].kind) {
            if chain.len() == context.symbols.len() {
                return Err(Diagnostic::at(data.span, format!("the alias `{}` stands for itself", data.name)));
            }
            chain.push((end, step));
            end = next;
        }
        let (target, mut offset) = targets[end].unwrap_or((end, 0));
        for (alias, step) in chain.drain(..).rev() {
            offset = offset.wrapping_add(step);
            targets[alias] = Some((target, offset));
        }
    }
    Ok(targets)
}

fn resolve_in(context: &mut Context, function: &mut Function, targets: &Targets) {
    let mut uses: Vec<_> = function.symbols().filter_map(|(symbol, value)| Some((value, targets[symbol]?))).collect();
    uses.sort_unstable();
    let rest = std::mem::take(&mut function[Block::ENTRY].insts);
    let mut builder = Builder { context, function, block: Block::ENTRY, loc: Loc::NONE };
    for (value, (target, offset)) in uses {
        let base = builder.function.symbol(target, builder.ty(value));
        let address = builder.offset(base, offset);
        builder.function.replace(value, address);
    }
    function[Block::ENTRY].insts.extend(rest);
    function.resolve_aliases();
}
