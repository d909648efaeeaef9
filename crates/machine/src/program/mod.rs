//! A kernel and its callees as data: basic blocks of typed instructions, each with its guard, reads and writes.

mod cluster;
mod collective;
mod common;
mod frame;
mod instruction;
mod lanewise;
mod matrix;
mod memory;
mod mentions;
mod tensor;
mod tensor_memory;
mod texture;
mod verify;
mod watch;

pub use cluster::{AsyncStore, CancelCluster, Signal};
pub use collective::{Collective, Quorum, Shuffle, ShuffleMode};
pub use common::{Common, Kind};
pub use frame::Field;
pub use instruction::{AddWithCarry, Instruction, Operation};
pub use lanewise::{Double, Lanewise, LanewiseOperands, Meaning};
pub use matrix::{
    Arithmetic, BlockScales, Fragment, FragmentTransfer, MatrixShape, MatrixTransfer, Product, ScaleSource, Sparsity,
    Transposition, WarpgroupFactor, WarpgroupProduct,
};
pub use memory::{
    Atomic, BulkCopy, Mbarrier, MbarrierAction, Service, SmallCopy, StackChange, SystemCall, Transfer, WordTransfer,
};
pub use mentions::{Mention, Mentions};
pub use tensor::{MapChange, TensorCopy, TensorMode};
pub use tensor_memory::{
    CopyShape, CopyToTensorMemory, TensorAction, TensorFactor, TensorKind, TensorMemoryOperation, TensorProduct,
    TensorScales, TensorTransfer, TransferShape,
};
pub use texture::{
    Attribute, Boundary, Coordinates, Fetch, Level, Method, SurfaceAccess, SurfaceData, TextureAction, TextureOperation,
};
pub use verify::Verified;
pub use watch::{AccessNote, Conditions, Event, Spread, Watcher};

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpsmith_device::{LOCAL_START, Origin, SharedVariable};
use warpsmith_sanitizer::{ControlFlow, FrameLayout, RegisterId, Site};

use crate::operand::{Operand, Predicate, RegisterCounts, Slot, Visitor};

/// An index into [`Program::blocks`]. Within a function, lanes at a lower one run first.
pub type BlockId = u32;

#[derive(Default)]
pub struct Program {
    pub blocks: Vec<BasicBlock>,
    /// The kernel comes first.
    pub functions: Vec<Function>,
    /// The functions that a pointer may lead to, by their address.
    pub pointees: FxHashMap<u64, usize>,
    /// No two functions share a register that outlives a basic block, so only recursion saves any.
    pub registers: RegisterCounts,
    /// What all but the reserved rows hold, in order, until rows are allocated.
    pub virtual_registers: Vec<VirtualRegister>,
    /// Whether it has a call or an `alloca`.
    pub moves_stack: bool,
    /// Whether it calls `malloc` or `free`, and whether `vprintf`.
    pub uses_heap: bool,
    pub prints: bool,
    /// Whether any instruction [may poll](Operation::may_poll).
    pub polls: bool,
    /// Whether it takes over clusters that have not started.
    pub cancels_clusters: bool,
    pub has_cluster_barriers: bool,
    pub uses_tensor_memory: bool,
    /// Rows that no instruction writes.
    pub presets: Vec<(u32, Preset)>,
    pub shared: Vec<SharedVariable>,
    pub shared_end: u64,
    pub dynamic_shared_align: u64,
    /// The room after each shared variable, in which the sanitizer catches overruns.
    pub shared_gap: u64,
    /// The instructions that the sanitizer watches.
    pub sites: Vec<Site>,
    /// Of each function. Only a sanitized kernel lists its variables.
    pub frames: Vec<FrameLayout>,
}

impl Program {
    /// Where the kernel's frame starts in local memory.
    pub fn kernel_frame(&self) -> u32 {
        LOCAL_START.next_multiple_of(self.functions[0].frame_align)
    }

    /// The basic blocks of a function.
    pub fn blocks_of(&self, function: usize) -> Range<usize> {
        let end = self.functions.get(function + 1).map_or(self.blocks.len(), |next| next.entry as usize);
        self.functions[function].entry as usize..end
    }

    /// Rows that nothing else has.
    pub fn new_register(&mut self, bits: u32, is_scratch: bool) -> Slot {
        let slot = Slot { row: self.registers.rows, bits };
        self.registers.rows += slot.rows();
        self.virtual_registers.push(VirtualRegister { slot, is_scratch });
        slot
    }

    fn reaches(&self, from: BlockId, to: BlockId) -> bool {
        let mut seen = vec![false; self.blocks.len()];
        let mut stack = vec![from];
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut seen[block as usize], true) {
                stack.extend(self.blocks[block as usize].exit.successors());
            }
        }
        seen[to as usize]
    }
}

impl ControlFlow for Program {
    fn comes_only_after(&self, store: Origin, wait: Origin) -> bool {
        let blocks = || (0..).zip(&self.blocks);
        let stores = |block: &BasicBlock| block.instructions.iter().any(|it| it.origin.span == store.span);
        let waits = |block: &BasicBlock| {
            matches!(block.exit, Exit::Barrier { .. } | Exit::Meet { .. }) && block.exit_origin.span == wait.span
        };
        let Some((store, _)) = blocks().find(|(_, block)| stores(block)) else { return false };
        let Some((wait, _)) = blocks().find(|(_, block)| waits(block)) else { return false };
        store != wait && self.reaches(wait, store) && !self.reaches(store, wait)
    }
}

/// Rows that belong together: a register, a preset, or what one line of PTX needs between its instructions.
#[derive(Clone, Copy)]
pub struct VirtualRegister {
    pub slot: Slot,
    /// Whether it is the last of those. Its value then means nothing before or after that line.
    pub is_scratch: bool,
}

