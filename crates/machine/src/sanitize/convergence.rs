//! Checks that the right threads come to a barrier, a shuffle, a vote or the like.

use rustc_hash::FxHashMap;
use warpsmith_device::{Act, ErrorKind, Fault, Outcome};

use super::clock::Clock;
use super::{Role, Sanitizer, SiteId};
use crate::program::{BlockId, Exit, Program};
use crate::warp::{ALL, LANES, Mask, Row, Slot, Warp, first_lane, has, lanes_of, mask_where};

const SAME_BARRIER: &str = "every thread of the block has to reach the same __syncthreads(), the same number of times";

/// Where each lane of a warp has been.
#[derive(Default)]
pub struct Places {
    /// The barrier or the meeting that it came to last.
    waits: Row,
    /// Its last store to shared or global memory.
    stores: Row,
}

impl Places {
    #[inline(always)]
    pub fn note_store(&mut self, site: SiteId, mask: Mask) {
        self.stores.blend(&Row::splat(site), mask);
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
    fn is_after(&mut self, program: &Program, store: SiteId, wait: SiteId) -> bool {
        *self.0.entry((store, wait)).or_insert_with(|| {
            let [store, wait] = [store, wait].map(|site| program.sites[site as usize].origin.span);
            let blocks = || (0..).zip(&program.blocks);
            let store =
                blocks().find(|(_, block)| block.origins[..block.steps.len()].iter().any(|it| it.span == store));
            let waits = |exit: &Exit| matches!(exit, Exit::Barrier { .. } | Exit::Meet { .. });
            let wait = blocks().find(|(_, block)| waits(&block.exit) && block.origins[block.steps.len()].span == wait);
            let (Some((store, _)), Some((wait, _))) = (store, wait) else { return false };
            store != wait && reaches(program, wait, store) && !reaches(program, store, wait)
        })
    }
}

fn reaches(program: &Program, from: BlockId, to: BlockId) -> bool {
    let (mut seen, mut stack) = (vec![false; program.blocks.len()], vec![from]);
    while let Some(block) = stack.pop() {
        if !std::mem::replace(&mut seen[block as usize], true) {
            stack.extend(program.blocks[block as usize].exit.successors());
        }
    }
    seen[to as usize]
}

impl Sanitizer<'_> {
    /// Some lanes come to a barrier or a meeting.
    pub fn approach(&mut self, site: SiteId, mask: Mask) {
        self.own().places.waits.blend(&Row::splat(site), mask);
    }

    /// Each lane has to name itself, and agree with the lanes that it names and that came with it.
    pub fn check_members(&self, warp: &Warp, members: Slot, mask: Mask) -> Outcome {
        let (members, mut rest) = (warp.row(members), mask);
        while rest != 0 {
            let (named, namers) = members.leading_group(rest);
            let (lane, other) = (first_lane(namers & !named), first_lane(named & mask & !namers));
            if namers & !named != 0 {
                let deed = format!("is lane {lane}, and is not in its own mask, {named:#010x}");
                return Fault::new(ErrorKind::Mask, lane, deed).raise();
            } else if named & mask & !namers != 0 {
                let deed = format!("has the mask {named:#010x}, but lane {other} of it has {:#010x}", members.0[other]);
                return Fault::new(ErrorKind::Mask, first_lane(namers), deed).raise();
            }
            rest &= !namers;
        }
        Ok(())
    }

    /// The lanes of `present` have met. They named `members`, of which the others have exited.
    pub fn meet(&mut self, members: Mask, present: Mask, live: Mask) -> Outcome {
        let (waits, lane) = (self.own().places.waits, first_lane(present));
        let (site, together) = waits.leading_group(present);
        let (ours, is_matrix) = (self.site(site), self.site(site).role == Role::Matrix);
        let fault = |deed: String| Fault::new(ErrorKind::Mask, lane, deed).at(ours.origin);
        let mut others = lanes_of(present & !together);
        if let Some(other) = others.find(|other| is_matrix || self.site(waits.0[*other]).opcode != ours.opcode) {
            let deed = format!("waits for lane {other} of its mask, which comes to another instruction");
            return fault(deed).with(self.act(self.thread(other), waits.0[other], "waits here")).raise();
        }
        if is_matrix && present != ALL {
            return fault(format!(
                "needs its whole warp for `{}`, but only the lanes {present:#010x} come",
                ours.opcode
            ))
            .raise();
        }
        if let Some(detour) = self.find_detour(self.warp, members & !live, site) {
            let deed = format!("has the mask {members:#010x}, but lane {} goes round it", detour.thread % LANES);
            return fault(deed).with(detour).help("name only the lanes that come, as __ballot_sync finds them").raise();
        }
        self.block.order.meet_in_warp(&mut self.grid.timeline, self.warp, if present == live { ALL } else { present });
        Ok(())
    }

    /// All the lanes of the warp that have not exited are at a barrier, which may be one for the whole block.
    pub fn arrive(&mut self, id: usize, live: Mask, waits: bool, is_whole: bool) -> Outcome {
        let (places, lane) = (self.own().places.waits, first_lane(live));
        let (site, together) = places.leading_group(live);
        let other = first_lane(live & !together);
        if together != live {
            self.check_alignment(site, lane, (self.thread(other), places.0[other]))?;
        }
        if !waits {
            self.block.order.release(&mut self.grid.timeline, self.warp, ALL, &mut self.block.barriers[id].clock);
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
        let name = self.job.dispatch.name_thread(self.block.order.block, other);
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
                self.job.dispatch.name_thread(detour.block, detour.thread)
            );
            return Fault::new(ErrorKind::Barrier, thread % LANES, deed)
                .by_warp(thread / LANES)
                .at(self.site(site).origin)
                .with(detour)
                .help(SAME_BARRIER)
                .raise();
        }
        let is_gone = |warp| exited.contains(&(warp, ALL));
        if arrived == waiting && (0..self.block.warps.len()).all(|warp| has(waiting, warp) || is_gone(warp)) {
            self.block.order.meet_in_block(&mut self.grid.timeline);
            self.block.shadow.iter_mut().for_each(|shadow| shadow.pass_barrier(self.block.copies.are_used()));
        } else {
            self.block.order.meet_at_barrier(&mut self.grid.timeline, arrived, waiting, clock);
        }
        Ok(())
    }

    fn find_detour(&mut self, warp: usize, exited: Mask, wait: SiteId) -> Option<Act> {
        let stores = self.block.warps[warp].places.stores;
        let mut rest = if exited == 0 { 0 } else { exited & mask_where(|lane| stores.0[lane] != 0) };
        while rest != 0 {
            let (store, lanes) = stores.leading_group(rest);
            if self.grid.detours.is_after(self.job.program, store, wait) {
                return Some(self.act(warp * LANES + first_lane(lanes), store, "has gone on to here"));
            }
            rest &= !lanes;
        }
        None
    }

    fn act(&self, thread: usize, site: SiteId, deed: &str) -> Act {
        Act { block: self.block.order.block, thread, origin: self.site(site).origin, deed: deed.into() }
    }
}
