//! Scalar replacement: stack memory that is only ever accessed at constant offsets is cut into slices, and each slice
//! becomes an SSA variable.

mod slots;

use warpsmith_ir::{Align, Block, Build, Flags, Function, Op, Type, Value, Values};

use self::slots::{Slice, SlotOffset, Slots, pieces};
use crate::cursor::Cursor;
use crate::notes::{Notes, undefined_value};
use crate::pass::{Pass, Scope};
use crate::ssa::{self, Variables};
use crate::tidy::tidy;

pub const SROA: Pass = Pass { name: "sroa", level: 1, run };
/// The same, where `simplify` comes next. It leaves dead code, since to clear that away is a third of its work.
pub const SROA_BEFORE_SIMPLIFY: Pass = Pass { run: replace_slots, ..SROA };

fn run(scope: &Scope, function: &mut Function) -> bool {
    let changed = replace_slots(scope, function);
    if changed {
        tidy(scope, function);
    }
    changed
}

fn replace_slots(scope: &Scope, function: &mut Function) -> bool {
    if !function.insts().any(|value| matches!(function.op(value), Op::Alloca(_))) {
        return false;
    }
    let cfg = scope.flow.cfg(function);
    let Some(mut slots) = Slots::find(scope, function, &cfg) else { return false };
    let types = slots.slices.iter().map(|slice| slice.ty).collect();
    let dominators = scope.flow.dominators(function);
    let birthplaces = slots.birthplaces(&dominators);
    let merges = ssa::merge_points(function, &cfg, &dominators, slots.definitions(), |variable, block| {
        birthplaces[variable as usize] != block && dominators.dominates(birthplaces[variable as usize], block)
    });
    ssa::construct(function, &dominators, types, &merges, |function, block, variables| {
        Rewriter { cursor: Cursor::new(function), slots: &slots, variables, notes: scope.notes }.block(block);
    });
    // A parameter that nobody reads could pin the slot that it points to.
    if merges.values().any(|variables| !variables.is_empty()) {
        tidy(scope, function);
    }
    true
}

/// The source or the destination of a copy.
struct Side {
    /// If it is in a slot that is replaced.
    place: Option<SlotOffset>,
    pointer: Value,
    align: Align,
}

struct Rewriter<'a> {
    cursor: Cursor<'a>,
    slots: &'a Slots,
    variables: &'a mut Variables,
    notes: Option<Notes>,
}

