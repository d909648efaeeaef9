//! Loads and stores of a word for warps in lockstep. One check covers the addresses of them all.

use warpsmith_device::{Dispatch, RUN, Region, SHARED_START, Vectors, Window};

use super::runs::Checked;
use super::shape::{LAST_WORD, known_runs, learn};
use crate::execute::context::TRAILS;
use crate::execute::member::Member;
use crate::operand::{Address, Destination, Index, Slot};
use crate::program::{Transfer, WordTransfer};
use crate::row::ALL;
use crate::warp::Warp;

/// No buffer is this large, and no shift of an index overflows it.
const MAX_SPREAD: u64 = 1 << 40;

/// Covers the shapes that a register has in all the warps.
#[derive(Clone, Copy, Default)]
struct Extent {
    least: u64,
    /// How far above `least` a run may start.
    spread: u64,
    stride: u64,
    /// Its lowest set bit is no higher than that of any start.
    bits: u64,
}

/// How the addresses of an instruction have moved, from one time that it ran to the next.
#[derive(Clone, Copy, Default)]
struct Trail {
    last: u64,
    step: u64,
    /// The latest step that came twice in a row.
    usual_step: u64,
}

/// What is known of the addresses of the warps that now run together.
pub struct Addresses {
    pub vectors: Vectors,
    /// For each row, an age and an extent. The extent holds only if the age is the current one.
    extents: Vec<(u64, Extent)>,
    age: u64,
    trails: [Trail; TRAILS],
}

impl Trail {
    /// Gives the step that is expected next.
    #[inline(always)]
    fn follow(&mut self, address: u64) -> u64 {
        let step = address.wrapping_sub(self.last);
        *self = Trail { last: address, step, usual_step: if step == self.step { step } else { self.usual_step } };
        self.usual_step
    }
}

impl Extent {
    #[inline(never)]
    fn of(vectors: Vectors, members: &mut [Member<'_, impl AsMut<Warp>>], slot: Slot) -> Extent {
        vectors.run(
            #[inline(always)]
            move |_| {
                let mut least = u64::MAX;
                let mut most = 0;
                let mut bits = 0;
                let mut any_stride = 0;
                let mut every_stride = u64::MAX;
                for member in members {
                    let mask = member.mask;
                    let shape = learn(member.warp(), slot, mask);
                    let [low, high] = shape.starts;
                    least = least.min(low).min(high);
                    most = most.max(low).max(high);
                    bits |= low | high;
                    any_stride |= shape.stride;
                    every_stride &= shape.stride;
                }
                let spread = if any_stride == every_stride { most.wrapping_sub(least) } else { MAX_SPREAD };
                Extent { least, spread: spread.min(MAX_SPREAD), stride: any_stride, bits }
            },
        )
    }

    #[inline(always)]
    fn plus(self, index: Extent, shift: u32) -> Extent {
        Extent {
            least: self.least.wrapping_add(index.least << shift),
            spread: self.spread + (index.spread << shift),
            stride: self.stride + (index.stride << shift),
            bits: self.bits | index.bits << shift,
        }
    }

    /// From `least` to the last lane of any run.
    #[inline(always)]
    fn length(self) -> u64 {
        self.spread + self.stride * (RUN as u64 - 1)
    }

    /// Whether every word is aligned, and in the `room` bytes from `base`.
    #[inline(always)]
    fn fits(self, base: u64, room: u64) -> bool {
        room.checked_sub(self.length() + 4).is_some_and(|last| self.least.wrapping_sub(base) <= last)
            && (self.bits | self.stride).is_multiple_of(4)
    }
}

impl Addresses {
    pub fn new(rows: u32) -> Addresses {
        Addresses {
            vectors: Vectors::detect(),
            extents: vec![Default::default(); rows as usize],
            age: 1,
            trails: [Trail::default(); TRAILS],
        }
    }

    /// For when other warps or lanes join, or any register may have changed.
    #[inline(always)]
    pub fn forget_all(&mut self) {
        self.age += 1;
    }

    /// For when a register is written.
    #[inline(always)]
    pub fn forget(&mut self, slot: Slot) {
        self.extents[slot.row as usize].0 = 0;
    }

