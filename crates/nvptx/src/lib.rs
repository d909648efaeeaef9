//! IR to PTX. Internal to warpsmith: no stable API.
//!
//! ptxas schedules, allocates registers and combines instructions itself, so there are just two steps for a function:
//! [`legalize`] rewrites what PTX has no instruction for, and [`Emitter::function`] prints the rest in one walk.

mod abi;
mod features;
mod legal;
mod lines;
mod module;
mod names;
mod notes;
mod parts;
mod reflect;
mod select;
mod signs;
mod spaces;
mod text;
mod variables;

pub use features::Features;
pub use legal::legalize;
pub use module::{Code, Emitter};
pub use names::assign as names_in_ptx;
pub use notes::declare_notes;
pub use reflect::{Reflection, resolve_reflection};
pub use warpsmith_intrinsics::{NVPTX, space};
