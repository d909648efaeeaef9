//! The owner of all the tables, and each operation that involves several of them.

use std::sync::Arc;

use warpsmith_base::Handles;
use warpsmith_device::Memory;
use warpsmith_device::texture::HandleKind;
use warpsmith_ptx::Gpu;

use crate::address::is_host_address;
use crate::advice::Advice;
use crate::allocations::{Allocation, AllocationKind, Allocations};
use crate::contexts::Contexts;
use crate::device::DEFAULT_SM;
use crate::error::{Error, LoadError, Result, ensure};
use crate::events::Event;
use crate::graph::captures::Captures;
use crate::graph::{Executables, GraphMemory, Graphs};
use crate::ids::{ContextId, EventId, ModuleId, StreamId};
use crate::image::read_module;
use crate::limits::Limit;
use crate::link::supply_graph_functions;
use crate::modules::{Code, Modules};
use crate::pools::Pools;
use crate::settings::{Reporter, Settings};
use crate::sharing::{Ipc, VirtualMemory};
use crate::streams::{Queue, Stream, Streams};
use crate::task::Job;
use crate::textures::Textures;
use crate::watch::Watch;
use crate::work::{Point, Wait, Work};

/// A method that is given a context takes it to be healthy: see [`Contexts::check_health`]. None of them waits, so a
/// call that frees what work may be using first has to wait for [`all_work`](Driver::all_work).
pub struct Driver {
    pub gpu: &'static Gpu,
    /// In bytes.
    pub total_memory: u64,
    pub contexts: Contexts,
    pub modules: Modules,
    pub pools: Pools,
    pub advice: Advice,
    pub graphs: Graphs,
    pub executables: Executables,
    pub graph_memory: GraphMemory,
    pub(crate) captures: Captures,
    pub(crate) streams: Streams,
    events: Handles<Event, EventId>,
    /// Contexts share its one address space.
    pub(crate) memory: Memory,
    pub(crate) allocations: Allocations,
    pub(crate) textures: Textures,
    pub(crate) virtual_memory: VirtualMemory,
    pub(crate) ipc: Ipc,
    pub(crate) work: Work<Job>,
    /// Whether work that takes no time is left for a caller further up to start.
    pub(crate) holds_instant_work: bool,
    /// As on a GPU, what kernels print appears when the host next waits.
    pub(crate) printed: Vec<u8>,
    /// Only when sanitizing.
    pub(crate) watch: Option<Watch>,
    pub(crate) settings: Settings,
    pub(crate) reporter: Arc<dyn Reporter>,
}

impl Driver {
    pub fn new(settings: Settings, total_memory: u64, reporter: Arc<dyn Reporter>) -> Driver {
        Driver {
            gpu: settings.gpu.unwrap_or(Gpu::at_least(DEFAULT_SM)),
            total_memory,
            contexts: Contexts::new(),
            modules: Modules::new(),
            pools: Pools::new(),
            advice: Advice::default(),
            graphs: Graphs::default(),
            executables: Executables::default(),
            graph_memory: GraphMemory::default(),
            captures: Captures::default(),
            streams: Streams::default(),
            events: Handles::new(),
            memory: Memory::default(),
            allocations: Allocations::default(),
            textures: Textures::default(),
            virtual_memory: VirtualMemory::default(),
            ipc: Ipc::default(),
            work: Work::new(),
            holds_instant_work: false,
            printed: Vec::new(),
            watch: settings.sanitizes.then(|| Watch::new(Arc::clone(&reporter))),
            settings,
            reporter,
        }
    }
}

/// Contexts.
impl Driver {
    pub fn destroy_context(&mut self, context: ContextId) -> Result {
        self.contexts.remove(context)?;
        self.free_all_of(context)
    }

    /// The last release resets it.
    pub fn release_primary(&mut self) -> Result {
        if self.contexts.release_primary()? == 0 { self.reset_primary() } else { Ok(()) }
    }

    /// Contexts share a library's variables, so those start afresh only if no other context could be using them.
    pub fn reset_primary(&mut self) -> Result {
        let primary = self.contexts.reset_primary();
        if !self.contexts.has_created() {
            self.modules.libraries().try_for_each(|library| library.code.machine.reset(&mut self.memory))?;
        }
        self.free_all_of(primary)
    }

