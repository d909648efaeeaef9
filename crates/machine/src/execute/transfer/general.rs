//! The general way for loads and stores. Nearly always the lanes agree on one region and are all inside it: one
//! vectorised test shows that, and the data moves unchecked. Otherwise each lane goes through `access`, which finds
//! any fault.

use warpsmith_device::racy::{self, CHUNK, Word};
use warpsmith_device::{LOCAL_START, Outcome, Vectors, Window};

use crate::execute::context::Context;
use crate::operand::{Address, Destination, Index, Slot};
use crate::program::{Common, Kind, Transfer};
use crate::row::{ALL, Mask, Row, first_lane, lanes_of, mask_where};
use crate::warp::Warp;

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
    let first = warp.pointer(*address, lane);
    let low = warp.row(address.base);
    if address.base.bits > 32 && matches!(address.window, Window::Generic | Window::Global) {
        let high = warp.row(address.base.word(1));
        if any(
            mask,
            #[inline(always)]
            move |other| high.0[other] != high.0[lane],
        ) {
            return Route::LaneByLane;
        }
    }
    if first.window == Window::Local {
        let start = first.address as u32;
        let stack = warp.row(Slot::STACK);
        let end = start.saturating_add(size);
        let strays = any(
            mask,
            #[inline(always)]
            move |other| (low.0[other] != low.0[lane]) | (stack.0[other] < end),
        );
        let is_sound = !strays && start >= LOCAL_START && start.is_multiple_of(size);
        return if is_sound { Route::Local(start as usize) } else { Route::LaneByLane };
    }
    let Some(region) = context.region(first).filter(|region| region.writable || !writing) else {
        return Route::LaneByLane;
    };
    let Some(host) = region.host_address(first.address, size.into()) else { return Route::LaneByLane };
    // How far below and above the first lane another may lie, inside the region and with the same upper word.
    let anchor = low.0[lane];
    let inside = first.address - region.base;
    let below = inside.min(anchor.into()) as u32 & !(size - 1);
    let above = (region.size - u64::from(size) - inside).min((!anchor).into()) as u32;
    let lowest = anchor - below;
    let span = below + above;
    let mut offsets = Row::from_fn(
        #[inline(always)]
        move |lane| low.0[lane].wrapping_sub(lowest),
    );
    offsets.blend(&Row::splat(below), !mask);
    let mut greatest = 0;
    let mut bits = first.address as u32;
    for offset in offsets.0 {
        greatest = greatest.max(offset);
        bits |= offset;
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

#[inline(always)]
pub fn transfer<R: AsRef<[Destination]>>(
    transfer: &Transfer<R>,
    warp: &mut Warp,
    context: &mut Context<'_>,
    mask: Mask,
) -> Outcome {
    let Transfer { address, index, size, stores, trail, ref registers } = *transfer;
    transfer_any(&Transfer { address, index, size, stores, trail, registers: registers.as_ref() }, warp, context, mask)
}

#[inline(never)]
fn transfer_any(
    transfer: &Transfer<&[Destination]>,
    warp: &mut Warp,
    context: &mut Context<'_>,
    mask: Mask,
) -> Outcome {
    let Transfer { size, stores, registers, .. } = *transfer;
    let address = &unfolded(transfer, warp, context.vectors, mask);
    context.vectors.run(
        #[inline(always)]
        move |_| {
            // Only `access` keeps a log.
            let route =
                if context.is_logging { Route::LaneByLane } else { route(warp, context, address, size, mask, stores) };
            match (route, stores) {
                // SAFETY: `size` bytes were checked, which is a word for each register or less than one.
                (Route::Host(checked), false) => unsafe { load_checked(&checked, size, registers, warp, mask) },
                // SAFETY: the same, and they were checked for writing.
                (Route::Host(checked), true) => unsafe { store_checked(&checked, size, registers, warp, mask) },
                (Route::Local(start), false) => load_local(start, size, registers, warp, mask),
                (Route::Local(start), true) => store_local(start, size, registers, warp, mask),
                (Route::LaneByLane, false) => return load_each(warp, context, address, size, registers, mask),
                (Route::LaneByLane, true) => return store_each(warp, context, address, size, registers, mask),
            }
            Ok(())
        },
    )
}

/// Works out for each lane any sum that was folded into the address.
#[inline(always)]
fn unfolded(transfer: &Transfer<&[Destination]>, warp: &mut Warp, vectors: Vectors, mask: Mask) -> Address {
    let Some(Index { slot, is_signed, shift }) = transfer.index else { return transfer.address };
    let sum = Destination { slot: Slot::ADDRESS, spare: ALL };
    let scale = match (slot.bits > 32, is_signed) {
        (true, _) => Kind::ScaleWide,
        (false, true) => Kind::ScaleSigned,
        (false, false) => Kind::Scale,
    };
    Common { shift: shift as u8, ..Common::new(scale, sum, [slot]) }.run_alone(warp, vectors, mask);
    Common::new(Kind::AddWide, sum, [sum.slot, transfer.address.base]).run_alone(warp, vectors, mask);
    Address { base: sum.slot, ..transfer.address }
}

/// # Safety
/// `size` bytes were checked.
#[inline(always)]
unsafe fn load_checked(checked: &Checked, size: u32, to: &[Destination], warp: &mut Warp, mask: Mask) {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => warp.set_row(to[0], &checked.gather::<u8>(0, true), mask),
            2 => warp.set_row(to[0], &checked.gather::<u16>(0, true), mask),
            4 => warp.set_row(to[0], &checked.gather::<u32>(0, true), mask),
            _ => {
                for (word, register) in to[..size as usize / 4].iter().enumerate() {
                    warp.set_row(*register, &checked.gather::<u32>(4 * word, false), mask);
                }
            }
        }
    }
}

