//! Addresses, and the accesses whose outcome is known without looking at other accesses.

use warpsmith_ir::{Align, Build, Effects, Flags, IntCond, Linkage, MemoryKind, Op, Space, Type, Value};

use super::Simplifier;
use crate::location::Location;

/// How many instructions back a load still counts as just made.
const RECENT: usize = 16;
/// How far a pointer is followed back to its object.
const MAX_STEPS: usize = 4;
/// No access gains from an alignment above 16 bytes.
const WIDEST_ALIGN_LOG: u32 = 4;

impl Simplifier<'_> {
    pub(super) fn pointer(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Option<Value> {
        match op {
            Op::PtrAdd => {
                let outer = self.function.bits(args[1])?;
                let (base, inner) = self.with_constant(Op::PtrAdd, args[0])?;
                let sum = self.constant(ty.as_int(), inner.wrapping_add(outer));
                Some(self.emit(op, ty, &[base, sum], flags & self.flags(args[0])))
            }
            Op::SpaceCast => {
                let first = self.operand_of(op, args[0])?;
                let space = self.ty(first).space();
                let is_direct = space != Space::GENERIC && [ty.space(), self.ty(args[0]).space()].contains(&space);
                is_direct.then(|| self.cast(op, first, ty))
            }
            // clang makes a kernel's global pointers generic by way of memory, which keeps their bits.
            Op::IntToPtr => {
                let pointer = self.operand_of(Op::PtrToInt, args[0])?;
                let is_global = self.scope.context.types.memory_kind(self.ty(pointer)) == MemoryKind::Global;
                (is_global && ty == Type::PTR).then(|| self.cast(Op::SpaceCast, pointer, ty))
            }
            _ => {
                let short = self
                    .operand_of(Op::SpaceCast, args[0])
                    .filter(|&short| self.ty(short).space() == self.ty(args[0]).space())?;
                let address = self.make(Op::PtrToInt, self.ty(short).as_int(), &[short]);
                Some(self.resize(Op::Sext, address, ty))
            }
        }
    }

    /// Rust's iterators compare the two ends of a slice, and its `Option` of a reference is a pointer that may be null.
    pub(super) fn compare_addresses(&mut self, cond: IntCond, a: Value, b: Value) -> Option<Value> {
        let is_with_zero = self.function.bits(b) == Some(0);
        match (self.function.op(a), self.function.args(a)) {
            _ if !cond.is_equality() => None,
            (Op::PtrToInt, &[pointer]) if is_with_zero => Some(self.icmp_const(cond, pointer, 0)),
            _ if !self.ty(a).is_pointer() => None,
            _ if is_with_zero && self.is_in_object(a) => Some(self.constant(Type::I1, (cond == IntCond::Ne).into())),
            (Op::Select, &[condition, then, otherwise]) if is_with_zero && [then, otherwise].contains(&b) => {
                let outcomes = [then, otherwise].map(|case| self.icmp(cond, case, b));
                Some(self.select(condition, outcomes[0], outcomes[1]))
            }
            _ => {
                let (left, right) = self.offsets_from_one_base(a, b)?;
                Some(self.icmp(cond, left, right))
            }
        }
    }

    /// Whether a generic pointer leads into a stack slot or a variable, and so is not null.
    fn is_in_object(&self, pointer: Value) -> bool {
        let inner = |&pointer: &Value| {
            self.operand_of(Op::PtrAdd, pointer).filter(|_| self.flags(pointer).contains(Flags::IN_BOUNDS))
        };
        let is_object = |base: Value| match self.function.op(base) {
            Op::Alloca(_) => true,
            Op::Symbol(symbol) => self.scope.context.symbols[symbol].linkage != Linkage::Weak,
            _ => false,
        };
        self.ty(pointer) == Type::PTR && std::iter::successors(Some(pointer), inner).take(MAX_STEPS).any(is_object)
    }

    fn offsets_from_one_base(&mut self, a: Value, b: Value) -> Option<(Value, Value)> {
        let parts =
            |pointer: Value| self.operand_of(Op::PtrAdd, pointer).map(|base| (base, self.function.args(pointer)[1]));
        match (parts(a), parts(b)) {
            (Some((base, offset)), _) if base == b => Some((offset, self.constant(self.ty(offset), 0))),
            (_, Some((base, offset))) if base == a => Some((self.constant(self.ty(offset), 0), offset)),
            (Some((first, left)), Some((second, right))) if first == second => Some((left, right)),
            _ => None,
        }
    }

    /// The length of a slice, from the addresses of its two ends.
    pub(super) fn address_difference(&mut self, a: Value, b: Value) -> Option<Value> {
        let (end, start) = self.operand_of(Op::PtrToInt, a).zip(self.operand_of(Op::PtrToInt, b))?;
        let (left, right) = self.offsets_from_one_base(end, start)?;
        Some(self.binary(Op::Sub, left, right))
    }

    pub(super) fn access(&mut self, value: Value, args: &[Value]) -> Option<Value> {
        let inst = self.function[value];
        // Later passes do not know what a condition says of an address.
        if !self.narrowed.is_empty() {
            let known = Align::of(1 << self.known(args[0]).low_zeros().min(WIDEST_ALIGN_LOG));
            if let Op::Load(access) | Op::Store(access) = &mut self.function[value].op {
                access.align = access.align.max(known);
            }
        }
        let does_nothing = match inst.op {
            Op::Load(_) => {
                let location = Location::of_plain_access(self.scope, self.function, value)?;
                return self
                    .constant_data(location, inst.ty)
                    .or_else(|| self.launch_size(location, inst.ty))
                    .or_else(|| self.either_slot(location, inst.ty));
            }
            Op::Store(_) => {
                self.function.is_undefined(args[1])
                    && Location::of_plain_access(self.scope, self.function, value).is_some()
            }
            // A longer copy may hold a pointer, whose origin would be lost in an integer.
            Op::MemCopy(to, from) | Op::MemMove(to, from)
                if let Some(length @ (1 | 2 | 4)) = self.function.bits(args[2])
                    && to.min(from).bytes() >= length
                    && inst.flags.is_empty()
                    && self.scope.notes.is_none() =>
            {
                let loaded = self.load(Type::int(8 * length as u32), args[1], from, Flags::empty());
                return Some(self.store(args[0], loaded, to, Flags::empty()));
            }
            _ => self.function.bits(args[2]) == Some(0),
        };
        does_nothing.then(|| self.function.undef(Type::VOID))
    }

    /// What the initialiser of a constant has there.
    fn constant_data(&mut self, location: Location, ty: Type) -> Option<Value> {
        let Op::Symbol(symbol) = self.function.op(location.base) else { return None };
        let is_final = self.scope.context.symbols[symbol].linkage != Linkage::Weak && ty.is_small_scalar();
        let variable = self
            .scope
            .context
            .variable(symbol)
            .filter(|variable| is_final && variable.is_constant && !variable.externally_initialized)?;
        let initializer = variable.initializer.as_ref()?;
        let start = u64::try_from(location.offset).ok()?;
        let end = Some(start + location.size?).filter(|&end| end <= variable.size)?;
        let relocations = &initializer.relocations;
        let nearest = relocations[..relocations.partition_point(|relocation| relocation.offset < end)].last();
        match nearest.filter(|relocation| relocation.offset + relocation.size > start) {
            Some(relocation) if (relocation.offset, relocation.size, relocation.ty) == (start, end - start, ty) => {
                let target = self.function.symbol(relocation.symbol, ty);
                Some(self.offset(target, relocation.addend))
            }
            Some(_) => None,
            None => {
                let byte = |at: u64| u64::from(initializer.bytes.get(at as usize).copied().unwrap_or(0));
                Some(self.constant(ty, (start..end).rev().fold(0, |word, at| word << 8 | byte(at))))
            }
        }
    }

    fn align_if_just_read(&self, place: Location) -> Option<Align> {
        let inner = Location::new(self.function, place.base, place.size);
        let wanted = Location { offset: inner.offset.wrapping_add(place.offset), ..inner };
        // A call may have freed it since.
        let recent = self.function[self.block].insts.iter().rev().take(RECENT);
        recent.take_while(|&&earlier| !self.function[earlier].effects().contains(Effects::SIDE_EFFECT)).find_map(
            |&earlier| match self.function.op(earlier) {
                Op::Load(access) if Location::of_plain_access(self.scope, self.function, earlier) == Some(wanted) => {
                    Some(access.align)
                }
                _ => None,
            },
        )
    }

    /// `std::max` gives a reference to one of two places, which it has just compared. Loading both costs nothing,
    /// and frees the locals among them to become registers.
    fn either_slot(&mut self, location: Location, ty: Type) -> Option<Value> {
        let (Op::Select, &[condition, then, otherwise]) =
            (self.function.op(location.base), self.function.args(location.base))
        else {
            return None;
        };
        let places = [then, otherwise].map(|base| Location { base, ..location });
        let in_slots = places.map(|place| place.align_in_slot(self.function));
        let aligns = [0, 1].map(|side| in_slots[side].or_else(|| self.align_if_just_read(places[side])));
        let aligns = [aligns[0]?, aligns[1]?];
        let [then, otherwise] = [(then, aligns[0]), (otherwise, aligns[1])].map(|(pointer, align)| {
            let pointer = self.offset(pointer, location.offset);
            self.load(ty, pointer, align, Flags::empty())
        });
        Some(self.select(condition, then, otherwise))
    }
}