    fn free_all_of(&mut self, context: ContextId) -> Result {
        self.flush_printed();
        self.memory.free_heap(context.0 as u64)?;
        self.abandon_captures(|queue| queue.context == context);
        self.streams.destroy_all_of(context);
        self.textures.forget_context(context);
        self.events.retain(|_, event| event.context != context);
        self.modules.owned_by(context).into_iter().try_for_each(|module| self.unload(module))?;
        let owned = self.allocations.iter().filter(|allocation| allocation.dies_with(context));
        let starts: Vec<u64> = owned.map(|allocation| allocation.start).collect();
        starts.into_iter().try_for_each(|start| self.release(start))
    }

    pub fn limit(&mut self, context: ContextId, limit: Limit) -> Result<u64> {
        limit.check_supported(self.gpu)?;
        Ok(self.contexts.get(context)?.limits[limit])
    }

    /// The sizes of the heap and of `printf`'s buffer are fixed by the first kernel that uses them.
    pub fn set_limit(&mut self, context: ContextId, limit: Limit, value: u64) -> Result {
        limit.check_supported(self.gpu)?;
        let has_heap = self.memory.has_heap(context.0 as u64);
        let context = self.contexts.get(context)?;
        ensure(match limit {
            Limit::Stack => value <= Gpu::MAX_LOCAL_BYTES.into(),
            Limit::PrintfBuffer => !context.has_used_printf,
            Limit::Heap => !has_heap,
            Limit::L2FetchBytes => value <= 128,
            _ => true,
        })?;
        if matches!(limit, Limit::PrintfBuffer | Limit::Heap) && value > self.total_memory {
            return Err(Error::OutOfMemory);
        }
        context.limits[limit] = value;
        Ok(())
    }
}

/// Memory. Allocating no bytes gives null, and freeing null does nothing.
impl Driver {
    pub fn allocate_device(&mut self, context: ContextId, size: u64) -> Result<u64> {
        self.allocate(context, size, AllocationKind::Device)
    }

    pub fn allocate_managed(&mut self, context: ContextId, size: u64) -> Result<u64> {
        self.allocate(context, size, AllocationKind::Managed)
    }

    pub fn allocate_pinned(&mut self, context: ContextId, size: u64, flags: u32) -> Result<u64> {
        self.allocate(context, size, AllocationKind::Pinned { flags })
    }

    pub(crate) fn allocate(&mut self, context: ContextId, size: u64, kind: AllocationKind) -> Result<u64> {
        if size == 0 {
            return Ok(0);
        } else if size > self.total_memory {
            return Err(Error::OutOfMemory);
        }
        if !matches!(kind, AllocationKind::Pooled(_) | AllocationKind::Descriptor) {
            self.captures.check_safe()?;
        }
        let start = self.allocations.allocate(&mut self.memory, size, kind, context, self.settings.sanitizes)?;
        self.watch.iter().for_each(|watch| watch.forget_addresses(start..start + size));
        Ok(start)
    }

    /// Frees device, pooled or managed memory.
    pub fn free(&mut self, address: u64) -> Result {
        use AllocationKind::{Device, Managed, Pooled};
        self.free_if(address, |kind| matches!(kind, Device | Pooled(_) | Managed))
    }

    pub fn free_pinned(&mut self, address: u64) -> Result {
        self.free_if(address, |kind| matches!(kind, AllocationKind::Pinned { .. }))
    }

    fn free_if(&mut self, address: u64, is_right_kind: impl Fn(AllocationKind) -> bool) -> Result {
        match self.allocation_starting_at(address) {
            Some(allocation) if is_right_kind(allocation.kind) && !allocation.is_given_back => {
                self.captures.check_safe()?;
                self.allocations.holding_mut(address)?.is_given_back = true;
                self.release(address)
            }
            _ => ensure(address == 0),
        }
    }

