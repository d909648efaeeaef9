//! What a check finds.

use std::fmt;
use std::sync::Arc;

use warpsmith_base::Sources;
use warpsmith_check as check;

use crate::error::{Error, ErrorKind};
use crate::fault::Thread;
use crate::location::Location;

/// The result of [`Check::launch`](crate::Check::launch).
#[derive(Debug)]
#[must_use]
pub enum Verdict {
    /// The code does what the IR allows.
    Agrees(Agreement),
    /// It does not, or the kernel itself is faulty.
    Fails(Box<Finding>),
}

/// How closely the code agrees with the IR. The default is an exact agreement.
#[derive(Default)]
pub struct Agreement {
    inner: check::Agreement,
    warning: Option<Error>,
}

/// The elements of one buffer that differ, but by no more than the IR allows.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tolerance {
    /// The buffer's place among the kernel's arguments, from 0.
    pub argument: usize,
    /// How many elements differ.
    pub elements: usize,
    /// The largest difference between two numbers.
    pub largest: f64,
}

/// What went wrong, and whose fault that is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Who is at fault.
    pub culprit: Culprit,
    /// The first of Warpsmith's passes after which the result changes.
    pub pass: Option<String>,
    /// The first element that is wrong, if the runs came to their end.
    pub difference: Option<Difference>,
    /// Whether the code came to its end, so that the buffers hold its results. Otherwise they are as they were.
    pub has_results: bool,
    /// The finding in words, as an error of the kind [`CheckFailed`](ErrorKind::CheckFailed).
    pub error: Error,
}

/// Who is at fault. `Display` gives `kernel`, `compiler` or `assembler`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Culprit {
    /// The kernel has undefined behaviour, or breaks a promise such as `__restrict__`.
    Kernel,
    /// The code does not do what the IR says.
    Compiler,
    /// The PTX is right on the CPU and wrong on the GPU, so NVIDIA's assembler is the likely cause.
    Assembler,
}

/// The first element of a buffer that is wrong.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The buffer's place among the kernel's arguments, from 0.
    pub argument: usize,
    /// The element's index.
    pub element: usize,
    /// What the IR gives, in decimal.
    pub expected: String,
    /// What the code gives.
    pub found: String,
    /// How many elements are wrong, in all the buffers.
    pub elements: usize,
    /// The thread that last stored the element on the CPU.
    pub store: Option<Thread>,
}

impl Agreement {
    /// For each buffer that is not exactly the same.
    pub fn tolerances(&self) -> Vec<Tolerance> {
        let public =
            |it: &check::Tolerated| Tolerance { argument: it.position, elements: it.count, largest: it.largest };
        self.inner.tolerated.iter().map(public).collect()
    }

    /// In words, what in the IR allows differences, such as "fast-math flags, the order of atomics".
    pub fn freedom(&self) -> String {
        self.inner.freedom.to_string()
    }

    /// How many elements differ only where the IR says nothing, as in padding or in the address of a variable.
    pub fn not_compared(&self) -> usize {
        self.inner.open
    }

    /// Something undefined that the kernel relies on, and that happened to come out the same.
    pub fn warning(&self) -> Option<&Error> {
        self.warning.as_ref()
    }

    /// Adds what another launch of the same kernel found.
    pub fn include(&mut self, other: Agreement) {
        self.inner.include(other.inner);
        self.warning = self.warning.take().or(other.warning);
    }
}

impl fmt::Debug for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agreement")
            .field("tolerances", &self.tolerances())
            .field("not_compared", &self.not_compared())
            .field("warning", &self.warning)
            .finish()
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Culprit::Kernel => "kernel",
            Culprit::Compiler => "compiler",
            Culprit::Assembler => "assembler",
        })
    }
}

impl Verdict {
    pub(super) fn new(verdict: check::Verdict, has_results: bool, sources: &Arc<Sources>) -> Verdict {
        let error = |diagnostic| Error::from_parts(ErrorKind::CheckFailed, diagnostic, sources.clone());
        match verdict {
            check::Verdict::Agrees(mut inner) => {
                let warning = inner.warning.take().map(|warning| error(warning).into_warning());
                Verdict::Agrees(Agreement { inner, warning })
            }
            check::Verdict::Fault(finding) => Verdict::Fails(Box::new(Finding {
                culprit: match finding.culprit {
                    check::Culprit::Kernel | check::Culprit::KernelsPromise => Culprit::Kernel,
                    check::Culprit::Compiler => Culprit::Compiler,
                    check::Culprit::Assembler => Culprit::Assembler,
                },
                pass: finding.pass.map(str::to_owned),
                difference: finding.difference.map(|difference| Difference::new(difference, sources)),
                has_results,
                error: error(finding.diagnostic),
            })),
        }
    }
}

impl Difference {
    fn new(difference: check::Difference, sources: &Sources) -> Difference {
        let check::Difference { position, index, expected, found, count, store } = difference;
        let store = store.map(|store| Thread {
            block: store.block,
            thread: store.thread,
            ptx: Location::of(store.span, sources),
            source: None,
        });
        Difference { argument: position, element: index, expected, found, elements: count, store }
    }
}
