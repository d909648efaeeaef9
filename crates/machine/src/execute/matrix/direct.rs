//! The short way to the bytes of a matrix, for a launch that logs no accesses. Faults are left to the long way.

// The bytes of a region are reached through its pointer, since other threads may be using them too.
#![allow(unsafe_code)]

use warpsmith_device::racy::Word;
use warpsmith_device::{Outcome, Pointer, Window};

use super::eight::{Host, transposed};
use super::factor::LINES;
use crate::execute::context::Context;
use crate::operand::{Address, Slot};
use crate::program::{FragmentTransfer, SmallCopy};
use crate::row::{ALL, LANES, Mask, Row, first_lane};
use crate::warp::Warp;

/// Sixteen bytes.
pub type Chunk = [u32; 4];

#[inline(always)]
pub fn chunks_of(tile: &mut Row) -> &mut [Chunk; LINES] {
    &mut tile.0.as_chunks_mut().0.as_chunks_mut().0[0]
}

/// The region that an instruction uses, for as long as that runs. It is reached by any numbers that differ as the
/// addresses do, such as those in the instruction's register.
pub struct Direct<const WRITES: bool> {
    host: *mut u8,
    /// The number of its first byte.
    first: u64,
    /// Zero if it cannot be used.
    size: u64,
}

impl<const WRITES: bool> Direct<WRITES> {
    /// The region of a pointer, whose number is given.
    #[inline(always)]
    pub fn around(number: u64, pointer: Pointer, context: &mut Context<'_>) -> Self {
        let is_plain = !context.is_logging && matches!(pointer.window, Window::Global | Window::Shared);
        let region = context.region(pointer).filter(|it| is_plain && it.base % 16 == 0 && (it.writable || !WRITES));
        context.had_effect |= WRITES && pointer.window == Window::Global;
        let Some(region) = region else { return Direct { host: std::ptr::null_mut(), first: 0, size: 0 } };
        Direct {
            host: region.host,
            first: number.wrapping_sub(pointer.address.wrapping_sub(region.base)),
            size: region.size,
        }
    }

    /// The region of the first of some lanes, by the numbers in their register.
    #[inline(always)]
    pub fn of_lanes(address: Address, mask: Mask, warp: &Warp, context: &mut Context<'_>) -> Self {
        let lane = first_lane(mask);
        Direct::around(warp.get(address.base, lane), warp.pointer(address, lane), context)
    }

    /// `align` is at most 16.
    #[inline(always)]
    fn bytes(&self, number: u64, size: u64, align: u64) -> Option<*mut u8> {
        let offset = number.wrapping_sub(self.first);
        (offset < (self.size + 1).saturating_sub(size) && offset & (align - 1) == 0)
            .then(|| self.host.wrapping_add(offset as usize))
    }

    #[inline(always)]
    pub fn read(&self, number: u64) -> Option<Chunk> {
        // SAFETY: the bytes are aligned, and in a live region.
        self.bytes(number, 16, 16).map(|host| unsafe { load_chunk(host) })
    }
}

impl Direct<true> {
    #[inline(always)]
    pub fn write(&self, number: u64, chunk: Chunk) -> Option<()> {
        let host = self.bytes(number, 16, 16)?;
        // SAFETY: both types are plain bytes, and the words are aligned, and in a live region that is writable.
        unsafe {
            let [low, high] = std::mem::transmute::<Chunk, [u64; 2]>(chunk);
            low.store(host);
            high.store(host.add(8));
        }
        Some(())
    }
}

/// # Safety
/// The bytes are in a live region, and aligned to eight.
#[inline(always)]
unsafe fn load_chunk(host: *mut u8) -> Chunk {
    // SAFETY: the caller's promise, and both types are plain bytes.
    unsafe { std::mem::transmute::<[u64; 2], Chunk>([u64::load(host), u64::load(host.add(8))]) }
}

/// What each lane has in a register.
#[inline(always)]
pub fn numbers(slot: Slot, warp: &Warp) -> [u64; LANES] {
    let [low, high] = [warp.row(slot), warp.row(slot.word(slot.rows() - 1))];
    let field = u64::MAX >> (64 - slot.bits);
    let mut numbers = [0; LANES];
    for (lane, number) in numbers.iter_mut().enumerate() {
        *number = (u64::from(high.0[lane]) << 32 | u64::from(low.0[lane])) & field;
    }
    numbers
}

/// Makes copies of whole chunks, up to the first lane that has another size or a fault. Gives the lanes that are left.
#[inline(always)]
pub fn copy_chunks(copy: &SmallCopy, warp: &Warp, context: &mut Context<'_>, mut mask: Mask) -> Mask {
    let source = Direct::<false>::of_lanes(copy.from, mask, warp, context);
    let destination = Direct::<true>::of_lanes(copy.to, mask, warp, context);
    let [from, to] = [numbers(copy.from.base, warp), numbers(copy.to.base, warp)];
    let filled = warp.row(copy.filled);
    while mask != 0 && copy.size == 16 {
        let lane = first_lane(mask);
        let chunk = source.read(from[lane]).filter(|_| filled.0[lane] == 16);
        if chunk.and_then(|chunk| destination.write(to[lane], chunk)).is_none() {
            break;
        }
        mask &= mask - 1;
    }
    mask
}

