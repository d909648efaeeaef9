//! Who runs when. Each level has a state and a file of its own.
//!
//! | level | its state | decides |
//! | --- | --- | --- |
//! | launch | `Grid`, and a `Worker` for each host thread | which clusters run on which thread, and which fault is reported |
//! | cluster | `Cluster` | when its blocks have their turns, and whether they are stuck |
//! | block | `Block` | when its warps have their turns, and when barriers open |
//! | warp | `WarpState` | which lanes run next, their meetings and their calls |
//!
//! Where their order does not show, `lockstep` gives many warps a head start together.

mod block;
mod calls;
mod cluster;
mod grid;
mod group;
mod lockstep;
mod warp;
mod worker;

use std::num::NonZero;
use std::thread;
use std::time::Duration;

use warpsmith_base::spawn_apart;
use warpsmith_device::{Error, Observer};

use crate::launch::LaunchState;
use grid::Grid;
use worker::{Share, Worker};

/// A launch that ends sooner than this starts no threads.
const TIME_ALONE: Duration = Duration::from_micros(200);

pub fn run(launch: &LaunchState<'_>, threads: Option<NonZero<usize>>, observer: &dyn Observer) -> Result<(), Error> {
    let grid = Grid::new(launch, observer);
    let mut first = Worker::new(&grid, Share::ONE_CLUSTER);
    // On one thread, nothing that happens depends on the clock.
    let mut is_busy = true;
    while is_busy && threads != NonZero::new(1) && launch.started.elapsed() < TIME_ALONE {
        is_busy = first.pass();
    }
    if is_busy {
        let threads = threads.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZero::get) as u64;
        let threads = threads.min(launch.clusters());
        first.share = Share::new(launch, threads);
        thread::scope(|scope| {
            let others = (1..threads).map(|_| Worker::new(&grid, first.share));
            // Where the system has no thread to give, the others do its share.
            spawn_apart(scope, thread::Builder::new, others.map(|mut worker| move || while worker.pass() {}));
            while first.pass() {}
            drop(first);
        });
    }
    grid.finish()
}