impl Rewriter<'_> {
    fn block(&mut self, block: Block) {
        for value in self.cursor.open(block) {
            // Places are looked up before aliases are resolved: a load may turn out to be the address of another slot.
            let args = self.cursor.function.args(value);
            let [first, second] = [0, 1].map(|position| args.get(position).and_then(|&arg| self.slots.place(arg)));
            if first.or(second).is_none() && self.slots.place(value).is_none() {
                self.cursor.function.resolve_args(value);
                self.cursor.keep(value);
                continue;
            }
            let inst = self.cursor.visit(value);
            let args = self.cursor.function.copy_args(value);
            let length = || args.get(2).and_then(|&length| self.cursor.function.bits(length)).unwrap_or(0);
            let is_mirrored = |place: Option<SlotOffset>| place.is_some_and(|place| self.slots.is_mirrored(place));
            let stays = !matches!(inst.op, Op::Load(_)) && is_mirrored(first.or(self.slots.place(value)));
            let length = length();
            match (inst.op, first) {
                (Op::Load(_), Some(place)) => {
                    let loaded = self.load(place, inst.ty);
                    self.cursor.function.replace(value, loaded);
                }
                (Op::Store(_), Some(place)) => self.store(place, args[1]),
                (Op::MemSet(_), Some(place)) => self.fill(place, args[1], length),
                (Op::MemCopy(to, from) | Op::MemMove(to, from), _) => {
                    let to = Side { place: first, pointer: args[0], align: to };
                    self.copy(to, Side { place: second, pointer: args[1], align: from }, length);
                    continue;
                }
                (Op::LifetimeStart, Some(place)) => {
                    for (variable, slice) in self.slots.whole(place).0 {
                        self.variables.set(variable, self.cursor.function.undef(slice.ty));
                    }
                }
                (op @ Op::Asm(..), Some(place)) if let Some(notes) = self.notes => {
                    let members = self.cursor.function.bits(args[1]).unwrap_or(0);
                    self.change_scope(place, notes, notes.starts_scope(op) == Some(true), members);
                }
                // What is left computes addresses, which only a mirrored slot still needs.
                _ => {}
            }
            if stays {
                self.cursor.keep(value);
            }
        }
        self.cursor.function.resolve_exit(block);
    }

    /// `undef` would let the other passes choose a value, and so hide its use from the sanitizer.
    fn change_scope(&mut self, place: SlotOffset, notes: Notes, starts: bool, members: u64) {
        let (slices, align) = self.slots.whole(place);
        for (variable, Slice { start, ty, .. }) in slices {
            let is_member = start < 64 && members >> start & 1 != 0;
            let may_be_padding = !is_member && !start.is_multiple_of(align.bytes());
            let note = match (starts, may_be_padding) {
                (true, false) => notes.unset,
                (true, true) => notes.padding,
                (false, _) => notes.expired,
            };
            let value = undefined_value(&mut self.cursor, note, ty);
            self.variables.set(variable, value);
        }
    }

    fn load(&mut self, place: SlotOffset, ty: Type) -> Value {
        let (count, piece) = pieces(ty);
        if count == 1 {
            return self.read(place, ty);
        }
        let mut lanes = Values::new();
        for index in 0..count {
            let part = self.read(place.plus(index * size(piece)), piece);
            if piece.is_vector() {
                lanes.extend((0..piece.lanes()).map(|lane| self.cursor.lane(part, lane)))
            } else {
                lanes.push(part)
            }
        }
        self.cursor.make(Op::Build, ty, &lanes)
    }

    fn store(&mut self, place: SlotOffset, value: Value) {
        let (count, piece) = pieces(self.cursor.ty(value));
        if count == 1 {
            return self.write(place, value);
        }
        for index in 0..count {
            let first = index as u32 * piece.lanes();
            let lanes: Values = (first..first + piece.lanes()).map(|lane| self.cursor.lane(value, lane)).collect();
            let part = if piece.is_vector() { self.cursor.make(Op::Build, piece, &lanes) } else { lanes[0] };
            self.write(place.plus(index * size(piece)), part);
        }
    }

    fn fill(&mut self, place: SlotOffset, byte: Value, length: u64) {
        for (offset, ty) in self.slots.parts(place, length) {
            let bytes = self.cursor.make(Op::Build, Type::I8.vector(size(ty) as u32), &vec![byte; size(ty) as usize]);
            let bits = self.cursor.make(Op::Bitcast, integer(size(ty)), &[bytes]);
            self.write(place.plus(offset), bits);
        }
    }

    fn copy(&mut self, to: Side, from: Side, length: u64) {
        let parts = to.place.or(from.place).into_iter().flat_map(|place| self.slots.parts(place, length));
        let read = |(offset, ty): (u64, Type)| match from.place {
            Some(place) => (offset, self.read(place.plus(offset), ty)),
            None => (offset, self.fetch(from.pointer, from.align, offset, ty, length)),
        };
        for (offset, value) in parts.map(read).collect::<Vec<_>>() {
            if let Some(place) = to.place {
                self.write(place.plus(offset), value);
            }
            if to.place.is_none_or(|place| self.slots.is_mirrored(place)) {
                let pointer = self.cursor.offset(to.pointer, offset as i64);
                self.cursor.store(pointer, value, to.align.at(offset), Flags::empty());
            }
        }
    }

    /// A part of the `length` bytes at `source`. Narrow parts come out of the word around them, which they then share.
    fn fetch(&mut self, source: Value, align: Align, offset: u64, ty: Type, length: u64) -> Value {
        let word = offset & !3;
        let is_shared = size(ty) < 4 && align.bytes() >= 4 && offset + size(ty) <= word + 4 && word + 4 <= length;
        let (start, loaded) = if is_shared { (word, Type::I32) } else { (offset, ty) };
        let pointer = self.cursor.offset(source, start as i64);
        let value = self.cursor.load(loaded, pointer, align.at(start), Flags::empty());
        let bits = if is_shared { self.moved(value, word, offset, integer(size(ty))) } else { value };
        self.convert(bits, ty)
    }

    fn read(&mut self, place: SlotOffset, ty: Type) -> Value {
        let wanted = integer(size(ty));
        let mut merged = None;
        for (variable, slice) in self.slots.overlapping(place, size(ty)) {
            let current = self.variables.get(self.cursor.function, variable);
            if (slice.start, slice.size) == (place.offset, size(ty)) {
                return self.convert(current, ty);
            }
            let bits = self.convert(current, integer(slice.size));
            let bits = self.moved(bits, slice.start, place.offset, wanted);
            merged = Some(merged.map_or(bits, |so_far| self.cursor.binary(Op::Or, so_far, bits)));
        }
        let merged = merged.unwrap_or_else(|| self.cursor.function.undef(wanted));
        self.convert(merged, ty)
    }

    fn write(&mut self, place: SlotOffset, value: Value) {
        let length = size(self.cursor.ty(value));
        for (variable, Slice { start, size, ty }) in self.slots.overlapping(place, length) {
            let mut new = value;
            if (start, size) != (place.offset, length) {
                let bits = self.convert(value, integer(length));
                let ones = self.cursor.int(integer(length), -1);
                let [bits, covered] = [bits, ones].map(|each| self.moved(each, place.offset, start, integer(size)));
                let old = self.variables.get(self.cursor.function, variable);
                let old = self.convert(old, integer(size));
                let elsewhere = self.cursor.not(covered);
                let rest = self.cursor.binary(Op::And, old, elsewhere);
                new = self.cursor.binary(Op::Or, rest, bits);
            }
            let new = self.convert(new, ty);
            self.variables.set(variable, new);
        }
    }

    /// Bits that start at byte `from`, as they appear in an integer that starts at byte `to`.
    fn moved(&mut self, bits: Value, from: u64, to: u64, ty: Type) -> Value {
        let lowered = self.cursor.binary_const(Op::Lshr, bits, 8 * to.saturating_sub(from) as i64);
        let resized = self.cursor.resize(Op::Zext, lowered, ty);
        self.cursor.binary_const(Op::Shl, resized, 8 * from.saturating_sub(to) as i64)
    }

    /// Between two types that take the same number of bytes.
    fn convert(&mut self, value: Value, to: Type) -> Value {
        let from = self.cursor.ty(value);
        if from.total_bits() == to.total_bits() {
            return self.cursor.reinterpret(value, to);
        }
        let bits = self.cursor.reinterpret(value, Type::int(from.total_bits()));
        let bits = self.cursor.resize(Op::Zext, bits, Type::int(to.total_bits()));
        self.cursor.reinterpret(bits, to)
    }
}

fn size(ty: Type) -> u64 {
    ty.total_bits().div_ceil(8).into()
}

fn integer(bytes: u64) -> Type {
    Type::int(8 * bytes as u32)
}
