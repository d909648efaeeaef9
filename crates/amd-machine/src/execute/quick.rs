//! The short way for loads and stores whose lanes are aligned, and all in one region. It turns down anything else,
//! having changed nothing.

// The bytes are reached through pointers, once a whole wave's bounds have been checked.
#![allow(unsafe_code)]

use warpsmith_device::racy::{self, CHUNK, Word};
use warpsmith_device::{Region, SHARED_START, Vectors};

use super::Context;
use super::addresses::Bounds;
use super::memory::extended;
use crate::program::memory::{
    Access, Action, Addressing, Offsets, PRIVATE_APERTURE, SHARED_APERTURE, ScalarAccess, ScalarAction,
};
use crate::row::{HALF, Mask, Row, RowId, STAGED, blend, first_lane, half_of, lanes_of, spread};
use crate::wave::Wave;

/// Where the offsets are kept, since a load may replace the register that they came from.
const OFFSETS: RowId = STAGED[0];

enum Base {
    Global(u64),
    Lds(u32),
    Scratch(u32),
}

/// What the offsets of the active lanes have in common.
struct Extent {
    least: u32,
    most: u32,
    /// The bits in which any differs from the least.
    varying: u32,
}

#[inline(always)]
pub fn run(access: &Access, wave: &mut Wave, context: &mut Context<'_>, vectors: Vectors) -> bool {
    try_run(access, wave, context, vectors).is_some()
}

#[inline(always)]
fn try_run(access: &Access, wave: &mut Wave, context: &mut Context<'_>, vectors: Vectors) -> Option<()> {
    let (first_offset, action) = access.actions[0];
    let bytes = match action {
        Action::Load { bytes, part: None, .. } | Action::Store { bytes, .. } => bytes,
        _ => return None,
    };
    let exec = wave.exec();
    let (base, row, limit) = base_and_offsets(access, wave, context, exec)?;
    let extent = stage_offsets(row, wave, exec);
    let reach = u64::from(extent.most - extent.least) + bytes as u64;
    (u64::from(extent.least) + reach + first_offset as u64 % (1 << 32) <= limit).then_some(())?;
    let mut hosts = [std::ptr::null_mut(); 2];
    for (host, (offset, action)) in hosts.iter_mut().zip(&access.actions) {
        let narrow = |base: u32| base.wrapping_add(extent.least).wrapping_add(*offset as u32);
        let (region, address): (Region, u64) = match base {
            Base::Global(base) => {
                let address = base.wrapping_add(extent.least.into()).wrapping_add_signed(*offset);
                (context.launch.region(address)?, address)
            }
            Base::Lds(base) => (context.lds_region(), SHARED_START + u64::from(narrow(base))),
            Base::Scratch(base) => {
                return (extent.varying == 0).then(|| move_rows(*action, narrow(base), wave, context))?;
            }
        };
        let is_aligned = (address | u64::from(extent.varying)) & (bytes.min(4) as u64 - 1) == 0;
        *host = region.host_address(address, reach).filter(|_| is_aligned && (region.writable || !action.writes()))?;
    }
    context.had_effect |= action.writes() && matches!(base, Base::Global(_));
    for (host, (_, action)) in hosts.into_iter().zip(&access.actions) {
        let start = host.wrapping_sub(extent.least as usize);
        // SAFETY: every active lane's bytes are aligned, and in a live region that is writable if they are written.
        unsafe { transfer(*action, start, wave, exec, vectors) };
    }
    Some(())
}

