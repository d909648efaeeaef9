//! Missing atomic operations become loops around compare-and-swap, on the enclosing word if they are narrow.

use warpsmith_ir::{Access, Align, AtomicOp, Build, Flags, IntCond, Op, Type, Value, mask};

use super::Legalizer;
use crate::legality::Legality;

/// The word that holds a value, and the value's place in it.
struct Cell {
    pointer: Value,
    word: Type,
    value: Type,
    /// In bits. `None` where the value is the whole word.
    shift: Option<Value>,
}

impl<L: Legality> Legalizer<'_, L> {
    pub(super) fn atomic(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        let pointer = args[0];
        match op {
            _ if !self.is_contended(self.ty(pointer).space()) => self.unshared(op, ty, args, flags),
            Op::Load(_) => {
                let bits = self.emit(op, Type::int(ty.total_bits()), args, flags);
                self.reinterpret(bits, ty)
            }
            Op::Store(_) => {
                let bits = self.reinterpret(args[1], Type::int(self.ty(args[1]).total_bits()));
                self.emit(op, ty, &[pointer, bits], flags)
            }
            Op::Atomic(AtomicOp::Sub, access) if matches!(ty, Type::I32 | Type::I64) => {
                let negated = self.negate(args[1]);
                self.emit(Op::Atomic(AtomicOp::Add, access), ty, &[pointer, negated], flags)
            }
            Op::Atomic(update, access) => {
                self.retry(pointer, ty, access, |this, old| this.updated(update, old, args[1]))
            }
            Op::CompareExchange(access) => {
                self.retry(pointer, ty, access, |this, old| this.exchanged(old, args[1], args[2]))
            }
            _ => unreachable!("{op:?} is no memory access"),
        }
    }

    /// No other thread can write here, so plain accesses will do.
    fn unshared(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) | Op::CompareExchange(access)) = op else {
            unreachable!("{op:?} is no memory access")
        };
        if let Op::Store(_) = op {
            return self.store(args[0], args[1], access.align, flags);
        }
        let old = self.load(ty, args[0], access.align, flags);
        let new = match op {
            Op::Atomic(update, _) => self.updated(update, old, args[1]),
            Op::CompareExchange(_) => self.exchanged(old, args[1], args[2]),
            _ => return old,
        };
        self.store(args[0], new, access.align, flags);
        old
    }

    /// Swaps in `change` of the old value until no other thread has come between, and gives the old value.
    fn retry(
        &mut self,
        pointer: Value,
        ty: Type,
        access: Access,
        change: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let cell = self.cell(pointer, Type::int(ty.total_bits()));
        let align = Align::of((cell.word.bits() / 8).into());
        // The first load is only a guess, which the swap confirms.
        let guess = self.load(cell.word, cell.pointer, align, Flags::VOLATILE);
        let (header, state) = self.begin_loop(&[guess]);
        let expected = state[0];
        let shifted = cell.shift.map_or(expected, |shift| self.binary(Op::Lshr, expected, shift));
        let old = self.cast(Op::Trunc, shifted, cell.value);
        let old = self.reinterpret(old, ty);
        let new = change(self, old);
        let mut word = self.reinterpret(new, cell.value);
        if let Some(shift) = cell.shift {
            let new = self.make(Op::Zext, cell.word, &[word]);
            let ones = self.constant(cell.word, mask(cell.value.bits()));
            let [new, place] = [new, ones].map(|bits| self.binary(Op::Shl, bits, shift));
            let elsewhere = self.not(place);
            let others = self.binary(Op::And, expected, elsewhere);
            word = self.binary(Op::Or, others, new);
        }
        let found =
            self.make(Op::CompareExchange(Access { align, ..access }), cell.word, &[cell.pointer, expected, word]);
        let again = self.icmp(IntCond::Ne, found, expected);
        self.end_loop(header, again, &[found]);
        old
    }

    fn cell(&mut self, pointer: Value, value: Type) -> Cell {
        if value.bits() >= self.legality.narrowest_exchange() {
            return Cell { pointer, word: value, value, shift: None };
        }
        let address = self.make(Op::PtrToInt, self.ty(pointer).as_int(), &[pointer]);
        let byte = self.binary_const(Op::And, address, 3);
        let back = self.negate(byte);
        let byte = self.resize(Op::Zext, byte, Type::I32);
        let shift = Some(self.binary_const(Op::Shl, byte, 3));
        Cell { pointer: self.binary(Op::PtrAdd, pointer, back), word: Type::I32, value, shift }
    }

    fn exchanged(&mut self, old: Value, expected: Value, new: Value) -> Value {
        let [found, expected] =
            [old, expected].map(|value| self.reinterpret(value, Type::int(self.ty(old).total_bits())));
        let matches = self.icmp(IntCond::Eq, found, expected);
        self.select(matches, new, old)
    }

    fn updated(&mut self, update: AtomicOp, old: Value, operand: Value) -> Value {
        let op = match update {
            AtomicOp::Exchange => return operand,
            AtomicOp::Nand => {
                let both = self.binary(Op::And, old, operand);
                return self.not(both);
            }
            AtomicOp::IncrementWrap => {
                let wraps = self.icmp(IntCond::Uge, old, operand);
                let next = self.binary_const(Op::Add, old, 1);
                let zero = self.constant(self.ty(old), 0);
                return self.select(wraps, zero, next);
            }
            // From zero, as from anything above the operand, one less is no lower than the operand.
            AtomicOp::DecrementWrap => {
                let next = self.binary_const(Op::Sub, old, 1);
                return self.binary(Op::Umin, next, operand);
            }
            AtomicOp::SubIfEnough => {
                let is_enough = self.icmp(IntCond::Uge, old, operand);
                let rest = self.binary(Op::Sub, old, operand);
                return self.select(is_enough, rest, old);
            }
            _ => update.binary().expect("the others are above"),
        };
        self.binary(op, old, operand)
    }
}
