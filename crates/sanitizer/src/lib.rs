//! Finds races, overruns, uses of undefined values, divergent barriers and wrong masks, in the events of any machine.
//! Internal to warpsmith: no stable API.
//!
//! A machine keeps a [`LaunchRecord`] for each host thread, and a [`BlockRecord`] for each block that is running. It runs
//! the blocks in any order, on as many threads as [`Trials`] says, and reports what a warp does to a [`Sanitizer`], which
//! borrows both records.
//!
//! | events | methods |
//! | --- | --- |
//! | a block starts, or goes on after others have run | `start_block`, `resume_block` |
//! | a block ends | `end_block` |
//! | accesses, with those of atomics, asynchronous copies and mbarriers | `before_write`, `review`; for plain ones, first `pass` |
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
//! A launch ends with a [footprint](warpsmith_device::Footprint), which [`streams`] compares with other work and the host.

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
mod record;
mod review;
mod shadow;
mod shared;
mod site;
mod stamp;
pub mod streams;
mod taint;
mod tensor_memory;
mod trial;
mod warpgroup;

pub use access::{Access, Data, Deed};
use clock::Clock;
use cluster::ClusterRecord;
pub use code::{Advice, Code, ControlFlow, FrameLayout, Local};
use lanes::WarpSize;
pub use lanes::{Mask, first_lane, lanes_of};
use order::Order;
pub use quick::Transfer;
pub use record::{LaunchRecord, RecordKeeper, SharedLaunchRecord};
pub use site::{Cache, RegisterId, Role, Scope, Site, SiteId, Update, Usage};
use stamp::END_OF_TIME;
pub use stamp::MAX_SITES;
pub use taint::{Cause, Flow, Rule};
pub use tensor_memory::{MatrixLog, TENSOR_COLUMNS, TENSOR_LANES, TensorAccess, TensorDeed};
pub use trial::{Subject, Trials};
pub use warpgroup::{PRODUCT_LANE, RegisterUse, WARPS_PER_GROUP};
use warpsmith_device::{Dispatch, Error, ErrorKind};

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
        if self.launch.share.as_ref().is_some_and(|share| share.trial.is_lost() || self.launch.uninitialised.is_some())
        {
            return Err(Error::new(ErrorKind::Request, "the launch has to run on one thread"));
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
