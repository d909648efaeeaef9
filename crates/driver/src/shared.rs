//! A driver behind its lock, the workers that do its work, and the host's waits for them.
//!
//! Waking a thread takes longer than a small kernel does. So a thread that waits does the work that it is waiting for,
//! and for as long as work keeps coming, one worker looks for the rest between short naps, with no need to be woken.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::driver::Driver;
use crate::error::Result;
use crate::stall;
use crate::task::{Job, Task};
use crate::work::{Wait, WorkId};

/// So many commands can run at once, and wait for each other.
const MAX_WORKERS: usize = 64;
/// As much as a program's own threads usually have, since its host functions run there.
const WORKER_STACK_BYTES: usize = 8 << 20;
const NAP: Duration = Duration::from_micros(100);
/// After so many naps with no new work, a worker sleeps until it is woken.
const MAX_NAPS: u32 = 20;
/// A call that leaves more commands than this unended waits for half of them.
const MAX_BACKLOG: usize = 1 << 13;
/// After this long, a kernel that may be polling and a host function are taken to be waiting for the host.
const PATIENCE_WITH_KERNELS: Duration = Duration::from_secs(2);
const PATIENCE_WITH_HOST_FUNCTIONS: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct SharedDriver(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    wakes_worker: Condvar,
    work_has_ended: Condvar,
}

struct State {
    driver: Driver,
    running: Vec<Running>,
    workers: usize,
    /// The workers that are about to look for work, and those that sleep.
    looking: usize,
    asleep: usize,
    /// How many sleepers have been told to wake, and have not yet.
    wake_calls: usize,
    /// The threads that wait for any work to end.
    settling: usize,
}

struct Running {
    id: WorkId,
    /// From when it is taken to be waiting for the host.
    overdue_at: Option<Instant>,
    has_waited: Arc<AtomicBool>,
}

type Guard<'a> = MutexGuard<'a, State>;

impl Running {
    fn is_waiting(&self) -> bool {
        if self.overdue_at.is_some_and(|time| time <= Instant::now()) {
            self.has_waited.store(true, Ordering::Relaxed);
        }
        self.has_waited.load(Ordering::Relaxed)
    }
}

impl SharedDriver {
    pub fn new(driver: Driver) -> SharedDriver {
        let state =
            State { driver, running: Vec::new(), workers: 0, looking: 0, asleep: 0, wake_calls: 0, settling: 0 };
        let shared = Shared { state: state.into(), wakes_worker: Condvar::new(), work_has_ended: Condvar::new() };
        SharedDriver(Arc::new(shared))
    }

    /// A call that panicked has returned its error, and the calls after it go on.
    fn lock(&self) -> Guard<'_> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a call, and sees to any work that it adds.
    ///
    /// A sanitized call returns only when that work has ended or waits for the host. The host is not thereby ordered
    /// after it, and its footprint is known by the time that the host could race with it.
    pub fn with<T>(&self, call: impl FnOnce(&mut Driver) -> T) -> T {
        let mut state = self.lock();
        let last_id = state.driver.work.last_id();
        let result = call(&mut state.driver);
        if state.driver.work.last_id() != last_id {
            stall::note_activity();
            if state.driver.settings.sanitizes {
                state = self.settle(state, 0);
            } else if state.driver.work.len() > MAX_BACKLOG {
                state = self.settle(state, MAX_BACKLOG / 2);
            }
            self.call_workers(&mut state);
        }
        result
    }

    pub fn wait(&self, wait: &Wait) -> Result {
        let mut state = self.lock();
        for point in &wait.points {
            state = self.wait_for(state, point.id);
        }
        self.call_workers(&mut state);
        state.driver.query(wait)
    }

    /// For a program that ends: lets all work end that needs nothing more of the host.
    pub fn finish(&self) {
        self.settle(self.lock(), 0).driver.flush_printed();
    }