/// Each lane points to the base plus its word of the row, and stays in range up to the limit.
#[inline(always)]
fn base_and_offsets(
    access: &Access,
    wave: &Wave,
    context: &mut Context<'_>,
    exec: Mask,
) -> Option<(Base, Option<RowId>, u64)> {
    let row_of = |offsets| match offsets {
        Offsets::Zero => Some(None),
        Offsets::Row(row) => Some(Some(row)),
        Offsets::ByLane => None,
    };
    let (base, row) = match access.addressing {
        Addressing::Based(base, offsets) => (Base::Global(wave.scalar(base)), row_of(offsets)?),
        Addressing::Lds(base, offsets) => (Base::Lds(wave.scalar(base) as u32), row_of(offsets)?),
        Addressing::Scratch(base, offsets) => (Base::Scratch(wave.scalar(base) as u32), row_of(offsets)?),
        Addressing::Global(row) => (Base::Global(common_high_word(row, wave, exec)?), Some(row)),
        Addressing::Flat(row) => match common_high_word(row, wave, exec)? {
            SHARED_APERTURE => (Base::Lds(0), Some(row)),
            PRIVATE_APERTURE => (Base::Scratch(0), Some(row)),
            high => (Base::Global(high), Some(row)),
        },
        Addressing::Buffer { descriptor, index: None, offset, scalar_offset } => {
            let descriptor = context.descriptor(wave, descriptor, false);
            let scalar_offset = wave.scalar(scalar_offset);
            if let Some(start) = descriptor.scratch_start(scalar_offset as u32, wave.lanes()) {
                return Some((Base::Scratch(start), offset, u64::MAX));
            }
            let is_raw = descriptor.bounds == Bounds::Bytes && descriptor.swizzle.is_none() && !descriptor.adds_lane;
            return is_raw.then_some((Base::Global(descriptor.base + scalar_offset), offset, descriptor.records));
        }
        Addressing::Buffer { .. } => return None,
    };
    (!matches!(base, Base::Scratch(_)) || context.check_flat_scratch(wave).is_ok()).then_some((base, row, u64::MAX))
}

#[inline(always)]
fn common_high_word(row: RowId, wave: &Wave, exec: Mask) -> Option<u64> {
    let highs = &wave.rows[row + 1];
    let first = highs[first_lane(exec)];
    let mut differences = 0;
    for half in 0..wave.halves() {
        let active = spread(half_of(exec, half));
        for lane in 0..HALF {
            differences |= (highs.0[half][lane] ^ first) & active[lane];
        }
    }
    (differences == 0).then_some(u64::from(first) << 32)
}

/// A lane that is not active gets the offset of the first that is.
#[inline(always)]
fn stage_offsets(row: Option<RowId>, wave: &mut Wave, exec: Mask) -> Extent {
    let halves = wave.halves();
    let Some(row) = row else {
        wave.rows[OFFSETS].fill(0, halves);
        return Extent { least: 0, most: 0, varying: 0 };
    };
    let first = wave.rows[row][first_lane(exec)];
    let mut extent = Extent { least: first, most: first, varying: 0 };
    for half in 0..halves {
        let mut offsets = wave.rows[row].0[half];
        if exec != wave.all {
            blend(&mut offsets, &[first; HALF], !half_of(exec, half));
        }
        for offset in offsets {
            extent.least = extent.least.min(offset);
            extent.most = extent.most.max(offset);
            extent.varying |= offset ^ first;
        }
        wave.rows[OFFSETS].0[half] = offsets;
    }
    extent
}

/// Whole words of scratch memory, at one offset for all the lanes.
#[inline(always)]
fn move_rows(action: Action, offset: u32, wave: &mut Wave, context: &Context<'_>) -> Option<()> {
    let (bytes, offset) = (action.bytes(), offset as usize);
    ((offset | bytes) % 4 == 0 && (offset + bytes) as u64 <= context.launch.sizes.scratch).then_some(())?;
    wave.reach_scratch(offset + bytes);
    let exec = wave.exec();
    for word in 0..bytes / 4 {
        let slot = &mut wave.scratch[offset / 4 + word];
        let (to, from): (&mut Row, &Row) = match action {
            Action::Load { to, .. } => (&mut wave.rows[to + word], slot),
            Action::Store { from, .. } => (slot, &wave.rows[from + word]),
            _ => return None,
        };
        (0..2).for_each(|half| blend(&mut to.0[half], &from.0[half], half_of(exec, half)));
    }
    Some(())
}

