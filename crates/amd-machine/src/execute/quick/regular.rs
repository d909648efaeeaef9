//! Accesses whose lanes are in runs that each have a start, and then one stride after another.

use warpsmith_device::racy::{self, CHUNK, Word};
use warpsmith_device::{RUN, Runs, Vectors, are_runs};

use super::Extent;
use super::scattered::store;
use crate::execute::transfer::extended;
use crate::program::memory::Action;
use crate::row::{HALF, Mask, Row, STAGED, first_lane, half_of, lanes_of, spread};

/// Where neighbouring lanes use neighbouring words, the waves that follow are likely to use those so many bytes on.
const LATER_WAVES: usize = 1024;

#[derive(Clone, Copy)]
pub struct Pattern<const HALVES: usize> {
    pub starts: [[u32; 2]; HALVES],
    pub stride: u32,
}

impl<const HALVES: usize> Pattern<HALVES> {
    #[inline(always)]
    pub fn with_stride(offsets: &Row, stride: u32, vectors: Vectors) -> Option<Self> {
        let starts: [_; HALVES] = std::array::from_fn(|half| [offsets.0[half][0], offsets.0[half][RUN]]);
        are_runs(vectors, offsets.lanes().as_chunks().0, starts.as_flattened(), stride)
            .then_some(Pattern { starts, stride })
    }

    /// The same for the lanes of `exec`, of which there has to be one. The others may have any offsets.
    #[inline(always)]
    pub fn of_some(offsets: &Row, exec: Mask, stride: u32) -> Option<Self> {
        let mut starts = [[0; 2]; HALVES];
        let mut differences = 0;
        for (half, starts) in starts.iter_mut().enumerate() {
            for (run, start) in starts.iter_mut().enumerate() {
                let own = exec & 0xffff << (half * HALF + run * RUN);
                let lane = first_lane(if own != 0 { own } else { exec });
                *start = offsets[lane].wrapping_sub(stride.wrapping_mul((lane % RUN) as u32));
            }
            for (lane, active) in spread(half_of(exec, half)).iter().enumerate() {
                let start = if lane < RUN { starts[0] } else { starts[1] };
                let wanted = start.wrapping_add(stride.wrapping_mul((lane % RUN) as u32));
                differences |= (offsets.0[half][lane] ^ wanted) & active;
            }
        }
        (differences == 0).then_some(Pattern { starts, stride })
    }

    #[inline(always)]
    fn offset(&self, lane: usize) -> usize {
        (self.starts[lane / HALF][lane / RUN % 2] + self.stride * (lane % RUN) as u32) as usize
    }

    /// None if a run wraps round.
    #[inline(always)]
    pub fn extent(&self) -> Option<Extent> {
        let first = self.starts[0][0];
        let mut extent = Extent { least: first, most: first, varying: self.stride };
        for &start in self.starts.as_flattened() {
            extent.least = extent.least.min(start);
            extent.most = extent.most.max(start);
            extent.varying |= start ^ first;
        }
        let most = u64::from(extent.most) + u64::from(self.stride) * (RUN as u64 - 1);
        Some(Extent { most: most.try_into().ok()?, ..extent })
    }

    /// Of each half.
    #[inline(always)]
    pub fn runs(&self) -> [Runs; 2] {
        [0, HALVES - 1].map(|half| Runs { starts: self.starts[half].map(u64::from), stride: self.stride.into() })
    }

    /// A wave runs a whole loop by itself, often in strides that are too long for the processor to foresee. `trail` is
    /// the address that the instruction last used.
    #[inline(always)]
    pub fn prefetch(&self, anchor: *mut u8, trail: &mut usize) {
        let first = anchor.addr().wrapping_add(self.starts[0][0] as usize);
        let ahead = anchor.wrapping_add(first.wrapping_sub(std::mem::replace(trail, first)).wrapping_mul(2));
        for &start in self.starts.as_flattened() {
            racy::prefetch(ahead.wrapping_add(start as usize));
            if self.starts[0][1] == self.starts[0][0].wrapping_add(4 * RUN as u32) {
                racy::prefetch(anchor.wrapping_add(start as usize + LATER_WAVES));
            }
        }
    }

