//! Global memory: a table of mapped ranges. Whatever lies outside them faults.

// The bytes of a range are behind a pointer, since kernels on several threads use them at once.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::address::SLOT_BITS;
use crate::error::{Error, ErrorKind, NamedOffset};
use crate::heap::{DEFAULT_HEAP_BYTES, Heap, SPARE_BYTES};
use crate::storage::Storage;
use crate::stores::{Store, Stores};
use crate::written::{Written, WrittenByBuffer};

const FIRST_SLOT: u64 = 0x210;
/// Halfway between two multiples of 2^32, so that the lanes of a warp nearly always agree in their upper words.
const PLACE_IN_SLOT: u64 = (1 << 39) + (1 << 31);
/// How many freed addresses wait before the oldest is used again, so that a stale pointer faults.
const QUARANTINE: usize = 4096;

/// Device addresses, and the host bytes behind them, which a kernel reaches only through [`racy`](crate::racy). Both
/// kinds of address have the same alignment, up to 64 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Region {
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

enum Backing {
    Owned(#[expect(dead_code, reason = "held to keep the bytes alive")] Storage),
    Borrowed,
    Freed,
}

struct Mapping {
    region: Region,
    label: String,
    backing: Backing,
    parts: Parts,
}

/// What a mapping is divided into, with gaps that only the sanitizer minds.
enum Parts {
    Whole,
    /// Each with its label, in order of address.
    Variables(Vec<(String, Range<u64>)>),
    Blocks(Box<Mutex<Heap>>),
}

/// Which heap a launch uses. As on a GPU, all the modules of a context share one.
#[derive(Clone, Copy, Debug)]
pub struct HeapChoice {
    /// Any number that tells the contexts apart.
    pub context: u64,
    /// In bytes. It counts only until the context's heap is made.
    pub size: u64,
}

impl Default for HeapChoice {
    fn default() -> HeapChoice {
        HeapChoice { context: 0, size: DEFAULT_HEAP_BYTES }
    }
}

/// The global memory of one device.
#[derive(Default)]
pub struct Memory {
    allocations: Vec<Mapping>,
    freed: VecDeque<usize>,
    /// In order of address.
    host_ranges: Vec<Mapping>,
    /// The address of each context's heap.
    heaps: FxHashMap<u64, u64>,
    heap_choice: HeapChoice,
    stores: Mutex<Stores>,
    /// Any launch that is not sanitized empties this, since nobody knows what it wrote.
    pub written: WrittenByBuffer,
}

// SAFETY: the pointers are to storage that the table owns, or that `map_host`'s caller vouched for.
unsafe impl Send for Memory {}
// SAFETY: through `&Memory` only a running kernel writes, and a launch holds `&mut Memory`.
unsafe impl Sync for Memory {}

impl Memory {
    /// Allocates zeroed bytes. Faults will call them by `label`.
    pub fn allocate(&mut self, size: u64, label: &str) -> Result<u64, Error> {
        let storage = Storage::zeroed(size)
            .ok_or_else(|| Error::new(ErrorKind::OutOfMemory, format!("no memory for the {size} bytes of {label}")))?;
        let reused = if self.freed.len() > QUARANTINE { self.freed.pop_front() } else { None };
        let base = ((FIRST_SLOT + reused.unwrap_or(self.allocations.len()) as u64) << SLOT_BITS) + PLACE_IN_SLOT;
        let region = Region { host: storage.start(), base, size, writable: true };
        let mapping = Mapping { region, label: label.into(), backing: Backing::Owned(storage), parts: Parts::Whole };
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
        let mapping = Mapping { region, label: label.into(), backing: Backing::Borrowed, parts: Parts::Whole };
        self.host_ranges.insert(after, mapping);
        Ok(region.base)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        if let Ok(index) = self.host_ranges.binary_search_by_key(&address, |range| range.region.base) {
            self.host_ranges.remove(index);
            return Ok(());
        }
        match self.allocations.get_mut(slot(address)) {
            Some(mapping) if mapping.region.base == address && !matches!(mapping.backing, Backing::Freed) => {
                mapping.region.size = 0;
                mapping.backing = Backing::Freed;
                mapping.parts = Parts::Whole;
                self.written.remove(&address);
                self.freed.push_back(slot(address));
                Ok(())
            }
            _ => Err(Error::new(ErrorKind::Request, format!("cannot free {}", self.describe(address)))),
        }
    }

    /// For the launches from here on. A heap is made at the first launch from a module that calls `malloc`.
    pub fn choose_heap(&mut self, choice: HeapChoice) {
        self.heap_choice = choice;
    }

    /// Whether a context's heap has been made, which fixes its size.
    pub fn has_heap(&self, context: u64) -> bool {
        self.heaps.contains_key(&context)
    }

    /// Frees a context's heap, if it has one.
    pub fn free_heap(&mut self, context: u64) -> Result<(), Error> {
        self.heaps.remove(&context).map_or(Ok(()), |address| self.free(address))
    }

