//! The owner of all the tables, and each operation that involves several of them.

use warpsmith_base::Handles;
use warpsmith_device::Device;
use warpsmith_ptx::Gpu;

use crate::address::is_host_address;
use crate::allocations::{Allocation, AllocationKind};
use crate::contexts::Contexts;
use crate::device::DEFAULT_SM;
use crate::error::{Error, LoadError, Result, ensure};
use crate::events::Event;
use crate::executor::Executor;
use crate::function::Function;
use crate::ids::{ContextId, EventId, ModuleId, PoolId, StreamId};
use crate::image::read_image;
use crate::limits::Limit;
use crate::link::Link;
use crate::modules::Modules;
use crate::pools::Pools;
use crate::settings::{Reporter, Settings};
use crate::streams::{Queue, Stream};

/// A method that is given a context takes it to be healthy: see [`Contexts::check_health`].
pub struct Driver {
    pub gpu: &'static Gpu,
    /// In bytes.
    pub total_memory: u64,
    pub contexts: Contexts,
    pub modules: Modules,
    pub pools: Pools,
    streams: Handles<Stream, StreamId>,
    events: Handles<Event, EventId>,
    pub(crate) executor: Executor,
}

impl Driver {
    pub fn new(settings: Settings, total_memory: u64, reporter: Box<dyn Reporter>) -> Driver {
        let gpu = settings.gpu.unwrap_or(Gpu::at_least(DEFAULT_SM));
        Driver {
            gpu,
            total_memory,
            contexts: Contexts::new(),
            modules: Modules::new(),
            pools: Pools::new(),
            streams: Handles::new(),
            events: Handles::new(),
            executor: Executor::new(gpu, settings, reporter),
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

    pub fn reset_primary(&mut self) -> Result {
        let primary = self.contexts.reset_primary();
        self.free_all_of(primary)
    }

    fn free_all_of(&mut self, context: ContextId) -> Result {
        self.executor.cpu.memory().free_heap(context.0 as u64)?;
        self.streams.retain(|_, stream| stream.context != context);
        self.events.retain(|_, event| event.context != context);
        self.modules.owned_by(context).into_iter().try_for_each(|module| self.unload(module))?;
        let owned = self.executor.allocations.iter().filter(|allocation| allocation.dies_with(context));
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
        let has_heap = self.executor.cpu.memory().has_heap(context.0 as u64);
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

    pub fn allocate_pooled(&mut self, queue: Queue, size: u64, pool: PoolId) -> Result<u64> {
        if !self.pools.get(pool)?.has_room_for(size) {
            return Err(Error::OutOfMemory);
        }
        let address = self.allocate(queue.context, size, AllocationKind::Pooled(pool))?;
        self.pools.get(pool)?.lend(size);
        Ok(address)
    }

    fn allocate(&mut self, context: ContextId, size: u64, kind: AllocationKind) -> Result<u64> {
        match size {
            0 => Ok(0),
            _ if size > self.total_memory => Err(Error::OutOfMemory),
            _ => self.executor.allocations.allocate(&mut self.executor.cpu, size, kind, context),
        }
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
            Some(allocation) if is_right_kind(allocation.kind) => self.release(address),
            _ => ensure(address == 0),
        }
    }

    fn release(&mut self, start: u64) -> Result {
        let allocation = self.executor.allocations.release(&mut self.executor.cpu, start)?;
        if let AllocationKind::Pooled(pool) = allocation.kind {
            self.pools.take_back(pool, allocation.size);
        }
        Ok(())
    }

    /// Lets kernels reach the program's own memory.
    ///
    /// # Safety
    /// The bytes stay valid until they are unregistered, or the context is destroyed.
    #[allow(unsafe_code)]
    pub unsafe fn register(&mut self, context: ContextId, host: *mut u8, size: u64, is_read_only: bool) -> Result {
        let ends_on_host = (host as u64).checked_add(size).is_some_and(is_host_address);
        ensure(!host.is_null() && size > 0 && ends_on_host)?;
        if is_read_only {
            return Err(Error::NotSupported);
        }
        // SAFETY: the caller's promise.
        unsafe { self.executor.allocations.register(&mut self.executor.cpu, host, size, context) }
    }

    pub fn unregister(&mut self, address: u64) -> Result {
        match self.allocation_holding(address) {
            Some(Allocation { kind: AllocationKind::Registered, start, .. }) if start == address => self.release(start),
            None if address != 0 => Err(Error::HostMemoryNotRegistered),
            _ => Err(Error::InvalidValue),
        }
    }

    pub fn free_memory(&self) -> u64 {
        self.total_memory.saturating_sub(self.executor.allocations.iter().map(|allocation| allocation.size).sum())
    }

    pub fn allocation_starting_at(&self, start: u64) -> Option<Allocation> {
        self.executor.allocations.starting_at(start)
    }

    pub fn allocation_holding(&self, address: u64) -> Option<Allocation> {
        self.executor.allocations.holding(address)
    }

    pub fn set_syncs_operations(&mut self, address: u64, syncs_operations: bool) -> Result {
        self.executor.allocations.set_syncs_operations(address, syncs_operations)
    }

    /// Whether bytes lie in one allocation of managed memory.
    pub fn is_managed(&self, address: u64, size: u64) -> bool {
        let fits = |it: Allocation| it.kind == AllocationKind::Managed && size <= it.size - (address - it.start);
        self.allocation_holding(address).is_some_and(fits)
    }
}

/// Modules.
impl Driver {
    /// With no context, it loads a library. Reports call the image by `name`.
    pub fn load(&mut self, context: Option<ContextId>, name: &str, image: &[u8]) -> Result<ModuleId, LoadError> {
        let sources = read_image(name, image, self.gpu)?;
        let loaded = self.executor.load(&sources)?;
        Ok(self.modules.add(context, loaded, sources, |id, loaded| {
            let module = self.executor.cpu.loaded(loaded).expect("it has just been loaded");
            Function::all_of(self.gpu, id, module.syntax())
        }))
    }

    pub fn unload(&mut self, id: ModuleId) -> Result {
        let module = self.modules.remove(id)?;
        self.executor.allocations.forget_variables(id);
        Ok(self.executor.unload(module.loaded)?)
    }

    /// The address and the size of a global or constant variable.
    pub fn variable(&mut self, id: ModuleId, name: &str) -> Result<(u64, u64)> {
        let module = self.modules.get(id)?;
        let (address, size) = self.executor.cpu.variable(&module.loaded, name)?;
        self.executor.allocations.add_variable(address, size, id, module.context);
        Ok((address, size))
    }

    /// Gives an image that `load` takes.
    pub fn link(&mut self, link: &Link) -> Result<Vec<u8>, LoadError> {
        link.complete(&mut self.executor)
    }
}

/// Streams and events.
impl Driver {
    pub fn create_stream(&mut self, context: ContextId, is_non_blocking: bool, priority: i32) -> StreamId {
        self.streams.add(Stream::new(context, is_non_blocking, priority))
    }

    pub fn destroy_stream(&mut self, stream: StreamId) -> Result {
        self.streams.remove(&stream).map(drop).ok_or(Error::InvalidHandle)
    }

    /// Checks that a stream can take work. A default stream is that of the current context.
    pub fn queue(&mut self, stream: StreamId, current: Option<ContextId>) -> Result<Queue> {
        let context = if stream.is_default() {
            current.ok_or(Error::InvalidContext)?
        } else {
            self.streams.get(&stream).ok_or(Error::InvalidHandle)?.context
        };
        self.contexts.check_health(context)?;
        Ok(Queue { stream, context })
    }

    /// Reads or sets a stream's properties. What is set in a default stream is not kept.
    pub fn with_properties<T>(&mut self, queue: Queue, body: impl FnOnce(&mut Stream) -> T) -> T {
        body(self.streams.get_mut(&queue.stream).unwrap_or(&mut Stream::new(queue.context, false, 0)))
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

    /// Records an event after all of a context's work.
    pub fn record(&mut self, context: ContextId, event: EventId) -> Result {
        self.event(event)?.record(context)
    }

    /// It is negative if `end` was recorded first.
    pub fn elapsed_milliseconds(&mut self, start: EventId, end: EventId) -> Result<f32> {
        let start = self.event(start)?.time()?;
        let end = self.event(end)?.time()?;
        Ok(1e3 * (end.duration_since(start).as_secs_f32() - start.duration_since(end).as_secs_f32()))
    }
}
