//! What every other crate stands on. Internal to warpsmith: no stable API.

mod diagnostic;
pub mod float;
mod source;
mod suggest;

pub use diagnostic::{Diagnostic, Result};
pub use source::{MAX_INPUT_BYTES, Place, Source, Sources, Span};
pub use suggest::nearest;
