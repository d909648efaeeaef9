//! Translates a program to x86-64, where that pays.
//!
//! The translation is a second way to run the same instructions. It words no fault and decides no order that shows: it
//! hands an instruction that it lacks, or whose check fails, to the executor, and a warp to the scheduler at any exit that
//! is not simple.
//!
//! | part | its job |
//! | --- | --- |
//! | `cache` | decides when a kernel is translated, and keeps its translations |
//! | `variables`, `liveness` | tell which registers there are, and where each is needed |
//! | `form` | what is known of a register's lanes: often, one scalar plus a constant pattern |
//! | `op`, `graph`, `build` | the scalar and vector operations of a step, and arithmetic in terms of those |
//! | `lower` | makes the `plan`: cuts basic blocks into steps, and finds the form of each register |
//! | `x86` | allocates the host's registers, and assembles |
//! | `translation`, `layout`, `frame`, `workspace`, `ring` | the memory that the code uses, and running it |

mod build;
mod cache;
mod form;
mod frame;
mod graph;
mod layout;
mod liveness;
mod lower;
mod op;
mod plan;
mod ring;
mod translation;
mod variables;
mod workspace;
mod x86;

pub use cache::{Cache, Jit, LaunchJit};
pub use frame::Frame;
pub use layout::Halt;
pub use ring::Ring;
pub use translation::Translation;
pub use workspace::Workspace;
