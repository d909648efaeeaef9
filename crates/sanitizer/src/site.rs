//! What the sanitizer needs to know of an instruction.

use warpsmith_device::Origin;

/// An index into [`Code::sites`](crate::Code::sites). No instruction has the first.
pub type SiteId = u32;

/// Numbers the registers of a whole program, predicates included.
pub type RegisterId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Cluster,
    Device,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// A load, a store, and all that does not use memory.
    #[default]
    Ordinary,
    Atomic,
    /// An atomic with no result, so that it acquires nothing.
    Reduction,
    /// Reads texels, and blends them into its results.
    Fetch,
    /// An asynchronous copy that its own thread waits for.
    Copy,
    /// An asynchronous copy that signals an mbarrier, or has groups of its own.
    BulkCopy,
    /// A store or an update that signals an mbarrier.
    AsyncStore,
    /// Arrives at an mbarrier when the earlier copies of its thread are complete.
    ArriveAfterCopies,
    MbarrierInit,
    Mbarrier,
    /// It needs the whole warp.
    Matrix,
    /// An asynchronous product of a whole warpgroup, or one of its fences and waits.
    WarpgroupProduct,
    /// These two move a whole warp's registers from and to tensor memory, or wait for that.
    TensorLoad,
    TensorStore,
    /// A product, a copy or a shift in tensor memory, which one thread starts.
    Pipelined,
    /// Arrives at an mbarrier when those of its thread are complete.
    ArriveAfterPipeline,
    /// A barrier that all its threads have to reach at the same instruction.
    AlignedBarrier,
    /// A store that was still in flight at a barrier.
    Late,
}

/// Who shares a cache that stores from elsewhere do not reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    OfBlock,
    /// It stands before that of the block.
    OfWarp,
}

/// What becomes of the value that a load or an atomic gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Usage {
    #[default]
    Unused,
    /// It is at most compared.
    Tested,
    /// It reaches memory or an address.
    Kept,
}

/// What an atomic does to its word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Update {
    CompareAndSwap,
    Exchange,
    /// Repeating it changes nothing: a minimum, a maximum, an and or an or.
    Idempotent,
    #[default]
    Other,
}

#[derive(Debug, Default)]
pub struct Site {
    pub origin: Origin,
    /// Reports quote it, and the lanes of a meeting have to agree on it.
    pub opcode: Box<str>,
    pub role: Role,
    /// None for a plain access. Two strong accesses do not race if each is in the scope of the other.
    pub scope: Option<Scope>,
    pub update: Update,
    pub is_load: bool,
    pub is_volatile: bool,
    /// Whether it is a fence, or has one before its write.
    pub releases: bool,
    /// Whether it shows earlier plain writes to the asynchronous units, which read memory by a way of their own.
    pub is_proxy_fence: bool,
    pub usage: Usage,
    /// Whether it is a store whose code would be the same if it were strong. To a strong access, it is.
    pub may_be_flag: bool,
    /// The nearest cache that it reads through, if that has to be invalidated before it sees others' stores.
    pub cache: Option<Cache>,
}

impl Role {
    /// Whether one of the asynchronous units makes its accesses.
    pub(crate) fn uses_proxy(self) -> bool {
        matches!(self, Role::BulkCopy | Role::WarpgroupProduct | Role::Pipelined)
    }

    pub(crate) fn is_tensor_transfer(self) -> bool {
        matches!(self, Role::TensorLoad | Role::TensorStore)
    }

    pub(crate) fn needs_whole_warp(self) -> bool {
        matches!(self, Role::Matrix | Role::WarpgroupProduct) || self.is_tensor_transfer()
    }

    pub(crate) fn is_mbarrier_update(self) -> bool {
        matches!(self, Role::Mbarrier | Role::ArriveAfterCopies | Role::ArriveAfterPipeline)
    }
}

impl Site {
    /// Whether this atomic makes up for a stale value from a plain load of its word. A compare-and-swap checks the
    /// value. Before an operation that changes nothing when it is repeated, a test only saves work.
    pub(crate) fn excuses(&self, load: &Site) -> bool {
        self.update == Update::CompareAndSwap && self.usage != Usage::Unused
            || self.update != Update::Other && load.usage != Usage::Kept
    }
}
