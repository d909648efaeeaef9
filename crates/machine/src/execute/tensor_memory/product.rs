//! `tcgen05.mma`. Each quarter of a block's lanes works out its own part, with the operands that lie in those lanes.

use std::ops::Range;

use warpsmith_base::float::{Format, Rounding};
use warpsmith_device::{ErrorKind, Outcome, fault};
use warpsmith_ptx::Type;
use warpsmith_sanitizer::{TENSOR_LANES, TensorDeed};

use super::form::{Form, ZeroColumns};
use super::{Place, User, moves};
use crate::arithmetic::narrow::{FOUR_BIT_SHIFT, power_of_two};
use crate::arithmetic::summation::{ProductKind, Summation};
use crate::execute::context::Context;
use crate::execute::matrix::descriptor::{Descriptor, Packing, Tile};
use crate::execute::matrix::factor::Factor;
use crate::execute::matrix::sum::accumulate;
use crate::operand::{Address, Slot};
use crate::program::{Arithmetic, MatrixShape, TensorFactor, TensorProduct};
use crate::row::{LANES, has};
use crate::warp::Warp;

const QUARTERS: usize = TENSOR_LANES / LANES;

/// One thread's instruction.
struct Multiplication<'a> {
    product: &'a TensorProduct,
    form: Form,
    arithmetic: Arithmetic,
    ranks: Range<usize>,
    thread: usize,
    warp: &'a Warp,
}

/// A quarter of one block's lanes, and its part of that block's sums.
struct Quarter {
    user: User,
    index: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

pub(super) fn multiply(
    product: &TensorProduct,
    ranks: Range<usize>,
    thread: usize,
    warp: &Warp,
    context: &mut Context<'_>,
) -> Outcome {
    let bits = warp.get(product.form, thread) as u32;
    let form = Form::new(bits, product, ranks.len()).or_else(|rule| {
        fault(ErrorKind::Trap, thread, format!("gives the instruction descriptor {bits:#010x}, but {rule}"))
    })?;
    let arithmetic = match form.factors[0].format() {
        Some(input) => {
            Arithmetic::Aligned(Summation::new(context.launch.gpu, input, form.shape.k, ProductKind::Asynchronous))
        }
        None => Arithmetic::Integer { saturates: form.saturates },
    };
    let multiplication = Multiplication { product, form, arithmetic, ranks, thread, warp };
    context.vectors.run(
        #[inline(always)]
        |_| multiplication.run(context),
    )
}

impl Multiplication<'_> {
    #[inline(always)]
    fn run(&self, context: &mut Context<'_>) -> Outcome {
        let parts_of_b = self.read_b(context)?;
        for rank in self.ranks.clone() {
            let user = User { rank, thread: self.thread };
            for index in 0..QUARTERS {
                let [rows, columns] = self.form.part(index);
                let quarter = Quarter { user, index, rows, columns };
                let mut a = self.read_a(&quarter, context)?;
                let mut b = &parts_of_b[quarter.columns.start / quarter.columns.len()];
                let scaled;
                if let Some(scales) = &self.product.scales {
                    let length = scales.block_length << usize::from(self.product.metadata.is_some());
                    let count = self.form.shape.k / length;
                    let of_a =
                        self.read_scales(0, scales.addresses[0], quarter.rows.clone(), count, &quarter, context)?;
                    let of_b = self.read_scales(1, scales.addresses[1], 0..b.columns, count, &quarter, context)?;
                    let mut copy = b.clone();
                    a.scale(self.form.scale_format, |row, k| of_a[row * count + (k >> length.ilog2())]);
                    copy.scale(self.form.scale_format, |k, column| of_b[column * count + (k >> length.ilog2())]);
                    scaled = copy;
                    b = &scaled;
                }
                self.add_to_sums([&a, b], &quarter, context)?;
            }
            if let (true, TensorFactor::TensorMemory(a)) = (self.product.shifts_a, &self.product.a) {
                moves::shift(Place::of(*a, self.warp, self.thread), user, context)?;
            }
        }
        Ok(())
    }

