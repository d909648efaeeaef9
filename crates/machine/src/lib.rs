//! What PTX means: runs it on the CPU, with every access checked. Internal to warpsmith: no stable API.
//!
//! At a kernel's first launch, `decode` turns it and all that it can call into a `program`: basic blocks of steps,
//! each of which does one instruction for the 32 lanes of a `warp`. The files of `instructions` say which steps an
//! instruction becomes, and `schedule` decides which lanes, warps and blocks run when.

mod access;
mod common;
mod decode;
mod fragment;
mod instructions;
mod lanes;
mod module;
mod printf;
mod program;
mod schedule;
mod step;
mod transfer;
mod warp;

pub use fragment::{Fragment, Outside, Refused};
pub use module::Module;
