//! What a check finds.

use warpsmith_base::Diagnostic;
use warpsmith_interpreter::Freedom;

use crate::symptom::{Difference, Symptom};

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
                Some(known) => {
                    known.count += new.count;
                    known.largest = known.largest.max(new.largest);
                }
                None => self.tolerated.push(new),
            }
        }
        self.freedom |= other.freedom;
        self.open += other.open;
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
    /// The first of our passes after which the result changes.
    pub pass: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    Kernel,
    /// The result is right once `noalias`, invariant loads and `!tbaa` are ignored.
    KernelsPromise,
    Compiler,
    /// The same PTX is right on the machine, and wrong on the GPU.
    Assembler,
}

impl Finding {
    pub(crate) fn new(culprit: Culprit, Symptom { diagnostic, difference }: Symptom) -> Finding {
        let heading = match culprit {
            Culprit::Kernel => "the kernel is at fault",
            Culprit::KernelsPromise => "the kernel is probably at fault",
            Culprit::Compiler => "the compiler is at fault",
            Culprit::Assembler => "NVIDIA's assembler is probably at fault",
        };
        Finding { culprit, diagnostic: diagnostic.demangled().headed(heading), difference, pass: None }
    }
}
