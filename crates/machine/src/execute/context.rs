//! What instructions can reach beyond their own warp.

use warpsmith_device::{Outcome, Pointer, Vectors, Watch};
use warpsmith_sanitizer::{Access, BlockRecord, Deed, LaunchRecord, MatrixLog, RecordKeeper, Sanitizer};

use crate::launch::LaunchState;
use crate::operand::Part;
use crate::row::Row;
use crate::tensor_memory::TensorMemory;

/// How many loads and stores have their latest address remembered.
pub const TRAILS: usize = 64;

/// What the warps of one block have in common.
pub struct Context<'a> {
    pub launch: &'a LaunchState<'a>,
    pub vectors: Vectors,
    /// Its shared memory, which is kept in rows only to align it.
    pub shared: Vec<Row>,
    /// Of the block in its cluster.
    pub rank: usize,
    /// The shared memory of each block of the cluster, by its rank, until that block ends. It is empty with one block.
    pub neighbours: Vec<Option<Neighbour>>,
    /// Of each block of the cluster, by its rank. The first block keeps them, and lends them to the one that runs.
    pub tensor_memories: Vec<TensorMemory>,
    /// Whether it has done something that another cluster could notice, or seen time pass.
    pub had_effect: bool,
    /// Whether a wait for an mbarrier has succeeded in the turn of the warp that runs.
    pub has_passed_mbarrier: bool,
    pub printed: Vec<u8>,
    /// The last address that each of some loads and stores used, for guessing its next.
    pub trails: [u64; TRAILS],
    pub block: u64,
    /// The index of the warp that is running.
    pub warp: usize,
    /// What the instruction at hand has done, if the launch watches it.
    pub log: Vec<Access>,
    pub matrix_log: MatrixLog,
    pub is_logging: bool,
    /// Of the instruction at hand.
    pub part: Option<Part>,
    records: Option<Box<Records>>,
}

/// The start of a block's [`Context::shared`]. The blocks of a cluster stay together, and run one at a time.
#[derive(Clone, Copy)]
pub struct Neighbour(pub *mut u8);

// SAFETY: it moves to another thread only with its whole cluster.
#[allow(unsafe_code)]
unsafe impl Send for Neighbour {}

/// What the sanitizer keeps. The launch's record is here only while the block runs, so that no access needs a lock.
struct Records {
    launch: LaunchRecord,
    block: BlockRecord,
    keeper: RecordKeeper,
}

impl<'a> Context<'a> {
    pub fn new(launch: &'a LaunchState<'a>, rank: usize) -> Context<'a> {
        let records = (launch.request.watch == Watch::Sanitize).then(|| {
            let block = BlockRecord::new(&launch.dispatch, rank);
            Box::new(Records { launch: LaunchRecord::default(), block, keeper: launch.record.keeper() })
        });
        let shared = vec![Row::default(); (launch.dispatch.shared_bytes as usize).div_ceil(size_of::<Row>())];
        Context {
            launch,
            vectors: Vectors::detect(),
            shared,
            rank,
            neighbours: Vec::new(),
            tensor_memories: Vec::new(),
            had_effect: false,
            has_passed_mbarrier: false,
            printed: Vec::new(),
            trails: [0; TRAILS],
            block: 0,
            warp: 0,
            log: Vec::new(),
            matrix_log: MatrixLog::default(),
            is_logging: false,
            part: None,
            records,
        }
    }

    #[inline(always)]
    pub fn is_sanitized(&self) -> bool {
        self.records.is_some()
    }

    /// None unless the launch is sanitized.
    #[inline]
    pub fn sanitizer(&mut self) -> Option<Sanitizer<'_>> {
        let Records { launch, block, .. } = self.records.as_deref_mut()?;
        Some(Sanitizer { dispatch: &self.launch.dispatch, code: &self.launch.code, launch, block, warp: self.warp })
    }

    #[inline]
    pub fn sanitize(&mut self, check: impl FnOnce(&mut Sanitizer<'_>) -> Outcome) -> Outcome {
        self.sanitizer().map_or(Ok(()), |mut sanitizer| check(&mut sanitizer))
    }

    /// Takes the launch's record before the block runs, or gives it back.
    pub fn swap_launch_record(&mut self) {
        if let Some(records) = &mut self.records {
            records.keeper.swap(&mut records.launch);
        }
    }

    /// Takes what the whole cluster has from its first block, or gives it back.
    pub fn swap_cluster_state(&mut self, first: &mut Context<'_>) {
        std::mem::swap(&mut self.tensor_memories, &mut first.tensor_memories);
        if let Some((own, first)) = self.records.as_mut().zip(first.records.as_mut()) {
            own.block.swap_cluster(&mut first.block);
        }
    }

    /// Whether any register of the running warp has been tainted.
    #[inline(always)]
    pub fn has_taint(&self) -> bool {
        self.records.as_ref().is_some_and(|records| records.block.has_taint(self.warp))
    }

    #[inline(always)]
    pub fn note(&mut self, pointer: Pointer, size: usize, deed: Deed) {
        if self.is_logging {
            self.log.push(Access { pointer, size: size as u64, deed });
        }
    }

    /// Puts one access in the place of the last `count` in the log.
    #[inline(always)]
    pub fn note_instead(&mut self, count: usize, pointer: Pointer, size: usize, deed: Deed) {
        self.log.truncate(self.log.len().saturating_sub(count));
        self.note(pointer, size, deed);
    }
}
