//! Global memory: a table of mapped ranges. Whatever lies outside them faults.

// The bytes of a range are behind a pointer, since kernels on several threads use them at once.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use crate::error::{Error, ErrorKind, NamedOffset};
use crate::heap::{DEFAULT_HEAP_BYTES, Heap, SPARE_BYTES};
use crate::late::LateMappings;
use crate::launch::{Launch, Watch};
use crate::mappings::{Mapping, Mappings, Owner, Parts, Region, address_of_slot, slot};
use crate::storage::Storage;
use crate::stores::{Store, Stores};
use crate::written::{Written, WrittenByBuffer};

/// How many freed addresses wait before the oldest is used again, so that a stale pointer faults.
const QUARANTINE: usize = 4096;
/// An address that the host can use is kept from reuse only by keeping its pages, and so many bytes of those are kept.
const QUARANTINE_BYTES: u64 = 16 << 20;
const PAGE_BYTES: u64 = 4096;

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
    /// Copied at a change, if a view still has it.
    mappings: Arc<Mappings>,
    late: LateMappings,
    freed_slots: VecDeque<usize>,
    /// The addresses of each, and its pages.
    freed_ranges: VecDeque<(Range<u64>, Owner)>,
    freed_bytes: u64,
    /// The address of each context's heap.
    heaps: FxHashMap<u64, u64>,
    heap_choice: HeapChoice,
    stores: Mutex<Stores>,
    written: Arc<Mutex<WrittenByBuffer>>,
}

impl Memory {
    /// The same bytes, for work that goes on while this table changes. It keeps alive all that is mapped now.
    ///
    /// # Safety
    /// Nothing is allocated or freed in the view. While a slice that either one has lent is in use, nobody else uses
    /// those bytes.
    pub unsafe fn view(&self) -> Memory {
        Memory {
            mappings: Arc::clone(&self.mappings),
            late: self.late.share(),
            heaps: self.heaps.clone(),
            heap_choice: self.heap_choice,
            written: Arc::clone(&self.written),
            ..Memory::default()
        }
    }

    fn mappings_mut(&mut self) -> &mut Mappings {
        Arc::make_mut(&mut self.mappings)
    }

    /// Allocates zeroed bytes. Faults will call them by `label`.
    pub fn allocate(&mut self, size: u64, label: &str) -> Result<u64, Error> {
        let storage = Storage::zeroed(size).ok_or_else(|| out_of_memory(size, label))?;
        let reused = if self.freed_slots.len() > QUARANTINE { self.freed_slots.pop_front() } else { None };
        let base = address_of_slot(reused.unwrap_or(self.mappings.slots.len()));
        let region = Region { host: storage.start(), base, size, writable: true };
        let mapping = Mapping::new(region, label, Some(Arc::new(storage)));
        self.late.add(&mapping);
        match reused {
            Some(index) => self.mappings_mut().slots[index] = mapping,
            None => self.mappings_mut().slots.push(mapping),
        }
        Ok(base)
    }

    /// As `allocate`, but in pages of its own, at an address that the host can use too.
    pub fn allocate_for_host(&mut self, size: u64, label: &str) -> Result<u64, Error> {
        let storage = Storage::in_pages(size).ok_or_else(|| out_of_memory(size, label))?;
        let region = Region { host: storage.start(), base: storage.start() as u64, size, writable: true };
        // SAFETY: the storage has that many bytes.
        unsafe { self.map(region, label, Some(Arc::new(storage))) }
    }

    /// As `allocate`, but to a sanitized launch the bytes are uninitialised until `bytes_mut` lends them or a kernel
    /// stores them.
    pub fn allocate_uninitialised(&mut self, size: u64, label: &str) -> Result<u64, Error> {
        let base = self.allocate(size, label)?;
        self.written().insert(base, Written::none(base, size));
        Ok(base)
    }

