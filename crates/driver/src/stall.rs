//! Tells work that waits for the host, or for other work, from work that waits for ever.
//!
//! It is a deadlock when every thread of the process either polls in vain, or sleeps with no time limit until another
//! wakes it. The system says what each thread is doing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

/// The threads are not looked at all in one instant, so it takes several looks in a row that find none at work.
const LOOKS: u32 = 3;
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(10);
/// Memory that only calls can change is given up on when the host has waited this long with no work added or ended.
/// Many programs have a thread that wakes now and then, and never makes a call.
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// Counts up whenever memory may have been changed by work.
static ACTIVITY: AtomicU64 = AtomicU64::new(0);
static WAITING_HOST_THREADS: AtomicUsize = AtomicUsize::new(0);
/// The tasks that run, and have not been found to wait.
static BUSY_TASKS: AtomicUsize = AtomicUsize::new(0);
/// How often each thread that polls in vain has tried, by its id.
static POLLERS: Mutex<BTreeMap<i32, u64>> = Mutex::new(BTreeMap::new());
/// Whether memory may be changed by another process, of which nothing is known.
static HAS_OTHER_PROCESS: AtomicBool = AtomicBool::new(false);

pub fn note_other_process() {
    HAS_OTHER_PROCESS.store(true, Ordering::Relaxed);
}

pub fn note_activity() {
    ACTIVITY.fetch_add(1, Ordering::Relaxed);
}

/// Counts something for as long as it lasts.
pub struct Counted(&'static AtomicUsize);

impl Counted {
    fn new(count: &'static AtomicUsize) -> Counted {
        count.fetch_add(1, Ordering::Relaxed);
        Counted(count)
    }

    pub fn waiting_host_thread() -> Counted {
        Counted::new(&WAITING_HOST_THREADS)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The waits of one task, which may have several threads.
pub struct Stall<'a> {
    has_waited: &'a AtomicBool,
    /// Whether the host could change what it polls with no call.
    is_host_visible: bool,
    lull: Mutex<Option<Lull>>,
    busy: Mutex<Option<Counted>>,
}

/// A time with no activity.
struct Lull {
    activity: u64,
    began: Instant,
    last_look: Instant,
    /// [`POLLERS`] at the last look.
    tries: BTreeMap<i32, u64>,
    idle_looks: u32,
    /// Since when the host has been waiting, with no task busy.
    awaited_since: Instant,
}

impl<'a> Stall<'a> {
    pub fn new(has_waited: &'a AtomicBool, is_host_visible: bool) -> Stall<'a> {
        Stall { has_waited, is_host_visible, lull: Mutex::new(None), busy: Some(Counted::new(&BUSY_TASKS)).into() }
    }

    /// This thread has polled in vain. False if it always will; else it has slept a little, and should try again.
    pub fn wait(&self) -> bool {
        self.has_waited.store(true, Ordering::Relaxed);
        *locked(&self.busy) = None;
        *locked(&POLLERS).entry(this_thread()).or_default() += 1;
        let activity = ACTIVITY.load(Ordering::Relaxed);
        let mut current = locked(&self.lull);
        current.take_if(|lull| lull.activity != activity);
        let lull = current.get_or_insert_with(|| Lull::new(activity));
        let is_deadlock = lull.is_final(self.is_host_visible);
        let sleep = (lull.began.elapsed() / 8).min(LONGEST_SLEEP);
        drop(current);
        thread::sleep(sleep);
        !is_deadlock
    }

    /// This thread no longer waits.
    pub fn end(&self) {
        locked(&POLLERS).remove(&this_thread());
        *locked(&self.busy) = Some(Counted::new(&BUSY_TASKS));
        note_activity();
    }
}

impl Lull {
    fn new(activity: u64) -> Lull {
        let now = Instant::now();
        Lull { activity, began: now, last_look: now, tries: BTreeMap::new(), idle_looks: 0, awaited_since: now }
    }

    fn is_final(&mut self, is_host_visible: bool) -> bool {
        if self.last_look.elapsed() < TIME_BETWEEN_LOOKS || HAS_OTHER_PROCESS.load(Ordering::Relaxed) {
            return false;
        }
        let tries = locked(&POLLERS).clone();
        // A try that was under way at the last look may have missed a change just before that.
        if tries
            .iter()
            .any(|(thread, count)| self.tries.get(thread).is_some_and(|earlier| count.saturating_sub(*earlier) < 2))
        {
            return false;
        }
        self.last_look = Instant::now();
        self.idle_looks = if do_all_others_sleep(&tries) { self.idle_looks + 1 } else { 0 };
        self.tries = tries;
        if WAITING_HOST_THREADS.load(Ordering::Relaxed) == 0 || BUSY_TASKS.load(Ordering::Relaxed) > 0 {
            self.awaited_since = self.last_look;
        }
        let is_forsaken = !is_host_visible && self.awaited_since.elapsed() > PATIENCE;
        self.idle_looks >= LOOKS || is_forsaken
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[allow(unsafe_code)]
fn this_thread() -> i32 {
    // SAFETY: it takes nothing.
    unsafe { libc::gettid() }
}

fn do_all_others_sleep(pollers: &BTreeMap<i32, u64>) -> bool {
    let Ok(mut threads) = fs::read_dir("/proc/self/task") else { return false };
    threads.all(|thread| {
        let Ok(thread) = thread else { return false };
        let is_poller = thread.file_name().to_string_lossy().parse().is_ok_and(|id| pollers.contains_key(&id));
        is_poller || fs::read_to_string(thread.path().join("syscall")).is_ok_and(|call| is_endless_sleep(&call))
    })
}

/// The text has the number of a system call, and then its arguments.
fn is_endless_sleep(call: &str) -> bool {
    let words: Vec<&str> = call.split(' ').collect();
    matches!(words[..], [number, _address, _operation, _value, "0x0", ..] if number.parse() == Ok(libc::SYS_futex))
}
