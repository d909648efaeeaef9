//! Puts launches that run beside the host in order, and tells those that wait for others from those that wait for ever.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use warpsmith_device::Observer;

/// A launch beyond these waits for room.
const MOST_LAUNCHES: usize = 64;
/// How long a kernel that polls in vain sleeps before it tries again.
const PAUSE: Duration = Duration::from_micros(200);
/// The first try may have begun before the last change, so only later ones count.
const TRIES: u32 = 3;

/// What the host and the launches' threads share.
#[derive(Default)]
struct Board {
    state: Mutex<State>,
    has_changed: Condvar,
}

#[derive(Default)]
struct State {
    unended: BTreeMap<u64, Progress>,
    /// What the host waits for, if it does.
    awaited: Option<Goal>,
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

/// An event is a stream with no work of its own.
#[derive(Default)]
pub struct Streams {
    board: Arc<Board>,
    /// The launches that later work in a stream has to follow.
    tails: HashMap<u64, Vec<u64>>,
    /// Streams and launches are numbered together, from 1.
    last_number: u64,
}

impl Streams {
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

    fn wait_until(&self, goal: Goal) {
        let mut state = self.board.state.lock();
        state.note_activity();
        state.awaited = Some(goal);
        self.board.has_changed.wait_while(&mut state, |state| state.is_host_waiting());
        state.awaited = None;
    }

    pub fn wait(&mut self, stream: u64) {
        if let Some(tail) = self.tails.remove(&stream) {
            self.wait_until(Goal::Ended(tail));
        }
    }

    pub fn wait_for_all(&self) {
        self.wait_until(Goal::Left(0));
    }

    pub fn is_idle(&self) -> bool {
        self.board.state.lock().unended.is_empty()
    }

    /// Takes the next place in a stream.
    pub fn enqueue(&mut self, stream: u64) -> Turn {
        self.wait_until(Goal::Left(MOST_LAUNCHES - 1));
        let number = self.create();
        let mut state = self.board.state.lock();
        self.tails.retain(|_, tail| {
            tail.retain(|launch| state.unended.contains_key(launch));
            !tail.is_empty()
        });
        let before = self.tails.insert(stream, vec![number]).unwrap_or_default();
        state.unended.insert(number, Progress::Queued(before));
        Turn { number, board: Arc::clone(&self.board) }
    }
}

/// A launch's place in the order. The launch has ended when this is dropped.
pub struct Turn {
    number: u64,
    board: Arc<Board>,
}

/// What a running launch tells of itself.
struct Listener<'a> {
    number: u64,
    board: &'a Board,
    observer: &'a dyn Observer,
}

impl Turn {
    /// Waits for the launches before it, and so needs a thread of its own. What `launch` prints goes to `observer`.
    pub fn run(self, observer: &dyn Observer, launch: impl FnOnce(&dyn Observer)) {
        let mut state = self.board.state.lock();
        self.board.has_changed.wait_while(&mut state, |state| state.is_stuck(&state.unended[&self.number]));
        state.unended.insert(self.number, Progress::Working);
        drop(state);
        launch(&Listener { number: self.number, board: &self.board, observer });
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut state = self.board.state.lock();
        state.unended.remove(&self.number);
        state.note_activity();
        self.board.has_changed.notify_all();
    }
}

impl Observer for Listener<'_> {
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
