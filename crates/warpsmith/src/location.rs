//! Places in texts.

use std::fmt;

use warpsmith_base::{Sources, Span};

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

impl Location {
    pub(crate) fn of(span: Span, sources: &Sources) -> Option<Location> {
        let position = sources.place(span).filter(|_| sources.binary_place(span).is_none())?;
        Some(Location { name: position.file.into(), line: position.line, column: position.column })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.name, self.line, self.column)
    }
}
