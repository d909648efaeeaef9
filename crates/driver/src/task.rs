//! A command that has been checked, and how it runs. It needs no lock, and knows no context, stream or event.

// The ends of a copy may be the program's own memory.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use warpsmith_device::{ErrorKind, Footprint, HeapChoice, Launch, Manner, Memory, Observer, Use, racy};

use crate::address::{Address, Rows, Unified, is_host_address};
use crate::command::{Condition, HostFunction, Integer};
use crate::error::{Error, Result};
use crate::events::Time;
use crate::graph::plan::Turn;
use crate::ids::ContextId;
use crate::modules::Code;
use crate::stall::Stall;
use crate::watch::{Deed, Ticket, is_mapped};

/// A task that has its place in the order.
pub(crate) struct Job {
    pub task: Task,
    pub context: ContextId,
    /// Only when sanitizing.
    pub ticket: Option<Ticket>,
}

pub(crate) enum Task {
    Copy(BoxCopy),
    Fill {
        rows: Rows,
        element: Integer,
        extent: [u64; 3],
    },
    Launch(Box<Kernel>),
    WriteValue {
        address: u64,
        value: Integer,
    },
    WaitForValue {
        address: u64,
        value: Integer,
        condition: Condition,
    },
    Call(HostFunction),
    /// Only notes the time, if that is wanted.
    Mark(Option<Time>),
    /// These three are the driver's to do. They are here for their place in the order.
    Allocate(Range<u64>),
    Free(Range<u64>),
    Graph(Turn),
}

pub(crate) struct BoxCopy {
    pub to: End,
    pub from: End,
    /// In bytes, rows and layers.
    extent: [u64; 3],
    /// What `from` leads to, once it has been staged.
    staged: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) struct End {
    pub rows: Rows,
    /// Whether it is memory of the host's that the device does not know.
    pub is_pageable: bool,
}

pub(crate) struct Kernel {
    pub code: Arc<Code>,
    pub name: String,
    pub launch: Launch,
    pub heap: HeapChoice,
    pub is_cooperative: bool,
    pub polls: bool,
}

/// What has come of a task.
#[derive(Default)]
pub(crate) struct Outcome {
    /// With its report.
    pub fault: Option<(ErrorKind, String)>,
    pub printed: Vec<u8>,
    pub footprint: Footprint,
}

impl Task {
    /// Whether it needs no thread.
    pub fn is_instant(&self) -> bool {
        matches!(self, Task::Mark(_) | Task::Allocate(_) | Task::Free(_) | Task::Graph(_))
    }

    /// Whether it may go on until the host, or other work, does something.
    pub fn may_wait(&self) -> bool {
        matches!(self, Task::WaitForValue { .. } | Task::Call(_)) || matches!(self, Task::Launch(it) if it.polls)
    }

    pub fn deed(&self) -> Deed {
        match self {
            Task::Launch(kernel) => Deed::Kernel(kernel.name.clone()),
            Task::Copy(_) => Deed::Other("a copy"),
            Task::Fill { .. } => Deed::Other("a fill"),
            Task::WriteValue { .. } | Task::WaitForValue { .. } => Deed::Other("an operation on a value"),
            Task::Allocate(_) => Deed::Other("the allocation"),
            Task::Free(_) => Deed::Other("the freeing"),
            Task::Graph(Turn::Decide { .. }) => Deed::Other("a conditional node"),
            Task::Call(_) | Task::Mark(_) | Task::Graph(_) => Deed::Nothing,
        }
    }

    /// The bytes that it is known to use before it has run.
    pub fn known_uses(&self) -> Vec<Use> {
        let rows_of = |rows: Rows, extent: [u64; 3], writes| {
            rows.starts(extent).map(move |start| Use::plain(start..start + extent[0], writes))
        };
        let signal = |address: u64, value: Integer, writes| {
            vec![Use { manner: Manner::Signal, ..Use::plain(address..address + value.size() as u64, writes) }]
        };
        match *self {
            Task::Copy(BoxCopy { to, from, extent, .. }) => {
                let ends = [(from, false), (to, true)].into_iter().filter(|(end, _)| !end.is_pageable);
                ends.flat_map(|(end, writes)| rows_of(end.rows, extent, writes)).collect()
            }
            Task::Fill { rows, extent, .. } => rows_of(rows, extent, true).collect(),
            Task::WriteValue { address, value } => signal(address, value, true),
            Task::WaitForValue { address, value, .. } => signal(address, value, false),
            Task::Allocate(ref bytes) | Task::Free(ref bytes) => vec![Use::plain(bytes.clone(), true)],
            Task::Graph(Turn::Decide { ref conditional, .. }) => {
                vec![Use::plain(conditional.condition..conditional.condition + size_of::<u32>() as u64, false)]
            }
            Task::Launch(_) | Task::Call(_) | Task::Mark(_) | Task::Graph(_) => Vec::new(),
        }
    }

    /// `has_waited` is set as soon as it is found to wait for somebody else.
    pub fn run(&self, memory: &mut Memory, has_waited: &AtomicBool) -> Outcome {
        let result = match *self {
            Task::Launch(ref kernel) => return kernel.run(memory, has_waited),
            Task::Copy(ref copy) => copy.run(memory),
            Task::Fill { rows, element, extent } => rows
                .starts(extent)
                .try_for_each(|start| memory.bytes_mut(start, extent[0] as usize).map(|bytes| element.fill(bytes))),
            Task::WriteValue { address, value } => write_value(memory, address, value),
            Task::WaitForValue { address, value, condition } => {
                wait_for_value(memory, address, value, condition, has_waited)
            }
            Task::Call(ref function) => {
                function.call(Ok(()));
                Ok(())
            }
            Task::Mark(ref time) => {
                time.iter().for_each(|time| _ = time.set(Instant::now()));
                Ok(())
            }
            Task::Allocate(_) | Task::Free(_) | Task::Graph(_) => Ok(()),
        };
        // Its memory was there when it was checked, so another stream has freed that since.
        let kind = |error: &warpsmith_device::Error| match error.kind {
            ErrorKind::Request => ErrorKind::Bounds,
            kind => kind,
        };
        Outcome { fault: result.err().map(|error| (kind(&error), format!("error: {error}"))), ..Outcome::default() }
    }
}

