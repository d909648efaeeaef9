//! Finds races, overruns, uses of undefined values, divergent barriers and wrong masks, in the events of any machine.
//! Internal to warpsmith: no stable API.
//!
//! A machine keeps a [`LaunchRecord`], and a [`BlockRecord`] for each block that is running. It runs the launch on one
//! host thread, in any order, and reports what a warp does to a [`Sanitizer`], which borrows both records.
//!
//! | events | methods |
//! | --- | --- |
//! | a block starts, or goes on after others have run | `start_block`, `resume_block` |
//! | a block ends | `end_block` |
//! | accesses, with those of atomics, asynchronous copies and mbarriers | `review`; for plain ones, first `pass` |
//! | fences, and what they are made of on AMD's GPUs | `fence`, `invalidate`, `review_late` |
//! | lanes meet in a warp | `approach`, `check_members`, `meet`; in lockstep, `keep_step` |
//! | warps meet at a barrier | `approach`, `arrive`, `open` |
//! | blocks meet at a cluster's barrier | `arrive_in_cluster`, `open_cluster_barrier`, `leave_cluster_barrier` |
//! | asynchronous work is grouped and waited for | `commit_copies`, `await_copies` |
//! | a warpgroup's products start and end | `start_product`, `commit_products`, `await_products`, `leave_product_wait`, `use_registers` |
//! | tensor cores use whole matrices, and tensor memory | `review_matrices`, `await_tensor_transfers` |
//! | values move between registers | `spread`, `spoil`, `shuffle`, `forget_taints` |
//! | stacks and scopes change | `enter_function`, `place_alloca`, `change_scope`, `mark_local`, `copy_local` |
//!
//! A launch ends with a [footprint](LaunchRecord::footprint), which [`streams`] compares with other work and the host.

mod access;
mod clock;
mod cluster;
mod code;
mod convergence;
mod copies;
mod footprint;
mod initialised;
mod lanes;
mod locals;
mod order;
mod plane;
mod quick;
mod races;
mod review;
mod shadow;
mod shared;
mod site;
mod stamp;
pub mod streams;
mod taint;
mod tensor_memory;
mod warpgroup;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use access::{Access, Data, Deed};
use clock::Clock;
use cluster::ClusterRecord;
pub use code::{Advice, Code, ControlFlow, FrameLayout, Local};
use lanes::WarpSize;
pub use lanes::{Mask, first_lane, lanes_of};
use order::{Flags, Order, Timeline};
pub use quick::Transfer;
use rustc_hash::FxHashMap;
use shadow::Shadow;
pub use site::{Cache, RegisterId, Role, Scope, Site, SiteId, Update, Usage};
use stamp::END_OF_TIME;
pub use stamp::MAX_SITES;
pub use taint::{Cause, Flow, Rule};
pub use tensor_memory::{MatrixLog, TENSOR_COLUMNS, TENSOR_LANES, TensorAccess, TensorDeed};
pub use warpgroup::{PRODUCT_LANE, RegisterUse, WARPS_PER_GROUP};
use warpsmith_device::{Dispatch, Error, ErrorKind, Observer, Watch, WrittenByBuffer};

/// What the sanitizer keeps for a whole launch.
#[derive(Default)]
pub struct LaunchRecord {
    timeline: Timeline,
    /// By the start of each buffer.
    shadows: FxHashMap<u64, Shadow>,
    /// Lent by the memory, for as long as a block runs.
    pub written: WrittenByBuffer,
    flags: Flags,
    /// All that any proxy fence has come after.
    proxied: Clock,
    peeks: races::Peeks,
    detours: convergence::Detours,
    /// The first use of an uninitialised value. The launch goes on, since the cause may be a write that comes too late,
    /// and then that race is the better report.
    uninitialised: Option<Error>,
}

/// A launch's record, which its blocks borrow in turn.
#[derive(Default)]
pub struct SharedLaunchRecord(Mutex<LaunchRecord>);

impl SharedLaunchRecord {
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, LaunchRecord> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a stretch of the kernel. Sanitized launches and copies take turns at knowing which bytes are initialised.
    #[inline]
    pub fn take_turn<T>(&self, dispatch: &Dispatch<'_>, stretch: impl FnOnce() -> T) -> T {
        let mut written = (dispatch.launch.watch == Watch::Sanitize).then(|| dispatch.memory.written());
        let mut swap = || written.iter_mut().for_each(|it| std::mem::swap(&mut **it, &mut self.lock().written));
        swap();
        let result = stretch();
        swap();
        result
    }