/// Instructions that the same lanes run from first to last, with no other lanes of the warp running in between.
#[derive(Default)]
pub struct BasicBlock {
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
    pub exit_origin: Origin,
    /// Whether any of its instructions [takes turns](Operation::takes_turns).
    pub takes_turns: bool,
}

impl BasicBlock {
    pub fn first_origin(&self) -> Origin {
        self.instructions.first().map_or(self.exit_origin, |first| first.origin)
    }

    pub fn for_each_operand(&mut self, mut visit: impl FnMut(Operand<'_>)) {
        self.instructions.iter_mut().for_each(|instruction| instruction.for_each_operand(&mut visit));
        self.exit.for_each_operand(visit);
    }
}

#[derive(Default)]
pub enum Exit {
    Jump(BlockId),
    Branch {
        condition: Predicate,
        taken: BlockId,
        otherwise: BlockId,
    },
    Table {
        index: Slot,
        targets: Vec<BlockId>,
    },
    Call(Box<Call>),
    Return,
    #[default]
    End,
    /// Waits for the lanes in `members`, perhaps at other instructions, and does `action` before any of them goes on.
    Meet {
        members: Slot,
        action: Vec<Instruction>,
        next: BlockId,
    },
    Barrier {
        id: Slot,
        threads: Option<Slot>,
        kind: BarrierKind,
        next: BlockId,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BarrierKind {
    Arrive,
    Wait,
    /// Waits, and leaves in [`Slot::EXCHANGE`] how many threads set [`Predicate::VOTE`], then how many did not.
    Count,
    /// These two are at the barrier of the whole cluster, which has no number.
    ArriveInCluster,
    WaitInCluster,
    /// Waits for the other warps of the warpgroup. It has no number either, and orders no memory.
    WaitInWarpgroup,
}

impl Exit {
    pub fn for_each_operand(&mut self, mut visit: impl FnMut(Operand<'_>)) {
        let visitor = &mut Visitor(&mut visit);
        match self {
            Exit::Jump(_) | Exit::Return | Exit::End => {}
            Exit::Branch { condition, .. } => visitor.tests([condition]),
            Exit::Table { index, .. } => visitor.reads([index]),
            Exit::Call(call) => {
                if let Callee::Pointer(pointer) = &mut call.callee {
                    visitor.reads([pointer]);
                }
            }
            Exit::Meet { members, action, .. } => {
                visitor.reads([members]);
                action.iter_mut().for_each(|instruction| instruction.for_each_operand(&mut visit));
            }
            Exit::Barrier { id, threads, .. } => visitor.reads([id].into_iter().chain(threads)),
        }
    }

    pub fn successors(&self) -> Vec<BlockId> {
        match self {
            Exit::Jump(next) | Exit::Meet { next, .. } | Exit::Barrier { next, .. } => vec![*next],
            Exit::Branch { taken, otherwise, .. } => vec![*taken, *otherwise],
            Exit::Table { targets, .. } => targets.clone(),
            Exit::Call(call) => vec![call.next],
            Exit::Return | Exit::End => Vec::new(),
        }
    }

    pub fn for_each_successor(&mut self, mut visit: impl FnMut(&mut BlockId)) {
        match self {
            Exit::Jump(next) | Exit::Meet { next, .. } | Exit::Barrier { next, .. } => visit(next),
            Exit::Branch { taken, otherwise, .. } => [taken, otherwise].into_iter().for_each(visit),
            Exit::Table { targets, .. } => targets.iter_mut().for_each(visit),
            Exit::Call(call) => visit(&mut call.next),
            Exit::Return | Exit::End => {}
        }
    }
}

pub struct Call {
    pub callee: Callee,
    /// In the caller's frame.
    pub arguments: Vec<Field>,
    pub results: Vec<Field>,
    pub next: BlockId,
}

pub enum Callee {
    Direct(usize),
    Pointer(Slot),
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub entry: BlockId,
    pub frame_size: u32,
    pub frame_align: u32,
    /// The least stack that a call of it takes on a GPU: its `.local` variables, and where to return to.
    pub least_stack_bytes: u32,
    pub parameters: Vec<Field>,
    pub results: Vec<Field>,
    /// What a recursive call has to save.
    pub rows: Vec<u32>,
    pub predicates: Range<u32>,
    pub registers: Range<RegisterId>,
}

impl Preset {
    pub fn differs_between_blocks(self) -> bool {
        use Preset::*;
        matches!(self, Block(_) | Cluster(_) | BlockInCluster(_) | Rank | SharedBase | OwnDynamicSharedStart)
    }
}

/// A word that stays the same for as long as a block runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Preset {
    Constant(u32),
    /// Four bytes of the kernel's parameters, from this offset.
    Parameter(u32),
    /// Each of these four holds its axis.
    Thread(usize),
    Block(usize),
    BlockSize(usize),
    GridSize(usize),
    /// So does each of these four.
    Cluster(usize),
    BlockInCluster(usize),
    ClusterSize(usize),
    ClusterCount(usize),
    /// Of the block in its cluster.
    Rank,
    BlocksPerCluster,
    HasExplicitClusters,
    /// What a kernel that is launched in clusters adds to each shared address, and the start of dynamic shared memory with that.
    SharedBase,
    OwnDynamicSharedStart,
    Lane,
    Warp,
    /// The lanes below this one, this one, and those above it, as the three bits choose.
    LaneMask(u8),
    DynamicSharedStart,
    DynamicSharedSize,
    TotalSharedSize,
    /// The word of [`Launch::grid_workspace`](warpsmith_device::Launch::grid_workspace) that starts at this bit.
    GridWorkspace(u32),
}
