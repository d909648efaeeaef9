//! The values of predicates: comparing, combining and selecting.

use super::{Affine, Builder, Value};
use crate::jit::graph::{Chunks, Id};
use crate::jit::op::{Binary, Integer, Op};
use crate::row::{LANES, Mask, mask_where};

#[derive(Clone, Copy)]
pub enum Flag {
    /// All ones or zero.
    Uniform(Id),
    Bits(Id),
    /// It holds where a lane's sign is set, or with `true` where it is clear.
    Signs(Chunks, bool),
}

impl Builder {
    pub fn flipped(&mut self, flag: Flag, flip: Mask) -> Flag {
        let mut flipped = |bits| self.graph.with_literal(Integer::Xor, false, bits, flip.into());
        match flag {
            Flag::Uniform(bits) => Flag::Uniform(flipped(bits)),
            Flag::Bits(bits) => Flag::Bits(flipped(bits)),
            Flag::Signs(signs, is_inverted) => Flag::Signs(signs, is_inverted != (flip != 0)),
        }
    }

    pub fn bits(&mut self, flag: Flag) -> Id {
        match flag {
            Flag::Uniform(bits) | Flag::Bits(bits) => bits,
            Flag::Signs(signs, is_inverted) => {
                let bits = self.graph.scalar(Op::Signs, &signs);
                self.graph.with_literal(Integer::Xor, false, bits, u64::from(is_inverted).wrapping_neg())
            }
        }
    }

    /// Each bit of a mask as the sign of its lane.
    pub fn spread(&mut self, bits: Id) -> Chunks {
        let bits = self.splat(bits);
        let distances = self.constant(|lane| (LANES - 1 - lane) as u32);
        self.binary(Binary::ShiftLeft, bits, distances)
    }

    fn signs(&mut self, flag: Flag) -> (Chunks, bool) {
        match flag {
            Flag::Uniform(bits) => (self.splat(bits), false),
            Flag::Bits(bits) => (self.spread(bits), false),
            Flag::Signs(signs, is_inverted) => (signs, is_inverted),
        }
    }

    /// `op` is one of the three logical ones.
    pub fn connect(&mut self, op: Integer, a: Flag, b: Flag) -> Flag {
        match (a, b) {
            (Flag::Uniform(a), Flag::Uniform(b)) => Flag::Uniform(self.graph.integer(op, false, a, b)),
            (Flag::Signs(..), _) | (_, Flag::Signs(..)) => {
                let (a, not_a) = self.signs(a);
                let (b, not_b) = self.signs(b);
                if op == Integer::Xor {
                    return Flag::Signs(self.binary(Binary::Xor, a, b), not_a != not_b);
                }
                // Either holds unless both opposites do.
                let is_either = op == Integer::Or;
                match (not_a != is_either, not_b != is_either) {
                    (false, false) => Flag::Signs(self.binary(Binary::And, a, b), is_either),
                    (true, false) => Flag::Signs(self.binary(Binary::AndNot, a, b), is_either),
                    (false, true) => Flag::Signs(self.binary(Binary::AndNot, b, a), is_either),
                    (true, true) => Flag::Signs(self.binary(Binary::Or, a, b), !is_either),
                }
            }
            _ => {
                let [a, b] = [a, b].map(|flag| self.bits(flag));
                Flag::Bits(self.graph.integer(op, false, a, b))
            }
        }
    }

    pub fn select_flag(&mut self, condition: Flag, a: Flag, b: Flag) -> Flag {
        let difference = self.connect(Integer::Xor, a, b);
        let change = self.connect(Integer::And, difference, condition);
        self.connect(Integer::Xor, b, change)
    }

