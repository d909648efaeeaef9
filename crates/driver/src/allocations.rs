//! The memory that a program has allocated or registered, by address.

// It shows the host's memory to kernels.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use warpsmith_base::Handle;
use warpsmith_device::Device;
use warpsmith_runtime::Cpu;

use crate::error::{Error, Result};
use crate::host_buffer::HostBuffer;
use crate::ids::{ContextId, ModuleId, PoolId};

#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub start: u64,
    pub size: u64,
    pub kind: AllocationKind,
    /// A library's variable has none.
    pub context: Option<ContextId>,
    /// No other allocation ever has the same.
    pub id: u64,
    /// Only kept to be read back.
    pub syncs_operations: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationKind {
    Device,
    Pooled(PoolId),
    Variable(ModuleId),
    Managed,
    /// The flags are only kept to be read back.
    Pinned {
        flags: u32,
    },
    Registered,
}

/// Each allocation of pinned or managed memory lies here with its bytes.
#[derive(Default)]
pub(crate) struct Allocations(BTreeMap<u64, (Allocation, Option<HostBuffer>)>);

impl AllocationKind {
    /// Whether the host can use its address.
    pub fn is_host_visible(self) -> bool {
        matches!(self, Self::Managed | Self::Pinned { .. } | Self::Registered)
    }

    /// What reports of faults call it.
    fn label(self) -> &'static str {
        match self {
            Self::Device | Self::Variable(_) => "a buffer from cuMemAlloc",
            Self::Pooled(_) => "a buffer from cuMemAllocAsync",
            Self::Managed => "a buffer from cuMemAllocManaged",
            Self::Pinned { .. } => "a buffer from cuMemHostAlloc",
            Self::Registered => "memory given to cuMemHostRegister",
        }
    }
}

impl Allocation {
    fn new(start: u64, size: u64, kind: AllocationKind, context: Option<ContextId>) -> Allocation {
        Allocation { start, size, kind, context, id: Handle::fresh().0 as u64, syncs_operations: false }
    }

    /// A pool's memory outlives the context that asked for it.
    pub(crate) fn dies_with(&self, context: ContextId) -> bool {
        self.context == Some(context) && !matches!(self.kind, AllocationKind::Pooled(_))
    }
}

impl Allocations {
    pub fn allocate(&mut self, cpu: &mut Cpu, size: u64, kind: AllocationKind, context: ContextId) -> Result<u64> {
        let (start, bytes) = if kind.is_host_visible() {
            let bytes = HostBuffer::new(size as usize).ok_or(Error::OutOfMemory)?;
            // SAFETY: `release` unmaps the bytes before it drops them.
            unsafe { cpu.map_host(bytes.start(), size, kind.label()) }?;
            (bytes.start() as u64, Some(bytes))
        } else {
            (cpu.allocate_uninitialised(size, kind.label())?, None)
        };
        self.0.insert(start, (Allocation::new(start, size, kind, Some(context)), bytes));
        Ok(start)
    }

    /// # Safety
    /// The bytes stay valid until they are released.
    pub unsafe fn register(&mut self, cpu: &mut Cpu, host: *mut u8, size: u64, context: ContextId) -> Result {
        let kind = AllocationKind::Registered;
        // SAFETY: the caller's promise.
        unsafe { cpu.map_host(host, size, kind.label()) }.map_err(|_| Error::HostMemoryAlreadyRegistered)?;
        self.0.insert(host as u64, (Allocation::new(host as u64, size, kind, Some(context)), None));
        Ok(())
    }

    pub fn release(&mut self, cpu: &mut Cpu, start: u64) -> Result<Allocation> {
        let (allocation, bytes) = self.0.remove(&start).ok_or(Error::InvalidValue)?;
        if allocation.kind.is_host_visible() { cpu.unmap_host(start) } else { cpu.free(start) }?;
        drop(bytes);
        Ok(allocation)
    }

    /// A variable's bytes are its module's. It is listed here so that a program can ask about its address.
    pub fn add_variable(&mut self, start: u64, size: u64, module: ModuleId, context: Option<ContextId>) {
        let kind = AllocationKind::Variable(module);
        self.0.entry(start).or_insert_with(|| (Allocation::new(start, size, kind, context), None));
    }

    pub fn forget_variables(&mut self, module: ModuleId) {
        self.0.retain(|_, (allocation, _)| allocation.kind != AllocationKind::Variable(module));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Allocation> {
        self.0.values().map(|(allocation, _)| allocation)
    }

    pub fn starting_at(&self, start: u64) -> Option<Allocation> {
        self.0.get(&start).map(|(allocation, _)| *allocation)
    }

    pub fn holding(&self, address: u64) -> Option<Allocation> {
        let (start, (allocation, _)) = self.0.range(..=address).next_back()?;
        (address - start < allocation.size).then_some(*allocation)
    }

    pub fn set_syncs_operations(&mut self, address: u64, syncs_operations: bool) -> Result {
        let start = self.holding(address).ok_or(Error::InvalidValue)?.start;
        self.0.entry(start).and_modify(|(allocation, _)| allocation.syncs_operations = syncs_operations);
        Ok(())
    }
}
