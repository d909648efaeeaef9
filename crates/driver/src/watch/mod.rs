//! Finds races between streams, and between their work and the host's own loads and stores.
//!
//! The sanitizer's [`History`] judges both. The host's accesses are caught by taking away its access to the pages that
//! unordered work has used. That is done only while no work runs, since kernels use the same addresses.

// It protects pages, and handles signals.
#![allow(unsafe_code)]

mod caller;
mod freed;
mod pages;
mod report;
mod trap;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use caller::Caller;
use freed::Freed;
use pages::Pages;
pub use pages::is_mapped;
pub use report::Deed;
use report::{Side, Submission};
use trap::{HostAccess, Trapper, Verdict};
use warpsmith_device::{Footprint, Manner, Memory, Owner, Use};
use warpsmith_sanitizer::streams::{History, Past, Race};

use crate::address::is_host_address;
use crate::allocations::{Allocation, AllocationKind, Allocations};
use crate::settings::Reporter;
use crate::streams::Queue;
use crate::work::Point;

/// After so many reports, races only count towards the exit status.
const MAX_REPORTS: usize = 20;

/// It has a lock of its own, since the host may be caught in the middle of a call.
pub struct Watch(Arc<Mutex<Watched>>);

struct Watched {
    history: History<Arc<Submission>>,
    /// All the host's threads count as one, since nothing shows how they wait for each other.
    host: Past,
    pages: Pages,
    freed: Freed,
    /// How many tasks use memory just now.
    running: usize,
    reported: BTreeSet<String>,
    reporter: Arc<dyn Reporter>,
}

/// What is kept of a task until it has ended.
pub struct Ticket {
    submission: Arc<Submission>,
    /// The host's, when the task was submitted.
    host: Past,
    after: Vec<Arc<OnceLock<Past>>>,
    past: Arc<OnceLock<Past>>,
}

impl Ticket {
    /// It is filled in when the task has ended.
    pub fn past(&self) -> Arc<OnceLock<Past>> {
        Arc::clone(&self.past)
    }

    /// The point has to follow all that the task was to follow before.
    pub fn postpone(&mut self, until: &Point) {
        self.after = Vec::from_iter(until.past.clone());
    }

    /// Of a task that has started.
    fn before(&self) -> Past {
        let mut past = self.host.clone();
        self.after.iter().filter_map(|earlier| earlier.get()).for_each(|earlier| past.join(earlier));
        past
    }
}

impl Watch {
    pub fn new(reporter: Arc<dyn Reporter>) -> Watch {
        let watched = Arc::new(Mutex::new(Watched {
            history: History::default(),
            host: Past::default(),
            pages: Pages::default(),
            freed: Freed::default(),
            running: 0,
            reported: BTreeSet::new(),
            reporter,
        }));
        trap::add(Arc::<Mutex<Watched>>::downgrade(&watched));
        Watch(watched)
    }

