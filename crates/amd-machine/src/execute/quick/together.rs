//! The short way for waves in lockstep. Each function gives a bit for each wave that it has turned down.

use warpsmith_device::racy;
use warpsmith_device::{RUN, Vectors, Window, are_runs};

use super::regular::Pattern;
use super::{ZEROS, common_high_word, form, plain_bytes, read_scalars, scalar_address, scalars_at};
use crate::execute::Context;
use crate::program::memory::{Access, Action, Addressing, ScalarAccess};
use crate::row::{HALF, Mask, RowId, first_lane};
use crate::scalars::{EXEC, ScalarSource};
use crate::wave::Wave;

/// What one wave has found out about an access. The next ones mostly add other offsets to the same base.
#[derive(Clone, Copy)]
struct Lead {
    base: Base,
    offsets: Option<RowId>,
    stride: u32,
    /// For each action, where an offset of zero would point.
    anchors: [*mut u8; 2],
    /// A run's bytes may be used if its start is at most `room` above `least`, by a distance that has none of the
    /// `misaligning` bits.
    least: u32,
    room: u32,
    misaligning: u32,
    /// From the bytes of this access to those that its next use will probably want.
    ahead: usize,
}

/// What tells that a wave has the same base.
#[derive(Clone, Copy)]
enum Base {
    /// Every lane has this high word in this row.
    High(RowId, u32),
    Scalar(ScalarSource, u64),
    /// Nothing does.
    Descriptor,
}

