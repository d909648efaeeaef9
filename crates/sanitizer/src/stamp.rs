//! One access by one thread, in eight bytes.

use crate::clock::Time;
use crate::order::LastMeetings;
use crate::site::SiteId;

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

    /// The same access by a later lane.
    #[inline(always)]
    pub fn plus(self, lanes: usize) -> Stamp {
        if self.is_none() { self } else { Stamp { who: self.who + lanes as u32, ..self } }
    }

    #[inline(always)]
    pub fn is_none(self) -> bool {
        self.time == 0
    }

    /// Stands in a line for the index of its sixteen separate stamps.
    pub fn link(index: u32) -> Stamp {
        Stamp { time: Time::MAX, who: index }
    }

    #[inline(always)]
    pub fn linked(self) -> Option<usize> {
        (self.time == Time::MAX).then_some(self.who as usize)
    }

    pub fn time(self) -> Time {
        self.time & !PENDING
    }

    #[inline(always)]
    pub fn site(self) -> SiteId {
        self.who >> SITE_SHIFT
    }

    #[inline(always)]
    pub fn thread(self) -> usize {
        (self.who % (1 << THREAD_BITS)) as usize
    }

    /// An asynchronous copy that nobody has waited for is ordered before nothing.
    #[inline(always)]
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

    /// A volatile access to shared memory in which lanes use different words, which is taken for data and not for a flag.
    pub fn is_tile(self) -> bool {
        self.who & TILE != 0
    }

    pub fn tile(self) -> Stamp {
        Stamp { who: self.who | TILE, ..self }
    }

    #[inline(always)]
    pub fn distance(self, meetings: LastMeetings, thread: usize) -> Distance {
        if self.time < meetings.own {
            if self.time == 0 { Distance::Ordered } else { Distance::Block }
        } else if self.time < meetings.block {
            Distance::Ordered
        } else if self.is_pending() {
            Distance::Pending
        } else if self.thread() ^ thread >= meetings.size.lanes() {
            Distance::Warp
        } else if self.thread() == thread || self.time < meetings.warp {
            Distance::Ordered
        } else {
            Distance::Lane
        }
    }
}
