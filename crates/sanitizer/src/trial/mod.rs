//! Sanitizes a launch on several host threads, as a trial that can be taken back.
//!
//! Each thread judges its own blocks with a record of its own. If no thread finds a fault, and none has used a byte that
//! another wrote, then every block has done what it would have done on one thread, and the trial stands. Otherwise
//! memory is put back and the launch runs again on one thread. So only that run ever reports a finding.
//!
//! Atomics whose results are not used give the blocks nothing to act on, so those may meet. Any other strong access to
//! global memory is how blocks talk to one another, and ends the trial at once.

mod backup;
mod share;

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use backup::Backups;
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use share::Share;
use share::Writes;
use warpsmith_base::parallel_map;
use warpsmith_device::{Error, Footprint, Launch, Memory, Observer, Storage, Watch, WrittenByBuffer};

use crate::record::{LaunchRecord, SharedLaunchRecord, locked};

/// A race between threads may keep a kernel from ending, so they are compared after this long, and at each doubling.
const FIRST_COMPARISON: Duration = Duration::from_secs(1);

/// The address space that a thread's record takes for each byte of a buffer of words, and that the thread itself takes.
const RECORD_PER_BYTE: u64 = 8;
const THREAD_BYTES: u64 = 80 << 20;
/// Where so much can be reserved, the address space is taken to have no limit.
const AMPLE_BYTES: u64 = 4 << 30;

/// Asking takes longer than a small launch does.
static CORES: LazyLock<Option<NonZero<usize>>> = LazyLock::new(|| std::thread::available_parallelism().ok());

/// Runs the launches of one module.
#[derive(Default)]
pub struct Trials {
    /// The kernels whose trial was taken back once, and most likely would be again.
    futile: Mutex<FxHashSet<String>>,
}

/// A launch, of any [`Watch`].
pub struct Subject<'a> {
    pub kernel: &'a str,
    pub launch: &'a Launch,
    pub memory: &'a Memory,
    /// At most so many of the host's. By default, as many as it has cores.
    pub threads: Option<NonZero<usize>>,
    /// Whether its blocks share something other than global memory, such as a heap.
    pub depends_on_order: bool,
}

/// What the threads of a trial have in common.
pub(crate) struct Trial {
    /// Which bytes were initialised before it.
    initialised: Arc<WrittenByBuffer>,
    backups: Backups,
    is_lost: AtomicBool,
    started: Instant,
    /// When the threads are next compared. Each holds it for reading while it runs.
    next_comparison: RwLock<Duration>,
    /// What each thread has written to each buffer, once all have ended.
    writes: Mutex<Vec<(u64, Writes)>>,
}

impl Trials {
    /// `attempt` runs the launch from its start with a record, on so many threads, and [finishes](SharedLaunchRecord::finish) that.
    pub fn run(
        &self,
        subject: Subject<'_>,
        observer: &dyn Observer,
        attempt: impl Fn(SharedLaunchRecord, Option<NonZero<usize>>, &dyn Observer) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Subject { kernel, launch, memory, threads, depends_on_order } = subject;
        if launch.watch == Watch::Nothing {
            return attempt(SharedLaunchRecord::default(), threads, observer);
        }
        let clusters = launch.blocks() / launch.blocks_per_cluster() as u64;
        if launch.watch == Watch::Sanitize
            && !depends_on_order
            && !locked(&self.futile).contains(kernel)
            && let Some(threads) = affordable_threads(threads.or_else(|| *CORES), clusters, memory)
        {
            let held = Held { observer, printed: Mutex::default() };
            match try_out(memory, |record| attempt(record, Some(threads), &held)) {
                Some(ending) => {
                    locked(&held.printed).iter().for_each(|text| observer.print(text));
                    return ending.inspect_err(|error| observer.fault(error));
                }
                None => _ = locked(&self.futile).insert(kernel.to_owned()),
            }
        }
        // On one thread, nothing depends on the clock, so what is watched happens in the same order every time.
        attempt(SharedLaunchRecord::default(), NonZero::new(1), observer)
    }
}

