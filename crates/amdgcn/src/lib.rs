//! IR to AMD's machine code. Internal to warpsmith: no stable API.
//!
//! A function goes through these steps, each once:
//!
//! | step | what it does |
//! | --- | --- |
//! | [`prepare`] | rewrites what the hardware has no instruction for, and gives the control flow a regular shape |
//! | `plan` | finds what differs between lanes, and the order in which a wave runs the blocks |
//! | `select` | makes machine instructions over virtual registers |
//! | `clean` | drops what selection has left unused |
//! | `pair_accesses`, `pack` | make one instruction of two |
//! | `schedule` | issues loads early |
//! | `allocate` | gives out registers, and spills |
//! | `lower` | makes plain instructions of copies, calls and frames |
//! | `finish` | adds waits, wait states and hints, and encodes |
//!
//! `object` then puts the functions in a code object, with the variables and what describes the kernels.
//! `validate` has the rules that hold after each step.

mod allocate;
mod clean;
mod code;
mod compile;
mod finish;
mod lds;
mod legal;
mod lower;
mod mir;
mod needs;
mod object;
mod pack;
mod pair_accesses;
mod plan;
mod pointer;
mod processor;
mod program;
mod schedule;
mod select;
mod shape;
mod validate;

pub use compile::{Compiled, prepare};
pub use legal::has_function;
pub use processor::Processor;
pub use program::Program;
