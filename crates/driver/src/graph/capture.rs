//! Capturing the commands of some streams into a graph, and what a program may not do meanwhile.
//!
//! A call that breaks a rule fails, and also invalidates the capture, which then has to be ended.

use super::action::{Action, Edge};
use super::captures::{Capture, CaptureInfo, CaptureMode, Member};
use crate::command::Command;
use crate::driver::Driver;
use crate::error::{CaptureError, Error, Result};
use crate::ids::{CaptureId, ContextId, EventId, GraphId};
use crate::streams::{Queue, this_thread};

/// Beginning and ending.
impl Driver {
    /// The nodes go into a new graph, or into a given one, after some of its nodes.
    pub fn begin_capture(&mut self, queue: Queue, mode: CaptureMode, into: Option<(GraphId, &[Edge])>) -> Result {
        if queue.is_legacy() {
            return Err(Error::Capture(CaptureError::Unsupported));
        } else if self.captures.members.contains_key(&queue.stream) {
            return Err(Error::IllegalState);
        }
        let (graph, after) = into.unwrap_or_else(|| (self.graphs.create(), &[]));
        self.graphs.check_dependencies(graph, after)?;
        let owns_graph = into.is_none();
        let capture = Capture { graph, owns_graph, origin: queue, thread: this_thread(), mode, is_invalid: false };
        let id = self.captures.all.add(capture);
        self.captures.members.insert(queue.stream, Member::new(queue, id, after));
        Ok(())
    }

    pub fn end_capture(&mut self, queue: Queue) -> Result<GraphId> {
        let member = self.captures.members.get(&queue.stream).ok_or(Error::IllegalState)?;
        let id = member.capture;
        let capture = &self.captures.all[&id];
        if capture.origin.stream != queue.stream {
            return Err(self.captures.invalidate(id, CaptureError::Unmatched));
        } else if capture.mode != CaptureMode::Relaxed && capture.thread != this_thread() {
            return Err(self.captures.invalidate(id, CaptureError::WrongThread));
        }
        let joined = self.graphs.ancestors(member.nodes.iter().copied());
        let mut members = self.captures.members.values().filter(|member| member.capture == id);
        let error = if capture.is_invalid {
            CaptureError::Invalidated
        } else if members.any(|member| !member.nodes.iter().all(|node| joined.contains(node))) {
            CaptureError::Unjoined
        } else {
            return self.captures.remove(id).map(|capture| capture.graph).ok_or(Error::IllegalState);
        };
        self.abandon_capture(id);
        Err(Error::Capture(error))
    }

    fn abandon_capture(&mut self, id: CaptureId) {
        if let Some(capture) = self.captures.remove(id).filter(|capture| capture.owns_graph) {
            self.graphs.remove(capture.graph);
            self.free_unused_reservations();
        }
    }

    /// For streams that are being destroyed. One that has only joined a capture stays in it, as its work would.
    pub(crate) fn abandon_captures(&mut self, is_gone: impl Fn(Queue) -> bool) {
        let gone = self.captures.all.iter().filter(|(_, capture)| is_gone(capture.origin));
        gone.map(|(id, _)| *id).collect::<Vec<_>>().into_iter().for_each(|id| self.abandon_capture(id));
    }

    /// Asking about the legacy stream invalidates nothing.
    pub fn capture_info(&self, queue: Queue) -> Result<Option<CaptureInfo<'_>>> {
        if !self.captures.blocking(queue).is_empty() {
            return Err(Error::Capture(CaptureError::Implicit));
        }
        Ok(self.captures.members.get(&queue.stream).map(|Member { capture: id, nodes, data, .. }| {
            let Capture { graph, is_invalid, .. } = self.captures.all[id];
            CaptureInfo { id: *id, is_invalid, graph, nodes, data }
        }))
    }

    /// Adds to what a stream's next command depends on, or replaces that.
    pub fn update_capture(&mut self, queue: Queue, edges: &[Edge], replaces: bool) -> Result {
        let id = self.captures.taking(queue)?.ok_or(Error::IllegalState)?;
        self.graphs.check_dependencies(self.captures.all[&id].graph, edges)?;
        self.follow(queue, id, edges, replaces);
        Ok(())
    }

    fn follow(&mut self, queue: Queue, id: CaptureId, edges: &[Edge], replaces: bool) {
        match self.captures.members.get_mut(&queue.stream).filter(|_| !replaces) {
            Some(member) => member.depend_on(edges.iter().copied()),
            None => _ = self.captures.members.insert(queue.stream, Member::new(queue, id, edges)),
        }
    }
}

