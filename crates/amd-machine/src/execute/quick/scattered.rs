//! Accesses by any lanes, at any offsets.

use warpsmith_device::Vectors;
use warpsmith_device::racy::{self, CHUNK, Word};

use super::Extent;
use crate::execute::transfer::extended;
use crate::program::memory::Action;
use crate::row::{HALF, Mask, Row, RowId, STAGED, blend, first_lane, half_of, lanes_of};
use crate::wave::Wave;

/// Where the offsets are kept, since a load may replace the register that they came from.
const OFFSETS: RowId = STAGED[0];
/// Where a load's values wait for the mask.
const LOADED: RowId = STAGED[1];

/// A lane that is not active gets the offset of the first that is.
#[inline(always)]
pub fn stage_offsets(row: Option<RowId>, wave: &mut Wave, exec: Mask) -> Extent {
    let halves = wave.halves().min(2);
    let Some(row) = row else {
        wave.rows[OFFSETS].fill(0, halves);
        return Extent { least: 0, most: 0, varying: 0 };
    };
    let first = wave.rows[row][first_lane(exec)];
    let mut extent = Extent { least: first, most: first, varying: 0 };
    for half in 0..halves {
        let mut offsets = wave.rows[row].0[half];
        blend(&mut offsets, &[first; HALF], !half_of(exec, half));
        for offset in &offsets {
            extent.least = extent.least.min(*offset);
            extent.most = extent.most.max(*offset);
            extent.varying |= offset ^ first;
        }
        wave.rows[OFFSETS].0[half] = offsets;
    }
    extent
}

#[inline(always)]
fn is_run(offsets: &[u32; CHUNK]) -> bool {
    let mut differences = 0;
    for (lane, offset) in (0..).zip(offsets) {
        differences |= offset.wrapping_sub(4 * lane) ^ offsets[0];
    }
    // A run that wraps round is none.
    differences == 0 && offsets[0] < offsets[CHUNK - 1]
}

/// # Safety
/// `anchor` plus the staged offset of each lane is aligned, and starts bytes that may be used as the action does.
#[inline(always)]
pub unsafe fn transfer(action: Action, anchor: *mut u8, wave: &mut Wave, exec: Mask, vectors: Vectors) {
    let chunks = wave.lanes() / CHUNK;
    let (own, rows) = wave.rows.split_at_mut(LOADED);
    let offsets = &own[OFFSETS].lanes().as_chunks::<CHUNK>().0[..chunks];
    let at = |offset: u32| anchor.wrapping_add(offset as usize);
    // SAFETY: the caller's promise. A lane that is not active has the offset of one that is, and only loads.
    unsafe {
        match action {
            Action::Load { to, bytes, is_signed, .. } => {
                let (loaded, rows) = rows.split_at_mut(to - LOADED);
                for (word, row) in rows[..bytes.div_ceil(4)].iter_mut().enumerate() {
                    for (values, offsets) in loaded[0].lanes_mut().as_chunks_mut().0.iter_mut().zip(offsets) {
                        if bytes >= 4 && is_run(offsets) {
                            *values = racy::load_chunk::<u32>(vectors, at(offsets[0]).add(4 * word));
                            continue;
                        }
                        for (value, offset) in values.iter_mut().zip(offsets) {
                            *value = match bytes {
                                1 => u8::load(at(*offset)).into(),
                                2 => u16::load(at(*offset)).into(),
                                _ => u32::load(at(*offset).add(4 * word)),
                            };
                        }
                    }
                    if is_signed {
                        loaded[0].lanes_mut().iter_mut().for_each(|value| *value = extended(*value, bytes));
                    }
                    row.take(&loaded[0], exec);
                }
            }
            Action::Store { from, bytes, shift } => {
                let rows = &rows[from - LOADED..];
                for (chunk, offsets) in offsets.iter().enumerate() {
                    let active = (exec >> (chunk * CHUNK)) as u8;
                    if bytes == 4 && active == u8::MAX && is_run(offsets) {
                        racy::store_chunk(vectors, at(offsets[0]), rows[0].lanes().as_chunks().0[chunk]);
                        continue;
                    }
                    for lane in lanes_of(active.into()) {
                        store(rows, chunk * CHUNK + lane, bytes, shift, at(offsets[lane % CHUNK]));
                    }
                }
            }
            _ => {}
        }
    }
}

/// One lane's value, from the first of these rows on.
///
/// # Safety
/// `to` is aligned, and starts so many bytes that may be written.
#[inline(always)]
pub unsafe fn store(rows: &[Row], lane: usize, bytes: usize, shift: u32, to: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => ((rows[0][lane] >> shift) as u8).store(to),
            2 => ((rows[0][lane] >> shift) as u16).store(to),
            _ => (0..bytes / 4).for_each(|word| rows[word][lane].store(to.add(4 * word))),
        }
    }
}
