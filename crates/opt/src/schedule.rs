//! When each function is optimised: it is prepared after its callees, and finished after its callers.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use warpsmith_base::{Result, parallel_map};
use warpsmith_ir::{Context, Function, Module, SecondaryMap, SymbolId};

use crate::calls::Calls;
use crate::driver::{Driver, Options};
use crate::flow::Flow;
use crate::pass::Scope;
use crate::passes::{choose_callees, is_small_leaf};
use crate::pipeline::{finish, prepare};
use crate::references::References;
use crate::symbols::{for_each_reference, for_each_symbol_used, place_in_input, remove_dead_symbols, roots};

/// Starting threads costs more than they save on functions with fewer values than this, together.
const FEWEST_VALUES_FOR_THREADS: usize = 2_000;

pub fn optimize(module: &mut Module, options: &Options) -> Result<()> {
    let references = References::new(module);
    let mut calls = Calls::default();
    prepare_all(module, &references, &mut calls, options)?;
    let roots = roots(module);
    if options.level > 0 {
        calls.expect_callers(module, &references);
        for symbol in choose_callees(module, &references, &roots, options.level) {
            calls.inlined[symbol] = module.bodies[symbol].take();
        }
    }
    finish_all(module, roots, &references, &mut calls, options)?;
    remove_dead_symbols(module);
    Ok(())
}

/// In waves, from the leaves. One thread takes each function straight after its callees, while those are still in the
/// processor's cache, and gets the same result.
fn prepare_all(module: &mut Module, references: &References, calls: &mut Calls, options: &Options) -> Result<()> {
    let mut order = references.order.clone();
    if options.jobs > 1 {
        order.sort_by_key(|&symbol| references.height(symbol));
    }
    for wave in order.chunk_by(|&a, &b| references.height(a) == references.height(b)) {
        let wave: Vec<_> = wave.iter().filter_map(|&symbol| Some((symbol, module.bodies[symbol].take()?))).collect();
        let size: usize = wave.iter().map(|(_, function)| function.values.len()).sum();
        let options = Options { jobs: if size < FEWEST_VALUES_FOR_THREADS { 1 } else { options.jobs }, ..*options };
        for (symbol, body) in run_stage(prepare, wave, &module.context, calls, &options)? {
            calls.note_params(&module.context, symbol, &body);
            let is_inlined = options.level > 0 && is_small_leaf(&module.context, symbol, &body);
            *if is_inlined { &mut calls.inlined[symbol] } else { &mut module.bodies[symbol] } = Some(body);
        }
    }
    // They count as defined only with their bodies in place.
    for (symbol, body) in calls.inlined.iter_mut().filter(|(_, body)| body.is_some()) {
        module.bodies[symbol] = body.take();
    }
    Ok(())
}

/// In waves, from the roots: only what is still named once its callers are finished needs finishing itself.
fn finish_all(
    module: &mut Module,
    mut wanted: Vec<SymbolId>,
    references: &References,
    calls: &mut Calls,
    options: &Options,
) -> Result<()> {
    let mut is_seen = SecondaryMap::<SymbolId, bool>::new();
    // Those that wait for their other callers, the highest first.
    let mut waiting = BinaryHeap::new();
    loop {
        let mut wave = Vec::new();
        while let Some(symbol) = wanted.pop() {
            match std::mem::replace(&mut is_seen[symbol], true) {
                true => {}
                false if module.context.function(symbol).is_none() => {
                    for_each_reference(module, symbol, |target| wanted.push(target));
                }
                false if calls.agreement(symbol).is_some() => waiting.push((references.height(symbol), symbol)),
                false => wave.push(symbol),
            }
        }
        if wave.is_empty() {
            let Some(&(highest, _)) = waiting.peek() else { return Ok(()) };
            while let Some(next) = waiting.peek_mut().filter(|next| next.0 == highest) {
                wave.push(PeekMut::pop(next).1);
            }
        }
        wave.sort_by_key(|&symbol| place_in_input(module, symbol));
        let body_of = |symbol| Some((symbol, module.bodies[symbol].take().or_else(|| calls.inlined[symbol].clone())?));
        let wave = wave.into_iter().filter_map(body_of).collect();
        for (symbol, body) in run_stage(finish, wave, &module.context, calls, options)? {
            for_each_symbol_used(&body, |target| wanted.push(target));
            calls.note_calls(&module.context, &body);
            module.bodies[symbol] = Some(body);
        }
    }
}

pub(crate) fn run_stage(
    stage: fn(&mut Driver),
    functions: Vec<(SymbolId, Function)>,
    context: &Context,
    calls: &Calls,
    options: &Options,
) -> Result<Vec<(SymbolId, Function)>> {
    let results = parallel_map(options.jobs, functions, |(symbol, function)| {
        let Some(info) = context.function(symbol) else { return Ok((symbol, function)) };
        let scope = Scope {
            context,
            symbol,
            info,
            signature: &context.signatures[info.signature],
            calls,
            level: options.level,
            narrows_pointers: options.narrows_pointers,
            notes: options.notes,
            flow: &Flow::default(),
        };
        let mut driver = Driver { scope, options, function, fault: None };
        stage(&mut driver);
        Ok((symbol, driver.finish()?))
    });
    results.into_iter().collect()
}
