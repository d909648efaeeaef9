//! What every other crate stands on. Internal to warpsmith: no stable API.

mod bytes;
mod demangle;
mod diagnostic;
pub mod files_read;
pub mod float;
mod handles;
mod parallel;
mod source;
mod spawn;
mod suggest;

pub use bytes::little_endian;
pub use demangle::demangle;
pub use diagnostic::{Diagnostic, Result};
pub use handles::{Handle, Handles};
pub use parallel::parallel_map;
pub use source::{MAX_INPUT_BYTES, Place, Source, SourceId, Sources, Span};
pub use spawn::spawn_apart;
pub use suggest::nearest;
