//! The operations on tensor memory: `tcgen05`.

use warpsmith_device::Origin;

use super::cluster::Signal;
use crate::operand::{Address, Predicate, Slot, Visitor};

pub struct TensorMemoryOperation {
    pub action: TensorAction,
    /// Whether it is for both blocks of a pair.
    pub is_for_pair: bool,
}

pub enum TensorAction {
    /// `result` is in shared memory. Where there is no room yet, it does nothing but set `must_wait`.
    Allocate {
        result: Address,
        columns: Slot,
        must_wait: Predicate,
        origin: Origin,
    },
    Free {
        start: Slot,
        columns: Slot,
    },
    /// The block will allocate no more.
    Relinquish,
    Transfer(TensorTransfer),
    Copy(CopyToTensorMemory),
    /// Moves 32 bytes of each lane to the lane before it.
    Shift(Address),
    Product(TensorProduct),
    Commit(Signal),
}

/// A load or a store by a whole warp.
pub struct TensorTransfer {
    pub address: Address,
    pub shape: TransferShape,
    pub registers: Vec<Slot>,
    /// Whether each half of a register has a column to itself.
    pub is_packed: bool,
    pub stores: bool,
}

/// By the lanes, and the bits of each, that make a unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TransferShape {
    Of32x32,
    Of16x64,
    Of16x128,
    Of16x256,
    /// The upper half of the warp is so many columns further on.
    Of16x32Twice(usize),
}

/// From shared memory.
pub struct CopyToTensorMemory {
    pub address: Address,
    pub descriptor: Slot,
    pub shape: CopyShape,
    /// 4 or 6 if it gives each value of so many bits a byte, and otherwise 8.
    pub packed_bits: u32,
}

/// By the rows, and the bits of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyShape {
    Of128x256,
    Of128x128,
    /// A row for each quarter of the lanes.
    Of4x256,
    /// Two quarters get the same rows: neighbours, or else the first and the third.
    Of64x128 {
        to_neighbours: bool,
    },
    /// Every quarter gets them.
    Of32x128,
}

/// The types that an instruction descriptor may name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TensorKind {
    Half,
    TensorFloat,
    /// Floats that each take a byte.
    Narrow,
    Integer,
    /// 4-bit floats, two to a byte.
    FourBit,
}

pub enum TensorFactor {
    TensorMemory(Address),
    /// By its descriptor.
    Shared(Slot),
}

pub struct TensorProduct {
    pub kind: TensorKind,
    pub sums: Address,
    pub a: TensorFactor,
    /// A descriptor.
    pub b: Slot,
    /// The descriptor of the instruction: its shape and its types.
    pub form: Slot,
    /// Of a sparse A.
    pub metadata: Option<Address>,
    pub scales: Option<TensorScales>,
    /// Masks of the lanes that keep their sums, if any do.
    pub disabled_lanes: Vec<Slot>,
    pub accumulates: Predicate,
    /// The old sums are halved so many times.
    pub halvings: i32,
    pub is_weight_stationary: bool,
    /// The descriptor of the columns of B that count as zero.
    pub zero_columns: Option<Slot>,
    /// Whether A is shifted afterwards.
    pub shifts_a: bool,
}

pub struct TensorScales {
    /// For A and for B.
    pub addresses: [Address; 2],
    /// How many elements along K share a scale, or twice as many where A is sparse.
    pub block_length: usize,
}

impl TensorMemoryOperation {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        match &mut self.action {
            TensorAction::Allocate { result, columns, must_wait, .. } => {
                visitor.reads([&mut result.base, columns]);
                visitor.sets(must_wait);
            }
            TensorAction::Free { start, columns } => visitor.reads([start, columns]),
            TensorAction::Relinquish => {}
            TensorAction::Transfer(TensorTransfer { address, registers, stores, .. }) => {
                visitor.reads([&mut address.base]);
                if *stores { visitor.reads(registers) } else { visitor.writes_lanes(registers) }
            }
            TensorAction::Copy(copy) => visitor.reads([&mut copy.address.base, &mut copy.descriptor]),
            TensorAction::Shift(address) => visitor.reads([&mut address.base]),
            TensorAction::Product(product) => product.visit(visitor),
            TensorAction::Commit(signal) => signal.visit(visitor),
        }
    }
}

impl TensorProduct {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let (TensorFactor::TensorMemory(Address { base: a, .. }) | TensorFactor::Shared(a)) = &mut self.a;
        visitor.reads([a, &mut self.sums.base, &mut self.b, &mut self.form]);
        let scales = self.scales.iter_mut().flat_map(|scales| &mut scales.addresses);
        visitor.reads(scales.chain(&mut self.metadata).map(|address| &mut address.base));
        visitor.reads(self.disabled_lanes.iter_mut().chain(&mut self.zero_columns));
        visitor.tests([&mut self.accumulates]);
    }
}
