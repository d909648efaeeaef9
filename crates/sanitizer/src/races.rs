//! Decides whether an access races with the earlier ones to the same bytes.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_device::{
    Act, Error, ErrorKind, Fault, HEAP_GRANULE, Launch, Outcome, Pointer, Region, SHARED_START, Window, fault,
    in_block, rank_of,
};

use crate::access::{Access, Deed};
use crate::clock::{Clock, Time};
use crate::cluster::ClusterRecord;
use crate::order::{Order, Timeline};
use crate::shadow::Shadow;
use crate::site::{Cache, Role, Scope, Site, SiteId};
use crate::stamp::Stamp;
use crate::{LaunchRecord, Sanitizer};

/// Plain loads that race with atomics, here called peeks. That is how a loop of compare-and-swap begins, and how an `atomicMax` is skipped
/// where it would change nothing. So a load is excused if it is ever seen to lead to such an atomic on the same word.
#[derive(Default)]
pub struct Peeks {
    excused: FxHashSet<SiteId>,
    /// The first race of each load, and its place in the order of finding.
    suspected: FxHashMap<SiteId, (usize, Error)>,
}

impl Peeks {
    pub fn first_race(&mut self) -> Option<Error> {
        let guilty = self.suspected.drain().filter(|(site, _)| !self.excused.contains(site));
        guilty.map(|(_, found)| found).min_by_key(|(rank, _)| *rank).map(|(_, error)| error)
    }
}

/// An earlier access that is not ordered before the new one.
#[derive(Clone, Copy)]
struct Conflict {
    earlier: Stamp,
    block: u64,
    was_write: bool,
    address: u64,
    size: u64,
}

/// One access, as it is compared with others.
struct NewAccess<'a> {
    stamp: Stamp,
    deed: Deed,
    scope: Option<Scope>,
    is_shared: bool,
    /// Earlier stamps mean nothing.
    since: Time,
    launch: &'a Launch,
    order: &'a Order,
    timeline: &'a Timeline,
    sites: &'a [Site],
}

/// The scope of an access that is known by its stamp.
fn scope_of(site: &Site, is_shared: bool, is_in_atomics: bool) -> Option<Scope> {
    match site.role {
        role if role.is_mbarrier_update() => Some(Scope::Cluster),
        Role::AsyncStore => is_in_atomics.then_some(Scope::Cluster),
        Role::BulkCopy if is_in_atomics => Some(if is_shared { Scope::Cluster } else { Scope::Device }),
        _ => site.scope,
    }
}