    /// Where an operand starts in a quarter's lanes.
    fn place(&self, address: Address, quarter: &Quarter) -> Outcome<Place> {
        let place = Place::of(address, self.warp, self.thread);
        if place.lane >= LANES || !place.lane.is_multiple_of(quarter.rows.len()) {
            let allowed = if quarter.rows.len() < LANES { "0 or 16" } else { "0" };
            let deed = format!("gives a matrix at lane {} of tensor memory, but its shape needs {allowed}", place.lane);
            return fault(ErrorKind::Align, self.thread, deed);
        }
        Ok(place.plus(quarter.index * LANES, 0))
    }

    /// Of A if `factor` is 0, and otherwise of B.
    fn tile(&self, factor: usize, descriptor: Slot, lines: Range<usize>, depth: usize) -> Outcome<Tile> {
        let bits = self.form.factors[factor].format().map_or(8, |it| if it == Format::TF32 { 32 } else { it.bits() });
        Ok(Tile {
            descriptor: Descriptor::of_tcgen05(self.warp.get(descriptor, self.thread), self.thread)?,
            packing: Packing { bits, ..Packing::dense(self.form.width) },
            lines,
            depth,
            is_transposed: self.form.transposes[factor],
        })
    }

    /// In the parts into which the quarters divide N. Each block of a pair holds half of the columns.
    #[inline(always)]
    fn read_b(&self, context: &mut Context<'_>) -> Outcome<Vec<Factor>> {
        let MatrixShape { n, k, .. } = self.form.shape;
        let zeros = self.product.zero_columns.map(|slot| ZeroColumns(self.warp.get(slot, self.thread)));
        let first = zeros.map_or(0, ZeroColumns::shift);
        let share = n / self.ranks.len();
        let mut whole = vec![0; k * n];
        for (index, rank) in self.ranks.clone().enumerate() {
            let tile = self.tile(1, self.product.b, first..first + share, k)?;
            tile.read((rank, self.thread), &mut whole[index * share..], [1, n], self.warp, context)?;
        }
        let width = self.form.part(0)[1].len();
        let mut parts = Vec::new();
        for part in 0..n / width {
            let mut elements = Vec::with_capacity(k * width);
            whole.chunks(n).for_each(|row| elements.extend_from_slice(&row[part * width..][..width]));
            if let Some(zeros) = zeros {
                (0..k * width).filter(|at| zeros.is_zero(part, at % width)).for_each(|at| elements[at] = 0);
            }
            parts.push(Factor::new(self.form.factors[1], &elements, width));
        }
        Ok(parts)
    }

    #[inline(always)]
    fn read_a(&self, quarter: &Quarter, context: &mut Context<'_>) -> Outcome<Factor> {
        let Form { shape, factors: [ty, _], width, .. } = self.form;
        let depth = shape.k >> usize::from(self.product.metadata.is_some());
        let height = quarter.rows.len();
        let mut elements = vec![0; height * depth];
        match self.product.a {
            TensorFactor::Shared(descriptor) => {
                let reader = (quarter.user.rank, self.thread);
                let tile = self.tile(0, descriptor, quarter.rows.clone(), depth)?;
                tile.read(reader, &mut elements, [depth, 1], self.warp, context)?;
                // A block may fill only some rows of A, so the quarters count as one operand.
                if quarter.index != 0 {
                    context.matrix_log.join_last_operands();
                }
            }
            TensorFactor::TensorMemory(address) => {
                let start = self.place(address, quarter)?;
                let lanes =
                    quarter.user.access(start, [height, depth * width as usize / 32], TensorDeed::Read, context)?;
                let shift = if ty.bits() < width { FOUR_BIT_SHIFT } else { 0 };
                for (row, lane) in elements.chunks_mut(depth).zip(lanes) {
                    for (bit, element) in (0..).step_by(width as usize).zip(row) {
                        *element = u64::from(
                            (lane[start.column + bit / 32] >> (bit % 32) & u32::MAX >> (32 - width)) >> shift,
                        );
                    }
                }
            }
        }
        let mut a = Factor::new(ty, &elements, depth);
        if self.form.negates {
            a.negate();
        }
        let Some(metadata) = self.product.metadata else { return Ok(a) };
        let start = self.place(metadata, quarter)?.plus(0, self.form.sparsity_selector);
        let lanes = quarter.user.access(start, [height, if width < 16 { 2 } else { 1 }], TensorDeed::Read, context)?;
        Ok(a.expanded(width, |row, group| match width {
            // Two rows that are eight apart share two words, and each word has half of the groups of both.
            16.. => lanes[row & !8 | (group / 4 * 8)][start.column] >> (row / 8 % 2 * 16 + group % 4 * 4),
            _ => lanes[row][start.column + group / 8] >> (group % 8 * 4),
        }))
    }

