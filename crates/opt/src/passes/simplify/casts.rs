//! Changes of width and of type.

use warpsmith_ir::{Build, Flags, Op, Type, Value, mask};

use super::Simplifier;

/// How deep an operation is searched for an operand that is narrow already.
const MAX_NARROWING_DEPTH: u32 = 4;

impl Simplifier<'_> {
    pub(super) fn resized(&mut self, value: Value, source: Value) -> Option<Value> {
        let op = self.function.op(value);
        let to = self.ty(value);
        let inner_op = self.function.op(source);
        let inner = self.function.args(source).first().copied();
        if op != Op::Trunc && self.is_non_negative(source) {
            self.function[value].flags |= Flags::NON_NEGATIVE;
        }
        match (op, inner_op, inner) {
            (Op::Sext, ..) if self.is_non_negative(source) => {
                Some(self.emit(Op::Zext, to, &[source], Flags::NON_NEGATIVE))
            }
            (Op::Zext, Op::Zext, Some(x)) | (Op::Sext, Op::Sext, Some(x)) => Some(self.make(op, to, &[x])),
            (Op::Trunc, Op::Zext | Op::Sext | Op::Trunc, Some(x)) => Some(self.resize(inner_op, x, to)),
            (Op::Zext, Op::Trunc, Some(x)) if self.ty(x).bits() <= 64 => {
                let kept = mask(self.ty(source).bits());
                let is_exact = self.known(x).max <= kept;
                // Taking the low register of a pair and putting zeros above it is free as it stands.
                if !is_exact && (self.ty(x) != to || self.ty(source) == Type::I32) {
                    return None;
                }
                let masked = self.binary_const(Op::And, x, kept as i64);
                Some(self.resize(Op::Zext, masked, to))
            }
            (Op::Trunc, Op::Select, Some(condition))
                if let &[_, then, otherwise] = self.function.args(source)
                    && self.function.bits(then).and(self.function.bits(otherwise)).is_some() =>
            {
                let [then, otherwise] = [then, otherwise].map(|case| self.make(op, to, &[case]));
                Some(self.select(condition, then, otherwise))
            }
            (Op::Trunc, ..) => self.narrowed(source, to),
            _ => None,
        }
    }

    /// An operation whose low bits depend only on its operands' low bits, done at the width that is wanted.
    fn narrowed(&mut self, wide: Value, to: Type) -> Option<Value> {
        let op = self.function.op(wide);
        let &[a, b] = self.function.args(wide) else { return None };
        if let (Op::Or | Op::Xor | Op::Add, Some(kept)) =
            (op, [(a, b), (b, a)].into_iter().find(|&(_, other)| self.known(other).low_zeros() >= to.bits()))
        {
            return Some(self.make(Op::Trunc, to, &[kept.0]));
        }
        if op == Op::And && self.function.bits(b).is_some_and(|bits| !bits & mask(to.bits()) == 0) {
            return Some(self.make(Op::Trunc, to, &[a]));
        }
        // A GPU computes in 32 bits anyway, so only coming down to that saves anything.
        // The low half of a widening multiply comes free with it.
        let is_widening = op == Op::Mul
            && [a, b].iter().all(|&factor| matches!(self.function.op(factor), Op::Const | Op::Zext | Op::Sext));
        if to != Type::I32
            || is_widening && self.known(wide).max > mask(48) && self.function.op(a) == Op::Zext
            || !self.is_cheap_to_narrow(wide, MAX_NARROWING_DEPTH)
        {
            return None;
        }
        let [a, b] = [a, b].map(|operand| self.make(Op::Trunc, to, &[operand]));
        Some(self.binary(op, a, b))
    }

    /// Whether the low half of a 64-bit operation can be had by 32-bit ones, with at least one side already narrow.
    fn is_cheap_to_narrow(&self, value: Value, depth: u32) -> bool {
        match (self.function.op(value), self.function.args(value)) {
            (Op::Const | Op::Zext | Op::Sext, _) => true,
            (Op::Shl, &[_, amount]) => self.known(amount).max < 32,
            (Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor, args) => {
                depth > 0 && args.iter().any(|&arg| self.is_cheap_to_narrow(arg, depth - 1))
            }
            _ => false,
        }
    }

    pub(super) fn bitcast(&mut self, source: Value, to: Type) -> Option<Value> {
        let inner = self.operand_of(Op::Bitcast, source)?;
        Some(self.make(Op::Bitcast, to, &[inner]))
    }

    pub(super) fn constant_lane(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let (index, operands) = args.split_last()?;
        let lane = self.function.bits(*index)?;
        Some(match op {
            _ if lane >= self.ty(args[0]).lanes().into() => self.function.poison(ty),
            Op::ExtractLane => self.make(Op::Extract(lane as u32), ty, operands),
            _ => self.make(Op::Insert(lane as u32), ty, operands),
        })
    }
}
