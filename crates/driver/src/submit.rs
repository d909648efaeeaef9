//! The one way in for a stream's work: a command is checked, and put after all that it has to follow.

use std::sync::Arc;

use warpsmith_device::{HeapChoice, Launch};

use crate::address::{Address, Rows, is_host_address};
use crate::allocations::AllocationKind;
use crate::command::{Command, Integer, KernelLaunch};
use crate::driver::Driver;
use crate::error::{Error, Result, ensure};
use crate::events::Time;
use crate::graph::Action;
use crate::ids::{ContextId, EventId, PoolId, StreamId};
use crate::limits::Limit;
use crate::streams::Queue;
use crate::task::{BoxCopy, End, Job, Kernel, Task};
use crate::work::{Point, Wait};

/// Which form of a call asks for a copy or a fill. CUDA's rules say when either returns, by the kinds of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Blocking,
    Async,
}

impl Driver {
    /// An error means that the command was refused. A kernel's fault comes back from later calls, as from a GPU.
    pub fn submit(&mut self, queue: Queue, command: Command) -> Result {
        let Some(command) = self.capture(queue, command)? else { return Ok(()) };
        let point = self.submit_after(queue, command, self.streams.predecessors(queue))?;
        self.streams.set_tail(queue, point);
        Ok(())
    }

    /// As `submit`, for a copy or a fill whose caller may use pageable memory again once it has waited.
    pub fn transfer(&mut self, queue: Queue, command: Command, call: Call) -> Result<Wait> {
        if call == Call::Blocking {
            self.check_uncaptured(queue)?;
        }
        let Some(command) = self.capture(queue, command)? else { return Ok(Wait::default()) };
        let mut task = self.prepare(queue.context, command)?;
        let kind_at = |rows: Rows| self.allocation_holding(rows.row(0, 0).number()).map(|allocation| allocation.kind);
        let is_visible = |rows| kind_at(rows).is_some_and(AllocationKind::is_host_visible);
        let is_on_host = |end: End| end.is_pageable || kind_at(end.rows).is_some_and(AllocationKind::is_pinned);
        let waits = match (&task, call) {
            (Task::Copy(BoxCopy { to, from, .. }), Call::Blocking) => {
                [to, from].iter().any(|end| end.is_pageable || is_visible(end.rows))
            }
            (Task::Copy(BoxCopy { to, from, .. }), Call::Async) => {
                to.is_pageable || is_on_host(*to) && is_on_host(*from)
            }
            (Task::Fill { rows, .. }, Call::Blocking) => is_visible(*rows),
            _ => false,
        };
        if !waits && let Task::Copy(copy) = &mut task {
            copy.stage()?;
        }
        let point = self.enqueue(queue, task, self.streams.predecessors(queue));
        self.streams.set_tail(queue, point);
        Ok(if waits { self.work_in(queue) } else { Wait::default() })
    }

    /// What the caller of a launch waits for.
    pub fn after_launch(&self, queue: Queue) -> Wait {
        if self.settings.blocks_launches { self.work_in(queue) } else { Wait::default() }
    }

    /// The address is there at once, but is for use only by work that follows this in the stream.
    pub fn allocate_pooled(&mut self, queue: Queue, size: u64, pool: PoolId) -> Result<u64> {
        if !self.pools.get(pool)?.has_room_for(size) {
            return Err(Error::OutOfMemory);
        }
        if self.is_capturing(queue)? && size > 0 {
            let reservation = self.reserve(size)?;
            let address = reservation.address;
            return self.capture_node(queue, Action::Allocate(reservation)).map(|()| address);
        }
        let address = self.allocate(queue.context, size, AllocationKind::Pooled(pool))?;
        self.pools.get(pool)?.lend(size);
        if self.settings.sanitizes && size > 0 {
            let point = self.enqueue(queue, Task::Allocate(address..address + size), self.streams.predecessors(queue));
            self.streams.set_tail(queue, point);
        }
        Ok(address)
    }

    /// Records an event after all of a context's work.
    pub fn record_context(&mut self, context: ContextId, event: EventId) -> Result {
        self.check_context_uncaptured(context)?;
        let queue = self.queue(StreamId::LEGACY, Some(context))?;
        self.submit_after(queue, Command::Record(event), self.work_of(context).points).map(drop)
    }

