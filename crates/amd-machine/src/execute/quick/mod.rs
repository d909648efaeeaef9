//! The short way for loads and stores whose lanes are aligned, and all in one region. It turns down anything else,
//! having changed nothing.

// The bytes are reached through pointers, once a whole wave's bounds have been checked.
#![allow(unsafe_code)]

mod regular;
mod scattered;

use warpsmith_device::racy::Word;
use warpsmith_device::{LOCAL_START, PARAMETER_WINDOW, Runs, SHARED_START, Vectors, Window, are_runs};

use super::Context;
use super::addresses::Bounds;
use crate::call::keep_apart;
use crate::program::memory::{
    Access, Action, Addressing, Offsets, PRIVATE_APERTURE, SHARED_APERTURE, ScalarAccess, ScalarAction,
};
use crate::row::{HALF, Mask, Row, RowId, first_lane};
use crate::scalars::EXEC;
use crate::watch::Offer;
use crate::wave::Wave;
use regular::Pattern;

static ZEROS: Row = Row::splat(0);

/// Each lane points to the base plus its word of a row.
#[derive(Clone, Copy)]
struct Form {
    window: Window,
    base: u64,
    offsets: Option<RowId>,
    /// Where a buffer's range ends.
    limit: u64,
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
    let form = form(access, wave, context, all, HALVES, vectors).filter(|form| form.window != Window::Local)?;
    let pattern = Pattern::<HALVES>::of(form.offsets.map_or(&ZEROS, |row| &wave.rows[row]), vectors)?;
    let extent = pattern.extent()?;
    let first = locate(&actions[0], form, extent, context)?;
    let second = if let Some(action) = actions.get(1) { locate(action, form, extent, context)? } else { first };
    if context.watcher.is_on() {
        offer(form.window, form.offsets, [first.address, second.address], Some(pattern.runs()), wave, context)?;
    }
    if form.window == Window::Global {
        context.had_effect |= actions[0].1.writes();
        pattern.prefetch(first.host, &mut context.trails[wave.next % super::TRAILS]);
    }
    // SAFETY: `locate` has checked every lane's bytes.
    unsafe {
        pattern.transfer(actions[0].1, first.host, &mut wave.rows, vectors);
        if let Some((_, action)) = actions.get(1) {
            pattern.transfer(*action, second.host, &mut wave.rows, vectors);
        }
    }
    Some(())
}

#[inline(never)]
fn run_scattered(access: &Access, wave: &mut Wave, context: &mut Context<'_>) -> Option<()> {
    context.vectors.run(
        #[inline(always)]
        |vectors| {
            let exec = wave.exec();
            let form = form(access, wave, context, exec, wave.halves(), vectors)?;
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
fn form(
    access: &Access,
    wave: &Wave,
    context: &mut Context<'_>,
    exec: Mask,
    halves: usize,
    vectors: Vectors,
) -> Option<Form> {
    let row_of = |offsets| match offsets {
        Offsets::Zero => Some(None),
        Offsets::Row(row) => Some(Some(row)),
        Offsets::ByLane => None,
    };
    let unlimited = |window, base, offsets| Some(Form { window, base, offsets, limit: u64::MAX });
    if let Addressing::Global(row) = access.addressing {
        return unlimited(Window::Global, common_high_word(&wave.rows[row + 1], exec, halves, vectors)?, Some(row));
    } else if let Addressing::Lds(base, offsets) = access.addressing {
        return unlimited(Window::Shared, wave.scalars.read(base), row_of(offsets)?);
    }
    keep_apart::<0>();
    if let Addressing::Based(base, offsets) = access.addressing {
        return unlimited(Window::Global, wave.scalars.read(base), row_of(offsets)?);
    }
    keep_apart::<1>();
    let (window, base, offsets) = match access.addressing {
        Addressing::Scratch(base, offsets) => (Window::Local, wave.scalars.read(base), row_of(offsets)?),
        Addressing::Flat(row) => match common_high_word(&wave.rows[row + 1], exec, halves, vectors)? {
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
fn common_high_word(highs: &Row, exec: Mask, halves: usize, vectors: Vectors) -> Option<u64> {
    let first = highs[first_lane(exec)];
    let is_common = are_runs(vectors, highs.lanes().as_chunks().0, &[first; 4][..2 * halves], 0)
        || exec.count_ones() < (HALF * halves) as u32 && {
            let mut highs = *highs;
            highs.take(&Row::splat(first), !exec);
            are_runs(vectors, highs.lanes().as_chunks().0, &[first; 4], 0)
        };
    is_common.then_some(u64::from(first) << 32)
}

/// Only if every lane's bytes are aligned, and in a live region that is writable if they are written.
#[inline(always)]
fn locate((offset, action): &(i64, Action), form: Form, extent: Extent, context: &mut Context<'_>) -> Option<Anchor> {
    let (Action::Load { bytes, part: None, .. } | Action::Store { bytes, .. }) = *action else { return None };
    let bytes = bytes as u64;
    let least = u64::from(extent.least);
    let reach = u64::from(extent.most - extent.least) + bytes;
    let address = form.base.wrapping_add(least).wrapping_add_signed(*offset);
    let (region, address) = match form.window {
        Window::Global => (context.launch.region(address)?, address),
        _ => (context.lds_region(), SHARED_START + u64::from(address as u32)),
    };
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
    let address = wave
        .scalars
        .pair(access.base)
        .wrapping_add(wave.scalars.read(access.scalar_offset))
        .wrapping_add_signed(access.offset);
    let is_plain = matches!(access.action, ScalarAction::Load { .. })
        && !access.is_buffer
        && (address | access.bytes as u64).is_multiple_of(4);
    let Some(region) = context.launch.region(address) else { return false };
    // Nothing writes a kernel's arguments.
    let is_unwatched = !context.watcher.is_sanitizing() || region.base == PARAMETER_WINDOW;
    let Some(host) = region.host_address(address, access.bytes as u64).filter(|_| is_plain && is_unwatched) else {
        return false;
    };
    // SAFETY: the words are aligned, and in a live region.
    wave.scalars.set_all(access.data, (0..access.bytes / 4).map(|index| unsafe { u32::load(host.add(4 * index)) }));
    true
}
