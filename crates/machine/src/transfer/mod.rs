//! Loads and stores for a whole warp.
//!
//! The commonest patterns have a short way, in `runs`, and a shorter one for warps in lockstep, in `together`. Failing that, nearly always the lanes agree on one region and
//! are all inside it: one vectorised test shows that, and the data moves unchecked. Otherwise each lane goes through
//! `access`, which finds any fault.

// The hottest loops of the machine: checking lane by lane is several times slower.
#![allow(unsafe_code)]

pub mod runs;
pub mod shape;
pub mod together;

use warpsmith_device::racy::{self, CHUNK, Word};
use warpsmith_device::{LOCAL_START, Outcome, Vectors, Window};

use crate::access::{Address, Context};
use crate::step::{Step, step, vectorised};
use crate::warp::{ALL, Mask, Row, Slot, Target, Warp, first_lane, lanes_of, mask_where};

/// Where every lane's bytes are, all checked: at `start + offsets[lane]`. An inactive lane repeats an active one.
struct Checked {
    vectors: Vectors,
    start: *mut u8,
    offsets: Row,
}

enum Route {
    Host(Checked),
    /// All use this byte of their own local memory.
    Local(usize),
    LaneByLane,
}

#[inline(always)]
fn route(warp: &Warp, context: &mut Context<'_>, address: &Address, size: u32, mask: Mask, writing: bool) -> Route {
    let lane = first_lane(mask);
    let first = address.of_lane(warp, lane);
    let low = warp.row(address.base);
    if address.base.bits > 32 && matches!(address.window, Window::Generic | Window::Global) {
        let high = warp.row(address.base.word(1));
        if any(
            mask,
            #[inline(always)]
            |other| high.0[other] != high.0[lane],
        ) {
            return Route::LaneByLane;
        }
    }
    if first.window == Window::Local {
        let (start, stack) = (first.address as u32, warp.row(Slot::STACK));
        let end = start.saturating_add(size);
        let strays = any(
            mask,
            #[inline(always)]
            |other| (low.0[other] != low.0[lane]) | (stack.0[other] < end),
        );
        let is_sound = !strays && start >= LOCAL_START && start.is_multiple_of(size);
        return if is_sound { Route::Local(start as usize) } else { Route::LaneByLane };
    }
    let Some(region) = context.region(first).filter(|region| region.writable || !writing) else {
        return Route::LaneByLane;
    };
    let Some(host) = region.host_address(first.address, size.into()) else { return Route::LaneByLane };
    // How far below and above the first lane another may lie, inside the region and with the same upper word.
    let (anchor, inside) = (low.0[lane], first.address - region.base);
    let below = inside.min(anchor.into()) as u32 & !(size - 1);
    let above = (region.size - u64::from(size) - inside).min((!anchor).into()) as u32;
    let (lowest, span) = (anchor - below, below + above);
    let mut offsets = Row::from_fn(
        #[inline(always)]
        |lane| low.0[lane].wrapping_sub(lowest),
    );
    offsets.blend(&Row::splat(below), !mask);
    let (mut greatest, mut bits) = (0, first.address as u32);
    for offset in offsets.0 {
        (greatest, bits) = (greatest.max(offset), bits | offset);
    }
    if greatest > span || bits & (size - 1) != 0 {
        return Route::LaneByLane;
    }
    context.had_effect |= writing && first.window == Window::Global;
    Route::Host(Checked { vectors: context.vectors, start: host.wrapping_sub(below as usize), offsets })
}

#[inline(always)]
fn any(mask: Mask, test: impl Fn(usize) -> bool) -> bool {
    mask_where(test) & mask != 0
}

/// Whether each offset is `step` more than the one before.
#[inline(always)]
fn is_evenly_spaced(offsets: &[u32; CHUNK], step: u32) -> bool {
    let mut difference = 0;
    for (lane, offset) in offsets.iter().enumerate() {
        difference |= offset.wrapping_sub(step * lane as u32) ^ offsets[0];
    }
    difference == 0
}