#[inline(always)]
fn is_run(offsets: &[u32; CHUNK], stride: u32) -> bool {
    (0..CHUNK).fold(0, |differences, lane| differences | offsets[lane] ^ offsets[0].wrapping_add(stride * lane as u32))
        == 0
}

/// # Safety
/// `start` plus the staged offset of each lane is aligned, and starts bytes that may be used as the action does.
#[inline(always)]
unsafe fn transfer(action: Action, start: *mut u8, wave: &mut Wave, exec: Mask, vectors: Vectors) {
    let at = |offset: u32| start.wrapping_add(offset as usize);
    for chunk in 0..wave.lanes() / CHUNK {
        let active = (exec >> (chunk * CHUNK)) as u8;
        if active == 0 {
            continue;
        }
        let offsets = wave.rows[OFFSETS].lanes().as_chunks::<CHUNK>().0[chunk];
        // SAFETY: the caller's promise. A lane that is not active has the offset of one that is, and only loads.
        unsafe {
            match action {
                Action::Load { to, bytes, is_signed, .. } => {
                    for word in 0..bytes.div_ceil(4) {
                        let at = |offset| at(offset).wrapping_add(4 * word);
                        let mut values = match bytes {
                            1 => offsets.map(|offset| u8::load(at(offset)).into()),
                            2 => offsets.map(|offset| u16::load(at(offset)).into()),
                            _ if is_run(&offsets, 4) => racy::load_chunk::<u32>(vectors, at(offsets[0])),
                            _ if is_run(&offsets, 0) => racy::load_repeated(vectors, at(offsets[0])),
                            _ => offsets.map(|offset| u32::load(at(offset))),
                        };
                        if is_signed {
                            values = values.map(|value| extended(value, bytes));
                        }
                        let old = &mut wave.rows[to + word].lanes_mut().as_chunks_mut::<CHUNK>().0[chunk];
                        if active == u8::MAX {
                            *old = values;
                        } else {
                            lanes_of(active.into()).for_each(|lane| old[lane % CHUNK] = values[lane % CHUNK]);
                        }
                    }
                }
                Action::Store { from, bytes: 4, .. } if active == u8::MAX && is_run(&offsets, 4) => {
                    racy::store_chunk(vectors, at(offsets[0]), wave.rows[from].lanes().as_chunks().0[chunk]);
                }
                Action::Store { from, bytes, shift } => {
                    for lane in lanes_of(active.into()) {
                        let to = at(offsets[lane % CHUNK]);
                        let value = |word: usize| wave.rows[from + word][chunk * CHUNK + lane];
                        match bytes {
                            1 => ((value(0) >> shift) as u8).store(to),
                            2 => ((value(0) >> shift) as u16).store(to),
                            _ => (0..bytes / 4).for_each(|word| value(word).store(to.add(4 * word))),
                        }
                    }
                }
                _ => {}
            }
        }
    }
}

#[inline(always)]
pub fn load_scalars(access: &ScalarAccess, wave: &mut Wave, context: &Context<'_>) -> bool {
    let address =
        wave.pair(access.base).wrapping_add(wave.scalar(access.scalar_offset)).wrapping_add_signed(access.offset);
    let is_plain = matches!(access.action, ScalarAction::Load { .. })
        && !access.is_buffer
        && (address | access.bytes as u64) % 4 == 0;
    let host = context.launch.region(address).and_then(|region| region.host_address(address, access.bytes as u64));
    let Some(host) = host.filter(|_| is_plain) else { return false };
    for (index, word) in wave.scalars[access.data.into()..][..access.bytes / 4].iter_mut().enumerate() {
        // SAFETY: the words are aligned, and in a live region.
        *word = unsafe { u32::load(host.add(4 * index)) };
    }
    true
}
