//! The operations in which lanes see one another's values.
//!
//! The members of a meeting may come to different instructions. So each leaves its value in [`Slot::EXCHANGE`] or
//! [`Predicate::VOTE`] when it arrives, and the meeting's action reads those when all have come.

use warpsmith_ptx::Type;

use crate::arithmetic::combine::Combine;
use crate::operand::{Destination, Predicate, Slot, Visitor};

#[derive(Clone, Copy)]
pub enum Collective {
    ActiveMask(Destination),
    Shuffle(Shuffle),
    Ballot(Destination),
    Vote {
        result: Predicate,
        quorum: Quorum,
    },
    Match {
        values: Slot,
        equal: Destination,
        is_unanimous: Predicate,
        needs_all: bool,
    },
    Reduce {
        values: Slot,
        total: Destination,
        combine: Combine,
        ty: Type,
        /// Whether one NaN makes the least or the greatest a NaN.
        spreads_nan: bool,
    },
    Elect {
        leader: Destination,
        is_leader: Predicate,
    },
    /// Of an 8 by 8 matrix of half-words.
    Transpose {
        source: Slot,
        destination: Destination,
    },
}

#[derive(Clone, Copy)]
pub struct Shuffle {
    pub mode: ShuffleMode,
    pub values: Slot,
    /// The lane to read, or the distance to it.
    pub operand: Slot,
    /// The segment mask and the bound.
    pub control: Slot,
    pub destination: Destination,
    pub is_in_range: Predicate,
}

#[derive(Clone, Copy)]
pub enum ShuffleMode {
    Up,
    Down,
    Butterfly,
    Index,
}

impl ShuffleMode {
    /// The lane that a lane reads, unless that is out of range.
    #[inline(always)]
    pub fn source(self, lane: usize, operand: u32, control: u32) -> Option<usize> {
        let lane = lane as i32;
        let by = operand as i32 & 31;
        let segment = control as i32 >> 8 & 31;
        let bound = lane & segment | control as i32 & 31 & !segment;
        let source = match self {
            ShuffleMode::Up => lane - by,
            ShuffleMode::Down => lane + by,
            ShuffleMode::Butterfly => lane ^ by,
            ShuffleMode::Index => lane & segment | by & !segment,
        };
        let is_in_range = if matches!(self, ShuffleMode::Up) { source >= bound } else { source <= bound };
        is_in_range.then_some(source as usize)
    }
}

/// Which votes make a result true.
#[derive(Clone, Copy)]
pub enum Quorum {
    All,
    Any,
    /// All or none.
    Uniform,
}

impl Collective {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        if !matches!(self, Collective::ActiveMask(_) | Collective::Shuffle(_) | Collective::Transpose { .. }) {
            visitor.reads_reserved(Slot::MEMBERS);
        }
        if matches!(self, Collective::Ballot(_) | Collective::Vote { .. }) {
            visitor.tests([&mut { Predicate::VOTE }]);
        }
        match self {
            Collective::ActiveMask(destination) | Collective::Ballot(destination) => visitor.writes([destination]),
            Collective::Shuffle(Shuffle { values, operand, control, destination, is_in_range, .. }) => {
                visitor.reads([values, operand, control]);
                visitor.writes([destination]);
                visitor.sets(is_in_range);
            }
            Collective::Vote { result, .. } => visitor.sets(result),
            Collective::Match { values, equal, is_unanimous, .. } => {
                visitor.reads([values]);
                visitor.writes([equal]);
                visitor.sets(is_unanimous);
            }
            Collective::Reduce { values: source, total: destination, .. }
            | Collective::Transpose { source, destination } => {
                visitor.reads([source]);
                visitor.writes([destination]);
            }
            Collective::Elect { leader, is_leader } => {
                visitor.writes([leader]);
                visitor.sets(is_leader);
            }
        }
    }
}
