//! The operations on matrices that are spread over the lanes of a warp.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_ptx::Type;

use crate::arithmetic::coding::Coding;
use crate::arithmetic::narrow::ScaleFormat;
use crate::arithmetic::summation::Summation;
use crate::operand::{Address, Predicate, Slot, Visitor};
use crate::row::LANES;

/// D = A B + C, where A is `m` by `k` and B is `k` by `n`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MatrixShape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

/// The registers that hold a matrix.
#[derive(Clone)]
pub struct Fragment {
    pub ty: Type,
    pub registers: Vec<Slot>,
    /// For each element of a lane, and each lane, its index in the matrix row by row.
    pub places: Vec<[u16; LANES]>,
    /// Empty unless the matrix is made of tiles, in which four neighbouring lanes hold each of eight lines. A line is a
    /// column of B, or else a row. For each tile, along the lines and then across them, this has its place among the
    /// registers. A tile of 32-bit sums takes two registers, and any other takes one.
    pub tiles: Vec<usize>,
}

impl Fragment {
    /// How many elements the lanes hold together, copies included.
    pub fn len(&self) -> usize {
        self.places.len() * LANES
    }
}

pub enum Arithmetic {
    Integer {
        saturates: bool,
    },
    Binary {
        is_xor: bool,
    },
    /// One fused multiply-add after another.
    Chained(Format, Rounding),
    Aligned(Summation),
}

pub struct Product {
    pub shape: MatrixShape,
    /// D, A, B and C.
    pub fragments: [Fragment; 4],
    /// Of A and B. Their fragments may give a whole byte to a type that is narrower.
    pub factors: [Coding; 2],
    pub arithmetic: Arithmetic,
    /// Where ptxas makes the product of other instructions, the sum starts at zero, and C is added to it as to any
    /// float.
    pub adds_last: bool,
    pub sparsity: Option<Sparsity>,
    pub scales: Option<BlockScales>,
}

/// The metadata of a sparse A, and which lanes of every four give it.
#[derive(Clone, Copy)]
pub struct Sparsity {
    pub metadata: Slot,
    pub selector: usize,
}

/// Each row of A and each column of B has `count` blocks, with a scale for each.
pub struct BlockScales {
    pub format: ScaleFormat,
    pub count: usize,
    pub sources: [ScaleSource; 2],
}

/// A register with scales, the first of its bytes that counts, and which lanes of every four give it.
pub struct ScaleSource {
    pub data: Slot,
    pub byte: Slot,
    pub thread: Slot,
}

impl Product {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let [result, inputs @ ..] = &mut self.fragments;
        visitor.reads(inputs.iter_mut().flat_map(|fragment| &mut fragment.registers));
        visitor.reads(self.sparsity.as_mut().map(|sparsity| &mut sparsity.metadata));
        for ScaleSource { data, byte, thread } in self.scales.iter_mut().flat_map(|scales| &mut scales.sources) {
            visitor.reads([data, byte, thread]);
        }
        visitor.writes_lanes(&mut result.registers);
    }
}

/// One warp's part of `wgmma`.
pub struct WarpgroupProduct {
    pub shape: MatrixShape,
    /// These two have the same registers. A pass has to see each slot once, either as read or as written.
    pub addends: Fragment,
    pub sums: Fragment,
    pub a: WarpgroupFactor,
    /// A descriptor.
    pub b: Slot,
    /// These two are for A and B.
    pub factors: [Coding; 2],
    pub transposes: [bool; 2],
    pub arithmetic: Arithmetic,
    pub sparsity: Option<Sparsity>,
    /// Whether the product is added to the sums, and does not replace them.
    pub accumulates: Predicate,
    pub negates: bool,
}

pub enum WarpgroupFactor {
    Registers(Fragment),
    /// By its descriptor.
    Shared(Slot),
}

impl WarpgroupProduct {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        match &mut self.a {
            WarpgroupFactor::Registers(fragment) => visitor.reads(&mut fragment.registers),
            WarpgroupFactor::Shared(descriptor) => visitor.reads([descriptor]),
        }
        visitor.reads([&mut self.b].into_iter().chain(&mut self.addends.registers));
        visitor.reads(self.sparsity.as_mut().map(|sparsity| &mut sparsity.metadata));
        visitor.tests([&mut self.accumulates]);
        visitor.writes_lanes(&mut self.sums.registers);
    }
}

/// `wmma.load` or `wmma.store`.
pub struct FragmentTransfer {
    pub fragment: Fragment,
    pub rows: usize,
    pub columns: usize,
    pub address: Address,
    /// In elements.
    pub stride: Slot,
    pub by_columns: bool,
    pub stores: bool,
}

impl FragmentTransfer {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads([&mut self.address.base, &mut self.stride]);
        visit_moved(&mut self.fragment.registers, self.stores, visitor);
    }
}

/// `ldmatrix` or `stmatrix`. Each lane gives the address of one row, and eight lanes give one register's matrix.
pub struct MatrixTransfer {
    pub registers: Vec<Slot>,
    pub address: Address,
    pub transposition: Transposition,
    /// 4 or 6 for a load that gives each value of so many bits a byte, and otherwise 8.
    pub packed_bits: u32,
    pub stores: bool,
}

/// By the size of the elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transposition {
    None,
    Halves,
    /// A load takes sixteen rows, into two registers.
    Bytes,
}

impl MatrixTransfer {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads([&mut self.address.base]);
        visit_moved(&mut self.registers, self.stores, visitor);
    }
}

fn visit_moved(registers: &mut [Slot], stores: bool, visitor: &mut Visitor<'_>) {
    if stores { visitor.reads(registers) } else { visitor.writes_lanes(registers) }
}
