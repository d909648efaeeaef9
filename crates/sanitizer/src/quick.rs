//! The short way for plain loads and stores: all in one region, initialised, and plainly ordered. What it turns down
//! goes through the log, and comes to no harm from having been partly recorded here.

use warpsmith_device::{LOCAL_START, Pointer, Region, Runs, Window, Written};

use crate::Sanitizer;
use crate::access::Data;
use crate::lanes::{Mask, lanes_of};
use crate::races::{is_shared, shadow_of};
use crate::shadow::{Shadow, WarpAccess};
use crate::site::SiteId;
use crate::stamp::Stamp;

/// The longest run that is tested as a whole for being initialised.
const MAX_TESTED_RUN: u64 = 1024;

/// A plain load or store that some lanes are about to make. They all lie in one pair of [`Runs`], so a machine with
/// wider warps offers each pair by itself.
#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    pub site: SiteId,
    pub data: &'a Data,
    pub size: u64,
    pub mask: Mask,
    /// Of the first lane.
    pub first: Pointer,
    /// Where that lane's local memory ends, if it points there.
    pub stack_end: u64,
    /// In the window of `first`. If the addresses have no pattern, these fit nowhere.
    pub runs: Runs,
}

impl Sanitizer<'_> {
    /// Records a transfer whose lanes use the addresses that `at` gives. False if it has to go through
    /// [`review`](Self::review) instead.
    #[inline(always)]
    pub fn pass<const WRITES: bool>(&mut self, transfer: Transfer<'_>, at: impl Fn(usize) -> u64) -> bool {
        let Transfer { site, data, size, mask, first, stack_end, runs } = transfer;
        let taints = &mut self.own().taints;
        if WRITES && data.registers.iter().flatten().any(|register| taints.lanes(*register) & mask != 0) {
            return false;
        } else if !WRITES {
            data.registers.iter().flatten().for_each(|register| taints.clean(*register, mask));
        }
        if first.window == Window::Local {
            let is_uniform = runs == Runs { starts: [first.address; 2], stride: 0 };
            let is_inside = first.address >= LOCAL_START.into() && first.address + size <= stack_end;
            return is_uniform && is_inside && self.pass_local::<WRITES>(first.address, size, mask);
        }
        if self.is_remote(first)
            || self.dispatch.memory.has_parts(first.address) && self.reaches_gap(runs, size, mask, &at)
        {
            return false;
        }
        let Some(region) = self.region_of(first) else { return false };
        let stamp = Stamp::new(self.launch.timeline.now, site, self.thread(0));
        let meetings = self.block.order.meetings(self.warp, first.window == Window::Shared);
        let access = WarpAccess { stamp, meetings, size, mask };
        if WRITES {
            self.own().history.note_store(site, mask);
        }
        match runs.fit(size, region.base, region.size) {
            true => self.pass_runs::<WRITES>(&region, access, runs),
            false => self.pass_lanes::<WRITES>(&region, access, &at),
        }
        .is_some()
    }

    #[inline(never)]
    fn reaches_gap(&self, runs: Runs, size: u64, mask: Mask, at: &impl Fn(usize) -> u64) -> bool {
        let is_uniform = runs.stride == 0 && runs.starts[0] == runs.starts[1];
        let mut addresses = lanes_of(mask).take(if is_uniform { 1 } else { usize::MAX }).map(at);
        addresses.any(|address| self.dispatch.memory.is_in_gap(address..address.saturating_add(size)))
    }

    #[inline(always)]
    fn pass_local<const WRITES: bool>(&mut self, start: u64, size: u64, mask: Mask) -> bool {
        if WRITES && !self.block.carried.is_empty() {
            return false;
        }
        if self.own().local_bytes(start..start + size).iter().all(|lanes| lanes & mask == mask) {
            return true;
        }
        let initialises = WRITES && self.is_usable_local(start..start + size, mask);
        if initialises {
            self.mark_local(start..start + size, mask, true);
        }
        initialises
    }

    #[inline(always)]
    fn pass_runs<const WRITES: bool>(&mut self, region: &Region, access: WarpAccess, runs: Runs) -> Option<()> {
        if let Some(share) = self.launch.share.as_mut().filter(|_| !is_shared(region)) {
            share.pass::<WRITES>(region, access, Some(runs), &|lane| runs.address(lane))?;
        }
        let length = runs.length(access.size);
        let [first, second] = runs.starts.map(|start| start..start + length);
        if let Some(written) = self.written_mut(region)
            && !(length <= MAX_TESTED_RUN && written.has_all(first) && written.has_all(second))
        {
            self.initialise::<WRITES>(region, access, &|lane| runs.address(lane))?;
        }
        self.shadow_for::<WRITES>(region, access.size)?.record_runs::<WRITES>(access, runs).then_some(())
    }

    #[inline(never)]
    fn pass_lanes<const WRITES: bool>(
        &mut self,
        region: &Region,
        access: WarpAccess,
        at: &impl Fn(usize) -> u64,
    ) -> Option<()> {
        let fits = |at: u64| region.host_address(at, access.size).is_some() && at & (access.size - 1) == 0;
        lanes_of(access.mask).map(at).all(fits).then_some(())?;
        if let Some(share) = self.launch.share.as_mut().filter(|_| !is_shared(region)) {
            share.pass::<WRITES>(region, access, None, at)?;
        }
        self.initialise::<WRITES>(region, access, at)?;
        self.shadow_for::<WRITES>(region, access.size)?.record_lanes::<WRITES>(access, at).then_some(())
    }

    #[inline(always)]
    fn shadow_for<const WRITES: bool>(&mut self, region: &Region, size: u64) -> Option<&mut Shadow> {
        let shadow = shadow_of(&mut self.launch.shadows, &mut self.block.cluster, region, size)?;
        shadow.prepare(0, size, WRITES).map(|()| shadow)
    }

    /// None if a load finds uninitialised bytes, or a store might hit a gap or replace a tainted value.
    #[inline(never)]
    fn initialise<const WRITES: bool>(
        &mut self,
        region: &Region,
        access: WarpAccess,
        at: &impl Fn(usize) -> u64,
    ) -> Option<()> {
        let dispatch = self.dispatch;
        let size = access.size;
        let is_plain = WRITES && self.block.carried.is_empty();
        let Some(written) = self.written_mut(region) else { return Some(()) };
        for at in lanes_of(access.mask).map(at) {
            if written.missing(at, size) != 0 {
                let is_inside = !is_shared(region) || dispatch.is_in_shared_variable(at, size);
                (is_plain && is_inside).then(|| written.set(at..at + size, true))?;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn written_mut(&mut self, region: &Region) -> Option<&mut Written> {
        if is_shared(region) {
            Some(&mut self.block.cluster.memory_at(region.base).written)
        } else {
            self.launch.written.get_mut(&region.base)
        }
    }
}
