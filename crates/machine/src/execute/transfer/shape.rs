//! Finds the pattern in a warp's addresses: nearly always each half of it uses evenly spaced ones.
//!
//! A register's pattern is kept until the register is written, so one that a loop leaves alone is looked at once.

use warpsmith_device::{RUN, Runs};

use crate::operand::{Address, Index, Slot};
use crate::row::{ALL, LANES, Mask, Row, first_lane};
use crate::warp::{Shape, Warp};

/// The stride of a register that has no pattern. No such run fits in memory, and no shift of an index overflows it.
const UNEVEN: u64 = 1 << 40;
/// A 32-bit register has a pattern only if no lane sets its sign bit, so that it does not matter how it is extended.
pub const LAST_WORD: u64 = i32::MAX as u64;

/// From the shapes that the warp knows.
#[inline(always)]
pub fn known_runs<const CHECKED: bool>(warp: &Warp<CHECKED>, base: Slot, index: Option<Index>) -> Runs {
    let Shape { starts, stride } = warp.shape(base);
    let Some(Index { slot, shift, .. }) = index else { return Runs { starts, stride } };
    let index = warp.shape(slot);
    let start = |half: usize| starts[half].wrapping_add(index.starts[half] << shift);
    Runs { starts: [start(0), start(1)], stride: stride + (index.stride << shift) }
}

#[inline(always)]
fn survey<const CHECKED: bool>(warp: &Warp<CHECKED>, slot: Slot, mask: Mask) -> Shape {
    let is_wide = slot.bits > 32;
    let low = &warp.row(slot).0;
    let high = &warp.row(slot.word(is_wide.into())).0;
    let neighbours = mask & mask >> 1 & !(1 << (RUN - 1));
    let lane = first_lane(neighbours);
    let stride = if neighbours == 0 { 0 } else { low[(lane + 1) % LANES].wrapping_sub(low[lane]) };
    // A half with no active lane repeats the other.
    let [a, b] = [first_lane(mask), first_lane(if mask >> RUN == 0 { mask } else { mask >> RUN << RUN })];
    let back = |lane: usize| stride.wrapping_mul((lane % RUN) as u32);
    let starts = [low[a].wrapping_sub(back(a)), low[b].wrapping_sub(back(b))];
    let uppers = if is_wide { [high[a], high[b]] } else { [0; 2] };
    let last = if is_wide { u32::MAX.into() } else { LAST_WORD };
    let end = u64::from(starts[0].max(starts[1])) + u64::from(stride) * (RUN as u64 - 1);
    if end > last || !is_even(low, starts, stride, mask) || is_wide && !is_even(high, uppers, 0, mask) {
        return Shape { starts: [0; 2], stride: UNEVEN };
    }
    let whole = |half: usize| u64::from(uppers[half]) << 32 | u64::from(starts[half]);
    Shape { starts: [whole(0), whole(1)], stride: stride.into() }
}

#[inline(always)]
fn is_even(words: &[u32; LANES], starts: [u32; 2], stride: u32, mask: Mask) -> bool {
    // Hidden from the compiler, which would otherwise multiply by each constant in a way of its own, and piece the
    // vectors together from the words that it has already loaded.
    static PLACES: [u32; RUN] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    let (places, words) = std::hint::black_box((&PLACES, words));
    let mut strays = Row::default();
    for (place, steps) in places.iter().enumerate() {
        let offset = stride.wrapping_mul(*steps);
        strays.0[place] = words[place].wrapping_sub(offset) ^ starts[0];
        strays.0[RUN + place] = words[RUN + place].wrapping_sub(offset) ^ starts[1];
    }
    strays.is_zero_in(mask)
}

/// Finds the shape of a register, unless it is known.
#[inline(always)]
pub fn learn<const CHECKED: bool>(warp: &mut Warp<CHECKED>, slot: Slot, mask: Mask) -> Shape {
    if warp.knows_shape(slot, mask) {
        return warp.shape(slot);
    }
    let shape = match (mask, slot.bits) {
        (ALL, 32) => survey(warp, slot.with_bits(32), ALL),
        (ALL, 64) => survey(warp, slot.with_bits(64), ALL),
        _ => survey(warp, slot, mask),
    };
    warp.remember_shape(slot, shape, mask);
    shape
}

/// The runs of an address whose base has at least a word. If it has no pattern, they fit nowhere.
#[inline(always)]
pub fn find_runs<const CHECKED: bool>(
    warp: &mut Warp<CHECKED>,
    address: Address,
    index: Option<Index>,
    mask: Mask,
) -> Runs {
    loop {
        let unknown = match index {
            _ if !warp.knows_shape(address.base, mask) => address.base,
            Some(index) if !warp.knows_shape(index.slot, mask) => index.slot,
            _ => return known_runs(warp, address.base, index).moved(address.offset as u64),
        };
        learn(warp, unknown, mask);
    }
}
