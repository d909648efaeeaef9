//! The special registers that tell a thread where it is.

use warpsmith_device::{coordinates, volume};

use super::WARP;
use crate::kernel::Position;

/// The value of a register such as `tid.x`.
pub fn register(position: Position, name: &str) -> Option<u64> {
    let (family, part) = name.split_once('.').unwrap_or((name, ""));
    let along = |triple: [u32; 3]| ["x", "y", "z"].iter().position(|&axis| axis == part).map(|at| triple[at].into());
    let [blocks, threads] = position.extents;
    let tiling = position.tiling();
    let lane = position.thread % WARP;
    let own = 1u64 << lane;
    match (family, part) {
        ("tid", _) => along(coordinates(position.thread as u64, threads)),
        ("ntid", _) => along(threads),
        ("ctaid", _) => along(coordinates(position.block, blocks)),
        ("nctaid", _) => along(blocks),
        ("clusterid", _) => along(coordinates(tiling.cluster_of(position.block).0, tiling.clusters())),
        ("nclusterid", _) => along(tiling.clusters()),
        ("cluster_ctaid", _) => along(coordinates(position.rank() as u64, tiling.cluster)),
        ("cluster_nctaid", _) => along(tiling.cluster),
        ("cluster_ctarank", _) => Some(position.rank() as u64),
        ("cluster_nctarank", _) => Some(volume(tiling.cluster)),
        // An intrinsic has a dot where PTX has an underscore.
        ("cluster", rest) => register(position, &format!("cluster_{rest}")),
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