    /// Puts all of a context's later work after an event.
    pub fn hold_context(&mut self, context: ContextId, event: EventId) -> Result {
        self.check_context_uncaptured(context)?;
        let queue = self.queue(StreamId::LEGACY, Some(context))?;
        let after = Vec::from_iter(self.streams.gate(context));
        let point = self.submit_after(queue, Command::WaitForEvent(event), after)?;
        self.streams.set_gate(context, point);
        Ok(())
    }

    /// The command follows only `after`, and the stream's later work does not follow it.
    pub(crate) fn submit_after(&mut self, queue: Queue, command: Command, mut after: Vec<Point>) -> Result<Point> {
        match command {
            Command::Record(event) => {
                if self.event(event)?.context != queue.context {
                    return Err(Error::InvalidHandle);
                }
                let after = self.announce_recording(queue, event, after)?;
                let time = Time::default();
                let point = self.enqueue(queue, Task::Mark(Some(Arc::clone(&time))), after);
                self.event(event)?.record(point.clone(), time);
                return Ok(point);
            }
            Command::WaitForEvent(event) => after.extend(self.work_before(event)?.points),
            _ => {}
        }
        let task = self.prepare(queue.context, command)?;
        Ok(self.enqueue(queue, task, after))
    }

    pub(crate) fn enqueue(&mut self, queue: Queue, task: Task, after: Vec<Point>) -> Point {
        let ticket = self.watch.as_ref().map(|watch| watch.admit(queue, task.deed(), &after));
        let past = ticket.as_ref().map(|ticket| ticket.past());
        let is_instant = task.is_instant();
        let job = Job { task, context: queue.context, ticket };
        let id = self.work.add(job, is_instant, after.iter().map(|point| point.id));
        self.do_instant_work();
        Point { id, past }
    }

    pub(crate) fn prepare(&mut self, context: ContextId, command: Command) -> Result<Task> {
        match command {
            Command::Copy { to, from, size } => {
                self.prepare_copy(Rows::single(to), Rows::single(from), [size as u64, 1, 1])
            }
            Command::CopyBox { to, from, extent } => self.prepare_copy(to, from, extent),
            Command::Fill { to, element, pitch, extent } => self.prepare_fill(to, element, pitch, extent),
            Command::Launch(launch) => self.prepare_launch(context, launch),
            Command::WriteValue { address, value } => {
                self.check_value(address, value).map(|()| Task::WriteValue { address, value })
            }
            Command::WaitForValue { address, value, condition } => {
                self.check_value(address, value).map(|()| Task::WaitForValue { address, value, condition })
            }
            Command::Call(function) => Ok(Task::Call(function)),
            Command::Free(address) => self.prepare_free(address),
            Command::Record(_) | Command::WaitForEvent(_) | Command::Nothing => Ok(Task::Mark(None)),
        }
    }

    /// The error for a request that the machine refused. Whoever asked for checks is told why, too.
    fn refusal(&self, error: warpsmith_device::Error) -> Error {
        if self.settings.sanitizes {
            self.reporter.report(&format!("error: {error}"));
        }
        error.into()
    }

    /// Checks the bounds of a box, unless it is in the host's pageable memory, which is beyond any check.
    fn locate(&self, rows: Rows, extent: [u64; 3]) -> Result<End> {
        let size = rows.reach(extent)?;
        let start = rows.row(0, 0).number();
        let Err(error) = self.memory.host_address(start, size) else { return Ok(End { rows, is_pageable: false }) };
        let may_be_on_host = matches!(rows.start, Address::Unified(_)) && start != 0;
        let is_known = self.memory.region(start).is_some_and(|region| region.holds(start) || region.base == start);
        if may_be_on_host && is_host_address(start.saturating_add(size as u64)) && !is_known {
            return Ok(End { rows, is_pageable: true });
        }
        if self.settings.sanitizes {
            self.reporter.note_finding();
        }
        Err(self.refusal(error))
    }

