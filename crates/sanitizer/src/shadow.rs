//! Who has lately used each part of a buffer, or of a block's shared memory.

use std::ops::Range;

use warpsmith_device::{RUN, Runs, Written};

use crate::access::Deed;
use crate::lanes::{Mask, first_lane, lanes_of, lowest};
use crate::order::LastMeetings;
use crate::plane::{LINE, Plane};
use crate::site::SiteId;
use crate::stamp::{Distance, Stamp};

/// The widest access, to whose size every range is rounded.
const WIDEST: u64 = 32;
/// How many loads are put off at most, for one buffer.
const MAX_DEFERRED: usize = 1 << 18;
const RECENT_SITES: usize = 32;

/// A load or a store by some lanes of a warp.
#[derive(Clone, Copy)]
pub struct WarpAccess {
    /// As if of the first lane.
    pub stamp: Stamp,
    pub meetings: LastMeetings,
    pub size: u64,
    pub mask: Mask,
}

/// A load that is made `count` times, each a step further on.
struct Deferred {
    access: WarpAccess,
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
    defers_reads: bool,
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
        let start = range.start / WIDEST * WIDEST;
        let cell_bits = cell_bits(0, size);
        let plane = || Plane::new(((range.end.next_multiple_of(WIDEST) - start) >> cell_bits) as usize);
        let writes = plane()?;
        let last_reads = plane()?;
        let far_reads = plane()?;
        Some(Shadow {
            start,
            cell_bits,
            writes,
            last_reads,
            far_reads,
            atomics: None,
            defers_reads: true,
            deferred: Vec::new(),
            recent: [0; RECENT_SITES],
        })
    }

    /// Gets ready for an access. None if there is no memory for that.
    #[inline(always)]
    pub fn prepare(&mut self, address: u64, size: u64, writes: bool) -> Option<()> {
        if cell_bits(address, size) < self.cell_bits {
            self.refine(self.cell_bits - cell_bits(address, size))?;
        }
        if writes && self.defers_reads {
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
    pub fn record_read(&mut self, cell: usize, stamp: Stamp, meetings: LastMeetings) {
        let last = std::mem::replace(self.last_reads.get_mut(cell), stamp);
        let distance = last.distance(meetings, stamp.thread());
        if distance != Distance::Ordered && distance > self.far_reads.get(cell).distance(meetings, stamp.thread()) {
            *self.far_reads.get_mut(cell) = last;
        }
    }

    /// Records a plain access with a pattern. False if it may race, and then it is recorded in part.
    #[inline(always)]
    pub fn record_runs<const WRITES: bool>(&mut self, access: WarpAccess, runs: Runs) -> bool {
        if !WRITES && self.defer(access, runs) {
            return true;
        }
        let base = first_lane(access.mask) / (2 * RUN) * (2 * RUN);
        for half in 0..2 {
            let whole = lowest(RUN) << (base + half * RUN);
            let cell = self.cells(runs.starts[half], 0).start;
            let mut mask = access.mask & whole;
            let is_line = runs.stride == access.size && access.size == 1 << self.cell_bits && cell.is_multiple_of(LINE);
            let first = access.stamp.plus(base + half * RUN);
            if is_line && mask == whole && self.record_line::<WRITES>(cell / LINE, first, access.meetings).is_some() {
                continue;
            }
            // All these lanes read one address, and a cell keeps two readers, so two lanes stand for them all.
            if !WRITES && runs.stride == 0 {
                mask = lanes_of(mask).take(2).fold(0, |two, lane| two | 1 << lane);
            }
            if !self.record_lanes::<WRITES>(WarpAccess { mask, ..access }, |lane| runs.address(lane)) {
                return false;
            }
        }
        true
    }

    /// Only the first lane is tested, since every lane is at the same distance from its own cell's earlier access.
    #[inline(always)]
    fn record_line<const WRITES: bool>(&mut self, line: usize, first: Stamp, meetings: LastMeetings) -> Option<()> {
        let distance = |earlier: Stamp| earlier.distance(meetings, first.thread());
        let last = self.last_reads.line(line)?;
        let far = self.far_reads.line(line)?;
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
    pub fn record_lanes<const WRITES: bool>(&mut self, access: WarpAccess, address: impl Fn(usize) -> u64) -> bool {
        for lane in lanes_of(access.mask) {
            let stamp = access.stamp.plus(lane);
            for cell in self.cells(address(lane), access.size) {
                let is_ordered =
                    |plane: &mut Plane| plane.get(cell).distance(access.meetings, stamp.thread()) == Distance::Ordered;
                if !is_ordered(&mut self.writes) || !self.atomics.as_mut().is_none_or(is_ordered) {
                    return false;
                } else if !WRITES {
                    self.record_read(cell, stamp, access.meetings);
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
    fn defer(&mut self, access: WarpAccess, runs: Runs) -> bool {
        if !self.defers_reads {
            return false;
        }
        let deferred = &mut self.deferred;
        let recent = &mut self.recent[access.stamp.site() as usize % RECENT_SITES];
        if !deferred.get_mut(*recent).is_some_and(|last| last.extend(access, runs)) {
            *recent = deferred.len();
            deferred.push(Deferred { access, runs, step: 0, count: 1 });
        }
        if deferred.len() >= MAX_DEFERRED {
            self.record_deferred();
        }
        true
    }

    #[inline(never)]
    fn record_deferred(&mut self) {
        self.defers_reads = false;
        for index in 0..self.deferred.len() {
            let Deferred { access, runs, step, count } = self.deferred[index];
            for times in 0..if step == 0 { 1 } else { count } {
                self.record_runs::<false>(access, runs.moved(step.wrapping_mul(times)));
            }
        }
        self.deferred.clear();
    }

    /// Shows the bytes that have been used, what was done to them, and the instruction. `group_of` gives the
    /// instruction that stands for another, so that the loads of an unrolled loop come as one.
    pub fn for_each_use(
        &mut self,
        group_of: impl Fn(SiteId) -> SiteId,
        mut visit: impl FnMut(Range<u64>, Deed, SiteId),
    ) {
        let start = self.start;
        let cell_bits = self.cell_bits;
        let address = |cell: usize| start + ((cell as u64) << cell_bits);
        for (plane, deed) in self.planes().zip([Deed::Write { changes: true }, Deed::Read, Deed::Read, Deed::Update]) {
            plane.for_each_used(|cells, site| visit(address(cells.start)..address(cells.end), deed, group_of(site)));
        }
        let group = |load: &&Deferred| group_of(load.access.stamp.site());
        let mut deferred: Vec<_> = self.deferred.iter().collect();
        deferred.sort_by_key(group);
        for loads in deferred.chunk_by(|one, other| group(one) == group(other)) {
            let hulls = loads.iter().map(|load| load.hull());
            let hull =
                hulls.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end)).unwrap_or_default();
            let mut unread = Written::all(hull.start, hull.end - hull.start);
            loads.iter().for_each(|load| load.for_each_range(|bytes| unread.set(bytes, false)));
            unread.gaps(hull).into_iter().for_each(|bytes| visit(bytes, Deed::Read, group(&loads[0])));
        }
    }

    /// All threads have met, so every access is in the past, but for copies that may be under way.
    pub fn pass_barrier(&mut self, has_copies: bool) {
        self.deferred.clear();
        self.defers_reads = !has_copies;
    }
}

impl Deferred {
    fn hull(&self) -> Range<u64> {
        let [first, second] = self.runs.starts;
        let [third, fourth] = self.runs.moved(self.step.wrapping_mul(self.count - 1)).starts;
        let last = first.max(second).max(third).max(fourth);
        first.min(second).min(third).min(fourth)..last + self.runs.length(self.access.size)
    }

    fn for_each_range(&self, mut visit: impl FnMut(Range<u64>)) {
        let WarpAccess { size, mask, .. } = self.access;
        let base = first_lane(mask) / (2 * RUN) * (2 * RUN);
        for half in 0..2 {
            let whole = lowest(RUN) << (base + half * RUN);
            let mut repeat = |start: u64, length: u64| match self.step {
                0 => visit(start..start + length),
                step if step <= length => visit(start..start + length + step * (self.count - 1)),
                step => (0..self.count)
                    .map(|times| start.wrapping_add(step.wrapping_mul(times)))
                    .for_each(|start| visit(start..start + length)),
            };
            if mask & whole == whole && self.runs.stride <= size {
                repeat(self.runs.starts[half], self.runs.length(size));
            } else {
                lanes_of(mask & whole).for_each(|lane| repeat(self.runs.address(lane), size));
            }
        }
    }

    /// Takes in one more load, if that is the next.
    #[inline(always)]
    fn extend(&mut self, access: WarpAccess, runs: Runs) -> bool {
        let step = if self.count == 1 { runs.starts[0].wrapping_sub(self.runs.starts[0]) } else { self.step };
        let is_same = (access.stamp, access.mask) == (self.access.stamp, self.access.mask);
        if !is_same || runs != self.runs.moved(step.wrapping_mul(self.count)) {
            return false;
        }
        self.step = step;
        self.count += 1;
        true
    }
}