    pub(crate) fn release(&mut self, start: u64) -> Result {
        if self.keep_reserved(start) {
            return Ok(());
        }
        self.watch.iter().for_each(|watch| watch.leave_pages_of(start));
        let pages = self.memory.owner(start);
        let allocation = self.allocations.release(&mut self.memory, start)?;
        if let (Some(watch), Some(pages), true) = (&self.watch, pages, allocation.kind.is_host_visible()) {
            watch.close_pages_of(allocation, pages);
        }
        self.ipc.forget(start);
        self.advice.forget(start..start + allocation.size);
        if let AllocationKind::Pooled(pool) = allocation.kind {
            self.pools.take_back(pool, allocation.size);
        }
        Ok(())
    }

    /// Lets kernels reach the program's own memory. Reports call it by `label`, if there is one.
    ///
    /// # Safety
    /// The bytes stay valid until they are unregistered, or the context is destroyed.
    #[allow(unsafe_code)]
    pub unsafe fn register(
        &mut self,
        context: ContextId,
        host: *mut u8,
        size: u64,
        is_read_only: bool,
        label: Option<&str>,
    ) -> Result {
        let ends_on_host = (host as u64).checked_add(size).is_some_and(is_host_address);
        ensure(!host.is_null() && size > 0 && ends_on_host)?;
        if is_read_only {
            return Err(Error::NotSupported);
        }
        // SAFETY: the caller's promise.
        unsafe { self.allocations.register(&mut self.memory, host, size, context, label) }
    }

    pub fn unregister(&mut self, address: u64) -> Result {
        match self.allocation_holding(address) {
            Some(Allocation { kind: AllocationKind::Registered, start, .. }) if start == address => self.release(start),
            None if address != 0 => Err(Error::HostMemoryNotRegistered),
            _ => Err(Error::InvalidValue),
        }
    }

    pub fn free_memory(&self) -> u64 {
        self.total_memory.saturating_sub(self.allocations.iter().map(|allocation| allocation.size).sum())
    }

    pub fn allocation_starting_at(&self, start: u64) -> Option<Allocation> {
        self.allocations.starting_at(start)
    }

    pub fn allocation_holding(&self, address: u64) -> Option<Allocation> {
        self.allocations.holding(address)
    }

    pub fn set_syncs_operations(&mut self, address: u64, syncs_operations: bool) -> Result {
        self.allocations.holding_mut(address).map(|allocation| allocation.syncs_operations = syncs_operations)
    }

    /// Whether bytes lie in one allocation of managed memory.
    pub fn is_managed(&self, address: u64, size: u64) -> bool {
        let fits = |it: Allocation| it.kind.is_managed() && size <= it.size - (address - it.start);
        self.allocation_holding(address).is_some_and(fits)
    }
}

/// Modules.
impl Driver {
    /// With no context, it loads a library. Reports call the image by `name`.
    pub fn load(&mut self, context: Option<ContextId>, name: &str, image: &[u8]) -> Result<ModuleId, LoadError> {
        let (gpu, mut sources) = read_module(name, image, self.gpu)?;
        supply_graph_functions(&mut sources)?;
        let code = Code::load(gpu, sources, &mut self.memory, self.settings.launch().watch)?;
        Ok(self.modules.add(self.gpu, context, code))
    }

    pub fn unload(&mut self, id: ModuleId) -> Result {
        let module = self.modules.remove(id)?;
        self.allocations.forget_variables(id);
        self.textures.forget_module(id);
        for address in module.code.machine.allocations() {
            self.watch.iter().for_each(|watch| watch.leave_pages_of(address));
        }
        Ok(module.code.machine.unload(&mut self.memory)?)
    }

    /// The address and the size of a global or constant variable.
    pub fn variable(&mut self, id: ModuleId, name: &str) -> Result<(u64, u64)> {
        let module = self.modules.get(id)?;
        let found = module.code.machine.variable(name);
        let (address, size) = found.filter(|(at, _)| HandleKind::of_reference(*at).is_none()).ok_or(Error::NotFound)?;
        self.allocations.add_variable(address, size, id, module.context);
        Ok((address, size))
    }
}

/// Streams and events.
impl Driver {
    pub fn create_stream(&mut self, context: ContextId, is_non_blocking: bool, priority: i32) -> StreamId {
        self.streams.create(context, is_non_blocking, priority)
    }