/// # Safety
/// `size` bytes were checked for writing.
#[inline(always)]
unsafe fn store_checked(checked: &Checked, size: u32, from: &[Destination], warp: &Warp, mask: Mask) {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => checked.scatter(0, true, warp.row(from[0].slot), mask, |word| word as u8),
            2 => checked.scatter(0, true, warp.row(from[0].slot), mask, |word| word as u16),
            4 => checked.scatter(0, true, warp.row(from[0].slot), mask, |word| word),
            _ => {
                for (word, register) in from[..size as usize / 4].iter().enumerate() {
                    checked.scatter(4 * word, false, warp.row(register.slot), mask, |word| word);
                }
            }
        }
    }
}

#[inline(always)]
fn load_local(start: usize, size: u32, to: &[Destination], warp: &mut Warp, mask: Mask) {
    let field = ALL >> (32 - 8 * size.min(4));
    for (word, register) in to.iter().enumerate() {
        let words = &warp.local[start / 4 + word];
        let row = Row::from_fn(|lane| words.0[lane] >> (start % 4 * 8) & field);
        warp.set_row(*register, &row, mask);
    }
}

#[inline(always)]
fn store_local(start: usize, size: u32, from: &[Destination], warp: &mut Warp, mask: Mask) {
    let shift = start % 4 * 8;
    let field = ALL >> (32 - 8 * size.min(4)) << shift;
    for (word, register) in from.iter().enumerate() {
        let new = *warp.row(register.slot);
        let old = &mut warp.local[start / 4 + word];
        old.blend(&Row::from_fn(|lane| old.0[lane] & !field | new.0[lane] << shift & field), mask);
    }
}

#[inline(never)]
fn load_each(
    warp: &mut Warp,
    context: &mut Context<'_>,
    from: &Address,
    size: u32,
    to: &[Destination],
    mask: Mask,
) -> Outcome {
    for lane in lanes_of(mask) {
        let mut words = [[0; 4]; 8];
        context.read(warp, warp.pointer(*from, lane), &mut words.as_flattened_mut()[..size as usize], size.into())?;
        for (destination, word) in to.iter().zip(words) {
            warp.set(destination.slot.word(0), lane, u32::from_le_bytes(word).into());
        }
    }
    Ok(())
}

#[inline(never)]
fn store_each(
    warp: &mut Warp,
    context: &mut Context<'_>,
    to: &Address,
    size: u32,
    from: &[Destination],
    mask: Mask,
) -> Outcome {
    for lane in lanes_of(mask) {
        let mut words = [[0; 4]; 8];
        for (source, word) in from.iter().zip(&mut words) {
            *word = warp.row(source.slot).0[lane].to_le_bytes();
        }
        context.write(warp, warp.pointer(*to, lane), &words.as_flattened()[..size as usize], size.into())?;
    }
    Ok(())
}
