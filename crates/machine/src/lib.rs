//! What PTX means: runs it on the CPU, with every access checked. Internal to warpsmith: no stable API.
//!
//! At a kernel's first launch, it and all that it can call go through these parts:
//!
//! | part | its job | knows nothing of |
//! | --- | --- | --- |
//! | `decode` | turns PTX into a `program` of typed instructions | how they run |
//! | `passes` | order blocks, fuse addresses, narrow atomics, add watches, allocate rows | text |
//! | `program::Verified` | checks the index of every register, once | |
//! | `execute` | runs instructions, for one warp or for several in lockstep | text |
//! | `jit` | translates the same instructions to x86-64, where that pays | text, faults |
//! | `schedule` | decides which clusters, blocks, warps and lanes run when | what an instruction computes |

mod arithmetic;
mod decode;
mod execute;
mod fragment;
mod image;
mod jit;
mod lanes;
mod launch;
mod module;
mod operand;
mod outside;
mod passes;
mod program;
mod row;
mod schedule;
mod tensor_memory;
mod warp;

pub use fragment::Fragment;
pub use jit::Jit;
pub use module::{Habits, Module};
pub use outside::{Outside, Refused};