/// What becomes of a stream's calls.
impl Driver {
    /// Fails if the stream can take no command, because of a capture.
    pub fn is_capturing(&mut self, queue: Queue) -> Result<bool> {
        self.captures.taking(queue).map(|capture| capture.is_some())
    }

    /// Gives the command back, unless a capture has taken it.
    pub(crate) fn capture(&mut self, queue: Queue, command: Command) -> Result<Option<Command>> {
        match (self.captures.taking(queue)?, command) {
            (capture, Command::WaitForEvent(event)) => return self.capture_wait(queue, capture, event),
            (None, command) => return Ok(Some(command)),
            (Some(id), Command::Record(event)) => {
                let nodes = self.captures.members[&queue.stream].nodes.clone();
                self.event(event)?.captured = Some((id, nodes));
            }
            (Some(id), Command::Call(function)) if function.origin.is_none() => {
                return Err(self.captures.invalidate(id, CaptureError::Unsupported));
            }
            (Some(_), command) => self.capture_node(queue, Action::Command(command))?,
        }
        Ok(None)
    }

    /// Adds a node for a stream that is being captured.
    pub fn capture_node(&mut self, queue: Queue, action: Action) -> Result {
        let id = self.captures.taking(queue)?.ok_or(Error::IllegalState)?;
        let after = self.captures.members[&queue.stream].edges();
        let node = self.add_node(queue.context, self.captures.all[&id].graph, &after, action);
        let node = node.inspect_err(|_| _ = self.captures.invalidate(id, CaptureError::Invalidated))?;
        self.follow(queue, id, &[node.into()], true);
        Ok(())
    }

    /// Waiting for a captured event is how a stream joins a capture.
    fn capture_wait(&mut self, queue: Queue, own: Option<CaptureId>, event: EventId) -> Result<Option<Command>> {
        let is_recorded = self.event(event)?.point().is_some();
        let Some((id, nodes)) = self.event(event)?.captured.clone() else {
            return match own {
                Some(own) if is_recorded => Err(self.captures.invalidate(own, CaptureError::Isolation)),
                Some(_) => Ok(None),
                None => Ok(Some(Command::WaitForEvent(event))),
            };
        };
        if self.captures.all.get(&id).ok_or(Error::InvalidValue)?.is_invalid {
            return Err(Error::Capture(CaptureError::Invalidated));
        } else if queue.is_legacy() {
            return Err(self.captures.invalidate(id, CaptureError::Implicit));
        } else if let Some(own) = own.filter(|own| *own != id) {
            self.captures.invalidate(id, CaptureError::Merge);
            return Err(self.captures.invalidate(own, CaptureError::Merge));
        }
        self.follow(queue, id, &nodes.into_iter().map(Edge::from).collect::<Vec<_>>(), false);
        Ok(None)
    }

    /// For a call that cannot become a node, such as a wait for the stream.
    pub fn check_uncaptured(&mut self, queue: Queue) -> Result {
        match self.captures.taking(queue)? {
            Some(id) => Err(self.captures.invalidate(id, CaptureError::Unsupported)),
            None => Ok(()),
        }
    }

    /// The same, for a call that concerns all of a context's streams.
    pub fn check_context_uncaptured(&mut self, context: ContextId) -> Result {
        self.captures.forbid(CaptureError::Unsupported, |_, capture| capture.origin.context == context)
    }

    /// The same, for a question about an event. One that was last recorded in a capture stands for no work.
    pub(crate) fn check_event_uncaptured(&mut self, event: EventId) -> Result {
        match self.event(event)?.captured.as_ref().map(|(id, _)| *id) {
            Some(id) if self.captures.all.contains_key(&id) => Err(self.captures.invalidate(id, CaptureError::Event)),
            Some(_) => Err(Error::InvalidValue),
            None => Ok(()),
        }
    }
}
