//! Running passes, with the switches for whoever hunts a bug in one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use warpsmith_base::{Diagnostic, DiagnosticKind, Result};
use warpsmith_ir::{Context, Function, Op, SymbolId, verify_function};

use crate::notes::Notes;
use crate::pass::{Pass, Scope};

/// Called after each pass, with the pass's name and the function.
pub type Observer<'a> = &'a (dyn Fn(&str, &Context, SymbolId, &Function) + Sync);

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// From 0 to 3.
    pub level: u8,
    pub jobs: usize,
    pub disabled: &'a [String],
    /// Whether a pointer may get fewer bits than the data layout gives its space, which LLVM IR cannot express.
    pub narrows_pointers: bool,
    /// Set when compiling for the sanitizer.
    pub notes: Option<Notes>,
    pub verify_each: bool,
    pub observer: Option<Observer<'a>>,
    pub times: Option<&'a PassTimes>,
    /// Use it with one job only: with more, threads race for the runs that it allows.
    pub limit: Option<&'a PassLimit>,
}

/// Admits only so many runs of the optional passes, and lists them: each as the pass, and the function's name.
#[derive(Debug)]
pub struct PassLimit {
    most: usize,
    runs: Mutex<Vec<(&'static str, Box<str>)>>,
}

impl PassLimit {
    pub fn new(most: usize) -> PassLimit {
        PassLimit { most, runs: Mutex::default() }
    }

    fn admits(&self, pass: &Pass, function: &str) -> bool {
        let mut runs = self.runs.lock().unwrap_or_else(PoisonError::into_inner);
        if runs.len() == self.most {
            return false;
        }
        runs.push((pass.name, function.into()));
        true
    }

    pub fn into_runs(self) -> Vec<(&'static str, Box<str>)> {
        self.runs.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The time spent in each step, in the order in which they first ran.
#[derive(Debug, Default)]
pub struct PassTimes(Mutex<Vec<(&'static str, Duration)>>);

impl PassTimes {
    /// Runs `step`, and adds its time to `times` if there are any.
    pub fn measure<T>(times: Option<&PassTimes>, name: &'static str, step: impl FnOnce() -> T) -> T {
        let Some(times) = times else { return step() };
        let start = Instant::now();
        let result = step();
        let spent = start.elapsed();
        let mut totals = times.0.lock().unwrap_or_else(PoisonError::into_inner);
        match totals.iter_mut().find(|total| total.0 == name) {
            Some(total) => total.1 += spent,
            None => totals.push((name, spent)),
        }
        result
    }

    pub fn into_totals(self) -> Vec<(&'static str, Duration)> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// So few values that are in no block are not worth freeing.
const SPARE_VALUES: usize = 16;

pub struct Driver<'a> {
    pub scope: Scope<'a>,
    pub options: &'a Options<'a>,
    pub function: Function,
    pub fault: Option<Diagnostic>,
}

impl Driver<'_> {
    pub fn run(&mut self, pass: &Pass) -> bool {
        let scope = &self.scope;
        let options = self.options;
        let is_disabled = pass.level > 0 && options.disabled.iter().any(|name| name == pass.name);
        if pass.level > options.level || is_disabled || self.fault.is_some() {
            return false;
        }
        let name = &scope.context.symbols[scope.symbol].name;
        if pass.level > 0 && options.limit.is_some_and(|limit| !limit.admits(pass, name)) {
            return false;
        }
        let work = AssertUnwindSafe(|| (pass.run)(scope, &mut self.function));
        let Ok(changed) = PassTimes::measure(options.times, pass.name, || catch_unwind(work)) else {
            self.fault = Some(crash(pass, name));
            return false;
        };
        if let Some(observer) = options.observer {
            observer(pass.name, scope.context, scope.symbol, &self.function);
        }
        if options.verify_each {
            let blame = format!("this is a fault in warpsmith: the pass `{}` broke `{name}`", pass.name);
            let stale = || Diagnostic::new("an edge has changed, but the analyses of control flow were kept");
            let fault = verify_function(scope.context, scope.signature, &self.function).err();
            let fault = fault.or_else(|| (!scope.flow.is_true_of(&self.function)).then(stale));
            self.fault = fault.map(|fault| fault.of_kind(DiagnosticKind::Internal).with_help(blame));
        }
        changed
    }

    /// Frees what passes have left behind, once that is most of the function.
    pub fn compact(&mut self) {
        let function = &mut self.function;
        let size: usize = function.blocks.values().map(|block| block.params.len() + block.insts.len()).sum();
        if self.fault.is_none() && self.options.level > 0 && function.values.len() > 2 * size + SPARE_VALUES {
            PassTimes::measure(self.options.times, "compact", || function.compact(&self.scope.flow.cfg(function)));
            self.scope.flow.forget();
        }
    }

    pub fn calls_through_pointer(&self) -> bool {
        let function = &self.function;
        let is_indirect = |value| matches!(function.op(value), Op::Call(_)) && function.callee(value).is_none();
        self.fault.is_none() && function.insts().any(is_indirect)
    }

    pub fn finish(self) -> Result<Function> {
        self.fault.map_or(Ok(self.function), Err)
    }
}

fn crash(pass: &Pass, function: &str) -> Diagnostic {
    let way_round =
        if pass.level > 0 { format!("; `--disable-pass {}` works round it", pass.name) } else { String::new() };
    Diagnostic::new(format!("the pass `{}` crashed on `{function}`", pass.name))
        .of_kind(DiagnosticKind::Internal)
        .with_help(format!("this is a fault in warpsmith{way_round}"))
}
