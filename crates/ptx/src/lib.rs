//! PTX as a language: targets, versions and syntax. Internal to warpsmith: no stable API.

mod kernel;
mod lexer;
mod link;
mod parser;
mod resources;
pub mod syntax;
mod target;
mod types;

pub use kernel::{Kernel, Parameter};
pub use link::link;
pub use parser::{is_ptx, parse};
pub use resources::Resources;
pub use target::{Arch, ParseTargetError, Target, Variant, Version};
pub use types::{Space, Type};
