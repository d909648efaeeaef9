//! Compares what a kernel's IR means with what its PTX or AMD code does, and says who is at fault where they differ.
//! Internal to warpsmith: no stable API.
//!
//! A [`Case`] runs on the interpreter, which makes the `reference`, and on a device. Where the IR leaves freedom, more
//! runs of the interpreter show how far each element can move (`spread`). What is left over is described by `symptom`,
//! and traced to the kernel or to a pass by `blame`.

mod blame;
mod case;
mod reference;
mod spread;
mod symptom;
mod verdict;

use std::num::NonZero;

use case::Results;
pub use case::{Buffer, Case};
use reference::{Comparison, Reference};
pub use symptom::Difference;
pub use verdict::{Agreement, Culprit, Finding, Tolerated, Verdict};
use warpsmith_base::{Diagnostic, Result, SourceId, Sources};
use warpsmith_compiler::{Options, Stages};
use warpsmith_interpreter::{FailureKind, Grid};
use warpsmith_ir::Module;
use warpsmith_runtime::{Cpu, Device, Error, ErrorKind, Watch};

/// What is checked.
pub struct Subject<'a> {
    /// As the optimiser would get it.
    pub module: &'a Module,
    pub code: SourceId,
    /// Whether `compile` made the code from the module, with these options.
    pub is_ours: bool,
    pub options: &'a Options,
    pub compile: &'a dyn Fn(Module, &Options) -> Result<Stages>,
}

/// A verdict, and what each buffer held after the last device's run, if that ended.
pub type Report = (Verdict, Option<Vec<Vec<u8>>>);

impl Subject<'_> {
    /// Compares the interpreter with the machine, and then with `gpu`. An error means that they could not be compared.
    pub fn check(&self, sources: &mut Sources, case: &Case<'_>, gpu: Option<&mut dyn Device>) -> Result<Report, Error> {
        // The interpreter takes the addresses that each fresh machine gives, so that pointers compare equal.
        let addresses = case.allocate_on(&mut machine())?;
        let mut reference = match Reference::new(self.module, case, addresses, Grid::default()) {
            Ok(reference) => reference,
            Err(_) if case.launch.is_cancelled() => return Err(Error::cancelled()),
            Err(failure) if failure.kind == FailureKind::Fault => {
                return Ok((Verdict::Fault(Finding::new(Culprit::Kernel, failure.diagnostic.into())), None));
            }
            Err(failure) => return Err(Error::code(failure.diagnostic.headed("the IR cannot be checked").demangled())),
        };
        let mut investigation = Investigation { subject: self, sources, case, reference: &mut reference };
        let report = match (investigation.judge(&mut machine(), Runner::Machine)?, gpu) {
            ((Verdict::Agrees(_), _), Some(gpu)) => investigation.judge(gpu, Runner::Gpu)?,
            (report, _) => report,
        };
        // The search for a culprit would mistake a cancelled run for a correct one.
        if case.launch.is_cancelled() { Err(Error::cancelled()) } else { Ok(report) }
    }
}

/// On one thread, so that a second run does just what the first did.
fn machine() -> Cpu {
    Cpu::new(NonZero::new(1))
}

/// The device whose run is being judged.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Runner {
    Machine,
    Gpu,
}

struct Investigation<'a, 'r> {
    subject: &'a Subject<'a>,
    sources: &'a mut Sources,
    case: &'a Case<'a>,
    reference: &'a mut Reference<'r>,
}

impl Investigation<'_, '_> {
    fn run(&self, device: &mut dyn Device, code: SourceId, watch: Watch) -> warpsmith_runtime::Result<Results> {
        self.case.run(device, self.sources.get(code), watch, self.reference.time_for_code())
    }

    fn judge(&mut self, device: &mut dyn Device, runner: Runner) -> Result<Report, Error> {
        let watch = if runner == Runner::Gpu { Watch::Nothing } else { self.case.launch.watch };
        let results = match self.run(device, self.subject.code, watch) {
            Ok(results) => results,
            Err(error) if is_kernels_doing(error.kind) => {
                return Ok((Verdict::Fault(self.blame(error.diagnostic.into(), runner)), None));
            }
            Err(error) => return Err(error),
        };
        let comparison = self.reference.compare(&results);
        let verdict = if !comparison.wrong.is_empty() {
            let symptom = self.describe(&comparison.wrong, &results, runner);
            Verdict::Fault(self.blame(symptom, runner))
        } else if !comparison.undefined.is_empty() {
            Verdict::Fault(Finding::new(Culprit::Kernel, self.describe(&comparison.undefined, &results, runner)))
        } else {
            self.agreement(comparison, &results)
        };
        Ok((verdict, Some(results.buffers)))
    }

    fn agreement(&mut self, comparison: Comparison, results: &Results) -> Verdict {
        let warning = self.reference.undefined_behaviour().map(Diagnostic::demangled);
        if self.case.launch.watch == Watch::Sanitize
            && let Some(fault) = warning.clone().or_else(|| self.hidden_fault())
        {
            return Verdict::Fault(Finding::new(Culprit::Kernel, fault.into()));
        }
        let tolerated = comparison.tolerated.chunk_by(|a, b| a.buffer == b.buffer).map(|elements| Tolerated {
            position: self.case.buffers[elements[0].buffer].position,
            count: elements.len(),
            largest: elements.iter().map(|&element| self.reference.distance(element, results)).fold(0.0, f64::max),
        });
        let freedom = self.reference.trace.freedom;
        let open = comparison.open;
        Verdict::Agrees(Agreement { tolerated: tolerated.collect(), freedom, open, warning })
    }

    /// What `run --sanitize` finds, and the optimiser has taken out of the code that was checked.
    fn hidden_fault(&mut self) -> Option<Diagnostic> {
        let error = self.sanitized_fault(self.subject.options.clone())?;
        (is_kernels_doing(error.kind) && error.kind != ErrorKind::Timeout).then_some(error.diagnostic)
    }
}

/// Whether the code did wrong, and not the device or whoever set it up.
fn is_kernels_doing(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    !matches!(kind, Code | NotFound | Request | OutOfMemory | StackOverflow | Driver | Cancelled)
}
