//! Moves data to, from and within tensor memory.

use warpsmith_device::{ErrorKind, Outcome, fault};
use warpsmith_sanitizer::{TENSOR_LANES, TensorDeed, WARPS_PER_GROUP};

use super::{Place, User};
use crate::arithmetic::narrow::FOUR_BIT_SHIFT;
use crate::execute::context::Context;
use crate::execute::matrix::descriptor::{Descriptor, Packing, Tile};
use crate::program::{CopyShape, CopyToTensorMemory, TensorTransfer, TransferShape};
use crate::row::{LANES, Mask, lanes_of};
use crate::warp::Warp;

const HALF: usize = LANES / 2;

impl TensorTransfer {
    /// The lane and the column of a thread's register, from the start.
    #[inline(always)]
    fn offset(&self, thread: usize, register: usize) -> (usize, usize) {
        let (lane, word) = match self.shape {
            TransferShape::Of32x32 => (thread, register),
            TransferShape::Of16x64 => (thread / 4 + thread % 2 * 8, thread / 2 % 2 + 2 * register),
            TransferShape::Of16x128 => (thread / 4 + register % 2 * 8, thread % 4 + register / 2 * 4),
            TransferShape::Of16x256 => {
                (thread / 4 + register / 2 % 2 * 8, thread % 4 * 2 + register % 2 + register / 4 * 8)
            }
            TransferShape::Of16x32Twice(_) => (thread % HALF, register),
        };
        let gap = if let TransferShape::Of16x32Twice(gap) = self.shape { thread / HALF * gap } else { 0 };
        (lane, (word << u32::from(self.is_packed)) + gap)
    }

    /// A warp reaches only its own quarter of the lanes. A GPU takes an address in the first quarter for one there.
    fn start(&self, user: User, warp: &Warp, context: &Context<'_>, mask: Mask) -> Outcome<Place> {
        let agreeing = warp.row(self.address.base).leading_group(mask).1;
        if let Some(other) = lanes_of(mask & !agreeing).next() {
            return fault(ErrorKind::Trap, other, "gives another address in tensor memory than the rest of its warp");
        }
        let Place { lane, column } = Place::of(self.address, warp, user.thread);
        let first = context.warp % WARPS_PER_GROUP * LANES;
        let height = if self.shape == TransferShape::Of32x32 { LANES } else { HALF };
        if lane % LANES + height > LANES || lane >= LANES && lane / LANES * LANES != first {
            let lanes = format!("lanes {lane} to {} of tensor memory", lane + height - 1);
            let deed = format!("uses {lanes}, but its warp reaches only {first} to {}", first + LANES - 1);
            return fault(ErrorKind::Bounds, user.thread, deed);
        }
        Ok(Place { lane: first + lane % LANES, column })
    }
}

pub(super) fn transfer(
    transfer: &TensorTransfer,
    user: User,
    warp: &mut Warp,
    context: &mut Context<'_>,
    mask: Mask,
) -> Outcome {
    let start = transfer.start(user, warp, context, mask)?;
    for (register, slot) in transfer.registers.iter().enumerate() {
        let mut row = *warp.row(*slot);
        // The first and the last thread of a half are at the corners of what it uses.
        for first in [0, HALF] {
            let (top, left) = transfer.offset(first, register);
            let (bottom, right) = transfer.offset(first + HALF - 1, register);
            let extent = [bottom - top + 1, right - left + 1 + usize::from(transfer.is_packed)];
            let load = TensorDeed::Load { register, threads: 0xffff << first };
            let deed = if transfer.stores { TensorDeed::Write } else { load };
            let lanes = user.access(start.plus(top, left), extent, deed, context)?;
            for (thread, word) in (first..first + HALF).zip(&mut row.0[first..]) {
                let (lane, column) = transfer.offset(thread, register);
                let cells = &mut lanes[lane - top][start.column + column..];
                match (transfer.stores, transfer.is_packed) {
                    (false, false) => *word = cells[0],
                    (false, true) => *word = cells[1] << 16 | cells[0] & 0xffff,
                    (true, false) => cells[0] = *word,
                    (true, true) => cells[..2].copy_from_slice(&[*word & 0xffff, *word >> 16]),
                }
            }
        }
        if !transfer.stores {
            warp.set_row((*slot).into(), &row, mask);
        }
    }
    Ok(())
}

pub(super) fn copy(copy: &CopyToTensorMemory, user: User, warp: &Warp, context: &mut Context<'_>) -> Outcome {
    let (rows, depth) = match copy.shape {
        CopyShape::Of128x256 => (128, 32),
        CopyShape::Of128x128 => (128, 16),
        CopyShape::Of4x256 => (4, 32),
        CopyShape::Of64x128 { .. } => (64, 16),
        CopyShape::Of32x128 => (32, 16),
    };
    let descriptor = Descriptor::of_tcgen05(warp.get(copy.descriptor, user.thread), user.thread)?;
    let packing = Packing { bits: copy.packed_bits, per_chunk: 16 };
    let tile = Tile { descriptor, packing, lines: 0..rows, depth, is_transposed: false };
    let bytes = tile.read((user.rank, user.thread), warp, context)?;
    let shift = if copy.packed_bits == 4 { FOUR_BIT_SHIFT } else { 0 };
    let word = |bytes: &[u32]| bytes.iter().rfold(0, |word, byte| word << 8 | byte << shift);
    let words: Vec<u32> = bytes.chunks(4).map(word).collect();
    let start = Place::of(copy.address, warp, user.thread);
    let columns = depth / 4;
    let height = if rows < LANES { 1 } else { LANES };
    for quarter in 0..TENSOR_LANES / LANES {
        let part = match copy.shape {
            CopyShape::Of64x128 { to_neighbours: true } => quarter / 2,
            _ => quarter % (rows / height),
        };
        let lanes = user.access(start.plus(quarter * LANES, 0), [height, columns], TensorDeed::Write, context)?;
        for (lane, row) in lanes.iter_mut().zip(words.chunks(columns).skip(part * height)) {
            lane[start.column..][..columns].copy_from_slice(row);
        }
    }
    Ok(())
}

/// In each quarter, every lane but the last takes eight words from the next.
pub(super) fn shift(start: Place, user: User, context: &mut Context<'_>) -> Outcome {
    const COLUMNS: usize = 8;
    if !start.lane.is_multiple_of(LANES) {
        return fault(
            ErrorKind::Align,
            user.thread,
            format!("shifts tensor memory from lane {}, which is no multiple of 32", start.lane),
        );
    }
    let lanes = user.access(Place { lane: 0, ..start }, [TENSOR_LANES, COLUMNS], TensorDeed::Update, context)?;
    let columns = start.column..start.column + COLUMNS;
    for lane in (1..TENSOR_LANES).filter(|lane| lane % LANES != 0) {
        let (earlier, later) = lanes.split_at_mut(lane);
        earlier[lane - 1][columns.clone()].copy_from_slice(&later[0][columns.clone()]);
    }
    Ok(())
}
