//! The short way for words: each half of a full warp uses one run of consecutive addresses, or a single address.
//! That covers nearly all tuned code, in blocks of 16 by 16 too. Anything else goes the general way.

use crate::access::{Address, Context, Pointer, Window};
use crate::lanes::{Step, vectorised};
use crate::warp::{ALL, LANES, Row, Slot, Target, Warp};

const RUN: usize = LANES / 2;
type Run = [u32; RUN];

/// Where each half's words start, all checked, and whether they are consecutive.
#[inline(always)]
fn find<const SHARED: bool>(
    warp: &Warp,
    context: &mut Context<'_>,
    address: &Address,
    writing: bool,
) -> Option<([*mut u8; 2], bool)> {
    let low = &warp.row(address.base).0;
    let (high, upper) =
        if SHARED { (low, 0) } else { (&warp.row(address.base.word(1)).0, warp.get(address.base.word(1), 0)) };
    let stride = low[1].wrapping_sub(low[0]) & 4;
    let stride_mask = (stride >> 2).wrapping_neg();
    let mut strays = 0;
    for lane in 0..RUN {
        let step = (4 * lane as u32) & stride_mask;
        strays |= low[lane].wrapping_sub(step) ^ low[0] | low[RUN + lane].wrapping_sub(step) ^ low[RUN];
        strays |= if SHARED { 0 } else { high[lane] ^ upper as u32 | high[RUN + lane] ^ upper as u32 };
    }
    let size = u64::from(stride) * (RUN as u64 - 1) + 4;
    let starts = [low[0], low[RUN]].map(|low| (upper << 32 | u64::from(low)).wrapping_add_signed(address.offset));
    let wraps = !SHARED && low[0].max(low[RUN]) > u32::MAX - 4 * RUN as u32;
    if strays != 0 || wraps || (starts[0] | starts[1]) % 4 != 0 {
        return None;
    }
    let region = match SHARED {
        true => context.region(Pointer { window: Window::Shared, address: 0, lane: 0 })?,
        false => *context.job.memory.allocation(starts[0]).filter(|region| region.writable || !writing)?,
    };
    context.had_effect |= writing && !SHARED;
    Some(([region.host_address(starts[0], size)?, region.host_address(starts[1], size)?], stride != 0))
}

/// The next warp or block is likely to go on where this one stops, but long after the CPU has lost track of that.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn prefetch_ahead(starts: [*mut u8; 2]) {
    #[cfg(target_arch = "x86_64")]
    for start in starts {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: a prefetch is a hint, whatever its address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(start.wrapping_add(256).cast()) };
    }
}

pub fn load(address: Address, target: Target, general: Step) -> Step {
    match address.window {
        Window::Shared => load_from::<true>(address, target, general),
        Window::Global | Window::Generic if address.base.bits == 64 => load_from::<false>(address, target, general),
        _ => general,
    }
}

fn load_from<const SHARED: bool>(address: Address, target: Target, general: Step) -> Step {
    vectorised(
        #[inline(always)]
        move |warp, context, mask| {
            let found = if mask == ALL { find::<SHARED>(warp, context, &address, false) } else { None };
            let Some((starts, is_consecutive)) = found else { return general(warp, context, mask) };
            let (first, second) = warp.row_mut(target.slot).0.split_at_mut(RUN);
            // SAFETY: a run was checked at each start if it is consecutive, and otherwise a word.
            unsafe {
                if is_consecutive {
                    first.copy_from_slice(&starts[0].cast::<Run>().read_unaligned());
                    second.copy_from_slice(&starts[1].cast::<Run>().read_unaligned());
                } else {
                    first.fill(starts[0].cast::<u32>().read_unaligned());
                    second.fill(starts[1].cast::<u32>().read_unaligned());
                }
            }
            if !SHARED {
                prefetch_ahead(starts);
            }
            Ok(())
        },
    )
}

pub fn store(address: Address, source: Slot, general: Step) -> Step {
    match address.window {
        Window::Shared => store_to::<true>(address, source, general),
        Window::Global | Window::Generic if address.base.bits == 64 => store_to::<false>(address, source, general),
        _ => general,
    }
}

fn store_to<const SHARED: bool>(address: Address, source: Slot, general: Step) -> Step {
    vectorised(
        #[inline(always)]
        move |warp, context, mask| {
            let found = if mask == ALL { find::<SHARED>(warp, context, &address, true) } else { None };
            let Some((starts, true)) = found else { return general(warp, context, mask) };
            let Row(words) = warp.row(source);
            for (start, run) in starts.into_iter().zip(words.as_chunks::<RUN>().0) {
                // SAFETY: a run was checked for writing at each start.
                unsafe { start.cast::<Run>().write_unaligned(*run) };
            }
            if !SHARED {
                prefetch_ahead(starts);
            }
            Ok(())
        },
    )
}
