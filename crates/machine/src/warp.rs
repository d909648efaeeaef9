//! The state of one warp: registers, predicates and local memory.

// Every instruction indexes rows and predicates, and checking that would be a third of a simple one.
#![allow(unsafe_code)]

use warpsmith_device::Pointer;

use crate::operand::{Address, Destination, Predicate, RegisterCounts, Slot};
use crate::row::{Mask, Row};

/// The pattern of a register's lanes: each half of the warp holds its start, and then one stride more in each lane.
#[derive(Clone, Copy, Debug, Default, Hash)]
#[repr(align(32))]
pub struct Shape {
    pub starts: [u64; 2],
    pub stride: u64,
}

/// A `Warp` checks the index of every operand. An [`Unchecked`] one is the same, seen by the executor's hot loops.
#[derive(Debug, Hash)]
#[repr(C)]
pub struct Warp<const CHECKED: bool = true> {
    rows: Vec<Row>,
    predicates: Vec<Mask>,
    /// For each row, the lanes that `shapes` is true of. A write empties the mask.
    shaped: Vec<Mask>,
    shapes: Vec<Shape>,
    /// Interleaved as on a GPU: a row holds the same word of every lane's local memory.
    pub local: Vec<Row>,
    /// The lanes that exist and have not exited.
    pub live: Mask,
    /// How often it has lately looked at memory that others may change. A loop that does is probably waiting.
    pub polls: u32,
    /// The address of the mbarrier that it has last tested, and the phase, if that was in vain.
    pub awaited: Option<(u64, bool)>,
}

/// A warp that is given only the operands of a verified program whose registers it holds.
pub type Unchecked = Warp<false>;

/// An instruction may read the row after a 32-bit slot, as the upper half of a value whose upper half does not count.
const SPARE_ROWS: usize = 1;

impl Warp {
    pub fn new(counts: RegisterCounts) -> Warp {
        let rows = counts.rows as usize + SPARE_ROWS;
        Warp {
            rows: vec![Row::default(); rows],
            predicates: vec![0; counts.predicates as usize],
            shaped: vec![0; rows],
            shapes: vec![Shape::default(); rows],
            local: Vec::new(),
            live: 0,
            polls: 0,
            awaited: None,
        }
    }

    #[inline(always)]
    pub fn holds(&self, counts: RegisterCounts) -> bool {
        self.rows.len() >= counts.rows as usize + SPARE_ROWS && self.predicates.len() >= counts.predicates as usize
    }

