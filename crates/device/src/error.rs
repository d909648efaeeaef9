//! What can go wrong on a device.

use std::fmt;
use std::ops::Range;

use warpsmith_base::{Diagnostic, Span};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed request, with a kind for programs and a diagnostic for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub diagnostic: Diagnostic,
    /// Of a kernel's fault on the CPU.
    pub details: Option<Box<Details>>,
}

/// What the diagnostic says, as data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Details {
    pub kernel: String,
    /// The thread that found the fault comes first.
    pub parties: Vec<Party>,
    pub place: Option<NamedOffset>,
}

/// A thread that has a part in a fault, and its instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Party {
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub span: Span,
    pub source: Option<SourceLine>,
}

/// What a module's line table says of an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// A byte in a buffer or a variable, or near one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamedOffset {
    pub name: String,
    pub offset: i64,
    pub size: u64,
}

impl NamedOffset {
    /// An address as seen from the nearest of some named ranges.
    pub fn nearest<N: Into<String>>(
        address: u64,
        ranges: impl IntoIterator<Item = (N, Range<u64>)>,
    ) -> Option<NamedOffset> {
        let distance = |range: &Range<u64>| {
            range.start.saturating_sub(address).max(address.saturating_add(1).saturating_sub(range.end))
        };
        let (name, Range { start, end }) = ranges.into_iter().min_by_key(|(_, range)| distance(range))?;
        Some(NamedOffset { name: name.into(), offset: address.wrapping_sub(start) as i64, size: end - start })
    }
}

/// Such as "offset 160 of arg1"; the alternate form adds ", which has 160 bytes".
impl fmt::Display for NamedOffset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "offset {} of {}", self.offset, self.name)?;
        if f.alternate() { write!(f, ", which has {} bytes", self.size) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The code is faulty, or has an instruction that the device lacks.
    Code,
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
    /// A value that came from memory or a variable which nothing had written is used.
    Uninitialised,
    /// The result of an integer division by zero is used.
    Division,
    /// A barrier that only some of its threads reach.
    Barrier,
    /// The mask of a shuffle, a vote or the like does not match the lanes that take part.
    Mask,
    /// A register or LDS is used before the wait for its load, or an instruction comes too soon after another.
    Wait,
    /// `trap`, or an instruction whose operands make no sense.
    Trap,
    Assertion,
    StackOverflow,
    Timeout,
    /// The host set [`Launch::cancel`](crate::Launch::cancel).
    Cancelled,
    /// There is no driver or no GPU, or the driver failed in some other way.
    Driver,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, diagnostic: Diagnostic::new(message), details: None }
    }

    pub fn code(diagnostic: Diagnostic) -> Error {
        Error { kind: ErrorKind::Code, diagnostic, details: None }
    }

    pub fn cancelled() -> Error {
        Error::new(ErrorKind::Cancelled, "the launch was cancelled")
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
