//! Virtual memory: a program reserves addresses, makes physical memory, and maps the one to the other.
//!
//! Each reservation has as many addresses of the host's, where the same is mapped. So neighbouring mappings are neighbours
//! there too, and kernels and copies see each run of them as one region.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use warpsmith_base::Handles;
use warpsmith_device::{Memory, Region};

use super::pages::{Pages, memory_file};
use crate::allocations::AllocationKind;
use crate::driver::Driver;
use crate::error::{Error, Result, ensure};
use crate::ids::PhysicalId;
use crate::stall;

/// Sizes, offsets and addresses of mappings are multiples of this, as on a GPU.
pub const GRANULARITY: u64 = 2 << 20;
const HOST_PAGE_BYTES: u64 = 4096;

/// `CUmemAccess_flags`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    None = 0,
    Read = 1,
    ReadWrite = 3,
}

#[derive(Default)]
pub(crate) struct VirtualMemory {
    physical: Handles<Physical, PhysicalId>,
    /// By their first addresses.
    reservations: BTreeMap<u64, Reservation>,
}

struct Physical {
    pages: Pages,
    /// Kept only if it may be exported, since a process has few descriptors.
    file: Option<File>,
    /// It lasts until both of these are zero.
    handles: usize,
    mappings: usize,
}

struct Reservation {
    addresses: Range<u64>,
    pages: Arc<Pages>,
    /// By their first addresses.
    mappings: BTreeMap<u64, Mapping>,
    /// The regions that the device has been given: each run of mappings with the same access.
    runs: Vec<(Range<u64>, Access)>,
}

struct Mapping {
    size: u64,
    physical: PhysicalId,
    access: Access,
}

impl VirtualMemory {
    /// The one that holds all of some bytes.
    fn reservation(&mut self, address: u64, size: u64) -> Result<&mut Reservation> {
        let (_, reservation) = self.reservations.range_mut(..=address).next_back().ok_or(Error::InvalidValue)?;
        ensure(size > 0 && address.saturating_add(size) <= reservation.addresses.end)?;
        Ok(reservation)
    }

    fn mapping_at(&mut self, address: u64) -> Result<&Mapping> {
        let found = self.reservation(address, 1)?.mappings.range(..=address).next_back();
        found.filter(|(start, it)| address - **start < it.size).map(|(_, it)| it).ok_or(Error::InvalidValue)
    }

    fn physical(&mut self, id: PhysicalId) -> Result<&mut Physical> {
        self.physical.get_mut(&id).filter(|physical| physical.handles > 0).ok_or(Error::InvalidValue)
    }

    fn count(&mut self, id: PhysicalId, change: impl FnOnce(&mut Physical)) {
        let physical = self.physical.get_mut(&id).expect("it lasts while anything counts in it");
        change(physical);
        if physical.handles + physical.mappings == 0 {
            self.physical.remove(&id);
        }
    }
}

impl Reservation {
    /// The mappings that make up some bytes, with no gap and nothing left over.
    fn whole_mappings(&self, address: u64, size: u64) -> Result<Vec<u64>> {
        let inside = self.mappings.range(address..address + size);
        let end =
            inside.clone().try_fold(address, |end, (start, mapping)| (*start == end).then_some(end + mapping.size));
        ensure(end == Some(address + size))?;
        Ok(inside.map(|(start, _)| *start).collect())
    }

    /// Brings the device's regions up to date with the mappings.
    #[allow(unsafe_code)]
    fn publish(&mut self, memory: &mut Memory) -> Result {
        let mut runs: Vec<(Range<u64>, Access)> = Vec::new();
        for (&start, mapping) in self.mappings.iter().filter(|(_, mapping)| mapping.access != Access::None) {
            match runs.last_mut() {
                Some((run, access)) if run.end == start && *access == mapping.access => run.end += mapping.size,
                _ => runs.push((start..start + mapping.size, mapping.access)),
            }
        }
        let old = std::mem::replace(&mut self.runs, runs);
        let lacks = |runs: &[(Range<u64>, Access)], run: &(Range<u64>, Access)| {
            !runs.binary_search_by_key(&run.0.start, |(other, _)| other.start).is_ok_and(|index| runs[index] == *run)
        };
        for (run, _) in old.iter().filter(|run| lacks(&self.runs, run)) {
            memory.free(run.start)?;
        }
        for (run, access) in self.runs.iter().filter(|run| lacks(&old, run)) {
            let whole = self.pages.region(run.start, run.end - run.start);
            let region = Region { writable: *access == Access::ReadWrite, ..whole };
            // SAFETY: the bytes have been shown, and stay usable for as long as their pages live.
            unsafe { memory.map(region, AllocationKind::Mapped.label(), Some(self.pages.clone())) }?;
        }
        Ok(())
    }
}

/// Addresses.
impl Driver {
    pub fn reserve_addresses(&mut self, size: u64, alignment: u64) -> Result<u64> {
        ensure(size > 0 && size.is_multiple_of(HOST_PAGE_BYTES) && alignment.count_ones() <= 1)?;
        let alignment = alignment.max(GRANULARITY);
        // What is left over also keeps it apart from the next.
        let pages = Arc::new(Pages::reserve(size.saturating_add(alignment))?);
        let start = pages.address().next_multiple_of(alignment);
        let reservation =
            Reservation { addresses: start..start + size, pages, mappings: BTreeMap::new(), runs: Vec::new() };
        self.virtual_memory.reservations.insert(start, reservation);
        Ok(start)
    }

