//! The operations on matrices that are spread over the lanes of a warp.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_ptx::Type;

use crate::arithmetic::summation::Summation;
use crate::operand::{Address, Slot, Visitor};
use crate::row::LANES;

/// D = A B + C, where A is `m` by `k` and B is `k` by `n`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MatrixShape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

/// The registers that hold a matrix.
pub struct Fragment {
    pub ty: Type,
    pub registers: Vec<Slot>,
    /// For each element of a lane, and each lane, its index in the matrix row by row.
    pub places: Vec<[u16; LANES]>,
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
    pub arithmetic: Arithmetic,
    /// Where ptxas makes the product of other instructions, the sum starts at zero, and C is added to it as to any
    /// float.
    pub adds_last: bool,
    /// The metadata of a sparse A, and which lanes of every four give it.
    pub sparsity: Option<(Slot, usize)>,
}

impl Product {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let [result, inputs @ ..] = &mut self.fragments;
        visitor.reads(inputs.iter_mut().flat_map(|fragment| &mut fragment.registers));
        visitor.reads(self.sparsity.as_mut().map(|(metadata, _)| metadata));
        visitor.writes_lanes(&mut result.registers);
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
    pub transposes: bool,
    pub stores: bool,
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
