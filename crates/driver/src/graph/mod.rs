//! Graphs. A graph is only a description: launching one submits its nodes as commands, each after those it depends on.
//!
//! `action` says what a node does, and `table` holds the graphs that a program edits. `plan` is a graph frozen in
//! order, which `executable` keeps and updates. `resources` has what outlives a graph for as long as anything uses it.
//! `captures` holds those that are being recorded. The driver's operations are in `edit`, `capture` and `launch`.

mod action;
mod capture;
pub(crate) mod captures;
mod dot;
mod edit;
mod executable;
mod launch;
pub(crate) mod plan;
pub(crate) mod resources;
mod table;

pub use action::{Action, Branching, Conditional, Edge, EdgeData, NodeKind};
pub use captures::{CaptureInfo, CaptureMode};
pub use executable::{Executable, Executables, Mismatch, MismatchKind};
pub use resources::{GraphMemory, Reservation, UserObjects};
pub use table::{Graph, Graphs, Node};
