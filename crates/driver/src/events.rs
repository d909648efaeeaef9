//! Events.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::error::{Error, Result, ensure};
use crate::ids::{CaptureId, ContextId, NodeId};
use crate::sharing::SharedEvent;
use crate::work::Point;

pub(crate) const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
const ALL_FLAGS: u32 = 7;

pub struct Event {
    pub(crate) context: ContextId,
    is_timed: bool,
    pub(crate) shared: Option<SharedEvent>,
    recording: Option<(Point, Time)>,
    /// If it was last recorded in a capture: that, and the nodes that it stands for.
    pub(crate) captured: Option<(CaptureId, Vec<NodeId>)>,
}

/// When a stream came to a recording.
pub(crate) type Time = Arc<OnceLock<Instant>>;

impl Event {
    /// Both of CUDA's APIs have the same flags.
    pub(crate) fn new(context: ContextId, flags: u32) -> Result<Event> {
        let is_timed = flags & DISABLE_TIMING == 0;
        let is_interprocess = flags & INTERPROCESS != 0;
        ensure(flags <= ALL_FLAGS && !(is_timed && is_interprocess))?;
        let shared = is_interprocess.then(SharedEvent::new).transpose()?;
        Ok(Event { context, is_timed, shared, recording: None, captured: None })
    }

    /// Whether it is neither timed nor shared between processes.
    pub fn is_only_for_order(&self) -> bool {
        !self.is_timed && self.shared.is_none()
    }

    pub(crate) fn record(&mut self, point: Point, time: Time) {
        self.recording = Some((point, time));
        self.captured = None;
    }

    /// Of its latest recording.
    pub(crate) fn point(&self) -> Option<Point> {
        self.recording.as_ref().map(|(point, _)| point.clone())
    }

    /// None until its stream has come to it.
    pub(crate) fn time(&self) -> Result<Option<Instant>> {
        let (_, time) = self.recording.as_ref().filter(|_| self.is_timed).ok_or(Error::InvalidHandle)?;
        Ok(time.get().copied())
    }
}
