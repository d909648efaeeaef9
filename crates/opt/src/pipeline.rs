//! The passes, in order.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use warpsmith_base::{Result, parallel_map};
use warpsmith_ir::{Context, Function, Module, SecondaryMap, SymbolId};

use crate::calls::Calls;
use crate::driver::{Driver, Options};
use crate::flow::Flow;
use crate::pass::{Pass, Scope};
use crate::passes::*;
use crate::references::References;
use crate::symbols::{for_each_reference, for_each_symbol_used, place_in_input, remove_dead_symbols, roots};

/// For the switches that name a pass. `prepare` and `finish` decide the order.
const PASSES: [&Pass; 31] = [
    &INSTRUMENT,
    &LIFETIMES,
    &INLINE,
    &DEAD_ARGUMENTS,
    &SPLIT_AGGREGATES,
    &SROA,
    &TAIL_CALLS,
    &SPECIALIZE,
    &UNPIN,
    &SIMPLIFY,
    &THREAD,
    &SELECTS,
    &BY_VALUE,
    &UNROLL,
    &ROTATE,
    &SPACES,
    &INDEXED,
    &OFFSETS,
    &REGROUP,
    &FORGET_ASSUMPTIONS,
    &LOADS,
    &SHARE_SLOTS,
    &HOIST,
    &PROMOTE,
    &CLOSED_FORMS,
    &UNROLL_IN_PART,
    &STRIDES,
    &DIVIDE,
    &VECTORIZE,
    &FUSE,
    &SINK,
];

/// Bounds each step that is repeated while it makes progress, so that no input can make the pipeline long.
const MAX_ROUNDS: usize = 8;

/// Starting threads costs more than they save on functions with fewer values than this, together.
const FEWEST_VALUES_FOR_THREADS: usize = 2_000;

/// Runs on every function after its callees, so that the work is done once and not for each inlined copy. Only small leaves
/// are inlined yet.
fn prepare(function: &mut Driver) {
    function.run(&INSTRUMENT);
    function.run(&LIFETIMES);
    function.run(&INLINE);
    function.run(&DEAD_ARGUMENTS);
    function.run(&SPLIT_AGGREGATES);
    repeat(|| function.run(&SROA));
    function.run(&TAIL_CALLS);
    function.compact();
}

/// For each function that is left.
fn finish(function: &mut Driver) {
    function.run(&SPECIALIZE);
    inline(function);
    settle(function);
    // A call through a pointer may now turn out to be direct. A virtual one needs its object's table found first.
    if function.calls_through_pointer() && function.run(&LOADS) {
        settle(function);
    }
    if inline(function) | function.run(&BY_VALUE) {
        settle(function);
    }
    // Addresses take their final form while there are few of them.
    if function.run(&SPACES) {
        settle(function);
    }
    // Unrolling makes constants of indices, which frees arrays from memory and shows inner loops' counts.
    repeat(|| function.run(&UNROLL) && settle(function));
    function.run(&ROTATE);
    // Unrolling may have freed pointers from memory.
    if function.run(&SPACES) | function.run(&INDEXED) {
        settle(function);
    }
    repeat(|| function.run(&UNROLL_IN_PART) && settle(function));
    function.run(&OFFSETS);
    function.run(&SIMPLIFY);
    function.run(&FORGET_ASSUMPTIONS);
    if function.run(&LOADS) {
        settle(function);
    }
    function.run(&SHARE_SLOTS);
    let has_regrouped = function.run(&REGROUP);
    function.run(&HOIST);
    if function.run(&PROMOTE) {
        function.run(&SROA);
    }

    let has_closed = function.run(&CLOSED_FORMS);

    // These hide from the other passes what they work on, so they come last.
    if has_regrouped | has_closed | function.run(&STRIDES) | function.run(&DIVIDE) | function.run(&VECTORIZE) {
        function.run(&SIMPLIFY);
    }
    function.run(&FUSE);
    function.run(&SINK);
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
        function.compact();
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

/// In waves, from the leaves.
fn prepare_all(module: &mut Module, references: &References, calls: &mut Calls, options: &Options) -> Result<()> {
    let mut order = references.order.clone();
    order.sort_by_key(|&symbol| references.height(symbol));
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

fn run_stage(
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

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use warpsmith_ir::{FunctionInfo, HOST, Linkage, Signature, Symbol, SymbolKind};

    use super::*;

    /// In each pair, every run of the first pass comes before any run of the second.
    const ORDER: [(&Pass, &Pass, &str); 14] = [
        (&INSTRUMENT, &INLINE, "a lifetime marker knows its place by the instruction before it"),
        (&LIFETIMES, &INLINE, "the same"),
        (&SPLIT_AGGREGATES, &SROA, "a slice of a slot is a scalar or a vector"),
        (&SHARE_SLOTS, &HOIST, "an access must not move out of its slot's life while that is still marked"),
        (&INLINE, &BY_VALUE, "a call that is still there makes a parameter's address get away"),
        (&BY_VALUE, &SPACES, "a parameter's copy is in local memory"),
        (&ROTATE, &HOIST, "only a loop that tests at the bottom is sure to run its loads"),
        (&SPACES, &OFFSETS, "a constant cannot be pulled out through a cast"),
        (&UNROLL_IN_PART, &OFFSETS, "the copies of a body have addresses that differ by constants"),
        (&OFFSETS, &VECTORIZE, "neighbours are found by their common base"),
        (&HOIST, &CLOSED_FORMS, "a loop that still loads its limit does more than count"),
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
        let fault = run_stage(stage, functions, &module.context, &Calls::default(), &OPTIONS).err().unwrap();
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
