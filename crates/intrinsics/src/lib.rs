//! The one table of `llvm.nvvm.*` intrinsics and clang's `__nvvm_*` builtins. Internal to warpsmith: no stable API.
//!
//! The table is the text under `table/`, which `docs/intrinsics.md` explains. Readers know NVIDIA's GPUs as
//! [`NVPTX`], which turns calls into IR, and the back end turns that IR into PTX with [`select`].

mod call;
mod constraint;
mod gate;
mod generic;
mod inline;
mod listing;
mod select;
mod signature;
pub mod space;
mod table;
mod target;
mod template;

pub use call::build_call;
pub use constraint::Constraint;
pub use gate::Gate;
pub use inline::inline_ptx_version;
pub use listing::{Entry, entries};
pub use select::{Selection, select};
pub use signature::{Kind, Operand, Param, Set, Values};
pub use table::{Intrinsic, Row, all, find, nearest};
pub use target::NVPTX;
pub use template::{Piece, next_piece};
