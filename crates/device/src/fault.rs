//! What a thread did wrong, before it is worded as an [`Error`](crate::Error).

use warpsmith_base::Span;

use crate::error::{ErrorKind, NamedOffset};

/// Where an instruction came from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// In the code that the device loaded.
    pub span: Span,
    pub line: Option<LineEntry>,
}

/// An entry of a module's line table.
#[derive(Clone, Copy, Debug)]
pub struct LineEntry {
    /// Its number in [`Dispatch::files`](crate::Dispatch::files).
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// What one lane did wrong. The scheduler adds which thread that is, and where.
#[derive(Debug)]
pub struct Fault {
    pub kind: ErrorKind,
    pub lane: usize,
    /// Starts with a verb, to follow the thread's name.
    pub deed: String,
    /// Where they are not the running warp and its instruction.
    pub warp: Option<usize>,
    pub origin: Option<Origin>,
    pub place: Option<NamedOffset>,
    pub other: Option<Act>,
    pub help: Option<&'static str>,
    /// Of all the lanes that fail theirs at once.
    pub assertions: Vec<Assertion>,
}

/// An assertion that one lane has failed.
#[derive(Debug)]
pub struct Assertion {
    pub lane: usize,
    pub claim: String,
    pub file: String,
    pub line: u32,
    pub function: String,
}

/// What a thread did, and where.
#[derive(Debug)]
pub struct Act {
    pub block: u64,
    pub thread: usize,
    pub origin: Origin,
    pub deed: String,
}

impl Fault {
    #[cold]
    pub fn new(kind: ErrorKind, lane: usize, deed: impl Into<String>) -> Fault {
        Fault {
            kind,
            lane,
            deed: deed.into(),
            warp: None,
            origin: None,
            place: None,
            other: None,
            help: None,
            assertions: Vec::new(),
        }
    }

    pub fn by_warp(self, warp: usize) -> Fault {
        Fault { warp: Some(warp), ..self }
    }

    pub fn at(self, origin: Origin) -> Fault {
        Fault { origin: Some(origin), ..self }
    }

    pub fn about(self, place: impl Into<Option<NamedOffset>>) -> Fault {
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

pub type Outcome<T = ()> = Result<T, Box<Fault>>;

#[cold]
pub fn fault<T>(kind: ErrorKind, lane: usize, deed: impl Into<String>) -> Outcome<T> {
    Fault::new(kind, lane, deed).raise()
}
