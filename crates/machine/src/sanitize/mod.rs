//! Finds races, overruns, uses of undefined values, divergent barriers and wrong masks.
//!
//! A sanitized kernel is decoded apart, with steps of its own that `decode::watch` adds, so other launches pay nothing.
//! It runs on one host thread. An instruction that uses memory leaves its [`Access`]es in a log, which is then reviewed;
//! plain loads and stores first try a short way, in `quick`.

mod clock;
mod convergence;
mod copies;
mod initialised;
mod locals;
mod order;
mod plane;
mod quick;
mod races;
mod shadow;
mod site;
mod stamp;
mod taint;

use order::{Flags, Order, Timeline};
use rustc_hash::FxHashMap;
use shadow::Shadow;
use stamp::END_OF_TIME;
use warpsmith_device::{
    Error, ErrorKind, Fault, Outcome, Pointer, SHARED_START, Window, Written, WrittenByBuffer, fault,
};

use crate::access::{Access, Address, Context, Deed, Part};
use crate::schedule::Job;
use crate::warp::{ALL, LANES, Mask, Warp, first_lane};

pub use quick::Transfer;
pub use site::{Role, Site, SiteId, Usage};
pub use stamp::MAX_SITES;
pub use taint::{Cause, Flow, RegisterId, Rule};

/// What the sanitizer keeps for a whole launch.
#[derive(Default)]
pub struct GridWatch {
    timeline: Timeline,
    /// By the start of each buffer.
    shadows: FxHashMap<u64, Shadow>,
    pub written: WrittenByBuffer,
    flags: Flags,
    peeks: races::Peeks,
    detours: convergence::Detours,
    /// The first use of an uninitialised value. The launch goes on, since the cause may be a write that comes too late,
    /// and then that race is the better report.
    uninitialised: Option<Error>,
}

impl GridWatch {
    /// The fault that a launch reports, given how it ended.
    pub fn verdict(&mut self, ending: Result<(), Error>) -> Result<(), Error> {
        let is_race = ending.as_ref().is_err_and(|error| error.kind == ErrorKind::Race);
        let held = self.peeks.first_race().filter(|_| ending.is_ok()).or(self.uninitialised.take());
        held.filter(|_| !is_race).map_or(ending, Err)
    }
}

/// What the sanitizer keeps for one block.
#[derive(Default)]
struct BlockWatch {
    order: Order,
    shadow: Option<Shadow>,
    written: Written,
    warps: Vec<WarpWatch>,
    carried: initialised::Carried,
    copies: copies::Copies,
    barriers: [convergence::Barrier; 16],
}

#[derive(Default)]
struct WarpWatch {
    /// For each byte of local memory, the lanes that have initialised it.
    local: Vec<Mask>,
    locals: locals::Locals,
    taints: taint::Taints,
    places: convergence::Places,
}

/// What one block's context holds. `grid` is the launch's only while the block runs.
pub struct Watches {
    grid: GridWatch,
    block: BlockWatch,
}

impl Watches {
    pub fn new(job: &Job<'_>, warps: usize) -> Watches {
        let warps = std::iter::repeat_with(WarpWatch::default).take(warps).collect();
        let block = BlockWatch {
            warps,
            written: Written::none(SHARED_START, job.dispatch.shared_bytes),
            ..BlockWatch::default()
        };
        Watches { grid: GridWatch::default(), block }
    }
}

/// The sanitizer, on behalf of one warp.
pub struct Sanitizer<'c> {
    job: &'c Job<'c>,
    grid: &'c mut GridWatch,
    block: &'c mut BlockWatch,
    warp: usize,
}

impl Context<'_> {
    /// None unless the launch is sanitized.
    #[inline]
    pub fn sanitizer(&mut self) -> Option<Sanitizer<'_>> {
        let Watches { grid, block } = self.watch.as_deref_mut()?;
        Some(Sanitizer { job: self.job, grid, block, warp: self.warp })
    }

    /// Takes the launch's record before the block runs, or gives it back, so that no access needs a lock.
    pub fn swap_grid_watch(&mut self) {
        if let Some(watches) = &mut self.watch {
            std::mem::swap(&mut watches.grid, &mut self.job.watch());
        }
    }

    /// For the steps that only a sanitized launch has.
    #[inline]
    pub fn sanitize<T: Default>(&mut self, check: impl FnOnce(&mut Sanitizer<'_>) -> Outcome<T>) -> Outcome<T> {
        self.sanitizer().map_or(Ok(T::default()), |mut sanitizer| check(&mut sanitizer))
    }
}

impl<'c> Sanitizer<'c> {
    /// Stamps that an earlier block left in shared memory can stay: they are older than this one.
    pub fn start_block(&mut self, index: u64) {
        let block = &mut *self.block;
        block.order.start(&mut self.grid.timeline, index, self.job.launch.blocks(), block.warps.len());
        block.written.clear();
        block.carried.clear();
        block.copies.clear();
        block.shadow.iter_mut().for_each(|shadow| shadow.pass_barrier(false));
        block.barriers = Default::default();
        for warp in &mut block.warps {
            warp.local.clear();
            warp.locals.start_kernel(self.job.program);
            warp.taints.clear();
            warp.places = Default::default();
        }
    }

