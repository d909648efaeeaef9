//! From the errors of the inner crates to the public one.

use std::sync::Arc;

use warpsmith_base::{Diagnostic, Sources};
#[cfg(feature = "device")]
use warpsmith_runtime as runtime;

use crate::error::{Error, ErrorKind, Result};

/// Why a job failed. Its places mean nothing until it is joined with the job's sources.
pub(crate) enum Failure {
    Diagnostic(Diagnostic),
    #[cfg(feature = "device")]
    Device(runtime::Error),
    Finished(Error),
}

/// Runs a job that adds its inputs to `Sources`, which its error then quotes.
pub(crate) fn with_sources<T>(job: impl FnOnce(&mut Sources) -> Result<T, Failure>) -> Result<T> {
    let mut sources = Sources::default();
    job(&mut sources).map_err(|failure| failure.quoting(Arc::new(sources)))
}

impl Failure {
    pub fn quoting(self, sources: Arc<Sources>) -> Error {
        match self {
            Failure::Diagnostic(diagnostic) => Error::from_parts(ErrorKind::InvalidInput, diagnostic, sources),
            #[cfg(feature = "device")]
            Failure::Device(error) => device::error(error, sources),
            Failure::Finished(error) => error,
        }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure::Diagnostic(diagnostic)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Finished(error)
    }
}

#[cfg(feature = "device")]
mod device {
    use super::*;
    use crate::fault::{Fault, NamedOffset, Thread};
    use crate::location::Location;

    impl From<runtime::Error> for Failure {
        fn from(error: runtime::Error) -> Failure {
            Failure::Device(error)
        }
    }

    pub fn error(error: runtime::Error, sources: Arc<Sources>) -> Error {
        let thread = |party: runtime::Party| Thread {
            block: party.block,
            thread: party.thread,
            ptx: Location::of(party.span, &sources),
            source: party.source.map(|at| Location {
                name: at.file,
                line: at.line as usize,
                column: at.column as usize,
            }),
        };
        let fault = error.details.map(|details| Fault {
            kernel: details.kernel,
            threads: details.parties.into_iter().map(thread).collect(),
            memory: details.place.map(|place| NamedOffset { name: place.name, offset: place.offset }),
            is_wrong_mask: error.kind == runtime::ErrorKind::Mask,
        });
        Error::from_parts(kind(error.kind), error.diagnostic, sources).with_fault(fault)
    }

    fn kind(kind: runtime::ErrorKind) -> ErrorKind {
        use runtime::ErrorKind::*;
        match kind {
            Code => ErrorKind::InvalidInput,
            Request => ErrorKind::InvalidArgument,
            NotFound => ErrorKind::NotFound,
            OutOfMemory => ErrorKind::OutOfMemory,
            Driver => ErrorKind::Driver,
            Bounds => ErrorKind::OutOfBounds,
            Align => ErrorKind::Misaligned,
            Deadlock => ErrorKind::Deadlock,
            Timeout => ErrorKind::Timeout,
            Cancelled => ErrorKind::Cancelled,
            Wait => ErrorKind::MissingWait,
            Trap => ErrorKind::Trap,
            Assertion => ErrorKind::Assertion,
            StackOverflow => ErrorKind::StackOverflow,
            Race => ErrorKind::Race,
            Uninitialised => ErrorKind::Uninitialised,
            Division => ErrorKind::DivisionByZero,
            Barrier | Mask => ErrorKind::Divergence,
        }
    }
}

#[cfg(test)]
mod tests {
    use warpsmith_base::DiagnosticKind;

    use super::*;

    #[test]
    fn a_crashed_pass_is_no_fault_of_the_input() {
        let kind_of = |kind| with_sources::<()>(|_| Err(Diagnostic::new("").of_kind(kind).into())).unwrap_err().kind();
        assert_eq!(kind_of(DiagnosticKind::Internal), ErrorKind::Internal);
        assert_eq!(kind_of(DiagnosticKind::Input), ErrorKind::InvalidInput);
    }
}