    /// Lets kernels reach the host's own bytes, at the host's own address, until that address is freed.
    ///
    /// # Safety
    /// The bytes have to stay valid until then, and the host has to leave them alone during any call that uses them.
    pub unsafe fn map_host(&mut self, host: *mut u8, size: u64, label: &str) -> Result<u64, Error> {
        // SAFETY: the caller's promise.
        unsafe { self.map(Region { host, base: host as u64, size, writable: true }, label, None) }
    }

    /// Puts bytes at addresses below those of the device's own allocations, until the first of those is freed.
    ///
    /// # Safety
    /// The bytes have to stay valid for as long as their owner lives. With none, that is until they are freed and no
    /// older view uses them.
    pub unsafe fn map(&mut self, region: Region, label: &str, owner: Option<Owner>) -> Result<u64, Error> {
        let end = region.base.saturating_add(region.size.max(1));
        if self.mappings.last_range_before(end).is_some_and(|last| last.region.addresses().end > region.base) {
            return Err(Error::new(ErrorKind::Request, format!("{label} overlaps host memory that is already mapped")));
        }
        let mapping = Mapping::new(region, label, owner);
        self.late.add(&mapping);
        let index = self.mappings.ranges_before(end);
        self.mappings_mut().ranges.insert(index, mapping);
        Ok(region.base)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        let is_live = |mapping: &&Mapping| mapping.region.base == address && !mapping.about.is_freed;
        if self.mappings.nearest(address).filter(is_live).is_none() {
            return Err(Error::new(ErrorKind::Request, format!("cannot free {}", self.describe(address))));
        }
        self.late.remove(address);
        self.written().remove(&address);
        match self.mappings.range_at(address) {
            Some(index) => self.free_range(index),
            None => {
                self.mappings_mut().slots[slot(address)].free();
                self.freed_slots.push_back(slot(address));
            }
        }
        Ok(())
    }

    fn free_range(&mut self, index: usize) {
        let ranges = &mut self.mappings_mut().ranges;
        let region = ranges[index].region;
        let may_wait = region.base == region.host as u64 && region.size <= QUARANTINE_BYTES;
        let Some(pages) = ranges[index].free().filter(|_| may_wait) else { return drop(ranges.remove(index)) };
        let addresses = region.base..region.base + region.size.max(1).next_multiple_of(PAGE_BYTES);
        self.freed_bytes += addresses.end - addresses.start;
        self.freed_ranges.push_back((addresses, pages));
        while self.freed_bytes > QUARANTINE_BYTES
            && let Some((oldest, _pages)) = self.freed_ranges.pop_front()
        {
            self.freed_bytes -= oldest.end - oldest.start;
            if let Some(index) = self.mappings.range_at(oldest.start) {
                self.mappings_mut().ranges.remove(index);
            }
        }
    }

    /// What keeps the bytes of the mapping at an address alive, if they are the device's.
    pub fn owner(&self, address: u64) -> Option<Owner> {
        self.mappings.nearest(address)?.about.owner.clone()
    }