    fn lock(&self) -> MutexGuard<'_, Watched> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn admit(&self, queue: Queue, deed: Deed, after: &[Point]) -> Ticket {
        let caller = if matches!(deed, Deed::Nothing) { Caller::default() } else { Caller::here() };
        Ticket {
            submission: Arc::new(Submission { queue, deed, caller }),
            host: self.lock().host.clone(),
            after: after.iter().filter_map(|point| point.past.clone()).collect(),
            past: Arc::default(),
        }
    }

    /// From here on, a race that has been reported is reported again.
    pub fn forget_reports(&self) {
        self.lock().reported.clear();
    }

    pub fn start_on_device(&self) {
        let mut watched = self.lock();
        watched.running += 1;
        watched.pages.open();
    }

    pub fn end_on_device(&self) {
        let mut watched = self.lock();
        watched.running -= 1;
        watched.guard_pages();
    }

    /// A host function can tell the other threads that it has been called, in ways that do not show.
    pub fn start_host_function(&self, ticket: &Ticket) {
        self.lock().order_host_after(&ticket.before());
    }

    /// Judges a task that has ended. One that `has_waited` has been keeping in step with the host, unwatched.
    pub fn judge(&self, ticket: Ticket, footprint: Footprint, has_waited: bool, memory: &Memory, all: &Allocations) {
        let mut watched = self.lock();
        for used in footprint.uses.iter().filter(|used| is_host_address(used.bytes.start)) {
            let start = used.bytes.start;
            if !watched.pages.knows(start)
                && let Some(region) = memory.region(start).filter(|region| region.host as u64 == region.base)
            {
                let is_registered = all.holding(start).is_some_and(|it| it.kind == AllocationKind::Registered);
                let name = memory.place(start).map(|place| place.name).unwrap_or_default();
                watched.pages.add_buffer(region.addresses(), name, !is_registered);
            }
            watched.pages.add_use(used);
        }
        let mut past = ticket.before();
        let places = footprint.places.clone();
        for race in watched.history.add(Arc::clone(&ticket.submission), &mut past, footprint) {
            let place = places.get(race.later.place as usize).cloned().unwrap_or_default();
            let later = Side::Work { submission: &ticket.submission, place };
            watched.report(&race, later, &memory.describe(race.bytes.start));
        }
        if has_waited {
            watched.order_host_after(&past);
        }
        ticket.past.get_or_init(|| past);
    }

    /// `is_idle` says that there is no work left, which could have been submitted before this.
    pub fn order_host_after<'a>(&self, pasts: impl Iterator<Item = &'a Past>, is_idle: bool) {
        let mut all = Past::default();
        pasts.for_each(|past| all.join(past));
        let watched = &mut *self.lock();
        watched.order_host_after(&all);
        if is_idle {
            watched.history.forget(&watched.host);
        }
    }

    pub fn host_knows(&self, past: &Past) -> bool {
        self.lock().host.includes(past)
    }

    /// These addresses have a new owner.
    pub fn forget_addresses(&self, addresses: Range<u64>) {
        self.lock().history.forget_addresses(addresses);
    }

    /// The buffer that starts here is about to be freed.
    pub fn leave_pages_of(&self, start: u64) {
        let mut watched = self.lock();
        if let Some(addresses) = watched.pages.remove_buffer(start) {
            watched.history.forget_addresses(addresses);
            watched.guard_pages();
        }
    }

    /// A managed or pinned buffer has been freed.
    pub fn close_pages_of(&self, Allocation { start, size, kind, .. }: Allocation, pages: Owner) {
        trap::install();
        self.lock().freed.add(start..start + size, kind.label(), pages);
    }
}

impl Watched {
    fn order_host_after(&mut self, past: &Past) {
        if !self.host.includes(past) {
            self.host.join(past);
            self.find_unordered_pages();
        }
    }

    fn find_unordered_pages(&mut self) {
        if let Some(addresses) = self.pages.clear_uses() {
            self.history.for_each_unordered(&self.host, addresses, |used| self.pages.add_use(&used));
            self.guard_pages();
        }
    }

    fn guard_pages(&mut self) {
        if self.running == 0 && self.pages.has_uses() {
            trap::install();
            self.pages.guard();
        }
    }

    fn report(&mut self, race: &Race<Arc<Submission>>, later: Side<'_>, place: &str) {
        self.report_once(report::identity(race, &later), || report::describe(race, &later, place));
    }

    fn report_once(&mut self, identity: String, describe: impl FnOnce() -> String) {
        self.reporter.note_finding();
        if self.reported.len() < MAX_REPORTS && self.reported.insert(identity) {
            self.reporter.report(&describe());
        }
    }
}

impl Trapper for Mutex<Watched> {
    fn judge(&self, access: HostAccess) -> Verdict {
        let watched = &mut *self.lock().unwrap_or_else(PoisonError::into_inner);
        let address = access.address;
        if let Some(place) = watched.freed.open(address) {
            let caller = Caller::interrupted_at(access.instruction);
            watched.report_once(format!("{caller:?}"), || report::describe_freed(&caller, access.writes, &place));
            return Verdict::GoOn;
        }
        if !watched.pages.is_guarded(address) {
            return Verdict::NotOurs { changes: watched.pages.changes() };
        }
        // The size of the access is not known, so only its first byte counts.
        let manner = if access.is_atomic { Manner::Atomic } else { Manner::Plain };
        let used = Use { manner, ..Use::plain(address..address + 1, access.writes) };
        let mut host = watched.host.clone();
        let races = watched.history.judge(&mut host, &[used]);
        if let Some(race) = races.first() {
            let caller = Caller::interrupted_at(access.instruction);
            watched.report(race, Side::Host(&caller), &watched.pages.describe(address));
            // The rest of the host's loop would only say the same again.
            host.join(&race.earlier_past);
        }
        watched.order_host_after(&host);
        if watched.pages.let_through(address, access.can_step) { Verdict::Step } else { Verdict::GoOn }
    }

    fn guard_again(&self, address: u64) {
        self.lock().unwrap_or_else(PoisonError::into_inner).pages.guard_again(address);
    }
}
