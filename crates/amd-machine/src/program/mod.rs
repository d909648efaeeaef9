//! A kernel and all that it can call, as typed operations.

pub mod matrix;
pub mod memory;
pub mod scalar;
pub mod vector;

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_amdgpu::hazards::{Footprint, Rules};
use warpsmith_amdgpu::isa::{Isa, Mnemonic};
use warpsmith_device::Origin;

use crate::call::Call;
pub use crate::flights::{Issue, Queue, Registers};
use crate::row::RowId;
use crate::scalars::{ScalarId, ScalarSource};
pub use crate::wave::StepId;
use matrix::{Product, Repack};
use memory::{Access, Cache, ScalarAccess};
use scalar::ScalarAlu;
use vector::{Alu, LaneMove};

pub struct Program {
    pub isa: Isa,
    /// In order of address. One that can go on to the next is followed by that.
    pub steps: Vec<Step>,
    /// For each step, what only checks and reports need.
    pub notes: Vec<Note>,
    pub calls: Vec<Call>,
    pub entry: StepId,
    pub by_address: FxHashMap<u64, StepId>,
    /// How many rows a wave has.
    pub rows: usize,
    pub first_accumulator: RowId,
    /// Whether a wave may be waiting for another when it loops.
    pub polls: bool,
    /// Only if some path lacks any.
    pub wait_states: Option<WaitStates>,
}

pub struct Step {
    pub op: Op,
    /// The [`Registers::summary`] of all that it needs to have arrived.
    pub needs: u64,
    /// Whether it may come too soon after another instruction, or reads `vccz` or `execz`.
    pub needs_care: bool,
    /// Whether a wave has to leave lockstep before it.
    pub takes_turns: bool,
    /// Its own part of the program's calls, if it is arithmetic that has a short way, or does nothing.
    pub own: Option<Stretch>,
    /// The same, with all such steps that follow it.
    pub ahead: Stretch,
}

/// Steps that are no more than calls, as long as nothing that they need is in flight and the mode is as usual.
#[derive(Clone, Default)]
pub struct Stretch {
    pub calls: Range<usize>,
    pub needs: u64,
    pub mode_bits: u32,
    /// The step after them.
    pub end: StepId,
}

pub struct Note {
    pub origin: Origin,
    /// Two for a dual-issue pair.
    pub names: SmallVec<[Mnemonic; 2]>,
    /// The registers that it reads, and those that it overwrites at once.
    pub needs: SmallVec<[Need; 4]>,
}

pub struct Need {
    pub registers: Registers,
    pub is_read: bool,
}

/// What it takes to tell whether the way that a wave has come is too short.
pub struct WaitStates {
    pub rules: Rules,
    /// Of each step.
    pub footprints: Vec<Footprint>,
}

#[repr(u8)]
pub enum Op {
    Nothing,
    Vector(Box<Alu>),
    /// Both read their sources before either writes.
    Pair(Box<[Alu; 2]>),
    Lanes(Box<LaneMove>),
    Product(Box<Product>),
    Repack(Box<Repack>),
    Scalar(ScalarAlu),
    /// `m0` is added to the number of the source, of the result, or of both.
    ScalarRelative {
        from: ScalarSource,
        to: ScalarId,
        words: u8,
        shifts: [Option<u32>; 2],
        limit: u8,
    },
    Memory(Box<Access>),
    ScalarMemory(Box<ScalarAccess>),
    Cache(Cache, Issue),
    /// For each queue, how much may stay in flight.
    Wait(SmallVec<[(Queue, u8); 4]>),
    Branch {
        condition: Condition,
        target: StepId,
    },
    /// `link` gets the address of the next instruction.
    Jump {
        target: ScalarSource,
        link: Option<(ScalarId, u64)>,
    },
    Barrier {
        signals: bool,
        waits: bool,
        tells_first: bool,
    },
    Sleep,
    ReadState {
        state: State,
        field: Field,
        to: ScalarId,
        words: u8,
        issue: Issue,
    },
    WriteState {
        state: State,
        field: Field,
        from: ScalarSource,
    },
    /// Sets the index in `m0`, which operands it applies to, or both, and then turns indexing on or off.
    Index {
        index: Option<ScalarSource>,
        operands: Option<u32>,
        is_on: Option<bool>,
    },
    End,
    Fail(Failure),
}

impl Op {
    /// What it leaves in flight.
    #[inline(always)]
    pub fn issue(&self) -> Option<&Issue> {
        match self {
            Op::Memory(access) => Some(&access.issue),
            Op::ScalarMemory(access) => Some(&access.issue),
            Op::Cache(_, issue) | Op::ReadState { issue, .. } => Some(issue),
            Op::Lanes(lane_move) => match &**lane_move {
                LaneMove::Gather { issue, .. } | LaneMove::Scatter { issue, .. } => Some(issue),
                _ => None,
            },
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Always,
    Scc(bool),
    /// Whether the mask in this register has any lane.
    Any(ScalarId, bool),
}

/// What `s_getreg_b32` and its kin reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Mode,
    /// The low or the high word of the base of scratch memory.
    FlatScratch(u8),
    /// In nanoseconds, divided by so many.
    Clock(u64),
    Constant(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
}

impl Field {
    #[inline(always)]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits) << self.shift
    }
}

/// An instruction that is a fault wherever it runs.
pub enum Failure {
    Trap,
    /// It names this register, which the descriptor does not declare.
    Undeclared(String),
    /// These bytes are no instruction, or there are none.
    NoInstruction,
    /// The machine lacks this instruction, which the kernel was not known to reach.
    Unsupported(String),
}
