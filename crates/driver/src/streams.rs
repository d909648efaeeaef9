//! Streams, and the order that they give to work.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use warpsmith_base::{Handle, Handles};

use crate::error::{Error, Result};
use crate::ids::{ContextId, StreamId};
use crate::work::Point;

#[derive(Clone)]
pub struct Stream {
    pub context: ContextId,
    /// Whether it is free of the legacy stream's order.
    pub is_non_blocking: bool,
    pub priority: i32,
    /// Hints, by their number. They are only kept to be read back.
    pub attributes: BTreeMap<u32, [u8; 64]>,
    origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    Legacy,
    /// Any number that tells the threads apart.
    Thread(usize),
    /// How many streams the program had created, with this one.
    Created(u64),
}

/// A stream that can take work, and its context. [`Driver::queue`](crate::Driver::queue) gives one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue {
    /// A default stream has an id of its own here, like any other.
    pub stream: StreamId,
    pub context: ContextId,
    pub(crate) origin: Origin,
    pub(crate) is_non_blocking: bool,
}

#[derive(Default)]
pub(crate) struct Streams {
    all: Handles<Stream, StreamId>,
    defaults: BTreeMap<(ContextId, Origin), StreamId>,
    created: u64,
    /// The latest work of each stream, for as long as anything could have to follow it. It outlasts its stream.
    tails: BTreeMap<StreamId, (Queue, Point)>,
    /// What all the later work of a context follows.
    gates: BTreeMap<ContextId, Point>,
}

impl Stream {
    /// The lower, the more urgent.
    pub const PRIORITIES: RangeInclusive<i32> = -5..=0;

    fn new(context: ContextId, is_non_blocking: bool, priority: i32, origin: Origin) -> Stream {
        let priority = priority.clamp(*Stream::PRIORITIES.start(), *Stream::PRIORITIES.end());
        Stream { context, is_non_blocking, priority, attributes: BTreeMap::new(), origin }
    }
}

impl Queue {
    pub fn is_legacy(self) -> bool {
        self.origin == Origin::Legacy
    }
}

pub(crate) fn this_thread() -> Origin {
    thread_local! {
        static NUMBER: Cell<usize> = const { Cell::new(0) };
    }
    if NUMBER.get() == 0 {
        NUMBER.set(Handle::fresh().0);
    }
    Origin::Thread(NUMBER.get())
}

impl Streams {
    pub fn create(&mut self, context: ContextId, is_non_blocking: bool, priority: i32) -> StreamId {
        self.created += 1;
        self.all.add(Stream::new(context, is_non_blocking, priority, Origin::Created(self.created)))
    }

    /// Its work still runs.
    pub fn destroy(&mut self, id: StreamId) -> Result {
        match self.get(id)?.origin {
            Origin::Created(_) => self.all.remove(&id).map(drop).ok_or(Error::InvalidHandle),
            _ => Err(Error::InvalidHandle),
        }
    }

    pub fn destroy_all_of(&mut self, context: ContextId) {
        self.all.retain(|_, stream| stream.context != context);
        self.defaults.retain(|(owner, _), _| *owner != context);
        self.gates.remove(&context);
    }

    pub fn get(&mut self, id: StreamId) -> Result<&mut Stream> {
        self.all.get_mut(&id).ok_or(Error::InvalidHandle)
    }

    pub fn queue(&mut self, id: StreamId) -> Result<Queue> {
        let &mut Stream { context, is_non_blocking, origin, .. } = self.get(id)?;
        Ok(Queue { stream: id, context, origin, is_non_blocking })
    }

    /// The stream that one of the default ids means to this thread.
    pub fn default_of(&mut self, context: ContextId, id: StreamId) -> StreamId {
        let origin = if id.is_legacy() { Origin::Legacy } else { this_thread() };
        let create = || self.all.add(Stream::new(context, false, 0, origin));
        *self.defaults.entry((context, origin)).or_insert_with(create)
    }

    /// What the next work in a stream follows. The legacy stream and the blocking ones wait for each other.
    pub fn predecessors(&self, queue: Queue) -> Vec<Point> {
        let tail_of = |id: &StreamId| self.tails.get(id).map(|(_, point)| point);
        let mut points = Vec::from_iter(self.gates.get(&queue.context).cloned());
        if queue.is_legacy() {
            points.extend(self.tails_if(|other| other.context == queue.context && !other.is_non_blocking));
        } else {
            let legacy = self.defaults.get(&(queue.context, Origin::Legacy)).filter(|_| !queue.is_non_blocking);
            points.extend(tail_of(&queue.stream).into_iter().chain(legacy.and_then(tail_of)).cloned());
        }
        points
    }

    pub fn tails_if(&self, is_wanted: impl Fn(Queue) -> bool) -> impl Iterator<Item = Point> {
        self.tails.values().filter(move |(queue, _)| is_wanted(*queue)).map(|(_, point)| point.clone())
    }

    /// The point has to follow the stream's predecessors.
    pub fn set_tail(&mut self, queue: Queue, point: Point) {
        if queue.is_legacy() {
            self.tails.retain(|_, (other, _)| other.context != queue.context || other.is_non_blocking);
        }
        self.tails.insert(queue.stream, (queue, point));
    }

    pub fn gate(&self, context: ContextId) -> Option<Point> {
        self.gates.get(&context).cloned()
    }

    pub fn set_gate(&mut self, context: ContextId, point: Point) {
        self.gates.insert(context, point);
    }

    /// Drops the tails that all work to come follows anyway.
    pub fn forget_tails(&mut self, is_behind: impl Fn(&Point) -> bool) {
        self.tails.retain(|_, (_, point)| !is_behind(point));
    }
}
