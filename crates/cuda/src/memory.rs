//! Allocating device, pinned and managed memory, and registering the program's own.

use warpsmith_ffi::kernels::HostBuffer;
use warpsmith_ffi::{Handle, Out};
use warpsmith_runtime::Device;

use crate::context;
use crate::device::{PITCH_ALIGNMENT, total_memory};
use crate::rows::is_host_address;
use crate::state::{Driver, with_context, with_driver};
use crate::status::{Result, Status, ensure};

const HOST_ALLOC_DEVICE_MAP: u32 = 2;
const ALL_HOST_ALLOC_FLAGS: u32 = 7;
const REGISTER_READ_ONLY: u32 = 8;
const ALL_REGISTER_FLAGS: u32 = 15;

pub struct Allocation {
    pub size: u64,
    pub kind: Kind,
    /// Null for a library's variable.
    pub context: Handle,
    pub id: u64,
    pub syncs_operations: bool,
    /// The bytes of pinned and managed memory.
    _storage: Option<HostBuffer>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Pooled { pool: Handle },
    Variable { module: Handle },
    Managed,
    Pinned { flags: u32 },
    Registered,
}

impl Allocation {
    pub fn new(size: u64, kind: Kind, context: Handle) -> Allocation {
        Allocation { size, kind, context, id: Handle::fresh().0 as u64, syncs_operations: false, _storage: None }
    }

    pub fn dies_with(&self, context: Handle) -> bool {
        self.context == context && !matches!(self.kind, Kind::Pooled { .. })
    }
}

impl Kind {
    /// Whether the host can use its address.
    pub fn is_host_visible(self) -> bool {
        matches!(self, Kind::Managed | Kind::Pinned { .. } | Kind::Registered)
    }

    fn maker(self) -> &'static str {
        match self {
            Kind::Device | Kind::Variable { .. } => "cuMemAlloc",
            Kind::Pooled { .. } => "cuMemAllocAsync",
            Kind::Managed => "cuMemAllocManaged",
            Kind::Pinned { .. } => "cuMemHostAlloc",
            Kind::Registered => "cuMemHostRegister",
        }
    }
}

impl Driver {
    pub fn allocate(&mut self, size: u64, kind: Kind, context: Handle) -> Result<u64> {
        if size > total_memory() {
            return Err(Status::OUT_OF_MEMORY);
        }
        let (mut allocation, label) = (Allocation::new(size, kind, context), format!("a buffer from {}", kind.maker()));
        let address = if kind.is_host_visible() {
            let buffer = allocation._storage.insert(HostBuffer::new(size as usize).ok_or(Status::OUT_OF_MEMORY)?);
            // SAFETY: `release` unmaps the buffer before it drops it.
            unsafe { self.cpu.map_host(buffer.start(), size, &label) }?;
            buffer.start() as u64
        } else {
            self.cpu.allocate_uninitialised(size, &label)?
        };
        self.allocations.insert(address, allocation);
        Ok(address)
    }

    pub fn release(&mut self, address: u64) -> Result {
        let allocation = self.allocations.remove(&address).ok_or(Status::INVALID_VALUE)?;
        if let Kind::Pooled { pool } = allocation.kind {
            self.pools.take_back(pool, allocation.size);
        }
        let freed =
            if allocation.kind.is_host_visible() { self.cpu.unmap_host(address) } else { self.cpu.free(address) };
        Ok(freed?)
    }

    /// Frees what `cuMemFree` may.
    pub fn free(&mut self, address: u64) -> Result {
        self.free_if(address, |kind| matches!(kind, Kind::Device | Kind::Pooled { .. } | Kind::Managed))
    }

    /// Freeing null does nothing.
    fn free_if(&mut self, address: u64, is_right_kind: impl Fn(Kind) -> bool) -> Result {
        match self.allocations.get(&address) {
            Some(allocation) if is_right_kind(allocation.kind) => self.release(address),
            _ => ensure(address == 0),
        }
    }

    /// The allocation that holds an address, and its start.
    pub fn allocation_at(&mut self, address: u64) -> Option<(u64, &mut Allocation)> {
        let (&start, allocation) = self.allocations.range_mut(..=address).next_back()?;
        (address - start < allocation.size).then_some((start, allocation))
    }
}

fn allocate(out: Out<u64>, size: u64, kind: Kind, are_flags_valid: bool) -> Result {
    with_context(|driver, context| {
        let is_pinned = matches!(kind, Kind::Pinned { .. });
        ensure(are_flags_valid && (size > 0 || is_pinned))?;
        out.required()?.write(if size == 0 { 0 } else { driver.allocate(size, kind, context)? })
    })
}

