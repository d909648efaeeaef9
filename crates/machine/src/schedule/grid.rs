//! Shares a grid's blocks among the host's threads, and keeps what they have in common: the first fault, and what was
//! printed.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use warpsmith_base::spawn_apart;
use warpsmith_device::{Error, Observer};

use super::Job;
use super::block::Block;
use super::worker::{Share, Worker};

/// A launch that ends sooner than this starts no threads.
const TIME_ALONE: Duration = Duration::from_micros(200);
/// How much of what a launch prints is kept.
const MAX_PRINTED_BYTES: usize = 256 << 20;

pub struct Grid<'a> {
    pub job: &'a Job<'a>,
    pub observer: &'a dyn Observer,
    pub unclaimed: AtomicU64,
    pub ended: AtomicU64,
    /// Blocks from this one on need not run. Those before a fault still do, so that the first fault is reported.
    pub limit: AtomicU64,
    /// Counts up after any block has moved, at the latest before its worker calls itself stuck.
    pub epoch: AtomicU64,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
pub struct Ledger {
    pub workers: usize,
    /// How many workers have found all their blocks stuck, in which epoch.
    pub stuck: (usize, u64),
    failure: Option<(u64, Error)>,
    printed: BTreeMap<u64, Vec<u8>>,
    printed_bytes: usize,
}

pub fn run(job: &Job<'_>, threads: Option<NonZero<usize>>, observer: &dyn Observer) -> Result<(), Error> {
    let (limit, [unclaimed, ended, epoch]) = (job.launch.blocks().into(), [0; 3].map(AtomicU64::new));
    let grid = Grid { job, observer, unclaimed, ended, limit, epoch, ledger: Mutex::default() };
    let mut first = Worker::new(&grid, Share::ONE_BLOCK);
    // On one thread, nothing that happens depends on the clock.
    let mut is_busy = true;
    while is_busy && threads != NonZero::new(1) && job.started.elapsed() < TIME_ALONE {
        is_busy = first.pass();
    }
    if is_busy {
        let threads = threads.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZero::get) as u64;
        let threads = threads.min(job.launch.blocks());
        first.share = Share::new(job, threads);
        thread::scope(|scope| {
            let others = (1..threads).map(|_| Worker::new(&grid, first.share));
            // Where the system has no thread to give, the others do its share.
            spawn_apart(scope, thread::Builder::new, others.map(|mut worker| move || while worker.pass() {}));
            while first.pass() {}
            drop(first);
        });
    }
    let mut ledger = grid.ledger();
    ledger.printed.values().for_each(|text| observer.print(text));
    ledger.failure.take().map_or(Ok(()), |(_, error)| Err(error))
}

impl Grid<'_> {
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn fail(&self, block: u64, error: Error) {
        let mut ledger = self.ledger();
        if ledger.failure.as_ref().is_none_or(|(other, _)| block < *other) {
            ledger.failure = Some((block, error));
        }
        self.limit.fetch_min(block, SeqCst);
    }

    /// Ends the launch. An earlier fault is kept, since it is likely to be the cause.
    pub fn abandon(&self, error: Error) {
        self.ledger().failure.get_or_insert((0, error));
        self.limit.store(0, SeqCst);
    }

    pub fn keep_printed(&self, block: &mut Block<'_>) {
        if !block.context.printed.is_empty() {
            let (text, mut ledger) = (std::mem::take(&mut block.context.printed), self.ledger());
            ledger.printed_bytes += text.len();
            if ledger.printed_bytes <= MAX_PRINTED_BYTES {
                ledger.printed.entry(block.index).or_default().extend(text);
            }
        }
    }
}
