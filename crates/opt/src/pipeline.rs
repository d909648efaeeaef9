//! The passes, in order.

use warpsmith_base::{Result, parallel_map};
use warpsmith_ir::{Context, Function, Module, SecondaryMap, SymbolId};

use crate::driver::{Driver, Options};
use crate::flow::Flow;
use crate::pass::{Pass, Scope};
use crate::passes::*;
use crate::symbols::{for_each_reference, for_each_symbol_used, remove_dead_symbols, roots};

/// For the switches that name a pass. `prepare` and `finish` decide the order.
const PASSES: [&Pass; 22] = [
    &INSTRUMENT,
    &SPLIT_AGGREGATES,
    &SROA,
    &UNPIN,
    &INLINE,
    &SIMPLIFY,
    &THREAD,
    &SELECTS,
    &BY_VALUE,
    &UNROLL,
    &ROTATE,
    &SPACES,
    &INDEXED,
    &OFFSETS,
    &LOADS,
    &HOIST,
    &PROMOTE,
    &UNROLL_IN_PART,
    &STRIDES,
    &DIVIDE,
    &VECTORIZE,
    &FUSE,
];

/// Bounds each step that is repeated while it makes progress, so that no input can make the pipeline long.
const MAX_ROUNDS: usize = 8;

/// Runs on every function before inlining, so that the work is done once and not for each inlined copy.
fn prepare(function: &mut Driver) {
    function.run(&INSTRUMENT);
    function.run(&SPLIT_AGGREGATES);
    function.run(&SROA);
}

/// For each function that is left.
fn finish(function: &mut Driver) {
    inline(function);
    settle(function);
    // A call through a pointer may now turn out to be direct. A virtual one needs its object's table found first.
    if function.calls_through_pointer() && function.run(&LOADS) {
        settle(function);
    }
    if inline(function) | function.run(&BY_VALUE) {
        settle(function);
    }
    // Unrolling makes constants of indices, which frees arrays from memory and shows inner loops' counts.
    repeat(|| function.run(&UNROLL) && settle(function));
    function.run(&ROTATE);

    // Addresses take their final form before accesses are compared.
    if function.run(&SPACES) {
        settle(function);
    } else {
        function.run(&SIMPLIFY);
    }
    repeat(|| function.run(&UNROLL_IN_PART) && settle(function));
    if function.run(&INDEXED) {
        settle(function);
    }
    if function.run(&OFFSETS) {
        function.run(&SIMPLIFY);
    }
    if function.run(&LOADS) {
        settle(function);
    }
    function.run(&HOIST);
    if function.run(&PROMOTE) {
        function.run(&SROA);
    }

    // These hide from the other passes what they work on, so they come last.
    if function.run(&STRIDES) | function.run(&DIVIDE) | function.run(&VECTORIZE) {
        function.run(&SIMPLIFY);
    }
    function.run(&FUSE);
}

/// What a callee returned as an aggregate is then built and taken apart in one function.
fn inline(function: &mut Driver) -> bool {
    let changed = function.run(&INLINE);
    if changed {
        function.run(&SPLIT_AGGREGATES);
    }
    changed
}

/// The scalar clean-up, until it finds no more. Always true, to stand in a chain of conditions.
fn settle(function: &mut Driver) -> bool {
    repeat(|| function.run(&UNPIN) | function.run(&SROA));
    repeat(|| {
        function.run(&SIMPLIFY)
            | function.run(&SELECTS)
            | function.run(&THREAD)
            | function.run(&UNPIN)
            | function.run(&SROA)
    });
    true
}

fn repeat(mut step: impl FnMut() -> bool) {
    for _ in 0..MAX_ROUNDS {
        if !step() {
            break;
        }
    }
}

pub fn pass_names() -> impl Iterator<Item = &'static str> {
    PASSES.into_iter().map(|pass| pass.name)
}

pub fn optimize(module: &mut Module, options: &Options) -> Result<()> {
    remove_dead_symbols(module);
    let mut callees = SecondaryMap::new();
    let all = module.bodies.iter_mut().filter_map(|(symbol, body)| Some((symbol, body.take()?))).collect();
    for (symbol, body) in run_stage(prepare, all, &module.context, &callees, options)? {
        module.bodies[symbol] = Some(body);
    }

    // In waves, from the roots: only what is still named once its callers are finished needs finishing itself.
    let mut wanted = roots(module);
    for symbol in if options.level > 0 { choose_callees(module, options.level) } else { Vec::new() } {
        callees[symbol] = module.bodies[symbol].take();
    }
    let mut is_seen = SecondaryMap::<SymbolId, bool>::new();
    while !wanted.is_empty() {
        let mut wave = Vec::new();
        while let Some(symbol) = wanted.pop() {
            if !std::mem::replace(&mut is_seen[symbol], true) {
                wave.extend(
                    module.bodies[symbol].take().or_else(|| callees[symbol].clone()).map(|body| (symbol, body)),
                );
                for_each_reference(module, symbol, |target| wanted.push(target));
            }
        }
        for (symbol, body) in run_stage(finish, wave, &module.context, &callees, options)? {
            for_each_symbol_used(&body, |target| wanted.push(target));
            module.bodies[symbol] = Some(body);
        }
    }
    remove_dead_symbols(module);
    Ok(())
}

