//! Global memory: a table of mapped ranges. Whatever lies outside them faults.

// Kernels on several threads write to these ranges at once, as they do on a GPU.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::{MmapMut, MmapRaw};

use crate::stores::Stores;
use crate::written::{Written, WrittenByBuffer};
use crate::{Error, ErrorKind, Place, Store};

/// Each allocation stands in the middle of 2^40 addresses of its own, above any host address. So one shift finds it,
/// and a stray address still says which buffer it strayed from.
const SLOT_BITS: u32 = 40;
const FIRST_SLOT: u64 = 0x210;
/// Halfway between two multiples of 2^32, so that the lanes of a warp nearly always agree in their upper words.
const PLACE_IN_SLOT: u64 = (1 << 39) + (1 << 31);
const LARGEST_ALLOCATION: u64 = 1 << 38;
/// How many freed addresses wait before the oldest is used again, so that a stale pointer faults.
const QUARANTINE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;

/// Where the other state spaces appear among generic addresses. Each window is 2^32 bytes long.
pub const SHARED_WINDOW: u64 = 0x201 << SLOT_BITS;
pub const LOCAL_WINDOW: u64 = 0x202 << SLOT_BITS;
pub(crate) const PARAMETER_WINDOW: u64 = 0x203 << SLOT_BITS;
pub(crate) const FUNCTION_WINDOW: u64 = 0x204 << SLOT_BITS;

/// Device addresses, and the host bytes behind them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub host: *mut u8,
    pub base: u64,
    pub size: u64,
    pub writable: bool,
}

