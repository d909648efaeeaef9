//! Which lane holds which element of a matrix.

use warpsmith_base::Result;
use warpsmith_base::float::Format;
use warpsmith_ptx::Type::{self, Float};

use crate::decode::decoder::Decoder;
use crate::operand::Slot;
use crate::program::{Fragment, MatrixShape};
use crate::row::LANES;

/// D lies as C does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    A,
    B,
    C,
}

impl MatrixShape {
    pub fn from_name(name: &str) -> Option<MatrixShape> {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some(MatrixShape { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse::<u16>().ok()?.into() })
    }

    /// Rows and columns.
    pub fn of(self, role: Role) -> (usize, usize) {
        match role {
            Role::A => (self.m, self.k),
            Role::B => (self.k, self.n),
            Role::C => (self.m, self.n),
        }
    }

    pub fn is_for_mma(self, input: Type, is_sparse: bool) -> bool {
        let row_bits = self.k * input.bits() as usize / if is_sparse { 2 } else { 1 };
        match (self.m, self.n, input) {
            (8, 8, Float(Format::F16 | Format::F64)) => self.k == 4 && !is_sparse,
            (16, 8, Float(Format::F64)) => matches!(self.k, 4 | 8 | 16) && !is_sparse,
            (8, 8, _) => row_bits == 128 && !is_sparse,
            (16, 8, _) => matches!(row_bits, 128 | 256) && (!is_sparse || input.bits() >= 4),
            _ => false,
        }
    }

    fn is_for_wmma(self) -> bool {
        matches!((self.m, self.n, self.k), (16, 16, 8 | 16) | (32, 8, 16) | (8, 32, 16) | (8, 8, 4 | 32 | 128))
    }
}

/// The registers of a vector operand.
pub fn registers(d: &mut Decoder<'_>, operand: usize, count: u32, bits: u32, writing: bool) -> Result<Vec<Slot>> {
    let ty = if bits == 64 { Float(Format::F64) } else { Type::Bits(32) };
    let elements = d.elements(operand, count)?;
    elements
        .iter()
        .map(|at| if writing { d.write(at, bits).map(|destination| destination.slot) } else { d.read(at, ty) })
        .collect()
}

impl Fragment {
    /// Operand 0 is written, and the others are read.
    fn new(
        d: &mut Decoder<'_>,
        operand: usize,
        ty: Type,
        elements: usize,
        place: impl Fn(usize, usize) -> usize,
    ) -> Result<Self> {
        let bits = ty.bits().max(32);
        let total = elements as u32 * ty.bits();
        if bits > 64 || total == 0 || !total.is_multiple_of(bits) {
            return d.refuse();
        }
        let registers = registers(d, operand, total / bits, bits, operand == 0)?;
        let places = (0..elements).map(|element| std::array::from_fn(|lane| place(lane, element) as u16)).collect();
        Ok(Fragment { ty, registers, places, tiles: Vec::new() })
    }

    /// The layout of `mma`, with the whole matrix repeated `copies` times.
    pub fn tiled(
        d: &mut Decoder<'_>,
        operand: usize,
        role: Role,
        ty: Type,
        shape: MatrixShape,
        copies: usize,
    ) -> Result<Self> {
        let (rows, columns) = shape.of(role);
        let elements = rows * columns / LANES;
        let run = if role == Role::C { 2 } else { (32 / ty.bits() as usize).max(1) };
        if role != Role::C && !shape.k.is_multiple_of(4 * run) {
            return d.refuse();
        }
        let is_wide = shape.n > shape.m && shape.m == 8;
        let mut fragment = Fragment::new(d, operand, ty, elements * copies, |lane, element| {
            let (row, column) = match (role, is_wide) {
                (Role::A, _) => tile_place(lane, element % elements, run, rows, columns, true),
                (Role::C, false) => tile_place(lane, element % elements, run, rows, columns, true),
                // A wide product is worked out as its transpose.
                (Role::B, _) => swapped(tile_place(lane, element % elements, run, columns, rows, is_wide)),
                (Role::C, true) => swapped(tile_place(lane, element % elements, run, columns, rows, true)),
            };
            row * columns + column
        })?;
        if ty.bits() <= 32 && !(role == Role::C && is_wide) {
            fragment.tiles.extend(0..elements / run);
            let corner = |tile: &usize| usize::from(fragment.places[tile * run][0]);
            fragment.tiles.sort_by_key(|tile| (if role == Role::B { corner(tile) % columns } else { 0 }, corner(tile)));
        }
        Ok(fragment)
    }

    /// The ISA hides these layouts. These follow the code that ptxas makes for sm_90.
    pub fn of_wmma(d: &mut Decoder<'_>, operand: usize, role: Role, ty: Type, shape: MatrixShape) -> Result<Self> {
        if !shape.is_for_wmma() {
            return d.refuse();
        }
        // Half-precision inputs always fill eight registers, as they did on sm_70.
        let (rows, columns) = shape.of(role);
        let copies =
            if role != Role::C && ty == Float(Format::F16) { (16 * LANES / (rows * columns)).max(1) } else { 1 };
        Fragment::tiled(d, operand, role, ty, shape, copies)
    }

    /// `m8n8k4` in half precision is four products, each among eight lanes. Their matrices follow each other.
    pub fn of_four_products(
        d: &mut Decoder<'_>,
        operand: usize,
        role: Role,
        ty: Type,
        by_columns: [bool; 2],
    ) -> Result<Self> {
        let elements = if role == Role::C { 8 } else { 4 };
        Fragment::new(d, operand, ty, elements, |lane, element| {
            let own = lane % 4;
            let upper = lane / 16 * 4;
            let place = match role {
                Role::A if by_columns[0] => (upper + element) * 4 + own,
                Role::A => (upper + own) * 4 + element,
                Role::B if by_columns[1] => element * 8 + upper + own,
                Role::B => own * 8 + upper + element,
                Role::C if ty.bits() == 16 => (upper + own) * 8 + element,
                Role::C => (upper + (lane & 1) + (element & 2)) * 8 + (element & 5) + (lane & 2),
            };
            lane / 4 % 4 * 8 * elements + place
        })
    }
}

fn swapped((row, column): (usize, usize)) -> (usize, usize) {
    (column, row)
}

/// A tile has eight rows, each spread over four lanes in runs of `run` elements. Tiles go from left to right, and then
/// down; if `in_pairs`, two go one below the other before the next column.
fn tile_place(lane: usize, element: usize, run: usize, rows: usize, columns: usize, in_pairs: bool) -> (usize, usize) {
    let tile = element / run;
    let height = if in_pairs && rows > 8 { 2 } else { 1 };
    let across = columns / (4 * run);
    let down = tile % height + tile / height / across * height;
    let right = tile / height % across;
    (8 * down + lane / 4, (4 * right + lane % 4) * run + element % run)
}
