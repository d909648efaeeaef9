//! The state of an event that processes share. Its recordings are numbered, and each says when it has been reached.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use super::pages::{Pages, memory_file};
use crate::command::{Command, HostFunction};
use crate::driver::Driver;
use crate::error::{Result, ensure};
use crate::events::Time;
use crate::ids::{EventId, StreamId};
use crate::streams::Queue;
use crate::work::Point;

/// Recordings in different streams may be reached in any order, so each of so many has a counter of its own.
const SLOTS: usize = 511;
const TIME_BETWEEN_LOOKS: Duration = Duration::from_micros(100);

#[repr(C)]
struct Counters {
    latest: AtomicU64,
    reached: [AtomicU64; SLOTS],
}

pub(crate) struct SharedEvent {
    file: File,
    page: Page,
    /// The recording that this process's own event stands for, and whether another process made it.
    known: u64,
    is_foreign: bool,
}

#[derive(Clone)]
struct Page(Arc<Pages>);

impl Page {
    #[allow(unsafe_code)]
    fn counters(&self) -> &Counters {
        // SAFETY: the page is large enough and aligned, and every process uses it only through atomics.
        unsafe { &*self.0.host().cast() }
    }

    fn slot(&self, recording: u64) -> &AtomicU64 {
        &self.counters().reached[recording as usize % SLOTS]
    }

    fn has_reached(&self, recording: u64) -> bool {
        self.slot(recording).load(SeqCst) >= recording
    }
}

impl SharedEvent {
    pub fn new() -> Result<SharedEvent> {
        SharedEvent::in_file(memory_file(size_of::<Counters>() as u64)?)
    }

    pub(super) fn in_file(file: File) -> Result<SharedEvent> {
        let pages = Pages::of_file(&file)?;
        ensure(pages.size() == size_of::<Counters>() as u64)?;
        Ok(SharedEvent { file, page: Page(Arc::new(pages)), known: 0, is_foreign: false })
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }
}

impl Driver {
    /// Tells other processes of a new recording, which follows `after`. Gives what that has to follow here.
    pub(crate) fn announce_recording(&mut self, queue: Queue, event: EventId, after: Vec<Point>) -> Result<Vec<Point>> {
        let Some(shared) = &mut self.event(event)?.shared else { return Ok(after) };
        let page = shared.page.clone();
        let recording = page.counters().latest.fetch_add(1, SeqCst) + 1;
        shared.known = recording;
        shared.is_foreign = false;
        let reach = HostFunction::new(move |_| _ = page.slot(recording).fetch_max(recording, SeqCst));
        Ok(vec![self.submit_after(queue, Command::Call(reach), after)?])
    }

    /// If another process has made the latest recording, makes the event stand for a wait for that.
    pub(crate) fn follow_recording(&mut self, id: EventId) -> Result {
        let event = self.event(id)?;
        let Some(shared) = &mut event.shared else { return Ok(()) };
        let page = shared.page.clone();
        let recording = page.counters().latest.load(SeqCst);
        let is_new = std::mem::replace(&mut shared.known, recording) != recording;
        shared.is_foreign |= is_new;
        let command = match page.has_reached(recording) {
            true if shared.is_foreign => Command::Nothing,
            false if is_new => Command::Call(HostFunction::new(move |_| {
                while !page.has_reached(recording) {
                    thread::sleep(TIME_BETWEEN_LOOKS);
                }
            })),
            _ => return Ok(()),
        };
        let context = event.context;
        let queue = self.queue(StreamId::LEGACY, Some(context))?;
        let point = self.submit_after(queue, command, Vec::new())?;
        self.event(id)?.record(point, Time::default());
        Ok(())
    }
}
