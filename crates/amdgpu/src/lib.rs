//! The AMDGPU assembler and disassembler. Internal to warpsmith: no stable API.
//!
//! ```text
//! source ─ asm ─► CodeObject ─ object::write, object::link ─► .o, .hsaco
//! source ◄─ dis ─ CodeObject ◄─ read, read::bundle ───────── .o, .hsaco, bundle, HIP library
//! ```
//!
//! Each of `asm`, `dis`, `hazards`, `kernels`, `read`, `isa`, `syntax`, `object` and `descriptor` uses only those named after it.
//!
//! Assembling what `dis` prints gives the same bytes, symbols and relocations. That holds because `dis` encodes every
//! instruction, descriptor and metadata note again before it prints it, and prints bytes where the two differ.

pub mod asm;
pub mod descriptor;
pub mod dis;
pub mod hazards;
pub mod isa;
pub mod kernels;
pub mod metadata;
pub mod object;
pub mod read;
mod syntax;
pub mod target;
mod text;
