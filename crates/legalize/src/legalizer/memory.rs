//! Copying and filling memory, and the buffer of a variadic call.

use warpsmith_ir::{Align, Build, Flags, IntCond, MemoryKind, Op, SignatureId, Type, Value, Values};

use super::Legalizer;
use super::legal::PACKED;
use crate::legality::Legality;

/// A known length of up to this many accesses needs no loop.
const MOST_UNROLLED: u64 = 32;

/// One `memcpy`, `memmove` or `memset`.
#[derive(Clone, Copy)]
struct Transfer {
    to: Value,
    /// A pointer, or the byte to fill with.
    from: Value,
    /// The widest access that both sides allow, in bytes.
    unit: u64,
    flags: Flags,
    /// Whether a loop starts at the highest address.
    backwards: bool,
}

impl<L: Legality> Legalizer<'_, L> {
    pub(super) fn memory_block(&mut self, op: Op, args: &[Value], flags: Flags) -> Value {
        let align = match op {
            Op::MemCopy(to, from) | Op::MemMove(to, from) => to.min(from),
            Op::MemSet(to) => to,
            _ => unreachable!("{op:?} is no block operation"),
        };
        let unit = align.bytes().min(self.context.target().widest_access);
        let transfer = Transfer { to: args[0], from: args[1], unit, flags, backwards: false };
        let length = self.resize(Op::Zext, args[2], Type::I64);
        match self.function.bits(length) {
            Some(length) if length / transfer.unit <= MOST_UNROLLED => self.straight(transfer, 0, length),
            _ if matches!(op, Op::MemMove(..)) => self.overlapping(transfer, length),
            _ => self.looped(transfer, length),
        }
        self.nothing()
    }

    /// All loads come before the first store, so the two sides may overlap.
    fn straight(&mut self, transfer: Transfer, mut offset: u64, end: u64) {
        let mut pieces = Vec::new();
        while offset < end {
            let size = transfer.unit.min(1 << (end - offset).ilog2());
            let at = self.constant(Type::I64, offset);
            pieces.push((at, size, self.fetch(transfer, at, size)));
            offset += size;
        }
        pieces.into_iter().for_each(|(at, size, value)| self.put(transfer, at, size, value));
    }

    /// Copies backwards if the destination lies above the source.
    fn overlapping(&mut self, transfer: Transfer, length: Value) {
        let same_space = self.ty(transfer.to) == self.ty(transfer.from);
        let [to, from] = [transfer.to, transfer.from]
            .map(|pointer| if same_space { pointer } else { self.cast(Op::SpaceCast, pointer, Type::PTR) });
        for (cond, backwards) in [(IntCond::Ugt, true), (IntCond::Ule, false)] {
            let applies = self.icmp(cond, to, from);
            self.when(applies, &[], |this| {
                this.looped(Transfer { backwards, ..transfer }, length);
                Values::new()
            });
        }
    }

    /// Whole units, and then the bytes that are left; or all that in reverse.
    fn looped(&mut self, transfer: Transfer, length: Value) {
        let start = self.constant(Type::I64, 0);
        let middle = self.binary_const(Op::And, length, -(transfer.unit as i64));
        for is_tail in [transfer.backwards, !transfer.backwards] {
            match (is_tail, self.function.bits(middle).zip(self.function.bits(length))) {
                (false, _) => self.stretch(transfer, [start, middle], transfer.unit),
                (true, Some((middle, end))) => self.straight(transfer, middle, end),
                (true, None) if transfer.unit > 1 => self.stretch(transfer, [middle, length], 1),
                (true, None) => {}
            }
        }
    }

    fn stretch(&mut self, transfer: Transfer, [start, end]: [Value; 2], size: u64) {
        let has_work = self.icmp(IntCond::Ne, start, end);
        self.when(has_work, &[], |this| {
            let (first, last, step) = if transfer.backwards { (end, start, Op::Sub) } else { (start, end, Op::Add) };
            let (header, state) = this.begin_loop(&[first]);
            let next = this.binary_const(step, state[0], size as i64);
            let at = if transfer.backwards { next } else { state[0] };
            let value = this.fetch(transfer, at, size);
            this.put(transfer, at, size, value);
            let again = this.icmp(IntCond::Ne, next, last);
            this.end_loop(header, again, &[next]);
            Values::new()
        });
    }

    fn fetch(&mut self, transfer: Transfer, at: Value, size: u64) -> Value {
        let ty = if size > 8 { Type::I32.vector(size as u32 / 4) } else { Type::int(8 * size as u32) };
        if self.ty(transfer.from).is_pointer() {
            let pointer = self.advanced(transfer.from, at);
            return self.load(ty, pointer, Align::of(size), transfer.flags);
        }
        let byte = self.resize(Op::Zext, transfer.from, ty.scalar());
        let repeated = self.binary_const(Op::Mul, byte, 0x0101_0101_0101_0101);
        if ty.is_vector() {
            self.make(Op::Build, ty, &Values::from_elem(repeated, ty.lanes() as usize))
        } else {
            repeated
        }
    }

    fn put(&mut self, transfer: Transfer, at: Value, size: u64, value: Value) {
        let pointer = self.advanced(transfer.to, at);
        self.store(pointer, value, Align::of(size), transfer.flags);
    }

    fn advanced(&mut self, pointer: Value, bytes: Value) -> Value {
        let bytes = self.resize(Op::Zext, bytes, self.ty(pointer).as_int());
        self.binary(Op::PtrAdd, pointer, bytes)
    }

    /// The extra arguments go into a buffer on the stack, and its address is passed.
    pub(super) fn variadic_call(&mut self, signature: SignatureId, ty: Type, args: &[Value]) -> Value {
        let types = &self.context.types;
        let (fixed, extra) = args.split_at(1 + self.context.signatures[signature].params.len());
        let mut size = 0u64;
        let mut align = Align::of(8);
        let mut offsets = Vec::new();
        for ty in extra.iter().map(|&arg| self.ty(arg)) {
            size = size.next_multiple_of(types.variadic_align(ty).bytes());
            offsets.push(size);
            size += types.size(ty);
            align = align.max(types.variadic_align(ty));
        }
        let mut buffer = self.constant(Type::PTR, 0);
        if !extra.is_empty() {
            let size = self.constant(Type::I64, size);
            let pointer = types.pointer(self.context.target().space(MemoryKind::Stack));
            let local = self.function.create(Op::Alloca(align), pointer, &[size], Flags::empty(), self.loc);
            self.frame.push(local);
            for (&arg, offset) in extra.iter().zip(offsets) {
                let slot = self.offset(local, offset as i64);
                self.store(slot, arg, align.at(offset), Flags::empty());
            }
            buffer = self.make(Op::SpaceCast, Type::PTR, &[local]);
        }
        let args: Values = fixed.iter().copied().chain([buffer]).collect();
        self.emit(Op::Call(signature), ty, &args, PACKED)
    }
}
