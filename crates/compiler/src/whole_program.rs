//! Device code to which nothing more will be linked.

use warpsmith_base::{Diagnostic, Result, demangle};
use warpsmith_ir::{Linkage, Module};
use warpsmith_ptx::SUPPLIED_BY_DRIVER;

use crate::libraries::is_answered_by_compiler;

/// The host can name only kernels and variables.
pub(crate) fn hide_functions(module: &mut Module) {
    let functions = module.definitions().filter(|(_, info, _)| !info.is_kernel);
    for symbol in functions.map(|(symbol, ..)| symbol).collect::<Vec<_>>() {
        module.context.symbols[symbol].linkage = Linkage::Internal;
    }
    // With this list clang keeps other modules' symbols alive until the link.
    let lists = module.context.symbols.values_mut().filter(|data| data.name.starts_with("__clang_gpu_used_external"));
    lists.for_each(|list| list.retained = false);
}

pub(crate) fn refuse_undefined(module: &mut Module) -> Result<()> {
    warpsmith_opt::remove_dead_symbols(module);
    let context = &module.context;
    let is_undefined = |symbol| {
        // What the launch sizes is declared as `extern __shared__`.
        let is_shared =
            context.variable(symbol).is_some_and(|variable| variable.space == warpsmith_intrinsics::space::SHARED);
        let is_supplied = is_shared || SUPPLIED_BY_DRIVER.contains(&&*context.symbols[symbol].name);
        !is_supplied && !module.is_defined(symbol) && !is_answered_by_compiler(module, symbol)
    };
    let Some((_, missing)) = context.symbols.iter().find(|&(symbol, _)| is_undefined(symbol)) else { return Ok(()) };
    let fault = Diagnostic::new(format!("device code uses `{}`, which nothing defines", demangle(&missing.name)));
    Err(fault.with_help(match missing.name.trim_start_matches('_').starts_with("cuda") {
        true => "there is no runtime on the device, so a kernel cannot call the runtime API or launch another",
        false => "if another file defines it, compile both with `-rdc=true`, and link them together",
    }))
}
