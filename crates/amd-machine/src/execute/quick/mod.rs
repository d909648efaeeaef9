//! The short way for loads and stores whose lanes are aligned, and all in one region. It turns down anything else,
//! having changed nothing.

// The bytes are reached through pointers, once a whole wave's bounds have been checked.
#![allow(unsafe_code)]

mod regular;
mod scattered;
pub mod together;

use warpsmith_device::racy::Word;
use warpsmith_device::{LOCAL_START, PARAMETER_WINDOW, Region, Runs, SHARED_START, Vectors, Window};

use super::Context;
use super::addresses::Bounds;
use crate::call::keep_apart;
use crate::program::StepId;
use crate::program::memory::{
    Access, Action, Addressing, Offsets, PRIVATE_APERTURE, SHARED_APERTURE, ScalarAccess, ScalarAction,
};
use crate::row::{HALF, Mask, Row, RowId, first_lane, half_of, spread};
use crate::scalars::EXEC;
use crate::watch::Offer;
use crate::wave::Wave;
use regular::Pattern;

static ZEROS: Row = Row::splat(0);
const TRAILS: usize = 64;

/// The host's address that each of some instructions last used, from which its next is guessed.
pub struct Trails(Box<[usize; TRAILS]>);

impl Default for Trails {
    fn default() -> Trails {
        Trails(Box::new([0; TRAILS]))
    }
}

impl Trails {
    #[inline(always)]
    pub fn of(&mut self, step: StepId) -> &mut usize {
        &mut self.0[step % TRAILS]
    }
}

/// Each lane points to the base plus its word of a row.
#[derive(Clone, Copy)]
struct Form {
    window: Window,
    base: u64,
    offsets: Option<RowId>,
    /// Where a buffer's range ends.
    limit: u64,
}

impl Form {
    /// Of global memory or LDS.
    #[inline(always)]
    fn address(self, own_offset: u32, offset: i64) -> u64 {
        let address = self.base.wrapping_add(own_offset.into()).wrapping_add_signed(offset);
        if self.window == Window::Global { address } else { SHARED_START + u64::from(address as u32) }
    }

    /// The only one that could hold such an address.
    #[inline(always)]
    fn region(self, address: u64, context: &mut Context<'_>) -> Option<Region> {
        if self.window == Window::Global { context.launch.region(address) } else { Some(context.lds_region()) }
    }
}

/// What the offsets of the active lanes have in common.
#[derive(Clone, Copy)]
struct Extent {
    least: u32,
    most: u32,
    /// The bits in which any differs from the least.
    varying: u32,
}

/// Where an offset of zero would point, for the kernel and for the host.
#[derive(Clone, Copy)]
struct Anchor {
    address: u64,
    host: *mut u8,
}

#[inline(always)]
pub fn run<const HALVES: usize>(access: &Access, wave: &mut Wave, context: &mut Context<'_>, vectors: Vectors) -> bool {
    if wave.mask::<HALVES>(EXEC) != Mask::MAX >> (64 - HALF * HALVES) {
        return run_scattered(access, wave, context).is_some();
    }
    // One word is by far the commonest, and gets code of its own.
    let outcome = match access.actions[..] {
        [(offset, Action::Load { to, bytes: 4, .. })] => {
            let load = Action::Load { to, bytes: 4, is_signed: false, part: None };
            run_regular::<HALVES>(access, &[(offset, load)], wave, context, vectors)
        }
        [(offset, Action::Store { from, bytes: 4, .. })] => {
            let store = Action::Store { from, bytes: 4, shift: 0 };
            run_regular::<HALVES>(access, &[(offset, store)], wave, context, vectors)
        }
        ref actions => run_regular::<HALVES>(access, actions, wave, context, vectors),
    };
    outcome.is_some() || run_scattered(access, wave, context).is_some()
}

#[inline(always)]
fn run_regular<const HALVES: usize>(
    access: &Access,
    actions: &[(i64, Action)],
    wave: &mut Wave,
    context: &mut Context<'_>,
    vectors: Vectors,
) -> Option<()> {
    let all = Mask::MAX >> (64 - HALF * HALVES);
    let form = form(access.addressing, wave, context, all, HALVES).filter(|form| form.window != Window::Local)?;
    let offsets = form.offsets.map_or(&ZEROS, |row| &wave.rows[row]);
    let pattern = Pattern::<HALVES>::with_stride(offsets, offsets[1].wrapping_sub(offsets[0]), vectors)?;
    let extent = pattern.extent()?;
    let first = locate(&actions[0], form, extent, context)?;
    let second = if let Some(action) = actions.get(1) { locate(action, form, extent, context)? } else { first };
    if context.watcher.is_on() {
        offer(form.window, form.offsets, [first.address, second.address], Some(pattern.runs()), wave, context)?;
    }
    if form.window == Window::Global {
        context.had_effect |= actions[0].1.writes();
        pattern.prefetch(first.host, context.trails.of(wave.next));
    }
    // SAFETY: `locate` has checked every lane's bytes.
    unsafe { pattern.transfer_all(actions, [first.host, second.host], &mut wave.rows, vectors) };
    Some(())
}