    /// # Safety
    /// The result is given only reserved operands, and those of a verified program whose registers this warp `holds`.
    #[inline(always)]
    pub unsafe fn unchecked(&mut self) -> &mut Unchecked {
        // SAFETY: the two types have the same fields, laid out as in C.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }
}

impl<const CHECKED: bool> Warp<CHECKED> {
    #[inline(always)]
    pub fn checked(&mut self) -> &mut Warp {
        // SAFETY: as in `unchecked`.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }

    /// An index into `rows`, `shaped` and `shapes`, which have the same length.
    #[inline(always)]
    fn row_index(&self, slot: Slot) -> usize {
        if CHECKED || cfg!(debug_assertions) {
            assert!((slot.row as usize) < self.rows.len(), "a slot is outside the register file");
        }
        slot.row as usize
    }

    #[inline(always)]
    fn predicate_index(&self, predicate: Predicate) -> usize {
        if CHECKED || cfg!(debug_assertions) {
            assert!((predicate.index as usize) < self.predicates.len(), "a predicate is outside the register file");
        }
        predicate.index as usize
    }

    #[inline(always)]
    pub fn row(&self, slot: Slot) -> &Row {
        self.row_index(slot);
        // SAFETY: the index was checked, either just now or by the verifier.
        unsafe { &*self.rows.as_ptr().byte_add(slot.offset()) }
    }

    #[inline(always)]
    pub fn row_mut(&mut self, slot: Slot) -> &mut Row {
        let index = self.row_index(slot);
        // SAFETY: as in `row`.
        unsafe {
            let row = self.rows.as_mut_ptr().byte_add(slot.offset());
            *self.shaped.get_unchecked_mut(index) = 0;
            &mut *row
        }
    }

    /// For translated code, which writes rows without forgetting their shapes.
    #[inline(always)]
    pub fn rows_address(&mut self) -> *mut Row {
        self.rows.as_mut_ptr()
    }

    #[inline(always)]
    pub fn forget_shape(&mut self, slot: Slot) {
        self.row_mut(slot);
    }

    pub fn forget_shapes(&mut self) {
        self.shaped.fill(0);
    }

    /// Whether `shape` is true of a register in these lanes.
    #[inline(always)]
    pub fn knows_shape(&self, slot: Slot, mask: Mask) -> bool {
        // SAFETY: as in `row`.
        mask & !unsafe { *self.shaped.get_unchecked(self.row_index(slot)) } == 0
    }

    #[inline(always)]
    pub fn shape(&self, slot: Slot) -> Shape {
        // SAFETY: as in `row`.
        unsafe { *self.shapes.get_unchecked(self.row_index(slot)) }
    }

    /// It is kept with the first row, which every write of the register includes.
    #[inline(always)]
    pub fn remember_shape(&mut self, slot: Slot, shape: Shape, mask: Mask) {
        let index = self.row_index(slot);
        // SAFETY: as in `row`.
        unsafe {
            *self.shapes.get_unchecked_mut(index) = shape;
            *self.shaped.get_unchecked_mut(index) = mask;
        }
    }

    /// For a register that had a shape until `amount`, which has one, was added to it.
    #[inline(always)]
    pub fn add_shape(&mut self, slot: Slot, amount: Slot, mask: Mask) {
        let old = self.shape(slot);
        let amount = self.shape(amount);
        let starts = [0, 1].map(|half| old.starts[half].wrapping_add(amount.starts[half]));
        self.remember_shape(slot, Shape { starts, stride: old.stride + amount.stride }, mask);
    }

    #[inline(always)]
    pub fn set_row(&mut self, destination: Destination, row: &Row, mask: Mask) {
        self.row_mut(destination.slot).blend(row, mask | destination.spare);
    }

    /// One lane's value of up to 64 bits, extended with zeros.
    #[inline(always)]
    pub fn get(&self, slot: Slot, lane: usize) -> u64 {
        let low = u64::from(self.row(slot).0[lane]);
        if slot.bits > 32 {
            u64::from(self.row(slot.word(1)).0[lane]) << 32 | low
        } else {
            low & ((1 << slot.bits) - 1)
        }
    }

    #[inline(always)]
    pub fn set(&mut self, slot: Slot, lane: usize, value: u64) {
        self.row_mut(slot).0[lane] = value as u32;
        if slot.bits > 32 {
            self.row_mut(slot.word(1)).0[lane] = (value >> 32) as u32;
        }
    }

    /// One lane's value of any width.
    #[inline(always)]
    pub fn get_wide(&self, slot: Slot, lane: usize) -> u128 {
        let high = if slot.bits > 64 { self.get(slot.word(2).with_bits(64), lane) } else { 0 };
        u128::from(high) << 64 | u128::from(self.get(slot, lane))
    }

    #[inline(always)]
    pub fn set_wide(&mut self, slot: Slot, lane: usize, value: u128) {
        self.set(slot, lane, value as u64);
        if slot.bits > 64 {
            self.set(slot.word(2).with_bits(64), lane, (value >> 64) as u64);
        }
    }

    #[inline(always)]
    pub fn pointer(&self, address: Address, lane: usize) -> Pointer {
        Pointer::new(address.window, self.get(address.base, lane).wrapping_add_signed(address.offset), lane)
    }

    #[inline(always)]
    pub fn test(&self, predicate: Predicate) -> Mask {
        // SAFETY: as in `row`.
        predicate.flip ^ unsafe { self.predicates.get_unchecked(self.predicate_index(predicate)) }
    }

    #[inline(always)]
    pub fn set_predicate(&mut self, predicate: Predicate, value: Mask, mask: Mask) {
        let index = self.predicate_index(predicate);
        // SAFETY: as in `row`.
        let old = unsafe { self.predicates.get_unchecked_mut(index) };
        *old ^= (*old ^ value) & mask;
    }
}
