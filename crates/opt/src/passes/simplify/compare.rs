//! Integer comparisons, and selects.
//!
//! No rule moves a constant across an ordered comparison: a loop's exit must never come to depend on wrapping.

use warpsmith_ir::{Build, Flags, IntCond, Op, Type, Value, mask, signed};

use super::Simplifier;

impl Simplifier<'_> {
    pub(super) fn compare(&mut self, cond: IntCond, a: Value, b: Value) -> Option<Value> {
        if let Some(holds) = self.outcome(cond, a, b) {
            return Some(self.constant(Type::I1, holds.into()));
        }
        if let Some(simpler) = self.compare_addresses(cond, a, b) {
            return Some(simpler);
        }
        let ty = self.ty(a);
        let left = self.function.op(a);
        let Some(c) = self.function.bits(b) else {
            let (x, y) = matches!(left, Op::Zext | Op::Sext)
                .then(|| self.operand_of(left, a).zip(self.operand_of(left, b)))??;
            return (self.ty(x) == self.ty(y) && self.ty(x).bits() >= 32)
                .then(|| self.icmp(if left == Op::Zext { cond.unsigned() } else { cond }, x, y));
        };
        match (left, self.function.args(a)) {
            _ if ty == Type::I1 && cond.is_equality() => Some(self.not(a)),
            (Op::Zext | Op::Sext, &[x]) if matches!(self.ty(x).bits(), 1 | 32) => {
                let narrow = self.ty(x);
                let bits = self.ty(x).bits();
                let extended = |bits_value: u64| {
                    if left == Op::Sext {
                        signed(bits_value, bits) as u64 & mask(ty.bits())
                    } else {
                        bits_value & mask(bits)
                    }
                };
                if narrow == Type::I1 {
                    let outcomes = [1, 0]
                        .map(|bit| self.function.constant(ty, extended(bit)))
                        .map(|case| self.icmp(cond, case, b));
                    return Some(self.select(x, outcomes[0], outcomes[1]));
                }
                let constant = (extended(c) == c).then(|| self.constant(narrow, c))?;
                Some(self.icmp(if left == Op::Zext { cond.unsigned() } else { cond }, x, constant))
            }
            (Op::Select, &[condition, then, otherwise])
                if self.function.bits(then).and(self.function.bits(otherwise)).is_some() =>
            {
                let outcomes = [then, otherwise].map(|case| self.icmp(cond, case, b));
                Some(self.select(condition, outcomes[0], outcomes[1]))
            }
            (Op::Xor | Op::Sub, &[x, y]) if cond.is_equality() && c == 0 => Some(self.icmp(cond, x, y)),
            (Op::And, &[x, y]) if cond.is_equality() && c == 0 => {
                let tested = self.tested_bits(x, y).or_else(|| self.tested_bits(y, x))?;
                Some(self.icmp(cond, tested, b))
            }
            // A remainder by a power of two is zero exactly if the low bits are, whatever the sign.
            (Op::Srem, &[x, y]) if cond.is_equality() && c == 0 => {
                let divisor = self.function.bits(y).filter(|divisor| divisor.is_power_of_two())?;
                let low = self.binary_const(Op::And, x, (divisor - 1) as i64);
                Some(self.icmp(cond, low, b))
            }
            _ => None,
        }
    }

    /// Something that is zero exactly if `x & y` is, in a form in which tests of neighbouring bits share one shift.
    fn tested_bits(&mut self, x: Value, y: Value) -> Option<Value> {
        let (ty, &[shifted, amount]) = (self.ty(y), self.function.args(y)) else { return None };
        let (source, amount, bits) = match self.function.op(y) {
            Op::Shl => (x, amount, self.function.bits(shifted)?),
            Op::Lshr => {
                let (amount, more, _) = self
                    .sum_with_constant(amount)
                    .filter(|sum| sum.1 < 64 && sum.2.contains(Flags::NO_UNSIGNED_WRAP))?;
                (shifted, amount, self.function.bits(x)? << more)
            }
            _ => return None,
        };
        let lowered = self.binary(Op::Lshr, source, amount);
        let bits = self.constant(ty, bits);
        Some(self.binary(Op::And, lowered, bits))
    }

    fn outcome(&self, cond: IntCond, a: Value, b: Value) -> Option<bool> {
        let width = self.ty(a).bits();
        let established = |cond: IntCond, args: [Value; 2]| {
            self.find(Op::Icmp(cond), Type::I1, &args).and_then(|test| self.fact(test))
        };
        let by_ranges = self.known(a).compare(cond, self.known(b), width);
        let is_least =
            |low: Value, high: Value| self.function.op(low) == Op::Umin && self.function.args(low).contains(&high);
        by_ranges
            .or_else(|| match cond {
                IntCond::Ule | IntCond::Ugt if is_least(a, b) => Some(cond == IntCond::Ule),
                IntCond::Uge | IntCond::Ult if is_least(b, a) => Some(cond == IntCond::Uge),
                _ => None,
            })
            .or_else(|| self.outcome_by_offsets(cond, a, b))
            .or_else(|| {
                established(cond.inverse(), [a, b])
                    .or(established(cond.inverse().swapped(), [b, a]))
                    .map(|holds| !holds)
            })
            .or_else(|| established(cond.swapped(), [b, a]))
    }

    /// Both sides are the same value plus a constant.
    fn outcome_by_offsets(&self, cond: IntCond, a: Value, b: Value) -> Option<bool> {
        let distance = self.distance(a, b)?;
        if cond.is_equality() {
            return Some((distance == 0) == (cond == IntCond::Eq));
        }
        let width = self.ty(a).bits();
        let needed = if cond.is_signed() { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP };
        let offset = |value: Value| match (self.sum_with_constant(value), self.with_constant(Op::PtrAdd, value)) {
            (Some((_, c, flags)), _) => {
                flags.contains(needed).then(|| if cond.is_signed() { signed(c, width).into() } else { i128::from(c) })
            }
            (_, Some((_, c))) => self.flags(value).contains(Flags::IN_BOUNDS).then(|| signed(c, width).into()),
            _ => Some(0),
        };
        Some(cond.accepts(offset(a)?.cmp(&offset(b)?)))
    }

    /// The condition that this one is the opposite of.
    pub(super) fn negated(&self, condition: Value) -> Option<Value> {
        self.with_constant(Op::Xor, condition).filter(|_| self.ty(condition) == Type::I1).map(|(inner, _)| inner)
    }

    pub(super) fn choose(&mut self, condition: Value, then: Value, otherwise: Value, flags: Flags) -> Option<Value> {
        let ty = self.ty(then);
        let arm = |value: Value, side: usize| match (self.function.op(value), self.function.args(value)) {
            (Op::Select, args) if args[0] == condition => args[side],
            _ => value,
        };
        if let Some(opposite) = self.negated(condition) {
            return Some(self.emit(Op::Select, ty, &[opposite, otherwise, then], flags));
        }
        if (arm(then, 1), arm(otherwise, 2)) != (then, otherwise) {
            return Some(self.emit(Op::Select, ty, &[condition, arm(then, 1), arm(otherwise, 2)], flags));
        }
        match (self.function.bits(then), self.function.bits(otherwise)) {
            _ if !ty.is_int() => None,
            (Some(0), Some(1)) if ty == Type::I1 => Some(self.not(condition)),
            (Some(1), Some(0)) => Some(self.cast(Op::Zext, condition, ty)),
            _ => self
                .extreme(condition, then, otherwise)
                .or_else(|| self.narrow_extreme(condition, then, otherwise))
                .or_else(|| self.clamp(condition, then, otherwise)),
        }
    }

    /// C compares bytes as ints. Their minimum is taken as one too, so that the next comparison need not widen it again.
    fn narrow_extreme(&mut self, condition: Value, then: Value, otherwise: Value) -> Option<Value> {
        let (Op::Icmp(_), &[a, b]) = (self.function.op(condition), self.function.args(condition)) else { return None };
        let ty = self.ty(then);
        let widens = |wide: Value, narrow: Value| {
            self.operand_of(Op::Zext, wide).or(self.operand_of(Op::Sext, wide)) == Some(narrow)
                || self.operand_of(Op::Trunc, narrow) == Some(wide)
        };
        let wide = |narrow: Value| [a, b].into_iter().find(|&wide| widens(wide, narrow));
        let (then, otherwise) = wide(then).zip(wide(otherwise)).filter(|_| matches!(ty.bits(), 8 | 16))?;
        let extreme = self.extreme(condition, then, otherwise)?;
        Some(self.make(Op::Trunc, ty, &[extreme]))
    }

    /// `x < low ? low : min(x, high)`, and its mirror image.
    fn clamp(&mut self, condition: Value, bound: Value, otherwise: Value) -> Option<Value> {
        let (Op::Icmp(cond), &[x, limit]) = (self.function.op(condition), self.function.args(condition)) else {
            return None;
        };
        let (inner, outer) = match cond {
            IntCond::Slt | IntCond::Sle => (Op::Smin, Op::Smax),
            IntCond::Sgt | IntCond::Sge => (Op::Smax, Op::Smin),
            _ => return None,
        };
        let (clamped, other) = self.with_constant(inner, otherwise)?;
        let width = self.ty(bound).bits();
        let order = signed(self.function.bits(bound)?, width).cmp(&signed(other, width));
        (clamped == x && limit == bound && cond.accepts(order)).then(|| self.binary(outer, otherwise, bound))
    }

    /// A select that is a minimum, a maximum or an absolute value.
    fn extreme(&mut self, condition: Value, then: Value, otherwise: Value) -> Option<Value> {
        use IntCond::*;
        let (Op::Icmp(cond), &[a, b]) = (self.function.op(condition), self.function.args(condition)) else {
            return None;
        };
        let (cond, other) = if a == then {
            (cond, otherwise)
        } else if a == otherwise {
            (cond.inverse(), then)
        } else {
            return None;
        };
        let is_negation = self.function.op(other) == Op::Sub
            && matches!(*self.function.args(other), [zero, x] if x == a && self.function.bits(zero) == Some(0));
        let op = match cond {
            Sgt | Sge if is_negation && self.function.bits(b) == Some(0) => return Some(self.unary(Op::Abs, a)),
            _ if other != b => return None,
            Eq => return Some(b),
            Ne => return Some(a),
            Slt | Sle => Op::Smin,
            Sgt | Sge => Op::Smax,
            Ult | Ule => Op::Umin,
            Ugt | Uge => Op::Umax,
        };
        Some(self.binary(op, a, b))
    }
}
