//! One thread's part in a trial: which bytes of global memory its blocks have written.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpsmith_device::{ErrorKind, Memory, Outcome, Pointer, Region, Runs, Window, Written, fault};

use super::Trial;
use super::backup::{Backup, PAGE_BYTES};
use crate::Sanitizer;
use crate::access::{Access, Deed};
use crate::lanes::{first_lane, lanes_of};
use crate::shadow::{Shadow, WarpAccess};
use crate::site::{Role, Scope, SiteId, Update, Usage};

pub struct Share {
    pub trial: Arc<Trial>,
    /// By the start of each buffer.
    pub(super) writes: FxHashMap<u64, Writes>,
    /// Whether the kernel has any strong write, once that has been asked.
    may_signal: Option<bool>,
}

/// To one buffer.
pub struct Writes {
    addresses: Range<u64>,
    backup: Arc<Backup>,
    stored: Written,
    /// By atomics.
    updated: Written,
    /// Whether each page has any of either.
    pages: Vec<bool>,
}

impl Share {
    pub fn new(trial: Arc<Trial>) -> Share {
        Share { trial, writes: FxHashMap::default(), may_signal: None }
    }

    /// None if the buffer cannot be written, or there is no memory for its backup.
    #[inline]
    fn writes_to(&mut self, region: &Region) -> Option<&mut Writes> {
        Some(match self.writes.entry(region.base) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(Writes {
                addresses: region.addresses(),
                backup: self.trial.backups.of(region).filter(|_| region.writable)?,
                stored: Written::none(region.base, region.size),
                updated: Written::none(region.base, region.size),
                pages: vec![false; region.size.div_ceil(PAGE_BYTES) as usize],
            }),
        })
    }

    /// Takes a plain access that lies in a region. None if it is a load of bytes that may be uninitialised.
    #[inline(never)]
    pub fn pass<const WRITES: bool>(
        &mut self,
        region: &Region,
        access: WarpAccess,
        runs: Option<Runs>,
        at: &impl Fn(usize) -> u64,
    ) -> Option<()> {
        let WarpAccess { size, mask, .. } = access;
        let is_whole = mask >> first_lane(mask) == u32::MAX.into();
        let runs = runs.filter(|runs| runs.stride <= size && (is_whole || !WRITES));
        let of_runs = runs.map(|runs| runs.starts.map(|start| start..start + runs.length(size)));
        let mut of_lanes = lanes_of(mask).map(at).map(|start| start..start + size);
        if WRITES {
            let writes = self.writes_to(region)?;
            match of_runs {
                Some(runs) => runs.into_iter().for_each(|bytes| writes.add(region, bytes, false)),
                None => of_lanes.for_each(|bytes| writes.add(region, bytes, false)),
            }
            return Some(());
        }
        let Some(earlier) = self.trial.initialised.get(&region.base) else { return Some(()) };
        let own = self.writes.get(&region.base);
        let is_known =
            |bytes: Range<u64>| earlier.has_all(bytes.clone()) || own.is_some_and(|it| it.stored.has_all(bytes));
        (of_runs.is_some_and(|runs| runs.into_iter().all(is_known)) || of_lanes.all(is_known)).then_some(())
    }

    /// As [`Written::missing`], for bytes of the buffer that starts at `base`. None if all of that is initialised.
    pub fn missing(&self, base: u64, address: u64, size: u64) -> Option<u64> {
        let earlier = self.trial.initialised.get(&base)?.missing(address, size);
        Some(self.writes.get(&base).map_or(earlier, |own| earlier & own.stored.missing(address, size)))
    }
}

impl Writes {
    #[inline]
    fn add(&mut self, region: &Region, bytes: Range<u64>, is_update: bool) {
        for page in self.pages_of(&bytes) {
            if !std::mem::replace(&mut self.pages[page], true) {
                self.backup.save(region, page);
            }
        }
        if is_update { &mut self.updated } else { &mut self.stored }.set(bytes, true);
    }

    #[inline]
    fn pages_of(&self, bytes: &Range<u64>) -> Range<usize> {
        let start = self.addresses.start;
        ((bytes.start - start) / PAGE_BYTES) as usize..(bytes.end - start).div_ceil(PAGE_BYTES) as usize
    }