    /// The fault that a launch reports, given how it ended. `observer` sees that first, and the launch's footprint.
    pub fn finish(
        &self,
        dispatch: &Dispatch<'_>,
        code: &Code<'_>,
        ending: Result<(), Error>,
        observer: &dyn Observer,
    ) -> Result<(), Error> {
        let mut record = std::mem::take(&mut *self.lock());
        if dispatch.launch.watch == Watch::Sanitize && observer.wants_footprint() {
            observer.note_footprint(record.footprint(dispatch, code));
        }
        let is_race = ending.as_ref().is_err_and(|error| error.kind == ErrorKind::Race);
        let held = record.peeks.first_race().filter(|_| ending.is_ok()).or(record.uninitialised);
        held.filter(|_| !is_race).map_or(ending, Err).inspect_err(|error| observer.fault(error))
    }
}

/// What the sanitizer keeps for one block.
#[derive(Default)]
pub struct BlockRecord {
    order: Order,
    /// Its place in its cluster.
    rank: usize,
    cluster: ClusterRecord,
    warps: Vec<WarpRecord>,
    carried: initialised::Carried,
    copies: copies::Copies,
    barriers: [convergence::Barrier; 16],
    /// All that an invalidation of its cache has come after.
    invalidated: Clock,
}

#[derive(Default)]
struct WarpRecord {
    /// For each byte of local memory, the lanes that have initialised it.
    local: Vec<Mask>,
    locals: locals::Locals,
    taints: taint::Taints,
    history: convergence::History,
    products: warpgroup::Products,
    invalidated: Clock,
}

impl BlockRecord {
    /// It serves one block after another, all of one rank in their clusters.
    pub fn new(dispatch: &Dispatch<'_>, rank: usize) -> BlockRecord {
        BlockRecord {
            order: Order::new(dispatch.launch, WarpSize::new(dispatch.warp_size)),
            warps: std::iter::repeat_with(WarpRecord::default).take(dispatch.warps_per_block()).collect(),
            rank,
            cluster: if rank == 0 { ClusterRecord::new(dispatch) } else { ClusterRecord::default() },
            ..BlockRecord::default()
        }
    }

    /// The first block of a cluster keeps what they have in common, and lends that to each other while it runs.
    pub fn swap_cluster(&mut self, other: &mut BlockRecord) {
        std::mem::swap(&mut self.cluster, &mut other.cluster);
    }

    /// Whether any register of a warp has been tainted. Until then, [`Sanitizer::spread`] may be left out.
    #[inline(always)]
    pub fn has_taint(&self, warp: usize) -> bool {
        !self.warps[warp].taints.is_unused()
    }
}

/// The sanitizer, on behalf of one warp.
pub struct Sanitizer<'c> {
    pub dispatch: &'c Dispatch<'c>,
    pub code: &'c Code<'c>,
    pub launch: &'c mut LaunchRecord,
    pub block: &'c mut BlockRecord,
    /// Its index in the block.
    pub warp: usize,
}

impl<'c> Sanitizer<'c> {
    /// The blocks of a cluster start together, in the order of their ranks.
    pub fn start_block(&mut self, index: u64) {
        let block = &mut *self.block;
        block.order.start(&mut self.launch.timeline, index, block.warps.len());
        if block.rank == 0 {
            block.cluster.start(block.order.met);
        }
        block.carried.clear();
        block.copies.clear();
        block.barriers = Default::default();
        block.invalidated = Clock::default();
        for warp in &mut block.warps {
            warp.local.clear();
            warp.locals.start_kernel(self.code);
            warp.taints.clear();
            warp.history.clear();
            warp.products = Default::default();
            warp.invalidated = Clock::default();
        }
    }

    pub fn resume_block(&mut self) -> Result<(), Error> {
        if self.launch.timeline.now >= END_OF_TIME {
            let message = "the launch is too long to sanitize: the limit is 2 billion barriers, shuffles and fences";
            return Err(Error::new(ErrorKind::Request, message));
        }
        self.block.order.resume(&mut self.launch.timeline);
        Ok(())
    }

    fn site(&self, site: SiteId) -> &'c Site {
        &self.code.sites[site as usize]
    }

    #[inline(always)]
    fn size(&self) -> WarpSize {
        self.block.order.size
    }

    #[inline(always)]
    fn thread(&self, lane: usize) -> usize {
        self.size().thread(self.warp, lane)
    }

    #[inline(always)]
    fn own(&mut self) -> &mut WarpRecord {
        &mut self.block.warps[self.warp]
    }
}
