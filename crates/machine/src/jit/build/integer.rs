//! Integer arithmetic, in 32 bits or in 64 as its operands are.

use super::{Affine, Builder, Value};
use crate::jit::form::{Offsets, Pattern, at_width};
use crate::jit::graph::{Chunks, Id};
use crate::jit::op::{Binary, Integer, Op, Unary};

/// A word is extended as a scalar only if its lanes are this close. Further apart, they would often straddle the place
/// where it wraps round.
const MAX_EXTENDED_SPAN: i64 = 1 << 24;

fn zip(a: &Offsets, b: &Offsets, function: impl Fn(u64, u64) -> u64) -> Offsets {
    std::array::from_fn(|lane| function(a[lane], b[lane]))
}

impl Builder {
    /// `op` adds or subtracts.
    pub fn sum(&mut self, op: Integer, a: Value, b: Value) -> Value {
        let is_wide = a.is_wide();
        if let (Value::Affine(a), Value::Affine(b)) = (a, b) {
            let pattern = match b.pattern {
                Pattern::UNIFORM => a.pattern,
                _ => {
                    let offsets =
                        zip(&self.patterns[a.pattern], &self.patterns[b.pattern], |a, b| op.apply(true, a, b));
                    self.patterns.of(&offsets, is_wide)
                }
            };
            return Value::Affine(Affine {
                scalar: self.graph.integer(op, is_wide, a.scalar, b.scalar),
                pattern,
                is_wide,
            });
        }
        if !is_wide {
            return self.lanewise(if op == Integer::Add { Binary::Add } else { Binary::Subtract }, a, b);
        }
        let [a, b] = [a, b].map(|value| self.halves(value));
        Value::Wide(if op == Integer::Add { self.add_halves(a, b) } else { self.subtract_halves(a, b) })
    }

