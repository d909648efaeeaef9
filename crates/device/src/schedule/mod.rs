//! Decides which clusters of a launch run on which of the host's threads, and which fault is reported.
//!
//! A machine says how one [`Cluster`] runs. Where a GPU has no clusters, each block is one.

mod cluster;
mod grid;
mod worker;

use std::num::NonZero;
use std::sync::atomic::AtomicU64;
use std::thread;
use std::time::{Duration, Instant};

pub use cluster::{Cluster, Pace, Patience};
use grid::Grid;
use warpsmith_base::spawn_apart;
use worker::{Share, Worker};

use crate::error::Error;
use crate::launch::{Launch, Observer};

/// A launch that ends sooner than this starts no threads.
const TIME_ALONE: Duration = Duration::from_micros(200);

/// How far a launch has come.
pub struct Course<'a> {
    pub request: &'a Launch,
    pub started: Instant,
    /// The first cluster that no worker has claimed, and no kernel has cancelled.
    pub unclaimed: AtomicU64,
}

impl Course<'_> {
    pub fn new(request: &Launch) -> Course<'_> {
        Course { request, started: Instant::now(), unclaimed: AtomicU64::new(0) }
    }

    pub fn clusters(&self) -> u64 {
        self.request.blocks() / self.request.blocks_per_cluster() as u64
    }

    pub fn is_overdue(&self) -> bool {
        self.request.timeout.is_some_and(|timeout| self.started.elapsed() > timeout)
    }

    pub fn must_stop(&self) -> bool {
        self.request.is_cancelled() || self.is_overdue()
    }
}

/// What the scheduler has to know of a kernel's clusters.
#[derive(Clone, Copy)]
pub struct Demands {
    pub warps: u64,
    /// Of the host's memory, for one cluster.
    pub bytes: u64,
    /// Whether one may wait for another.
    pub polls: bool,
    /// Whether one may take the work of another that has not started.
    pub cancels_clusters: bool,
    /// How many warps should start together, if they can run in lockstep.
    pub batch_warps: Option<u64>,
}

/// Runs a launch to its end, on at most `threads` of the host's threads.
pub fn run<'a, C: Cluster<'a>>(
    launch: &'a C::Launch,
    course: &'a Course<'a>,
    demands: Demands,
    threads: Option<NonZero<usize>>,
    observer: &'a dyn Observer,
) -> Result<(), Error> {
    let grid = Grid::new(course, demands, observer);
    let mut first = Worker::<C>::new(launch, &grid, Share::ONE_CLUSTER);
    let mut is_busy = true;
    while is_busy && threads != NonZero::new(1) && course.started.elapsed() < TIME_ALONE {
        is_busy = first.pass();
    }
    if is_busy {
        let threads = threads.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZero::get) as u64;
        let threads = threads.min(course.clusters());
        first.share = Share::new(&grid, threads);
        thread::scope(|scope| {
            let others = (1..threads).map(|_| Worker::<C>::new(launch, &grid, first.share));
            // Where the system has no thread to give, the others do its share.
            spawn_apart(scope, thread::Builder::new, others.map(|mut worker| move || while worker.pass() {}));
            while first.pass() {}
            drop(first);
        });
    }
    grid.finish()
}
