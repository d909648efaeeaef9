//! Which stack slots can be replaced, and where to cut them.
//!
//! Loads and stores that overlap share one slice. Copies cut nothing, but pass the cuts of one side on to the other.

use smallvec::SmallVec;
use warpsmith_ir::{Align, Block, Cfg, Dominators, Effects, EntityRef, Function, Op, Type, Value, signed};

use super::{integer, size};
use crate::pass::Scope;
use crate::ssa::Variable;

/// A longer copy or fill would become too many instructions.
const MAX_COPY_BYTES: u64 = 2048;
const MAX_MIRRORED_BYTES: u64 = 512;
/// Stands for an offset that is not constant.
const VARIES: u64 = 1 << 63;
const MAX_SLICE_BYTES: u64 = 128;
/// Chains of temporaries mostly run one way or the other, so a few sweeps in each direction reach their ends.
const MAX_SWEEPS: usize = 8;
/// How many pieces are looked at for one that is in a new cut's way. To miss one only makes a slice larger.
const NEIGHBOURS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SlotOffset {
    slot: u32,
    pub offset: u64,
}

impl SlotOffset {
    pub fn plus(self, bytes: u64) -> SlotOffset {
        SlotOffset { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slice {
    pub start: u64,
    pub size: u64,
    pub ty: Type,
}

impl Slice {
    fn end(&self) -> u64 {
        self.start + self.size
    }
}

#[derive(Default)]
struct Slot {
    size: u64,
    align: Align,
    must_stay: bool,
    /// It is read at an offset that is not constant. So it stays and is still written, but its other loads are replaced,
    /// which may yet show that offset.
    is_mirrored: bool,
    is_loaded: bool,
    /// The block in which a note to the sanitizer has just ended its scope.
    ended_in: Option<Block>,
    /// What loads and stores touch.
    pieces: SmallVec<[Slice; 2]>,
    /// What copies and fills touch, from start to end.
    stretches: SmallVec<[(u64, u64); 1]>,
    /// The latest block that overwrote all of it.
    overwritten_in: Option<Block>,
    is_read_across_blocks: bool,
    /// The block of the first access, if that overwrites all of it and no other can come before.
    birthplace: Option<Block>,
    is_touched: bool,
    /// Its range in `Slots::slices`.
    variables: (Variable, Variable),
}

/// Where each pointer into a slot points. Few values are such pointers, so the table for all of them is kept small.
#[derive(Default)]
struct Places {
    /// One more than the position in `list`, or 0.
    numbers: Vec<u32>,
    list: Vec<SlotOffset>,
}

impl Places {
    #[inline]
    fn get(&self, pointer: Value) -> Option<SlotOffset> {
        Some(self.list[self.numbers.get(pointer.index())?.checked_sub(1)? as usize])
    }

    fn set(&mut self, pointer: Value, place: SlotOffset) {
        self.list.push(place);
        self.numbers[pointer.index()] = self.list.len() as u32;
    }
}

#[derive(Default)]
pub struct Slots {
    slots: Vec<Slot>,
    places: Places,
    writes: Vec<(SlotOffset, u64, Block)>,
    /// The slots that may be accessed outside the block that first fills them, and where.
    visits: Vec<(u32, Block)>,
    /// Copies from slot to slot, with their lengths.
    links: Vec<([SlotOffset; 2], u64)>,
    /// One for each variable.
    pub slices: Vec<Slice>,
}

/// A vector is accessed as so many pieces of this type: lanes, or the 32-bit registers that narrow lanes share.
pub fn pieces(ty: Type) -> (u64, Type) {
    match ty.bits() {
        32 | 64 => (ty.lanes().into(), ty.scalar()),
        bits @ (8 | 16) if ty.total_bits().is_multiple_of(32) => ((ty.total_bits() / 32).into(), ty.vector(32 / bits)),
        _ => (1, ty),
    }
}

impl Slots {
    /// `None` if every slot must stay.
    pub fn find(scope: &Scope, function: &Function, cfg: &Cfg) -> Option<Slots> {
        let mut slots = Slots::default();
        slots.places.numbers = vec![0; function.values.len()];
        for &block in &cfg.order {
            function[block].insts.iter().for_each(|&value| slots.note(scope, function, value, block));
            function[block].exit.operands().for_each(|value| slots.pin(value));
        }
        for slot in slots.slots.iter_mut().filter(|slot| slot.is_mirrored) {
            slot.must_stay |= !slot.is_loaded || slot.size > MAX_MIRRORED_BYTES || scope.notes.is_some();
        }
        for slot in slots.slots.iter_mut().filter(|slot| !slot.must_stay) {
            slot.pieces.sort_unstable();
            slot.pieces.dedup_by_key(|piece| (piece.start, piece.size, piece.ty.total_bits()));
        }
        slots.share_cuts();
        (0..slots.slots.len()).for_each(|slot| slots.cut(slot));
        slots.slots.iter().any(|slot| !slot.must_stay).then_some(slots)
    }

    fn pin(&mut self, pointer: Value) {
        if let Some(place) = self.places.get(pointer) {
            self.slots[place.slot as usize].must_stay = true;
        }
    }

    /// A use of a pointer whose offset is not constant.
    fn note_indexed(&mut self, function: &Function, user: Value, position: usize, slot: u32) {
        let is_plain = !function[user].effects().contains(Effects::SIDE_EFFECT);
        match (function.op(user), position) {
            (Op::PtrAdd | Op::SpaceCast, 0) if function.ty(user).is_scalar() => {
                self.places.set(user, SlotOffset { slot, offset: VARIES });
                self.slots[slot as usize].is_mirrored = true;
            }
            (Op::Load(_), 0) | (Op::MemCopy(..) | Op::MemMove(..), 1) if is_plain => {}
            _ => self.slots[slot as usize].must_stay = true,
        }
    }

    fn note(&mut self, scope: &Scope, function: &Function, value: Value, block: Block) {
        let inst = &function[value];
        let args = function.args(value);
        if let (Op::Alloca(align), Some(size)) = (inst.op, args.first().and_then(|&size| function.bits(size))) {
            self.places.set(value, SlotOffset { slot: self.slots.len() as u32, offset: 0 });
            return self.slots.push(Slot { size, align, ..Slot::default() });
        }
        for (position, &arg) in args.iter().enumerate().rev() {
            let Some(place) = self.places.get(arg) else { continue };
            let is_plain = !inst.effects().contains(Effects::SIDE_EFFECT);
            let constant = |position: usize| function.bits(args[position]);
            match (inst.op, position) {
                _ if place.offset == VARIES => self.note_indexed(function, value, position, place.slot),
                (Op::SpaceCast, 0) => self.places.set(value, place),
                (Op::PtrAdd, 0) if let Some(bits) = constant(1) => {
                    self.places.set(value, place.plus(signed(bits, inst.ty.bits()) as u64))
                }
                (Op::PtrAdd, 0) => self.note_indexed(function, value, position, place.slot),
                (Op::Load(_) | Op::Store(_), 0) if is_plain => {
                    self.slots[place.slot as usize].is_loaded |= args.len() == 1;
                    let ty = function.accessed_type(value);
                    if self.touch(place, scope.context.types.store_size(ty), args.len() > 1, block) {
                        let (count, ty) = pieces(ty);
                        let list = &mut self.slots[place.slot as usize].pieces;
                        let is_known =
                            count == 1 && list.last().is_some_and(|last| (last.start, last.ty) == (place.offset, ty));
                        list.extend((0..count).filter(|_| !is_known).map(|index| Slice {
                            start: place.offset + index * size(ty),
                            size: size(ty),
                            ty,
                        }));
                    }
                }
                (Op::MemCopy(..) | Op::MemMove(..) | Op::MemSet(_), _)
                    if is_plain && let Some(length @ ..=MAX_COPY_BYTES) = constant(2) =>
                {
                    if self.touch(place, length, position == 0, block) {
                        self.slots[place.slot as usize].stretches.push((place.offset, place.offset + length));
                        self.links.extend(
                            self.places
                                .get(args[1])
                                .filter(|from| position == 0 && from.offset != VARIES)
                                .map(|from| ([place, from], length)),
                        );
                    }
                }
                // That says nothing new, and would hide where the slot is first filled.
                (Op::LifetimeStart, _) if block == Block::ENTRY => {}
                (Op::LifetimeStart, _) => _ = self.touch(place, self.slots[place.slot as usize].size, true, block),
                (Op::LifetimeEnd, _) => {}
                (op @ Op::Asm(..), 0) if let Some(starts) = scope.notes.and_then(|it| it.starts_scope(op)) => {
                    let slot = place.slot as usize;
                    self.slots[slot].ended_in = None;
                    self.touch(place, self.slots[slot].size, true, block);
                    self.slots[slot].ended_in = (!starts).then_some(block);
                }
                _ => self.pin(arg),
            }
        }
    }

    /// Says whether the slot can still be replaced.
    fn touch(&mut self, place: SlotOffset, length: u64, is_write: bool, block: Block) -> bool {
        let slot = &mut self.slots[place.slot as usize];
        // A faulty access is left for the machine to report.
        slot.must_stay |= place.offset.checked_add(length).is_none_or(|end| end > slot.size);
        slot.must_stay |= slot.ended_in == Some(block);
        if is_write {
            self.writes.push((place, length, block));
            slot.overwritten_in = if length == slot.size { Some(block) } else { slot.overwritten_in };
        }
        slot.is_read_across_blocks |= slot.overwritten_in != Some(block);
        if !std::mem::replace(&mut slot.is_touched, true) {
            slot.birthplace = slot.overwritten_in.filter(|&block| block != Block::ENTRY);
        } else if slot.birthplace.is_some_and(|birthplace| birthplace != block) {
            self.visits.push((place.slot, block));
        }
        !slot.must_stay
    }

    fn share_cuts(&mut self) {
        self.links.retain(|(places, _)| places.iter().all(|place| !self.slots[place.slot as usize].must_stay));
        for _ in 0..MAX_SWEEPS {
            let mut changed = false;
            for &([a, b], length) in &self.links {
                for (from, to) in [(a, b), (b, a)] {
                    let source = &self.slots[from.slot as usize].pieces;
                    let inside = source[source.partition_point(|piece| piece.start < from.offset)..]
                        .iter()
                        .take_while(|piece| piece.end() <= from.offset + length);
                    let moved: SmallVec<[Slice; 8]> =
                        inside.map(|&piece| Slice { start: piece.start - from.offset + to.offset, ..piece }).collect();
                    let target = &mut self.slots[to.slot as usize].pieces;
                    for piece in moved {
                        // What the other side accesses by itself decides how it is cut.
                        let at = target.partition_point(|other| other.start < piece.end());
                        if target[..at].iter().rev().take(NEIGHBOURS).all(|other| other.end() <= piece.start) {
                            target.insert(at, piece);
                            changed = true;
                        }
                    }
                }
            }
            if !changed {
                break;
            }
            self.links.reverse();
        }
    }

    fn cut(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        let first = self.slices.len();
        if slot.must_stay {
            return;
        }
        let mut slices = SmallVec::<[Slice; 8]>::new();
        for &piece in &slot.pieces {
            match slices.last_mut().filter(|last| piece.start < last.end()) {
                Some(last) => {
                    last.size = last.size.max(piece.end() - last.start);
                    last.ty = integer(last.size.min(MAX_SLICE_BYTES));
                }
                None => slices.push(piece),
            }
        }
        slot.must_stay = slices.iter().any(|slice| slice.size > MAX_SLICE_BYTES);
        if !slot.must_stay && !slot.stretches.is_empty() {
            // A copy carries all the bits of its bytes, which a type such as `i1` would lose.
            let is_partial = |slice: &&mut Slice| !slice.ty.total_bits().is_multiple_of(8);
            slices.iter_mut().filter(is_partial).for_each(|slice| slice.ty = integer(slice.size));
        }
        slot.stretches.sort_unstable();
        // Bytes that are only ever copied go in words.
        let typed = slices.len();
        let mut done = 0;
        for &(start, end) in &slot.stretches {
            done = done.max(start);
            while done < end {
                let next = slices[..typed].get(slices[..typed].partition_point(|slice| slice.end() <= done)).copied();
                match next.filter(|next| next.start <= done) {
                    Some(covering) => done = covering.end(),
                    None => {
                        let room = next.map_or(end, |next| next.start.min(end)) - done;
                        let size = 1 << room.ilog2().min(done.trailing_zeros()).min(2);
                        slices.push(Slice { start: done, size, ty: integer(size) });
                        done += size;
                    }
                }
            }
        }
        slices.sort_unstable();
        self.slices.extend(slices);
        slot.variables = (first as Variable, self.slices.len() as Variable);
    }

    /// Where a pointer points, if that is into a slot that is replaced.
    #[inline]
    pub fn place(&self, pointer: Value) -> Option<SlotOffset> {
        self.places.get(pointer).filter(|place| !self.slots[place.slot as usize].must_stay && place.offset != VARIES)
    }

    pub fn is_mirrored(&self, place: SlotOffset) -> bool {
        self.slots[place.slot as usize].is_mirrored
    }

    #[inline]
    pub fn overlapping(&self, place: SlotOffset, length: u64) -> impl Iterator<Item = (Variable, Slice)> {
        let (first, end) = self.slots[place.slot as usize].variables;
        let skipped = self.slices[first as usize..end as usize].partition_point(|slice| slice.end() <= place.offset);
        let rest = (first + skipped as Variable..end).map(|variable| (variable, self.slices[variable as usize]));
        rest.take_while(move |(_, slice)| length > 0 && slice.start < place.offset + length)
    }

    /// All the slices of a slot, and its alignment.
    pub fn whole(&self, place: SlotOffset) -> (impl Iterator<Item = (Variable, Slice)>, Align) {
        let Slot { size, align, .. } = self.slots[place.slot as usize];
        (self.overlapping(place, size), align)
    }

    /// A stretch as the parts that its slices make of it: each an offset into the stretch, and a type.
    pub fn parts(&self, place: SlotOffset, length: u64) -> impl Iterator<Item = (u64, Type)> {
        self.overlapping(place, length).map(move |(_, slice)| {
            let start = slice.start.max(place.offset);
            let end = slice.end().min(place.offset + length);
            (start - place.offset, if end - start == slice.size { slice.ty } else { integer(end - start) })
        })
    }

    /// For each variable, a block that gives it a value before any use. It needs no parameters above that block, and in a
    /// nest of loops it would get one at every level.
    pub fn birthplaces(&mut self, dominators: &Dominators) -> Vec<Block> {
        for &(slot, block) in &self.visits {
            self.slots[slot as usize].birthplace.take_if(|birthplace| !dominators.dominates(*birthplace, block));
        }
        let mut birthplaces = vec![Block::ENTRY; self.slices.len()];
        for Slot { variables: (first, end), birthplace, .. } in &self.slots {
            birthplaces[*first as usize..*end as usize].fill(birthplace.unwrap_or(Block::ENTRY));
        }
        birthplaces
    }

    pub fn definitions(&self) -> Vec<(Variable, Block)> {
        let matters = |(place, _, block): &&(SlotOffset, u64, Block)| {
            let slot = &self.slots[place.slot as usize];
            *block != Block::ENTRY && !slot.must_stay && slot.is_read_across_blocks
        };
        let written = |&(place, length, block): &(SlotOffset, u64, Block)| {
            self.overlapping(place, length).map(move |(variable, _)| (variable, block))
        };
        self.writes.iter().filter(matters).flat_map(written).collect()
    }
}