    /// The number and the addresses of each page that has been written.
    fn used_pages(&self) -> impl Iterator<Item = (usize, Range<u64>)> {
        let start = |page: usize| self.addresses.end.min(self.addresses.start + page as u64 * PAGE_BYTES);
        (0..self.pages.len()).filter(|page| self.pages[*page]).map(move |page| (page, start(page)..start(page + 1)))
    }

    fn has_any(&self, bytes: Range<u64>) -> bool {
        let bytes = bytes.start.max(self.addresses.start)..bytes.end.min(self.addresses.end);
        !bytes.is_empty()
            && self.pages[self.pages_of(&bytes)].contains(&true)
            && (self.stored.has_any(bytes.clone()) || self.updated.has_any(bytes))
    }

    /// Only the bytes that were written go back, since the host or a copy may be using their neighbours.
    pub fn take_back(&self, base: u64, memory: &Memory) {
        let Some(region) = memory.region(base) else { return };
        for (_, page) in self.used_pages() {
            let written = [&self.stored, &self.updated].into_iter().flat_map(|marks| marks.runs(page.clone()));
            written.for_each(|bytes| self.backup.restore(&region, bytes));
        }
    }

    pub fn add_to(&self, initialised: &mut Written) {
        self.used_pages().for_each(|(_, page)| initialised.include(&self.stored, page));
    }
}

/// Whether a thread has stored to or read a byte of one buffer that other threads have written.
pub fn clashes(own: Option<&Writes>, shadow: &mut Shadow, others: &[&Writes]) -> bool {
    let meets = |own: &Writes, other: &Writes| {
        let mut common = own.used_pages().filter(|(page, _)| other.pages[*page]);
        common.any(|(_, page)| [&other.stored, &other.updated].iter().any(|it| own.stored.overlaps(it, page.clone())))
    };
    let mut has_clash = own.is_some_and(|own| others.iter().any(|other| meets(own, other)));
    if !others.is_empty() {
        shadow.for_each_use(
            |_| 0,
            |bytes, deed, _| has_clash |= !deed.writes() && others.iter().any(|other| other.has_any(bytes.clone())),
        );
    }
    has_clash
}

impl Sanitizer<'_> {
    /// Comes before each write that is going to be [reviewed](Self::review). If it fails, the write must not be made.
    #[inline]
    pub fn before_write(&mut self, pointer: Pointer, size: u64, is_update: bool) -> Outcome {
        if self.launch.share.is_some() && pointer.window == Window::Global {
            self.save_before_write(pointer, size, is_update)
        } else {
            Ok(())
        }
    }

    fn save_before_write(&mut self, pointer: Pointer, size: u64, is_update: bool) -> Outcome {
        let region = self.region_of(pointer).filter(|region| region.host_address(pointer.address, size).is_some());
        let Some((share, region)) = self.launch.share.as_mut().zip(region) else { return Ok(()) };
        // The host may act at once on a flag in its own memory, and may be updating a counter there too.
        if region.host as u64 == region.base {
            let may_signal = || self.code.sites.iter().any(|site| site.scope.is_some() && !site.is_load);
            if is_update || *share.may_signal.get_or_insert_with(may_signal) {
                return give_up(pointer);
            }
        }
        let Some(writes) = share.writes_to(&region) else { return give_up(pointer) };
        writes.add(&region, pointer.address..pointer.address + size, is_update);
        Ok(())
    }

    /// Ends a trial at an access through which a block could learn of another.
    pub(crate) fn check_independence(&self, site: SiteId, access: &Access) -> Outcome {
        let site = self.site(site);
        let is_blind_update = access.deed == Deed::Update
            && site.scope == Some(Scope::Device)
            && (site.role == Role::Reduction || site.usage == Usage::Unused)
            && matches!(site.update, Update::Idempotent | Update::Other);
        let may_learn = site.scope.is_some() && access.pointer.window == Window::Global && !is_blind_update;
        if self.launch.share.is_some() && may_learn { give_up(access.pointer) } else { Ok(()) }
    }
}

/// Any fault ends a trial, and nobody sees it.
#[cold]
fn give_up(pointer: Pointer) -> Outcome {
    fault(ErrorKind::Request, pointer.lane, "has to run on one thread")
}
