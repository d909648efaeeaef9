//! What can go wrong on a device.

use std::fmt;

use warpsmith_base::Diagnostic;

/// A failed request, with a kind for programs and a diagnostic for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The PTX is faulty, or has an instruction that the device lacks.
    Ptx,
    /// No such kernel, variable or module.
    NotFound,
    /// The host asked for something impossible, such as too large a block, or a copy past the end of a buffer.
    Request,
    OutOfMemory,
    Bounds,
    Align,
    Deadlock,
    /// Two threads use the same byte with nothing to order them, or one uses what an asynchronous copy still does.
    Race,
    /// A value that came from memory which nothing had written is used.
    Uninitialised,
    /// A barrier that only some of its threads reach.
    Barrier,
    /// The mask of a shuffle, a vote or the like does not match the lanes that take part.
    Mask,
    /// `trap`, or an instruction whose operands make no sense.
    Trap,
    Assertion,
    StackOverflow,
    Timeout,
    /// There is no driver or no GPU, or the driver failed in some other way.
    Driver,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, diagnostic: Diagnostic::new(message) }
    }

    pub fn ptx(diagnostic: Diagnostic) -> Error {
        Error { kind: ErrorKind::Ptx, diagnostic }
    }

    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Error {
        Error { diagnostic: self.diagnostic.with_help(help), ..self }
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Diagnostic {
        error.diagnostic
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostic.fmt(f)
    }
}

impl std::error::Error for Error {}

/// What one lane did wrong. The scheduler adds which thread that is, and where.
#[derive(Debug)]
pub(crate) struct Fault {
    pub kind: ErrorKind,
    pub lane: usize,
    /// Starts with a verb, to follow the thread's name.
    pub deed: String,
}

pub(crate) type Outcome<T = ()> = Result<T, Box<Fault>>;

#[cold]
pub(crate) fn fault<T>(kind: ErrorKind, lane: usize, deed: impl Into<String>) -> Outcome<T> {
    Err(Box::new(Fault { kind, lane, deed: deed.into() }))
}
