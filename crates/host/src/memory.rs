//! The memory of the host program. Each allocation lies in this process at the address that the program holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpsmith_base::{Diagnostic, Result};
use warpsmith_device::{Region, Storage};
use warpsmith_interpreter::Memory;

const ALIGNMENT: u64 = 256;
/// As many bytes as an allocation has follow it and belong to none, so that an access past its end faults.
const LEAST_GAP: u64 = 1 << 10;
const MOST_GAP: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct HostMemory {
    own: warpsmith_device::Memory,
    /// The size of each of the device's allocations, by its address.
    pub on_device: BTreeMap<u64, u64>,
}

impl HostMemory {
    /// Whether an address is in one of the device's allocations, or at its end.
    pub fn is_on_device(&self, address: u64) -> bool {
        self.on_device.range(..=address).next_back().is_some_and(|(start, size)| address - start <= *size)
    }

    pub fn is_or_was_own(&self, address: u64) -> bool {
        self.own.region(address).is_some_and(|region| (region.base..=region.base + region.size).contains(&address))
    }

    /// That of the allocation which starts at an address; else 0.
    pub fn size_at(&self, address: u64) -> u64 {
        self.own.region(address).filter(|region| region.base == address).map_or(0, |region| region.size)
    }

    fn refuse_device(&self, address: u64) -> Result<()> {
        if self.is_on_device(address) {
            let fault = Diagnostic::new("out of bounds: the host cannot reach device memory");
            return Err(fault.with_help("copy it with `gpu.memcpy`, or allocate it as `host_shared`"));
        }
        Ok(())
    }
}

impl Memory for HostMemory {
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64> {
        let storage = Storage::zeroed(size.saturating_add(ALIGNMENT + size.clamp(LEAST_GAP, MOST_GAP)));
        let storage = storage.ok_or_else(|| Diagnostic::new(format!("no memory for the {size} bytes of {label}")))?;
        let base = (storage.start() as u64).next_multiple_of(ALIGNMENT);
        let region = Region { host: base as *mut u8, base, size, writable: true };
        // SAFETY: the storage has those bytes.
        #[allow(unsafe_code)]
        Ok(unsafe { self.own.map(region, label, Some(Arc::new(storage))) }?)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        Ok(self.own.free(address)?)
    }

    fn bytes(&self, address: u64, size: usize) -> Result<&[u8]> {
        self.own.bytes(address, size).or_else(|error| self.refuse_device(address).and(Err(error.into())))
    }

    fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        self.bytes(address, size)?;
        Ok(self.own.bytes_mut(address, size)?)
    }
}