    /// Puts other bytes behind one of the device's own allocations. Older views keep those that they had.
    ///
    /// # Safety
    /// There are as many bytes, aligned to 64, and they stay valid for as long as their owner lives.
    pub unsafe fn move_to(&mut self, address: u64, host: *mut u8, owner: Owner) {
        let mapping = &mut self.mappings_mut().slots[slot(address)];
        mapping.region.host = host;
        mapping.about_mut().owner = Some(owner);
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
            let heap = Arc::new(Heap::new(base..base + length, size).into());
            self.mappings_mut().slots[slot(base)].about_mut().parts = Parts::Blocks(heap);
            self.heaps.insert(context, base);
        }
        Ok(())
    }

    /// The chosen heap, if it has been made.
    pub fn heap(&self) -> Option<MutexGuard<'_, Heap>> {
        match &self.mappings.slots[slot(*self.heaps.get(&self.heap_choice.context)?)].about.parts {
            Parts::Blocks(heap) => Some(heap.lock()),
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

    /// Which bytes are initialised. Any launch that is not sanitized empties this, since nobody knows what it wrote.
    pub fn written(&self) -> MutexGuard<'_, WrittenByBuffer> {
        self.written.lock()
    }

    pub fn mark_written(&self, address: u64, size: u64) {
        let Some(region) = self.region(address) else { return };
        let mut all = self.written();
        if size == region.size {
            all.remove(&region.base);
        } else if let Some(written) = all.get_mut(&region.base) {
            written.set(address..address + size, true);
        }
    }

    /// Copies bytes, which may overlap, and with them whether they are initialised.
    pub fn copy(&mut self, to: u64, from: u64, size: usize) -> Result<(), Error> {
        let target = self.host_address(to, size)?;
        let source = self.host_address(from, size)?;
        // SAFETY: as in `bytes_mut`.
        unsafe { target.copy_from(source, size) };
        let gaps_in = |region: &Region| Some(self.written().get(&region.base)?.gaps(from..from + size as u64));
        let gaps = self.allocation(from).and_then(gaps_in).unwrap_or_default();
        self.mark_written(to, size as u64);
        if let Some(&Region { base, size, .. }) = self.allocation(to).filter(|_| !gaps.is_empty()) {
            let mut all = self.written();
            let written = all.entry(base).or_insert_with(|| Written::all(base, size));
            gaps.into_iter().for_each(|gap| written.set(gap.start - from + to..gap.end - from + to, false));
        }
        Ok(())
    }

    /// Forgets what a new launch will outdate.
    pub fn prepare_for(&mut self, launch: &Launch) {
        *self.stores() = Stores::new(launch.grid, launch.block);
        if launch.watch != Watch::Sanitize {
            self.written().clear();
        }
    }

    /// The whole of an address of which only the low 48 bits were kept, as in AMD's buffer descriptors.
    pub fn widen(&self, low_bits: u64) -> u64 {
        let distance = |address: &u64| {
            let region = self.mappings.nearest(*address).filter(|it| !it.about.is_freed).map(|it| it.region);
            region.map_or(u64::MAX, |it| if it.holds(*address) { 0 } else { address.abs_diff(it.base) })
        };
        let last = address_of_slot(self.mappings.slots.len());
        (0..=last >> 48).map(|high| high << 48 | low_bits).min_by_key(distance).unwrap_or(low_bits)
    }

    /// Who last stored a byte in the latest launch, if that watched stores.
    pub fn last_store(&self, address: u64) -> Option<Store> {
        self.stores().last(address)
    }

    pub fn stores(&self) -> MutexGuard<'_, Stores> {
        self.stores.lock()
    }

    /// Names an address by the buffer that it is in or near.
    pub fn describe(&self, address: u64) -> String {
        match self.mappings.nearest(address) {
            Some(Mapping { about, .. }) if about.is_freed => format!("an address in {}, which was freed", about.label),
            Some(_) => format!("{:#}", self.place(address).unwrap_or_default()),
            None if address < 1 << 16 => format!("offset {address} of a null pointer"),
            None => format!("address {address:#x}, which is in no buffer"),
        }
    }

    pub fn place(&self, address: u64) -> Option<NamedOffset> {
        self.mappings.nearest(address)?.place(address)
    }

    /// Makes an allocation the constant memory of a module: read-only, and divided into these labelled variables.
    pub fn make_constant(&mut self, address: u64, variables: Vec<(String, Range<u64>)>) {
        let mapping = &mut self.mappings_mut().slots[slot(address)];
        mapping.region.writable = false;
        mapping.about_mut().parts = Parts::Variables(variables);
    }

    /// Whether the mapping of an address is divided into variables or blocks.
    #[inline]
    pub fn has_parts(&self, address: u64) -> bool {
        self.mappings.slots.get(slot(address)).is_some_and(|mapping| !matches!(mapping.about.parts, Parts::Whole))
    }

    /// Whether bytes of a mapping are not all in one of its variables or live blocks.
    pub fn is_in_gap(&self, bytes: Range<u64>) -> bool {
        self.mappings.slots.get(slot(bytes.start)).is_some_and(|mapping| mapping.has_gap_at(bytes))
    }

    /// The only region that could hold `address`.
    #[inline(always)]
    pub fn region(&self, address: u64) -> Option<Region> {
        match self.mappings.nearest(address).map(|mapping| mapping.region) {
            Some(region) if region.holds(address) => Some(region),
            nearest => self.late.holding(address).or(nearest),
        }
    }

    /// As `region`, for the device's own allocations alone. A view knows only those that are older than it.
    #[inline(always)]
    pub fn allocation(&self, address: u64) -> Option<&Region> {
        self.mappings.slots.get(slot(address)).map(|mapping| &mapping.region)
    }

    /// The size of all that is mapped.
    pub fn mapped_bytes(&self) -> u64 {
        self.mappings.slots.iter().chain(&self.mappings.ranges).map(|mapping| mapping.region.size).sum()
    }

    /// Whether anything is mapped that the host, or another process, could change with no call.
    pub fn has_host_ranges(&self) -> bool {
        self.mappings.ranges.iter().any(|range| !range.about.is_freed)
    }

    /// Where the host finds some bytes, which have to lie in one region.
    pub fn host_address(&self, address: u64, size: usize) -> Result<*mut u8, Error> {
        self.region(address).and_then(|region| region.host_address(address, size as u64)).ok_or_else(|| {
            Error::new(ErrorKind::Request, format!("out of bounds: {size} bytes at {}", self.describe(address)))
        })
    }
}