/// At least two, and no more than a limit on the address space leaves room for.
fn affordable_threads(wanted: Option<NonZero<usize>>, clusters: u64, memory: &Memory) -> Option<NonZero<usize>> {
    let wanted = clusters.min(wanted?.get() as u64);
    let fits = |threads: &u64| {
        let each = memory.mapped_bytes().saturating_mul(RECORD_PER_BYTE).saturating_add(THREAD_BYTES);
        Storage::in_pages(each.saturating_mul(*threads).min(AMPLE_BYTES)).is_some()
    };
    let mut halves =
        std::iter::successors(Some(wanted), |threads| Some(threads / 2)).take_while(|threads| *threads > 1);
    NonZero::new(halves.find(fits)? as usize)
}

/// None if the trial has been taken back.
fn try_out<T>(memory: &Memory, attempt: impl FnOnce(SharedLaunchRecord) -> T) -> Option<T> {
    // This also keeps other launches from seeing what may be taken back, and from making updates that would be lost.
    let mut written = memory.written();
    let initialised = Arc::new(std::mem::take(&mut *written));
    let trial = Arc::new(Trial {
        initialised: Arc::clone(&initialised),
        backups: Backups::default(),
        is_lost: AtomicBool::new(false),
        started: Instant::now(),
        next_comparison: RwLock::new(FIRST_COMPARISON),
        writes: Mutex::default(),
    });
    let ending = attempt(SharedLaunchRecord::for_trial(Arc::clone(&trial)));
    let is_lost = trial.is_lost();
    let all_writes = std::mem::take(&mut *locked(&trial.writes));
    drop(trial);
    *written = Arc::unwrap_or_clone(initialised);
    for (base, writes) in &all_writes {
        if is_lost {
            writes.take_back(*base, memory);
        } else if let Some(initialised) = written.get_mut(base) {
            writes.add_to(initialised);
        }
    }
    (!is_lost).then_some(ending)
}

impl Trial {
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }

    pub fn lose(&self) {
        self.is_lost.store(true, Relaxed);
    }

    /// Runs a stretch of one thread's blocks. `compare` is called when it is due, while no thread runs.
    pub fn take_turn<T>(&self, compare: impl FnOnce(), stretch: impl FnOnce() -> T) -> T {
        let read = || self.next_comparison.read().unwrap_or_else(PoisonError::into_inner);
        let mut due = read();
        if self.started.elapsed() > *due {
            drop(due);
            let mut next = self.next_comparison.write().unwrap_or_else(PoisonError::into_inner);
            if self.started.elapsed() > *next {
                compare();
                *next = 2 * self.started.elapsed();
            }
            drop(next);
            due = read();
        }
        let result = stretch();
        drop(due);
        result
    }

    /// The trial is lost if any of these threads has used a byte that another wrote.
    pub fn compare(&self, records: Vec<&mut LaunchRecord>) {
        if records.len() < 2 || self.is_lost() {
            return;
        }
        let parts = records.into_iter().filter_map(|it| Some((&it.share.as_deref()?.writes, &mut it.shadows)));
        let (all_writes, shadows): (Vec<&FxHashMap<u64, Writes>>, Vec<_>) = parts.unzip();
        let clashes = parallel_map(shadows.len(), shadows.into_iter().enumerate().collect(), |(own, shadows)| {
            shadows.iter_mut().any(|(base, shadow)| {
                let others = all_writes.iter().enumerate().filter(|(thread, _)| *thread != own);
                let others: Vec<_> = others.filter_map(|(_, writes)| writes.get(base)).collect();
                share::clashes(all_writes[own].get(base), shadow, &others)
            })
        });
        if clashes.contains(&true) {
            self.lose();
        }
    }

    pub fn collect(&self, records: &mut [LaunchRecord]) {
        let shares = records.iter_mut().filter_map(|record| record.share.take());
        locked(&self.writes).extend(shares.flat_map(|share| share.writes));
    }
}

/// Holds back what a trial prints. It lets nobody wait for it, since others cannot run beside a trial.
struct Held<'a> {
    observer: &'a dyn Observer,
    printed: Mutex<Vec<Vec<u8>>>,
}

impl Observer for Held<'_> {
    fn print(&self, text: &[u8]) {
        locked(&self.printed).push(text.to_vec());
    }

    fn progress(&self, done: u64, blocks: u64) {
        self.observer.progress(done, blocks);
    }

    fn wants_footprint(&self) -> bool {
        self.observer.wants_footprint()
    }

    fn note_footprint(&self, footprint: Footprint) {
        self.observer.note_footprint(footprint);
    }
}
