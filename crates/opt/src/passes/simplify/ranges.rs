//! What a condition says of the numbers that it compares, in all that its branch or assumption dominates.

use warpsmith_ir::{Block, Build, IntCond, Op, Value, mask};

use super::Simplifier;
use crate::known::Known;

/// So many values are narrowed at a time.
const MAX_NARROWED: usize = 64;

/// What was known of a value before `block` said more.
pub struct Narrowed {
    block: Block,
    value: Value,
    before: Known,
}

impl Simplifier<'_> {
    /// Takes note that a comparison of `a` and `b` holds.
    pub(super) fn narrow_by(&mut self, cond: IntCond, a: Value, b: Value) {
        let ty = self.ty(a);
        if !ty.is_int() || !ty.is_small_scalar() || ty.bits() == 1 {
            return;
        }
        let [left, right] = [a, b].map(|side| self.known(side));
        self.narrow(a, left.bounded(cond, right, ty.bits()));
        self.narrow(b, right.bounded(cond.swapped(), left, ty.bits()));
        if cond != IntCond::Eq || right.value() != Some(0) {
            return;
        }
        let remainder = self.with_constant(Op::Srem, a).filter(|(_, divisor)| divisor.is_power_of_two());
        if let Some((whole, zeros)) = self.with_constant(Op::And, a).or(remainder.map(|(x, divisor)| (x, divisor - 1)))
        {
            self.narrow(whole, Known { zeros, ..Known::default() });
            if let Some(pointer) = self.operand_of(Op::PtrToInt, whole) {
                self.narrow(pointer, Known { zeros: mask(zeros.trailing_ones()), ..Known::default() });
            }
        }
    }

    fn narrow(&mut self, value: Value, more: Known) {
        if self.function.op(value).is_constant() || self.narrowed.len() == MAX_NARROWED {
            return;
        }
        let before = self.known(value);
        if let Some(both) = before.both(more, self.ty(value).bits()).filter(|&both| both != before) {
            self.narrowed.push(Narrowed { block: self.block, value, before });
            self.known.set(value, both);
        }
    }

    /// Forgets what only held in other blocks than the current one.
    pub(super) fn widen_again(&mut self) {
        while let Some(last) = self.narrowed.pop_if(|last| !self.dominators.dominates(last.block, self.block)) {
            self.known.set(last.value, last.before);
        }
    }

    /// For an earlier instruction that has lost a flag, or has moved out from under a condition.
    pub(super) fn learn_again(&mut self, value: Value) {
        self.narrowed.retain(|narrowed| narrowed.value != value);
        self.known.set(value, Known::default());
        if self.narrowed.is_empty() {
            self.known.learn(self.scope, self.function, value);
        }
    }
}
