//! Who has lately used each part of a buffer, or of a block's shared memory.

use std::ops::Range;

use super::order::Horizon;
use super::plane::{LINE, Plane};
use super::stamp::{Distance, Stamp};
use crate::transfer::shape::{RUN, Runs};
use crate::warp::{ALL, Mask, lanes_of};

/// The widest access, to whose size every range is rounded.
const WIDEST: u64 = 32;
/// How many loads are put off at most, for one buffer.
const MAX_DEFERRED: usize = 1 << 18;
const RECENT_SITES: usize = 32;

/// A load or a store by some lanes of a warp.
#[derive(Clone, Copy)]
pub struct Sweep {
    /// As if of the first lane.
    pub stamp: Stamp,
    pub horizon: Horizon,
    pub size: u64,
    pub mask: Mask,
}

/// A load that is made `count` times, each a step further on.
struct Deferred {
    sweep: Sweep,
    runs: Runs,
    step: u64,
    count: u64,
}

/// A cell is as large as the narrowest access so far, so no access covers only a part of one.
pub struct Shadow {
    start: u64,
    cell_bits: u32,
    /// The last plain write.
    pub writes: Plane,
    /// Of all the reads that are not ordered before one another, the last and the one farthest from it. Barriers that
    /// order a write after those two order it after all.
    pub last_reads: Plane,
    pub far_reads: Plane,
    /// The last strong write, unless a strong load has seen it.
    pub atomics: Option<Plane>,
    /// Whether every write so far is ordered before every thread. Then loads are put off until there is another write
    /// for them to race with. Most buffers never have one, and most tiles not before the next barrier.
    is_calm: bool,
    deferred: Vec<Deferred>,
    /// Where the last of those is for each of some instructions.
    recent: [usize; RECENT_SITES],
}

fn cell_bits(address: u64, size: u64) -> u32 {
    (address | size | WIDEST).trailing_zeros()
}

impl Shadow {
    /// For a range of addresses, and first for an access of `size` bytes. None if there is no memory for it.
    pub fn new(range: Range<u64>, size: u64) -> Option<Shadow> {
        let (start, cell_bits) = (range.start / WIDEST * WIDEST, cell_bits(0, size));
        let plane = || Plane::new(((range.end.next_multiple_of(WIDEST) - start) >> cell_bits) as usize);
        let (writes, last_reads, far_reads) = (plane()?, plane()?, plane()?);
        let (deferred, recent) = (Vec::new(), [0; RECENT_SITES]);
        Some(Shadow { start, cell_bits, writes, last_reads, far_reads, atomics: None, is_calm: true, deferred, recent })
    }

    /// Gets ready for an access. None if there is no memory for that.
    #[inline(always)]
    pub fn prepare(&mut self, address: u64, size: u64, writes: bool) -> Option<()> {
        if cell_bits(address, size) < self.cell_bits {
            self.refine(self.cell_bits - cell_bits(address, size))?;
        }
        if writes && self.is_calm {
            self.record_deferred();
        }
        Some(())
    }

    pub fn prepare_for_atomics(&mut self) -> Option<()> {
        if self.atomics.is_none() {
            self.atomics = Some(Plane::new(self.writes.cells())?);
        }
        Some(())
    }

    /// All the planes change, or none does.
    #[cold]
    fn refine(&mut self, steps: u32) -> Option<()> {
        let finer = self.planes().map(|plane| plane.refined(steps)).collect::<Option<Vec<_>>>()?;
        self.planes().zip(finer).for_each(|(plane, finer)| *plane = finer);
        self.cell_bits -= steps;
        Some(())
    }

    pub fn planes(&mut self) -> impl Iterator<Item = &mut Plane> {
        [&mut self.writes, &mut self.last_reads, &mut self.far_reads].into_iter().chain(&mut self.atomics)
    }

    #[inline(always)]
    pub fn cells(&self, address: u64, size: u64) -> Range<usize> {
        let first = ((address - self.start) >> self.cell_bits) as usize;
        first..first + (size >> self.cell_bits) as usize
    }

    /// As `cells`, less the lines that nothing has used, which are most of a large block of the heap.
    pub fn used_cells(&mut self, address: u64, size: u64) -> Vec<Range<usize>> {
        let cells = self.cells(address, size);
        let lines = cells.start / LINE..cells.end.div_ceil(LINE);
        let used = lines.filter(|line| self.planes().any(|plane| plane.line(*line).is_none_or(|it| !it.is_none())));
        used.map(|line| cells.start.max(line * LINE)..cells.end.min((line + 1) * LINE)).collect()
    }

    pub fn bytes_of(&self, cell: usize) -> (u64, u64) {
        (self.start + ((cell as u64) << self.cell_bits), 1 << self.cell_bits)
    }

    #[inline(always)]
    pub fn record_read(&mut self, cell: usize, stamp: Stamp, horizon: Horizon) {
        let last = std::mem::replace(self.last_reads.get_mut(cell), stamp);
        let distance = last.distance(horizon, stamp.thread());
        if distance != Distance::Ordered && distance > self.far_reads.get(cell).distance(horizon, stamp.thread()) {
            *self.far_reads.get_mut(cell) = last;
        }
    }