fn run_stage(
    stage: fn(&mut Driver),
    functions: Vec<(SymbolId, Function)>,
    context: &Context,
    callees: &SecondaryMap<SymbolId, Option<Function>>,
    options: &Options,
) -> Result<Vec<(SymbolId, Function)>> {
    let results = parallel_map(options.jobs, functions, |(symbol, function)| {
        let Some(info) = context.function(symbol) else { return Ok((symbol, function)) };
        let scope = Scope {
            context,
            info,
            signature: &context.signatures[info.signature],
            callees,
            level: options.level,
            narrows_pointers: options.narrows_pointers,
            notes: options.notes,
            flow: &Flow::default(),
        };
        let mut driver = Driver { scope, options, symbol, function, fault: None };
        stage(&mut driver);
        Ok((symbol, driver.finish()?))
    });
    results.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use warpsmith_ir::{FunctionInfo, HOST, Linkage, Signature, Symbol, SymbolKind};

    use super::*;

    /// In each pair, every run of the first pass comes before any run of the second.
    const ORDER: [(&Pass, &Pass, &str); 11] = [
        (&INSTRUMENT, &SPLIT_AGGREGATES, "a lifetime marker knows its place by the instruction before it"),
        (&SPLIT_AGGREGATES, &SROA, "a slice of a slot is a scalar or a vector"),
        (&INLINE, &BY_VALUE, "a call that is still there makes a parameter's address get away"),
        (&BY_VALUE, &SPACES, "a parameter's copy is in local memory"),
        (&ROTATE, &HOIST, "only a loop that tests at the bottom is sure to run its loads"),
        (&SPACES, &OFFSETS, "a constant cannot be pulled out through a cast"),
        (&UNROLL_IN_PART, &OFFSETS, "the copies of a body have addresses that differ by constants"),
        (&OFFSETS, &VECTORIZE, "neighbours are found by their common base"),
        (&HOIST, &PROMOTE, "a loop needs a block before it, and its addresses outside it"),
        (&LOADS, &VECTORIZE, "a load is forwarded only from an access of its own size"),
        (&SIMPLIFY, &FUSE, "no rule looks inside a fused operation"),
    ];

    const OPTIONS: Options = Options {
        level: 3,
        jobs: 1,
        disabled: &[],
        narrows_pointers: true,
        notes: None,
        verify_each: true,
        observer: None,
        times: None,
        limit: None,
    };

    /// The module's one function is empty, so no pass changes anything.
    fn idle_module() -> (Module, SymbolId) {
        let mut module = Module::new(&HOST);
        let kind = SymbolKind::Function(FunctionInfo::new(module.context.signature(&Signature::default())));
        let symbol =
            Symbol { name: "f".into(), linkage: Linkage::External, retained: false, span: Default::default(), kind };
        let symbol = module.context.symbols.push(symbol);
        module.bodies[symbol] = Some(Function::new([]));
        (module, symbol)
    }

    fn runs() -> Vec<String> {
        let runs = Mutex::new(Vec::new());
        let note = |pass: &str, _: &Context, _: SymbolId, _: &Function| runs.lock().unwrap().push(pass.to_owned());
        optimize(&mut idle_module().0, &Options { observer: Some(&note), ..OPTIONS }).unwrap();
        runs.into_inner().unwrap()
    }

    #[test]
    fn a_crash_names_its_pass_and_function() {
        let stage = |function: &mut Driver| {
            function.run(&Pass { name: "broken", level: 1, run: |_, _| panic!("as planned") });
            finish(function);
        };
        let (module, symbol) = idle_module();
        let functions = vec![(symbol, Function::new([]))];
        let fault = run_stage(stage, functions, &module.context, &SecondaryMap::new(), &OPTIONS).err().unwrap();
        assert_eq!(fault.message(), "the pass `broken` crashed on `f`");
        assert_eq!(fault.kind(), warpsmith_base::DiagnosticKind::Internal);
        assert_eq!(fault.help(), ["this is a fault in warpsmith; `--disable-pass broken` works round it"]);
    }

    #[test]
    fn passes_run_in_the_order_that_they_need() {
        let runs = runs();
        for (earlier, later, reason) in ORDER {
            let last = runs.iter().rposition(|name| name == earlier.name).unwrap();
            let first = runs.iter().position(|name| name == later.name).unwrap();
            assert!(last < first, "`{}` must come before `{}`: {reason}", earlier.name, later.name);
        }
    }

    #[test]
    fn the_listed_passes_are_those_that_run() {
        let mut ran = runs();
        let mut listed = Vec::from_iter(pass_names());
        ran.sort();
        ran.dedup();
        listed.sort();
        assert_eq!(ran, listed);
    }
}
