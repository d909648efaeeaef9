//! PTX as a language: targets, versions and syntax. Internal to warpsmith: no stable API.

mod features;
mod forms;
mod gpu;
mod kernel;
mod lexer;
mod link;
pub mod notes;
mod parser;
mod program;
mod reach;
mod registers;
mod resources;
pub mod syntax;
mod target;
pub mod tensor_map;
mod text;
mod types;
mod validate;

pub use gpu::Gpu;
pub use parser::{is_ptx, parse};
pub use program::{SUPPLIED_BY_DRIVER, check_defined, link_program, mentions};
pub use registers::estimate_registers;
pub use resources::Resources;
pub use target::{Arch, ParseTargetError, PtxTarget, Variant, Version};
pub use text::{stated_target, stated_version, terminated};
pub use types::{Space, Type};
pub use warpsmith_device::{Kernel, Parameter};