#[inline(never)]
pub fn run_scattered(access: &Access, wave: &mut Wave, context: &mut Context<'_>) -> Option<()> {
    context.vectors.run(
        #[inline(always)]
        |vectors| {
            let exec = wave.exec();
            let form = form(access.addressing, wave, context, exec, wave.halves())?;
            let extent = scattered::stage_offsets(form.offsets, wave, exec);
            let actions = &access.actions[..];
            if form.window == Window::Local {
                let [(offset, action)] = actions[..] else { return None };
                let start = (form.base as u32).wrapping_add(extent.least).wrapping_add(offset as u32);
                return (extent.varying == 0).then(|| move_rows(action, start, wave, context))?;
            }
            let first = locate(&actions[0], form, extent, context)?;
            let second = if let Some(action) = actions.get(1) { locate(action, form, extent, context)? } else { first };
            if context.watcher.is_on() {
                offer(form.window, form.offsets, [first.address, second.address], None, wave, context)?;
            }
            context.had_effect |= actions[0].1.writes() && form.window == Window::Global;
            for ((_, action), anchor) in actions.iter().zip([first, second]) {
                // SAFETY: `locate` has checked every active lane's bytes.
                unsafe { scattered::transfer(*action, anchor.host, wave, exec, vectors) };
            }
            Some(())
        },
    )
}

#[inline(always)]
fn form(addressing: Addressing, wave: &Wave, context: &mut Context<'_>, exec: Mask, halves: usize) -> Option<Form> {
    let row_of = |offsets| match offsets {
        Offsets::Zero => Some(None),
        Offsets::Row(row) => Some(Some(row)),
        Offsets::ByLane => None,
    };
    let unlimited = |window, base, offsets| Some(Form { window, base, offsets, limit: u64::MAX });
    if let Addressing::Global(row) = addressing {
        return unlimited(Window::Global, common_high_word(&wave.rows[row + 1], exec, halves)?, Some(row));
    } else if let Addressing::Lds(base, offsets) = addressing {
        return unlimited(Window::Shared, wave.scalars.read(base), row_of(offsets)?);
    }
    keep_apart::<0>();
    if let Addressing::Based(base, offsets) = addressing {
        return unlimited(Window::Global, wave.scalars.read(base), row_of(offsets)?);
    }
    keep_apart::<1>();
    let (window, base, offsets) = match addressing {
        Addressing::Scratch(base, offsets) => (Window::Local, wave.scalars.read(base), row_of(offsets)?),
        Addressing::Flat(row) => match common_high_word(&wave.rows[row + 1], exec, halves)? {
            SHARED_APERTURE => (Window::Shared, 0, Some(row)),
            PRIVATE_APERTURE => (Window::Local, 0, Some(row)),
            high => (Window::Global, high, Some(row)),
        },
        Addressing::Buffer { descriptor, index: None, offset: offsets, scalar_offset } => {
            let descriptor = context.descriptor(wave, descriptor, false);
            let scalar_offset = wave.scalars.read(scalar_offset);
            if let Some(start) = descriptor.scratch_start(scalar_offset as u32, wave.lanes()) {
                return unlimited(Window::Local, start.into(), offsets);
            }
            let is_raw = descriptor.bounds == Bounds::Bytes && descriptor.swizzle.is_none() && !descriptor.adds_lane;
            let base = descriptor.base + scalar_offset;
            return is_raw.then_some(Form { window: Window::Global, base, offsets, limit: descriptor.records });
        }
        _ => return None,
    };
    unlimited(window, base, offsets).filter(|_| window != Window::Local || context.has_flat_scratch(wave))
}

#[inline(always)]
fn common_high_word(highs: &Row, exec: Mask, halves: usize) -> Option<u64> {
    let first = highs[first_lane(exec)];
    let mut differences = 0;
    for half in 0..halves.min(2) {
        for (high, active) in highs.0[half].iter().zip(&spread(half_of(exec, half))) {
            differences |= (high ^ first) & active;
        }
    }
    (differences == 0).then_some(u64::from(first) << 32)
}

