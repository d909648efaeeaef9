//! IR to IR. Internal to warpsmith: no stable API.
//!
//! `pipeline` is the whole story in order. It knows its processor only as the module's `Target`.

mod aliases;
mod calls;
mod conditions;
mod copy;
mod cost;
mod cursor;
mod driver;
mod evaluate;
mod flow;
mod fold;
mod known;
mod lifetimes;
mod link;
mod location;
mod memory;
mod nest;
mod notes;
mod pass;
mod passes;
mod pipeline;
mod references;
mod repair;
mod schedule;
mod ssa;
mod symbols;
mod tidy;

pub use aliases::resolve_symbol_aliases;
pub use driver::{Observer, Options, PassLimit, PassTimes};
pub use fold::{fold, prune_constant_branches};
pub use link::{Linker, Role};
pub use notes::Notes;
pub use pipeline::pass_names;
pub use schedule::optimize;
pub use symbols::{for_each_reference, remove_dead_symbols};