    /// Makes the chosen heap, unless it is there.
    pub fn provide_heap(&mut self, is_sanitized: bool) -> Result<(), Error> {
        let HeapChoice { context, size } = self.heap_choice;
        if !self.has_heap(context) {
            let length = size.saturating_add(if is_sanitized { SPARE_BYTES } else { 0 });
            let base = self.allocate(length, "the heap")?;
            self.allocations[slot(base)].parts = Parts::Blocks(Box::new(Heap::new(base..base + length, size).into()));
            self.heaps.insert(context, base);
        }
        Ok(())
    }

    /// The chosen heap, if it has been made.
    pub fn heap(&self) -> Option<MutexGuard<'_, Heap>> {
        match &self.allocations[slot(*self.heaps.get(&self.heap_choice.context)?)].parts {
            Parts::Blocks(heap) => Some(locked(heap)),
            _ => None,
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
        let target = self.host_address(to, size)?;
        let source = self.host_address(from, size)?;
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

    pub fn stores(&self) -> MutexGuard<'_, Stores> {
        locked(&self.stores)
    }

    /// Names an address by the buffer that it is in or near.
    pub fn describe(&self, address: u64) -> String {
        match self.nearest(address) {
            Some(Mapping { label, backing: Backing::Freed, .. }) => format!("an address in {label}, which was freed"),
            Some(_) => format!("{:#}", self.place(address).unwrap_or_default()),
            None if address < 1 << 16 => format!("offset {address} of a null pointer"),
            None => format!("address {address:#x}, which is in no buffer"),
        }
    }

    pub fn place(&self, address: u64) -> Option<NamedOffset> {
        let Mapping { region, label, parts, .. } = self.nearest(address)?;
        let part = match parts {
            Parts::Whole => None,
            Parts::Variables(variables) => NamedOffset::nearest(address, variables.iter().cloned()),
            Parts::Blocks(heap) => {
                let label = |is_freed| if is_freed { "a freed block of the heap" } else { "a block of the heap" };
                NamedOffset::nearest(
                    address,
                    locked(heap).neighbours(address).map(|it| (label(it.is_freed), it.bytes())),
                )
            }
        };
        part.or_else(|| NamedOffset::nearest(address, [(label, region.base..region.base + region.size)]))
    }

    /// Makes an allocation the constant memory of a module: read-only, and divided into these labelled variables.
    pub fn make_constant(&mut self, address: u64, variables: Vec<(String, Range<u64>)>) {
        let mapping = &mut self.allocations[slot(address)];
        mapping.region.writable = false;
        mapping.parts = Parts::Variables(variables);
    }

    /// Whether the mapping of an address is divided into variables or blocks.
    #[inline]
    pub fn has_parts(&self, address: u64) -> bool {
        self.allocations.get(slot(address)).is_some_and(|mapping| !matches!(mapping.parts, Parts::Whole))
    }

    /// Whether bytes of a mapping are not all in one of its variables or live blocks.
    pub fn is_in_gap(&self, bytes: Range<u64>) -> bool {
        match self.allocations.get(slot(bytes.start)).map(|mapping| &mapping.parts) {
            None | Some(Parts::Whole) => false,
            Some(Parts::Variables(variables)) => {
                let after = variables.partition_point(|(_, variable)| variable.start <= bytes.start);
                variables[..after].last().is_none_or(|(_, variable)| variable.end < bytes.end)
            }
            Some(Parts::Blocks(heap)) => !locked(heap).holds(bytes),
        }
    }

    /// The only region that could hold `address`.
    #[inline]
    pub fn region(&self, address: u64) -> Option<Region> {
        self.nearest(address).map(|mapping| mapping.region)
    }

    /// As `region`, for the device's own allocations alone.
    #[inline(always)]
    pub fn allocation(&self, address: u64) -> Option<&Region> {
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

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn slot(address: u64) -> usize {
    (address >> SLOT_BITS).wrapping_sub(FIRST_SLOT) as usize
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
    fn each_context_has_a_heap_of_its_own_size() {
        let mut memory = Memory::default();
        for (context, size, fits) in [(1, 64, false), (2, 256, true), (1, 256, false)] {
            memory.choose_heap(HeapChoice { context, size });
            memory.provide_heap(false).unwrap();
            assert_eq!(memory.heap().unwrap().allocate(128, false).is_some(), fits);
        }
        memory.free_heap(1).unwrap();
        assert!(!memory.has_heap(1) && memory.has_heap(2));
    }

    #[test]
    fn host_memory_keeps_its_address() {
        let mut memory = Memory::default();
        let mut host = [0u8; 8];
        let start = host.as_mut_ptr();
        // SAFETY: `host` outlives the mappings, and is left alone until they are gone.
        let (address, overlap) = unsafe { (memory.map_host(start, 8, "a").unwrap(), memory.map_host(start, 4, "b")) };
        assert!(address == start as u64 && overlap.is_err());
        memory.bytes_mut(address + 7, 1).unwrap()[0] = 9;
        memory.free(address).unwrap();
        assert!(memory.bytes(address, 1).is_err() && host[7] == 9);
    }
}
