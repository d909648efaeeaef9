//! Checks that the right threads come to a barrier, a shuffle, a vote or the like.

use rustc_hash::FxHashMap;
use warpsmith_device::{Act, ErrorKind, Fault, Outcome, fault};

use crate::Sanitizer;
use crate::clock::Clock;
use crate::code::Code;
use crate::lanes::{Mask, first_lane, has, lanes_of};
use crate::site::{Role, SiteId};

const SAME_BARRIER: &str = "every thread of the block has to reach the same __syncthreads(), the same number of times";

/// An instruction for each lane of a warp, kept as the few sets of lanes that share one.
#[derive(Default)]
struct SiteOfLanes(Vec<(SiteId, Mask)>);

impl SiteOfLanes {
    #[inline(always)]
    fn set(&mut self, site: SiteId, mask: Mask) {
        if let [only] = &mut self.0[..]
            && only.1 & !mask == 0
        {
            *only = (site, mask);
        } else {
            self.regroup(site, mask);
        }
    }

    fn regroup(&mut self, site: SiteId, mut mask: Mask) {
        mask |= self.0.iter().find(|(other, _)| *other == site).map_or(0, |(_, lanes)| *lanes);
        self.0.retain_mut(|(_, lanes)| {
            *lanes &= !mask;
            *lanes != 0
        });
        self.0.push((site, mask));
    }

    /// The lanes that have any.
    fn lanes(&self) -> Mask {
        self.0.iter().fold(0, |all, (_, lanes)| all | lanes)
    }

    fn of_lane(&self, lane: usize) -> SiteId {
        self.leading_group(1 << lane).0
    }

    /// That of the first lane of `mask`, and which of its lanes share that.
    fn leading_group(&self, mask: Mask) -> (SiteId, Mask) {
        let found = self.0.iter().find(|(_, lanes)| has(*lanes, first_lane(mask)));
        let (site, lanes) = found.copied().unwrap_or_else(|| (0, !self.lanes()));
        (site, lanes & mask)
    }
}

/// Where each lane of a warp has been.
#[derive(Default)]
pub struct History {
    /// The barrier or the meeting that it came to last.
    waits: SiteOfLanes,
    /// Its last store to shared or global memory.
    stores: SiteOfLanes,
}

impl History {
    pub fn clear(&mut self) {
        self.waits.0.clear();
        self.stores.0.clear();
    }

    #[inline(always)]
    pub fn note_store(&mut self, site: SiteId, mask: Mask) {
        self.stores.set(site, mask);
    }
}

/// A barrier that has not opened yet.
#[derive(Default)]
pub struct Barrier {
    /// The first thread to wait there, and its instruction.
    first: Option<(usize, SiteId)>,
    /// What the warps knew that arrived and went on.
    clock: Clock,
}

/// Tells a thread that went round a barrier from one that returned early, which is no fault: it went on to store
/// something in code that comes only after the barrier.
#[derive(Default)]
pub struct Detours(FxHashMap<(SiteId, SiteId), bool>);

impl Detours {
    fn is_after(&mut self, code: &Code<'_>, store: SiteId, wait: SiteId) -> bool {
        let origin = |site: SiteId| code.sites[site as usize].origin;
        *self.0.entry((store, wait)).or_insert_with(|| code.control_flow.comes_only_after(origin(store), origin(wait)))
    }
}

