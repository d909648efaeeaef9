//! What the blocks of a cluster have in common: their shared memory, their barrier, and their lifetimes.

use warpsmith_device::{Act, Dispatch, ErrorKind, Fault, Outcome, Pointer, Window, rank_of};

use crate::Sanitizer;
use crate::clock::{Clock, Time};
use crate::copies::{Mbarriers, Pipelines};
use crate::order::Flags;
use crate::shared::{SharedRecord, Visit};
use crate::site::SiteId;

/// The block that is running has it. See [`BlockRecord::swap_cluster`](crate::BlockRecord::swap_cluster).
#[derive(Default)]
pub struct ClusterRecord {
    /// Stamps in shared memory from before this are an earlier cluster's.
    pub started: Time,
    /// By the rank of the block.
    pub memories: Vec<SharedRecord>,
    pub mbarriers: Mbarriers,
    pub pipelines: Pipelines,
    /// What only its blocks may acquire.
    pub flags: Flags,
    /// What was known at the arrivals so far at its barrier, and at all those of the phases that are complete.
    arrived: Clock,
    passed: Clock,
}

impl ClusterRecord {
    pub fn new(dispatch: &Dispatch<'_>) -> ClusterRecord {
        let memory = |rank| SharedRecord::new(rank, dispatch.shared_bytes);
        let memories = (0..dispatch.launch.blocks_per_cluster()).map(memory).collect();
        ClusterRecord { memories, ..ClusterRecord::default() }
    }

    /// Stamps that an earlier cluster left in shared memory can stay: they are older than this one.
    pub fn start(&mut self, now: Time) {
        self.started = now;
        self.mbarriers.clear();
        self.pipelines.clear();
        self.flags.clear();
        self.arrived = Clock::default();
        self.passed = Clock::default();
        for memory in &mut self.memories {
            memory.written.clear();
            memory.visits.clear();
            memory.shadow.iter_mut().for_each(|shadow| shadow.pass_barrier(false));
        }
    }

    /// Of an address that the machine has accessed.
    #[inline(always)]
    pub fn memory_at(&mut self, address: u64) -> &mut SharedRecord {
        &mut self.memories[rank_of(address)]
    }
}

impl Sanitizer<'_> {
    /// The warp arrives at its cluster's barrier. A relaxed arrival releases too, since it is used after reads and after
    /// the setting up of mbarriers, which it does order in practice.
    pub fn arrive_in_cluster(&mut self) {
        let block = &mut *self.block;
        block.order.release(&mut self.launch.timeline, self.warp, block.order.size.all(), &mut block.cluster.arrived);
    }

    /// Every thread of the cluster has arrived, or exited.
    pub fn open_cluster_barrier(&mut self) {
        let cluster = &mut self.block.cluster;
        cluster.passed.join(&std::mem::take(&mut cluster.arrived));
    }

    /// The warp's wait at that barrier is over.
    pub fn leave_cluster_barrier(&mut self) {
        let block = &mut *self.block;
        block.order.acquire(self.warp, block.order.size.all(), &block.cluster.passed);
    }

    /// All the block's threads have exited, and its shared memory is gone. Some thread has to have waited for each access
    /// by another block.
    pub fn end_block(&mut self) -> Outcome {
        let block = &mut *self.block;
        if !block.order.is_clustered {
            return Ok(());
        }
        block.order.meet_in_block(&mut self.launch.timeline);
        // The cluster's barrier counts a thread that has exited as having arrived.
        block.order.release(&mut self.launch.timeline, 0, block.order.size.all(), &mut block.cluster.arrived);
        let visits = block.cluster.memories[block.rank].visits.iter();
        let unordered =
            visits.filter(|&(&(other, thread), visit)| !block.order.is_before((other, thread, visit.time), 0));
        let Some((&(other, thread), visit)) = unordered.min_by_key(|(who, _)| **who) else { return Ok(()) };
        let place = self.dispatch.place(visit.pointer);
        let visitor = self.dispatch.name_thread(other, thread);
        let origin = self.code.sites[visit.site as usize].origin;
        Fault::new(ErrorKind::Race, 0, format!("exits with its whole block while {visitor} uses {place}"))
            .by_warp(0)
            .about(place)
            .with(Act { block: other, thread, origin, deed: "uses it here".into() })
            .help("a block has to stay until the others are done with its memory: end with cluster.sync()")
            .raise()
    }

    pub(crate) fn is_remote(&self, pointer: Pointer) -> bool {
        pointer.window == Window::Shared && rank_of(pointer.address) != self.block.rank
    }

    pub(crate) fn note_visit(&mut self, site: SiteId, pointer: Pointer) {
        let who = (self.block.order.block, self.thread(pointer.lane));
        let visit = Visit { time: self.launch.timeline.now, site, pointer };
        self.block.cluster.memory_at(pointer.address).visits.insert(who, visit);
    }
}