    pub fn select(&mut self, condition: Flag, a: Value, b: Value) -> Value {
        if let (Flag::Uniform(condition), Value::Affine(a), Value::Affine(b)) = (condition, a, b)
            && a.pattern == b.pattern
        {
            return Value::Affine(Affine { scalar: self.graph.choose(condition, a.scalar, b.scalar), ..a });
        }
        let (signs, is_inverted) = self.signs(condition);
        let values = if is_inverted { [b, a] } else { [a, b] };
        if a.is_wide() {
            let [a, b] = values.map(|value| self.halves(value));
            return Value::Wide([0, 1].map(|half| self.blend(signs, a[half], b[half])));
        }
        let [a, b] = values.map(|value| self.lanes(value));
        Value::Word(self.blend(signs, a, b))
    }

    /// `op` is one of the three comparisons.
    pub fn compare(&mut self, op: Integer, a: Value, b: Value) -> Flag {
        let is_wide = a.is_wide();
        if let (Value::Affine(a), Value::Affine(b)) = (a, b)
            && a.pattern == b.pattern
            && (op == Integer::Equal || Value::Affine(a).scalar().is_some())
        {
            return Flag::Uniform(self.graph.integer(op, is_wide, a.scalar, b.scalar));
        }
        if let (Value::Affine(a), Value::Affine(b), false) = (a, b, is_wide)
            && let Some(bits) = self.compare_affine(op, a, b)
        {
            return Flag::Bits(bits);
        }
        if !is_wide {
            let [a, b] = [a, b].map(|value| self.lanes(value));
            return self.compare_words(op, a, b);
        }
        let [a, b] = [a, b].map(|value| self.halves(value));
        let is_tied = self.compare_words(Integer::Equal, a[1], b[1]);
        let lower = self.compare_words(if op == Integer::Equal { op } else { Integer::Less }, a[0], b[0]);
        let by_lower = self.connect(Integer::And, is_tied, lower);
        if op == Integer::Equal {
            return by_lower;
        }
        let by_upper = self.compare_words(op, a[1], b[1]);
        self.connect(Integer::Or, by_upper, by_lower)
    }

    /// An index is nearly always on one side of a bound in all the lanes, which its ends show.
    fn compare_affine(&mut self, op: Integer, a: Affine, b: Affine) -> Option<Id> {
        let [first, second] = [a, b].map(|value| self.parts(value));
        if self.graph.literal_of(first.0).and(self.graph.literal_of(second.0)).is_some() {
            return Some(
                self.graph.literal(mask_where(|lane| op.apply(false, first.1[lane], second.1[lane]) != 0).into()),
            );
        }
        let [a, b] = [a, b].map(Value::Affine);
        let [one, ones, sign] = [1, u64::MAX, 1 << 31].map(|word| self.literal(word, false));
        let unsigned = match op {
            Integer::Equal => [self.sum(Integer::Subtract, a, b), one],
            Integer::Less => [a, b],
            _ => [a, b].map(|value| self.sum(Integer::Add, value, sign)),
        };
        let [index, bound] = match unsigned {
            [_, bound] if bound.scalar().is_some() => unsigned,
            [bound, index] => [index, bound].map(|value| self.sum(Integer::Subtract, ones, value)),
        };
        let (Value::Affine(index), Some(bound)) = (index, bound.scalar()) else { return None };
        let offsets = self.patterns[index.pattern].map(|offset| offset as i64);
        let least = *offsets.iter().min()?;
        let span = (offsets.iter().max()? - least).try_into().ok()?;
        let offsets = self.constant_row(offsets.map(|offset| (offset - least) as u32 ^ 1 << 31));
        let lowest = self.graph.with_literal(Integer::Add, false, index.scalar, least as u64);
        Some(self.graph.scalar(Op::Below { offsets, span }, &[lowest, bound]))
    }

    fn compare_words(&mut self, op: Integer, a: Chunks, b: Chunks) -> Flag {
        match op {
            Integer::Equal => Flag::Signs(self.binary(Binary::Equal, a, b), false),
            Integer::Less => Flag::Signs(self.at_least(a, b), true),
            _ => Flag::Signs(self.binary(Binary::Greater, b, a), false),
        }
    }
}
