//! Integers that are a whole number of 64-bit limbs, lowest first. Adding and subtracting are the selector's, as they
//! need a carry flag.

use warpsmith_ir::{Build, IntCond, Op, Type, Value, Values};

use super::Legalizer;
use crate::legality::Legality;

impl<L: Legality> Legalizer<'_, L> {
    fn limbs(&mut self, value: Value) -> Values {
        let count = self.ty(value).bits() / 64;
        if count == 1 {
            return Values::from_slice(&[value]);
        }
        let vector = self.make(Op::Bitcast, Type::I64.vector(count), &[value]);
        (0..count).map(|limb| self.lane(vector, limb)).collect()
    }

    fn join(&mut self, limbs: &[Value]) -> Value {
        if let [only] = limbs {
            return *only;
        }
        let vector = self.make(Op::Build, Type::I64.vector(limbs.len() as u32), limbs);
        self.make(Op::Bitcast, Type::int(64 * limbs.len() as u32), &[vector])
    }

    pub(super) fn wide_resize(&mut self, op: Op, value: Value, to: Type) -> Value {
        let value = if self.ty(value).bits() < 64 { self.make(op, Type::I64, &[value]) } else { value };
        let mut limbs = self.limbs(value);
        let fill = if op == Op::Sext { self.sign_mask(limbs[limbs.len() - 1]) } else { self.constant(Type::I64, 0) };
        limbs.resize(to.bits().div_ceil(64) as usize, fill);
        let joined = self.join(&limbs);
        self.cast(Op::Trunc, joined, to)
    }

    pub(super) fn wide(&mut self, op: Op, ty: Type, a: Value, b: Value) -> Value {
        use Op::*;
        let left = self.limbs(a);
        let right = self.limbs(b);
        let limbs: Values = match op {
            And | Or | Xor => left.iter().zip(&right).map(|(&a, &b)| self.binary(op, a, b)).collect(),
            Bswap | Bitreverse => left.iter().rev().map(|&limb| self.unary(op, limb)).collect(),
            Shl | Lshr | Ashr => self.wide_shift(op, left, right[0]),
            Mul => self.wide_multiply(&left, &right),
            Icmp(cond) => return self.wide_compare(cond, &left, &right),
            Ctpop | Ctlz => {
                let count = self.wide_count(op, &left);
                return self.make(Zext, ty, &[count]);
            }
            Udiv | Urem => return self.wide_divide(a, b)[usize::from(op == Urem)],
            Sdiv | Srem => {
                let magnitudes = [a, b].map(|value| self.unary(Abs, value));
                let result = self.binary(if op == Sdiv { Udiv } else { Urem }, magnitudes[0], magnitudes[1]);
                let sign = if op == Sdiv { self.binary(Xor, a, b) } else { a };
                return self.with_sign_of(sign, result);
            }
            Abs => return self.with_sign_of(a, a),
            Smin | Smax | Umin | Umax => {
                let cond = if matches!(op, Smin | Smax) { IntCond::Slt } else { IntCond::Ult };
                let is_less = self.icmp(cond, a, b);
                return if matches!(op, Smin | Umin) { self.select(is_less, a, b) } else { self.select(is_less, b, a) };
            }
            _ => unreachable!("{op:?} is legal or expanded at every width"),
        };
        self.join(&limbs)
    }

    /// `value`, negated if `sign` is negative.
    pub(super) fn with_sign_of(&mut self, sign: Value, value: Value) -> Value {
        let mask = self.sign_mask(sign);
        let flipped = self.binary(Op::Xor, value, mask);
        self.binary(Op::Sub, flipped, mask)
    }

    /// First by whole limbs, a power of two at a time, and then by the bits that are left.
    fn wide_shift(&mut self, op: Op, mut limbs: Values, amount: Value) -> Values {
        let count = limbs.len();
        let fill = if op == Op::Ashr { self.sign_mask(limbs[count - 1]) } else { self.constant(Type::I64, 0) };
        // From here on, bits move towards the start of the list.
        if op == Op::Shl {
            limbs.reverse();
        }
        for step in (0..).map(|power| 1usize << power).take_while(|&step| step < count) {
            let bit = self.binary_const(Op::And, amount, 64 * step as i64);
            let is_set = self.icmp_const(IntCond::Ne, bit, 0);
            for at in 0..count {
                limbs[at] = self.select(is_set, limbs.get(at + step).copied().unwrap_or(fill), limbs[at]);
            }
        }
        let rest = self.binary_const(Op::And, amount, 63);
        for at in 0..count {
            limbs[at] = match limbs.get(at + 1) {
                None => self.binary(op, limbs[at], rest),
                Some(&next) if op == Op::Shl => self.make(Op::Fshl, Type::I64, &[limbs[at], next, rest]),
                Some(&next) => self.make(Op::Fshr, Type::I64, &[next, limbs[at], rest]),
            };
        }
        if op == Op::Shl {
            limbs.reverse();
        }
        limbs
    }

    /// Long multiplication: each limb on the right adds a row of low halves and a row of high halves.
    fn wide_multiply(&mut self, left: &[Value], right: &[Value]) -> Values {
        let count = left.len();
        let zero = self.constant(Type::I64, 0);
        let mut product = Values::from_elem(zero, count);
        for (row, &factor) in right.iter().enumerate() {
            for (op, start) in [(Op::Mul, row), (Op::UmulHigh, row + 1)].into_iter().filter(|&(_, start)| start < count)
            {
                let terms: Values = left[..count - start].iter().map(|&limb| self.binary(op, limb, factor)).collect();
                let so_far = self.join(&product[start..]);
                let terms = self.join(&terms);
                let sum = self.binary(Op::Add, so_far, terms);
                product[start..].copy_from_slice(&self.limbs(sum));
            }
        }
        product
    }

    /// The highest limb that differs decides.
    fn wide_compare(&mut self, cond: IntCond, left: &[Value], right: &[Value]) -> Value {
        let mut result = self.icmp(cond.unsigned(), left[0], right[0]);
        for at in 1..left.len() {
            let here = self.icmp(if at + 1 == left.len() { cond } else { cond.unsigned() }, left[at], right[at]);
            result = match cond {
                IntCond::Eq => self.binary(Op::And, result, here),
                IntCond::Ne => self.binary(Op::Or, result, here),
                _ => {
                    let same = self.icmp(IntCond::Eq, left[at], right[at]);
                    self.select(same, result, here)
                }
            };
        }
        result
    }

    fn wide_count(&mut self, op: Op, limbs: &[Value]) -> Value {
        let mut count = self.unary(op, limbs[0]);
        for &limb in &limbs[1..] {
            let here = self.unary(op, limb);
            count = self.binary(Op::Add, count, here);
            if op == Op::Ctlz {
                let is_zero = self.icmp_const(IntCond::Eq, limb, 0);
                count = self.select(is_zero, count, here);
            }
        }
        count
    }

    /// Quotient and remainder, by shifting and subtracting, in as many rounds as the quotient has bits.
    fn wide_divide(&mut self, dividend: Value, divisor: Value) -> Values {
        let ty = self.ty(dividend);
        let zero = self.constant(ty, 0);
        let has_quotient = self.icmp(IntCond::Uge, dividend, divisor);
        self.when(has_quotient, &[zero, dividend], |this| {
            let [fewer, more] = [dividend, divisor].map(|value| {
                let zeros = this.unary(Op::Ctlz, value);
                this.make(Op::Trunc, Type::I32, &[zeros])
            });
            let distance = this.binary(Op::Sub, more, fewer);
            let amount = this.make(Op::Zext, ty, &[distance]);
            let aligned = this.binary(Op::Shl, divisor, amount);

            let (header, state) = this.begin_loop(&[zero, dividend, aligned, distance]);
            let quotient = state[0];
            let remainder = state[1];
            let aligned = state[2];
            let left = state[3];
            let fits = this.icmp(IntCond::Uge, remainder, aligned);
            let reduced = this.binary(Op::Sub, remainder, aligned);
            let remainder = this.select(fits, reduced, remainder);
            let doubled = this.binary_const(Op::Shl, quotient, 1);
            let bit = this.make(Op::Zext, ty, &[fits]);
            let quotient = this.binary(Op::Or, doubled, bit);
            let next =
                [quotient, remainder, this.binary_const(Op::Lshr, aligned, 1), this.binary_const(Op::Sub, left, 1)];
            let again = this.icmp_const(IntCond::Sgt, left, 0);
            this.end_loop(header, again, &next);
            Values::from_slice(&next[..2])
        })
    }
}
