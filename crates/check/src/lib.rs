//! Compares what a kernel's IR means with what its PTX does, and says who is at fault where they differ.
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

use std::num::NonZero;

use case::Results;
pub use case::{Buffer, Case};
use reference::{Comparison, Reference};
pub use symptom::Difference;
use symptom::Symptom;
use warpsmith_base::{Diagnostic, Result, SourceId, Sources};
use warpsmith_compiler::{Options, Stages};
use warpsmith_interpreter::{FailureKind, Freedom, Grid};
use warpsmith_ir::Module;
use warpsmith_runtime::{Cpu, Device, ErrorKind, Watch};

/// What is checked.
pub struct Subject<'a> {
    /// As the optimiser would get it.
    pub module: &'a Module,
    pub ptx: SourceId,
    /// Whether `compile` made the PTX from the module, with these options.
    pub is_ours: bool,
    pub options: &'a Options,
    pub compile: &'a dyn Fn(Module, &Options) -> Result<Stages>,
}

pub enum Verdict {
    Agrees(Agreement),
    Fault(Finding),
}

#[derive(Default)]
pub struct Agreement {
    /// The elements that differ within the IR's freedom, for each buffer that has any.
    pub tolerated: Vec<Tolerated>,
    pub freedom: Freedom,
    /// How many elements differ only where the IR says nothing: in padding, or in the address of a variable.
    pub open: usize,
    /// The kernel relies on something undefined, which happened to come out the same.
    pub warning: Option<Diagnostic>,
}

impl Agreement {
    /// Adds what another trial found.
    pub fn include(&mut self, other: Agreement) {
        for new in other.tolerated {
            match self.tolerated.iter_mut().find(|known| known.position == new.position) {
                Some(known) => (known.count, known.largest) = (known.count + new.count, known.largest.max(new.largest)),
                None => self.tolerated.push(new),
            }
        }
        (self.freedom, self.open) = (self.freedom | other.freedom, self.open + other.open);
        self.warning = self.warning.take().or(other.warning);
    }
}

pub struct Tolerated {
    /// The buffer's place among the parameters.
    pub position: usize,
    pub count: usize,
    /// The largest difference between two numbers.
    pub largest: f64,
}

pub struct Finding {
    pub culprit: Culprit,
    pub diagnostic: Diagnostic,
    pub difference: Option<Difference>,
    /// Of ours, the first after which the result changes.
    pub pass: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    Kernel,
    /// The result is right once `noalias` and invariant loads are ignored.
    KernelsPromise,
    Compiler,
    /// The same PTX is right on the machine, and wrong on the GPU.
    Assembler,
}

impl Finding {
    fn new(culprit: Culprit, Symptom { diagnostic, difference }: Symptom) -> Finding {
        let heading = match culprit {
            Culprit::Kernel => "the kernel is at fault",
            Culprit::KernelsPromise => "the kernel is probably at fault",
            Culprit::Compiler => "the compiler is at fault",
            Culprit::Assembler => "NVIDIA's assembler is probably at fault",
        };
        Finding { culprit, diagnostic: diagnostic.headed(heading), difference, pass: None }
    }
}

/// A verdict, and what each buffer held after the last device's run, if that ended.
pub type Report = (Verdict, Option<Vec<Vec<u8>>>);

impl Subject<'_> {
    /// Compares the interpreter with the machine, and then with `gpu`. An error means that they could not be compared.
    pub fn check(&self, sources: &mut Sources, case: &Case<'_>, gpu: Option<&mut dyn Device>) -> Result<Report> {
        let mut reference = match Reference::new(self.module, case, case.place_on(&mut machine())?, Grid::default()) {
            Ok(reference) => reference,
            Err(failure) if failure.kind == FailureKind::Fault => {
                return Ok((Verdict::Fault(Finding::new(Culprit::Kernel, failure.diagnostic.into())), None));
            }
            Err(failure) => return Err(failure.diagnostic.headed("the IR cannot be checked")),
        };
        let mut investigation = Investigation { subject: self, sources, case, reference: &mut reference };
        match (investigation.judge(&mut machine(), false)?, gpu) {
            ((Verdict::Agrees(_), _), Some(gpu)) => investigation.judge(gpu, true),
            (report, _) => Ok(report),
        }
    }
}

/// On one thread, so that a second run does just what the first did.
fn machine() -> Cpu {
    Cpu::new(NonZero::new(1))
}

struct Investigation<'a, 'r> {
    subject: &'a Subject<'a>,
    sources: &'a mut Sources,
    case: &'a Case<'a>,
    reference: &'a mut Reference<'r>,
}

impl Investigation<'_, '_> {
    fn run(&self, device: &mut dyn Device, ptx: SourceId, watch: Watch) -> warpsmith_runtime::Result<Results> {
        self.case.run(device, self.sources.get(ptx), watch, self.reference.time_for_ptx())
    }

    fn judge(&mut self, device: &mut dyn Device, is_gpu: bool) -> Result<Report> {
        let watch = if is_gpu { Watch::Nothing } else { self.case.launch.watch };
        let results = match self.run(device, self.subject.ptx, watch) {
            Ok(results) => results,
            Err(error) if is_kernels_doing(error.kind) => {
                return Ok((Verdict::Fault(self.blame(error.diagnostic.into(), is_gpu)), None));
            }
            Err(error) => return Err(error.diagnostic),
        };
        let comparison = self.reference.compare(&results);
        let verdict = if !comparison.wrong.is_empty() {
            let symptom = self.describe(&comparison.wrong, &results, is_gpu);
            Verdict::Fault(self.blame(symptom, is_gpu))
        } else if !comparison.undefined.is_empty() {
            Verdict::Fault(Finding::new(Culprit::Kernel, self.describe(&comparison.undefined, &results, is_gpu)))
        } else {
            self.agreement(comparison, &results)
        };
        Ok((verdict, Some(results.buffers)))
    }

    fn agreement(&self, comparison: Comparison, results: &Results) -> Verdict {
        let warning = self.reference.undefined_behaviour();
        if let (Some(fault), Watch::Sanitize) = (&warning, self.case.launch.watch) {
            return Verdict::Fault(Finding::new(Culprit::Kernel, fault.clone().into()));
        }
        let tolerated = comparison.tolerated.chunk_by(|a, b| a.buffer == b.buffer).map(|elements| Tolerated {
            position: self.case.buffers[elements[0].buffer].position,
            count: elements.len(),
            largest: elements.iter().map(|&element| self.reference.distance(element, results)).fold(0.0, f64::max),
        });
        let (freedom, open) = (self.reference.trace.freedom, comparison.open);
        Verdict::Agrees(Agreement { tolerated: tolerated.collect(), freedom, open, warning })
    }
}

/// Whether the code did wrong, and not the device or whoever set it up.
fn is_kernels_doing(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    !matches!(kind, Ptx | NotFound | Request | OutOfMemory | StackOverflow | Driver)
}