impl NewAccess<'_> {
    /// The earlier access's block, if nothing keeps the two from racing.
    fn meets(&self, earlier: Stamp, is_in_atomics: bool) -> Option<u64> {
        if earlier.time() < self.since {
            return None;
        }
        let block = self.block_of(earlier);
        let [our_site, their_site] = [self.stamp, earlier].map(|stamp| &self.sites[stamp.site() as usize]);
        let theirs = scope_of(their_site, self.is_shared, is_in_atomics);
        let scope = match () {
            () if our_site.may_be_flag => theirs,
            () if their_site.may_be_flag => self.scope,
            () => self.scope.min(theirs),
        };
        let are_strong = match scope {
            _ if earlier.is_tile() && self.stamp.is_tile() => false,
            Some(Scope::Device) => true,
            Some(Scope::Cluster) => {
                self.launch.tiling().cluster_of(block).0 == self.launch.tiling().cluster_of(self.order.block).0
            }
            Some(Scope::Block) => block == self.order.block,
            None => false,
        };
        let is_ordered = || {
            !earlier.is_pending()
                && self.order.is_before((block, earlier.thread(), earlier.time()), self.stamp.thread())
        };
        (!are_strong && !is_ordered()).then_some(block)
    }

    fn block_of(&self, earlier: Stamp) -> u64 {
        if self.is_shared && !self.order.is_clustered {
            self.order.block
        } else {
            self.timeline.block_at(earlier.time())
        }
    }

    /// The plain write that an asynchronous unit might not see in a cell, for want of a proxy fence.
    fn unfenced_write(&self, shadow: &mut Shadow, cell: usize, proxied: &Clock) -> Option<Conflict> {
        let earlier = shadow.writes.get(cell);
        let site = &self.sites[earlier.site() as usize];
        if earlier.time() < self.since || !matches!(site.role, Role::Ordinary | Role::Matrix) {
            return None;
        }
        let block = self.block_of(earlier);
        let (address, size) = shadow.bytes_of(cell);
        let conflict = Conflict { earlier, block, was_write: true, address, size };
        (!self.order.is_known(proxied, (block, earlier.thread(), earlier.time()))).then_some(conflict)
    }

    /// The ordered write to a cell that has not been followed by an invalidation of each cache between the two.
    fn stale_write(
        &self,
        shadow: &mut Shadow,
        cell: usize,
        cache: Cache,
        invalidated: [&Clock; 2],
    ) -> Option<Conflict> {
        let (address, size) = shadow.bytes_of(cell);
        let writes = [Some(shadow.writes.get(cell)), shadow.atomics.as_mut().map(|plane| plane.get(cell))];
        let ordered =
            writes.into_iter().flatten().filter(|write| !write.is_none() && self.meets(*write, false).is_none());
        ordered.map(|earlier| Conflict { earlier, block: self.block_of(earlier), was_write: true, address, size }).find(
            |write| {
                let is_hidden_by =
                    |clock| !self.order.is_known(clock, (write.block, write.earlier.thread(), write.earlier.time()));
                write.block != self.order.block && is_hidden_by(invalidated[0])
                    || cache == Cache::OfWarp && !self.is_of_own_warp(write) && is_hidden_by(invalidated[1])
            },
        )
    }

    fn is_atomic(&self) -> bool {
        self.scope.is_some() && !self.stamp.is_tile()
    }

    /// Records the access in one cell, and gives the earlier ones there that it races with.
    fn visit(&self, shadow: &mut Shadow, cell: usize) -> [Option<Conflict>; 4] {
        let (address, size) = shadow.bytes_of(cell);
        let conflict = |earlier: Stamp, was_write, is_in_atomics| {
            self.meets(earlier, is_in_atomics).map(|block| Conflict { earlier, block, was_write, address, size })
        };
        let mut write = conflict(shadow.writes.get(cell), true, false);
        let atomic = shadow.atomics.as_mut().and_then(|plane| conflict(plane.get(cell), true, true));
        if !self.deed.writes() {
            // Lanes that all store one value may each read it back.
            write.take_if(|it| it.earlier.is_joint() && !it.earlier.is_pending() && self.is_of_own_warp(it));
            shadow.record_read(
                cell,
                self.stamp,
                self.order.meetings(self.order.size.warp_of(self.stamp.thread()), self.is_shared),
            );
            if self.is_atomic()
                && let Some(seen) = &mut shadow.atomics
            {
                *seen.get_mut(cell) = Stamp::default();
            }
            return [write, atomic, None, None];
        }
        let is_same_value = self.deed == Deed::Write { changes: false };
        if write.is_some_and(|it| is_same_value && it.earlier.is_pending() == self.stamp.is_pending()) {
            *shadow.writes.get_mut(cell) = self.stamp.joint();
            return [None, atomic, None, None];
        }
        *shadow.atomics.as_mut().filter(|_| self.is_atomic()).unwrap_or(&mut shadow.writes).get_mut(cell) = self.stamp;
        let [last, far] =
            [shadow.last_reads.get(cell), shadow.far_reads.get(cell)].map(|read| conflict(read, false, false));
        [write, atomic, last, far]
    }

    fn is_of_own_warp(&self, conflict: &Conflict) -> bool {
        conflict.block == self.order.block
            && self.order.size.warp_of(conflict.earlier.thread()) == self.order.size.warp_of(self.stamp.thread())
    }

    /// The load that this atomic follows and excuses, if its warp has read the cell since the last barrier.
    fn peek_before(&self, shadow: &mut Shadow, cell: usize) -> Option<SiteId> {
        let read = shadow.last_reads.get(cell);
        let warp = self.order.size.warp_of(self.stamp.thread());
        let meetings = self.order.meetings(warp, self.is_shared);
        let is_own = read.time() >= meetings.own.max(meetings.block) && self.order.size.warp_of(read.thread()) == warp;
        let [atomic, load] = [self.stamp, read].map(|stamp| &self.sites[stamp.site() as usize]);
        (self.deed == Deed::Update && is_own && atomic.excuses(load)).then(|| read.site())
    }
}

