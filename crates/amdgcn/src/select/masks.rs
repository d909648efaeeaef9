//! Conditions. An `i1` is a mask with a bit for each lane, and one that scalars decide also goes by way of `scc`.

use smallvec::SmallVec;
use warpsmith_ir::{FloatCond, IntCond, Op, Type, Value};

use super::Selector;
use super::words::{ONES, Source, Word, Words, ZERO};
use crate::mir::{Bank, Class, Operand, Regs};
use crate::plan::Spread;

/// A scalar instruction that sets `scc`, ready to be put before what reads that.
pub struct Test {
    name: &'static str,
    result: Option<Regs>,
    sources: SmallVec<[Operand; 3]>,
}

macro_rules! by_width {
    ($selector:expr, $($stem:literal)|+) => {
        if $selector.processor.isa.wave64 { concat!($($stem, "_b64|"),+) } else { concat!($($stem, "_b32|"),+) }
    };
}
pub(super) use by_width;

macro_rules! integer_names {
    ($prefix:literal, $differ:literal, $bits:literal) => {
        [
            concat!($prefix, "eq_u", $bits),
            concat!($prefix, $differ, "_u", $bits),
            concat!($prefix, "gt_u", $bits),
            concat!($prefix, "ge_u", $bits),
            concat!($prefix, "lt_u", $bits),
            concat!($prefix, "le_u", $bits),
            concat!($prefix, "gt_i", $bits),
            concat!($prefix, "ge_i", $bits),
            concat!($prefix, "lt_i", $bits),
            concat!($prefix, "le_i", $bits),
        ]
    };
}

const FLOAT_PREDICATES: [&str; 15] =
    ["f", "eq", "gt", "ge", "lt", "le", "lg", "o", "u", "nlg", "nle", "nlt", "nge", "ngt", "neq"];

