//! What every other crate stands on. Internal to warpsmith: no stable API.

mod bytes;
mod demangle;
mod diagnostic;
pub mod float;
mod handles;
mod parallel;
mod scalar;
mod source;
mod spawn;
mod suggest;

pub use bytes::little_endian;
pub use demangle::demangle;
pub use diagnostic::{Diagnostic, DiagnosticKind, Result};
pub use handles::{Handle, Handles};
pub use parallel::parallel_map;
pub use scalar::Scalar;
pub use source::{Listing, MAX_INPUT_BYTES, Position, Source, SourceId, Sources, Span};
pub use spawn::spawn_apart;
pub use suggest::nearest;
