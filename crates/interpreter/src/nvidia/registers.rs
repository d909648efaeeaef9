//! The special registers that tell a thread where it is.

use warpsmith_device::coordinates;

use super::WARP;
use crate::kernel::Position;

/// The value of a register such as `tid.x`. Each block is a cluster of its own.
pub fn register(position: Position, name: &str) -> Option<u64> {
    let (family, part) = name.split_once('.').unwrap_or((name, ""));
    let along = |triple: [u32; 3]| ["x", "y", "z"].iter().position(|&axis| axis == part).map(|at| triple[at].into());
    let [blocks, threads] = position.extents;
    let lane = position.thread % WARP;
    let own = 1u64 << lane;
    match (family, part) {
        ("tid", _) => along(coordinates(position.thread as u64, threads)),
        ("ntid", _) => along(threads),
        ("ctaid" | "clusterid", _) => along(coordinates(position.block, blocks)),
        ("nctaid" | "nclusterid", _) => along(blocks),
        ("warpsize", _) => Some(WARP as u64),
        ("warpid", _) => Some((position.thread / WARP) as u64),
        ("laneid", _) => Some(lane as u64),
        ("lanemask", "eq") => Some(own),
        ("lanemask", "lt") => Some(own - 1),
        ("lanemask", "le") => Some(2 * own - 1),
        ("lanemask", "ge") => Some(!(own - 1)),
        ("lanemask", "gt") => Some(!(2 * own - 1)),
        ("dynamic_smem_size", _) => Some(position.dynamic_shared),
        _ => None,
    }
}
