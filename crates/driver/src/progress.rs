//! What the driver does when a piece of work starts, and when it ends.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;

use warpsmith_device::{ErrorKind, Memory};

use crate::driver::Driver;
use crate::error::{Error, Fault};
use crate::task::{Job, Outcome, Task};
use crate::work::{Point, WorkId};

/// Two words for cooperative groups, and two for `grid_sync.ptx`.
const GRID_WORKSPACE_BYTES: u64 = 16;
/// What kernels have printed is held back only up to this size.
const MAX_HELD_BYTES: usize = 16 << 20;

/// A job with all that it needs to run while the driver is unlocked.
pub(crate) struct Started {
    id: WorkId,
    job: Job,
    memory: Memory,
    /// After this, work is skipped.
    earlier_fault: Option<Fault>,
}

pub(crate) struct Ended {
    id: WorkId,
    job: Job,
    outcome: Outcome,
}

impl Started {
    pub fn may_wait(&self) -> bool {
        self.job.task.may_wait()
    }

    pub fn is_host_function(&self) -> bool {
        matches!(self.job.task, Task::Call(_))
    }

    pub fn run(self, has_waited: &AtomicBool) -> Ended {
        let Started { id, job, mut memory, earlier_fault } = self;
        let run = || match (&job.task, earlier_fault) {
            (task, None) => task.run(&mut memory, has_waited),
            (Task::Call(function), Some(fault)) => {
                function.call(Err(Error::Fault(fault)));
                Outcome::default()
            }
            _ => Outcome::default(),
        };
        // Those who wait for it must not wait for ever.
        let crashed =
            |_| Outcome { fault: Some((ErrorKind::Code, "error: a bug in Warpsmith".into())), ..Outcome::default() };
        let mut outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(crashed);
        if job.ticket.is_some() && earlier_fault.is_none() {
            outcome.footprint.uses.extend(job.task.known_uses());
        }
        Ended { id, job, outcome }
    }
}

impl Driver {
    #[allow(unsafe_code)]
    pub(crate) fn start(&mut self, id: WorkId) -> Started {
        let mut job = self.work.start(id);
        let mut earlier_fault = self.contexts.fault_of(job.context);
        match &mut job.task {
            Task::Launch(kernel) => {
                self.memory.choose_heap(kernel.heap);
                if kernel.is_cooperative {
                    match self.memory.allocate(GRID_WORKSPACE_BYTES, "the workspace of a cooperative launch") {
                        Ok(address) => kernel.launch.grid_workspace = address,
                        Err(_) => earlier_fault = Some(Fault::Other),
                    }
                }
            }
            Task::Call(_) => self.flush_printed(),
            _ => {}
        }
        earlier_fault.into_iter().for_each(|fault| self.contexts.record_fault(job.context, fault));
        if let Some((watch, ticket)) = self.watch.as_ref().zip(job.ticket.as_ref()) {
            match job.task {
                Task::Call(_) => watch.start_host_function(ticket),
                ref task if task.is_instant() => {}
                _ => watch.start_on_device(),
            }
        }
        // SAFETY: tasks neither allocate nor free. Two that use the same bytes at once are a race in the C program.
        Started { id, job, memory: unsafe { self.memory.view() }, earlier_fault }
    }

    /// Gives whether a thread waits for it, or for anything that has ended with it. `has_waited` says whether the
    /// host has gone on while it ran.
    pub(crate) fn end(&mut self, ended: Ended, has_waited: bool) -> bool {
        self.conclude(ended, has_waited) | self.do_instant_work()
    }

    /// Gives the same as `end`.
    pub(crate) fn do_instant_work(&mut self) -> bool {
        if std::mem::replace(&mut self.holds_instant_work, true) {
            return false;
        }
        let mut is_awaited = false;
        while let Some(id) = self.work.next_instant() {
            let ended = self.start(id).run(&AtomicBool::new(false));
            is_awaited |= self.conclude(ended, false);
        }
        self.holds_instant_work = false;
        is_awaited
    }

    /// Adds work of which none starts before all is there.
    pub(crate) fn all_at_once<T>(&mut self, add: impl FnOnce(&mut Driver) -> T) -> T {
        let was_held = std::mem::replace(&mut self.holds_instant_work, true);
        let result = add(self);
        self.holds_instant_work = was_held;
        self.do_instant_work();
        result
    }

    fn conclude(&mut self, Ended { id, job, outcome }: Ended, has_waited: bool) -> bool {
        let Outcome { fault, printed, mut footprint } = outcome;
        self.printed.extend(printed);
        if fault.is_some() || self.printed.len() > MAX_HELD_BYTES {
            self.flush_printed();
        }
        let point = Point { id, past: job.ticket.as_ref().map(|ticket| ticket.past()) };
        let workspace = if let Task::Launch(kernel) = &job.task { kernel.launch.grid_workspace } else { 0 };
        if let Some((watch, ticket)) = self.watch.as_ref().zip(job.ticket) {
            footprint.uses.retain(|used| !(workspace..workspace + GRID_WORKSPACE_BYTES).contains(&used.bytes.start));
            let ran_on_device = !job.task.is_instant() && !matches!(job.task, Task::Call(_));
            watch.judge(ticket, footprint, has_waited, &self.memory, &self.allocations);
            if ran_on_device {
                watch.end_on_device();
            }
        }
        if let Some((kind, report)) = fault {
            self.reporter.report(&report);
            // A test may make a kernel trap or assert on purpose, and check that it does.
            let may_be_meant = matches!(kind, ErrorKind::Trap | ErrorKind::Assertion);
            self.reporter.note_fault(may_be_meant);
            if self.settings.sanitizes && !may_be_meant {
                self.reporter.note_finding();
            }
            self.contexts.record_fault(job.context, kind.into());
        }
        // Either fails only if the context has been destroyed meanwhile, with all its memory.
        match job.task {
            Task::Free(bytes) => _ = self.release(bytes.start),
            Task::Graph(turn) => self.take_turn(turn, point),
            _ if workspace != 0 => _ = self.memory.free(workspace),
            _ => {}
        }
        self.work.end(id)
    }
}
