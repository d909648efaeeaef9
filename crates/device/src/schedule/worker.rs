//! The clusters of one host thread.
//!
//! A worker usually runs a batch of neighbouring clusters to their end before it starts the next. When its clusters are only
//! waiting, it starts more beside them, since they may be waiting for those. When every worker's clusters are stuck, and
//! nobody outside the launch can help them, that is a deadlock.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread;

use super::cluster::{self, Cluster, Pace, Patience};
use super::grid::Grid;
use crate::error::{Error, ErrorKind};
use crate::launch::Watch;

/// How many warps one worker keeps in flight at most, which is as many as the largest GPU does, and how much memory they may
/// take.
const MAX_RESIDENT_WARPS: u64 = 148 * 64;
const MAX_RESIDENT_BYTES: u64 = 256 << 20;
/// How many clusters a worker claims at once, at most. Neighbours tend to use the same cache lines.
const MAX_CLAIM: u64 = 64;
/// A batch in lockstep takes turns in one pass of this many, so that a loop without end holds nothing up for long.
const LOCKSTEP_PASSES: u32 = 128;

/// How many clusters a worker takes at a time.
#[derive(Clone, Copy)]
pub struct Share {
    /// A claim takes at most this fraction of the clusters that are left, so that all workers end at about the same time.
    parts: u64,
    /// Nor does it take more than this.
    most: u64,
    /// How many start together and run in lockstep. None, where they cannot or have too few warps.
    batch: Option<u64>,
}

impl Share {
    pub const ONE_CLUSTER: Share = Share { parts: u64::MAX, most: 1, batch: None };

    pub fn new(grid: &Grid<'_>, threads: u64) -> Share {
        if grid.demands.cancels_clusters {
            return Share::ONE_CLUSTER;
        }
        let parts = if threads == 1 { 1 } else { 4 * threads };
        let warps = grid.demands.warps;
        let batch = grid.demands.batch_warps.map(|most| (most / warps).min(grid.course.clusters() / parts).max(1));
        // A watched worker keeps a record of the memory that it uses, which is smaller where that lies together.
        let most = if grid.course.request.watch == Watch::Nothing { MAX_CLAIM } else { u64::MAX };
        Share { parts, most, batch: batch.filter(|batch| batch * warps > 1) }
    }

    /// Claims more clusters, if none are left.
    fn refill(self, claimed: &mut Range<u64>, grid: &Grid<'_>) {
        if claimed.is_empty() {
            let unclaimed = grid.course.clusters().saturating_sub(grid.course.unclaimed.load(Relaxed));
            let count = (unclaimed / self.parts).clamp(1, self.most).next_multiple_of(self.batch.unwrap_or(1));
            let start = grid.course.unclaimed.fetch_add(count, Relaxed);
            *claimed = start..start + count;
        }
    }
}

pub struct Worker<'a, 'g, C: Cluster<'a>> {
    launch: &'a C::Launch,
    grid: &'g Grid<'g>,
    pub share: Share,
    claimed: Range<u64>,
    resident: Vec<C>,
    /// Those that have ended, to be started again.
    spare: Vec<C>,
    /// How many passes the batch has made, for as long as it keeps in lockstep.
    passes_in_step: Option<u32>,
    lockstep: C::Lockstep,
    /// Blocks that have ended since progress was last reported.
    ended: u64,
    has_moved: bool,
    stuck_in: Option<u64>,
    /// Whether the observer has been told that this thread waits for somebody outside the launch.
    waits_for_others: bool,
}