/// Memory can be given back with no context current, as garbage collectors do.
fn with_owner(address: u64, body: impl FnOnce(&mut Driver) -> Result) -> Result {
    with_driver(|driver| {
        let owner = driver.allocations.get(&address).map(|allocation| allocation.context);
        let context = owner.filter(|owner| driver.contexts.contains_key(owner)).or_else(context::current);
        driver.check_health(context.ok_or(Status::INVALID_CONTEXT)?)?;
        body(driver)
    })
}

entry_points! {
    fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) {
        with_context(|driver, _| {
            let used: u64 = driver.allocations.values().map(|allocation| allocation.size).sum();
            free.offer(total_memory().saturating_sub(used));
            total.offer(total_memory());
            Ok(())
        })
    }

    fn cuMemAlloc_v2(out: Out<u64>, size: u64) {
        allocate(out, size, Kind::Device, true)
    }

    fn cuMemAllocPitch_v2(out: Out<u64>, pitch_out: Out<u64>, width: u64, height: u64, element_size: u32) {
        let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT as u64).unwrap_or(u64::MAX);
        let is_valid = matches!(element_size, 4 | 8 | 16) && !pitch_out.is_null();
        allocate(out, pitch.saturating_mul(height), Kind::Device, is_valid)?;
        pitch_out.write(pitch)
    }

    fn cuMemAllocManaged(out: Out<u64>, size: u64, attachment: u32) {
        allocate(out, size, Kind::Managed, matches!(attachment, 1 | 2))
    }

    fn cuMemAllocHost_v2(out: Out<u64>, size: u64) {
        allocate(out, size, Kind::Pinned { flags: HOST_ALLOC_DEVICE_MAP }, true)
    }

    fn cuMemHostAlloc(out: Out<u64>, size: u64, flags: u32) {
        allocate(out, size, Kind::Pinned { flags }, flags <= ALL_HOST_ALLOC_FLAGS)
    }

    fn cuMemFree_v2(address: u64) {
        with_owner(address, |driver| driver.free(address))
    }

    fn cuMemFreeHost(address: u64) {
        with_owner(address, |driver| driver.free_if(address, |kind| matches!(kind, Kind::Pinned { .. })))
    }

    fn cuMemHostRegister_v2 | cuMemHostRegister(host: *mut u8, size: u64, flags: u32) {
        with_context(|driver, context| {
            let ends_on_host = (host as u64).checked_add(size).is_some_and(is_host_address);
            ensure(!host.is_null() && size > 0 && ends_on_host && flags <= ALL_REGISTER_FLAGS)?;
            if flags & REGISTER_READ_ONLY != 0 {
                return Err(Status::NOT_SUPPORTED);
            }
            // SAFETY: the program keeps registered memory valid until it unregisters it.
            let mapped = unsafe { driver.cpu.map_host(host, size, "memory given to cuMemHostRegister") };
            mapped.map_err(|_| Status::HOST_MEMORY_ALREADY_REGISTERED)?;
            driver.allocations.insert(host as u64, Allocation::new(size, Kind::Registered, context));
            Ok(())
        })
    }

    fn cuMemHostUnregister(address: u64) {
        with_owner(address, |driver| match driver.allocation_at(address) {
            Some((start, Allocation { kind: Kind::Registered, .. })) if start == address => driver.release(start),
            None if address != 0 => Err(Status::HOST_MEMORY_NOT_REGISTERED),
            _ => Err(Status::INVALID_VALUE),
        })
    }

    fn cuMemHostGetDevicePointer_v2(out: Out<u64>, address: u64, flags: u32) {
        with_context(|driver, _| {
            ensure(flags == 0 && driver.allocation_at(address).is_some_and(|(_, it)| it.kind.is_host_visible()))?;
            out.write(address)
        })
    }

    fn cuMemHostGetFlags(out: Out<u32>, address: u64) {
        with_context(|driver, _| match driver.allocation_at(address).map(|(_, allocation)| allocation.kind) {
            Some(Kind::Pinned { flags }) => out.write(flags),
            _ => Err(Status::INVALID_VALUE),
        })
    }

    fn cuMemGetAddressRange_v2(start_out: Out<u64>, size: Out<u64>, address: u64) {
        with_context(|driver, _| {
            let (start, allocation) = driver.allocation_at(address).ok_or(Status::NOT_FOUND)?;
            start_out.offer(start);
            size.offer(allocation.size);
            Ok(())
        })
    }
}
