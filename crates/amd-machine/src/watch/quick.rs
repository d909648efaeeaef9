//! Offers a plain load or store to the sanitizer's short way, which needs no log.

use warpsmith_device::{LOCAL_START, Pointer, Runs, Window};
use warpsmith_sanitizer::{Access, Deed, Sanitizer, Transfer};

use super::Watcher;
use crate::program::Op;
use crate::row::{HALF, Mask, Row, first_lane, lanes_of};
use crate::wave::Wave;

/// They fit in no region.
const NO_PATTERN: Runs = Runs { starts: [0; 2], stride: 1 << 40 };

/// The running instruction's access, which has been found to lie in one region.
pub struct Offer<'a> {
    pub window: Window,
    /// For each action, the address to which each lane adds its offset.
    pub starts: [u64; 2],
    pub offsets: &'a Row,
    /// The offsets of each half, if they have a pattern.
    pub runs: Option<[Runs; 2]>,
}

impl Watcher<'_> {
    /// False if the access has to be logged and reviewed instead.
    pub fn pass(&mut self, offer: &Offer<'_>, wave: &Wave, index: usize) -> bool {
        let &Offer { window, offsets, .. } = offer;
        let Op::Memory(access) = &self.launch.program.steps[wave.next].op else { return false };
        if !self.is_watched(offer.starts[0].wrapping_add(offsets[first_lane(wave.exec())].into())) {
            return true;
        }
        let writes = access.actions[0].1.writes();
        let Some(state) = &mut self.state else { return !writes || window != Window::Global };
        let watched = &state.plan.steps[wave.next];
        let site = &state.plan.sites[watched.site as usize];
        let size = access.actions[0].1.bytes() as u64;
        let is_private = window == Window::Local;
        let may_be_stale = state.waves[index].may_be_stale && window == Window::Global && !writes;
        if !is_private && (site.scope.is_some() || site.may_be_flag || may_be_stale || !size.is_power_of_two()) {
            return false;
        }
        let exec = wave.exec();
        let stack_end = u64::from(LOCAL_START) + self.launch.sizes.scratch;
        for (data, start) in watched.data.iter().zip(offer.starts) {
            let pointer = |lane: usize| Pointer { window, address: start.wrapping_add(offsets[lane].into()), lane };
            let mut sanitizer = state.sanitizer(self.launch, index);
            for half in 0..wave.halves() {
                let mask = exec & Mask::from(u32::MAX) << (half * HALF);
                let runs = offer.runs.map_or(NO_PATTERN, |runs| runs[half].moved(start));
                let transfer = Transfer {
                    site: watched.site,
                    data,
                    size,
                    mask,
                    first: pointer(first_lane(mask)),
                    stack_end,
                    runs,
                };
                let at = |lane| pointer(lane).address;
                let pass = |sanitizer: &mut Sanitizer<'_>| match writes {
                    true => sanitizer.pass::<true>(transfer, at),
                    false => sanitizer.pass::<false>(transfer, at),
                };
                // The lanes are always in step, but loops are recorded far more briefly if that is said only at need.
                if mask != 0 && !pass(&mut sanitizer) {
                    sanitizer.keep_step();
                    // That would hide a race between the two halves of one store.
                    if writes && half > 0 || !pass(&mut sanitizer) {
                        return false;
                    }
                }
            }
            if writes && !is_private {
                let log = lanes_of(exec).map(|lane| Access {
                    pointer: pointer(lane),
                    size,
                    deed: Deed::Write { changes: true },
                });
                state.note_writes(log, window == Window::Global, wave.flights.ticket(&access.issue), wave, index);
            }
        }
        true
    }
}