    /// Records a plain access with a pattern. False if it may race, and then it is recorded in part.
    #[inline(always)]
    pub fn record_runs<const WRITES: bool>(&mut self, sweep: Sweep, runs: Runs) -> bool {
        if !WRITES && self.defer(sweep, runs) {
            return true;
        }
        for half in 0..2 {
            let (whole, cell) = (ALL >> RUN << (half * RUN), self.cells(runs.starts[half], 0).start);
            let mut mask = sweep.mask & whole;
            let is_line = runs.stride == sweep.size && sweep.size == 1 << self.cell_bits && cell.is_multiple_of(LINE);
            let first = sweep.stamp.plus(half * RUN);
            if is_line && mask == whole && self.record_line::<WRITES>(cell / LINE, first, sweep.horizon).is_some() {
                continue;
            }
            // What two lanes may read, the whole warp may, and two of its lanes stand for all.
            if !WRITES && runs.stride == 0 {
                mask = lanes_of(mask).take(2).fold(0, |two, lane| two | 1 << lane);
            }
            if !self.record_lanes::<WRITES>(Sweep { mask, ..sweep }, |lane| runs.address(lane)) {
                return false;
            }
        }
        true
    }

    /// Each lane is as far from the one before it in its cell as the first is.
    #[inline(always)]
    fn record_line<const WRITES: bool>(&mut self, line: usize, first: Stamp, horizon: Horizon) -> Option<()> {
        let distance = |earlier: Stamp| earlier.distance(horizon, first.thread());
        let (last, far) = (self.last_reads.line(line)?, self.far_reads.line(line)?);
        let atomic = self.atomics.as_mut().map_or(Some(Stamp::default()), |plane| plane.line(line))?;
        if distance(self.writes.line(line)?).max(distance(atomic)) != Distance::Ordered {
            return None;
        }
        if WRITES {
            return (distance(last).max(distance(far)) == Distance::Ordered).then(|| self.writes.set_line(line, first));
        }
        self.last_reads.set_line(line, first);
        if distance(last) > distance(far) {
            self.far_reads.set_line(line, last);
        }
        Some(())
    }

    /// As `record_runs`, for any addresses.
    #[inline(always)]
    pub fn record_lanes<const WRITES: bool>(&mut self, sweep: Sweep, address: impl Fn(usize) -> u64) -> bool {
        for lane in lanes_of(sweep.mask) {
            let stamp = sweep.stamp.plus(lane);
            for cell in self.cells(address(lane), sweep.size) {
                let is_ordered =
                    |plane: &mut Plane| plane.get(cell).distance(sweep.horizon, stamp.thread()) == Distance::Ordered;
                if !is_ordered(&mut self.writes) || !self.atomics.as_mut().is_none_or(is_ordered) {
                    return false;
                } else if !WRITES {
                    self.record_read(cell, stamp, sweep.horizon);
                } else if is_ordered(&mut self.last_reads) && is_ordered(&mut self.far_reads) {
                    *self.writes.get_mut(cell) = stamp;
                } else {
                    return false;
                }
            }
        }
        true
    }

    #[inline(always)]
    fn defer(&mut self, sweep: Sweep, runs: Runs) -> bool {
        if !self.is_calm {
            return false;
        }
        let deferred = &mut self.deferred;
        let recent = &mut self.recent[sweep.stamp.site() as usize % RECENT_SITES];
        if !deferred.get_mut(*recent).is_some_and(|last| last.extend(sweep, runs)) {
            *recent = deferred.len();
            deferred.push(Deferred { sweep, runs, step: 0, count: 1 });
        }
        if deferred.len() >= MAX_DEFERRED {
            self.record_deferred();
        }
        true
    }

    #[inline(never)]
    fn record_deferred(&mut self) {
        self.is_calm = false;
        for index in 0..self.deferred.len() {
            let Deferred { sweep, runs, step, count } = self.deferred[index];
            for times in 0..if step == 0 { 1 } else { count } {
                self.record_runs::<false>(sweep, runs.moved(step.wrapping_mul(times)));
            }
        }
        self.deferred.clear();
    }

    /// All threads have met, so every access is in the past, but for copies that may be under way.
    pub fn pass_barrier(&mut self, has_copies: bool) {
        self.deferred.clear();
        self.is_calm = !has_copies;
    }
}

impl Deferred {
    /// Takes in one more load, if that is the next.
    #[inline(always)]
    fn extend(&mut self, sweep: Sweep, runs: Runs) -> bool {
        let step = if self.count == 1 { runs.starts[0].wrapping_sub(self.runs.starts[0]) } else { self.step };
        let is_same = (sweep.stamp, sweep.mask) == (self.sweep.stamp, self.sweep.mask);
        if !is_same || runs != self.runs.moved(step.wrapping_mul(self.count)) {
            return false;
        }
        (self.step, self.count) = (step, self.count + 1);
        true
    }
}