impl Checked {
    /// # Safety
    /// `skip` and the size of `T` together are no more than the size that was checked.
    #[inline(always)]
    unsafe fn gather<T: Word + Into<u32>>(&self, skip: usize, dense: bool) -> Row {
        let mut row = Row::default();
        for (words, offsets) in row.0.as_chunks_mut::<CHUNK>().0.iter_mut().zip(self.offsets.0.as_chunks().0) {
            let at = |offset: u32| self.start.wrapping_add(offset as usize + skip);
            // SAFETY: every offset was checked, and consecutive ones cover the whole chunk.
            unsafe {
                if dense && is_evenly_spaced(offsets, size_of::<T>() as u32) {
                    *words = racy::load_chunk::<T>(self.vectors, at(offsets[0]));
                } else if dense && is_evenly_spaced(offsets, 0) {
                    *words = [T::load(at(offsets[0])).into(); CHUNK];
                } else {
                    for (word, offset) in words.iter_mut().zip(offsets) {
                        *word = T::load(at(*offset)).into();
                    }
                }
            }
        }
        row
    }

    /// Where lanes collide, the highest one wins.
    ///
    /// # Safety
    /// As for `gather`, and the check was one for writing.
    #[inline(always)]
    unsafe fn scatter<T: Word>(&self, skip: usize, dense: bool, row: &Row, mask: Mask, narrow: impl Fn(u32) -> T) {
        let chunks = row.0.as_chunks::<CHUNK>().0.iter().zip(self.offsets.0.as_chunks().0);
        for (chunk, (words, offsets)) in chunks.enumerate() {
            let at = |offset: u32| self.start.wrapping_add(offset as usize + skip);
            let active = mask >> (chunk * CHUNK) & 0xff;
            // SAFETY: as in `gather`.
            unsafe {
                if dense && active == 0xff && is_evenly_spaced(offsets, size_of::<T>() as u32) {
                    let start = at(offsets[0]);
                    if size_of::<T>() == 4 {
                        racy::store_chunk(self.vectors, start, *words);
                    } else {
                        (0..CHUNK).for_each(|lane| narrow(words[lane]).store(start.add(lane * size_of::<T>())));
                    }
                } else {
                    for lane in lanes_of(active) {
                        narrow(words[lane % CHUNK]).store(at(offsets[lane % CHUNK]));
                    }
                }
            }
        }
    }
}

/// Loads `size` bytes, a power of two, into one target for each word. Less than a word is extended with zeros.
pub fn load(address: Address, size: u32, targets: Vec<Target>) -> Step {
    match size {
        1 => load_word::<u8>(address, targets[0]),
        2 => load_word::<u16>(address, targets[0]),
        4 => load_word::<u32>(address, targets[0]),
        _ => vectorised(
            #[inline(always)]
            move |warp, context, mask| {
                let route = route(warp, context, &address, 4 * targets.len() as u32, mask, false);
                for (word, target) in targets.iter().enumerate() {
                    let row = match &route {
                        // SAFETY: a word was checked for each target.
                        Route::Host(checked) => unsafe { checked.gather::<u32>(4 * word, false) },
                        Route::Local(start) => warp.local[start / 4 + word],
                        Route::LaneByLane => return load_each(warp, context, &address, size, &targets, mask),
                    };
                    warp.set_row(*target, &row, mask);
                }
                Ok(())
            },
        ),
    }
}

/// As `load`, with every lane going through `access`.
pub fn load_by_lanes(address: Address, size: u32, targets: Vec<Target>) -> Step {
    step(move |warp, context, mask| load_each(warp, context, &address, size, &targets, mask))
}

