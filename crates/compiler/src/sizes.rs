//! Refuses more static shared memory or constant memory than ptxas takes.

use warpsmith_base::{Diagnostic, Result, Sources};
use warpsmith_ir::{EntitySet, Module, Space, SymbolId};
use warpsmith_nvptx::space;
use warpsmith_ptx::Gpu;

/// The PTX says which variables each kernel still uses. To read it takes as long as to compile, so that is done only where
/// they might be too large.
pub(crate) fn check(module: &Module, ptx: &str) -> Result<()> {
    let context = &module.context;
    let variables = |space: Space| {
        let all = context.symbols.iter().filter_map(|(id, symbol)| Some((symbol, context.variable(id)?)));
        all.filter(move |(_, variable)| variable.space == space)
    };
    let may_exceed = |space: Space, limit: u32| {
        let padded = variables(space).map(|(_, variable)| variable.size.saturating_add(variable.align.bytes()));
        padded.fold(0, u64::saturating_add) > limit.into()
    };
    let shared_may_exceed = may_exceed(space::SHARED, Gpu::DEFAULT_SHARED_BYTES)
        && most_shared_bytes(module) > Gpu::DEFAULT_SHARED_BYTES.into();
    if !shared_may_exceed && !may_exceed(space::CONSTANT, Gpu::CONSTANT_BYTES) {
        return Ok(());
    }
    let mut sources = Sources::default();
    // Inline PTX that we cannot read is for ptxas to judge.
    let Ok(module) = sources.add("", ptx).and_then(warpsmith_ptx::parse) else { return Ok(()) };
    let blame_largest = |fault: Diagnostic, space: Space| {
        let refusal = fault.help().iter().fold(Diagnostic::new(fault.message()), Diagnostic::with_help);
        match variables(space).max_by_key(|(_, variable)| variable.size) {
            Some((symbol, _)) => refusal.or_at(symbol.span),
            None => refusal,
        }
    };
    module.check_constants().map_err(|fault| blame_largest(fault, space::CONSTANT))?;
    module.check_shared_memory().map_err(|fault| blame_largest(fault, space::SHARED))
}

/// A bound for any one kernel: what it names itself, and all that it may reach in another way.
fn most_shared_bytes(module: &Module) -> u64 {
    let context = &module.context;
    let padded = |symbol: SymbolId| {
        let shared = context.variable(symbol).filter(|variable| variable.space == space::SHARED);
        shared.map_or(0, |variable| variable.size.saturating_add(variable.align.bytes()))
    };
    let mut in_kernels = EntitySet::new();
    let mut elsewhere = EntitySet::new();
    let mut most = 0;
    for (_, info, body) in module.definitions() {
        let named = || body.symbols().map(|(symbol, _)| symbol);
        if info.is_kernel { &mut in_kernels } else { &mut elsewhere }.extend(named());
        most = most.max(named().map(padded).fold(0, u64::saturating_add));
    }
    let others = context.symbols.keys().filter(|&symbol| elsewhere.contains(symbol) || !in_kernels.contains(symbol));
    others.map(padded).fold(most, u64::saturating_add)
}
