//! Events.

use std::time::Instant;

use crate::error::{Error, Result, ensure};
use crate::ids::ContextId;

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
const ALL_FLAGS: u32 = 7;

pub struct Event {
    pub(crate) context: ContextId,
    is_timed: bool,
    is_interprocess: bool,
    recorded: Option<Instant>,
}

impl Event {
    /// Both of CUDA's APIs have the same flags.
    pub(crate) fn new(context: ContextId, flags: u32) -> Result<Event> {
        let is_timed = flags & DISABLE_TIMING == 0;
        let is_interprocess = flags & INTERPROCESS != 0;
        ensure(flags <= ALL_FLAGS && !(is_timed && is_interprocess))?;
        Ok(Event { context, is_timed, is_interprocess, recorded: None })
    }

    /// Whether it is neither timed nor shared between processes.
    pub fn is_only_for_order(&self) -> bool {
        !self.is_timed && !self.is_interprocess
    }

    /// Only its own context can record it.
    pub(crate) fn record(&mut self, context: ContextId) -> Result {
        if context != self.context {
            return Err(Error::InvalidHandle);
        }
        self.recorded = Some(Instant::now());
        Ok(())
    }

    pub(crate) fn time(&self) -> Result<Instant> {
        self.recorded.filter(|_| self.is_timed).ok_or(Error::InvalidHandle)
    }
}