impl Sanitizer<'_> {
    /// Some lanes come to a barrier or a meeting.
    pub fn approach(&mut self, site: SiteId, mask: Mask) {
        self.own().history.waits.set(site, mask);
    }

    /// Of the lanes in `mask` that come to a meeting together, the `namers` name the lanes `named` as its members.
    /// Each has to name itself, and agree with the others. `members` gives what any lane names.
    pub fn check_members(&self, named: Mask, namers: Mask, mask: Mask, members: impl Fn(usize) -> Mask) -> Outcome {
        let show = |mask| self.size().show(mask);
        if namers & !named != 0 {
            let lane = first_lane(namers & !named);
            return fault(
                ErrorKind::Mask,
                lane,
                format!("is lane {lane}, and is not in its own mask, {}", show(named)),
            );
        }
        if named & mask & !namers != 0 {
            let other = first_lane(named & mask & !namers);
            let deed = format!("has the mask {}, but lane {other} of it has {}", show(named), show(members(other)));
            return fault(ErrorKind::Mask, first_lane(namers), deed);
        }
        Ok(())
    }

    /// The lanes of `present` have met. They named `members`, of which the others have exited.
    pub fn meet(&mut self, members: Mask, present: Mask, live: Mask) -> Outcome {
        let size = self.size();
        let waits = &self.block.warps[self.warp].history.waits;
        let (site, together) = waits.leading_group(present);
        let ours = self.site(site);
        let is_matrix = ours.role.needs_whole_warp();
        let fault = |deed: String| Fault::new(ErrorKind::Mask, first_lane(present), deed).at(ours.origin);
        let mut others = lanes_of(present & !together);
        if let Some(other) = others.find(|other| is_matrix || self.site(waits.of_lane(*other)).opcode != ours.opcode) {
            let deed = format!("waits for lane {other} of its mask, which comes to another instruction");
            return fault(deed).with(self.act(self.thread(other), waits.of_lane(other), "waits here")).raise();
        }
        if is_matrix && present != size.all() {
            let deed =
                format!("needs its whole warp for `{}`, but only the lanes {} come", ours.opcode, size.show(present));
            return fault(deed).raise();
        }
        if let Some(detour) = self.find_detour(self.warp, members & !live, site) {
            let deed =
                format!("has the mask {}, but lane {} goes round it", size.show(members), size.lane_of(detour.thread));
            return fault(deed).with(detour).help("name only the lanes that come, as __ballot_sync finds them").raise();
        }
        self.block.order.meet_in_warp(
            &mut self.launch.timeline,
            self.warp,
            if present == live { size.all() } else { present },
        );
        Ok(())
    }

    /// All the lanes of the warp that have not exited are at a barrier, which may be one for the whole block.
    pub fn arrive(&mut self, id: usize, live: Mask, waits: bool, is_whole: bool) -> Outcome {
        let sites = &self.block.warps[self.warp].history.waits;
        let lane = first_lane(live);
        let (site, together) = sites.leading_group(live);
        if together != live {
            let other = first_lane(live & !together);
            self.check_alignment(site, lane, (self.thread(other), sites.of_lane(other)))?;
        }
        if !waits {
            let all = self.size().all();
            self.block.order.release(&mut self.launch.timeline, self.warp, all, &mut self.block.barriers[id].clock);
            return Ok(());
        }
        let thread = self.thread(lane);
        let first = *self.block.barriers[id].first.get_or_insert((thread, site));
        if is_whole && first.1 != site { self.check_alignment(site, lane, first) } else { Ok(()) }
    }

    fn check_alignment(&self, site: SiteId, lane: usize, (other, theirs): (usize, SiteId)) -> Outcome {
        if [site, theirs].iter().all(|site| self.site(*site).role != Role::AlignedBarrier) {
            return Ok(());
        }
        let name = self.dispatch.name_thread(self.block.order.block, other);
        Fault::new(ErrorKind::Barrier, lane, format!("waits at one barrier instruction while {name} waits at another"))
            .at(self.site(site).origin)
            .with(self.act(other, theirs, "waits here"))
            .help(SAME_BARRIER)
            .raise()
    }

    /// A barrier opens, for the warps that have arrived, of which some wait. `exited` has, for each warp that the barrier
    /// is for, the lanes that are gone.
    pub fn open(&mut self, id: usize, [arrived, waiting]: [Mask; 2], exited: &[(usize, Mask)]) -> Outcome {
        let Barrier { first, clock } = std::mem::take(&mut self.block.barriers[id]);
        if let Some((thread, site)) = first
            && let Some(detour) = exited.iter().find_map(|(warp, lanes)| self.find_detour(*warp, *lanes, site))
        {
            let deed = format!(
                "waits at a barrier that {} goes round",
                self.dispatch.name_thread(detour.block, detour.thread)
            );
            return Fault::new(ErrorKind::Barrier, self.size().lane_of(thread), deed)
                .by_warp(self.size().warp_of(thread))
                .at(self.site(site).origin)
                .with(detour)
                .help(SAME_BARRIER)
                .raise();
        }
        let is_gone = |warp| exited.contains(&(warp, self.size().all()));
        if arrived == waiting && (0..self.block.warps.len()).all(|warp| has(waiting, warp) || is_gone(warp)) {
            self.block.order.meet_in_block(&mut self.launch.timeline);
            let has_copies = self.block.copies.are_used() || !self.block.cluster.pipelines.is_empty();
            if let [only] = &mut self.block.cluster.memories[..] {
                only.shadow.iter_mut().for_each(|shadow| shadow.pass_barrier(has_copies));
            }
        } else {
            self.block.order.meet_at_barrier(&mut self.launch.timeline, arrived, waiting, clock);
        }
        Ok(())
    }

    fn find_detour(&mut self, warp: usize, exited: Mask, wait: SiteId) -> Option<Act> {
        let stores = &self.block.warps[warp].history.stores;
        let mut rest = exited & stores.lanes();
        while rest != 0 {
            let (store, lanes) = stores.leading_group(rest);
            if self.launch.detours.is_after(self.code, store, wait) {
                return Some(self.act(self.size().thread(warp, first_lane(lanes)), store, "has gone on to here"));
            }
            rest &= !lanes;
        }
        None
    }

    fn act(&self, thread: usize, site: SiteId, deed: &str) -> Act {
        Act { block: self.block.order.block, thread, origin: self.site(site).origin, deed: deed.into() }
    }
}
