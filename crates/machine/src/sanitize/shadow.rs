//! Who has lately used each part of a buffer, or of a block's shared memory.

// The planes lie in zeroed pages, which cost nothing until they are touched.
#![allow(unsafe_code)]

use std::ops::Range;

use super::clock::Time;
use super::order::Horizon;
use super::site::SiteId;
use crate::memory::{Storage, zeroed};
use crate::warp::LANES;

pub const MAX_SITES: SiteId = 1 << 20;
/// The launch has to end before this time.
pub const END_OF_TIME: Time = PENDING - (1 << 24);

const PENDING: Time = 1 << 31;
const THREAD_BITS: u32 = 10;
const JOINT: u32 = 1 << THREAD_BITS;
const TILE: u32 = JOINT << 1;
const SITE_SHIFT: u32 = THREAD_BITS + 2;

/// One access. Its time tells its block. All zeros is none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct Stamp {
    time: Time,
    who: u32,
}

/// How far an earlier access is from being ordered before a thread, by all that needs no clock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    Ordered,
    Lane,
    Warp,
    Block,
    Pending,
}

impl Stamp {
    #[inline(always)]
    pub fn new(time: Time, site: SiteId, thread: usize) -> Stamp {
        Stamp { time, who: site << SITE_SHIFT | thread as u32 }
    }

    pub fn time(self) -> Time {
        self.time & !PENDING
    }

    pub fn site(self) -> SiteId {
        self.who >> SITE_SHIFT
    }

    #[inline(always)]
    pub fn thread(self) -> usize {
        (self.who % (1 << THREAD_BITS)) as usize
    }

    /// An asynchronous copy that nobody has waited for is ordered before nothing.
    pub fn is_pending(self) -> bool {
        self.time >= PENDING
    }

    pub fn pending(self) -> Stamp {
        Stamp { time: self.time | PENDING, ..self }
    }

    pub fn at(self, time: Time) -> Stamp {
        Stamp { time, ..self }
    }

    /// A write of the value that other threads have written too.
    pub fn is_joint(self) -> bool {
        self.who & JOINT != 0
    }

    pub fn joint(self) -> Stamp {
        Stamp { who: self.who | JOINT, ..self }
    }

    /// A volatile access to shared memory in which lanes use different words: data, and no flag.
    pub fn is_tile(self) -> bool {
        self.who & TILE != 0
    }

    pub fn tile(self) -> Stamp {
        Stamp { who: self.who | TILE, ..self }
    }

    #[inline(always)]
    pub fn distance(self, horizon: Horizon, thread: usize) -> Distance {
        if self.time < horizon.own {
            if self.time == 0 { Distance::Ordered } else { Distance::Block }
        } else if self.time < horizon.block {
            Distance::Ordered
        } else if self.is_pending() {
            Distance::Pending
        } else if self.thread() ^ thread >= LANES {
            Distance::Warp
        } else if self.thread() == thread || self.time < horizon.warp {
            Distance::Ordered
        } else {
            Distance::Lane
        }
    }
}

struct Plane {
    start: *mut Stamp,
    length: usize,
    _storage: Storage,
}

// SAFETY: a plane owns what it points to.
unsafe impl Send for Plane {}

impl Plane {
    fn new(length: usize) -> Option<Plane> {
        let (start, _storage) = zeroed((length * size_of::<Stamp>()) as u64)?;
        Some(Plane { start: start.cast(), length, _storage })
    }

    #[inline(always)]
    fn stamps(&mut self) -> &mut [Stamp] {
        // SAFETY: the storage is aligned and this long, and any bits are a stamp.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }

    /// Each stamp, `1 << steps` times over.
    fn split(&mut self, steps: u32) -> Option<()> {
        let mut finer = Plane::new(self.length << steps)?;
        let parts = self.stamps().iter().zip(finer.stamps().chunks_mut(1 << steps));
        parts.filter(|(stamp, _)| stamp.time != 0).for_each(|(stamp, parts)| parts.fill(*stamp));
        *self = finer;
        Some(())
    }
}

/// A cell is as large as the narrowest access so far, so no access covers only a part of one.
pub struct Shadow {
    start: u64,
    cell_bits: u32,
    planes: [Plane; 3],
    atomics: Option<Plane>,
}

/// The stamps of every cell.
pub struct Cells<'a> {
    start: u64,
    cell_bits: u32,
    /// The last plain write.
    pub writes: &'a mut [Stamp],
    /// Of all the reads that are not ordered before one another, the last and the one farthest from it. Barriers that
    /// order a write after those two order it after all.
    pub last_reads: &'a mut [Stamp],
    pub far_reads: &'a mut [Stamp],
    /// The last strong write, unless a strong load has seen it. Empty until there is one.
    pub atomics: &'a mut [Stamp],
}

/// The widest access, to whose size every range is rounded.
const WIDEST: u64 = 32;

fn cell_bits(address: u64, size: u64) -> u32 {
    (address | size | WIDEST).trailing_zeros()
}

impl Shadow {
    /// For a range of addresses, and first for an access of `size` bytes. None if there is no memory for it.
    pub fn new(range: Range<u64>, size: u64) -> Option<Shadow> {
        let (start, cell_bits) = (range.start / WIDEST * WIDEST, cell_bits(0, size));
        let plane = || Plane::new(((range.end.next_multiple_of(WIDEST) - start) >> cell_bits) as usize);
        Some(Shadow { start, cell_bits, planes: [plane()?, plane()?, plane()?], atomics: None })
    }

    /// Makes the cells small enough for an access.
    pub fn refine(&mut self, address: u64, size: u64, is_atomic: bool) -> Option<()> {
        let steps = self.cell_bits.saturating_sub(cell_bits(address, size));
        if steps > 0 {
            self.planes.iter_mut().chain(&mut self.atomics).try_for_each(|plane| plane.split(steps))?;
            self.cell_bits -= steps;
        }
        if is_atomic && self.atomics.is_none() {
            self.atomics = Some(Plane::new(self.planes[0].length)?);
        }
        Some(())
    }

    #[inline(always)]
    pub fn cells(&mut self) -> Cells<'_> {
        let [writes, last_reads, far_reads] = self.planes.each_mut().map(Plane::stamps);
        let atomics = self.atomics.as_mut().map(Plane::stamps).unwrap_or_default();
        Cells { start: self.start, cell_bits: self.cell_bits, writes, last_reads, far_reads, atomics }
    }
}

impl Cells<'_> {
    #[inline(always)]
    pub fn of(&self, address: u64, size: u64) -> Range<usize> {
        let first = ((address - self.start) >> self.cell_bits) as usize;
        first..first + (size >> self.cell_bits) as usize
    }

    pub fn address(&self, cell: usize) -> u64 {
        self.start + ((cell as u64) << self.cell_bits)
    }

    pub fn size(&self) -> u64 {
        1 << self.cell_bits
    }

    #[inline(always)]
    pub fn record_read(&mut self, cell: usize, stamp: Stamp, horizon: Horizon) {
        let last = std::mem::replace(&mut self.last_reads[cell], stamp);
        let distance = last.distance(horizon, stamp.thread());
        if distance != Distance::Ordered && distance > self.far_reads[cell].distance(horizon, stamp.thread()) {
            self.far_reads[cell] = last;
        }
    }

    pub fn all_of(&mut self, cell: usize) -> impl Iterator<Item = &mut Stamp> {
        let always = [&mut self.writes[cell], &mut self.last_reads[cell], &mut self.far_reads[cell]];
        always.into_iter().chain(self.atomics.get_mut(cell))
    }
}
