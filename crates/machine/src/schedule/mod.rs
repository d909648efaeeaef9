//! Who runs when. Each level has a state and a file of its own.
//!
//! | level | its state | decides |
//! | --- | --- | --- |
//! | launch | in `device::schedule` | which clusters run on which thread, and which fault is reported |
//! | cluster | `Cluster` | when its blocks have their turns, and whether they are stuck |
//! | block | `Block` | when its warps have their turns, and when barriers open |
//! | warp | `WarpState` | which lanes run next, their meetings and their calls |
//!
//! Where their order does not show, `lockstep` gives many warps a head start together, or `ring` does in
//! `translated` code.

mod block;
mod calls;
mod cluster;
mod group;
mod lockstep;
mod ring;
mod translated;
mod turns;
mod warp;

use std::num::NonZero;

use warpsmith_device::schedule::{self, Demands};
use warpsmith_device::{Error, Observer, Watch};

use crate::launch::LaunchState;
use crate::row::Row;
use cluster::Cluster;

pub fn run<'a>(
    launch: &'a LaunchState<'a>,
    threads: Option<NonZero<usize>>,
    observer: &'a dyn Observer,
) -> Result<(), Error> {
    let program = launch.program;
    let rows = u64::from(program.registers.rows + program.functions[0].frame_size / 4);
    let warps = launch.blocks_per_cluster * launch.dispatch.warps_per_block() as u64;
    let is_plain = launch.request.watch == Watch::Nothing
        && launch.blocks_per_cluster == 1
        && !program.has_cluster_barriers
        && !program.uses_tensor_memory;
    let all_warps = launch.course.clusters().saturating_mul(warps);
    launch.warm(0, 1);
    // Each warp of a batch has to be made once. A launch that makes up for that is nearly sure to be translated.
    let is_large = launch.jit.is_possible() && all_warps >= 32 * ring::BATCH_WARPS;
    let demands = Demands {
        warps,
        bytes: rows * warps * size_of::<Row>() as u64 + launch.blocks_per_cluster * launch.dispatch.shared_bytes,
        polls: program.polls,
        cancels_clusters: program.cancels_clusters,
        batch_warps: is_plain.then_some(if is_large { ring::BATCH_WARPS } else { lockstep::BATCH_WARPS }),
    };
    schedule::run::<Cluster<'a>>(launch, &launch.course, demands, threads, observer)
}
