//! Asynchronous copies and mbarriers. A copy's bytes move at once, but its stamps in shared memory are pending, and so
//! race with everything, until a thread has waited for it.

use rustc_hash::FxHashMap;
use warpsmith_device::Pointer;

use crate::Sanitizer;
use crate::access::{Access, Deed};
use crate::clock::{Clock, Time};
use crate::lanes::{Mask, lanes_of};
use crate::shadow::Shadow;
use crate::site::Role;
use crate::stamp::Stamp;

/// The part of a copy that is in shared memory.
#[derive(Clone, Copy)]
struct Flight {
    address: u64,
    size: u64,
    stamp: Stamp,
    group: u64,
}

/// One thread's copies of one kind.
#[derive(Default)]
struct Queue {
    flights: Vec<Flight>,
    committed: u64,
}

/// What comes with a phase of an mbarrier.
#[derive(Default)]
struct Phase {
    clock: Clock,
    flights: Vec<Flight>,
}

#[derive(Default)]
struct Mbarrier {
    current: Phase,
    complete: Phase,
}

#[derive(Default)]
pub struct Copies {
    /// By thread, and by whether they are bulk copies.
    queues: FxHashMap<(usize, bool), Queue>,
    mbarriers: FxHashMap<u64, Mbarrier>,
    /// Bulk copies into shared memory, until the same instruction signals their mbarrier.
    unsignalled: Vec<Flight>,
}

impl Copies {
    pub fn clear(&mut self) {
        self.queues.clear();
        self.mbarriers.clear();
    }

    pub fn are_used(&self) -> bool {
        !self.queues.is_empty()
    }

    pub fn issue(&mut self, role: Role, access: &Access, stamp: Stamp) -> Stamp {
        let queue = self.queues.entry((stamp.thread(), role == Role::BulkCopy)).or_default();
        let flight = Flight { address: access.pointer.address, size: access.size, stamp, group: queue.committed };
        let signals = role == Role::BulkCopy && access.deed.writes();
        if signals { &mut self.unsignalled } else { &mut queue.flights }.push(flight);
        stamp
    }
}

impl Flight {
    /// Calls `visit` with each of its stamps that is still there.
    fn for_each_stamp(self, shadow: &mut Option<Shadow>, mut visit: impl FnMut(&mut Stamp)) {
        let Some(shadow) = shadow else { return };
        for cell in shadow.cells(self.address, self.size) {
            for plane in shadow.planes() {
                if plane.get(cell).joint() == self.stamp.joint() {
                    visit(plane.get_mut(cell));
                }
            }
        }
    }

    fn land(self, shadow: &mut Option<Shadow>, time: Time) {
        self.for_each_stamp(shadow, |stamp| *stamp = stamp.at(time));
    }

    fn is_pending(self, shadow: &mut Option<Shadow>) -> bool {
        let mut is_pending = false;
        self.for_each_stamp(shadow, |_| is_pending = true);
        is_pending
    }
}

impl Sanitizer<'_> {
    pub fn commit_copies(&mut self, is_bulk: bool, mask: Mask) {
        for lane in lanes_of(mask) {
            self.block.copies.queues.entry((self.thread(lane), is_bulk)).or_default().committed += 1;
        }
    }

    /// Waits for all committed groups but the `spared` latest.
    pub fn await_copies(&mut self, is_bulk: bool, spared: u64, mask: Mask) {
        for lane in lanes_of(mask) {
            let Some(queue) = self.block.copies.queues.get_mut(&(self.thread(lane), is_bulk)) else { continue };
            let done = queue.flights.partition_point(|flight| flight.group < queue.committed.saturating_sub(spared));
            queue
                .flights
                .drain(..done)
                .for_each(|flight| flight.land(&mut self.block.shadow, self.launch.timeline.now));
        }
    }

    pub(crate) fn follow_mbarrier(&mut self, role: Role, pointer: Pointer, deed: Deed) {
        let thread = self.thread(pointer.lane);
        let Copies { queues, mbarriers, unsignalled } = &mut self.block.copies;
        let shadow = &mut self.block.shadow;
        match deed {
            Deed::Write { .. } if role == Role::MbarrierInit => drop(mbarriers.remove(&pointer.address)),
            Deed::Signal { completes } => {
                let Mbarrier { current, complete } = mbarriers.entry(pointer.address).or_default();
                self.block.order.release(&mut self.launch.timeline, self.warp, 1 << pointer.lane, &mut current.clock);
                current.flights.append(unsignalled);
                if let Some(queue) = queues.get_mut(&(thread, false)).filter(|_| role == Role::ArriveAfterCopies) {
                    queue.flights.retain(|flight| flight.is_pending(shadow));
                    current.flights.extend(&queue.flights);
                }
                if completes {
                    complete.clock.join(&std::mem::take(&mut current.clock));
                    complete.flights.append(&mut current.flights);
                }
            }
            Deed::Await { passes: true } => {
                let Phase { clock, flights } = &mut mbarriers.entry(pointer.address).or_default().complete;
                // The clock covers each copy's start, so whoever acquires it comes after the copy.
                flights.drain(..).for_each(|flight| flight.land(shadow, flight.stamp.time()));
                self.block.order.acquire(self.warp, 1 << pointer.lane, clock);
            }
            _ => {}
        }
    }
}
