//! How memory is accessed: at what alignment, and how atomically.

use crate::Op;

/// A power of two, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    pub const BYTE: Align = Align(0);
    pub const MAX: Align = Align(32);

    /// The largest alignment that `bytes` is a multiple of.
    pub fn of(bytes: u64) -> Align {
        Align(bytes.trailing_zeros() as u8).min(Align::MAX)
    }

    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The alignment of an address `offset` bytes further on.
    pub fn at(self, offset: u64) -> Align {
        self.min(Align::of(offset))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub align: Align,
    pub ordering: Ordering,
    pub scope: Scope,
    pub data: DataKind,
}

/// The type that C's rules let an access assume of its memory. Accesses of two different ones never overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum DataKind {
    /// It may overlap any other.
    #[default]
    Any,
    Bool,
    Short,
    Int,
    Long,
    Float,
    Double,
    Pointer,
}

impl DataKind {
    pub fn excludes(self, other: DataKind) -> bool {
        self != other && self != DataKind::Any && other != DataKind::Any
    }
}

impl Access {
    pub const fn new(align: Align, ordering: Ordering, scope: Scope) -> Access {
        Access { align, ordering, scope, data: DataKind::Any }
    }

    /// An access that is not atomic.
    pub const fn plain(align: Align) -> Access {
        Access::new(align, Ordering::NotAtomic, Scope::System)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    NotAtomic,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

/// The threads that an atomic operation synchronises with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Thread,
    Block,
    Cluster,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Exchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Smin,
    Smax,
    Umin,
    Umax,
    IncrementWrap,
    DecrementWrap,
    SubIfEnough,
    UsubSat,
    Fadd,
    Fsub,
    MinNum,
    MaxNum,
    Minimum,
    Maximum,
    MinimumNum,
    MaximumNum,
}

impl AtomicOp {
    /// The operation on the old value and the operand that gives the new value, where one does.
    pub const fn binary(self) -> Option<Op> {
        Some(match self {
            AtomicOp::Add => Op::Add,
            AtomicOp::Sub => Op::Sub,
            AtomicOp::And => Op::And,
            AtomicOp::Or => Op::Or,
            AtomicOp::Xor => Op::Xor,
            AtomicOp::Smin => Op::Smin,
            AtomicOp::Smax => Op::Smax,
            AtomicOp::Umin => Op::Umin,
            AtomicOp::Umax => Op::Umax,
            AtomicOp::UsubSat => Op::UsubSat,
            AtomicOp::Fadd => Op::Fadd,
            AtomicOp::Fsub => Op::Fsub,
            AtomicOp::MinNum => Op::MinNum,
            AtomicOp::MaxNum => Op::MaxNum,
            AtomicOp::Minimum => Op::Minimum,
            AtomicOp::Maximum => Op::Maximum,
            AtomicOp::MinimumNum => Op::MinimumNum,
            AtomicOp::MaximumNum => Op::MaximumNum,
            AtomicOp::Exchange
            | AtomicOp::Nand
            | AtomicOp::IncrementWrap
            | AtomicOp::DecrementWrap
            | AtomicOp::SubIfEnough => return None,
        })
    }
}
