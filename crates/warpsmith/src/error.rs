//! The one error type.

use std::fmt;

use warpsmith_base::{Diagnostic, Sources};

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
    message: String,
    location: Option<Location>,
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
}

/// A place in an input that is text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The name that the input was given.
    pub name: String,
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
}

impl Error {
    /// What sort of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, in one line. The wording may change between releases.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where the cause is, if that is in a text.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// What the `warpsmith` program would print: the message, the line at fault, and any advice.
    pub fn report(&self) -> &str {
        &self.0.report
    }

    pub(crate) fn new(kind: ErrorKind, fault: &Diagnostic, sources: &Sources) -> Error {
        let place = fault.span().filter(|&span| sources.binary_place(span).is_none()).and_then(|at| sources.place(at));
        let location = place.map(|place| Location { name: place.file.into(), line: place.line, column: place.column });
        Error(Box::new(Parts { kind, message: fault.message().into(), location, report: fault.render(sources) }))
    }

    pub(crate) fn argument(message: impl ToString) -> Error {
        Error::new(ErrorKind::InvalidArgument, &Diagnostic::new(message.to_string()), &Sources::default())
    }
}

/// Runs a job that reads its own inputs, and blames them if it fails.
#[cfg(any(feature = "compiler", feature = "amd"))]
pub(crate) fn with_sources<T>(job: impl FnOnce(&mut Sources) -> Result<T, Diagnostic>) -> Result<T> {
    let mut sources = Sources::default();
    job(&mut sources).map_err(|fault| Error::new(ErrorKind::InvalidInput, &fault, &sources))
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

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.name, self.line, self.column)
    }
}
