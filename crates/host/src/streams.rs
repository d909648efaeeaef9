//! Launches that run beside the host, each on a thread of its own, and the streams that put them in order.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::Scope;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_runtime::{Detached, Error, Observer};

/// A launch beyond these waits for room.
const MOST_LAUNCHES: usize = 64;
/// How long a kernel that polls in vain sleeps before it tries again.
const PAUSE: Duration = Duration::from_micros(200);
/// The first try may have begun before the last change, so only later ones count.
const TRIES: u32 = 3;

/// What the host and the launches' threads share.
#[derive(Default)]
pub(crate) struct Board {
    state: Mutex<State>,
    has_changed: Condvar,
    /// Ends every launch.
    pub cancel: Arc<AtomicBool>,
}

#[derive(Default)]
struct State {
    unended: BTreeMap<u64, Progress>,
    /// What the host waits for, if it does.
    awaited: Option<Goal>,
    /// The first fault, with the place of its launch.
    fault: Option<Diagnostic>,
}

enum Goal {
    Ended(Vec<u64>),
    /// So many launches are left, at most.
    Left(usize),
}

enum Progress {
    /// Behind these launches.
    Queued(Vec<u64>),
    Working,
    /// It has polled in vain so many times since anything last happened.
    Polling(u32),
}

impl State {
    /// Memory may have changed, so earlier tries prove nothing.
    fn note_activity(&mut self) {
        let polling = self.unended.values_mut().filter(|progress| matches!(progress, Progress::Polling(_)));
        polling.for_each(|progress| *progress = Progress::Polling(0));
    }

    fn has_ended(&self, launches: &[u64]) -> bool {
        !launches.iter().any(|launch| self.unended.contains_key(launch))
    }

    fn is_host_waiting(&self) -> bool {
        match &self.awaited {
            None => false,
            Some(Goal::Ended(launches)) => !self.has_ended(launches),
            Some(Goal::Left(most)) => self.unended.len() > *most,
        }
    }

    fn is_stuck(&self, progress: &Progress) -> bool {
        match progress {
            Progress::Queued(before) => !self.has_ended(before),
            Progress::Working => false,
            Progress::Polling(tries) => *tries >= TRIES,
        }
    }
}

impl Board {
    /// Ends all launches soon, for a host that goes no further.
    pub fn abandon(&self) {
        self.cancel.store(true, Ordering::Relaxed);
    }

    /// Fails with the first fault of any launch.
    fn wait_until(&self, goal: Goal) -> Result<()> {
        let mut state = self.state.lock();
        state.note_activity();
        state.awaited = Some(goal);
        self.has_changed.wait_while(&mut state, |state| state.is_host_waiting());
        state.awaited = None;
        state.fault.clone().map_or(Ok(()), Err)
    }
}

pub(crate) struct Streams<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    pub board: &'env Board,
    observer: &'env dyn Observer,
    /// The launches that later work in a stream has to follow. An event is a stream with no work of its own.
    tails: HashMap<u64, Vec<u64>>,
    /// Streams and launches are numbered together.
    last_number: u64,
}

impl<'scope, 'env> Streams<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, board: &'env Board, observer: &'env dyn Observer) -> Self {
        Streams { scope, board, observer, tails: HashMap::new(), last_number: 0 }
    }

    pub fn create(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub fn follow(&mut self, stream: u64, other: u64) {
        if let Some(launches) = self.tails.get(&other).cloned() {
            let tail = self.tails.entry(stream).or_default();
            tail.extend(launches);
            tail.sort_unstable();
            tail.dedup();
        }
    }

    pub fn record(&mut self, event: u64, stream: u64) {
        self.tails.remove(&event);
        self.follow(event, stream);
    }

    pub fn wait(&mut self, stream: u64) -> Result<()> {
        let tail = self.tails.remove(&stream).unwrap_or_default();
        self.board.wait_until(Goal::Ended(tail))
    }

    pub fn wait_for_all(&self) -> Result<()> {
        self.board.wait_until(Goal::Left(0))
    }

    pub fn is_idle(&self) -> bool {
        self.board.state.lock().unended.is_empty()
    }

    /// Fails if a launch has.
    pub fn check(&self) -> Result<()> {
        if self.board.cancel.load(Ordering::Relaxed) { self.wait_for_all() } else { Ok(()) }
    }

    pub fn start(&mut self, stream: u64, launch: Detached, site: Span) -> Result<()> {
        self.board.wait_until(Goal::Left(MOST_LAUNCHES - 1))?;
        let number = self.create();
        let mut state = self.board.state.lock();
        self.tails.retain(|_, tail| {
            tail.retain(|launch| state.unended.contains_key(launch));
            !tail.is_empty()
        });
        let before = self.tails.insert(stream, vec![number]).unwrap_or_default();
        state.unended.insert(number, Progress::Queued(before));
        drop(state);
        let runner = Runner { number, board: self.board, observer: self.observer };
        // If there is no thread, the runner is dropped, which ends the launch.
        let thread = std::thread::Builder::new().spawn_scoped(self.scope, move || runner.run(launch, site));
        thread.map(drop).map_err(|error| Diagnostic::new(format!("cannot start a thread for this launch: {error}")))
    }
}

/// A launch's fault, as the host reports it.
pub(crate) fn launched_at(site: Span, fault: Diagnostic) -> Diagnostic {
    if fault.span().is_some() { fault.with_related(site, "launched here") } else { fault.or_at(site) }
}

/// The thread of one launch.
struct Runner<'a> {
    number: u64,
    board: &'a Board,
    observer: &'a dyn Observer,
}

impl Runner<'_> {
    fn run(self, launch: Detached, site: Span) {
        let mut state = self.board.state.lock();
        self.board.has_changed.wait_while(&mut state, |state| state.is_stuck(&state.unended[&self.number]));
        state.unended.insert(self.number, Progress::Working);
        drop(state);
        let ending = if self.board.cancel.load(Ordering::Relaxed) { Ok(()) } else { launch(&self) };
        ending.unwrap_or_else(|error| self.fail(error, site));
    }

    fn fail(&self, error: Error, site: Span) {
        let mut state = self.board.state.lock();
        if !self.board.cancel.swap(true, Ordering::Relaxed) {
            self.observer.fault(&error);
            state.fault = Some(launched_at(site, error.into()));
        }
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        let mut state = self.board.state.lock();
        state.unended.remove(&self.number);
        state.note_activity();
        self.board.has_changed.notify_all();
    }
}

impl Observer for Runner<'_> {
    fn print(&self, text: &[u8]) {
        self.observer.print(text);
    }

    fn progress(&self, done: u64, blocks: u64) {
        self.observer.progress(done, blocks);
    }

    /// It is a deadlock when the host waits, and every launch that has started keeps polling in vain.
    fn wait_for_others(&self) -> bool {
        let mut state = self.board.state.lock();
        let tries = match state.unended[&self.number] {
            Progress::Polling(tries) => tries.saturating_add(1),
            _ => {
                state.note_activity();
                0
            }
        };
        state.unended.insert(self.number, Progress::Polling(tries));
        let is_deadlock = state.is_host_waiting() && state.unended.values().all(|progress| state.is_stuck(progress));
        drop(state);
        std::thread::sleep(PAUSE);
        !is_deadlock
    }

    fn resume(&self) {
        self.board.state.lock().unended.insert(self.number, Progress::Working);
    }
}
