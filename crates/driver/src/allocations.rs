//! The memory that a program has allocated or registered, by address.

// It shows the host's memory to kernels.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use warpsmith_base::Handle;
use warpsmith_device::Memory;

use crate::address::is_host_address;
use crate::error::{Error, Result};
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
    /// Whether a stream is going to free it.
    pub(crate) is_given_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationKind {
    Device,
    Pooled(PoolId),
    Variable(ModuleId),
    ManagedVariable(ModuleId),
    Managed,
    /// The flags are only kept to be read back.
    Pinned {
        flags: u32,
    },
    Registered,
    Array,
    /// Of a texture or a surface object.
    Descriptor,
    /// A mapping of virtual memory.
    Mapped,
    /// Another process's allocation.
    Imported,
}

#[derive(Default)]
pub(crate) struct Allocations(BTreeMap<u64, Allocation>);

impl AllocationKind {
    /// Whether the host can use its address.
    pub fn is_host_visible(self) -> bool {
        self.is_managed() || self.is_pinned()
    }

    pub fn is_managed(self) -> bool {
        matches!(self, Self::Managed | Self::ManagedVariable(_))
    }

    pub fn is_pinned(self) -> bool {
        matches!(self, Self::Pinned { .. } | Self::Registered)
    }

    /// What reports of faults call it.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Device | Self::Variable(_) => "a buffer from cuMemAlloc",
            Self::Pooled(_) => "a buffer from cuMemAllocAsync",
            Self::Managed | Self::ManagedVariable(_) => "a buffer from cuMemAllocManaged",
            Self::Pinned { .. } => "a buffer from cuMemHostAlloc",
            Self::Registered => "memory given to cuMemHostRegister",
            Self::Array => "a CUDA array",
            Self::Descriptor => "a texture or surface object",
            Self::Mapped => "memory from cuMemMap",
            Self::Imported => "a buffer from cuIpcOpenMemHandle",
        }
    }
}

impl Allocation {
    fn new(start: u64, size: u64, kind: AllocationKind, context: Option<ContextId>) -> Allocation {
        let id = Handle::fresh().0 as u64;
        Allocation { start, size, kind, context, id, syncs_operations: false, is_given_back: false }
    }

    /// A pool's memory outlives the context that asked for it.
    pub(crate) fn dies_with(&self, context: ContextId) -> bool {
        self.context == Some(context) && !matches!(self.kind, AllocationKind::Pooled(_))
    }
}

impl Allocations {
    /// Only a sanitizer needs to know which of its bytes are uninitialised.
    pub fn allocate(
        &mut self,
        memory: &mut Memory,
        size: u64,
        kind: AllocationKind,
        context: ContextId,
        is_sanitized: bool,
    ) -> Result<u64> {
        let start = match kind.is_host_visible() {
            true => memory.allocate_for_host(size, kind.label()),
            false if is_sanitized => memory.allocate_uninitialised(size, kind.label()),
            false => memory.allocate(size, kind.label()),
        }?;
        self.0.insert(start, Allocation::new(start, size, kind, Some(context)));
        Ok(start)
    }

    /// # Safety
    /// The bytes stay valid until they are released.
    pub unsafe fn register(
        &mut self,
        memory: &mut Memory,
        host: *mut u8,
        size: u64,
        context: ContextId,
        label: Option<&str>,
    ) -> Result {
        let kind = AllocationKind::Registered;
        // SAFETY: the caller's promise.
        unsafe { memory.map_host(host, size, label.unwrap_or(kind.label())) }
            .map_err(|_| Error::HostMemoryAlreadyRegistered)?;
        self.0.insert(host as u64, Allocation::new(host as u64, size, kind, Some(context)));
        Ok(())
    }

    pub fn release(&mut self, memory: &mut Memory, start: u64) -> Result<Allocation> {
        let allocation = self.0.remove(&start).ok_or(Error::InvalidValue)?;
        memory.free(start)?;
        Ok(allocation)
    }

    /// A variable's bytes are its module's. It is listed here so that a program can ask about its address.
    pub fn add_variable(&mut self, start: u64, size: u64, module: ModuleId, context: Option<ContextId>) {
        let kind = match is_host_address(start) {
            true => AllocationKind::ManagedVariable(module),
            false => AllocationKind::Variable(module),
        };
        self.list(start, size, kind, context);
    }

    /// For bytes that something else has put in memory.
    pub fn list(&mut self, start: u64, size: u64, kind: AllocationKind, context: Option<ContextId>) {
        self.0.entry(start).or_insert_with(|| Allocation::new(start, size, kind, context));
    }

    pub fn unlist(&mut self, start: u64) {
        self.0.remove(&start);
    }

    pub fn forget_variables(&mut self, module: ModuleId) {
        let kinds = [AllocationKind::Variable(module), AllocationKind::ManagedVariable(module)];
        self.0.retain(|_, allocation| !kinds.contains(&allocation.kind));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Allocation> {
        self.0.values()
    }

    pub fn starting_at(&self, start: u64) -> Option<Allocation> {
        self.0.get(&start).copied()
    }

    pub fn holding(&self, address: u64) -> Option<Allocation> {
        let (start, allocation) = self.0.range(..=address).next_back()?;
        (address - start < allocation.size).then_some(*allocation)
    }

    pub fn holding_mut(&mut self, address: u64) -> Result<&mut Allocation> {
        let start = self.holding(address).ok_or(Error::InvalidValue)?.start;
        self.0.get_mut(&start).ok_or(Error::InvalidValue)
    }
}
