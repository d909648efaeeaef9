//! Asynchronous copies and mbarriers. A copy's bytes move at once, but its stamps in shared memory are pending, and so
//! race with everything, until a thread has waited for it.

use rustc_hash::FxHashMap;
use warpsmith_device::{Pointer, rank_of};

use crate::Sanitizer;
use crate::access::{Access, Deed};
use crate::clock::{Clock, Time};
use crate::lanes::{Mask, lanes_of};
use crate::shared::SharedRecord;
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

/// Each kind has groups of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Group {
    Copies,
    BulkCopies,
    Products,
}

impl Group {
    fn of_copies(is_bulk: bool) -> Group {
        if is_bulk { Group::BulkCopies } else { Group::Copies }
    }
}

/// What one thread has started in the pipeline of tensor memory.
#[derive(Default)]
pub struct Pipeline {
    flights: Vec<Flight>,
    /// All that it started before this time is complete.
    pub retired: Time,
}

/// By the block and the thread.
pub type Pipelines = FxHashMap<(u64, usize), Pipeline>;

impl Pipeline {
    pub fn issue(&mut self, access: &Access, stamp: Stamp) -> Stamp {
        self.flights.push(Flight { address: access.pointer.address, size: access.size, stamp, group: 0 });
        stamp
    }

    fn retire(&mut self, time: Time, memories: &mut [SharedRecord]) {
        self.retired = self.retired.max(time);
        let done = self.flights.partition_point(|flight| flight.stamp.time() < time);
        self.flights.drain(..done).for_each(|flight| flight.land(memories, flight.stamp.time()));
    }
}

/// What comes with a phase of an mbarrier.
#[derive(Default)]
struct Phase {
    clock: Clock,
    flights: Vec<Flight>,
    /// The pipelines that have committed to it, and when.
    commits: Vec<((u64, usize), Time)>,
}

#[derive(Default)]
pub struct Mbarrier {
    current: Phase,
    complete: Phase,
}

/// By address.
pub type Mbarriers = FxHashMap<u64, Mbarrier>;

#[derive(Default)]
pub struct Copies {
    /// By thread.
    queues: FxHashMap<(usize, Group), Queue>,
    /// Those of the instruction at hand, until it signals their mbarrier or turns out to have none.
    unsignalled: Vec<Flight>,
}

impl Copies {
    pub fn clear(&mut self) {
        self.queues.clear();
    }

    pub fn are_used(&self) -> bool {
        !self.queues.is_empty()
    }

    pub fn issue(&mut self, role: Role, access: &Access, stamp: Stamp) -> Stamp {
        let kind = if role == Role::WarpgroupProduct { Group::Products } else { Group::of_copies(role != Role::Copy) };
        let queue = self.queues.entry((stamp.thread(), kind)).or_default();
        let flight = Flight { address: access.pointer.address, size: access.size, stamp, group: queue.committed };
        if kind == Group::BulkCopies { &mut self.unsignalled } else { &mut queue.flights }.push(flight);
        stamp
    }

    pub fn end_instruction(&mut self) {
        for flight in self.unsignalled.drain(..) {
            self.queues.entry((flight.stamp.thread(), Group::BulkCopies)).or_default().flights.push(flight);
        }
    }
}

impl Flight {
    /// Calls `visit` with each of its stamps that is still there.
    fn for_each_stamp(self, memories: &mut [SharedRecord], mut visit: impl FnMut(&mut Stamp)) {
        let Some(shadow) = &mut memories[rank_of(self.address)].shadow else { return };
        for cell in shadow.cells(self.address, self.size) {
            for plane in shadow.planes() {
                if plane.get(cell).joint() == self.stamp.joint() {
                    visit(plane.get_mut(cell));
                }
            }
        }
    }

    fn land(self, memories: &mut [SharedRecord], time: Time) {
        self.for_each_stamp(memories, |stamp| *stamp = stamp.at(time));
    }

    fn is_pending(self, memories: &mut [SharedRecord]) -> bool {
        let mut is_pending = false;
        self.for_each_stamp(memories, |_| is_pending = true);
        is_pending
    }
}

impl Sanitizer<'_> {
    pub fn commit_copies(&mut self, is_bulk: bool, mask: Mask) {
        self.commit_group(Group::of_copies(is_bulk), mask);
    }

    pub(crate) fn commit_group(&mut self, kind: Group, mask: Mask) {
        for lane in lanes_of(mask) {
            self.block.copies.queues.entry((self.thread(lane), kind)).or_default().committed += 1;
        }
    }

    /// Waits for all committed groups but the `spared` latest.
    pub fn await_copies(&mut self, is_bulk: bool, spared: u64, mask: Mask) {
        self.await_groups(Group::of_copies(is_bulk), spared, mask);
    }

    pub(crate) fn await_groups(&mut self, kind: Group, spared: u64, mask: Mask) {
        for lane in lanes_of(mask) {
            let Some(queue) = self.block.copies.queues.get_mut(&(self.thread(lane), kind)) else { continue };
            let done = queue.flights.partition_point(|flight| flight.group < queue.committed.saturating_sub(spared));
            queue
                .flights
                .drain(..done)
                .for_each(|flight| flight.land(&mut self.block.cluster.memories, self.launch.timeline.now));
        }
    }

    pub(crate) fn follow_mbarrier(&mut self, role: Role, pointer: Pointer, deed: Deed) {
        let thread = self.thread(pointer.lane);
        let Copies { queues, unsignalled } = &mut self.block.copies;
        let cluster = &mut self.block.cluster;
        let (memories, mbarriers, pipelines) = (&mut cluster.memories, &mut cluster.mbarriers, &mut cluster.pipelines);
        match deed {
            Deed::Write { .. } if role == Role::MbarrierInit => drop(mbarriers.remove(&pointer.address)),
            Deed::Signal { completes } => {
                let Mbarrier { current, complete } = mbarriers.entry(pointer.address).or_default();
                self.block.order.release(&mut self.launch.timeline, self.warp, 1 << pointer.lane, &mut current.clock);
                current.flights.append(unsignalled);
                if let Some(queue) =
                    queues.get_mut(&(thread, Group::Copies)).filter(|_| role == Role::ArriveAfterCopies)
                {
                    queue.flights.retain(|flight| flight.is_pending(memories));
                    current.flights.extend(&queue.flights);
                }
                if role == Role::ArriveAfterPipeline {
                    current.commits.push(((self.block.order.block, thread), self.launch.timeline.now));
                }
                if completes {
                    complete.commits.append(&mut current.commits);
                    complete.clock.join(&std::mem::take(&mut current.clock));
                    complete.flights.append(&mut current.flights);
                }
            }
            Deed::Await { passes: true } => {
                let Phase { clock, flights, commits } = &mut mbarriers.entry(pointer.address).or_default().complete;
                // The clock covers each copy's start, so whoever acquires it comes after the copy.
                flights.drain(..).for_each(|flight| flight.land(memories, flight.stamp.time()));
                commits.drain(..).for_each(|(who, time)| pipelines.entry(who).or_default().retire(time, memories));
                self.block.order.acquire(self.warp, 1 << pointer.lane, clock);
            }
            _ => {}
        }
    }
}