    pub fn lanewise(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|value| self.lanes(value));
        Value::Word(self.binary(op, a, b))
    }

    /// All ones where that holds of unsigned words.
    pub fn at_least(&mut self, a: Chunks, b: Chunks) -> Chunks {
        let greater = self.binary(Binary::MaxUnsigned, a, b);
        self.binary(Binary::Equal, greater, a)
    }

    pub(super) fn add_halves(&mut self, a: [Chunks; 2], b: [Chunks; 2]) -> [Chunks; 2] {
        let low = self.binary(Binary::Add, a[0], b[0]);
        let has_no_carry = self.at_least(low, a[0]);
        let with_carry = self.with_word(Binary::Add, a[1], 1);
        let high = self.binary(Binary::Add, with_carry, b[1]);
        [low, self.binary(Binary::Add, high, has_no_carry)]
    }

    fn subtract_halves(&mut self, a: [Chunks; 2], b: [Chunks; 2]) -> [Chunks; 2] {
        let low = self.binary(Binary::Subtract, a[0], b[0]);
        let has_no_borrow = self.at_least(a[0], b[0]);
        let with_borrow = self.with_word(Binary::Add, b[1], 1);
        let high = self.binary(Binary::Subtract, a[1], with_borrow);
        [low, self.binary(Binary::Subtract, high, has_no_borrow)]
    }

    /// Whether the product of two values is affine.
    fn scales(&self, a: Value, b: Value) -> bool {
        let is_known = |value: Value| value.scalar().is_some_and(|scalar| self.graph.facts(scalar).known.is_some());
        let are_affine = matches!((a, b), (Value::Affine(_), Value::Affine(_)));
        are_affine && (is_known(a) || is_known(b) || a.scalar().and(b.scalar()).is_some())
    }

    pub fn multiply(&mut self, a: Value, b: Value) -> Value {
        let is_wide = a.is_wide();
        let [a, b] = if a.scalar().is_some() && self.literal_of(b).is_none() { [b, a] } else { [a, b] };
        if let (Some(a), Some(b)) = (a.scalar(), b.scalar()) {
            return Value::uniform(self.graph.integer(Integer::Multiply, is_wide, a, b), is_wide);
        }
        if let Value::Affine(a) = a
            && let Some(factor) = self.assume(b)
        {
            let offsets = self.patterns[a.pattern].map(|offset| offset.wrapping_mul(factor));
            let scalar = self.graph.with_literal(Integer::Multiply, is_wide, a.scalar, factor);
            return Value::Affine(self.affine(scalar, &offsets, is_wide));
        }
        if !is_wide {
            return self.lanewise(Binary::Multiply, a, b);
        }
        let [a, b] = [a, b].map(|value| self.halves(value));
        let mut high = self.high_product(a[0], b[0], false);
        for (a, b) in [(a[0], b[1]), (a[1], b[0])] {
            let cross = self.binary(Binary::Multiply, a, b);
            high = self.binary(Binary::Add, high, cross);
        }
        Value::Wide([self.binary(Binary::Multiply, a[0], b[0]), high])
    }

    fn high_product(&mut self, a: Chunks, b: Chunks, is_signed: bool) -> Chunks {
        const ODD_WORDS_TWICE: Binary = Binary::Pick(0b11_11_01_01);
        let op = if is_signed { Binary::MultiplyEvenSigned } else { Binary::MultiplyEven };
        let even = self.binary(op, a, b);
        let [a, b, even] = [a, b, even].map(|words| self.binary(ODD_WORDS_TWICE, words, words));
        let odd = self.binary(op, a, b);
        self.binary(Binary::Mix(0b1010_1010), even, odd)
    }

    /// The whole product of two words.
    pub fn multiply_wide(&mut self, a: Value, b: Value, is_signed: bool) -> Value {
        if self.scales(a, b) {
            let [a, b] = [a, b].map(|value| self.extend(value, is_signed));
            return self.multiply(a, b);
        }
        let [a, b] = [a, b].map(|value| self.lanes(value));
        Value::Wide([self.binary(Binary::Multiply, a, b), self.high_product(a, b, is_signed)])
    }

    pub fn multiply_high(&mut self, a: Value, b: Value, is_signed: bool) -> Value {
        if a.scalar().and(b.scalar()).is_some() {
            let product = self.multiply_wide(a, b, is_signed);
            return self.high(product);
        }
        let [a, b] = [a, b].map(|value| self.lanes(value));
        Value::Word(self.high_product(a, b, is_signed))
    }

    /// Makes 64 bits of a word.
    pub fn extend(&mut self, word: Value, is_signed: bool) -> Value {
        if let Some(scalar) = word.scalar() {
            return Value::uniform(self.graph.extend(scalar, is_signed), true);
        }
        if let Value::Affine(affine) = word
            && let Some(wide) = self.extend_affine(affine, is_signed)
        {
            return Value::Affine(wide);
        }
        let low = self.lanes(word);
        Value::Wide([low, if is_signed { self.unary(Unary::ShiftRightSigned(31), low) } else { self.repeated(0) }])
    }

    fn extend_affine(&mut self, word: Affine, is_signed: bool) -> Option<Affine> {
        let offsets = self.patterns[word.pattern];
        if let Some(first) = self.graph.literal_of(word.scalar) {
            let extend = |value: u64| if is_signed { at_width(value, false) } else { (value as u32).into() };
            let zero = self.graph.literal(0);
            return Some(self.affine(zero, &offsets.map(|offset| extend(first.wrapping_add(offset))), true));
        }
        let least = offsets.iter().map(|offset| *offset as i64).min()?;
        let span = offsets.iter().map(|offset| *offset as i64).max()? - least;
        if span >= MAX_EXTENDED_SPAN {
            return None;
        }
        // No lane may wrap round, counting from the least value that a word can have.
        let from_least = least + if is_signed { 1 << 31 } else { 0 };
        let lowest_lane = self.graph.with_literal(Integer::Add, false, word.scalar, from_least as u64);
        let limit = self.graph.literal(at_width(!span as u64, false));
        self.graph.scalar(Op::RequireAtMost, &[lowest_lane, limit]);
        Some(Affine { scalar: self.graph.extend(word.scalar, is_signed), is_wide: true, ..word })
    }

    /// Keeps the lowest bits of a word, and fills the rest with their sign or with zeros.
    pub fn extend_field(&mut self, word: Value, bits: u32, is_signed: bool) -> Value {
        if !is_signed {
            let field = self.literal((1 << bits) - 1, false);
            return self.bitwise(Integer::And, word, field);
        }
        let unused = self.literal((32 - bits).into(), false);
        let raised = self.shift(Integer::ShiftLeft, word, unused);
        self.shift(Integer::ShiftRightSigned, raised, unused)
    }

    /// Words as a scalar and offsets that have no bit in common, if the lanes differ only in bits that the scalars lack.
    /// That is so of a thread's index, which is how its lane and its warp are found.
    fn disjoint_parts<const N: usize>(&mut self, words: [Value; N]) -> Option<[(Id, Offsets); N]> {
        let mut parts = [(Id::MASK, Offsets::default()); N];
        for (part, word) in parts.iter_mut().zip(words) {
            let Value::Affine(affine) = word else { return None };
            *part = self.parts(affine);
        }
        let zeros = parts.iter().map(|(scalar, _)| self.graph.facts(*scalar).zeros).min()?.min(32);
        let upper = u64::from(u32::MAX.unbounded_shl(zeros));
        for (scalar, offsets) in &mut parts {
            let common = offsets[0] & upper;
            if offsets.iter().any(|offset| offset & upper != common) {
                return None;
            }
            *scalar = self.graph.with_literal(Integer::Add, false, *scalar, common);
            *offsets = offsets.map(|offset| offset & !upper);
        }
        Some(parts)
    }

    /// Of words. `op` is one of the three logical ones.
    pub fn bitwise(&mut self, op: Integer, a: Value, b: Value) -> Value {
        if let (Some(a), Some(b)) = (a.scalar(), b.scalar()) {
            return Value::uniform(self.graph.integer(op, false, a, b), false);
        }
        if let Some([a, b]) = self.disjoint_parts([a, b]) {
            let scalar = self.graph.integer(op, false, a.0, b.0);
            return Value::Affine(self.affine(scalar, &zip(&a.1, &b.1, |a, b| op.apply(false, a, b)), false));
        }
        let op = match op {
            Integer::And => Binary::And,
            Integer::Or => Binary::Or,
            _ => Binary::Xor,
        };
        self.lanewise(op, a, b)
    }

    /// By any amount, which is a word. `op` is one of the three shifts.
    pub fn shift(&mut self, op: Integer, a: Value, amount: Value) -> Value {
        let is_wide = a.is_wide();
        let last = if is_wide { 63 } else { 31 };
        let is_patterned = matches!(a, Value::Affine(_)) && a.scalar().is_none();
        if let Some(amount) = if is_patterned { self.assume(amount) } else { self.literal_of(amount) } {
            return match amount as u32 {
                amount if amount <= last || op == Integer::ShiftRightSigned => self.shift_by(op, a, amount.min(last)),
                _ => self.literal(0, is_wide),
            };
        }
        if let (Some(a), Some(amount)) = (a.scalar(), amount.scalar()) {
            let is_short = self.graph.with_literal(Integer::Less, false, amount, (last + 1).into());
            let shifted = self.graph.integer(op, is_wide, a, amount);
            let emptied = match op {
                Integer::ShiftRightSigned => self.graph.with_literal(op, is_wide, a, last.into()),
                _ => self.graph.literal(0),
            };
            return Value::uniform(self.graph.choose(is_short, shifted, emptied), is_wide);
        }
        if is_wide {
            let a = self.halves(a);
            let amount = self.lanes(amount);
            return Value::Wide(self.shift_halves(op, a, amount));
        }
        let op = match op {
            Integer::ShiftLeft => Binary::ShiftLeft,
            Integer::ShiftRight => Binary::ShiftRight,
            _ => Binary::ShiftRightSigned,
        };
        self.lanewise(op, a, amount)
    }

    /// By less than the width.
    pub fn shift_by(&mut self, op: Integer, a: Value, amount: u32) -> Value {
        let is_wide = a.is_wide();
        match a {
            _ if amount == 0 => return a,
            Value::Affine(_) if op == Integer::ShiftLeft => {
                let factor = self.literal(at_width(1 << amount, is_wide), is_wide);
                return self.multiply(a, factor);
            }
            _ if let Some(scalar) = a.scalar() => {
                return Value::uniform(self.graph.with_literal(op, is_wide, scalar, amount.into()), is_wide);
            }
            _ if !is_wide && let Some([(scalar, offsets)]) = self.disjoint_parts([a]) => {
                let scalar = self.graph.with_literal(op, false, scalar, amount.into());
                let offsets = offsets.map(|offset| op.apply(false, offset, amount.into()));
                return Value::Affine(self.affine(scalar, &offsets, false));
            }
            _ => {}
        }
        let shift = |amount: u32| match op {
            Integer::ShiftLeft => Unary::ShiftLeft(amount as u8),
            Integer::ShiftRight => Unary::ShiftRight(amount as u8),
            _ => Unary::ShiftRightSigned(amount as u8),
        };
        if !is_wide {
            let words = self.lanes(a);
            return Value::Word(self.unary(shift(amount), words));
        }
        let [low, high] = self.halves(a);
        let is_left = op == Integer::ShiftLeft;
        let [from, to] = if is_left { [low, high] } else { [high, low] };
        let to = match amount.checked_sub(32) {
            Some(further) => self.unary(shift(further), from),
            None => {
                let [onward, back] =
                    if is_left { [Unary::ShiftLeft, Unary::ShiftRight] } else { [Unary::ShiftRight, Unary::ShiftLeft] };
                let staying = self.unary(onward(amount as u8), to);
                let crossing = self.unary(back(32 - amount as u8), from);
                self.binary(Binary::Or, staying, crossing)
            }
        };
        let from = self.unary(shift(amount), from);
        Value::Wide(if is_left { [from, to] } else { [to, from] })
    }

    /// A difference that is negative counts as a large amount, which leaves no bits.
    fn shift_halves(&mut self, op: Integer, [low, high]: [Chunks; 2], amount: Chunks) -> [Chunks; 2] {
        if op == Integer::ShiftRightSigned {
            let sign = self.unary(Unary::ShiftRightSigned(31), high);
            let positive = [low, high].map(|half| self.binary(Binary::Xor, half, sign));
            return self
                .shift_halves(Integer::ShiftRight, positive, amount)
                .map(|half| self.binary(Binary::Xor, half, sign));
        }
        let is_left = op == Integer::ShiftLeft;
        let [from, to] = if is_left { [low, high] } else { [high, low] };
        let [onward, back] =
            if is_left { [Binary::ShiftLeft, Binary::ShiftRight] } else { [Binary::ShiftRight, Binary::ShiftLeft] };
        let width = self.repeated(32);
        let mut to = self.binary(onward, to, amount);
        for (op, [a, b]) in [(back, [width, amount]), (onward, [amount, width])] {
            let distance = self.binary(Binary::Subtract, a, b);
            let crossing = self.binary(op, from, distance);
            to = self.binary(Binary::Or, to, crossing);
        }
        let from = self.binary(onward, from, amount);
        if is_left { [from, to] } else { [to, from] }
    }

    /// Four bits of the selector number each byte of the result among the eight of the words.
    pub fn pick_bytes(&mut self, words: [Chunks; 2], selector: u16) -> Value {
        let [first, second] = [0, 1].map(|word| {
            let place = |lane: usize, byte: usize| match usize::from(selector) >> (4 * byte) & 7 {
                chosen if chosen / 4 == word => (lane % 4 * 4 + chosen % 4) as u8,
                _ => 0x80,
            };
            let places = self.constant(|lane| u32::from_le_bytes(std::array::from_fn(|byte| place(lane, byte))));
            self.binary(Binary::PermuteBytes, words[word], places)
        });
        Value::Word(self.binary(Binary::Or, first, second))
    }

    /// The lesser or the greater.
    pub fn extreme(&mut self, a: Value, b: Value, is_max: bool, is_signed: bool) -> Value {
        if a.is_wide() || a.scalar().and(b.scalar()).is_some() {
            let is_less = self.compare(if is_signed { Integer::LessSigned } else { Integer::Less }, a, b);
            return if is_max { self.select(is_less, b, a) } else { self.select(is_less, a, b) };
        }
        let op = match (is_max, is_signed) {
            (false, true) => Binary::Min,
            (true, true) => Binary::Max,
            (false, false) => Binary::MinUnsigned,
            (true, false) => Binary::MaxUnsigned,
        };
        self.lanewise(op, a, b)
    }
}
