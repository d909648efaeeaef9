//! PTX's state spaces.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_intrinsics::space;
use warpsmith_ir::Space;

/// As it is written in an opcode. Generic is empty.
pub fn space_name(space: Space) -> Result<&'static str> {
    Ok(match space {
        Space::GENERIC => "",
        space::GLOBAL => ".global",
        space::SHARED => ".shared",
        space::CONSTANT => ".const",
        space::LOCAL => ".local",
        space::CLUSTER => ".shared::cluster",
        space::PARAM => ".param",
        space::TENSOR => return Err(Diagnostic::new("tensor memory can be reached only by the tcgen05 intrinsics")),
        Space(other) => return Err(Diagnostic::new(format!("an NVIDIA GPU has no address space {other}"))),
    })
}

/// Where a variable lives. One that is declared generic is in global memory.
pub fn home_space(declared: Space) -> Space {
    if declared == Space::GENERIC { space::GLOBAL } else { declared }
}

/// Whether threads have it in common, and may change it. PTX has neither atomic nor volatile accesses for other memory.
pub fn is_common(space: Space) -> bool {
    !matches!(space, space::LOCAL | space::CONSTANT | space::PARAM)
}