/// `trail` is the host's address that the instruction last used.
#[inline(always)]
pub fn run<const HALVES: usize>(
    access: &Access,
    waves: &mut [&mut Wave],
    contexts: &mut [&mut Context<'_>],
    trail: &mut usize,
    vectors: Vectors,
) -> Mask {
    let mut turned_down = 0;
    let mut ahead = None;
    let mut next = 0;
    while let Some(leader) = waves.get(next) {
        let block = leader.block_in_batch;
        let Some((mut lead, window, first)) = Lead::of::<HALVES>(access, leader, contexts[block]) else {
            turned_down |= 1 << next;
            next += 1;
            continue;
        };
        let rest = &mut waves[next..];
        let count = match (lead.base, window) {
            (Base::Descriptor, _) => 1,
            (_, Window::Global) => rest.len(),
            _ => rest.iter().take_while(|wave| wave.block_in_batch == block).count(),
        };
        if window == Window::Global {
            lead.ahead = *ahead.get_or_insert_with(|| first.wrapping_sub(std::mem::replace(trail, first)));
        }
        let followers = lead.follow::<HALVES>(&access.actions, &mut rest[..count], vectors);
        turned_down |= Mask::from(followers == 0) << next;
        next += followers.max(1);
    }
    turned_down
}

impl Lead {
    /// With the window, and the host's address for the first lane.
    #[inline(always)]
    fn of<const HALVES: usize>(
        access: &Access,
        wave: &Wave,
        context: &mut Context<'_>,
    ) -> Option<(Lead, Window, usize)> {
        let exec = wave.mask::<HALVES>(EXEC);
        // The first of two neighbours in one run.
        let lane = Some(exec & exec >> 1 & 0x7fff_7fff_7fff_7fff).filter(|pairs| *pairs != 0).map(first_lane)?;
        let form = form(access.addressing, wave, context, exec, HALVES).filter(|it| it.window != Window::Local)?;
        let offsets = form.offsets.map_or(&ZEROS, |row| &wave.rows[row]);
        let own = offsets[lane];
        let stride = offsets[lane + 1].wrapping_sub(own);
        let span = u64::from(stride) * (RUN as u64 - 1);
        let mut anchors = [std::ptr::null_mut(); 2];
        let mut least = 0;
        let mut most = u64::from(u32::MAX).checked_sub(span)?;
        let mut misaligning = 0;
        for ((offset, action), anchor) in access.actions.iter().zip(&mut anchors) {
            let bytes = plain_bytes(action)?;
            let address = form.address(own, *offset);
            let region = form.region(address, context).filter(|region| region.writable || !action.writes())?;
            *anchor = region.host_address(address, bytes)?.wrapping_sub(own as usize);
            least = least.max(u64::from(own).saturating_sub(address - region.base));
            let in_region = (u64::from(own) + (region.addresses().end - address)).checked_sub(span + bytes)?;
            let in_range = form.limit.checked_sub(span + bytes + u64::from(*offset as u32))?;
            most = most.min(in_region).min(in_range);
            misaligning |= bytes.min(4) - 1;
            ((address | u64::from(stride)) & misaligning == 0).then_some(())?;
        }
        // The least start has to be as well aligned as the lane's own offset.
        let least = least + ((u64::from(own) - least) & misaligning);
        let base = match access.addressing {
            Addressing::Global(row) | Addressing::Flat(row) => Base::High(row + 1, wave.rows[row + 1][lane]),
            Addressing::Based(base, _) | Addressing::Lds(base, _) => Base::Scalar(base, form.base),
            _ => Base::Descriptor,
        };
        let lead = Lead {
            base,
            offsets: form.offsets,
            stride,
            anchors,
            least: least as u32,
            room: most.checked_sub(least)? as u32,
            misaligning: misaligning as u32,
            ahead: 0,
        };
        Some((lead, form.window, anchors[0].addr().wrapping_add(own as usize)))
    }

    /// Makes the access for the waves that are like the leader, and gives how many there are before any other.
    #[inline(never)]
    fn follow<const HALVES: usize>(
        &self,
        actions: &[(i64, Action)],
        waves: &mut [&mut Wave],
        vectors: Vectors,
    ) -> usize {
        macro_rules! with {
            ($base:expr, $row:expr, $stride:expr, $actions:expr) => {
                vectors.run(
                    #[inline(always)]
                    |vectors| {
                        let known = Lead { base: $base, offsets: $row, stride: $stride, ..*self };
                        for (count, wave) in waves.iter_mut().enumerate() {
                            let outcome = match wave.mask::<HALVES>(EXEC) == Mask::MAX >> (64 - HALF * HALVES) {
                                true => known.transfer::<HALVES>($actions, wave, vectors),
                                false => self.transfer_some::<HALVES>(actions, wave, vectors),
                            };
                            if outcome.is_none() {
                                return count;
                            }
                        }
                        waves.len()
                    },
                )
            };
        }
        let load = |to, bytes| (0, Action::Load { to, bytes, is_signed: false, part: None });
        let store = |from| (0, Action::Store { from, bytes: 4, shift: 0 });
        // The commonest forms get loops of their own, in which most of this is constant.
        match (self.base, self.offsets, self.stride, actions) {
            (Base::High(highs, high), Some(row), 4, &[(_, Action::Load { to, bytes: 4, .. })]) => {
                with!(Base::High(highs, high), Some(row), 4, &[load(to, 4)])
            }
            (Base::High(highs, high), Some(row), 4, &[(_, Action::Store { from, bytes: 4, .. })]) => {
                with!(Base::High(highs, high), Some(row), 4, &[store(from)])
            }
            (Base::Scalar(source, base), Some(row), 0, &[(_, Action::Load { to, bytes: 16, .. })]) => {
                with!(Base::Scalar(source, base), Some(row), 0, &[load(to, 16)])
            }
            (
                Base::Scalar(source, base),
                Some(row),
                4,
                &[(_, Action::Load { to, bytes: 4, .. }), (_, Action::Load { to: other, bytes: 4, .. })],
            ) => with!(Base::Scalar(source, base), Some(row), 4, &[load(to, 4), load(other, 4)]),
            _ => with!(self.base, self.offsets, self.stride, actions),
        }
    }

    /// For a wave with all its lanes.
    #[inline(always)]
    fn transfer<const HALVES: usize>(self, actions: &[(i64, Action)], wave: &mut Wave, vectors: Vectors) -> Option<()> {
        let rows = &mut wave.rows[..];
        let has_base = match self.base {
            Base::High(row, high) => are_runs(vectors, rows[row].lanes().as_chunks().0, &[high; 4][..2 * HALVES], 0),
            Base::Scalar(source, base) => wave.scalars.read(source) == base,
            Base::Descriptor => true,
        };
        has_base.then_some(())?;
        let pattern =
            Pattern::<HALVES>::with_stride(self.offsets.map_or(&ZEROS, |row| &rows[row]), self.stride, vectors)?;
        self.admit(&pattern)?;
        // SAFETY: each run starts where the leader has found room for one, at the same base.
        unsafe { pattern.transfer_all(actions, self.anchors, rows, vectors) };
        Some(())
    }

    #[inline(never)]
    fn transfer_some<const HALVES: usize>(
        &self,
        actions: &[(i64, Action)],
        wave: &mut Wave,
        vectors: Vectors,
    ) -> Option<()> {
        let exec = wave.mask::<HALVES>(EXEC);
        if exec == 0 {
            return Some(());
        }
        vectors.run(
            #[inline(always)]
            |vectors| {
                let rows = &mut wave.rows[..];
                let has_base = match self.base {
                    Base::High(row, high) => common_high_word(&rows[row], exec, HALVES) == Some(u64::from(high) << 32),
                    Base::Scalar(source, base) => wave.scalars.read(source) == base,
                    Base::Descriptor => true,
                };
                has_base.then_some(())?;
                let pattern =
                    Pattern::<HALVES>::of_some(self.offsets.map_or(&ZEROS, |row| &rows[row]), exec, self.stride)?;
                self.admit(&pattern)?;
                for ((_, action), anchor) in actions.iter().zip(self.anchors) {
                    // SAFETY: as in `transfer`.
                    unsafe { pattern.transfer_some(*action, anchor, rows, exec, vectors) };
                }
                Some(())
            },
        )
    }

    /// Only if there is room for each run.
    #[inline(always)]
    fn admit<const HALVES: usize>(&self, pattern: &Pattern<HALVES>) -> Option<()> {
        for start in pattern.starts.as_flattened() {
            let distance = start.wrapping_sub(self.least);
            (distance <= self.room && distance & self.misaligning == 0).then_some(())?;
            racy::prefetch(self.anchors[0].wrapping_add(self.ahead).wrapping_add(*start as usize));
        }
        Some(())
    }
}

/// The waves mostly read the same bytes, which are then checked once.
#[inline(always)]
pub fn load_scalars(access: &ScalarAccess, waves: &mut [&mut Wave], context: &Context<'_>) -> Mask {
    let mut turned_down = 0;
    let mut last = None;
    for (member, wave) in waves.iter_mut().enumerate() {
        let address = scalar_address(access, wave);
        if last.is_none_or(|(known, _)| known != address) {
            last = scalars_at(access, address, context).map(|host| (address, host));
        }
        match last {
            // SAFETY: `scalars_at` has checked the bytes.
            Some((_, host)) => unsafe { read_scalars(access, host, wave) },
            None => turned_down |= 1 << member,
        }
    }
    turned_down
}
