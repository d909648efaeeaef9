//! A kernel and its callees, decoded.

use std::fmt;

use rustc_hash::FxHashMap;
use warpsmith_device::{LOCAL_START, Origin, SharedVariable};
use warpsmith_sanitizer::{ControlFlow, FrameLayout, RegisterId, Site};

use crate::step::Step;
use crate::warp::{Predicate, Slot};

/// An index into [`Program::blocks`]. Within a function, lanes at a lower one run first.
pub type BlockId = u32;

#[derive(Default)]
pub struct Program {
    pub blocks: Vec<BasicBlock>,
    /// The kernel comes first.
    pub functions: Vec<Function>,
    /// The functions that a pointer may lead to, by their address.
    pub pointees: FxHashMap<u64, usize>,
    /// Every register of every function has a place of its own; only recursion saves any.
    pub rows: u32,
    pub predicates: u32,
    /// Whether it has a call or an `alloca`.
    pub moves_stack: bool,
    /// Whether it calls `malloc` or `free`, and whether `vprintf`.
    pub uses_heap: bool,
    pub prints: bool,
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
        let stores = |block: &BasicBlock| block.origins[..block.steps.len()].iter().any(|it| it.span == store.span);
        let waits = |block: &BasicBlock| {
            matches!(block.exit, Exit::Barrier { .. } | Exit::Meet { .. })
                && block.origins[block.steps.len()].span == wait.span
        };
        let Some((store, _)) = blocks().find(|(_, block)| stores(block)) else { return false };
        let Some((wait, _)) = blocks().find(|(_, block)| waits(block)) else { return false };
        store != wait && self.reaches(wait, store) && !self.reaches(store, wait)
    }
}

/// Steps that the same lanes run from first to last, with no other lanes of the warp running in between.
#[derive(Default)]
pub struct BasicBlock {
    pub steps: Vec<Step>,
    pub exit: Exit,
    /// Of each step, and then of the exit.
    pub origins: Vec<Origin>,
    /// Whether a warp may wait in it, or the order in which warps run it shows even without a race.
    pub takes_turns: bool,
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
        action: Option<Step>,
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
}

impl Exit {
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

/// A range of a frame. Its offset is a multiple of four, and it has its last word to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub offset: u32,
    pub size: u32,
    /// As declared.
    pub align: u32,
}

impl Field {
    /// Whether a GPU would pass the two in the same registers.
    pub fn is_passed_like(self, other: Field) -> bool {
        let in_words = |field: Field| [field.size.div_ceil(4), field.align.div_ceil(4)];
        in_words(self) == in_words(other)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at .align {}", self.size, self.align)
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
    pub predicates: std::ops::Range<u32>,
    pub registers: std::ops::Range<RegisterId>,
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
