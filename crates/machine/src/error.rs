//! What can go wrong on a device.

use std::fmt;
use std::ops::Range;

use warpsmith_base::{Diagnostic, Span};

use crate::program::Origin;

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
    pub place: Option<Place>,
}

/// A thread that has a part in a fault, and its instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Party {
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub span: Span,
    pub source: Option<SourceLine>,
}

/// What the PTX's line table says of an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// A byte in a buffer or a variable, or near one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub name: String,
    pub offset: i64,
    pub size: u64,
}

impl Place {
    /// An address as seen from the nearest of some named ranges.
    pub(crate) fn nearest<N: Into<String>>(
        address: u64,
        ranges: impl IntoIterator<Item = (N, Range<u64>)>,
    ) -> Option<Place> {
        let distance = |range: &Range<u64>| {
            range.start.saturating_sub(address).max(address.saturating_add(1).saturating_sub(range.end))
        };
        let (name, Range { start, end }) = ranges.into_iter().min_by_key(|(_, range)| distance(range))?;
        Some(Place { name: name.into(), offset: address.wrapping_sub(start) as i64, size: end - start })
    }
}

/// Such as "offset 160 of arg1"; the alternate form adds ", which has 160 bytes".
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "offset {} of {}", self.offset, self.name)?;
        if f.alternate() { write!(f, ", which has {} bytes", self.size) } else { Ok(()) }
    }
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
    /// A value that came from memory or a variable which nothing had written is used.
    Uninitialised,
    /// The result of an integer division by zero is used.
    Division,
    /// A barrier that only some of its threads reach.
    Barrier,
    /// The mask of a shuffle, a vote or the like does not match the lanes that take part.
    Mask,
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

    pub fn ptx(diagnostic: Diagnostic) -> Error {
        Error { kind: ErrorKind::Ptx, diagnostic, details: None }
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

/// What one lane did wrong. The scheduler adds which thread that is, and where.
#[derive(Debug)]
pub(crate) struct Fault {
    pub kind: ErrorKind,
    pub lane: usize,
    /// Starts with a verb, to follow the thread's name.
    pub deed: String,
    /// Where they are not the running warp and its instruction.
    pub warp: Option<usize>,
    pub origin: Option<Origin>,
    pub place: Option<Place>,
    pub other: Option<Act>,
    pub help: Option<&'static str>,
}

/// What a thread did, and where.
#[derive(Debug)]
pub(crate) struct Act {
    pub block: u64,
    pub thread: usize,
    pub origin: Origin,
    pub deed: String,
}

impl Fault {
    #[cold]
    pub fn new(kind: ErrorKind, lane: usize, deed: impl Into<String>) -> Fault {
        Fault { kind, lane, deed: deed.into(), warp: None, origin: None, place: None, other: None, help: None }
    }

    pub fn by_warp(self, warp: usize) -> Fault {
        Fault { warp: Some(warp), ..self }
    }

    pub fn at(self, origin: Origin) -> Fault {
        Fault { origin: Some(origin), ..self }
    }

    pub fn about(self, place: impl Into<Option<Place>>) -> Fault {
        Fault { place: place.into(), ..self }
    }

    pub fn with(self, other: Act) -> Fault {
        Fault { other: Some(other), ..self }
    }

    pub fn help(self, help: &'static str) -> Fault {
        Fault { help: Some(help), ..self }
    }

    #[cold]
    pub fn raise<T>(self) -> Outcome<T> {
        Err(Box::new(self))
    }
}

pub(crate) type Outcome<T = ()> = Result<T, Box<Fault>>;

#[cold]
pub(crate) fn fault<T>(kind: ErrorKind, lane: usize, deed: impl Into<String>) -> Outcome<T> {
    Fault::new(kind, lane, deed).raise()
}
