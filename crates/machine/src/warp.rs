//! The state of one warp: registers, predicates and local memory.

// Every step indexes rows and predicates, and checking that is a good part of a simple one.
#![allow(unsafe_code)]

pub const LANES: usize = 32;

/// One bit for each lane.
pub type Mask = u32;
pub const ALL: Mask = !0;

/// The lanes of a mask, from the lowest.
#[inline(always)]
pub fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask))?;
        mask &= mask - 1;
        Some(lane)
    })
}

#[inline(always)]
pub fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// The lanes for which `test` holds.
#[inline(always)]
pub fn mask_where(test: impl Fn(usize) -> bool) -> Mask {
    Row::from_fn(
        #[inline(always)]
        |lane| u32::from(test(lane)).wrapping_neg(),
    )
    .signs()
}

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask & 1 << lane != 0
}

/// One 32-bit word in every lane. A narrower value leaves the upper bits unspecified; a wider one takes several rows,
/// so that every loop has the same shape, and splitting or joining a value is a copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(align(64))]
pub struct Row(pub [u32; LANES]);

impl Row {
    #[inline(always)]
    pub fn splat(word: u32) -> Row {
        Row([word; LANES])
    }

    #[inline(always)]
    pub fn from_fn(mut word: impl FnMut(usize) -> u32) -> Row {
        let mut row = Row::default();
        for lane in 0..LANES {
            row.0[lane] = word(lane);
        }
        row
    }

    /// All ones in the lanes of `mask`. From a table, since a compiler that sees a choice here makes masked stores, which
    /// some CPUs do slowly.
    #[inline(always)]
    fn of_mask(mask: Mask) -> Row {
        #[repr(align(32))]
        struct Spread([[u32; 8]; 256]);
        static SPREAD: Spread = {
            let (mut table, mut at) = ([[0; 8]; 256], 0);
            while at < 256 * 8 {
                table[at / 8][at % 8] = (((at / 8) >> (at % 8)) as u32 & 1).wrapping_neg();
                at += 1;
            }
            Spread(table)
        };
        let mut row = Row::default();
        let parts = row.0.as_chunks_mut::<8>().0.iter_mut().zip(mask.to_le_bytes());
        parts.for_each(|(part, bits)| *part = SPREAD.0[usize::from(bits)]);
        row
    }

    /// The lanes whose top bit is set. No compiler finds these instructions for itself.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn signs(self) -> Mask {
        use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32};
        // SAFETY: every x86-64 has SSE2, and both types are 128 plain bytes.
        unsafe {
            let [a, b, c, d, e, f, g, h] = std::mem::transmute::<[u32; LANES], [__m128i; 8]>(self.0);
            let low = _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)));
            let high = _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(e, f), _mm_packs_epi32(g, h)));
            (high as Mask) << 16 | low as Mask
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    fn signs(self) -> Mask {
        (0..LANES).fold(0, |mask, lane| mask | (self.0[lane] as i32 >> 31) as u32 & 1 << lane)
    }

    /// Takes the lanes of `mask` from `new`.
    #[inline(always)]
    pub fn blend(&mut self, new: &Row, mask: Mask) {
        if mask == ALL {
            *self = *new;
        } else {
            let chosen = Row::of_mask(mask);
            *self = Row::from_fn(|lane| self.0[lane] ^ (self.0[lane] ^ new.0[lane]) & chosen.0[lane]);
        }
    }

    #[inline(always)]
    pub fn is_zero_in(mut self, mask: Mask) -> bool {
        if mask != ALL {
            self.blend(&Row::default(), !mask);
        }
        self.0.iter().fold(0, |bits, word| bits | word) == 0
    }

    /// The word of the first lane of `mask`, and which of its lanes agree with that.
    #[inline(always)]
    pub fn leading_group(&self, mask: Mask) -> (u32, Mask) {
        let word = self.0[first_lane(mask)];
        (
            word,
            mask & mask_where(
                #[inline(always)]
                |lane| self.0[lane] == word,
            ),
        )
    }
}

/// A value in the register file: its first row, and how many of its bits count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub row: u32,
    pub bits: u32,
}

impl Slot {
    /// Where the current function's frame starts, in local memory. Its upper word stays zero.
    pub const FRAME: Slot = Slot { row: 0, bits: 64 };
    /// Where local memory ends.
    pub const STACK: Slot = Slot { row: 2, bits: 32 };
    pub const CARRY: Slot = Slot { row: 3, bits: 32 };
    /// What a lane leaves for others while it waits for them, and what a barrier leaves for it.
    pub const EXCHANGE: Slot = Slot { row: 4, bits: 64 };
    /// The lanes that a waiting lane waits for.
    pub const MEMBERS: Slot = Slot { row: 6, bits: 32 };
    /// Words on their way from memory to some lanes of a register.
    pub const LOADED: Slot = Slot { row: 7, bits: 32 };
    /// How many rows are taken by the above.
    pub const RESERVED: u32 = 8;

    pub fn at(row: u32) -> Slot {
        Slot { row, bits: 32 }
    }

    /// In bytes, which a loop over warps works out once. With an index, the compiler scales it for each.
    #[inline(always)]
    fn offset(self) -> usize {
        self.row as usize * size_of::<Row>()
    }

    pub fn rows(self) -> u32 {
        self.bits.div_ceil(32)
    }

