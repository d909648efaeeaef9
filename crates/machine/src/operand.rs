//! What instructions read and write: rows of the register file, predicates and addresses.

use warpsmith_device::Window;

use crate::row::{Mask, Row};

/// A value in the register file: its first row, and how many of its bits count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub row: u32,
    pub bits: u32,
}

impl Slot {
    /// Where the current function's frame starts, in local memory. Its upper word stays zero.
    pub const FRAME: Slot = Slot { row: 0, bits: 64 };
    /// Where local memory ends.
    pub const STACK: Slot = Slot { row: 2, bits: 32 };
    pub const CARRY: Slot = Slot { row: 3, bits: 32 };
    /// What a lane leaves for others while it waits for them, and what a barrier leaves for it.
    pub const EXCHANGE: Slot = Slot { row: 4, bits: 64 };
    /// The lanes that a waiting lane waits for.
    pub const MEMBERS: Slot = Slot { row: 6, bits: 32 };
    /// Words on their way from memory to some lanes of a register.
    pub const LOADED: Slot = Slot { row: 7, bits: 32 };
    /// The sum of a base and an [`Index`], where a load or a store needs that for each lane.
    pub const ADDRESS: Slot = Slot { row: 8, bits: 64 };
    /// Fills the fields that an instruction has no use for.
    pub const UNUSED: Slot = Slot { row: 10, bits: 32 };
    /// How many rows are taken by the above.
    pub const RESERVED: u32 = 11;

    pub fn at(row: u32) -> Slot {
        Slot { row, bits: 32 }
    }

    /// In bytes. A loop over warps works this out once, but would scale an index again for each warp.
    #[inline(always)]
    pub fn offset(self) -> usize {
        self.row as usize * size_of::<Row>()
    }

    pub fn overlaps(self, other: Slot) -> bool {
        self.row < other.row + other.rows() && other.row < self.row + self.rows()
    }

    pub fn rows(self) -> u32 {
        self.bits.div_ceil(32)
    }

    #[inline(always)]
    pub fn word(self, index: u32) -> Slot {
        Slot { row: self.row + index, bits: 32 }
    }

    #[inline(always)]
    pub fn with_bits(self, bits: u32) -> Slot {
        Slot { bits, ..self }
    }
}

/// A slot to be written.
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub slot: Slot,
    /// The inactive lanes that may be overwritten too, which saves blending. That is all of them if the value dies
    /// before any other lane runs, and otherwise none.
    pub spare: Mask,
}

impl From<Slot> for Destination {
    #[inline(always)]
    fn from(slot: Slot) -> Destination {
        Destination { slot, spare: 0 }
    }
}

impl Destination {
    #[inline(always)]
    pub fn word(self, index: u32) -> Destination {
        Destination { slot: self.slot.word(index), ..self }
    }
}

/// A predicate register, or its opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    pub index: u32,
    pub flip: Mask,
}

impl Predicate {
    pub const FALSE: Predicate = Predicate::at(0);
    /// Takes what nobody reads.
    pub const SINK: Predicate = Predicate::at(1);
    /// A lane's vote, while it waits for the others.
    pub const VOTE: Predicate = Predicate::at(2);
    pub const RESERVED: u32 = 3;

    pub const fn at(index: u32) -> Predicate {
        Predicate { index, flip: 0 }
    }

    pub fn not(self) -> Predicate {
        Predicate { flip: !self.flip, ..self }
    }
}

/// An operand in brackets.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub window: Window,
    pub base: Slot,
    pub offset: i64,
}

/// What an address adds to its base, where that sum has no register of its own.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub slot: Slot,
    pub is_signed: bool,
    pub shift: u32,
}

/// The part of a word that is meant, where an atomic on the word stands in for a narrower one.
#[derive(Clone, Copy)]
pub struct Part {
    /// Its low bits are the offset in the word.
    pub address: Slot,
    pub size: u64,
}

/// How many rows and predicates a program uses.
#[derive(Clone, Copy, Default)]
pub struct RegisterCounts {
    pub rows: u32,
    pub predicates: u32,
}

/// One operand of an instruction, which a pass may replace.
pub enum Operand<'a> {
    Reads(&'a mut Slot),
    Writes(&'a mut Destination),
    Tests(&'a mut Predicate),
    Sets(&'a mut Predicate),
}

impl<'a> Operand<'a> {
    pub fn slot(self) -> Option<&'a mut Slot> {
        match self {
            Operand::Reads(slot) | Operand::Writes(Destination { slot, .. }) => Some(slot),
            Operand::Tests(_) | Operand::Sets(_) => None,
        }
    }
}

/// Is shown every operand of an instruction.
pub struct Visitor<'v>(pub &'v mut dyn FnMut(Operand<'_>));

impl Visitor<'_> {
    pub fn reads<'a>(&mut self, slots: impl IntoIterator<Item = &'a mut Slot>) {
        slots.into_iter().for_each(|slot| self.0(Operand::Reads(slot)));
    }

    pub fn writes<'a>(&mut self, destinations: impl IntoIterator<Item = &'a mut Destination>) {
        destinations.into_iter().for_each(|destination| self.0(Operand::Writes(destination)));
    }

    /// For an instruction that writes only its active lanes, even where it need not.
    pub fn writes_lanes<'a>(&mut self, slots: impl IntoIterator<Item = &'a mut Slot>) {
        for slot in slots {
            let mut destination = Destination::from(*slot);
            self.writes([&mut destination]);
            *slot = destination.slot;
        }
    }

    pub fn tests<'a>(&mut self, predicates: impl IntoIterator<Item = &'a mut Predicate>) {
        predicates.into_iter().for_each(|predicate| self.0(Operand::Tests(predicate)));
    }

    pub fn sets(&mut self, predicate: &mut Predicate) {
        self.0(Operand::Sets(predicate));
    }

    /// A reserved slot that the instruction reads without naming it.
    pub fn reads_reserved(&mut self, mut slot: Slot) {
        self.reads([&mut slot]);
    }

    pub fn writes_reserved(&mut self, mut slot: Slot) {
        self.writes_lanes([&mut slot]);
    }
}
