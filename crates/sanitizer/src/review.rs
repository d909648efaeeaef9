//! The thorough way for accesses: each lane's is checked for bounds and races, and passes on order and taint.

use warpsmith_device::{ErrorKind, Fault, Outcome, Pointer, Window};

use crate::access::{Access, Data, Deed};
use crate::lanes::Mask;
use crate::site::{Cache, Role, Scope, Site, SiteId};
use crate::{BlockRecord, Sanitizer};

impl Sanitizer<'_> {
    /// Some lanes come to a fence, or to an instruction that may have one before its write.
    pub fn fence(&mut self, site: SiteId, mask: Mask) {
        if let Site { releases: true, scope: Some(scope), .. } = *self.site(site) {
            self.block.order.fence(&mut self.launch.timeline, self.warp, mask, scope);
        }
        if self.site(site).is_proxy_fence {
            self.block.order.release(&mut self.launch.timeline, self.warp, mask, &mut self.launch.proxied);
        }
    }

    /// The warp drops what a cache holds, so that loads through it see all that the warp knows of.
    pub fn invalidate(&mut self, cache: Cache) {
        let all = self.size().all();
        let BlockRecord { order, invalidated, warps, .. } = &mut *self.block;
        let clock = if cache == Cache::OfBlock { invalidated } else { &mut warps[self.warp].invalidated };
        order.release(&mut self.launch.timeline, self.warp, all, clock);
    }

    /// Orders all that the warp's lanes have done before all that they will do.
    pub fn keep_step(&mut self) {
        let all = self.size().all();
        self.block.order.meet_in_warp(&mut self.launch.timeline, self.warp, all);
    }

    /// Stores that have been reviewed may land as late as now.
    pub fn review_late(&mut self, site: SiteId, log: &[Access]) -> Outcome {
        self.keep_step();
        log.iter().try_for_each(|access| {
            self.check_races(site, &Access { deed: Deed::Write { changes: false }, ..*access }, false)
        })
    }

    /// Checks and records all that one instruction did to memory. For a load, `bases` is the bitwise or of the
    /// base registers of its lanes, which shows how the struct that it reads from is aligned.
    pub fn review(&mut self, site: SiteId, data: &Data, log: &[Access], bases: u64, mask: Mask) -> Outcome {
        self.fence(site, mask);
        let is_spread = || log.iter().any(|access| access.pointer.address != log[0].pointer.address);
        let is_tile = self.site(site).is_volatile && is_spread();
        for access in log {
            if access.pointer.window == Window::Local {
                if access.deed != Deed::Allocate {
                    self.check_local_bounds(access)?;
                }
                continue;
            }
            self.check_independence(site, access)?;
            self.check_variable_bounds(access)?;
            self.check_races(site, access, is_tile && access.pointer.window == Window::Shared)?;
            if self.is_remote(access.pointer) {
                self.note_visit(site, access.pointer);
            }
            if access.deed != Deed::Allocate {
                self.synchronise(site, access);
            }
            if access.deed.writes() {
                self.own().history.note_store(site, 1 << access.pointer.lane);
            }
        }
        self.block.copies.end_instruction();
        self.track_values(site, data, log, bases, mask);
        // A matrix load hands values between lanes, so it orders them. Nothing waits for a matrix store.
        if self.site(site).role == Role::Matrix && !log.iter().any(|access| access.deed.writes()) {
            self.keep_step();
        }
        Ok(())
    }

    /// Passes on what threads know through a flag or an mbarrier.
    fn synchronise(&mut self, site: SiteId, &Access { pointer, size, deed }: &Access) {
        let Site { role, scope, may_be_flag, .. } = self.site(site);
        let thread = self.thread(pointer.lane);
        let Some(scope) = scope.or(may_be_flag.then_some(Scope::Device)).filter(|_| *role != Role::AsyncStore) else {
            return self.follow_mbarrier(*role, pointer, deed);
        };
        for word in pointer.address / 4..(pointer.address + size).div_ceil(4) {
            if !matches!(deed, Deed::Write { .. }) && *role != Role::Reduction {
                self.block.order.read_flag(thread, word, [&self.block.cluster.flags, &self.launch.flags]);
            }
            if deed.writes() {
                let scope = if pointer.window == Window::Shared { scope.min(Scope::Cluster) } else { scope };
                self.block.order.set_flag(
                    self.warp,
                    word,
                    scope,
                    [&mut self.block.cluster.flags, &mut self.launch.flags],
                );
            }
        }
    }

    /// Variables and blocks of the heap have gaps between them. Those in shared memory are never initialised.
    fn check_variable_bounds(&mut self, &Access { pointer, size, deed }: &Access) -> Outcome {
        let Pointer { window, address, .. } = pointer;
        let is_in_gap = match window {
            Window::Shared => {
                self.block.cluster.memory_at(address).written.missing(address, size) != 0
                    && !self.dispatch.is_in_shared_variable(address, size)
            }
            _ => {
                !matches!(deed, Deed::Allocate | Deed::Free) && self.dispatch.memory.is_in_gap(address..address + size)
            }
        };
        if !is_in_gap {
            return Ok(());
        }
        let place = self.dispatch.place(pointer);
        let deed = format!("{} {size} bytes at {place:#}", deed.verb());
        Fault::new(ErrorKind::Bounds, pointer.lane, deed).about(place).raise()
    }
}