    #[inline(always)]
    pub fn word(self, index: u32) -> Slot {
        Slot { row: self.row + index, bits: 32 }
    }

    pub fn with_bits(self, bits: u32) -> Slot {
        Slot { bits, ..self }
    }
}

/// A slot to be written.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub slot: Slot,
    /// All lanes if the value dies before any other lane runs: then no inactive lane has anything there to keep.
    pub spare: Mask,
}

impl Target {
    pub fn lasting(slot: Slot) -> Target {
        Target { slot, spare: 0 }
    }

    pub fn word(self, index: u32) -> Target {
        Target { slot: self.slot.word(index), ..self }
    }
}

/// A predicate register, or its opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    pub index: u32,
    pub flip: Mask,
}

impl Predicate {
    pub const FALSE: Predicate = Predicate::at(0);
    /// Takes what nobody reads.
    pub const SINK: Predicate = Predicate::at(1);
    /// A lane's vote, while it waits for the others.
    pub const VOTE: Predicate = Predicate::at(2);
    pub const RESERVED: u32 = 3;

    pub const fn at(index: u32) -> Predicate {
        Predicate { index, flip: 0 }
    }

    pub fn not(self) -> Predicate {
        Predicate { flip: !self.flip, ..self }
    }
}

/// The pattern of a register's lanes: each half of the warp holds its start, and then one stride more in each lane.
#[derive(Clone, Copy, Debug, Default, Hash)]
#[repr(align(32))]
pub struct Shape {
    pub starts: [u64; 2],
    pub stride: u64,
}

#[derive(Debug, Hash)]
pub struct Warp {
    rows: Vec<Row>,
    predicates: Vec<Mask>,
    /// For each row, the lanes that `shapes` is true of. A write makes it none.
    shaped: Vec<Mask>,
    shapes: Vec<Shape>,
    /// Interleaved as on a GPU: a row holds the same word of every lane's local memory.
    pub local: Vec<Row>,
    /// The lanes that exist and have not exited.
    pub live: Mask,
    /// How often it has lately looked at memory that others may change. A loop that does is probably waiting.
    pub polls: u32,
}

/// A slot's last word lies fewer rows than this after its first.
const WIDEST_SLOT: usize = 8;

impl Warp {
    /// The warp may then be given only the slots and predicates of a program that has these numbers of them.
    pub fn new(rows: u32, predicates: u32) -> Warp {
        let (rows, predicates) = (rows as usize + WIDEST_SLOT, vec![0; predicates as usize]);
        let (shaped, shapes) = (vec![0; rows], vec![Shape::default(); rows]);
        Warp { rows: vec![Row::default(); rows], predicates, shaped, shapes, local: Vec::new(), live: 0, polls: 0 }
    }

    #[inline(always)]
    pub fn row(&self, slot: Slot) -> &Row {
        // SAFETY: the decoder takes every slot from the program's rows.
        unsafe { &*self.rows.as_ptr().byte_add(slot.offset()) }
    }

    #[inline(always)]
    pub fn row_mut(&mut self, slot: Slot) -> &mut Row {
        // SAFETY: as in `row`.
        unsafe {
            let row = self.rows.as_mut_ptr().byte_add(slot.offset());
            *self.shaped.get_unchecked_mut(slot.row as usize) = 0;
            &mut *row
        }
    }

    /// Whether `shape` is true of a register in these lanes.
    #[inline(always)]
    pub fn knows_shape(&self, slot: Slot, mask: Mask) -> bool {
        // SAFETY: as in `row`.
        mask & !unsafe { *self.shaped.get_unchecked(slot.row as usize) } == 0
    }

    #[inline(always)]
    pub fn shape(&self, slot: Slot) -> Shape {
        // SAFETY: as in `row`.
        unsafe { *self.shapes.get_unchecked(slot.row as usize) }
    }

    /// It is kept with the first row, which every write of the register includes.
    #[inline(always)]
    pub fn remember_shape(&mut self, slot: Slot, shape: Shape, mask: Mask) {
        // SAFETY: as in `row`.
        unsafe {
            *self.shapes.get_unchecked_mut(slot.row as usize) = shape;
            *self.shaped.get_unchecked_mut(slot.row as usize) = mask;
        }
    }

    /// For a register that had a shape until `amount`, which has one, was added to it.
    #[inline(always)]
    pub fn add_shape(&mut self, slot: Slot, amount: Slot, mask: Mask) {
        let (old, amount) = (self.shape(slot), self.shape(amount));
        let starts = [0, 1].map(|half| old.starts[half].wrapping_add(amount.starts[half]));
        self.remember_shape(slot, Shape { starts, stride: old.stride + amount.stride }, mask);
    }

    #[inline(always)]
    pub fn set_row(&mut self, target: Target, row: &Row, mask: Mask) {
        self.row_mut(target.slot).blend(row, mask | target.spare);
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
    pub fn test(&self, predicate: Predicate) -> Mask {
        // SAFETY: the decoder takes every predicate from the program's.
        predicate.flip ^ unsafe { self.predicates.get_unchecked(predicate.index as usize) }
    }

    #[inline(always)]
    pub fn set_predicate(&mut self, predicate: Predicate, value: Mask, mask: Mask) {
        // SAFETY: as in `test`.
        let old = unsafe { self.predicates.get_unchecked_mut(predicate.index as usize) };
        *old ^= (*old ^ value) & mask;
    }
}
