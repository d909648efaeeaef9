//! Addresses, and the accesses whose outcome is known without looking at other accesses.

use warpsmith_ir::{Align, Build, Flags, Linkage, MemoryKind, Op, Space, Type, Value};

use super::Simplifier;
use crate::location::Location;

/// How many instructions back a load still counts as just made.
const RECENT: usize = 16;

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

    pub(super) fn access(&mut self, value: Value, args: &[Value]) -> Option<Value> {
        let inst = self.function[value];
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
        self.function[self.block].insts.iter().rev().take(RECENT).find_map(|&earlier| match self.function.op(earlier) {
            Op::Load(access) if Location::of_plain_access(self.scope, self.function, earlier) == Some(wanted) => {
                Some(access.align)
            }
            _ => None,
        })
    }

    /// `std::max` gives a reference to one of two places, which it has just compared. Loading both frees the locals among
    /// them to become registers.
    fn either_slot(&mut self, location: Location, ty: Type) -> Option<Value> {
        let (Op::Select, &[condition, then, otherwise]) =
            (self.function.op(location.base), self.function.args(location.base))
        else {
            return None;
        };
        let places = [then, otherwise].map(|base| Location { base, ..location });
        let in_slots = places.map(|place| place.align_in_slot(self.function));
        if in_slots == [None; 2] {
            return None;
        }
        let aligns = [0, 1].map(|side| in_slots[side].or_else(|| self.align_if_just_read(places[side])));
        let aligns = [aligns[0]?, aligns[1]?];
        let [then, otherwise] = [(then, aligns[0]), (otherwise, aligns[1])].map(|(pointer, align)| {
            let pointer = self.offset(pointer, location.offset);
            self.load(ty, pointer, align, Flags::empty())
        });
        Some(self.select(condition, then, otherwise))
    }
}