    pub fn resume_block(&mut self) -> Result<(), Error> {
        if self.grid.timeline.now >= END_OF_TIME {
            let message = "the launch is too long to sanitize: the limit is 2 billion barriers, shuffles and fences";
            return Err(Error::new(ErrorKind::Request, message));
        }
        self.block.order.resume(&mut self.grid.timeline);
        Ok(())
    }

    pub fn fence(&mut self, site: SiteId, mask: Mask) {
        if let Site { releases: true, scope: Some(scope), .. } = *self.site(site) {
            self.block.order.fence(&mut self.grid.timeline, self.warp, mask, scope);
        }
    }

    /// Checks and records all that one instruction did to memory.
    pub fn review(&mut self, warp: &Warp, site: SiteId, data: &Data, log: &[Access], mask: Mask) -> Outcome {
        self.fence(site, mask);
        let narrow = |part: Part, access: &Access| {
            let (pointer, size) = part.of(warp, access.pointer, access.size);
            Access { pointer, size, ..*access }
        };
        let narrowed: Option<Vec<_>> = data.part.map(|part| log.iter().map(|access| narrow(part, access)).collect());
        let log = narrowed.as_deref().unwrap_or(log);
        let is_spread = || log.iter().any(|access| access.pointer.address != log[0].pointer.address);
        let is_tile = self.site(site).is_volatile && is_spread();
        for access in log {
            if access.pointer.window == Window::Local {
                if access.deed != Deed::Allocate {
                    self.check_local_bounds(access)?;
                }
                continue;
            }
            self.check_variable_bounds(access)?;
            self.check_races(site, access, is_tile && access.pointer.window == Window::Shared)?;
            self.synchronise(site, access);
            if access.deed.writes() {
                self.own().places.note_store(site, 1 << access.pointer.lane);
            }
        }
        self.track_values(warp, site, data, log, mask);
        // Lanes have what they load for one another before any goes on. Nothing waits for what they store.
        if self.site(site).role == Role::Matrix && !log.iter().any(|access| access.deed.writes()) {
            self.block.order.meet_in_warp(&mut self.grid.timeline, self.warp, ALL);
        }
        Ok(())
    }

    /// Passes on what threads know through a flag or an mbarrier.
    fn synchronise(&mut self, site: SiteId, &Access { pointer, size, deed }: &Access) {
        let (Site { role, scope, .. }, thread) = (self.site(site), self.thread(pointer.lane));
        let Some(scope) = scope else { return self.follow_mbarrier(*role, pointer, deed) };
        for word in pointer.address / 4..(pointer.address + size).div_ceil(4) {
            if !matches!(deed, Deed::Write { .. }) && *role != Role::Reduction {
                self.block.order.read_flag(thread, word, &self.grid.flags);
            }
            if deed.writes() {
                let is_for_all = *scope == site::Scope::Device && pointer.window == Window::Global;
                self.block.order.set_flag(self.warp, word, is_for_all.then_some(&mut self.grid.flags));
            }
        }
    }

    /// Variables and blocks of the heap have gaps between them. Those in shared memory are never initialised.
    fn check_variable_bounds(&self, &Access { pointer, size, deed }: &Access) -> Outcome {
        let Pointer { window, address, .. } = pointer;
        let is_in_gap = match window {
            Window::Shared => {
                self.block.written.missing(address, size) != 0
                    && !self.job.dispatch.is_in_shared_variable(address, size)
            }
            _ => {
                !matches!(deed, Deed::Allocate | Deed::Free)
                    && self.job.dispatch.memory.is_in_gap(address..address + size)
            }
        };
        if !is_in_gap {
            return Ok(());
        }
        let place = self.job.dispatch.place(pointer);
        let deed = format!("{} {size} bytes at {place:#}", deed.verb());
        Fault::new(ErrorKind::Bounds, pointer.lane, deed).about(place).raise()
    }

    fn site(&self, site: SiteId) -> &'c Site {
        &self.job.program.sites[site as usize]
    }

    fn thread(&self, lane: usize) -> usize {
        self.warp * LANES + lane
    }

    fn own(&mut self) -> &mut WarpWatch {
        &mut self.block.warps[self.warp]
    }
}

/// The registers that an instruction moves to or from memory.
#[derive(Clone, Default)]
pub struct Data {
    /// None stands for a constant or a sink.
    pub registers: Vec<Option<RegisterId>>,
    /// Of a load or a store, whose registers are its elements.
    pub address: Option<Address>,
    pub part: Option<Part>,
    /// Whether no other load has the same base.
    pub is_lone: bool,
}

fn out_of_memory<T>(mask: Mask) -> Outcome<T> {
    fault(ErrorKind::OutOfMemory, first_lane(mask), "uses a buffer that is too large for the sanitizer to follow")
}
