//! The passes, in order.

use warpsmith_base::{Result, parallel_map};
use warpsmith_ir::{Module, SecondaryMap};

use crate::driver::{Driver, Options, Scope, Target};
use crate::passes::*;
use crate::symbols::remove_dead_symbols;

fn finish(function: &mut Driver) {
    function.run(&SPLIT_AGGREGATES);
    function.run(&BY_VALUE);
}

pub fn pass_names() -> impl Iterator<Item = &'static str> {
    [&SPLIT_AGGREGATES, &BY_VALUE].into_iter().map(|pass| pass.name)
}

pub fn optimize(module: &mut Module, target: &Target, options: &Options) -> Result<()> {
    remove_dead_symbols(module);
    let (context, callees) = (&module.context, SecondaryMap::new());
    let bodies = module
        .bodies
        .iter_mut()
        .filter_map(|(symbol, body)| Some((symbol, context.function(symbol)?, body.take()?)))
        .collect();
    for done in parallel_map(options.jobs, bodies, |(symbol, info, function)| {
        let scope = Scope {
            context,
            target,
            info,
            signature: &context.signatures[info.signature],
            callees: &callees,
            level: options.level,
        };
        let mut driver = Driver { scope, options, symbol, function, fault: None };
        finish(&mut driver);
        driver.finish().map(|function| (symbol, function))
    }) {
        let (symbol, function) = done?;
        module.bodies[symbol] = Some(function);
    }
    remove_dead_symbols(module);
    Ok(())
}
