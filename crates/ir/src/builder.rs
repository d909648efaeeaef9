//! Making instructions.

use crate::{
    Access, Align, Block, Context, Edge, Exit, Flags, FloatCond, Function, IntCond, Loc, Op, Type, Value, mask,
};

/// Somewhere to put instructions. Readers append them as they are; passes fold or expand them on the way.
pub trait Build {
    fn function(&self) -> &Function;

    fn function_mut(&mut self) -> &mut Function;

    /// Returns a value that computes this, at the current place.
    fn emit(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value;

    fn ty(&self, value: Value) -> Type {
        self.function().ty(value)
    }

    /// An instruction with no flags.
    fn make(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit(op, ty, args, Flags::empty())
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function_mut().constant(ty, bits)
    }

    /// An integer of any width, or a vector of them, with its sign extended.
    fn int(&mut self, ty: Type, value: i64) -> Value {
        if ty.bits() <= 64 || value >= 0 {
            return self.constant(ty, value as u64);
        }
        let low = self.constant(ty.with_scalar(Type::I64), value as u64);
        self.make(Op::Sext, ty, &[low])
    }

    /// An integer of any width with its low `bits` bits set.
    fn low_bits(&mut self, ty: Type, bits: u32) -> Value {
        if bits <= 64 {
            return self.constant(ty, mask(bits));
        }
        let ones = self.int(ty, -1);
        self.binary_const(Op::Lshr, ones, i64::from(ty.bits() - bits))
    }

    fn unary(&mut self, op: Op, a: Value) -> Value {
        self.make(op, self.ty(a), &[a])
    }

    fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.make(op, self.ty(a), &[a, b])
    }

    fn binary_const(&mut self, op: Op, a: Value, b: i64) -> Value {
        let b = self.int(self.ty(a), b);
        self.binary(op, a, b)
    }

    fn not(&mut self, a: Value) -> Value {
        self.binary_const(Op::Xor, a, -1)
    }

    fn negate(&mut self, a: Value) -> Value {
        let zero = self.constant(self.ty(a), 0);
        self.binary(Op::Sub, zero, a)
    }

    fn icmp(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        self.make(Op::Icmp(cond), self.ty(a).with_scalar(Type::I1), &[a, b])
    }

    fn icmp_const(&mut self, cond: IntCond, a: Value, b: i64) -> Value {
        let b = self.int(self.ty(a), b);
        self.icmp(cond, a, b)
    }

    fn fcmp(&mut self, cond: FloatCond, a: Value, b: Value) -> Value {
        self.make(Op::Fcmp(cond), self.ty(a).with_scalar(Type::I1), &[a, b])
    }

    fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.make(Op::Select, self.ty(then), &[condition, then, otherwise])
    }

    /// A cast, or nothing where the value has that type already.
    fn cast(&mut self, op: Op, value: Value, to: Type) -> Value {
        if self.ty(value) == to { value } else { self.make(op, to, &[value]) }
    }

    /// An integer at another width: truncated, or widened by `extend`.
    fn resize(&mut self, extend: Op, value: Value, to: Type) -> Value {
        self.cast(if to.bits() < self.ty(value).bits() { Op::Trunc } else { extend }, value, to)
    }

    /// The same bits as another type of the same size, pointers included.
    fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        let from = self.ty(value);
        if from == to {
            return value;
        }
        let value = if from.is_pointer() { self.cast(Op::PtrToInt, value, from.as_int()) } else { value };
        let value = self.cast(Op::Bitcast, value, if to.is_pointer() { to.as_int() } else { to });
        self.cast(Op::IntToPtr, value, to)
    }

    /// A pointer plus a constant number of bytes.
    fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.int(self.ty(pointer).as_int(), bytes);
        self.binary(Op::PtrAdd, pointer, bytes)
    }

    fn lane(&mut self, vector: Value, lane: u32) -> Value {
        self.make(Op::Extract(lane), self.ty(vector).scalar(), &[vector])
    }

    fn load(&mut self, ty: Type, pointer: Value, align: Align, flags: Flags) -> Value {
        self.emit(Op::Load(Access::plain(align)), ty, &[pointer], flags)
    }

    fn store(&mut self, pointer: Value, value: Value, align: Align, flags: Flags) -> Value {
        self.emit(Op::Store(Access::plain(align)), Type::VOID, &[pointer, value], flags)
    }
}

/// Appends instructions to a block exactly as they are given. This is what readers use.
pub struct Builder<'a> {
    pub context: &'a mut Context,
    pub function: &'a mut Function,
    pub block: Block,
    pub loc: Loc,
}

impl Builder<'_> {
    /// Runs `then` only if `condition` holds, and gives its result, or else `otherwise`.
    pub fn guarded(
        &mut self,
        condition: Value,
        otherwise: Option<Value>,
        then: impl FnOnce(&mut Self) -> Value,
    ) -> Option<Value> {
        let body = self.function.add_block();
        let join = self.function.add_block();
        let skip = Edge::new(join, otherwise.as_slice());
        self.function[self.block].exit = Exit::branch(condition, Edge::new(body, &[]), skip, self.loc);
        self.block = body;
        let result = otherwise.and(Some(then(self)));
        self.function[self.block].exit = Exit::jump(Edge::new(join, result.as_slice()), self.loc);
        self.block = join;
        result.map(|result| self.function.add_param(join, self.ty(result)))
    }
}

impl Build for Builder<'_> {
    #[inline]
    fn function(&self) -> &Function {
        self.function
    }

    #[inline]
    fn function_mut(&mut self) -> &mut Function {
        self.function
    }

    #[inline]
    fn emit(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        let value = self.function.create(op, ty, args, flags, self.loc);
        self.function[self.block].insts.push(value);
        value
    }
}
