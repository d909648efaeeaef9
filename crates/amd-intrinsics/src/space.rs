//! The numbers of AMDGPU's address spaces.

use warpsmith_ir::Space;

pub const GLOBAL: Space = Space(1);
pub const REGION: Space = Space(2);
pub const LDS: Space = Space(3);
pub const CONSTANT: Space = Space(4);
pub const PRIVATE: Space = Space(5);
/// Constant memory within the low 4 GiB.
pub const SHORT_CONSTANT: Space = Space(6);