    fn prepare_copy(&self, to: Rows, from: Rows, extent: [u64; 3]) -> Result<Task> {
        if extent.contains(&0) {
            return Ok(Task::Mark(None));
        }
        from.check_holds(extent)?;
        to.check_holds(extent)?;
        Ok(Task::Copy(BoxCopy::new(self.locate(to, extent)?, self.locate(from, extent)?, extent)))
    }

    fn prepare_fill(&self, to: u64, element: Integer, pitch: u64, [count, height]: [u64; 2]) -> Result<Task> {
        if count == 0 || height == 0 {
            return Ok(Task::Mark(None));
        }
        let element_size = element.size() as u64;
        ensure(to.is_multiple_of(element_size) && pitch.is_multiple_of(element_size))?;
        let extent = [count.saturating_mul(element_size), height, 1];
        let rows = Rows { start: Address::Device(to), origin: [0; 3], pitch, height };
        self.locate(rows, extent).map(|_| Task::Fill { rows, element, extent })
    }

    /// A stream reads and writes only aligned values, and none in managed memory.
    fn check_value(&self, address: u64, value: Integer) -> Result {
        ensure(address.is_multiple_of(value.size() as u64) && !self.is_managed(address, 0))?;
        Ok(self.memory.host_address(address, value.size()).map(drop)?)
    }

    fn prepare_free(&mut self, address: u64) -> Result<Task> {
        if address == 0 {
            return Ok(Task::Mark(None));
        }
        let allocation = self.allocations.holding_mut(address)?;
        let is_right_kind = matches!(
            allocation.kind,
            AllocationKind::Device | AllocationKind::Pooled(_) | AllocationKind::Managed | AllocationKind::Descriptor
        );
        ensure(allocation.start == address && is_right_kind && !allocation.is_given_back)?;
        allocation.is_given_back = true;
        let size = allocation.size;
        self.graph_memory.hold_until_freed(address);
        Ok(Task::Free(address..address + size))
    }

    fn prepare_launch(&mut self, id: ContextId, request: KernelLaunch) -> Result<Task> {
        let KernelLaunch { function, grid, block, cluster, shared, arguments, is_cooperative } = request;
        let function = self.modules.function(function)?;
        let module = self.modules.get(function.module)?;
        if module.context.is_some_and(|owner| owner != id) {
            return Err(Error::InvalidHandle);
        }
        let limits = &self.contexts.get(id)?.limits;
        let heap = HeapChoice { context: id.0 as u64, size: limits[Limit::Heap] };
        let stack_bytes = limits[Limit::Stack] as u32;
        let references = self.bound_references(function.module);
        let cluster = cluster.or(function.cluster_size());
        let launch =
            Launch { grid, block, cluster, shared, arguments, stack_bytes, references, ..self.settings.launch() };
        if let Err(error) = launch.check_clusters(&function.kernel) {
            self.refusal(error);
            return Err(Error::InvalidClusterSize);
        } else if launch.blocks_per_cluster() > function.max_blocks_per_cluster() as usize {
            return Err(Error::InvalidClusterSize);
        }
        launch.check(&function.kernel).map_err(|error| self.refusal(error))?;
        ensure(shared <= function.max_dynamic_shared() as u32)?;
        if is_cooperative {
            function.check_resident(launch.blocks(), launch.threads_per_block() as i32, shared.into())?;
        }

        let name = function.kernel.name.clone();
        let code = Arc::clone(&module.code);
        let habits = code.machine.check_launch(&name, &launch).map_err(|error| {
            self.reporter.report(&code.describe(&name, &error));
            match error.kind {
                // Faulty PTX was refused when it was loaded, so this is an instruction that the machine lacks.
                warpsmith_device::ErrorKind::Code => Error::NotSupported,
                _ => Error::LaunchOutOfResources,
            }
        })?;
        self.contexts.get(id)?.has_used_printf |= habits.prints;
        if habits.uses_heap {
            self.memory.choose_heap(heap);
            self.memory.provide_heap(self.settings.sanitizes).map_err(|_| Error::LaunchOutOfResources)?;
        }
        Ok(Task::Launch(Box::new(Kernel { code, name, launch, heap, is_cooperative, polls: habits.polls })))
    }
}
