//! Integer arithmetic and logic on scalars of up to 64 bits.
//!
//! Uses are not counted, so a rule must pay even where the operands that it looks through stay alive.

use warpsmith_ir::{Build, Flags, IntCond, Op, Type, Value, mask, signed};

use super::{MAX_LIFTING_BLOCK, Simplifier};
use crate::evaluate::evaluate;

const NO_WRAP: Flags = Flags::NO_SIGNED_WRAP.union(Flags::NO_UNSIGNED_WRAP);

impl Simplifier<'_> {
    pub(super) fn arithmetic(&mut self, value: Value, a: Value, b: Value) -> Option<Value> {
        let op = self.function.op(value);
        let ty = self.ty(value);
        if ty != self.ty(a) || ty != self.ty(b) {
            return None;
        }
        self.infer_flags(value, a, b);
        let flags = self.flags(value);
        let unsigned = match op {
            Op::Sdiv => Some(Op::Udiv),
            Op::Srem => Some(Op::Urem),
            Op::Ashr => Some(Op::Lshr),
            _ => None,
        };
        if let Some(unsigned) =
            unsigned.filter(|_| self.is_non_negative(a) && (op == Op::Ashr || self.is_non_negative(b)))
        {
            return Some(self.emit(unsigned, ty, &[a, b], flags));
        }
        self.function
            .bits(b)
            .and_then(|constant| self.by_constant(op, a, constant, flags))
            .or_else(|| self.general(op, a, b, flags))
    }

    /// Later passes trust the flags, and so need not work out ranges again.
    fn infer_flags(&mut self, value: Value, a: Value, b: Value) {
        let op = self.function.op(value);
        if !matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Or) {
            return;
        }
        let left = self.known(a);
        let right = self.known(b);
        let all = mask(self.ty(a).bits());
        let has_no_signed_wrap = self.flags(value).contains(Flags::NO_SIGNED_WRAP);
        let most = match op {
            Op::Add => left.max.checked_add(right.max),
            Op::Mul => left.max.checked_mul(right.max),
            Op::Shl if right.max < 64 => left.max.checked_mul(1 << right.max),
            _ => None,
        };
        self.function[value].flags |= match (op, most) {
            (Op::Or, _) if left.is_disjoint(right) => Flags::DISJOINT,
            (Op::Add, _) if left.is_disjoint(right) => NO_WRAP,
            (Op::Sub, _) if left.max | right.max <= all >> 1 => Flags::NO_SIGNED_WRAP,
            (_, Some(most)) if most <= all >> 1 => NO_WRAP,
            (_, Some(most)) if most <= all => Flags::NO_UNSIGNED_WRAP,
            (Op::Add | Op::Mul | Op::Shl, _) if left.max | right.max <= all >> 1 && has_no_signed_wrap => NO_WRAP,
            _ => Flags::empty(),
        };
    }

    fn with(&mut self, op: Op, a: Value, constant: u64, flags: Flags) -> Option<Value> {
        let ty = self.ty(a);
        let constant = self.constant(self.ty(a), constant);
        Some(self.emit(op, ty, &[a, constant], flags))
    }

    /// `x` times two constants, in one step. `flags` are those that both steps had.
    fn scaled(&mut self, x: Value, [first, second]: [u64; 2], flags: Flags) -> Option<Value> {
        let is_small = first.checked_mul(second).is_some_and(|product| product <= mask(self.ty(x).bits()) >> 1);
        self.with(Op::Mul, x, first.wrapping_mul(second), if is_small { flags & NO_WRAP } else { Flags::empty() })
    }

    /// `x`, `c` and the flags, if `value` is `x + c`.
    pub(super) fn sum_with_constant(&self, value: Value) -> Option<(Value, u64, Flags)> {
        let disjoint = self.with_constant(Op::Or, value).filter(|_| self.flags(value).contains(Flags::DISJOINT));
        let sum = || self.with_constant(Op::Add, value).map(|(x, c)| (x, c, self.flags(value)));
        disjoint.map(|(x, c)| (x, c, NO_WRAP)).or_else(sum)
    }

    fn by_constant(&mut self, op: Op, a: Value, c: u64, flags: Flags) -> Option<Value> {
        let ty = self.ty(a);
        let width = self.ty(a).bits();
        let all = mask(width);
        let log = u64::from(c.trailing_zeros());
        let keeps_sign = if c == 1 << (width - 1) { Flags::empty() } else { flags & Flags::NO_SIGNED_WRAP };
        match op {
            Op::Sub => self.with(Op::Add, a, c.wrapping_neg(), keeps_sign),
            Op::Add => {
                let (x, inner, inner_flags) = self.sum_with_constant(a)?;
                let mut flags = flags & inner_flags & NO_WRAP;
                let sum = inner.wrapping_add(c) & all;
                if signed(inner, width).checked_add(signed(c, width)) != Some(signed(sum, width)) {
                    flags -= Flags::NO_SIGNED_WRAP;
                }
                self.with(Op::Add, x, sum, flags)
            }
            Op::Mul if c.is_power_of_two() => self.with(Op::Shl, a, log, flags & Flags::NO_UNSIGNED_WRAP | keeps_sign),
            Op::Mul if c == all => Some(self.negate(a)),
            Op::Mul => {
                let shifted =
                    self.with_constant(Op::Shl, a).filter(|&(_, by)| by < width.into()).map(|(x, by)| (x, 1 << by));
                let (x, inner) = self.with_constant(Op::Mul, a).or(shifted)?;
                self.scaled(x, [inner, c], flags & self.flags(a))
            }
            Op::Udiv if c.is_power_of_two() => self.with(Op::Lshr, a, log, flags),
            Op::Urem if c.is_power_of_two() => self.with(Op::And, a, c - 1, Flags::empty()),
            Op::Sdiv
                if c.is_power_of_two()
                    && c <= all >> 1
                    && (flags.contains(Flags::EXACT) || u64::from(self.known(a).low_zeros()) >= log) =>
            {
                self.with(Op::Ashr, a, log, Flags::EXACT)
            }
            Op::Udiv | Op::Sdiv => {
                let (x, inner) = self.with_constant(op, a)?;
                self.with(
                    op,
                    x,
                    inner.checked_mul(c).filter(|product| (1..=all >> 1).contains(product))?,
                    Flags::empty(),
                )
            }
            Op::And | Op::Or | Op::Xor => self.logic_with_constant(op, a, c),
            Op::Shl | Op::Lshr | Op::Ashr if c < width.into() => self.shift(op, ty, a, c, flags),
            _ => None,
        }
    }

    fn logic_with_constant(&mut self, op: Op, a: Value, c: u64) -> Option<Value> {
        let ty = self.ty(a);
        let known = self.known(a);
        let all = mask(self.ty(a).bits());
        if op == Op::And && c | known.zeros == u64::MAX || op == Op::Or && c & !known.ones == 0 {
            return Some(a);
        }
        if let Some((x, inner)) = self.with_constant(op, a) {
            let combined = evaluate(op, ty, ty, &[inner, c])?;
            return self.with(op, x, combined, Flags::empty());
        }
        match (op, self.function.op(a), self.function.args(a)) {
            (Op::Xor, Op::Icmp(cond), &[x, y]) => Some(self.icmp(cond.inverse(), x, y)),
            (Op::Xor, Op::Fcmp(cond), &[x, y]) => Some(self.emit(Op::Fcmp(cond.inverse()), ty, &[x, y], self.flags(a))),
            // An operand that has no bits under the mask, nor below it where they could carry, makes no difference.
            (Op::And, inner @ (Op::Or | Op::Xor | Op::Add), &[x, y]) => {
                let reach = if inner == Op::Add { mask(64 - c.leading_zeros()) } else { c };
                let kept =
                    [(x, y), (y, x)].into_iter().find(|&(_, other)| !self.known(other).zeros & reach & all == 0)?.0;
                self.with(Op::And, kept, c, Flags::empty())
            }
            (Op::And, Op::Ashr, &[x, by]) if self.function.bits(by).is_some_and(|by| by < 64 && c <= all >> by) => {
                let shifted = self.binary(Op::Lshr, x, by);
                self.with(Op::And, shifted, c, Flags::empty())
            }
            (Op::And, Op::Sext, &[x]) if c <= mask(self.ty(x).bits()) => {
                let extended = self.make(Op::Zext, ty, &[x]);
                self.with(Op::And, extended, c, Flags::empty())
            }
            _ => None,
        }
    }

    fn shift(&mut self, op: Op, ty: Type, a: Value, by: u64, flags: Flags) -> Option<Value> {
        let width = u64::from(ty.bits());
        let all = mask(ty.bits());
        let inner_op = self.function.op(a);
        let inner_flags = self.flags(a);
        if let (Op::Lshr, Op::Or | Op::Add, &[x, y]) = (op, inner_op, self.function.args(a))
            && (inner_op == Op::Or || self.known(x).is_disjoint(self.known(y)))
        {
            let kept = [(x, y), (y, x)].into_iter().find(|&(_, other)| self.known(other).max >> by == 0)?.0;
            return self.with(Op::Lshr, kept, by, Flags::empty());
        }
        let (x, inner) =
            matches!(inner_op, Op::Shl | Op::Lshr | Op::Ashr | Op::Mul).then(|| self.with_constant(inner_op, a))??;
        let lossless = if op == Op::Lshr { Flags::NO_UNSIGNED_WRAP } else { Flags::NO_SIGNED_WRAP };
        match (inner_op, op) {
            (Op::Mul, Op::Shl) => self.scaled(x, [inner, 1 << by], flags & inner_flags),
            _ if inner >= width => None,
            (Op::Ashr, Op::Ashr) => self.with(op, x, (inner + by).min(width - 1), Flags::empty()),
            (Op::Shl, Op::Shl) | (Op::Lshr, Op::Lshr) if inner + by < width => {
                self.with(op, x, inner + by, flags & inner_flags)
            }
            (Op::Shl, Op::Lshr | Op::Ashr) if inner_flags.contains(lossless) => {
                if inner >= by {
                    self.with(Op::Shl, x, inner - by, Flags::empty())
                } else {
                    self.with(op, x, by - inner, Flags::empty())
                }
            }
            (Op::Shl, Op::Lshr) if inner == by => self.with(Op::And, x, all >> by, Flags::empty()),
            (Op::Lshr | Op::Ashr, Op::Shl) if inner == by && inner_flags.contains(Flags::EXACT) => Some(x),
            (Op::Lshr | Op::Ashr, Op::Shl) if inner == by => self.with(Op::And, x, all << by, Flags::empty()),
            _ => None,
        }
    }

    fn general(&mut self, op: Op, a: Value, b: Value, flags: Flags) -> Option<Value> {
        let ty = self.ty(a);
        let width = self.ty(a).bits();
        let [negated_a, negated_b] = [a, b].map(|value| {
            self.operand_of(Op::Sub, value)
                .filter(|&zero| self.function.bits(zero) == Some(0))
                .map(|_| self.function.args(value)[1])
        });
        match op {
            Op::Add if a == b && width > 1 => self.with(Op::Shl, a, 1, flags),
            Op::Add if let Some((kept, subtracted)) = negated_b.map(|y| (a, y)).or(negated_a.map(|x| (b, x))) => {
                Some(self.binary(Op::Sub, kept, subtracted))
            }
            Op::Add if let Some(sum) = self.near_sum(a, b, flags).or_else(|| self.near_sum(b, a, flags)) => Some(sum),
            Op::Sub if let Some(y) = negated_b => Some(self.binary(Op::Add, a, y)),
            Op::Sub if let Some(distance) = self.distance(a, b) => Some(self.constant(ty, distance)),
            Op::Sub => self.address_difference(a, b),
            Op::Udiv | Op::Urem if self.known(a).max < self.known(b).min => {
                Some(if op == Op::Urem { a } else { self.constant(ty, 0) })
            }
            // Dividing in 64 bits takes a GPU five times as long as in 32.
            Op::Udiv | Op::Urem if width > 32 && self.known(a).max | self.known(b).max <= mask(32) => {
                let [a, b] = [a, b].map(|wide| self.make(Op::Trunc, Type::I32, &[wide]));
                let narrow = self.binary(op, a, b);
                Some(self.make(Op::Zext, ty, &[narrow]))
            }
            Op::Urem | Op::Srem
                if let Some(quotient) = self.find(if op == Op::Urem { Op::Udiv } else { Op::Sdiv }, ty, &[a, b]) =>
            {
                self.function[quotient].flags -= Flags::EXACT;
                let product = self.binary(Op::Mul, quotient, b);
                Some(self.binary(Op::Sub, a, product))
            }
            Op::Udiv | Op::Sdiv => self.quotient_before_remainder(op, a, b),
            Op::Smin | Op::Smax | Op::Umin | Op::Umax => {
                let cond = if matches!(op, Op::Smin | Op::Smax) { IntCond::Sle } else { IntCond::Ule };
                let is_ordered =
                    |low: Value, high: Value| self.known(low).compare(cond, self.known(high), width) == Some(true);
                let (low, high) = [(a, b), (b, a)].into_iter().find(|&(low, high)| is_ordered(low, high))?;
                Some(if matches!(op, Op::Smin | Op::Umin) { low } else { high })
            }
            Op::Or | Op::Xor | Op::Add => self
                .rotation(a, b)
                .or_else(|| self.rotation(b, a))
                .or_else(|| self.rejoined(a, b))
                .or_else(|| self.swapped_bytes(op, a, b)),
            _ => None,
        }
    }

    /// A quotient whose remainder this block has just taken goes before that, which then follows from it.
    fn quotient_before_remainder(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        let remainder = self.find(if op == Op::Udiv { Op::Urem } else { Op::Srem }, ty, &[a, b])?;
        let insts = &self.function[self.block].insts;
        let position = insts.len() - 1 - insts.iter().rev().take(MAX_LIFTING_BLOCK).position(|&it| it == remainder)?;
        let quotient = self.function.create(op, ty, &[a, b], Flags::empty(), self.loc);
        let product = self.function.create(Op::Mul, ty, &[quotient, b], Flags::empty(), self.loc);
        self.function.redefine(remainder, Op::Sub, &[a, product]);
        self.function[self.block].insts.splice(position..position, [quotient, product]);
        for value in [quotient, product] {
            self.homes[value] = self.block;
            self.known.learn(self.scope, self.function, value);
        }
        Some(quotient)
    }

    /// `(x + c) + y` as `(x + y) + c`, where `x + y` is there already. An unrolled loop leaves one for each `c`.
    fn near_sum(&mut self, stepped: Value, y: Value, flags: Flags) -> Option<Value> {
        let (x, c, inner_flags) = self.sum_with_constant(stepped)?;
        let ty = self.ty(x);
        let sum = self.find(Op::Add, ty, &[x, y]).or_else(|| self.find(Op::Add, ty, &[y, x]))?;
        let flags = flags & inner_flags & NO_WRAP;
        // The sum that is there must not be poison where this one is not.
        let own = self.flags(sum) & NO_WRAP;
        (flags == NO_WRAP || own.is_empty() || flags.contains(own) && own == Flags::NO_UNSIGNED_WRAP)
            .then(|| self.with(Op::Add, sum, c, if flags == NO_WRAP { flags } else { flags - Flags::NO_SIGNED_WRAP }))?
    }

    /// `a - b`, where both are the same value plus constants.
    pub(super) fn distance(&self, a: Value, b: Value) -> Option<u64> {
        let parts = |value: Value| {
            self.sum_with_constant(value)
                .map(|(x, c, _)| (x, c))
                .or(self.with_constant(Op::PtrAdd, value))
                .unwrap_or((value, 0))
        };
        let ((x, left), (y, right)) = (parts(a), parts(b));
        (x == y).then(|| left.wrapping_sub(right) & mask(self.ty(a).bits()))
    }

    fn rotation(&mut self, upper: Value, lower: Value) -> Option<Value> {
        let (high, left) = self.with_constant(Op::Shl, upper)?;
        let (low, right) = self.with_constant(Op::Lshr, lower)?;
        let amount = self.function.args(upper)[1];
        (self.ty(high) == Type::I32 && left.checked_add(right) == Some(32))
            .then(|| self.make(Op::Fshl, Type::I32, &[high, low, amount]))
    }

    /// Two fields of one value, put back together.
    fn rejoined(&mut self, a: Value, b: Value) -> Option<Value> {
        let field = |part: Value| {
            let low =
                self.operand_of(Op::Zext, part).and_then(|low| Some((self.operand_of(Op::Trunc, low)?, self.ty(low))));
            self.with_constant(Op::And, part).or(low.map(|(whole, ty)| (whole, mask(ty.bits()))))
        };
        let (x, first) = field(a)?;
        let (y, second) = field(b)?;
        (x == y && self.ty(x) == self.ty(a) && first & second == 0)
            .then(|| self.with(Op::And, x, first | second, Flags::empty()))?
    }
}