fn out_of_memory(size: u64, label: &str) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("no memory for the {size} bytes of {label}"))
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
    fn the_low_48_bits_of_an_address_tell_its_buffer() {
        let mut memory = Memory::default();
        let all: Vec<u64> = (0..2000).map(|_| memory.allocate(64, "one").unwrap()).collect();
        for address in all.into_iter().flat_map(|start| [start - 16, start, start + 63]) {
            assert_eq!(memory.widen(address % (1 << 48)), address);
        }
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

    #[test]
    fn a_view_keeps_what_is_freed_and_finds_what_is_new() {
        let mut memory = Memory::default();
        let old = memory.allocate(4, "old").unwrap();
        memory.bytes_mut(old, 4).unwrap().fill(1);
        // SAFETY: only one thread runs, and no slice is kept.
        let view = unsafe { memory.view() };
        memory.free(old).unwrap();
        for new in [memory.allocate(4, "new"), memory.allocate_for_host(4, "new")].map(Result::unwrap) {
            memory.bytes_mut(new, 4).unwrap().fill(2);
            assert_eq!(view.bytes(new, 4).unwrap(), [2; 4]);
            memory.free(new).unwrap();
            assert_eq!(view.bytes(new, 4).unwrap(), [2; 4]);
        }
        assert_eq!(view.bytes(old, 4).unwrap(), [1; 4]);
    }

    #[test]
    fn a_freed_address_of_the_host_is_not_soon_used_again() {
        let mut memory = Memory::default();
        let first = memory.allocate_for_host(10, "first").unwrap();
        memory.free(first).unwrap();
        assert_ne!(memory.allocate_for_host(10, "second").unwrap(), first);
        assert_eq!(memory.describe(first + 4), "an address in first, which was freed");
        assert!(memory.free(first).is_err());
        for _ in 0..5 {
            let large = memory.allocate_for_host(QUARANTINE_BYTES / 2, "large").unwrap();
            memory.free(large).unwrap();
        }
        assert_eq!(memory.mappings.ranges.len(), 3);
    }
}
