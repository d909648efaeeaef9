//! The short way for plain loads and stores: all in one region, initialised, and plainly ordered. What it turns down
//! goes through the log, and comes to no harm from having been partly recorded here.

use warpsmith_device::{LOCAL_START, Region, SHARED_START, Window, Written};

use super::races::shadow_of;
use super::shadow::{Shadow, Sweep};
use super::stamp::Stamp;
use super::{Data, Sanitizer, SiteId};
use crate::access::Address;
use crate::transfer::shape::Runs;
use crate::warp::{LANES, Mask, Slot, Warp, first_lane, lanes_of};

/// The longest run that is tested as a whole for being initialised.
const MAX_TESTED_RUN: u64 = 1024;

/// A load or a store that is about to be made.
pub struct Transfer {
    pub site: SiteId,
    pub data: Data,
    pub address: Address,
    pub size: u64,
}

impl Sanitizer<'_> {
    /// Records it, if there is nothing more to say of it.
    #[inline(always)]
    pub fn pass<const WRITES: bool>(&mut self, warp: &Warp, transfer: &Transfer, runs: Runs, mask: Mask) -> bool {
        let Transfer { data, address, size, .. } = transfer;
        let taints = &mut self.own().taints;
        if WRITES && data.registers.iter().flatten().any(|register| taints.lanes(*register) & mask != 0) {
            return false;
        } else if !WRITES {
            data.registers.iter().flatten().for_each(|register| taints.clean(*register, mask));
        }
        let first = address.of_lane(warp, first_lane(mask));
        // A generic address becomes one of its own space.
        let shift = first.address.wrapping_sub(warp.get(address.base, first.lane));
        let runs = runs.moved(shift.wrapping_sub(address.offset as u64));
        if first.window == Window::Local {
            let is_uniform = runs == Runs { starts: [first.address; 2], stride: 0 };
            return is_uniform && self.pass_local::<WRITES>(warp, first.address, *size, mask);
        }
        let at = |lane| warp.get(address.base, lane).wrapping_add(shift);
        if self.job.dispatch.memory.has_parts(first.address) && self.reaches_gap(runs, *size, mask, &at) {
            return false;
        }
        let Some(region) = self.writable_region(first) else {
            return self.job.dispatch.memory.region(first.address).is_some_and(|it| runs.fit(*size, it.base, it.size));
        };
        let stamp = Stamp::new(self.grid.timeline.now, transfer.site, self.warp * LANES);
        let horizon = self.block.order.horizon(self.warp, first.window == Window::Shared);
        let sweep = Sweep { stamp, horizon, size: *size, mask };
        if WRITES {
            self.own().places.note_store(transfer.site, mask);
        }
        match runs.fit(*size, region.base, region.size) {
            true => self.pass_runs::<WRITES>(&region, sweep, runs),
            false => self.pass_lanes::<WRITES>(&region, sweep, &at),
        }
        .is_some()
    }

    #[inline(never)]
    fn reaches_gap(&self, runs: Runs, size: u64, mask: Mask, at: &impl Fn(usize) -> u64) -> bool {
        let is_uniform = runs.stride == 0 && runs.starts[0] == runs.starts[1];
        let mut addresses = lanes_of(mask).take(if is_uniform { 1 } else { LANES }).map(at);
        addresses.any(|address| self.job.dispatch.memory.is_in_gap(address..address.saturating_add(size)))
    }

    #[inline(always)]
    fn pass_local<const WRITES: bool>(&mut self, warp: &Warp, start: u64, size: u64, mask: Mask) -> bool {
        if start < LOCAL_START.into() || start + size > warp.get(Slot::STACK, first_lane(mask)) {
            return false;
        }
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
    fn pass_runs<const WRITES: bool>(&mut self, region: &Region, sweep: Sweep, runs: Runs) -> Option<()> {
        let length = runs.length(sweep.size);
        let is_known = self.written_mut(region).is_none_or(|written| {
            length <= MAX_TESTED_RUN && runs.starts.iter().all(|start| written.has_all(*start..start + length))
        });
        if !is_known {
            self.initialise::<WRITES>(region, sweep, &|lane| runs.address(lane))?;
        }
        self.shadow_for::<WRITES>(region, sweep.size)?.record_runs::<WRITES>(sweep, runs).then_some(())
    }

    #[inline(never)]
    fn pass_lanes<const WRITES: bool>(
        &mut self,
        region: &Region,
        sweep: Sweep,
        at: &impl Fn(usize) -> u64,
    ) -> Option<()> {
        let fits = |at: u64| region.host_address(at, sweep.size).is_some() && at & (sweep.size - 1) == 0;
        lanes_of(sweep.mask).map(at).all(fits).then_some(())?;
        self.initialise::<WRITES>(region, sweep, at)?;
        self.shadow_for::<WRITES>(region, sweep.size)?.record_lanes::<WRITES>(sweep, at).then_some(())
    }

    #[inline(always)]
    fn shadow_for<const WRITES: bool>(&mut self, region: &Region, size: u64) -> Option<&mut Shadow> {
        let shadow = shadow_of(&mut self.grid.shadows, &mut self.block.shadow, region, size)?;
        shadow.prepare(0, size, WRITES).map(|()| shadow)
    }

    /// None if a load finds bytes that are not initialised, or a store more than plainly initialises them.
    #[inline(never)]
    fn initialise<const WRITES: bool>(
        &mut self,
        region: &Region,
        sweep: Sweep,
        at: &impl Fn(usize) -> u64,
    ) -> Option<()> {
        let (job, size, is_plain) = (self.job, sweep.size, WRITES && self.block.carried.is_empty());
        let Some(written) = self.written_mut(region) else { return Some(()) };
        for at in lanes_of(sweep.mask).map(at) {
            if written.missing(at, size) != 0 {
                let is_inside = region.base != SHARED_START || job.dispatch.is_in_shared_variable(at, size);
                (is_plain && is_inside).then(|| written.set(at..at + size, true))?;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn written_mut(&mut self, region: &Region) -> Option<&mut Written> {
        if region.base == SHARED_START {
            Some(&mut self.block.written)
        } else {
            self.grid.written.get_mut(&region.base)
        }
    }
}
