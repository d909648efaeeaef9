//! What the workers of a launch have in common: its progress, the first fault, and what was printed.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Course, Demands};
use crate::error::Error;
use crate::launch::{Observer, Watch};

/// How much of what a launch prints is kept.
const MAX_PRINTED_BYTES: usize = 256 << 20;

pub struct Grid<'a> {
    pub course: &'a Course<'a>,
    pub demands: Demands,
    pub observer: &'a dyn Observer,
    /// Counts blocks.
    pub ended: AtomicU64,
    /// Clusters from this one on need not run. Those before a fault still do, so that the first fault is reported.
    pub limit: AtomicU64,
    /// Counts up after any cluster has moved, at the latest before its worker calls itself stuck.
    pub epoch: AtomicU64,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
pub struct Ledger {
    pub workers: usize,
    /// How many workers have found all their clusters stuck, in which epoch.
    pub stuck: (usize, u64),
    /// The latest epoch in which a stuck cluster was polling.
    pub polled_in: Option<u64>,
    failure: Option<(u64, Error)>,
    printed: BTreeMap<u64, Vec<u8>>,
    printed_bytes: usize,
}

impl<'a> Grid<'a> {
    pub fn new(course: &'a Course<'a>, demands: Demands, observer: &'a dyn Observer) -> Grid<'a> {
        let [ended, epoch] = [0; 2].map(AtomicU64::new);
        Grid { course, demands, observer, ended, limit: course.clusters().into(), epoch, ledger: Mutex::default() }
    }

    /// Hands over what was printed, and gives the first fault.
    pub fn finish(&self) -> Result<(), Error> {
        let mut ledger = self.ledger();
        ledger.printed.values().for_each(|text| self.observer.print(text));
        ledger.failure.take().map_or(Ok(()), |(_, error)| Err(error))
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn fail(&self, cluster: u64, error: Error) {
        let mut ledger = self.ledger();
        if ledger.failure.as_ref().is_none_or(|(other, _)| cluster < *other) {
            ledger.failure = Some((cluster, error));
        }
        // A watched launch that fails on several threads runs again on one, so there is no first fault to wait for.
        let runs_again = self.course.request.watch != Watch::Nothing && ledger.workers > 1;
        self.limit.fetch_min(if runs_again { 0 } else { cluster }, SeqCst);
    }

    /// Ends the launch. An earlier fault is kept, since it is likely to be the cause.
    pub fn abandon(&self, error: Error) {
        self.ledger().failure.get_or_insert((0, error));
        self.limit.store(0, SeqCst);
    }

    pub fn keep_printed(&self, block: u64, text: Vec<u8>) {
        let mut ledger = self.ledger();
        ledger.printed_bytes += text.len();
        if ledger.printed_bytes <= MAX_PRINTED_BYTES {
            ledger.printed.entry(block).or_default().extend(text);
        }
    }
}
