//! The passes, in order. `schedule` decides when each function goes through them.

use crate::driver::Driver;
use crate::pass::Pass;
use crate::passes::*;

/// For the switches that name a pass. `prepare` and `finish` decide the order.
const PASSES: [&Pass; 32] = [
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
    &EXIT_VALUES,
    &UNROLL_IN_PART,
    &STRIDES,
    &DIVIDE,
    &VECTORIZE,
    &FUSE,
    &SINK,
];

/// Bounds each step that is repeated while it makes progress, so that no input can make the pipeline long.
const MAX_ROUNDS: usize = 10;

/// Runs on every function after its callees, so that the work is done once and not for each inlined copy. Only small leaves
/// are inlined yet.
pub fn prepare(function: &mut Driver) {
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
pub fn finish(function: &mut Driver) {
    function.run(&SPECIALIZE);
    inline(function);
    let is_settled = settle_slots(function);
    // A call through a pointer may now turn out to be direct. A virtual one needs its object's table found first.
    if function.calls_through_pointer() && (is_settled || settle(function)) && function.run(&LOADS) {
        settle(function);
    }
    if inline(function) | function.run(&BY_VALUE) {
        settle(function);
    }
    // Addresses take their final form while there are few of them.
    if function.run(&SPACES) || !is_settled {
        settle(function);
    }
    unroll(function);
    function.run(&ROTATE);
    // Unrolling may have freed pointers from memory.
    if function.run(&SPACES) | function.run(&INDEXED) {
        free_slots(function);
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
    let has_closed = function.run(&CLOSED_FORMS) | function.run(&EXIT_VALUES);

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

/// Unrolling makes constants of indices, which frees arrays from memory and shows inner loops' counts. The function is at
/// its largest here, so whatever one clean-up leaves waits for the one that follows the next unrolling.
fn unroll(function: &mut Driver) {
    let mut is_settled = true;
    repeat(|| {
        if function.run(&UNROLL) {
            free_slots(function);
            is_settled = !clean_up(function);
            return true;
        }
        !std::mem::replace(&mut is_settled, true) && settle(function)
    });
}

/// Cleans up until that finds no more. Always true, to stand in a chain of conditions.
fn settle(function: &mut Driver) -> bool {
    free_slots(function);
    repeat(|| clean_up(function));
    true
}

fn free_slots(function: &mut Driver) {
    repeat(|| function.run(&UNPIN) | function.run(&SROA_BEFORE_SIMPLIFY));
}

/// Says whether another round may find more.
fn clean_up(function: &mut Driver) -> bool {
    clean_up_code(function) | function.run(&UNPIN) | function.run(&SROA_BEFORE_SIMPLIFY)
}

fn clean_up_code(function: &mut Driver) -> bool {
    function.compact();
    function.run(&SIMPLIFY) | function.run(&SELECTS) | function.run(&THREAD)
}

/// Cleans up for as long as that frees slots. Says whether the code has settled too.
fn settle_slots(function: &mut Driver) -> bool {
    free_slots(function);
    let mut is_settled = false;
    repeat(|| {
        is_settled = !clean_up_code(function);
        function.run(&UNPIN) | function.run(&SROA_BEFORE_SIMPLIFY)
    });
    is_settled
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

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use warpsmith_ir::{
        Context, Function, FunctionInfo, HOST, Linkage, Module, Signature, Symbol, SymbolId, SymbolKind,
    };

    use super::*;
    use crate::calls::Calls;
    use crate::driver::Options;
    use crate::schedule::{optimize, run_stage};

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
