//! Keeps track of which memory is initialised, and carries taint between memory and registers.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpsmith_device::{Pointer, Window, Written};

use crate::access::{Access, Data, Deed};
use crate::lanes::{Mask, has, lanes_of};
use crate::site::{Role, SiteId, Update};
use crate::taint::{Cause, Taint};
use crate::{Sanitizer, WarpRecord};

/// The widest alignment that a struct's padding is expected to serve.
const PADDED_UNIT: u64 = 8;

/// Where tainted values were stored in shared or local memory, and where they came from. A local address comes with its
/// thread.
pub type Carried = FxHashMap<(u64, Option<usize>), Taint>;

impl WarpRecord {
    #[inline(always)]
    pub fn local_bytes(&mut self, bytes: Range<u64>) -> &mut [Mask] {
        if self.local.len() < bytes.end as usize {
            self.local.resize(bytes.end as usize, 0);
        }
        &mut self.local[bytes.start as usize..bytes.end as usize]
    }
}

impl Sanitizer<'_> {
    pub(crate) fn track_values(&mut self, site: SiteId, data: &Data, log: &[Access], bases: u64, mask: Mask) {
        if self.site(site).role == Role::Matrix {
            return self.track_matrix(site, data, log, mask);
        }
        // What a copy has read, until it writes it.
        let mut copied = None;
        for &Access { pointer, size, deed } in log {
            match (deed, self.site(site).role) {
                (Deed::Allocate | Deed::Free, _) => self.mark(pointer, size, false),
                (Deed::Read, _) if data.is_elementwise => self.load(site, data, pointer, size, bases),
                (Deed::Write { .. }, _) if data.is_elementwise => {
                    let size = size / data.registers.len() as u64;
                    for (index, register) in (0..).zip(&data.registers) {
                        let taint = register.and_then(|register| self.own().taints.get(register, pointer.lane));
                        self.store(site, pointer.plus(index * size), size, taint);
                    }
                }
                (Deed::Read, Role::Fetch) => {
                    if let Some(taint) = self.taint_at(site, pointer, size) {
                        let results = data.registers.iter().flatten();
                        results.for_each(|register| self.own().taints.set(*register, pointer.lane, Some(taint)));
                    }
                }
                (Deed::ReadDescriptor, _) | (Deed::Read, Role::WarpgroupProduct | Role::Pipelined) => {}
                (Deed::Read, Role::Copy | Role::BulkCopy) => copied = self.taint_at(site, pointer, size),
                (Deed::Write { .. }, _) => self.store(site, pointer, size, copied.take()),
                (Deed::Update, _) if self.site(site).update == Update::Exchange => {
                    self.store(site, pointer, size, None)
                }
                _ => {
                    if let Some(taint) = self.taint_at(site, pointer, size) {
                        self.misuse(site, pointer.lane, if deed.writes() { "updates" } else { "uses" }, taint);
                    }
                }
            }
        }
    }

    /// A tile may be filled only in part, and its other rows never reach the result.
    fn track_matrix(&mut self, site: SiteId, data: &Data, log: &[Access], mask: Mask) {
        let Some(first) = log.first() else { return };
        if first.deed.writes() {
            let taints = &self.own().taints;
            let whole = data.registers.iter().map(|it| it.filter(|it| taints.lanes(*it) & mask == mask));
            let taint =
                whole.reduce(|kept, next| next.and(kept)).flatten().and_then(|it| taints.get(it, first.pointer.lane));
            return log.iter().for_each(|access| self.store(site, access.pointer, access.size, taint));
        }
        let is_all_bad = log.iter().all(|access| self.taint_at(site, access.pointer, access.size).is_some());
        let taint = self.taint_at(site, first.pointer, first.size).filter(|_| is_all_bad);
        for register in data.registers.iter().flatten() {
            lanes_of(mask).for_each(|lane| self.own().taints.set(*register, lane, taint));
        }
    }

    fn load(&mut self, site: SiteId, data: &Data, start: Pointer, whole: u64, bases: u64) {
        let size = whole / data.registers.len() as u64;
        for (index, register) in (0..).zip(&data.registers) {
            let Some(register) = register else { continue };
            let pointer = start.plus(index * size);
            let mut taint = self.taint_at(site, pointer, size);
            if let Some(taint) = taint.as_mut().filter(|taint| taint.site == site) {
                // Padding is narrower than the alignment that it serves.
                let has_room = self.local_alignment(pointer).is_none_or(|align| size < align);
                taint.is_padding =
                    has_room && (!self.is_blank(start, whole) || !data.is_lone && self.follows_a_field(pointer, bases));
            }
            self.own().taints.set(*register, start.lane, taint);
        }
    }

    /// Whether the load is at a fixed offset in a struct, whose aligned unit starts with something initialised.
    fn follows_a_field(&mut self, pointer: Pointer, bases: u64) -> bool {
        let unit = Pointer { address: pointer.address & u64::MAX << (bases | PADDED_UNIT).trailing_zeros(), ..pointer };
        unit.address != pointer.address && !self.is_blank(unit, 1)
    }

    /// The taint of a value that is wholly uninitialised.
    fn taint_at(&mut self, site: SiteId, pointer: Pointer, size: u64) -> Option<Taint> {
        let thread = self.thread(pointer.lane);
        let fresh = Taint::new(Cause::Read { pointer, size }, site, thread);
        self.is_blank(pointer, size).then(|| self.block.carried.get(&self.key(pointer)).copied().unwrap_or(fresh))
    }

    fn store(&mut self, site: SiteId, pointer: Pointer, size: u64, taint: Option<Taint>) {
        match (taint, pointer.window) {
            (Some(taint), Window::Global) if !taint.is_padding => self.misuse(site, pointer.lane, "stores", taint),
            (Some(taint), Window::Shared | Window::Local) => {
                self.block.carried.insert(self.key(pointer), taint);
                return self.mark(pointer, size, false);
            }
            _ if !self.block.carried.is_empty() => drop(self.block.carried.remove(&self.key(pointer))),
            _ => {}
        }
        self.mark(pointer, size, true);
    }

    fn key(&self, pointer: Pointer) -> (u64, Option<usize>) {
        (pointer.address, (pointer.window == Window::Local).then(|| self.thread(pointer.lane)))
    }

    /// Whether none of the bytes is initialised.
    pub(crate) fn is_blank(&mut self, pointer: Pointer, size: u64) -> bool {
        let Pointer { window, address, lane } = pointer;
        let missing = match window {
            Window::Local => {
                return self.own().local_bytes(address..address + size).iter().all(|lanes| !has(*lanes, lane));
            }
            Window::Shared => Some(self.block.cluster.memory_at(address).written.missing(address, size)),
            _ => self.region_of(pointer).and_then(|region| match &self.launch.share {
                Some(share) => share.missing(region.base, address, size),
                None => self.launch.written.get(&region.base).map(|written| written.missing(address, size)),
            }),
        };
        missing.is_some_and(|missing| u64::from(missing.count_ones()) == size)
    }

    fn mark(&mut self, pointer: Pointer, size: u64, is_written: bool) {
        let bytes = pointer.address..pointer.address + size;
        match (pointer.window, self.region_of(pointer)) {
            (Window::Local, _) => self.mark_local(bytes, 1 << pointer.lane, is_written),
            (Window::Shared, _) => self.block.cluster.memory_at(pointer.address).written.set(bytes, is_written),
            (_, Some(region)) if !is_written || self.launch.written.contains_key(&region.base) => {
                let written = self.launch.written.entry(region.base);
                written.or_insert_with(|| Written::all(region.base, region.size)).set(bytes, is_written);
            }
            _ => {}
        }
    }

    /// Bytes of local memory become initialised or not, in some lanes.
    pub fn mark_local(&mut self, bytes: Range<u64>, mask: Mask, is_written: bool) {
        for lanes in self.own().local_bytes(bytes) {
            *lanes = if is_written { *lanes | mask } else { *lanes & !mask };
        }
    }

    /// An argument or a result moves between frames.
    pub fn copy_local(&mut self, from: u64, to: u64, size: u64, mask: Mask) {
        for (from, to) in (from..from + size).zip(to..) {
            let written = self.own().local_bytes(from..from + 1)[0] & mask;
            let lanes = &mut self.own().local_bytes(to..to + 1)[0];
            *lanes = *lanes & !mask | written;
            for lane in lanes_of(mask & !written) {
                let thread = Some(self.thread(lane));
                if let Some(taint) = self.block.carried.get(&(from, thread)).copied() {
                    self.block.carried.insert((to, thread), taint);
                }
            }
        }
    }
}
