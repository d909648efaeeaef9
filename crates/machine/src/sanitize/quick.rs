//! The short way for plain loads and stores: all in one region, initialised, and plainly ordered. What it turns down
//! goes through the log, and comes to no harm from having been partly recorded here.

use super::order::Horizon;
use super::races::shadow_of;
use super::shadow::{Cells, Distance, Stamp};
use super::{Data, GridWatch, Sanitizer, SiteId};
use crate::access::{Address, LOCAL_START, Window};
use crate::warp::{LANES, Mask, Slot, Warp, first_lane, lanes_of, mask_where};

impl Sanitizer<'_> {
    /// Records a load or a store that is about to be made, if there is nothing more to say of it.
    #[inline(always)]
    pub fn pass<const WRITES: bool>(&mut self, warp: &Warp, site: SiteId, data: &Data, size: u64, mask: Mask) -> bool {
        let Some(address) = &data.address else { return false };
        let taints = &mut self.own().taints;
        if WRITES && data.registers.iter().flatten().any(|register| taints.lanes(*register) & mask != 0) {
            return false;
        } else if !WRITES {
            data.registers.iter().flatten().for_each(|register| taints.clean(*register, mask));
        }
        match address.of_lane(warp, first_lane(mask)).window {
            Window::Local => self.pass_local::<WRITES>(warp, address, size, mask),
            _ => self.pass_common::<WRITES>(warp, site, address, size, mask).is_some(),
        }
    }

    #[inline(always)]
    fn pass_local<const WRITES: bool>(&mut self, warp: &Warp, address: &Address, size: u64, mask: Mask) -> bool {
        let (lane, base) = (first_lane(mask), address.base);
        let start = address.of_lane(warp, lane).address;
        let is_uniform = mask_where(|other| warp.get(base, other) != warp.get(base, lane)) & mask == 0;
        if !is_uniform || start < LOCAL_START.into() || start + size > warp.get(Slot::STACK, lane) {
            return false;
        }
        if WRITES && !self.block.carried.is_empty() {
            return false;
        }
        let bytes = self.own().local_bytes(start..start + size);
        if WRITES {
            bytes.iter_mut().for_each(|lanes| *lanes |= mask);
        }
        bytes.iter().all(|lanes| lanes & mask == mask)
    }

    #[inline(always)]
    fn pass_common<const WRITES: bool>(
        &mut self,
        warp: &Warp,
        site: SiteId,
        address: &Address,
        size: u64,
        mask: Mask,
    ) -> Option<()> {
        let (first, job) = (address.of_lane(warp, first_lane(mask)), self.job);
        let is_shared = first.window == Window::Shared;
        let shift = first.address.wrapping_sub(warp.get(address.base, first.lane));
        let addresses: [u64; LANES] = std::array::from_fn(|lane| warp.get(address.base, lane).wrapping_add(shift));
        let region = self.writable_region(first)?;
        let last = region.size.checked_sub(size)?;
        let is_stray = |at: u64| (at.wrapping_sub(region.base) > last) | (at & (size - 1) != 0);
        if mask_where(|lane| is_stray(addresses[lane])) & mask != 0 {
            return None;
        }
        let GridWatch { timeline, shadows, written, .. } = &mut *self.grid;
        if let Some(written) = if is_shared { Some(&mut self.block.written) } else { written.get_mut(&region.base) } {
            for at in lanes_of(mask).map(|lane| addresses[lane]) {
                if written.missing(at, size) != 0 {
                    let is_inside = !is_shared || job.is_in_shared_variable(at, size);
                    (WRITES && is_inside && self.block.carried.is_empty()).then(|| written.set(at..at + size, true))?;
                }
            }
        }
        let shadow = shadow_of(shadows, &mut self.block.shadow, &region, size)?;
        shadow.refine(0, size, false)?;
        let (horizon, cells) = (self.block.order.horizon(self.warp, is_shared), shadow.cells());
        let stamp = |lane| Stamp::new(timeline.now, site, self.warp * LANES + lane);
        if WRITES {
            self.block.warps[self.warp].places.note_store(site, mask);
        }
        record::<WRITES>(cells, horizon, &addresses, size, mask, stamp).then_some(())
    }
}

#[inline(always)]
fn record<const WRITES: bool>(
    mut cells: Cells<'_>,
    horizon: Horizon,
    addresses: &[u64; LANES],
    size: u64,
    mask: Mask,
    stamp: impl Fn(usize) -> Stamp,
) -> bool {
    // What two lanes may read, the whole warp may, and two of its lanes stand for all.
    let repeats = mask_where(|lane| addresses[lane] == addresses[lane.saturating_sub(1)]) & mask << 1;
    for lane in lanes_of(if WRITES { mask } else { mask & !(repeats & repeats << 1) }) {
        let stamp = stamp(lane);
        let is_ordered = |earlier: &Stamp| earlier.distance(horizon, stamp.thread()) == Distance::Ordered;
        for cell in cells.of(addresses[lane], size) {
            if !is_ordered(&cells.writes[cell]) || !cells.atomics.get(cell).is_none_or(is_ordered) {
                return false;
            } else if !WRITES {
                cells.record_read(cell, stamp, horizon);
            } else if is_ordered(&cells.last_reads[cell]) && is_ordered(&cells.far_reads[cell]) {
                cells.writes[cell] = stamp;
            } else {
                return false;
            }
        }
    }
    true
}