impl Context<'_> {
    /// The long way to the first so many bytes of a chunk.
    #[inline(never)]
    pub fn read_chunk(&mut self, warp: &Warp, pointer: Pointer, size: usize, align: u64) -> Outcome<Chunk> {
        let mut bytes = [[0; 4]; 4];
        self.read(warp, pointer, &mut bytes.as_flattened_mut()[..size], align).map(|()| bytes.map(u32::from_le_bytes))
    }
}

impl FragmentTransfer {
    /// Only if all the lanes name the same matrix, which has no fault. `align` is what each of its lines needs.
    #[inline(always)]
    pub fn run_directly<H: Host>(
        &self,
        host: H,
        align: u64,
        warp: &mut Warp,
        context: &mut Context<'_>,
        mask: Mask,
    ) -> Option<()> {
        let FragmentTransfer { ref fragment, rows, columns, address, stride, by_columns, stores } = *self;
        let bits = fragment.ty.bits();
        let mut differences = 0;
        for slot in [address.base, address.base.word(address.base.rows() - 1), stride] {
            let words = &warp.row(slot).0;
            differences = words.iter().fold(differences, |differences, word| differences | word ^ words[0]);
        }
        let pitch = warp.get(stride, 0) * u64::from(bits);
        (mask == ALL && differences == 0 && bits <= 32 && align >= 4 && pitch & (8 * align - 1) == 0).then_some(())?;
        let [lines, length] = if by_columns { [columns, rows] } else { [rows, columns] };
        let length = length as u64 * u64::from(bits);
        let size = u32::try_from(((lines as u64 - 1) * pitch + length) / 8).ok()?;
        // Where the lines overlap, the order of the lanes' stores shows.
        (!stores || pitch >= length).then_some(())?;
        // Whether the elements of a word are neighbours in memory too.
        let next = fragment.places.get(1)?[0].wrapping_sub(fragment.places[0][0]);
        let is_along = usize::from(next) == if by_columns { columns } else { 1 };
        let unit = if is_along { 32 } else { bits };
        (unit >= 8).then_some(())?;
        let number = warp.get(address.base, 0);
        let start = match stores {
            true => Direct::<true>::of_lanes(address, ALL, warp, context).bytes(number, size.into(), align)?,
            false => Direct::<false>::of_lanes(address, ALL, warp, context).bytes(number, size.into(), align)?,
        };
        let pitch = (pitch / 8) as u32;
        let offset_of = |place: u16| {
            let row = u32::from(place) >> columns.ilog2();
            let column = u32::from(place) & (columns as u32 - 1);
            let [line, along] = if by_columns { [column, row] } else { [row, column] };
            line * pitch + along * bits / 8
        };
        let registers = fragment.registers.iter().zip(fragment.places.chunks(32 / bits as usize));
        // Each register is then a tile, with a chunk of each of eight lines of the memory.
        if !stores && !fragment.tiles.is_empty() && align >= 8 && (bits == 16 || bits < 16 && is_along) {
            for (register, elements) in registers {
                let tile = warp.row_mut(*register);
                let corner = offset_of(elements[0][0]) as usize;
                for (line, chunk) in chunks_of(tile).iter_mut().enumerate() {
                    // SAFETY: the tile is in the matrix, whose lines are aligned, and in a live region.
                    *chunk = unsafe { load_chunk(start.add(corner + line * pitch as usize)) };
                }
                if !is_along {
                    *tile = transposed(host, tile);
                }
            }
            return Some(());
        }
        for (register, elements) in registers {
            let mut words = if stores { *warp.row(*register) } else { Row::default() };
            for (index, places) in (0..32 / unit).zip(elements) {
                let offsets = Row::from_fn(|lane| offset_of(places[lane]));
                // SAFETY: every place is in the matrix, whose lines are aligned, and in a region that allows the access.
                unsafe {
                    match unit {
                        8 => move_parts::<u8>(start, &offsets, &mut words, 8 * index, stores, |word| word as u8),
                        16 => move_parts::<u16>(start, &offsets, &mut words, 16 * index, stores, |word| word as u16),
                        _ => move_parts::<u32>(start, &offsets, &mut words, 0, stores, |word| word),
                    }
                }
            }
            if !stores {
                warp.set_row((*register).into(), &words, ALL);
            }
        }
        Some(())
    }
}

/// Loads or stores the part of each lane's word that starts at a bit.
///
/// # Safety
/// At each offset from `host` is an aligned part that may be used so.
#[inline(always)]
unsafe fn move_parts<W: Word + Into<u32>>(
    host: *mut u8,
    offsets: &Row,
    words: &mut Row,
    shift: u32,
    stores: bool,
    narrow: impl Fn(u32) -> W,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let at = |lane: usize| host.add(offsets.0[lane] as usize);
        if stores {
            (0..LANES).for_each(|lane| narrow(words.0[lane] >> shift).store(at(lane)));
        } else {
            let parts = Row::from_fn(|lane| W::load(at(lane)).into());
            *words = Row::from_fn(|lane| words.0[lane] | parts.0[lane] << shift);
        }
    }
}