    pub fn free_addresses(&mut self, address: u64, size: u64) -> Result {
        let reservation = self.virtual_memory.reservation(address, size)?;
        ensure(reservation.addresses == (address..address + size) && reservation.mappings.is_empty())?;
        self.virtual_memory.reservations.remove(&address);
        Ok(())
    }

    /// The new mapping has no access.
    pub fn map(&mut self, address: u64, size: u64, physical: PhysicalId, offset: u64) -> Result {
        ensure((address | size | offset).is_multiple_of(GRANULARITY))?;
        let reservation = self.virtual_memory.reservation(address, size)?;
        let last = reservation.mappings.range(..address + size).next_back();
        ensure(last.is_none_or(|(start, mapping)| start + mapping.size <= address))?;
        let pages = Arc::clone(&reservation.pages);
        let source = self.virtual_memory.physical(physical)?;
        ensure(offset.saturating_add(size) <= source.pages.size())?;
        pages.show(address, size, &source.pages, offset)?;
        source.mappings += 1;
        let mapping = Mapping { size, physical, access: Access::None };
        self.virtual_memory.reservation(address, size)?.mappings.insert(address, mapping);
        self.allocations.list(address, size, AllocationKind::Mapped, None);
        self.watch.iter().for_each(|watch| watch.forget_addresses(address..address + size));
        Ok(())
    }

    pub fn unmap(&mut self, address: u64, size: u64) -> Result {
        let reservation = self.virtual_memory.reservation(address, size)?;
        let starts = reservation.whole_mappings(address, size)?;
        let removed: Vec<Mapping> = starts.iter().filter_map(|start| reservation.mappings.remove(start)).collect();
        reservation.publish(&mut self.memory)?;
        reservation.pages.hide(address, size)?;
        starts.into_iter().for_each(|start| self.allocations.unlist(start));
        for mapping in removed {
            self.virtual_memory.count(mapping.physical, |physical| physical.mappings -= 1);
        }
        Ok(())
    }

    pub fn set_access(&mut self, address: u64, size: u64, access: Access) -> Result {
        let reservation = self.virtual_memory.reservation(address, size)?;
        reservation.whole_mappings(address, size)?;
        reservation.mappings.range_mut(address..address + size).for_each(|(_, mapping)| mapping.access = access);
        reservation.publish(&mut self.memory)
    }

    pub fn access_at(&mut self, address: u64) -> Result<Access> {
        Ok(self.virtual_memory.mapping_at(address)?.access)
    }

    /// The addresses of the reservation that one is in.
    pub fn reservation_holding(&mut self, address: u64) -> Option<Range<u64>> {
        Some(self.virtual_memory.reservation(address, 1).ok()?.addresses.clone())
    }
}

/// Physical memory.
impl Driver {
    pub fn create_physical(&mut self, size: u64, is_exportable: bool) -> Result<PhysicalId> {
        ensure(size > 0 && size.is_multiple_of(GRANULARITY))?;
        if size > self.total_memory {
            return Err(Error::OutOfMemory);
        }
        self.add_physical(memory_file(size)?, is_exportable)
    }

    fn add_physical(&mut self, file: File, is_exportable: bool) -> Result<PhysicalId> {
        let pages = Pages::of_file(&file)?;
        let physical = Physical { pages, file: is_exportable.then_some(file), handles: 1, mappings: 0 };
        Ok(self.virtual_memory.physical.add(physical))
    }

    pub fn release_physical(&mut self, id: PhysicalId) -> Result {
        self.virtual_memory.physical(id)?;
        self.virtual_memory.count(id, |physical| physical.handles -= 1);
        Ok(())
    }

    /// One more handle to what is mapped at an address.
    pub fn retain_physical(&mut self, address: u64) -> Result<PhysicalId> {
        let id = self.virtual_memory.mapping_at(address)?.physical;
        self.virtual_memory.count(id, |physical| physical.handles += 1);
        Ok(id)
    }

    pub fn is_exportable(&mut self, id: PhysicalId) -> Result<bool> {
        Ok(self.virtual_memory.physical(id)?.file.is_some())
    }

    pub fn is_exportable_at(&mut self, address: u64) -> bool {
        let id = self.virtual_memory.mapping_at(address).map(|mapping| mapping.physical);
        id.is_ok_and(|id| self.virtual_memory.physical[&id].file.is_some())
    }

    pub fn export_physical(&mut self, id: PhysicalId) -> Result<OwnedFd> {
        let file = self.virtual_memory.physical(id)?.file.as_ref().ok_or(Error::InvalidValue)?;
        stall::note_other_process();
        file.try_clone().map(OwnedFd::from).map_err(|_| Error::OutOfMemory)
    }

    pub fn import_physical(&mut self, file: File) -> Result<PhysicalId> {
        ensure(file.metadata().is_ok_and(|about| about.is_file() && about.len().is_multiple_of(GRANULARITY)))?;
        stall::note_other_process();
        self.add_physical(file, true)
    }
}