    /// For when `amount` has been added to a register. If that is an address, as it is in most loops, the sum of the two
    /// shapes costs far less than looking at every lane. The warps still have its old shape.
    #[inline(always)]
    pub fn add(&mut self, members: &mut [Member<'_, impl AsMut<Warp>>], register: Slot, amount: Slot) {
        let (age, old) = self.extents[register.row as usize];
        self.forget(register);
        if age != self.age {
            return;
        }
        let sum = old.plus(self.extent(members, amount), 0);
        let limit = if register.bits > 32 { MAX_SPREAD } else { LAST_WORD.saturating_sub(sum.least) };
        if sum.length() < limit {
            for member in members {
                let mask = member.mask;
                member.warp().add_shape(register, amount, mask);
            }
            self.extents[register.row as usize] = (age, sum);
        }
    }

    #[inline(always)]
    fn extent(&mut self, members: &mut [Member<'_, impl AsMut<Warp>>], slot: Slot) -> Extent {
        let known = &mut self.extents[slot.row as usize];
        if known.0 != self.age {
            *known = (self.age, Extent::of(self.vectors, members, slot));
        }
        known.1
    }

    /// Does the transfer for all the warps, or gives false and does it for none. `is_full` says that all their lanes
    /// are active.
    #[inline(always)]
    pub fn transfer(
        &mut self,
        dispatch: &Dispatch<'_>,
        transfer: &WordTransfer,
        members: &mut [Member<'_, impl AsMut<Warp>>],
        is_full: bool,
    ) -> bool {
        let Transfer { address: Address { window, base, offset }, index, .. } = *transfer;
        let offset = offset as u64;
        let mut extent =
            self.extent(members, base).plus(Extent { least: offset, bits: offset, ..Extent::default() }, 0);
        if let Some(Index { slot, shift, .. }) = index {
            extent = extent.plus(self.extent(members, slot), shift);
        }
        let [register] = transfer.registers;
        let is_whole = is_full || register.spare == ALL;
        let joint = JointTransfer { base, index, register, writes: transfer.stores, is_whole, stride: extent.stride };
        if window == Window::Shared {
            if !extent.fits(SHARED_START, dispatch.shared_bytes) {
                return false;
            }
            let shift = offset.wrapping_sub(SHARED_START) as usize;
            // SAFETY: each block has so many bytes of shared memory.
            unsafe { joint.run(self.vectors, members, move |member| member.shared.wrapping_add(shift), |_| ()) };
        } else {
            let is_usable = |it: &&Region| (it.writable || !transfer.stores) && extent.fits(it.base, it.size);
            let Some(region) = dispatch.memory.allocation(extent.least).filter(is_usable) else { return false };
            let origin = region.host.wrapping_add(offset.wrapping_sub(region.base) as usize);
            let ahead = self.trails[usize::from(transfer.trail) % TRAILS].follow(extent.least) as usize;
            // SAFETY: all the runs are in the region, which may be written if they are.
            unsafe { joint.run(self.vectors, members, move |_| origin, move |runs| runs.prefetch(ahead)) };
        }
        if !transfer.stores {
            self.forget(register.slot);
        }
        true
    }
}

/// One transfer for all the warps, which know the shapes of `base` and `index`.
#[derive(Clone, Copy)]
struct JointTransfer {
    base: Slot,
    index: Option<Index>,
    register: Destination,
    writes: bool,
    /// Whether every lane of the register may be moved.
    is_whole: bool,
    stride: u64,
}

impl JointTransfer {
    /// Gives the commonest cases a loop of their own.
    ///
    /// # Safety
    /// Every warp may use the words that its registers point to, counted from its `origin`.
    #[inline(never)]
    unsafe fn run<S: AsMut<Warp>>(
        self,
        vectors: Vectors,
        members: &mut [Member<'_, S>],
        origin: impl Fn(&Member<'_, S>) -> *mut u8,
        prefetch: impl Fn(Checked),
    ) {
        macro_rules! with {
            ($vectors:ident; $($field:ident: $value:expr),*) => {
                match self.index {
                    // SAFETY: the caller's promise.
                    None => unsafe { JointTransfer { $($field: $value,)* index: None, ..self }.each($vectors, members, origin, prefetch) },
                    // SAFETY: the caller's promise.
                    index => unsafe { JointTransfer { $($field: $value,)* index, ..self }.each($vectors, members, origin, prefetch) },
                }
            };
        }
        vectors.run(
            #[inline(always)]
            move |vectors| match (self.writes, self.is_whole, self.stride) {
                (false, true, 0) => with!(vectors; writes: false, is_whole: true, stride: 0),
                (false, true, 4) => with!(vectors; writes: false, is_whole: true, stride: 4),
                (true, true, 4) => with!(vectors; writes: true, is_whole: true, stride: 4),
                _ => with!(vectors;),
            },
        )
    }

    /// # Safety
    /// As for `run`.
    #[inline(always)]
    unsafe fn each<S: AsMut<Warp>>(
        self,
        vectors: Vectors,
        members: &mut [Member<'_, S>],
        origin: impl Fn(&Member<'_, S>) -> *mut u8,
        prefetch: impl Fn(Checked),
    ) {
        for member in members {
            let origin = origin(member);
            let mask = if self.is_whole { ALL } else { member.mask };
            let warp = member.warp();
            let starts =
                known_runs(warp, self.base, self.index).starts.map(|start| origin.wrapping_add(start as usize));
            let runs = Checked { starts, stride: self.stride as usize };
            prefetch(runs);
            // SAFETY: the caller's promise.
            unsafe { runs.transfer(vectors, warp, [self.register], self.writes, mask) };
        }
    }
}