    /// One action or two, each with its anchor.
    ///
    /// # Safety
    /// As for `transfer`.
    #[inline(always)]
    pub unsafe fn transfer_all(
        self,
        actions: &[(i64, Action)],
        anchors: [*mut u8; 2],
        rows: &mut [Row],
        vectors: Vectors,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            self.transfer(actions[0].1, anchors[0], rows, vectors);
            if let Some((_, action)) = actions.get(1) {
                self.transfer(*action, anchors[1], rows, vectors);
            }
        }
    }

    /// # Safety
    /// `anchor` plus the offset of each lane is aligned, and starts bytes that may be used as the action does.
    #[inline(always)]
    pub unsafe fn transfer(self, action: Action, anchor: *mut u8, rows: &mut [Row], vectors: Vectors) {
        let starts = self.starts.as_flattened().iter().map(|start| anchor.wrapping_add(*start as usize));
        // SAFETY: the caller's promise.
        unsafe {
            match (action, self.stride) {
                (Action::Load { to, bytes: 4, .. }, 4) => {
                    for (run, start) in runs_of(&mut rows[to]).iter_mut().zip(starts) {
                        *run = racy::load_run(vectors, start);
                    }
                }
                (Action::Load { to, bytes: bytes @ 4.., .. }, 0) => {
                    for (word, row) in rows[to..to + bytes / 4].iter_mut().enumerate() {
                        for (run, start) in runs_of(row).iter_mut().zip(starts.clone()) {
                            *run = [racy::load_repeated(vectors, start.add(4 * word)); 2];
                        }
                    }
                }
                (Action::Store { from, bytes: 4, .. }, 4) => {
                    for (run, start) in runs_of(&mut rows[from]).iter().zip(starts) {
                        racy::store_run(vectors, start, *run);
                    }
                }
                _ => self.transfer_by_lanes(action, anchor, rows),
            }
        }
    }

    /// Only the lanes of `exec` take their values, or store them.
    ///
    /// # Safety
    /// As for `transfer`, for all the lanes.
    #[inline(always)]
    pub unsafe fn transfer_some(self, action: Action, anchor: *mut u8, rows: &mut [Row], exec: Mask, vectors: Vectors) {
        // SAFETY: the caller's promise.
        unsafe {
            match action {
                Action::Load { to, bytes, is_signed, part } => {
                    self.transfer(Action::Load { to: STAGED[0], bytes, is_signed, part }, anchor, rows, vectors);
                    let (own, registers) = rows.split_at_mut(to);
                    for word in 0..bytes.div_ceil(4) {
                        registers[word].take(&own[STAGED[0] + word], exec);
                    }
                }
                Action::Store { from, bytes, shift } => {
                    for first in (0..HALF * HALVES).step_by(CHUNK) {
                        let active = (exec >> first) as u8;
                        if bytes == 4 && self.stride == 4 && active == u8::MAX {
                            let words = rows[from].lanes().as_chunks().0[first / CHUNK];
                            racy::store_chunk(vectors, anchor.wrapping_add(self.offset(first)), words);
                            continue;
                        }
                        for lane in lanes_of(Mask::from(active) << first) {
                            store(&rows[from..], lane, bytes, shift, anchor.wrapping_add(self.offset(lane)));
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// # Safety
    /// As for `transfer`.
    #[inline(never)]
    unsafe fn transfer_by_lanes(self, action: Action, anchor: *mut u8, rows: &mut [Row]) {
        let at = |lane: usize, word: usize| anchor.wrapping_add(self.offset(lane) + 4 * word);
        let lanes = 0..HALF * HALVES;
        // SAFETY: the caller's promise.
        unsafe {
            match action {
                Action::Load { to, bytes: bytes @ 4.., .. } => {
                    for (word, row) in rows[to..to + bytes / 4].iter_mut().enumerate() {
                        lanes.clone().for_each(|lane| row[lane] = u32::load(at(lane, word)));
                    }
                }
                Action::Load { to, bytes, is_signed, .. } => {
                    for lane in lanes {
                        let value =
                            if bytes == 1 { u8::load(at(lane, 0)).into() } else { u16::load(at(lane, 0)).into() };
                        rows[to][lane] = if is_signed { extended(value, bytes) } else { value };
                    }
                }
                Action::Store { from, bytes, shift } => {
                    lanes.for_each(|lane| store(&rows[from..], lane, bytes, shift, at(lane, 0)));
                }
                _ => {}
            }
        }
    }
}

#[inline(always)]
fn runs_of(row: &mut Row) -> &mut [[[u32; CHUNK]; 2]] {
    row.lanes_mut().as_chunks_mut().0.as_chunks_mut().0
}
