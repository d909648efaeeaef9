//! The one error type.

use std::fmt;
use std::sync::Arc;

use warpsmith_base::{Diagnostic, DiagnosticKind, Sources};

use crate::fault::Fault;
use crate::location::Location;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed: a [kind](Error::kind) for programs, and words for people.
///
/// `Display` gives one line, with any place in front. `Debug` gives the whole [report](Error::report), so that is what
/// `unwrap` shows, and a `main` that returns the error.
#[derive(Clone)]
pub struct Error(Box<Parts>);

#[derive(Clone)]
struct Parts {
    kind: ErrorKind,
    diagnostic: Diagnostic,
    /// What the diagnostic quotes.
    sources: Arc<Sources>,
    is_warning: bool,
    location: Option<Location>,
    fault: Option<Fault>,
    report: String,
}

/// What sort of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An input is faulty, or uses something that its target or the device lacks.
    InvalidInput,
    /// An option, a launch or a copy is impossible as it was asked for.
    InvalidArgument,
    /// There is no kernel or variable of that name.
    NotFound,
    /// The device has too little memory.
    OutOfMemory,
    /// There is no NVIDIA driver or no GPU, or the driver failed.
    Driver,
    /// A kernel reached outside its memory.
    OutOfBounds,
    /// A kernel used an address that is no multiple of the access's size.
    Misaligned,
    /// No thread of a kernel can go on.
    Deadlock,
    /// A kernel ran for longer than its launch allows.
    Timeout,
    /// A kernel ran `trap`, or did something else that has no meaning.
    Trap,
    /// A kernel's own assertion failed.
    Assertion,
    /// A thread of a kernel used too much local memory.
    StackOverflow,
    /// A sanitized kernel has a data race.
    Race,
    /// A sanitized kernel used memory that nothing had written.
    Uninitialised,
    /// In a sanitized kernel, not all the threads came to a barrier or a warp's operation that they should have.
    Divergence,
    /// A sanitized kernel used the result of an integer division by zero.
    DivisionByZero,
    /// The launch's `CancelToken` was cancelled.
    Cancelled,
    /// A `Check` found a fault in a kernel or in its PTX.
    CheckFailed,
    /// clang or ptxas is needed, and is missing or cannot be run.
    Tool,
    /// A file or a stream cannot be read or written. This is for the errors of callbacks.
    Io,
    /// Warpsmith itself is at fault: a pass crashed, or made IR that is not valid.
    Internal,
    /// An AMD kernel used what a load had not yet brought, or left out wait states that the hardware needs.
    MissingWait,
}

impl Error {
    /// An error of the caller's own, for a callback to fail with.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::from_parts(kind, Diagnostic::new(message), Arc::default())
    }

    /// Adds a piece of advice to the report.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Error {
        self.0.diagnostic = self.0.diagnostic.with_help(help);
        self.rendered()
    }

    /// What sort of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `kind` that `warpsmith run --json` gives it: a word for each fault of a kernel, such as `bounds`, or `other`.
    pub fn word(&self) -> &'static str {
        match self.kind() {
            ErrorKind::OutOfBounds => "bounds",
            ErrorKind::Misaligned => "align",
            ErrorKind::Deadlock => "deadlock",
            ErrorKind::Race => "race",
            ErrorKind::Uninitialised => "uninitialised",
            ErrorKind::DivisionByZero => "division",
            ErrorKind::Divergence if self.fault().is_some_and(|fault| fault.is_wrong_mask) => "mask",
            ErrorKind::Divergence => "barrier",
            ErrorKind::Trap => "trap",
            ErrorKind::Assertion => "assertion",
            ErrorKind::StackOverflow => "stack",
            ErrorKind::MissingWait => "wait",
            ErrorKind::Timeout => "timeout",
            _ => "other",
        }
    }

    /// The cause, in one line. The wording may change between releases.
    pub fn message(&self) -> &str {
        self.0.diagnostic.message()
    }

    /// Where the cause is, if that is in a text.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// The pieces of advice in the report.
    pub fn help(&self) -> &[String] {
        self.0.diagnostic.help()
    }

    /// The threads and the memory, if a kernel faulted on the CPU.
    pub fn fault(&self) -> Option<&Fault> {
        self.0.fault.as_ref()
    }

    /// What the `warpsmith` program would print: the message, the line at fault, and any advice.
    pub fn report(&self) -> &str {
        &self.0.report
    }

    /// `kind` holds unless the diagnostic blames a tool, or Warpsmith.
    pub(crate) fn from_parts(kind: ErrorKind, diagnostic: Diagnostic, sources: Arc<Sources>) -> Error {
        let kind = match diagnostic.kind() {
            DiagnosticKind::Input => kind,
            DiagnosticKind::Tool => ErrorKind::Tool,
            DiagnosticKind::Internal => ErrorKind::Internal,
        };
        let location = diagnostic.span().and_then(|span| Location::of(span, &sources));
        let parts =
            Parts { kind, diagnostic, sources, is_warning: false, location, fault: None, report: String::new() };
        Error(Box::new(parts)).rendered()
    }

    pub(crate) fn argument(message: impl ToString) -> Error {
        Error::new(ErrorKind::InvalidArgument, message.to_string())
    }

    /// Keeps the diagnostic's advice.
    pub(crate) fn argument_from(diagnostic: Diagnostic) -> Error {
        Error::from_parts(ErrorKind::InvalidArgument, diagnostic, Arc::default())
    }

    pub(crate) fn with_fault(mut self, fault: Option<Fault>) -> Error {
        self.0.fault = fault;
        self
    }

    pub(crate) fn into_warning(mut self) -> Error {
        self.0.is_warning = true;
        self.rendered()
    }

    fn rendered(mut self) -> Error {
        let Parts { diagnostic, sources, is_warning, .. } = &*self.0;
        self.0.report = if *is_warning { diagnostic.render_warning(sources) } else { diagnostic.render(sources) };
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.location() {
            Some(location) => write!(f, "{location}: {}", self.message()),
            None => f.write_str(self.message()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}\n{}", self.kind(), self.report())
    }
}

impl std::error::Error for Error {}
