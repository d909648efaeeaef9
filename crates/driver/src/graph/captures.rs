//! The captures that are going on, and the streams that take part in each.

use std::cell::Cell;
use std::collections::BTreeMap;

use warpsmith_base::Handles;

use super::action::{Edge, EdgeData};
use crate::error::{CaptureError, Error, Result};
use crate::ids::{CaptureId, GraphId, NodeId, StreamId};
use crate::streams::{Origin, Queue, this_thread};

/// Which captures forbid a thread to make calls that a graph would not repeat, such as allocating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    /// Its own, and the global ones of other threads.
    Global,
    ThreadLocal,
    Relaxed,
}

thread_local! {
    static MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
}

impl CaptureMode {
    /// Makes it the calling thread's, and gives the one before.
    pub fn exchange(self) -> CaptureMode {
        MODE.replace(self)
    }
}

pub(super) struct Capture {
    pub graph: GraphId,
    /// Whether the capture made its graph, which a failure then destroys.
    pub owns_graph: bool,
    pub origin: Queue,
    pub thread: Origin,
    pub mode: CaptureMode,
    pub is_invalid: bool,
}

/// A stream that takes part in a capture.
pub(super) struct Member {
    pub queue: Queue,
    pub capture: CaptureId,
    /// What its next command depends on. The program is lent these two lists.
    pub nodes: Vec<NodeId>,
    pub data: Vec<EdgeData>,
}

pub struct CaptureInfo<'a> {
    pub id: CaptureId,
    pub is_invalid: bool,
    pub graph: GraphId,
    pub nodes: &'a [NodeId],
    pub data: &'a [EdgeData],
}

#[derive(Default)]
pub(crate) struct Captures {
    pub(super) all: Handles<Capture, CaptureId>,
    pub(super) members: BTreeMap<StreamId, Member>,
}

impl Member {
    pub(super) fn new(queue: Queue, capture: CaptureId, edges: &[Edge]) -> Member {
        let mut member = Member { queue, capture, nodes: Vec::new(), data: Vec::new() };
        member.depend_on(edges.iter().copied());
        member
    }

    pub(super) fn edges(&self) -> Vec<Edge> {
        self.nodes.iter().zip(&self.data).map(|(&node, &data)| Edge { node, data }).collect()
    }

    pub(super) fn depend_on(&mut self, edges: impl IntoIterator<Item = Edge>) {
        for Edge { node, data } in edges {
            if !self.nodes.contains(&node) {
                self.nodes.push(node);
                self.data.push(data);
            }
        }
    }
}

impl Captures {
    pub fn records_into(&self, graph: GraphId) -> bool {
        self.all.values().any(|capture| capture.graph == graph)
    }

    pub(super) fn invalidate(&mut self, id: CaptureId, error: CaptureError) -> Error {
        self.all.entry(id).and_modify(|capture| capture.is_invalid = true);
        Error::Capture(error)
    }

    /// Fails if there are any such captures, which it invalidates.
    pub(super) fn forbid(&mut self, error: CaptureError, is_affected: impl Fn(CaptureId, &Capture) -> bool) -> Result {
        let affected = self.all.iter_mut().filter(|(id, capture)| is_affected(**id, capture));
        if affected.map(|(_, capture)| capture.is_invalid = true).count() == 0 {
            Ok(())
        } else {
            Err(Error::Capture(error))
        }
    }

    /// The captures that the legacy stream would have to wait for.
    pub(super) fn blocking(&self, queue: Queue) -> Vec<CaptureId> {
        let blocks = |other: Queue| queue.is_legacy() && other.context == queue.context && !other.is_non_blocking;
        self.members.values().filter(|member| blocks(member.queue)).map(|member| member.capture).collect()
    }

    /// The capture that would take a stream's next command, if any.
    pub(super) fn taking(&mut self, queue: Queue) -> Result<Option<CaptureId>> {
        let blocking = self.blocking(queue);
        self.forbid(CaptureError::Implicit, |id, _| blocking.contains(&id))?;
        match self.members.get(&queue.stream).map(|member| member.capture) {
            Some(id) if self.all[&id].is_invalid => Err(Error::Capture(CaptureError::Invalidated)),
            id => Ok(id),
        }
    }

    pub(super) fn remove(&mut self, id: CaptureId) -> Option<Capture> {
        self.members.retain(|_, member| member.capture != id);
        self.all.remove(&id)
    }

    /// For a call that a graph would not repeat.
    pub fn check_safe(&mut self) -> Result {
        let mode = MODE.get();
        self.forbid(CaptureError::Unsupported, |_, capture| match capture.mode {
            _ if mode == CaptureMode::Relaxed => false,
            CaptureMode::Relaxed => false,
            CaptureMode::Global if mode == CaptureMode::Global => true,
            _ => capture.thread == this_thread(),
        })
    }
}