fn load_word<T: Word + Into<u32>>(address: Address, target: Target) -> Step {
    vectorised(
        #[inline(always)]
        move |warp, context, mask| {
            let size = size_of::<T>() as u32;
            let row = match route(warp, context, &address, size, mask, false) {
                // SAFETY: a `T` was checked.
                Route::Host(checked) => unsafe { checked.gather::<T>(0, true) },
                Route::Local(start) => {
                    let words = &warp.local[start / 4];
                    Row::from_fn(|lane| words.0[lane] >> (start % 4 * 8) & ALL >> (32 - 8 * size))
                }
                Route::LaneByLane => return load_each(warp, context, &address, size, &[target], mask),
            };
            warp.set_row(target, &row, mask);
            Ok(())
        },
    )
}

#[inline(never)]
fn load_each(
    warp: &mut Warp,
    context: &mut Context<'_>,
    from: &Address,
    size: u32,
    to: &[Target],
    mask: Mask,
) -> Outcome {
    for lane in lanes_of(mask) {
        let mut words = [[0; 4]; 8];
        context.read(warp, from.of_lane(warp, lane), &mut words.as_flattened_mut()[..size as usize], size.into())?;
        for (target, word) in to.iter().zip(words) {
            warp.set(target.slot.word(0), lane, u32::from_le_bytes(word).into());
        }
    }
    Ok(())
}

/// Stores `size` bytes, a power of two, from one source for each word.
pub fn store(address: Address, size: u32, sources: Vec<Slot>) -> Step {
    match size {
        1 => store_word(address, sources[0], |word| word as u8),
        2 => store_word(address, sources[0], |word| word as u16),
        4 => store_word(address, sources[0], |word| word),
        _ => vectorised(
            #[inline(always)]
            move |warp, context, mask| {
                let route = route(warp, context, &address, 4 * sources.len() as u32, mask, true);
                for (word, source) in sources.iter().enumerate() {
                    let row = &warp.row(*source).clone();
                    match &route {
                        // SAFETY: a word was checked for each source.
                        Route::Host(checked) => unsafe { checked.scatter(4 * word, false, row, mask, |word| word) },
                        Route::Local(start) => warp.local[start / 4 + word].blend(row, mask),
                        Route::LaneByLane => return store_each(warp, context, &address, size, &sources, mask),
                    }
                }
                Ok(())
            },
        ),
    }
}

/// As `store`, with every lane going through `access`.
pub fn store_by_lanes(address: Address, size: u32, sources: Vec<Slot>) -> Step {
    step(move |warp, context, mask| store_each(warp, context, &address, size, &sources, mask))
}

fn store_word<T: Word>(address: Address, source: Slot, narrow: impl Fn(u32) -> T + Send + Sync + 'static) -> Step {
    vectorised(
        #[inline(always)]
        move |warp, context, mask| {
            let size = size_of::<T>() as u32;
            match route(warp, context, &address, size, mask, true) {
                // SAFETY: a `T` was checked.
                Route::Host(checked) => unsafe { checked.scatter(0, true, warp.row(source), mask, &narrow) },
                Route::Local(start) => {
                    let (new, old, shift) = (*warp.row(source), &mut warp.local[start / 4], start % 4 * 8);
                    let field = ALL >> (32 - 8 * size) << shift;
                    old.blend(&Row::from_fn(|lane| old.0[lane] & !field | new.0[lane] << shift & field), mask);
                }
                Route::LaneByLane => return store_each(warp, context, &address, size, &[source], mask),
            }
            Ok(())
        },
    )
}

#[inline(never)]
fn store_each(
    warp: &mut Warp,
    context: &mut Context<'_>,
    to: &Address,
    size: u32,
    from: &[Slot],
    mask: Mask,
) -> Outcome {
    for lane in lanes_of(mask) {
        let mut words = [[0; 4]; 8];
        for (source, word) in from.iter().zip(&mut words) {
            *word = warp.row(*source).0[lane].to_le_bytes();
        }
        context.write(warp, to.of_lane(warp, lane), &words.as_flattened()[..size as usize], size.into())?;
    }
    Ok(())
}