impl Region {
    /// The host's address of `size` bytes at `address`, if they are all inside.
    #[inline]
    pub fn host_address(&self, address: u64, size: u64) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.base);
        (offset <= self.size.checked_sub(size)?).then(|| self.host.wrapping_add(offset as usize))
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct CacheLine(#[expect(dead_code, reason = "reached through pointers")] [u8; 64]);

#[expect(dead_code, reason = "held to keep the bytes alive")]
pub(crate) enum Storage {
    Small(Vec<CacheLine>),
    Large(MmapRaw),
    Borrowed,
    Freed,
}

struct Mapping {
    region: Region,
    label: String,
    storage: Storage,
}

/// The global memory of one device.
#[derive(Default)]
pub struct Memory {
    allocations: Vec<Mapping>,
    freed: VecDeque<usize>,
    /// In order of address.
    host_ranges: Vec<Mapping>,
    stores: Mutex<Stores>,
    /// Any launch that is not sanitized empties this, since nobody knows what it wrote.
    pub(crate) written: WrittenByBuffer,
}

// SAFETY: the pointers are to storage that the table owns, or that `map_host`'s caller vouched for.
unsafe impl Send for Memory {}
// SAFETY: through `&Memory` only a running kernel writes, and a launch holds `&mut Memory`.
unsafe impl Sync for Memory {}

impl Memory {
    /// Allocates zeroed bytes. Faults will call them by `label`.
    pub fn allocate(&mut self, size: u64, label: &str) -> Result<u64, Error> {
        let (host, storage) = zeroed(size)
            .ok_or_else(|| Error::new(ErrorKind::OutOfMemory, format!("no memory for the {size} bytes of {label}")))?;
        let reused = if self.freed.len() > QUARANTINE { self.freed.pop_front() } else { None };
        let base = ((FIRST_SLOT + reused.unwrap_or(self.allocations.len()) as u64) << SLOT_BITS) + PLACE_IN_SLOT;
        let mapping = Mapping { region: Region { host, base, size, writable: true }, label: label.into(), storage };
        match reused {
            Some(index) => self.allocations[index] = mapping,
            None => self.allocations.push(mapping),
        }
        Ok(base)
    }

    /// As `allocate`, but to a sanitized launch the bytes are uninitialised until `bytes_mut` lends them or a kernel
    /// stores them.
    pub fn allocate_uninitialised(&mut self, size: u64, label: &str) -> Result<u64, Error> {
        let base = self.allocate(size, label)?;
        self.written.insert(base, Written::none(base, size));
        Ok(base)
    }

    /// Lets kernels reach the host's own bytes, at the host's own address, until that address is freed.
    ///
    /// # Safety
    /// The bytes have to stay valid until then, and the host has to leave them alone during any call that uses them.
    pub unsafe fn map_host(&mut self, host: *mut u8, size: u64, label: &str) -> Result<u64, Error> {
        let region = Region { host, base: host as u64, size, writable: true };
        let after = self.host_ranges.partition_point(|range| range.region.base < region.base.saturating_add(size));
        if self.host_ranges[..after].last().is_some_and(|last| last.region.base + last.region.size > region.base) {
            return Err(Error::new(ErrorKind::Request, format!("{label} overlaps host memory that is already mapped")));
        }
        self.host_ranges.insert(after, Mapping { region, label: label.into(), storage: Storage::Borrowed });
        Ok(region.base)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        if let Ok(index) = self.host_ranges.binary_search_by_key(&address, |range| range.region.base) {
            self.host_ranges.remove(index);
            return Ok(());
        }
        match self.allocations.get_mut(slot(address)) {
            Some(mapping) if mapping.region.base == address && !matches!(mapping.storage, Storage::Freed) => {
                (mapping.region.size, mapping.storage) = (0, Storage::Freed);
                self.written.remove(&address);
                self.freed.push_back(slot(address));
                Ok(())
            }
            _ => Err(Error::new(ErrorKind::Request, format!("cannot free {}", self.describe(address)))),
        }
    }

    pub fn bytes(&self, address: u64, size: usize) -> Result<&[u8], Error> {
        // SAFETY: the bytes are inside a live mapping, and no kernel runs while the host borrows the table.
        self.host_address(address, size).map(|host| unsafe { std::slice::from_raw_parts(host, size) })
    }

    /// The bytes count as initialised from now on.
    pub fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8], Error> {
        let host = self.host_address(address, size)?;
        self.mark_written(address, size as u64);
        // SAFETY: as in `bytes`, and the borrow is exclusive.
        Ok(unsafe { std::slice::from_raw_parts_mut(host, size) })
    }

    fn mark_written(&mut self, address: u64, size: u64) {
        let Some(&region) = self.allocation(address) else { return };
        if size == region.size {
            self.written.remove(&region.base);
        } else if let Some(written) = self.written.get_mut(&region.base) {
            written.set(address..address + size, true);
        }
    }

    /// Copies bytes, which may overlap, and with them whether they are initialised.
    pub fn copy(&mut self, to: u64, from: u64, size: usize) -> Result<(), Error> {
        let (target, source) = (self.host_address(to, size)?, self.host_address(from, size)?);
        // SAFETY: as in `bytes_mut`.
        unsafe { target.copy_from(source, size) };
        let source = self.allocation(from).and_then(|region| self.written.get(&region.base));
        let gaps = source.map(|written| written.gaps(from..from + size as u64)).unwrap_or_default();
        self.mark_written(to, size as u64);
        if let Some(&Region { base, size, .. }) = self.allocation(to).filter(|_| !gaps.is_empty()) {
            let written = self.written.entry(base).or_insert_with(|| Written::all(base, size));
            gaps.into_iter().for_each(|gap| written.set(gap.start - from + to..gap.end - from + to, false));
        }
        Ok(())
    }

    /// Who last stored a byte in the latest launch, if that watched stores.
    pub fn last_store(&self, address: u64) -> Option<Store> {
        self.stores().last(address)
    }

    pub(crate) fn stores(&self) -> MutexGuard<'_, Stores> {
        self.stores.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Names an address by the buffer that it is in or near.
    pub fn describe(&self, address: u64) -> String {
        match self.nearest(address) {
            Some(Mapping { label, storage: Storage::Freed, .. }) => format!("an address in {label}, which was freed"),
            Some(_) => format!("{:#}", self.place(address).unwrap_or_default()),
            None if address < 1 << 16 => format!("offset {address} of a null pointer"),
            None => format!("address {address:#x}, which is in no buffer"),
        }
    }

    pub(crate) fn place(&self, address: u64) -> Option<Place> {
        let Mapping { region, label, .. } = self.nearest(address)?;
        Some(Place { name: label.clone(), offset: address.wrapping_sub(region.base) as i64, size: region.size })
    }

    pub(crate) fn make_read_only(&mut self, address: u64) {
        self.allocations[slot(address)].region.writable = false;
    }

    /// The only region that could hold `address`.
    #[inline]
    pub(crate) fn region(&self, address: u64) -> Option<Region> {
        self.nearest(address).map(|mapping| mapping.region)
    }

    /// As `region`, for the device's own allocations alone.
    #[inline(always)]
    pub(crate) fn allocation(&self, address: u64) -> Option<&Region> {
        self.allocations.get(slot(address)).map(|mapping| &mapping.region)
    }

    #[inline]
    fn nearest(&self, address: u64) -> Option<&Mapping> {
        self.allocations.get(slot(address)).or_else(|| self.nearest_host_range(address))
    }

    #[inline(never)]
    fn nearest_host_range(&self, address: u64) -> Option<&Mapping> {
        let after = self.host_ranges.partition_point(|range| range.region.base <= address);
        self.host_ranges[..after].last().filter(|range| address - range.region.base < range.region.size + (1 << 20))
    }

    fn host_address(&self, address: u64, size: usize) -> Result<*mut u8, Error> {
        self.region(address).and_then(|region| region.host_address(address, size as u64)).ok_or_else(|| {
            Error::new(ErrorKind::Request, format!("out of bounds: {size} bytes at {}", self.describe(address)))
        })
    }
}