#[inline(always)]
pub fn is_shared(region: &Region) -> bool {
    region.host.is_null()
}

/// The shadow of a region, ready for an access. None if there is no memory for it.
#[inline(always)]
pub fn shadow_of<'a>(
    shadows: &'a mut FxHashMap<u64, Shadow>,
    cluster: &'a mut ClusterRecord,
    region: &Region,
    size: u64,
) -> Option<&'a mut Shadow> {
    let new = || Shadow::new(region.base..region.base + region.size, size);
    if is_shared(region) {
        let shared = &mut cluster.memory_at(region.base).shadow;
        return if shared.is_some() { shared.as_mut() } else { Some(shared.insert(new()?)) };
    }
    Some(match shadows.entry(region.base) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => place.insert(new()?),
    })
}

impl Sanitizer<'_> {
    /// What no kernel can write counts too, since a copy in another stream can.
    #[inline(always)]
    pub(crate) fn region_of(&self, pointer: Pointer) -> Option<Region> {
        if pointer.window == Window::Shared {
            let size = self.dispatch.shared_bytes;
            let base = in_block(SHARED_START, rank_of(pointer.address));
            return Some(Region { host: std::ptr::null_mut(), base, size, writable: true });
        }
        self.dispatch.memory.region(pointer.address)
    }

    pub(crate) fn check_races(&mut self, site: SiteId, access: &Access, is_tile: bool) -> Outcome {
        let &Access { pointer, size, deed } = access;
        let is_of_block = matches!(deed, Deed::Allocate | Deed::Free);
        // So that a block of an odd size does not make every cell of the heap a byte.
        let size = if is_of_block { size.next_multiple_of(HEAP_GRANULE) } else { size };
        let Some(region) = self.region_of(pointer) else { return Ok(()) };
        let is_shared = pointer.window == Window::Shared;
        let stamp = self.stamp(site, access, is_tile);
        let scope = scope_of(
            self.site(site),
            is_shared,
            !matches!(deed, Deed::Read | Deed::ReadDescriptor | Deed::Write { .. }),
        );
        let needs_proxy_fence =
            deed == Deed::ReadDescriptor || deed == Deed::Read && is_shared && self.site(site).role.uses_proxy();
        let LaunchRecord { timeline, shadows, peeks, proxied, .. } = &mut *self.launch;
        let order = &self.block.order;
        let sites = self.code.sites;
        let since = if is_shared { self.block.cluster.started } else { 1 };
        let launch = self.dispatch.launch;
        let new = NewAccess { stamp, deed, scope, is_shared, since, launch, order, timeline, sites };
        let shadow = shadow_of(shadows, &mut self.block.cluster, &region, size).and_then(|shadow| {
            shadow.prepare(
                pointer.address,
                size,
                !matches!(deed, Deed::Read | Deed::ReadDescriptor | Deed::Await { .. }),
            )?;
            if new.is_atomic() && deed.writes() { shadow.prepare_for_atomics().map(|()| shadow) } else { Some(shadow) }
        });
        let Some(shadow) = shadow else {
            return fault(
                ErrorKind::OutOfMemory,
                pointer.lane,
                "uses a buffer that is too large for the sanitizer to follow",
            );
        };
        let mut cells = shadow.cells(pointer.address, size);
        let unfenced =
            needs_proxy_fence.then(|| cells.find_map(|cell| new.unfenced_write(shadow, cell, proxied))).flatten();
        let invalidated = [&self.block.invalidated, &self.block.warps[self.warp].invalidated];
        let stale = sites[site as usize].cache.filter(|_| deed == Deed::Read && !is_shared).and_then(|cache| {
            shadow.cells(pointer.address, size).find_map(|cell| new.stale_write(shadow, cell, cache, invalidated))
        });
        let mut conflicts = Vec::new();
        let mut visit = |shadow: &mut Shadow, cell| {
            if deed == Deed::Allocate {
                shadow.planes().for_each(|plane| *plane.get_mut(cell) = Stamp::default());
            } else {
                peeks.excused.extend(new.peek_before(shadow, cell));
                conflicts.extend(new.visit(shadow, cell).into_iter().flatten());
            }
        };
        if is_of_block {
            shadow.used_cells(pointer.address, size).into_iter().flatten().for_each(|cell| visit(shadow, cell));
        } else {
            shadow.cells(pointer.address, size).for_each(|cell| visit(shadow, cell));
        }
        conflicts.into_iter().try_for_each(|conflict| self.judge(site, access, conflict))?;
        stale.map_or(Ok(()), |conflict| self.describe_stale_read(access, conflict).raise())?;
        unfenced.map_or(Ok(()), |conflict| self.describe_missing_fence(access, conflict).raise())
    }

    #[cold]
    fn describe_missing_fence(&self, access: &Access, Conflict { earlier, block, address, .. }: Conflict) -> Fault {
        let place = self.dispatch.place(Pointer { address, ..access.pointer });
        let writer = self.dispatch.name_thread(block, earlier.thread());
        let deed = format!("has an asynchronous unit read {place}, with no proxy fence since {writer} wrote there");
        let origin = self.site(earlier.site()).origin;
        let other = Act { block, thread: earlier.thread(), origin, deed: "writes there".into() };
        let help = match access.deed {
            Deed::ReadDescriptor => "publish a tensor map with tensormap.cp_fenceproxy or fence.proxy.tensormap",
            _ => "the unit may not see a plain store: put fence.proxy.async after the store",
        };
        Fault::new(ErrorKind::Race, access.pointer.lane, deed).about(place).with(other).help(help)
    }

    #[cold]
    fn describe_stale_read(&self, access: &Access, Conflict { earlier, block, address, .. }: Conflict) -> Fault {
        let place = self.dispatch.place(Pointer { address, ..access.pointer });
        let writer = self.dispatch.name_thread(block, earlier.thread());
        let deed = format!("reads {place} through a cache that has not been invalidated since {writer} wrote there");
        let other = Act {
            block,
            thread: earlier.thread(),
            origin: self.site(earlier.site()).origin,
            deed: "writes there".into(),
        };
        let help = "an acquire waits for its flag or its barrier, and then invalidates the caches";
        Fault::new(ErrorKind::Race, access.pointer.lane, deed).about(place).with(other).help(help)
    }

    fn stamp(&mut self, site: SiteId, access: &Access, is_tile: bool) -> Stamp {
        let stamp = Stamp::new(self.launch.timeline.now, site, self.thread(access.pointer.lane));
        let is_copied =
            matches!(access.deed, Deed::Read | Deed::Write { .. }) && access.pointer.window == Window::Shared;
        match self.site(site).role {
            Role::Pipelined if is_copied => {
                let issuer = (self.block.order.block, stamp.thread());
                self.block.cluster.pipelines.entry(issuer).or_default().issue(access, stamp.pending())
            }
            role @ (Role::Copy | Role::BulkCopy | Role::AsyncStore | Role::WarpgroupProduct) if is_copied => {
                self.block.copies.issue(role, access, stamp.pending())
            }
            _ if is_tile => stamp.tile(),
            _ => stamp,
        }
    }

    /// Reports a race, or holds it back if it may be a peek.
    fn judge(&mut self, site: SiteId, access: &Access, conflict: Conflict) -> Outcome {
        let [ours, theirs] = [site, conflict.earlier.site()].map(|site| self.site(site));
        let is_plain = |site: &Site| site.role == Role::Ordinary && site.scope.is_none();
        let is_atomic = |site: &Site| matches!(site.role, Role::Atomic | Role::Reduction);
        let peek = match access.deed {
            Deed::Read if is_plain(ours) && is_atomic(theirs) => site,
            _ if is_atomic(ours) && is_plain(theirs) && !conflict.was_write => conflict.earlier.site(),
            _ => return self.describe_race(ours, access, conflict).raise(),
        };
        if !self.launch.peeks.excused.contains(&peek) && !self.launch.peeks.suspected.contains_key(&peek) {
            let fault = self.describe_race(ours, access, conflict);
            let error = self.dispatch.report(self.block.order.block, self.warp, ours.origin, fault);
            let rank = self.launch.peeks.suspected.len();
            self.launch.peeks.suspected.insert(peek, (rank, error));
        }
        Ok(())
    }

    #[cold]
    fn describe_race(&self, ours: &Site, access: &Access, conflict: Conflict) -> Fault {
        let Conflict { earlier, block, was_write, address, size } = conflict;
        let theirs = self.site(earlier.site());
        let place = self.dispatch.place(Pointer { address, ..access.pointer });
        let verb = match theirs.role {
            Role::Atomic | Role::Reduction if was_write => "updates",
            role if was_write && role.is_mbarrier_update() => "updates",
            _ if was_write => "writes",
            _ => "reads",
        };
        let other = self.dispatch.name_thread(block, earlier.thread());
        let work = if matches!(theirs.role, Role::WarpgroupProduct | Role::Pipelined) { "instruction" } else { "copy" };
        let when = match earlier.is_pending() {
            true => format!("before the wait for an asynchronous {work} by {other}, which {verb} them"),
            false => format!("while {other} {verb} them"),
        };
        let deed = format!("{} {size} bytes at {place} {when}", access.deed.verb());
        let other = Act { block, thread: earlier.thread(), origin: theirs.origin, deed: format!("{verb} them here") };
        let help = self.remedy([ours, theirs], conflict, access.pointer);
        Fault::new(ErrorKind::Race, access.pointer.lane, deed).about(place).with(other).help(help)
    }

    fn remedy(&self, sites: [&Site; 2], Conflict { earlier, block, .. }: Conflict, pointer: Pointer) -> &'static str {
        let Pointer { window, lane, .. } = pointer;
        let thread = self.thread(lane);
        let is_read_beside_atomic = sites.iter().any(|site| matches!(site.role, Role::Atomic | Role::Reduction))
            && sites.iter().any(|site| site.scope.is_none() && site.is_load);
        if sites.iter().any(|site| site.role == Role::Late) {
            "the store is still in flight at the barrier: wait for its counter before that"
        } else if earlier.is_pending() && sites[1].role == Role::WarpgroupProduct {
            "a product uses its operands until wgmma.wait_group has waited for its group"
        } else if earlier.is_pending() && sites[1].role == Role::Pipelined {
            "follow it with tcgen05.commit, and wait for that mbarrier"
        } else if earlier.is_pending() {
            "the thread that starts a copy has to wait for it, with wait_group, wait_all or its mbarrier"
        } else if is_read_beside_atomic {
            "others may update it at any time: use the value that the atomic returns, or read it after a barrier"
        } else if block != self.block.order.block && window == Window::Shared {
            "blocks of a cluster do not move in step: put cluster.sync() or an mbarrier between the two"
        } else if block != self.block.order.block && sites.iter().all(|site| site.scope.is_some()) {
            "an atomic of scope .cta is atomic only within its block"
        } else if block != self.block.order.block {
            self.code.advice.between_blocks
        } else if self.size().warp_of(earlier.thread()) == self.size().warp_of(thread) {
            self.code.advice.within_warp
        } else {
            "put a barrier, such as __syncthreads(), between the two"
        }
    }
}