/// Only for a load or a store that moves a lane's bytes as they are.
#[inline(always)]
fn plain_bytes(action: &Action) -> Option<u64> {
    let (Action::Load { bytes, part: None, .. } | Action::Store { bytes, .. }) = *action else { return None };
    Some(bytes as u64)
}

/// Only if every lane's bytes are aligned, and in a live region that is writable if they are written.
#[inline(always)]
fn locate((offset, action): &(i64, Action), form: Form, extent: Extent, context: &mut Context<'_>) -> Option<Anchor> {
    let bytes = plain_bytes(action)?;
    let least = u64::from(extent.least);
    let reach = u64::from(extent.most - extent.least) + bytes;
    let address = form.address(extent.least, *offset);
    let region = form.region(address, context)?;
    let is_aligned = (address | u64::from(extent.varying)) & (bytes.min(4) - 1) == 0;
    let is_in_range = least + reach + u64::from(*offset as u32) <= form.limit;
    let host = region.host_address(address, reach)?;
    (is_aligned && is_in_range && (region.writable || !action.writes()))
        .then_some(Anchor { address: address.wrapping_sub(least), host: host.wrapping_sub(least as usize) })
}

/// Only if the watcher has recorded the access, and found nothing wrong with it.
#[inline(never)]
fn offer(
    window: Window,
    offsets: Option<RowId>,
    starts: [u64; 2],
    runs: Option<[Runs; 2]>,
    wave: &Wave,
    context: &mut Context<'_>,
) -> Option<()> {
    let offsets = offsets.map_or(&ZEROS, |row| &wave.rows[row]);
    context.watcher.pass(&Offer { window, starts, offsets, runs }, wave, context.wave).then_some(())
}

/// Whole words of scratch memory, at one offset for all the lanes.
#[inline(always)]
fn move_rows(action: Action, offset: u32, wave: &mut Wave, context: &mut Context<'_>) -> Option<()> {
    let (Action::Load { bytes, part: None, .. } | Action::Store { bytes, .. }) = action else { return None };
    let offset = offset as usize;
    ((offset | bytes).is_multiple_of(4) && (offset + bytes) as u64 <= context.launch.sizes.scratch).then_some(())?;
    if context.watcher.is_on() {
        let start = u64::from(LOCAL_START) + offset as u64;
        offer(Window::Local, None, [start; 2], Some([Runs { starts: [0; 2], stride: 0 }; 2]), wave, context)?;
    }
    wave.reach_scratch(offset + bytes);
    let exec = wave.exec();
    for word in 0..bytes / 4 {
        let slot = &mut wave.scratch[offset / 4 + word];
        match action {
            Action::Load { to, .. } => wave.rows[to + word].take(slot, exec),
            Action::Store { from, .. } => slot.take(&wave.rows[from + word], exec),
            _ => return None,
        }
    }
    Some(())
}

#[inline(always)]
pub fn load_scalars(access: &ScalarAccess, wave: &mut Wave, context: &Context<'_>) -> bool {
    let Some(host) = scalars_at(access, scalar_address(access, wave), context) else { return false };
    // SAFETY: `scalars_at` has checked the bytes.
    unsafe { read_scalars(access, host, wave) };
    true
}

#[inline(always)]
fn scalar_address(access: &ScalarAccess, wave: &Wave) -> u64 {
    let offset = wave.scalars.read(access.scalar_offset).wrapping_add_signed(access.offset);
    wave.scalars.pair(access.base).wrapping_add(offset)
}

/// Only for a load of aligned words from a live region, which the sanitizer need not see.
#[inline(always)]
fn scalars_at(access: &ScalarAccess, address: u64, context: &Context<'_>) -> Option<*mut u8> {
    let is_plain = matches!(access.action, ScalarAction::Load { .. })
        && !access.is_buffer
        && (address | access.bytes as u64).is_multiple_of(4);
    let region = context.launch.region(address)?;
    // Nothing writes a kernel's arguments.
    let is_unwatched = !context.watcher.is_sanitizing() || region.base == PARAMETER_WINDOW;
    region.host_address(address, access.bytes as u64).filter(|_| is_plain && is_unwatched)
}

/// # Safety
/// `host` is from `scalars_at`.
#[inline(always)]
unsafe fn read_scalars(access: &ScalarAccess, host: *mut u8, wave: &mut Wave) {
    // SAFETY: the caller's promise.
    wave.scalars.set_all(access.data, (0..access.bytes / 4).map(|index| unsafe { u32::load(host.add(4 * index)) }));
}
