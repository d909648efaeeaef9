//! The numbers of NVIDIA's address spaces.

use warpsmith_ir::Space;

pub const GLOBAL: Space = Space(1);
pub const SHARED: Space = Space(3);
pub const CONSTANT: Space = Space(4);
pub const LOCAL: Space = Space(5);
pub const TENSOR: Space = Space(6);
/// The shared memory of any block of the cluster.
pub const CLUSTER: Space = Space(7);
pub const PARAM: Space = Space(101);
