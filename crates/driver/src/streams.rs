//! Streams.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::ids::{ContextId, StreamId};

#[derive(Clone)]
pub struct Stream {
    pub context: ContextId,
    /// Whether it is free of the legacy stream's order.
    pub is_non_blocking: bool,
    pub priority: i32,
    /// Hints, by their number. They are only kept to be read back.
    pub attributes: BTreeMap<u32, [u8; 64]>,
}

/// A stream that can take work, and its context. [`Driver::queue`](crate::Driver::queue) gives one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Queue {
    pub stream: StreamId,
    pub context: ContextId,
}

impl Stream {
    /// The lower, the more urgent.
    pub const PRIORITIES: RangeInclusive<i32> = -5..=0;

    pub(crate) fn new(context: ContextId, is_non_blocking: bool, priority: i32) -> Stream {
        let priority = priority.clamp(*Stream::PRIORITIES.start(), *Stream::PRIORITIES.end());
        Stream { context, is_non_blocking, priority, attributes: BTreeMap::new() }
    }
}
