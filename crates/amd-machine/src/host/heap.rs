//! The memory behind HIP's `malloc`, which is the device library's own code. That divides slabs into small blocks, and
//! asks the host for each slab and each large block. It tells the two kinds apart by their alignment.

use std::sync::{Mutex, MutexGuard, PoisonError};

use warpsmith_device::{self as device, Memory, Result};

/// The library's records start as zeros.
const RECORD_BYTES: u64 = 128 << 10;
const SLAB_BYTES: u64 = 2 << 20;
const PAGE_BYTES: u64 = 4096;
/// For the slabs, and again for the large blocks.
const ARENA_BYTES: u64 = 64 << 20;

pub struct Heap {
    /// Of the records, and of each arena.
    starts: [u64; 3],
    arenas: Mutex<[device::Heap; 2]>,
}

impl Heap {
    pub fn new(memory: &mut Memory) -> Result<Heap> {
        let records = memory.allocate(RECORD_BYTES, "the heap's records")?;
        let slabs = memory.allocate(ARENA_BYTES, "the heap of small blocks")?;
        let large = memory.allocate(ARENA_BYTES, "the heap of large blocks")?;
        let arenas = [slabs, large].map(|start| device::Heap::new(start..start + ARENA_BYTES, ARENA_BYTES));
        Ok(Heap { starts: [records, slabs, large], arenas: arenas.into() })
    }

    pub fn unload(&self, memory: &mut Memory) -> Result<()> {
        self.starts.iter().try_for_each(|start| memory.free(*start))
    }

    pub fn records(&self) -> u64 {
        self.starts[0]
    }

    /// Whether an address is among the records or the slabs.
    pub fn is_managed_by_kernels(&self, address: u64) -> bool {
        self.starts[..2].iter().any(|start| address.wrapping_sub(*start) < ARENA_BYTES)
    }

    /// All that an arena gives has a multiple of its alignment as its size, which keeps the next aligned.
    pub fn allocate(&self, size: u64) -> Option<u64> {
        self.arenas()[usize::from(size != SLAB_BYTES)].allocate(size.checked_next_multiple_of(PAGE_BYTES)?, false)
    }

    pub fn free(&self, address: u64) -> bool {
        self.arenas().iter_mut().any(|arena| arena.free(address, false).is_some())
    }

    fn arenas(&self) -> MutexGuard<'_, [device::Heap; 2]> {
        self.arenas.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
