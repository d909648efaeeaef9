//! The operations on memory.

use warpsmith_device::Window;
use warpsmith_ptx::Type;

use super::cluster::Signal;
use super::frame::Field;
use crate::arithmetic::combine::Combine;
use crate::operand::{Address, Destination, Index, Predicate, Slot, Visitor};

/// A load or a store.
pub struct Transfer<Registers = Vec<Destination>> {
    pub address: Address,
    /// What [fusing](crate::passes) has folded into the address.
    pub index: Option<Index>,
    /// In bytes: a power of two up to 32. A load of less than a word is extended with zeros.
    pub size: u32,
    pub stores: bool,
    /// One for each word. A store only reads them.
    pub registers: Registers,
    /// Differs between neighbouring transfers, so that the executor can guess the next addresses of each.
    pub trail: u8,
}

/// One that has runs, and moves one word.
pub type WordTransfer = Transfer<[Destination; 1]>;

impl<Registers> Transfer<Registers> {
    /// Whether it is worth looking for a pattern in its addresses.
    #[inline(always)]
    pub fn has_runs(&self) -> bool {
        matches!(self.size, 4 | 8 | 16) && self.address.base.bits >= 32 && self.address.window != Window::Local
    }

    pub fn visit(&mut self, visitor: &mut Visitor<'_>)
    where
        Registers: AsMut<[Destination]>,
    {
        visitor.reads([&mut self.address.base]);
        visitor.reads(self.index.as_mut().map(|index| &mut index.slot));
        if self.stores {
            visitor.reads(self.registers.as_mut().iter_mut().map(|register| &mut register.slot));
        } else {
            visitor.writes(self.registers.as_mut());
        }
    }
}

/// It has a value, and perhaps a result, for each element.
pub struct Atomic {
    pub combine: Combine,
    pub ty: Type,
    pub address: Address,
    pub values: Vec<Slot>,
    /// What a compare-and-swap stores.
    pub swapped: Slot,
    pub results: Vec<Destination>,
}

impl Atomic {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads([&mut self.address.base, &mut self.swapped].into_iter().chain(&mut self.values));
        visitor.writes(&mut self.results);
    }
}

pub struct Mbarrier {
    pub action: MbarrierAction,
    pub address: Address,
    /// A count, or for a test the state or the parity that is waited for.
    pub operand: Slot,
}

#[derive(Clone, Copy)]
pub enum MbarrierAction {
    Init,
    Invalidate,
    ExpectBytes,
    CompleteBytes,
    /// With `expects_bytes` it is one arrival, and the operand counts bytes.
    Arrive {
        state: Destination,
        expects_bytes: bool,
        drops: bool,
    },
    /// Arrives when the thread's earlier copies are complete.
    ArriveAfterCopies,
    Test {
        result: Predicate,
        by_parity: bool,
    },
}

impl Mbarrier {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads([&mut self.address.base, &mut self.operand]);
        match &mut self.action {
            MbarrierAction::Arrive { state, .. } => visitor.writes([state]),
            MbarrierAction::Test { result, .. } => visitor.sets(result),
            _ => {}
        }
    }
}

/// An asynchronous copy of up to 16 bytes.
pub struct SmallCopy {
    pub to: Address,
    pub from: Address,
    pub size: u64,
    /// How many bytes come from the source; the rest are zeros.
    pub filled: Slot,
}

impl SmallCopy {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads([&mut self.to.base, &mut self.from.base, &mut self.filled]);
    }
}

pub struct BulkCopy {
    pub to: Address,
    pub from: Address,
    pub size: Slot,
    /// How it combines elements of which type with those that are there, unless it replaces them.
    pub reduction: Option<(Combine, Type)>,
    pub signal: Option<Signal>,
    /// A bit for each of every 16 bytes, which says whether that is copied.
    pub byte_mask: Option<Slot>,
}

impl BulkCopy {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads([&mut self.to.base, &mut self.from.base, &mut self.size]);
        visitor.reads(&mut self.byte_mask);
        self.signal.iter_mut().for_each(|signal| signal.visit(visitor));
    }
}

pub enum StackChange {
    Allocate { address: Destination, size: Slot, align: u64 },
    Restore { end: Slot },
}

impl StackChange {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        match self {
            StackChange::Allocate { address, size, .. } => {
                visitor.reads([size]);
                visitor.reads_reserved(Slot::STACK);
                visitor.writes([address]);
            }
            StackChange::Restore { end } => {
                visitor.reads([end]);
                visitor.reads_reserved(Slot::FRAME);
            }
        }
        visitor.writes_reserved(Slot::STACK);
    }
}

/// A call of a function that the driver supplies. Its arguments and its result are in the frame.
pub struct SystemCall {
    pub service: Service,
    pub arguments: Vec<Field>,
    pub result: Option<Field>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Print,
    Malloc,
    Free,
    FailAssertion,
}
