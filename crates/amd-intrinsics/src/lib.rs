//! The one table of `llvm.amdgcn.*` intrinsics. Internal to warpsmith: no stable API.
//!
//! The table is `table.txt`, whose first lines explain it. Readers know AMD's GPUs as [`AMDGPU`], which turns calls into
//! IR, and the back end follows each row's recipe.

mod call;
pub mod space;
mod table;
mod target;

pub use table::{PREFIX, Row, all, find};
pub use target::AMDGPU;
