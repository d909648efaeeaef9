//! What is known of AMDGPU instructions without probing: where each field lies, and how each modifier is spelled.
//! Internal to warpsmith: no stable API.
//!
//! `cargo xtask amd-tables` walks these layouts to learn from llvm-mc which fields each opcode uses, and the build
//! script of `warpsmith-amdgpu` joins its tables with them. Neither needs the other to work.

mod bits;
mod field;
mod layouts;
mod modifier;
mod set;

pub use bits::Bits;
pub use field::{Encoding, Extension, Field, Holds, Layout, Mark, ModifierField, stem};
pub use layouts::layouts;
pub use modifier::{Modifier, Style};
pub use set::{Generation, InstructionSet};