impl<'a, 'g, C: Cluster<'a>> Worker<'a, 'g, C> {
    pub fn new(launch: &'a C::Launch, grid: &'g Grid<'g>, share: Share) -> Self {
        grid.ledger().workers += 1;
        Worker {
            launch,
            grid,
            share,
            claimed: 0..0,
            resident: Vec::new(),
            spare: Vec::new(),
            passes_in_step: None,
            lockstep: C::new_lockstep(launch),
            ended: 0,
            has_moved: false,
            stuck_in: None,
            waits_for_others: false,
        }
    }

    /// Advances each of its clusters once. False when it has nothing left to do.
    pub fn pass(&mut self) -> bool {
        let grid = self.grid;
        if self.resident.is_empty() && !self.admit_batch() {
            return false;
        }
        let is_in_step = self.advance_in_step();
        let launch = self.launch;
        let advance = |cluster: &mut C| match cluster.has_ended() {
            true => Ok(Pace::Ended),
            false if is_in_step => Ok(Pace::Working),
            false => C::in_turn(launch, || cluster::advance(cluster, grid.course)),
        };
        let epoch = grid.epoch.load(SeqCst);
        let mut best = Pace::Endless;
        let mut at = 0;
        while let Some(cluster) = self.resident.get_mut(at) {
            let outcome = (cluster.index() < grid.limit.load(Relaxed)).then(|| advance(cluster));
            cluster.take_printed(|block, text| grid.keep_printed(block, text));
            match outcome {
                Some(Ok(Pace::Ended)) => {
                    self.spare.push(self.resident.remove(at));
                    self.ended += grid.course.request.blocks_per_cluster() as u64;
                }
                Some(Ok(pace)) => {
                    best = best.max(pace);
                    at += 1;
                    self.report_progress();
                    continue;
                }
                Some(Err(error)) => grid.fail(self.resident.remove(at).index(), error),
                None => drop(self.resident.remove(at)),
            }
            best = Pace::Ended;
        }
        if best > Pace::Stuck {
            self.has_moved = true;
            self.resume();
        }
        self.passes_in_step.take_if(|_| best < Pace::Working);
        let is_time_to_report =
            self.ended > MAX_CLAIM || (self.claimed.end - self.claimed.start).is_multiple_of(MAX_CLAIM);
        if best == Pace::Ended && (is_time_to_report || grid.course.must_stop()) {
            self.report_progress();
        }
        let may_wait_for_others = grid.demands.polls && matches!(best, Pace::Stuck | Pace::Waiting);
        let wanted = if may_wait_for_others { self.resident.len() } else { 0 };
        let admitted = (0..wanted).filter(|_| self.admit()).count();
        if best <= Pace::Stuck && admitted == 0 {
            self.note_stuck(epoch, best);
        }
        true
    }

    /// Whether the clusters have had their pass in lockstep, and need no turns.
    fn advance_in_step(&mut self) -> bool {
        let Some(passes) = &mut self.passes_in_step else { return false };
        *passes = (*passes + 1) % LOCKSTEP_PASSES;
        self.has_moved = true;
        let count = self.resident.len() as u64;
        let renew = || {
            self.share.refill(&mut self.claimed, self.grid);
            let first = self.claimed.start;
            (first + count <= self.claimed.end.min(self.grid.limit.load(Relaxed))).then(|| {
                self.claimed.start += count;
                self.ended += count * self.grid.course.request.blocks_per_cluster() as u64;
                first
            })
        };
        *passes != 0 && C::advance_in_step(&mut self.resident, self.launch, &mut self.lockstep, renew)
    }

    fn admit_batch(&mut self) -> bool {
        self.passes_in_step = self.share.batch.map(|_| 0);
        (0..self.share.batch.unwrap_or(1)).take_while(|_| self.admit()).count() > 0
    }

    /// Starts one more cluster, if there is one and there is room for it.
    fn admit(&mut self) -> bool {
        let grid = self.grid;
        let resident = self.resident.len() as u64;
        if resident * grid.demands.warps >= MAX_RESIDENT_WARPS || resident * grid.demands.bytes > MAX_RESIDENT_BYTES {
            return false;
        }
        self.share.refill(&mut self.claimed, grid);
        let Some(index) = self.claimed.next().filter(|index| *index < grid.limit.load(Relaxed)) else { return false };
        let mut cluster = self.spare.pop().unwrap_or_else(|| C::new(self.launch));
        *cluster.patience() = Patience::default();
        match cluster.start(index) {
            Ok(()) => self.resident.push(cluster),
            Err(error) => grid.fail(index, error),
        }
        self.resident.len() as u64 > resident
    }

    fn report_progress(&mut self) {
        let grid = self.grid;
        let launch = grid.course.request;
        let newly = std::mem::take(&mut self.ended);
        let ended = grid.ended.fetch_add(newly, Relaxed) + newly;
        grid.observer.progress(ended, launch.blocks());
        if ended < launch.blocks() && launch.is_cancelled() {
            grid.abandon(Error::cancelled());
        } else if let Some(timeout) = launch.timeout.filter(|_| ended < launch.blocks() && grid.course.is_overdue()) {
            let when = format!("after {timeout:?}, when {ended} of {} blocks have ended", launch.blocks());
            grid.abandon(match self.resident.first() {
                Some(cluster) => cluster.stalled(ErrorKind::Timeout, &format!("still, {when}")),
                None => Error::new(ErrorKind::Timeout, format!("timeout: the kernel is still running {when}")),
            });
        }
    }

    /// All its clusters were stuck in a pass that began in `epoch`.
    fn note_stuck(&mut self, epoch: u64, pace: Pace) {
        let grid = self.grid;
        if std::mem::take(&mut self.has_moved) {
            grid.epoch.fetch_add(1, SeqCst);
            return;
        }
        let mut ledger = grid.ledger();
        if grid.epoch.load(SeqCst) != epoch {
            return;
        }
        let others = if ledger.stuck.1 == epoch { ledger.stuck.0 } else { 0 };
        ledger.stuck = (others + usize::from(self.stuck_in.replace(epoch) != Some(epoch)), epoch);
        let are_all_stuck = ledger.stuck.0 == ledger.workers;
        ledger.polled_in = if pace == Pace::Stuck && grid.demands.polls { Some(epoch) } else { ledger.polled_in };
        let is_polling = ledger.polled_in == Some(epoch);
        drop(ledger);
        self.waits_for_others |= are_all_stuck && is_polling;
        if are_all_stuck && !(is_polling && grid.observer.wait_for_others()) {
            grid.abandon(
                self.resident[0].stalled(ErrorKind::Deadlock, "for ever, with no thread left to end its wait"),
            );
        }
        thread::yield_now();
    }

    fn resume(&mut self) {
        if std::mem::take(&mut self.waits_for_others) {
            self.grid.observer.resume();
        }
    }
}

impl<'a, C: Cluster<'a>> Drop for Worker<'a, '_, C> {
    fn drop(&mut self) {
        self.resume();
        let mut ledger = self.grid.ledger();
        ledger.workers -= 1;
        self.grid.epoch.fetch_add(1, SeqCst);
    }
}