    pub fn destroy_stream(&mut self, stream: StreamId) -> Result {
        self.forget_tails();
        self.streams.destroy(stream).map(|()| self.abandon_captures(|queue| queue.stream == stream))
    }

    /// Checks that a stream can take work. A default stream is that of the current context.
    pub fn queue(&mut self, stream: StreamId, current: Option<ContextId>) -> Result<Queue> {
        let queue = self.queue_despite_faults(stream, current)?;
        self.contexts.check_health(queue.context).map(|()| queue)
    }

    pub fn queue_despite_faults(&mut self, stream: StreamId, current: Option<ContextId>) -> Result<Queue> {
        if !stream.is_default() {
            return self.streams.queue(stream);
        }
        let context = current.ok_or(Error::InvalidContext)?;
        self.contexts.activate(context)?;
        let stream = self.streams.default_of(context, stream);
        self.streams.queue(stream)
    }

    pub fn properties(&mut self, queue: Queue) -> Result<&mut Stream> {
        self.streams.get(queue.stream)
    }

    pub fn create_event(&mut self, context: ContextId, flags: u32) -> Result<EventId> {
        Ok(self.events.add(Event::new(context, flags)?))
    }

    pub fn destroy_event(&mut self, event: EventId) -> Result {
        self.events.remove(&event).map(drop).ok_or(Error::InvalidHandle)
    }

    /// Fails if the event's context has faulted.
    pub fn event(&mut self, event: EventId) -> Result<&mut Event> {
        let event = self.events.get_mut(&event).ok_or(Error::InvalidHandle)?;
        self.contexts.check_health(event.context)?;
        Ok(event)
    }

    /// It is negative if `end` was recorded first.
    pub fn elapsed_milliseconds(&mut self, start: EventId, end: EventId) -> Result<f32> {
        self.check_event_uncaptured(start).and(self.check_event_uncaptured(end))?;
        let times = self.event(start)?.time()?.zip(self.event(end)?.time()?);
        let (started, ended) = times.ok_or(Error::NotReady)?;
        for event in [start, end] {
            let wait = self.work_before(event)?;
            self.query(&wait)?;
        }
        Ok(1e3 * (ended.duration_since(started).as_secs_f32() - started.duration_since(ended).as_secs_f32()))
    }
}

/// What the host can wait for.
impl Driver {
    pub fn work_in(&self, queue: Queue) -> Wait {
        Wait { points: self.streams.predecessors(queue), context: Some(queue.context) }
    }

    pub fn work_of(&self, context: ContextId) -> Wait {
        Wait { points: self.streams.tails_if(|queue| queue.context == context).collect(), context: Some(context) }
    }

    pub fn work_before(&mut self, event: EventId) -> Result<Wait> {
        self.check_event_uncaptured(event)?;
        self.follow_recording(event)?;
        let event = self.event(event)?;
        Ok(Wait { points: Vec::from_iter(event.point()), context: Some(event.context) })
    }

    /// A wait for this never fails.
    pub fn all_work(&self) -> Wait {
        Wait { points: self.streams.tails_if(|_| true).collect(), context: None }
    }

    /// Fails unless a wait is over. If it is, the host's next steps are ordered after that work.
    pub fn query(&mut self, wait: &Wait) -> Result {
        if !wait.points.iter().all(|point| self.work.has_ended(point.id)) {
            return Err(Error::NotReady);
        }
        if wait.context.is_some() || !wait.points.is_empty() {
            self.flush_printed();
            let pasts = wait.points.iter().filter_map(Point::past);
            self.watch.iter().for_each(|watch| watch.order_host_after(pasts.clone(), self.work.len() == 0));
            self.forget_tails();
        }
        wait.context.map_or(Ok(()), |context| self.contexts.check_health(context))
    }

    pub(crate) fn flush_printed(&mut self) {
        if !self.printed.is_empty() {
            self.reporter.print(&std::mem::take(&mut self.printed));
        }
    }

    fn forget_tails(&mut self) {
        let is_known =
            |point: &Point| self.watch.as_ref().zip(point.past()).is_none_or(|(it, past)| it.host_knows(past));
        self.streams.forget_tails(|point| self.work.has_ended(point.id) && is_known(point));
    }
}
