//! Reads the descriptors that give a product in tensor memory its shape and its types.

use std::ops::Range;

use warpsmith_base::float::Format::{BF16, E2M1, E2M3, E3M2, E4M3, E5M2, F16, F32, TF32};
use warpsmith_ptx::Type::{self, Float, Signed, Unsigned};

use crate::arithmetic::narrow::ScaleFormat;
use crate::program::{MatrixShape, TensorKind, TensorProduct};
use crate::row::LANES;

/// What an instruction descriptor says. Each pair is for A and B.
pub struct Form {
    /// M is that of one block.
    pub shape: MatrixShape,
    pub sum: Type,
    pub factors: [Type; 2],
    /// How many bits an element of A takes.
    pub width: u32,
    pub transposes: [bool; 2],
    pub negates: bool,
    pub saturates: bool,
    pub sparsity_selector: usize,
    pub scale_format: ScaleFormat,
    /// The first byte of its word that holds a scale.
    pub scale_bytes: [usize; 2],
    /// Whether each quarter has 16 rows. Otherwise it has 32, and the quarters share out N if there are fewer than 128.
    uses_half_lanes: bool,
}

impl Form {
    /// For a product by so many blocks. An error says which rule the descriptor breaks.
    pub fn new(bits: u32, product: &TensorProduct, blocks: usize) -> Result<Form, &'static str> {
        let field = |start: u32, length: u32| (bits >> start & ((1 << length) - 1)) as usize;
        let demand = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
        let is_scaled = product.scales.is_some();
        let is_sparse = product.metadata.is_some();
        demand(is_sparse == (field(2, 1) == 1), "bit 2 has to say whether the instruction has `.sp`")?;
        let factor = |code| factor_type(product.kind, code).ok_or("its kind has no such type for A or B");
        let factors = [factor(field(7, 3))?, factor(field(10, 3))?];
        let sum = match (product.kind, if is_scaled { 1 } else { field(4, 2) }) {
            (TensorKind::Integer, 2) => Signed(32),
            (TensorKind::Half | TensorKind::Narrow, 0) if !factors.contains(&Float(BF16)) => Float(F16),
            (kind, 1) if kind != TensorKind::Integer => Float(F32),
            _ => return Err("its kind has no such type for D"),
        };
        let width = if product.kind == TensorKind::Narrow { 8 } else { factors[0].bits() };
        let is_long = product.kind == TensorKind::FourBit && field(31, 1) == 1;
        demand(!(is_long && is_sparse), "K = 96 is only for a dense A")?;
        let k = if is_long { 96 } else { (256 / width as usize) << usize::from(is_sparse) };
        let m = field(24, 5) * 16 / blocks;
        let n = field(17, 6) * 8;
        let has_shape = match product.is_weight_stationary {
            true => matches!(m, 32 | 64 | 128) && matches!(n, 64 | 128 | 256),
            false => {
                let has_height = m == 128 || m == 64 && (!is_scaled || blocks == 2 && !is_sparse);
                has_height && (1..=256).contains(&n) && n.is_multiple_of(8 * blocks)
            }
        };
        demand(has_shape, "the instruction has no such M or N")?;
        let transposes = [field(15, 1) == 1, field(16, 1) == 1];
        demand(product.kind != TensorKind::FourBit || transposes == [false; 2], "its kind cannot transpose")?;
        Ok(Form {
            shape: MatrixShape { m, n, k },
            sum,
            factors,
            width,
            transposes,
            negates: field(13, 1) != field(14, 1),
            saturates: field(3, 1) == 1,
            sparsity_selector: if is_scaled { 0 } else { field(0, 2) },
            scale_format: if field(23, 1) == 1 { ScaleFormat::UE8M0 } else { ScaleFormat::UE4M3 },
            scale_bytes: [field(29, 2), field(4, 2)],
            uses_half_lanes: m == 64 && !product.is_weight_stationary && (blocks == 1 || is_sparse),
        })
    }

    /// The rows and the columns of a block's sums that lie in one quarter of its lanes.
    pub fn part(&self, quarter: usize) -> [Range<usize>; 2] {
        let MatrixShape { m, n, .. } = self.shape;
        let height = if self.uses_half_lanes { LANES / 2 } else { LANES };
        let down = m / height;
        let width = n * down / 4;
        let top = quarter % down * height;
        let left = quarter / down * width;
        [top..top + height, left..left + width]
    }
}

fn factor_type(kind: TensorKind, code: usize) -> Option<Type> {
    Some(match (kind, code) {
        (TensorKind::Half, 0) => Float(F16),
        (TensorKind::Half, 1) => Float(BF16),
        (TensorKind::TensorFloat, 2) => Float(TF32),
        (TensorKind::Narrow, 0) => Float(E4M3),
        (TensorKind::Narrow, 1) => Float(E5M2),
        (TensorKind::Narrow, 3) => Float(E2M3),
        (TensorKind::Narrow, 4) => Float(E3M2),
        (TensorKind::Narrow, 5) | (TensorKind::FourBit, 1) => Float(E2M1),
        (TensorKind::Integer, 0) => Unsigned(8),
        (TensorKind::Integer, 1) => Signed(8),
        _ => return None,
    })
}

/// The descriptor of the columns of B that count as zero. Spans that do and spans that do not take turns.
#[derive(Clone, Copy)]
pub struct ZeroColumns(pub u64);

impl ZeroColumns {
    /// The first column of B that is used.
    pub fn shift(self) -> usize {
        (self.0 >> 56 & 0x3f) as usize
    }

    /// Of a column in one of the parts into which the quarters divide N.
    pub fn is_zero(self, part: usize, column: usize) -> bool {
        let byte = |index: usize| usize::from(self.0.to_le_bytes()[index]);
        let [zeros, used] = [byte(5) + 1, byte(6) + 1];
        let first = if byte(4) >> part & 1 == 1 { 0 } else { zeros };
        byte(4) >> 7 == 1 && (first + byte(part) + column) % (zeros + used) < zeros
    }
}