impl Selector<'_> {
    pub fn mask_operand(&mut self, mask: Word) -> Operand {
        match mask {
            Word::Reg(regs) => regs.into(),
            ONES => Operand::Int(-1),
            _ => Operand::Int(0),
        }
    }

    pub fn mask_regs(&mut self, mask: Word) -> Regs {
        if let Word::Reg(regs) = mask {
            return regs;
        }
        let regs = self.fresh_mask();
        self.copy(regs, if mask == ONES { ONES } else { ZERO });
        regs
    }

    pub fn mask_op(&mut self, names: &str, sources: &[Operand]) -> Word {
        let to = self.fresh_mask();
        self.emit(names, Class::Salu, &[to.into()], sources);
        Word::Reg(to)
    }

    fn is_clean(&self, mask: Word) -> bool {
        mask == ZERO || self.facts(mask).clean_in == Some(self.position as u32)
    }

    fn cleaned(&mut self, mask: Word, is_clean: bool) -> Word {
        let here = self.position as u32;
        self.learn(mask, |facts| facts.clean_in = is_clean.then_some(here))
    }

    /// Without the bits of inactive lanes.
    pub fn active(&mut self, mask: Word) -> Word {
        if self.is_clean(mask) {
            return mask;
        }
        let sources = [self.mask_operand(mask), self.exec()];
        let active = self.mask_op(by_width!(self, "s_and"), &sources);
        self.cleaned(active, true)
    }

    pub fn mask_logic(&mut self, op: Op, a: Word, b: Word) -> Word {
        let (names, is_clean) = match (op, a, b) {
            (Op::And, ONES, other)
            | (Op::And, other, ONES)
            | (Op::Or | Op::Xor, ZERO, other)
            | (Op::Or | Op::Xor, other, ZERO) => return other,
            (Op::And, ..) => (by_width!(self, "s_and"), self.is_clean(a) || self.is_clean(b)),
            (Op::Or, ..) => (by_width!(self, "s_or"), self.is_clean(a) && self.is_clean(b)),
            _ => (by_width!(self, "s_xor"), self.is_clean(a) && self.is_clean(b)),
        };
        let sources = [a, b].map(|mask| self.mask_operand(mask));
        let result = self.mask_op(names, &sources);
        self.cleaned(result, is_clean)
    }

    /// `a` and not `b`.
    pub fn mask_without(&mut self, a: Word, b: Word) -> Word {
        let sources = [a, b].map(|mask| self.mask_operand(mask));
        let result = self.mask_op(by_width!(self, "s_andn2" | "s_and_not1"), &sources);
        self.cleaned(result, self.is_clean(a))
    }

    /// The value that an `i1` is the opposite of.
    pub fn negation_of(&self, value: Value) -> Option<Value> {
        let [inner, one] = self.operands_of(value, Op::Xor)?;
        (self.function.bits(one) == Some(1)).then_some(inner)
    }

    pub fn logic_on_masks(&mut self, op: Op, a: Value, b: Value) -> Word {
        let (a, b) = if self.negation_of(a).is_some() { (b, a) } else { (a, b) };
        let first = self.word(a);
        match (op, self.negation_of(b)) {
            (Op::And, Some(inner)) => {
                let second = self.word(inner);
                self.mask_without(first, second)
            }
            (Op::Or, Some(inner)) => {
                let second = self.word(inner);
                let sources = [first, second].map(|mask| self.mask_operand(mask));
                self.mask_op(by_width!(self, "s_orn2" | "s_or_not1"), &sources)
            }
            _ => {
                let second = self.word(b);
                self.mask_logic(op, first, second)
            }
        }
    }

    pub fn vector_compare(&mut self, names: &str, sources: &[Source]) -> Word {
        let to = self.fresh_mask();
        self.valu_into(names, &[to.into()], sources, None);
        self.cleaned(Word::Reg(to), true)
    }

    /// The same comparison on one word, if the high ones are known to be zero.
    fn narrowed<'w>(&self, cond: IntCond, a: &'w [Word], b: &'w [Word]) -> (IntCond, &'w [Word], &'w [Word]) {
        if let ([_, ZERO], [_, ZERO]) = (a, b) { (cond.unsigned(), &a[..1], &b[..1]) } else { (cond, a, b) }
    }

    pub fn scalar_test(&mut self, cond: IntCond, a: &[Word], b: &[Word]) -> Option<Test> {
        let (cond, a, b) = self.narrowed(cond, a, b);
        let names = match a.len() {
            _ if !self.are_scalar(a) || !self.are_scalar(b) => return None,
            1 => integer_names!("s_cmp_", "lg", "32"),
            _ if cond.is_equality() => integer_names!("s_cmp_", "lg", "64"),
            _ => return None,
        };
        Some(Test { name: names[cond as usize], result: None, sources: self.scalar_operands(&[a.into(), b.into()]) })
    }

    pub fn set_scc(&mut self, test: &Test) {
        self.emit(test.name, Class::Salu, test.result.map(Operand::Regs).as_slice(), &test.sources);
    }

    pub fn compare(&mut self, cond: IntCond, a: &[Word], b: &[Word]) -> Word {
        if let Some(test) = self.scalar_test(cond, a, b) {
            self.set_scc(&test);
            let mask = self.mask_op(by_width!(self, "s_cselect"), &[Operand::Int(-1), Operand::Int(0)]);
            self.last().glued();
            return mask;
        }
        let (cond, a, b) = self.narrowed(cond, a, b);
        let (sources, swaps) = self.commuted(a.into(), b.into());
        let names =
            if a.len() == 1 { integer_names!("v_cmp_", "ne", "32") } else { integer_names!("v_cmp_", "ne", "64") };
        self.vector_compare(names[if swaps { cond.swapped() } else { cond } as usize], &sources)
    }

    pub fn compare_floats(&mut self, cond: FloatCond, bits: u32, a: Source, b: Source) -> Word {
        let (sources, swaps) = self.commuted(a, b);
        let predicate = FLOAT_PREDICATES[usize::from(if swaps { cond.swapped() } else { cond }.0)];
        self.vector_compare(&format!("v_cmp_{predicate}_f{bits}"), &sources)
    }

    /// The mask of a comparison, or of its opposite.
    pub fn comparison(&mut self, value: Value, is_opposite: bool) -> Option<Word> {
        match self.definition(value)? {
            (Op::Icmp(cond), &[a, b]) => {
                let [a, b] = [a, b].map(|operand| self.words(operand));
                Some(self.compare(if is_opposite { cond.inverse() } else { cond }, &a, &b))
            }
            (Op::Fcmp(cond), &[a, b]) => {
                let bits = self.function.ty(a).bits();
                let [a, b] = [a, b].map(|operand| self.float_source(operand));
                Some(self.compare_floats(if is_opposite { cond.inverse() } else { cond }, bits, a, b))
            }
            _ => None,
        }
    }

    /// A mask for a condition, and whether it is that of the opposite. It is as wanted where that costs nothing.
    pub fn mask_for(&mut self, value: Value, wants_opposite: bool) -> (Word, bool) {
        if let Some(inner) = self.negation_of(value) {
            let (mask, is_opposite) = self.mask_for(inner, !wants_opposite);
            return (mask, !is_opposite);
        }
        let is_free = wants_opposite && self.uses[value] == 1 && self.plan.home[value] as usize == self.position;
        match is_free.then(|| self.comparison(value, true)).flatten() {
            Some(mask) => (mask, true),
            None => (self.word(value), false),
        }
    }

    /// For a condition on which the lanes agree: what sets `scc`, and whether it sets it to the opposite.
    pub fn test_for(&mut self, value: Value) -> (Test, bool) {
        if let Some(inner) = self.negation_of(value) {
            let (test, is_opposite) = self.test_for(inner);
            return (test, !is_opposite);
        }
        if let Some((Op::Icmp(cond), &[a, b])) = self.definition(value) {
            let [a, b] = [a, b].map(|operand| self.words(operand));
            if let Some(test) = self.scalar_test(cond, &a, &b) {
                return (test, false);
            }
        }
        let mask = self.word(value);
        let sources = SmallVec::from_slice(&[self.mask_operand(mask), self.exec()]);
        (Test { name: by_width!(self, "s_and"), result: Some(self.fresh_mask()), sources }, false)
    }

    pub fn choose_by_test(&mut self, test: &Test, then: &[Word], otherwise: &[Word]) -> Words {
        let operands: SmallVec<[_; 2]> =
            then.iter().zip(otherwise).map(|(a, b)| self.scalar_operands(&[(*a).into(), (*b).into()])).collect();
        let to = self.fresh(Bank::Scalar, then.len() as u8);
        self.set_scc(test);
        let mut chosen = Words::new();
        for (index, (sources, (a, b))) in (0..).zip(operands.iter().zip(then.iter().zip(otherwise))) {
            if a != b {
                self.emit("s_cselect_b32", Class::Salu, &[to.word(index).into()], sources).glued();
            }
            let width = self.width(*a).max(self.width(*b));
            chosen.push(if a == b { *a } else { self.with_width(Word::Reg(to.word(index)), width) });
        }
        chosen
    }

    pub fn choose(&mut self, mask: Word, then: impl Into<Source>, otherwise: impl Into<Source>) -> Word {
        let [then, otherwise]: [Source; 2] = [then.into(), otherwise.into()];
        let is_plain = [then, otherwise].iter().all(|source| !source.negated && !source.absolute);
        let [a, b] = [then.words[0], otherwise.words[0]];
        match mask {
            _ if is_plain && (a == b || b == Word::Undefined) => return a,
            _ if is_plain && a == Word::Undefined => return b,
            Word::Const(bits) if is_plain => return if bits != 0 { a } else { b },
            _ => {}
        }
        let mask = self.mask_regs(mask);
        let to = self.fresh(Bank::Vector, 1);
        self.valu_into("v_cndmask_b32", &[to.into()], &[otherwise, then], Some(mask));
        let width = if is_plain { self.width(a).max(self.width(b)) } else { 32 };
        self.with_width(Word::Reg(to), width)
    }

    pub fn choose_all(&mut self, mask: Word, then: &[Word], otherwise: &[Word]) -> Words {
        then.iter().zip(otherwise).map(|(a, b)| self.choose(mask, *a, *b)).collect()
    }

    /// Chooses by a comparison, in scalar registers if it can.
    pub fn choose_where(&mut self, cond: IntCond, [a, b]: [&[Word]; 2], then: &[Word], otherwise: &[Word]) -> Words {
        if self.are_scalar(then)
            && self.are_scalar(otherwise)
            && let Some(test) = self.scalar_test(cond, a, b)
        {
            return self.choose_by_test(&test, then, otherwise);
        }
        let mask = self.compare(cond, a, b);
        self.choose_all(mask, then, otherwise)
    }

    pub fn choose_by(&mut self, condition: Value, then: &[Word], otherwise: &[Word]) -> Words {
        let is_scalar = self.plan.spread_at(condition, self.position) == Spread::Scalar;
        if is_scalar && then.len() <= 32 && self.are_scalar(then) && self.are_scalar(otherwise) {
            let (test, is_opposite) = self.test_for(condition);
            return if is_opposite {
                self.choose_by_test(&test, otherwise, then)
            } else {
                self.choose_by_test(&test, then, otherwise)
            };
        }
        let (mask, is_opposite) = self.mask_for(condition, false);
        if is_opposite { self.choose_all(mask, otherwise, then) } else { self.choose_all(mask, then, otherwise) }
    }

    pub fn select(&mut self, ty: Type, condition: Value, then: Value, otherwise: Value) -> Words {
        if ty == Type::F32
            && let sources = [then, otherwise].map(|value| self.float_source(value))
            && sources.iter().any(|it| it.negated || it.absolute)
        {
            let mask = self.word(condition);
            return Words::from_elem(self.choose(mask, sources[0], sources[1]), 1);
        }
        let [then, otherwise] = [then, otherwise].map(|value| self.words(value));
        if ty.is_aggregate() || ty.scalar() != Type::I1 {
            return self.choose_by(condition, &then, &otherwise);
        }
        let mask = self.word(condition);
        let mut chosen = |(&a, &b): (&Word, &Word)| match (a, b) {
            (_, ZERO | Word::Undefined) => self.mask_logic(Op::And, mask, a),
            (ONES | Word::Undefined, _) => self.mask_logic(Op::Or, mask, b),
            (ZERO, _) => self.mask_without(b, mask),
            _ => {
                let sides = [self.mask_logic(Op::And, mask, a), self.mask_without(b, mask)];
                self.mask_logic(Op::Or, sides[0], sides[1])
            }
        };
        then.iter().zip(&otherwise).map(&mut chosen).collect()
    }

    /// Zero or one, in a vector register.
    pub fn bit_of(&mut self, mask: Word) -> Word {
        if mask == Word::Undefined { mask } else { self.choose(mask, Word::Const(1), ZERO) }
    }

    /// From the lowest bit of a word.
    pub fn mask_of(&mut self, word: Word) -> Word {
        match word {
            Word::Const(bits) => Word::Const((bits & 1).wrapping_neg()),
            Word::Undefined => ZERO,
            Word::Reg(_) => {
                let bit = self.zero_extended(word, 1);
                self.compare(IntCond::Ne, &[bit], &[ZERO])
            }
        }
    }
}