fn slot(address: u64) -> usize {
    (address >> SLOT_BITS).wrapping_sub(FIRST_SLOT) as usize
}

pub(crate) fn zeroed(size: u64) -> Option<(*mut u8, Storage)> {
    let size = usize::try_from(size).ok().filter(|_| size <= LARGEST_ALLOCATION)?;
    if size < HUGE_PAGE {
        let mut lines = Vec::new();
        lines.try_reserve_exact(size.div_ceil(64)).ok()?;
        lines.resize(size.div_ceil(64), CacheLine([0; 64]));
        return Some((lines.as_mut_ptr().cast(), Storage::Small(lines)));
    }
    let map = MmapRaw::from(MmapMut::map_anon(size.next_multiple_of(HUGE_PAGE)).ok()?);
    // Kernels stride across their buffers, so small pages cost a TLB miss for nearly every access. It is only advice.
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Some((map.as_mut_ptr(), Storage::Large(map)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_address_names_its_buffer() {
        let mut memory = Memory::default();
        let [first, second] = ["first", "second"].map(|label| memory.allocate(10, label).unwrap());
        assert_eq!(memory.describe(second - 4), "offset -4 of second, which has 10 bytes");
        assert!(memory.bytes(first + 2, 8).is_ok() && memory.bytes(first + 3, 8).is_err());
        memory.free(first).unwrap();
        assert!(memory.bytes(first, 1).unwrap_err().to_string().contains("first, which was freed"));
        assert!(memory.free(first).is_err() && memory.free(second + 1).is_err());
    }

    #[test]
    fn host_memory_keeps_its_address() {
        let (mut memory, mut host) = (Memory::default(), [0u8; 8]);
        let start = host.as_mut_ptr();
        // SAFETY: `host` outlives the mappings, and is left alone until they are gone.
        let (address, overlap) = unsafe { (memory.map_host(start, 8, "a").unwrap(), memory.map_host(start, 4, "b")) };
        assert!(address == start as u64 && overlap.is_err());
        memory.bytes_mut(address + 7, 1).unwrap()[0] = 9;
        memory.free(address).unwrap();
        assert!(memory.bytes(address, 1).is_err() && host[7] == 9);
    }
}
