//! What the IR means, in the most obvious way. Internal to warpsmith: no stable API.
//!
//! [`Program::load`] puts a verified module's variables into a [`Memory`], and [`Program::call`] runs one of its
//! functions to the end, with a [`Host`] to supply the functions that it only declares. A `thread` does the same in
//! steps, so that [`Grid::launch`] can interleave many to run a kernel. Only `nvidia` and `amd` know intrinsics.
//!
//! An access that is out of bounds, misaligned or to a constant, a division by zero and `unreachable` are faults at the
//! instruction's place. Poison and undefined bits are followed through values and memory (`flaw`), and the
//! `referee` hears when one decides a branch, an address or a divisor. Where the IR allows several results, each run
//! takes its own (`choices`).

mod access;
mod amd;
mod arena;
mod choices;
mod datum;
mod flaw;
mod float;
mod host;
mod integer;
mod kernel;
mod lanewise;
mod launch;
mod layout;
mod memory;
mod nvidia;
mod program;
mod pure;
mod referee;
mod thread;

pub use arena::Arena;
pub use choices::Freedom;
pub use datum::{Datum, Word};
pub use flaw::{Cause, Flaw, Shade};
pub use host::{Call, Callee, Host};
pub use kernel::{Failure, FailureKind, Grid, Trace};
pub use memory::Memory;
pub use program::Program;
pub use referee::source_line;
