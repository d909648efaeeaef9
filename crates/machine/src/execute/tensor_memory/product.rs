//! `tcgen05.mma`. Each quarter of a block's lanes works out its own part, with the operands that lie in those lanes.

use std::ops::Range;

use warpsmith_base::float::{Format, Rounding};
use warpsmith_device::{ErrorKind, Outcome, fault};
use warpsmith_sanitizer::{TENSOR_LANES, TensorDeed};

use super::form::{Form, ZeroColumns};
use super::{Place, User, moves};
use crate::arithmetic::coding::Coding;
use crate::arithmetic::narrow::power_of_two;
use crate::arithmetic::summation::{ProductKind, Summation};
use crate::execute::context::Context;
use crate::execute::matrix::descriptor::{Descriptor, Packing, Tile};
use crate::execute::matrix::eight::with_host;
use crate::execute::matrix::factor::{Factor, LINES, Lines};
use crate::execute::matrix::sum::{Sums, accumulate};
use crate::operand::{Address, Slot};
use crate::program::{Arithmetic, MatrixShape, TensorFactor, TensorProduct};
use crate::row::{LANES, Row, has};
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
    multiplication.run(context)
}

impl Multiplication<'_> {
    fn run(&self, context: &mut Context<'_>) -> Outcome {
        let whole_b = self.read_b(context)?;
        for rank in self.ranks.clone() {
            let user = User { rank, thread: self.thread };
            for index in 0..QUARTERS {
                let [rows, columns] = self.form.part(index);
                let quarter = Quarter { user, index, rows, columns };
                let mut a = self.read_a(&quarter, context)?;
                let mut b = &whole_b;
                let scaled;
                if let Some(scales) = &self.product.scales {
                    let length = scales.block_length << usize::from(self.product.metadata.is_some());
                    let count = self.form.shape.k / length;
                    let width = quarter.columns.len();
                    let of_a =
                        self.read_scales(0, scales.addresses[0], quarter.rows.clone(), count, &quarter, context)?;
                    let of_b = self.read_scales(1, scales.addresses[1], 0..width, count, &quarter, context)?;
                    let mut copy = b.clone();
                    a.scale(self.form.scale_format, count, |row, block| of_a[row * count + block]);
                    copy.scale(self.form.scale_format, count, |column, block| of_b[column % width * count + block]);
                    scaled = copy;
                    b = &scaled;
                }
                self.add_to_sums(
                    [a.lines(0..quarter.rows.len()), b.lines(quarter.columns.clone())],
                    &quarter,
                    context,
                )?;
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

    /// Each block of a pair holds half of the columns.
    fn read_b(&self, context: &mut Context<'_>) -> Outcome<Factor> {
        let MatrixShape { n, k, .. } = self.form.shape;
        let zeros = self.product.zero_columns.map(|slot| ZeroColumns(self.warp.get(slot, self.thread)));
        let first = zeros.map_or(0, ZeroColumns::shift);
        let mut b = Factor::new(k);
        for rank in self.ranks.clone() {
            let tile = self.tile(1, self.product.b, first..first + n / self.ranks.len(), k)?;
            let coding = Coding::new(self.form.factors[1], tile.packing.bits);
            tile.add_to(&mut b, coding, (rank, self.thread), self.warp, context)?;
        }
        if let Some(zeros) = zeros {
            // The quarters divide N into parts.
            let width = self.form.part(0)[1].len();
            (0..n)
                .filter(|column| zeros.is_zero(column / width, column % width))
                .for_each(|column| b.clear_line(column));
        }
        Ok(b)
    }

    fn read_a(&self, quarter: &Quarter, context: &mut Context<'_>) -> Outcome<Factor> {
        let Form { shape, factors: [ty, _], width, .. } = self.form;
        let depth = shape.k >> usize::from(self.product.metadata.is_some());
        let height = quarter.rows.len();
        let mut a = Factor::new(depth);
        match self.product.a {
            TensorFactor::Shared(descriptor) => {
                let tile = self.tile(0, descriptor, quarter.rows.clone(), depth)?;
                tile.add_to(
                    &mut a,
                    Coding::new(ty, tile.packing.bits),
                    (quarter.user.rank, self.thread),
                    self.warp,
                    context,
                )?;
                // A block may fill only some rows of A, so the quarters count as one operand.
                if quarter.index != 0 {
                    context.matrix_log.join_last_operands();
                }
            }
            TensorFactor::TensorMemory(address) => {
                let start = self.place(address, quarter)?;
                let words = depth * width as usize / 32;
                let vectors = context.vectors;
                let lanes = quarter.user.access(start, [height, words], TensorDeed::Read, context)?;
                let mut tiles = Vec::new();
                for lanes in lanes.chunks(LINES) {
                    let tile = |first: usize| Row::from_fn(|at| lanes[at / 4][first + at % 4]);
                    tiles.extend((start.column..start.column + words).step_by(4).map(tile));
                }
                with_host!(vectors, |host| a.add_tiles(host, Coding::new(ty, width), tiles.iter()));
            }
        }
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

    fn add_to_sums(&self, factors: [Lines<'_>; 2], quarter: &Quarter, context: &mut Context<'_>) -> Outcome {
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
        let across = width / LINES;
        let mut sums = vec![Sums::default(); lanes.len() / LINES * across];
        for (row, lane) in lanes.iter().enumerate().filter(|_| accumulates) {
            let parts = lane[start.column..][..width].as_chunks().0;
            sums[row / LINES * across..].iter_mut().zip(parts).for_each(|(tile, part)| tile[row % LINES] = *part);
        }
        if halvings != 0 {
            let scale = format.from_f64(power_of_two(-halvings));
            for sum in sums.as_flattened_mut().as_flattened_mut() {
                *sum = format.mul(u64::from(*sum) & u64::MAX >> (64 - format.bits()), scale, Rounding::Zero) as u32;
            }
        }
        accumulate(vectors, &self.arithmetic, format, factors, &mut sums);
        for (row, lane) in lanes.iter_mut().enumerate().filter(|(row, _)| !has(disabled, *row)) {
            let parts = lane[start.column..][..width].as_chunks_mut().0;
            sums[row / LINES * across..].iter().zip(parts).for_each(|(tile, part)| *part = tile[row % LINES]);
        }
        Ok(())
    }
}
