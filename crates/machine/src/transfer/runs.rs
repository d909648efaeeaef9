//! The short way for whole words: each half of the warp uses evenly spaced addresses, so only its ends need a check.
//! That covers nearly all tuned code. Anything else goes the general way.

use warpsmith_device::racy::{self, CHUNK, Word};
use warpsmith_device::{Outcome, RUN, Runs, SHARED_START, Vectors, Window};

use super::shape::{Index, RunFinder};
use crate::access::{Address, Context, TRAILS};
use crate::step::{Step, vectorised};
use crate::warp::{ALL, Mask, Row, Slot, Target, Warp, lanes_of};

type Run = [u32; RUN];

/// How far on from a warp's addresses those of a later warp or block are expected.
const AHEAD: usize = 256;

/// A load or a store, with a register for each of its words.
pub struct Transfer<const WORDS: usize> {
    pub(super) finder: RunFinder,
    pub(super) registers: [Target; WORDS],
    pub(super) is_shared: bool,
    pub(super) writes: bool,
    /// Its place in [`Context::trails`].
    pub(super) trail: u8,
    general: Box<Step>,
}

pub type WordTransfer = Transfer<1>;

/// `trail` differs between neighbouring instructions.
pub fn transfer(at: (Address, Option<Index>), writes: bool, trail: usize, registers: &[Target], general: Step) -> Step {
    let finder = RunFinder::new(at.0, at.1).filter(|_| at.0.window != Window::Local);
    let (Some(finder), is_shared, trail) = (finder, at.0.window == Window::Shared, trail as u8) else { return general };
    let general = Box::new(general);
    match *registers {
        [a] => Step::Transfer(Transfer { finder, registers: [a], is_shared, writes, trail, general }),
        [a, b] => Transfer { finder, registers: [a, b], is_shared, writes, trail, general }.into_step(),
        [a, b, c, d] => Transfer { finder, registers: [a, b, c, d], is_shared, writes, trail, general }.into_step(),
        _ => *general,
    }
}

/// Where each half's words start, with both its ends checked.
#[derive(Clone, Copy)]
pub(super) struct Checked {
    pub starts: [*mut u8; 2],
    pub stride: usize,
}

impl<const WORDS: usize> Transfer<WORDS> {
    fn into_step(self) -> Step {
        vectorised(
            #[inline(always)]
            move |warp, context, mask| self.run(warp, context, mask),
        )
    }

    #[inline(always)]
    pub fn run(&self, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
        let Some(runs) = self.locate(warp, context, mask) else { return self.general.run(warp, context, mask) };
        // SAFETY: the runs were checked for a word of each register, and for writing if that is done.
        unsafe { runs.transfer(context.vectors, warp, self.registers, self.writes, mask) };
        Ok(())
    }

    #[inline(always)]
    fn locate(&self, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Option<Checked> {
        let runs = self.finder.find(warp, mask);
        let checked = |host, base, room| Checked::new(runs, 4 * WORDS as u64, host, base, room);
        if self.is_shared {
            return checked(context.shared.as_mut_ptr().cast(), SHARED_START, context.job.dispatch.shared_bytes);
        }
        let region =
            context.job.dispatch.memory.allocation(runs.starts[0]).filter(|region| region.writable || !self.writes)?;
        let checked = checked(region.host, region.base, region.size)?;
        let last = std::mem::replace(&mut context.trails[usize::from(self.trail) % TRAILS], runs.starts[0]);
        // The instruction is likely to take the same step again, and the next warp or block to go on where this one
        // stops. The CPU sees neither, since to it all the loads of a kernel are one instruction.
        let step = runs.starts[0].wrapping_sub(last) as usize;
        [step, step.wrapping_add(size_of::<Run>() - 4), AHEAD].into_iter().for_each(|step| checked.prefetch(step));
        context.had_effect |= self.writes;
        Some(checked)
    }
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
    pub unsafe fn transfer<const WORDS: usize>(
        self,
        vectors: Vectors,
        warp: &mut Warp,
        registers: [Target; WORDS],
        writes: bool,
        mask: Mask,
    ) {
        if writes {
            // SAFETY: the caller's promise.
            return unsafe { self.scatter(vectors, registers.map(|source| warp.row(source.slot)), mask) };
        }
        for (word, target) in registers.iter().enumerate() {
            let is_whole = mask | target.spare == ALL;
            // SAFETY: the caller's promise.
            unsafe {
                self.gather::<WORDS>(vectors, word, warp.row_mut(if is_whole { target.slot } else { Slot::LOADED }))
            };
            if !is_whole {
                warp.set_row(*target, &warp.row(Slot::LOADED).clone(), mask);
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
                let [a, b, c, d] = chunks(row);
                *a = racy::load_chunk::<u32>(vectors, first);
                *b = racy::load_chunk::<u32>(vectors, first.add(4 * CHUNK));
                *c = racy::load_chunk::<u32>(vectors, second);
                *d = racy::load_chunk::<u32>(vectors, second.add(4 * CHUNK));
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
                    for (index, words) in runs[0].as_chunks().0.iter().enumerate() {
                        racy::store_chunk(vectors, start.add(4 * CHUNK * index), *words);
                    }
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