    /// `count` scales for each of some rows of A, or columns of B. Every 32 of those have a column, with four scales in
    /// each word. Any further scales follow those of all the rows.
    fn read_scales(
        &self,
        factor: usize,
        address: Address,
        lines: Range<usize>,
        count: usize,
        quarter: &Quarter,
        context: &mut Context<'_>,
    ) -> Outcome<Vec<u8>> {
        let start = self.place(address, quarter)?;
        let step = lines.end.next_multiple_of(TENSOR_LANES) / LANES;
        let columns = lines.start / LANES..lines.end.div_ceil(LANES);
        let mut scales = vec![0; lines.len() * count];
        for (block, byte) in (0..count).zip(self.form.scale_bytes[factor]..) {
            let start = start.plus(0, byte / 4 * step);
            let lanes =
                quarter.user.access(start.plus(0, columns.start), [LANES, columns.len()], TensorDeed::Read, context)?;
            for (scales, line) in scales.chunks_mut(count).zip(lines.clone()) {
                scales[block] = lanes[line % LANES][start.column + line / LANES].to_le_bytes()[byte % 4];
            }
        }
        Ok(scales)
    }

    #[inline(always)]
    fn add_to_sums(&self, factors: [&Factor; 2], quarter: &Quarter, context: &mut Context<'_>) -> Outcome {
        let TensorProduct { sums, accumulates, halvings, ref disabled_lanes, .. } = *self.product;
        let start = self.place(sums, quarter)?;
        let width = quarter.columns.len();
        let format = self.form.sum.format().unwrap_or(Format::F32);
        let accumulates = has(self.warp.test(accumulates), self.thread);
        let disabled = disabled_lanes.get((quarter.user.rank - self.ranks.start) * QUARTERS + quarter.index);
        let disabled = disabled.map_or(0, |mask| self.warp.get(*mask, self.thread) as u32 >> (start.lane % LANES));
        let deed = if accumulates { TensorDeed::Update } else { TensorDeed::Write };
        let vectors = context.vectors;
        let lanes = quarter.user.access(start, [quarter.rows.len(), width], deed, context)?;
        let mut sums = vec![0; lanes.len() * width];
        if accumulates {
            let field = if self.form.sum == Type::Float(Format::F16) { 0xffff } else { u32::MAX };
            for (row, lane) in sums.chunks_mut(width).zip(&*lanes) {
                row.iter_mut().zip(&lane[start.column..]).for_each(|(sum, word)| *sum = (word & field).into());
            }
        }
        if halvings != 0 {
            let scale = format.from_f64(power_of_two(-halvings));
            sums.iter_mut().for_each(|sum| *sum = format.mul(*sum, scale, Rounding::Zero));
        }
        accumulate(vectors, &self.arithmetic, format, factors, &mut sums);
        for (index, (row, lane)) in sums.chunks(width).zip(lanes).enumerate() {
            if !has(disabled, index) {
                lane[start.column..].iter_mut().zip(row).for_each(|(word, sum)| *word = *sum as u32);
            }
        }
        Ok(())
    }
}
