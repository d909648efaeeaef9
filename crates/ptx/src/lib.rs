//! PTX as a language: targets, versions and syntax. Internal to warpsmith: no stable API.

mod target;

pub use target::{Arch, ParseTargetError, Target, Variant, Version};
