//! Refuses more static shared memory or constant memory than ptxas takes.

use warpsmith_base::{Diagnostic, Result, Sources};
use warpsmith_ir::{Context, Space};
use warpsmith_nvptx::space;
use warpsmith_ptx::Gpu;

/// The PTX says which variables each kernel still uses. It is read only where all of them together might be too large.
pub(crate) fn check(context: &Context, ptx: &str) -> Result<()> {
    let variables = |space: Space| {
        let all = context.symbols.iter().filter_map(|(id, symbol)| Some((symbol, context.variable(id)?)));
        all.filter(move |(_, variable)| variable.space == space)
    };
    let may_exceed = |space: Space, limit: u32| {
        let padded = variables(space).map(|(_, variable)| variable.size.saturating_add(variable.align.bytes()));
        padded.fold(0, u64::saturating_add) > limit.into()
    };
    if !may_exceed(space::SHARED, Gpu::DEFAULT_SHARED_BYTES) && !may_exceed(space::CONSTANT, Gpu::CONSTANT_BYTES) {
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