impl BoxCopy {
    pub fn new(to: End, from: End, extent: [u64; 3]) -> BoxCopy {
        BoxCopy { to, from, extent, staged: Vec::new() }
    }

    /// Reads a pageable source now, so that the program can change it.
    pub fn stage(&mut self) -> Result {
        if !self.from.is_pageable {
            return Ok(());
        }
        let [width, height, depth] = self.extent;
        self.staged.try_reserve_exact((width * height * depth) as usize).map_err(|_| Error::OutOfMemory)?;
        for start in self.from.rows.starts(self.extent) {
            // SAFETY: a pageable end is a `Unified`, whose maker vouches for it.
            self.staged.extend_from_slice(unsafe { std::slice::from_raw_parts(start as *const u8, width as usize) });
        }
        // SAFETY: the bytes last as long as the copy, and stay where they are when it moves.
        let start = Address::Unified(unsafe { Unified::new(self.staged.as_ptr() as u64) });
        self.from.rows = Rows { start, origin: [0; 3], pitch: width, height };
        Ok(())
    }

    fn run(&self, memory: &mut Memory) -> warpsmith_device::Result<()> {
        let size = self.extent[0] as usize;
        for (to, from) in self.to.rows.starts(self.extent).zip(self.from.rows.starts(self.extent)) {
            if !self.to.is_pageable && !self.from.is_pageable {
                memory.copy(to, from, size)?;
                continue;
            }
            let source = if self.from.is_pageable { from as *mut u8 } else { memory.host_address(from, size)? };
            let target = if self.to.is_pageable { to as *mut u8 } else { memory.bytes_mut(to, size)?.as_mut_ptr() };
            // SAFETY: each end is in the machine's memory, or is a `Unified`, whose maker vouches for it.
            unsafe { target.copy_from(source, size) };
        }
        Ok(())
    }
}

fn write_value(memory: &Memory, address: u64, value: Integer) -> warpsmith_device::Result<()> {
    let bytes = &mut [0; 8][..value.size()];
    value.fill(bytes);
    let host = memory.host_address(address, bytes.len())?;
    memory.mark_written(address, bytes.len() as u64);
    // SAFETY: the bytes are in a live region.
    unsafe { racy::write(host, bytes) };
    Ok(())
}

fn wait_for_value(
    memory: &Memory,
    address: u64,
    value: Integer,
    condition: Condition,
    has_waited: &AtomicBool,
) -> warpsmith_device::Result<()> {
    let host = memory.host_address(address, value.size())?;
    let stall = Stall::new(has_waited, is_host_address(address));
    loop {
        let mut found = [0; 8];
        // SAFETY: the bytes are in a live region.
        unsafe { racy::read(host, &mut found[..value.size()]) };
        let is_over = condition.holds(u64::from_le_bytes(found), value);
        if is_over || !stall.wait() {
            stall.end();
            let place = memory.describe(address);
            let message = format!("deadlock: a stream waits for a value at {place}, with nobody left to write it");
            return if is_over { Ok(()) } else { Err(warpsmith_device::Error::new(ErrorKind::Deadlock, message)) };
        }
    }
}

/// Keeps what a kernel has to tell.
struct Listener<'a> {
    outcome: Mutex<Outcome>,
    stall: Stall<'a>,
}

impl Observer for Listener<'_> {
    fn print(&self, text: &[u8]) {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner).printed.extend(text);
    }

    fn wait_for_others(&self) -> bool {
        self.stall.wait()
    }

    fn resume(&self) {
        self.stall.end();
    }

    fn wants_footprint(&self) -> bool {
        true
    }

    fn note_footprint(&self, footprint: Footprint) {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner).footprint = footprint;
    }
}

impl Kernel {
    fn run(&self, memory: &mut Memory, has_waited: &AtomicBool) -> Outcome {
        let stall = Stall::new(has_waited, self.polls && memory.has_host_ranges());
        let listener = Listener { outcome: Mutex::default(), stall };
        let result = self.code.machine.launch(memory, &self.name, &self.launch, None, &listener);
        let mut outcome = listener.outcome.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Err(mut error) = result {
            if let Some(index) = self.host_pointer(memory).filter(|_| error.kind == ErrorKind::Bounds) {
                error = error.with_help(format!(
                    "argument {index} points to the host's own memory, which a kernel cannot reach: pass a copy in \
                     device memory, or use managed or pinned memory"
                ));
            } else if error.kind == ErrorKind::Deadlock && has_waited.load(Ordering::Relaxed) {
                error = error.with_help("no thread of the host goes on either, and no other stream can change memory");
            }
            outcome.fault = Some((error.kind, self.code.describe(&self.name, &error)));
        }
        outcome
    }

    /// The first argument that holds an address of the host's pageable memory.
    fn host_pointer(&self, memory: &Memory) -> Option<usize> {
        let is_pageable =
            |address: u64| is_mapped(address) && !memory.region(address).is_some_and(|it| it.holds(address));
        let mut arguments = self.launch.arguments.iter();
        arguments.position(|bytes| bytes.as_chunks().0.iter().any(|word| is_pageable(u64::from_le_bytes(*word))))
    }
}