    fn wait_for<'a>(&'a self, mut state: Guard<'a>, goal: WorkId) -> Guard<'a> {
        let mut obstacles = Vec::new();
        while !state.driver.work.has_ended(goal) {
            let id = obstacles.last().copied().unwrap_or(goal);
            let work = &mut state.driver.work;
            if work.has_ended(id) {
                obstacles.pop();
            } else if let Some(obstacle) = work.obstacle(id) {
                obstacles.push(obstacle);
            } else if work.ready_job(id).is_some_and(|job| !matches!(job.task, Task::Call(_))) {
                let _waiting = stall::Counted::waiting_host_thread();
                state = self.run(state, id);
            } else {
                work.note_awaited(goal);
                self.call_workers(&mut state);
                let _waiting = stall::Counted::waiting_host_thread();
                state = self.0.work_has_ended.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
        state
    }

    /// Waits until only `backlog` commands are left, or all that are left may be waiting for the host.
    fn settle<'a>(&'a self, mut state: Guard<'a>, backlog: usize) -> Guard<'a> {
        while state.driver.work.len() > backlog {
            let work = &state.driver.work;
            let is_sure_to_end = |id: &WorkId| work.ready_job(*id).is_some_and(|job: &Job| !job.task.may_wait());
            let sure_to_end = work.ready().find(is_sure_to_end);
            if let Some(id) = sure_to_end {
                state = self.run(state, id);
                continue;
            }
            self.call_workers(&mut state);
            let may_start = state.driver.work.ready().len() > 0 && state.looking > 0;
            if !may_start && state.running.iter().all(Running::is_waiting) {
                break;
            }
            state.settling += 1;
            state = self.0.work_has_ended.wait_timeout(state, NAP).unwrap_or_else(PoisonError::into_inner).0;
            state.settling -= 1;
        }
        state
    }

    /// Runs a piece of work that is ready, with the driver unlocked.
    fn run<'a>(&'a self, mut state: Guard<'a>, id: WorkId) -> Guard<'a> {
        let started = state.driver.start(id);
        let patience = if started.is_host_function() { PATIENCE_WITH_HOST_FUNCTIONS } else { PATIENCE_WITH_KERNELS };
        let overdue_at = started.may_wait().then(|| Instant::now() + patience);
        let has_waited = Arc::new(AtomicBool::new(false));
        state.running.push(Running { id, overdue_at, has_waited: Arc::clone(&has_waited) });
        self.call_workers(&mut state);
        drop(state);

        let ended = started.run(&has_waited);
        stall::note_activity();

        let mut state = self.lock();
        state.running.retain(|running| running.id != id);
        if state.driver.end(ended, has_waited.load(Ordering::Relaxed)) || state.settling > 0 {
            self.0.work_has_ended.notify_all();
        }
        state
    }

    /// Sees that each piece of work that is ready has a worker on its way.
    fn call_workers(&self, state: &mut State) {
        while state.looking < state.driver.work.ready().len() {
            if state.asleep > 0 {
                state.asleep -= 1;
                state.wake_calls += 1;
                self.0.wakes_worker.notify_one();
            } else if state.workers < MAX_WORKERS && self.spawn_worker() {
                state.workers += 1;
            } else {
                return;
            }
            state.looking += 1;
        }
    }

    fn spawn_worker(&self) -> bool {
        let shared = self.clone();
        let builder = thread::Builder::new().name("warpsmith".into()).stack_size(WORKER_STACK_BYTES);
        builder.spawn(move || shared.serve()).is_ok()
    }

    fn serve(&self) {
        let mut state = self.lock();
        let mut naps = 0;
        loop {
            let oldest = state.driver.work.ready().next();
            if let Some(id) = oldest {
                state.looking -= 1;
                state = self.run(state, id);
                state.looking += 1;
                naps = 0;
            } else if naps < MAX_NAPS && state.looking == 1 {
                let last_id = state.driver.work.last_id();
                drop(state);
                thread::sleep(NAP);
                state = self.lock();
                naps = if state.driver.work.last_id() == last_id { naps + 1 } else { 0 };
            } else {
                state.looking -= 1;
                state.asleep += 1;
                let woken = self.0.wakes_worker.wait_while(state, |state| state.wake_calls == 0);
                state = woken.unwrap_or_else(PoisonError::into_inner);
                state.wake_calls -= 1;
                naps = 0;
            }
        }
    }
}
