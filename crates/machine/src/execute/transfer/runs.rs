//! The short way for whole words: each half of the warp uses evenly spaced addresses, so only its ends need a check.
//! That covers nearly all tuned code. Anything else goes the general way.

use warpsmith_device::racy::{self, CHUNK, Word};
use warpsmith_device::{Dispatch, RUN, Runs, SHARED_START, Vectors, Window, in_block};

use super::shape::find_runs;
use crate::execute::context::{Context, TRAILS};
use crate::operand::{Destination, Slot};
use crate::program::Transfer;
use crate::row::{ALL, Mask, Row, lanes_of};
use crate::warp::Warp;

type Run = [u32; RUN];

/// How far on from a warp's addresses those of a later warp or block are expected.
const AHEAD: usize = 256;

/// Where each half's words start, with both its ends checked.
#[derive(Clone, Copy)]
pub(super) struct Checked {
    pub starts: [*mut u8; 2],
    pub stride: usize,
}

/// Does a transfer that has runs and these registers. None if its addresses have no pattern, or may be faulty.
#[inline(always)]
pub fn transfer<R, const WORDS: usize, const CHECKED: bool>(
    transfer: &Transfer<R>,
    registers: [Destination; WORDS],
    warp: &mut Warp<CHECKED>,
    context: &mut Context<'_>,
    vectors: Vectors,
    mask: Mask,
) -> Option<()> {
    let runs = find_runs(warp, transfer.address, transfer.index, mask);
    let checked = locate(transfer, runs, 4 * WORDS as u64, context)?;
    // SAFETY: the runs were checked for a word of each register, and for writing if that is done.
    unsafe { checked.transfer(vectors, warp, registers, transfer.stores, mask) };
    Some(())
}

#[inline(always)]
fn locate<R>(transfer: &Transfer<R>, runs: Runs, size: u64, context: &mut Context<'_>) -> Option<Checked> {
    let Dispatch { memory, shared_bytes, .. } = context.launch.dispatch;
    if transfer.address.window == Window::Shared {
        let start = in_block(SHARED_START, context.rank);
        return Checked::new(runs, size, context.shared.as_mut_ptr().cast(), start, shared_bytes);
    }
    let region = memory.allocation(runs.starts[0]).filter(|region| region.writable || !transfer.stores)?;
    let checked = Checked::new(runs, size, region.host, region.base, region.size)?;
    let last = std::mem::replace(&mut context.trails[usize::from(transfer.trail) % TRAILS], runs.starts[0]);
    // The instruction is likely to take the same step again, and the next warp or block to go on where this one
    // stops. The CPU sees neither, since to it all the loads of a kernel are one instruction.
    let step = runs.starts[0].wrapping_sub(last) as usize;
    [step, step.wrapping_add(size_of::<Run>() - 4), AHEAD].into_iter().for_each(|step| checked.prefetch(step));
    context.had_effect |= transfer.stores;
    Some(checked)
}

impl Checked {
    /// Of accesses of `size` bytes, if they fit in the `room` bytes from `base`, which lie at `host`.
    #[inline(always)]
    fn new(runs: Runs, size: u64, host: *mut u8, base: u64, room: u64) -> Option<Checked> {
        let starts = runs.starts.map(|start| host.wrapping_add(start.wrapping_sub(base) as usize));
        runs.fit(size, base, room).then_some(Checked { starts, stride: runs.stride as usize })
    }

    /// # Safety
    /// The check was for `WORDS` words, and for writing if it `writes`.
    #[inline(always)]
    pub unsafe fn transfer<const WORDS: usize, const CHECKED: bool>(
        self,
        vectors: Vectors,
        warp: &mut Warp<CHECKED>,
        registers: [Destination; WORDS],
        writes: bool,
        mask: Mask,
    ) {
        if writes {
            // SAFETY: the caller's promise.
            return unsafe { self.scatter(vectors, registers.map(|source| warp.row(source.slot)), mask) };
        }
        for (word, destination) in registers.iter().enumerate() {
            let is_whole = mask | destination.spare == ALL;
            // SAFETY: the caller's promise.
            unsafe {
                self.gather::<WORDS>(
                    vectors,
                    word,
                    warp.row_mut(if is_whole { destination.slot } else { Slot::LOADED }),
                )
            };
            if !is_whole {
                warp.set_row(*destination, &warp.row(Slot::LOADED).clone(), mask);
            }
        }
    }

    /// Asks for the cache lines that lie `step` bytes on from the start of each run.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn prefetch(self, step: usize) {
        #[cfg(target_arch = "x86_64")]
        for start in self.starts {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: a prefetch is a hint, whatever its address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(step).cast()) };
        }
    }

    /// # Safety
    /// `word` is below the `WORDS` that were checked.
    #[inline(always)]
    unsafe fn gather<const WORDS: usize>(self, vectors: Vectors, word: usize, row: &mut Row) {
        let [first, second] = self.starts.map(|start| start.wrapping_add(4 * word));
        // SAFETY: both ends of each run were checked.
        unsafe {
            if self.stride == 4 && WORDS == 1 {
                let [a, b] = racy::load_run(vectors, first);
                let [c, d] = racy::load_run(vectors, second);
                *chunks(row) = [a, b, c, d];
            } else if self.stride == 0 {
                let low = racy::load_repeated(vectors, first);
                let high = racy::load_repeated(vectors, second);
                *chunks(row) = [low, low, high, high];
            } else {
                let [low, high] = row.0.as_chunks_mut::<RUN>().0 else { unreachable!("a row has two runs") };
                strided(first, self.stride, low);
                strided(second, self.stride, high);
            }
        }
    }

    /// Where lanes collide, the highest one wins.
    ///
    /// # Safety
    /// The check was one for writing `WORDS` words.
    #[inline(always)]
    unsafe fn scatter<const WORDS: usize>(self, vectors: Vectors, rows: [&Row; WORDS], mask: Mask) {
        for (half, start) in self.starts.into_iter().enumerate() {
            let active = mask >> (half * RUN) & ALL >> RUN;
            let runs = rows.map(|row| &row.0.as_chunks::<RUN>().0[half]);
            // SAFETY: both ends of the run were checked.
            unsafe {
                if WORDS == 1 && self.stride == 4 && active == ALL >> RUN {
                    let [low, high] = runs[0].as_chunks().0 else { unreachable!("a run has two chunks") };
                    racy::store_run(vectors, start, [*low, *high]);
                } else {
                    for lane in lanes_of(active) {
                        for (word, run) in runs.iter().enumerate() {
                            run[lane % RUN].store(start.add(lane * self.stride + 4 * word));
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn chunks(row: &mut Row) -> &mut [[u32; CHUNK]; 4] {
    row.0.as_chunks_mut().0.try_into().expect("a row has four chunks")
}

/// # Safety
/// All the words can be read.
#[inline(never)]
unsafe fn strided(start: *mut u8, stride: usize, run: &mut Run) {
    for (lane, word) in run.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        *word = unsafe { u32::load(start.add(lane * stride)) };
    }
}
