//! Where a program keeps its variables and its stack.

use std::collections::BTreeMap;
use std::ops::Range;

use warpsmith_base::{Diagnostic, Result};

use crate::{Call, Datum, Host};

/// Checked memory. Each variable and each stack slot is an allocation of its own.
pub trait Memory {
    /// Zeroed bytes, perhaps none, at an address that suits any alignment. Faults call them by `label`.
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64>;
    fn free(&mut self, address: u64) -> Result<()>;
    /// Fails unless all the bytes are inside one live allocation.
    fn bytes(&self, address: u64, size: usize) -> Result<&[u8]>;
    fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8]>;
}

/// Memory for a program that shares it with no device. As a [`Host`] it refuses every call.
#[derive(Default)]
pub struct Heap {
    /// By the upper half of their addresses, which is never used again.
    allocations: BTreeMap<u32, Allocation>,
    last: u32,
}

struct Allocation {
    bytes: Vec<u8>,
    label: Box<str>,
}

impl Allocation {
    fn range(&self, address: u64, size: usize) -> Result<Range<usize>> {
        let (start, length) = (address as u32 as usize, self.bytes.len());
        if start.saturating_add(size) > length {
            let place = format!("offset {start} of {}, which has {length} bytes", self.label);
            return Err(Diagnostic::new(format!("an access of {size} bytes is out of bounds, at {place}")));
        }
        Ok(start..start + size)
    }
}

fn key(address: u64) -> u32 {
    (address >> 32) as u32
}

fn stray(address: u64) -> Diagnostic {
    Diagnostic::new(format!("the address {address:#x} is in no live allocation"))
}

impl Memory for Heap {
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64> {
        if size >= 1 << 31 || self.last == u32::MAX {
            return Err(Diagnostic::new(format!("no memory for the {size} bytes of {label}")));
        }
        self.last += 1;
        self.allocations.insert(self.last, Allocation { bytes: vec![0; size as usize], label: label.into() });
        Ok(u64::from(self.last) << 32)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        if address as u32 != 0 {
            return Err(Diagnostic::new(format!("the address {address:#x} is not the start of an allocation")));
        }
        self.allocations.remove(&key(address)).map(drop).ok_or_else(|| stray(address))
    }

    fn bytes(&self, address: u64, size: usize) -> Result<&[u8]> {
        let allocation = self.allocations.get(&key(address)).ok_or_else(|| stray(address))?;
        Ok(&allocation.bytes[allocation.range(address, size)?])
    }

    fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let allocation = self.allocations.get_mut(&key(address)).ok_or_else(|| stray(address))?;
        let range = allocation.range(address, size)?;
        Ok(&mut allocation.bytes[range])
    }
}

impl Host for Heap {
    fn call(&mut self, call: &Call<'_>) -> Result<Datum> {
        Err(call.refusal())
    }
}
