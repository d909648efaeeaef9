//! The AMDGPU assembler and disassembler. Internal to warpsmith: no stable API.
//!
//! ```text
//! source ─ asm ─► CodeObject ─ object::write, object::link ─► .o, .hsaco
//! source ◄─ dis ─ CodeObject ◄─ object::read, object::bundle ─ .o, .hsaco, bundle, HIP library
//! ```
//!
//! Assembling what `dis` prints gives the same bytes, symbols and relocations. That holds because `dis` encodes every
//! instruction, descriptor and metadata note again before it prints it, and prints bytes where the two differ.

pub mod asm;
mod descriptor;
pub mod dis;
pub mod isa;
pub mod kernels;
mod metadata;
pub mod object;
mod syntax;
pub mod target;
mod text;
