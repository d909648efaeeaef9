//! Integers and pointers of two words, and sums of more.

use smallvec::{SmallVec, smallvec};
use warpsmith_amdgpu::isa::Generation;
use warpsmith_ir::{Flags, IntCond, Op, Value};

use super::Selector;
use super::words::{Source, Word, Words, ZERO, halves_of, wide};
use crate::mir::{Bank, Class};

type Pair = [Word; 2];

pub fn pair(words: &[Word]) -> Pair {
    [words[0], words[1]]
}

pub fn constant_of(words: &[Word]) -> Option<u64> {
    if let [Word::Const(low), Word::Const(high)] = *words { Some(u64::from(high) << 32 | u64::from(low)) } else { None }
}

impl Selector<'_> {
    /// A sum or a difference of any length.
    pub fn add_words(&mut self, op: Op, a: &[Word], b: &[Word]) -> Words {
        let adds = op == Op::Add;
        let count = a.len();
        match (a, b) {
            ([a], [b]) => return smallvec![self.binary(op, *a, *b)],
            _ if let (Some(a), Some(b)) = (constant_of(a), constant_of(b)) => {
                return wide(if adds { a.wrapping_add(b) } else { a.wrapping_sub(b) }).into();
            }
            _ if b[0] == ZERO || adds && a[0] == ZERO => {
                let low = if b[0] == ZERO { a[0] } else { b[0] };
                return std::iter::once(low).chain(self.add_words(op, &a[1..], &b[1..])).collect();
            }
            ([low, ZERO], [other, ZERO]) if adds && self.width(*low).max(self.width(*other)) < 32 => {
                return smallvec![self.binary(op, *low, *other), ZERO];
            }
            _ => {}
        }
        let key = (op, Words::from_slice(a), Words::from_slice(b));
        if let Some(known) = self.sums.get(&key) {
            return known.clone();
        }
        let sum = if self.are_scalar(a) && self.are_scalar(b) {
            self.add_scalars(adds, a, b)
        } else if adds && count == 2 && self.processor.is_cdna3() {
            self.valu_wide("v_lshl_add_u64", &[a.into(), ZERO.into(), b.into()]).into()
        } else {
            self.add_vectors(adds, a, b)
        };
        self.sums.insert(key, sum.clone());
        sum
    }

    fn add_scalars(&mut self, adds: bool, a: &[Word], b: &[Word]) -> Words {
        let operands: SmallVec<[_; 2]> =
            a.iter().zip(b).map(|(a, b)| self.scalar_operands(&[(*a).into(), (*b).into()])).collect();
        let whole = (a.len() == 2).then(|| self.fresh(Bank::Scalar, 2));
        let mut sum = Words::new();
        for (index, sources) in operands.iter().enumerate() {
            let to = whole.map_or_else(|| self.fresh(Bank::Scalar, 1), |whole| whole.word(index as u8));
            let names = match (adds, index) {
                (true, 0) => "s_add_u32|s_add_co_u32",
                (true, _) => "s_addc_u32|s_add_co_ci_u32",
                (false, 0) => "s_sub_u32|s_sub_co_u32",
                (false, _) => "s_subb_u32|s_sub_co_ci_u32",
            };
            self.emit(names, Class::Salu, &[to.into()], sources).is_glued = index > 0;
            sum.push(Word::Reg(to));
        }
        sum
    }

    fn add_vectors(&mut self, adds: bool, a: &[Word], b: &[Word]) -> Words {
        let whole = (a.len() == 2).then(|| self.fresh(Bank::Vector, 2));
        let mut carry = None;
        let mut sum = Words::new();
        for (index, (&x, &y)) in a.iter().zip(b).enumerate() {
            let to = whole.map_or_else(|| self.fresh(Bank::Vector, 1), |whole| whole.word(index as u8));
            let names = match (adds, index) {
                (true, 0) => "v_add_co_u32",
                (true, _) => "v_add_co_ci_u32|v_addc_co_u32",
                (false, 0) => "v_sub_co_u32",
                (false, _) => "v_sub_co_ci_u32|v_subb_co_u32",
            };
            let sources = if adds { self.commuted(x.into(), y.into()).0 } else { [x.into(), y.into()] };
            let next = if index + 1 == a.len() { self.discarded_mask() } else { self.fresh_mask().into() };
            self.valu_into(names, &[to.into(), next], &sources, carry);
            carry = next.regs();
            sum.push(Word::Reg(to));
        }
        sum
    }

    pub fn add_pairs(&mut self, op: Op, a: Pair, b: Pair) -> Pair {
        pair(&self.add_words(op, &a, &b))
    }

    /// The whole product of two words, plus a pair.
    pub fn multiply_add(&mut self, a: Word, b: Word, is_signed: bool, addend: Pair) -> Pair {
        let is_signed = is_signed && self.width(a).max(self.width(b)) == 32;
        let fits_word = !is_signed && self.width(a) + self.width(b) <= 32;
        if self.are_scalar(&[a, b]) || fits_word && addend == [ZERO; 2] {
            let product =
                [self.binary(Op::Mul, a, b), self.binary(if is_signed { Op::SmulHigh } else { Op::UmulHigh }, a, b)];
            return self.add_pairs(Op::Add, product, addend);
        }
        let results = [self.fresh_tuple(Bank::Vector, 2).into(), self.discarded_mask()];
        let names = if is_signed { "v_mad_co_i64_i32|v_mad_i64_i32" } else { "v_mad_co_u64_u32|v_mad_u64_u32" };
        // gfx11 forwards the low half of the result to the instruction's own second step.
        let writes_early = self.processor.generation() == Generation::Gfx11;
        self.valu_into(names, &results, &[a.into(), b.into(), addend.into()], None).writes_early = writes_early;
        let halves = results[0].regs().map_or([ZERO; 2], halves_of);
        if addend == [ZERO; 2] {
            self.computed.extend([[a, b], [b, a]].map(|[a, b]| ((Op::Mul, a, b), halves[0])));
        }
        halves
    }

    pub fn multiply_pairs(&mut self, a: Pair, b: Pair, addend: Pair) -> Pair {
        let [low, high] = self.multiply_add(a[0], b[0], false, addend);
        let crossed = [self.binary(Op::Mul, a[0], b[1]), self.binary(Op::Mul, a[1], b[0])];
        if crossed.iter().all(|word| !self.is_scalar(*word)) {
            return [low, self.valu("v_add3_u32", &[high.into(), crossed[0].into(), crossed[1].into()])];
        }
        let sum = self.binary(Op::Add, crossed[0], crossed[1]);
        [low, self.binary(Op::Add, high, sum)]
    }

    fn high_product(&mut self, a: Pair, b: Pair, is_signed: bool) -> Pair {
        let lowest = self.binary(Op::UmulHigh, a[0], b[0]);
        let first = self.multiply_add(a[1], b[0], false, [lowest, ZERO]);
        let second = self.multiply_add(a[0], b[1], false, [first[0], ZERO]);
        let top = self.multiply_add(a[1], b[1], false, [first[1], ZERO]);
        let mut high = self.add_pairs(Op::Add, top, [second[1], ZERO]);
        for (negative, other) in [(a, b), (b, a)].into_iter().filter(|_| is_signed) {
            let sign = self.sign_of(negative[1]);
            let excess = other.map(|word| self.binary(Op::And, word, sign));
            high = self.add_pairs(Op::Sub, high, excess);
        }
        high
    }

    pub fn shift_pair(&mut self, op: Op, [low, high]: Pair, count: Word) -> Pair {
        let op = if op == Op::Ashr && self.width(high) < 32 { Op::Lshr } else { op };
        let is_scalar = self.are_scalar(&[low, high, count]);
        let is_whole = matches!((low, high), (Word::Reg(low), Word::Reg(high)) if low.word(1) == high);
        match (op, count) {
            (_, ZERO) => [low, high],
            (Op::Shl, Word::Const(count @ 32..)) => [ZERO, self.binary_const(op, low, count - 32)],
            (Op::Lshr, Word::Const(count @ 32..)) => [self.binary_const(op, high, count - 32), ZERO],
            (Op::Ashr, Word::Const(count @ 32..)) => [self.binary_const(op, high, count - 32), self.sign_of(high)],
            (Op::Shl, Word::Const(count)) if !is_whole && (!is_scalar || high == ZERO) => {
                [self.binary_const(op, low, count), self.funnel(high, low, Word::Const(32 - count))]
            }
            (Op::Lshr | Op::Ashr, Word::Const(_)) if !is_whole && (!is_scalar || high == ZERO) => {
                [self.funnel(high, low, count), self.binary(op, high, count)]
            }
            _ if is_scalar => {
                let name = if op == Op::Shl {
                    "s_lshl_b64"
                } else if op == Op::Lshr {
                    "s_lshr_b64"
                } else {
                    "s_ashr_i64"
                };
                self.salu_wide(name, &[[low, high].into(), count.into()])
            }
            _ => {
                let name = if op == Op::Shl {
                    "v_lshlrev_b64"
                } else if op == Op::Lshr {
                    "v_lshrrev_b64"
                } else {
                    "v_ashrrev_i64"
                };
                self.valu_wide(name, &[count.into(), [low, high].into()])
            }
        }
    }

    /// The word that a value of 64 bits is an extension of, and whether by its sign. A small one is so either way.
    fn narrow_of(&mut self, value: Value) -> Option<(Word, Option<bool>)> {
        let words = self.words(value);
        match (self.definition(value), words[1]) {
            (_, ZERO) => Some((words[0], (self.width(words[0]) == 32).then_some(false))),
            (Some((Op::Sext, &[inner])), _) if self.function.ty(inner).bits() <= 32 => Some((words[0], Some(true))),
            _ => constant_of(&words).filter(|bits| i32::try_from(*bits as i64).is_ok()).map(|_| (words[0], Some(true))),
        }
    }

    /// The two words that a value is the whole product of, and whether they have signs.
    fn factors_of(&mut self, op: Op, args: &[Value]) -> Option<(Word, Word, bool)> {
        let (b, other) = match (op, self.function.bits(*args.get(1)?)) {
            (Op::Shl, Some(shift @ ..31)) => (Word::Const(1 << shift), None),
            (Op::Mul, _) => self.narrow_of(args[1])?,
            _ => return None,
        };
        let (a, is_signed) = self.narrow_of(args[0])?;
        (is_signed.is_none() || other.is_none() || is_signed == other)
            .then(|| (a, b, is_signed.or(other) == Some(true)))
    }

    /// `addend` plus a value, with the value's own multiplication or shift folded in if that is a vector's.
    pub fn add_value(&mut self, addend: Pair, value: Value) -> Pair {
        let words = pair(&self.words(value));
        if let Some((op @ (Op::Shl | Op::Mul), args)) = self.definition(value).filter(|_| !self.are_scalar(&words)) {
            let shift =
                self.function.bits(args[1]).filter(|shift| op == Op::Shl && *shift <= 4 && self.processor.is_cdna3());
            if let Some((a, b, is_signed)) =
                self.factors_of(op, args).filter(|_| op == Op::Shl || self.is_foldable(value))
            {
                return self.multiply_add(a, b, is_signed, addend);
            } else if let Some(shift) = shift {
                let inner = pair(&self.words(args[0]));
                return self
                    .valu_wide("v_lshl_add_u64", &[inner.into(), Word::Const(shift as u32).into(), addend.into()]);
            } else if op == Op::Mul && self.is_foldable(value) {
                let [a, b] = [args[0], args[1]].map(|arg| pair(&self.words(arg)));
                return self.multiply_pairs(a, b, addend);
            }
        }
        self.add_pairs(Op::Add, addend, words)
    }

    /// An instruction with a result of 33 to 64 bits.
    pub fn wide_integer(&mut self, value: Value, op: Op, args: &[Value]) -> Pair {
        let a = pair(&self.words(args[0]));
        let b = args.get(1).map_or([ZERO; 2], |arg| pair(&self.words(*arg)));
        match op {
            Op::Add
                if self.definition(args[0]).is_some_and(|(op, _)| matches!(op, Op::Mul | Op::Shl))
                    && !self.are_scalar(&a) =>
            {
                self.add_value(b, args[0])
            }
            Op::Add => self.add_value(a, args[1]),
            Op::Sub => self.add_pairs(op, a, b),
            Op::Mul => match self.factors_of(op, args) {
                Some((a, b, is_signed)) => self.multiply_add(a, b, is_signed, [ZERO; 2]),
                None => self.multiply_pairs(a, b, [ZERO; 2]),
            },
            Op::UmulHigh | Op::SmulHigh => self.high_product(a, b, op == Op::SmulHigh),
            Op::And | Op::Or | Op::Xor => [self.binary(op, a[0], b[0]), self.binary(op, a[1], b[1])],
            Op::Shl | Op::Lshr | Op::Ashr => self.shift_pair(op, a, b[0]),
            Op::Smin => pair(&self.choose_where(IntCond::Slt, [&a, &b], &a, &b)),
            Op::Smax => pair(&self.choose_where(IntCond::Sgt, [&a, &b], &a, &b)),
            Op::Umin => pair(&self.choose_where(IntCond::Ult, [&a, &b], &a, &b)),
            Op::Umax => pair(&self.choose_where(IntCond::Ugt, [&a, &b], &a, &b)),
            Op::Abs => {
                let sign = self.sign_of(a[1]);
                self.pair_negated_if(a, sign)
            }
            Op::Ctpop if self.are_scalar(&a) => [self.salu("s_bcnt1_i32_b64", &[a.into()]), ZERO],
            Op::Ctpop => {
                let low = self.count_bits(a[0], ZERO);
                [self.count_bits(a[1], low), ZERO]
            }
            Op::Ctlz | Op::Cttz => {
                let place = self.first_bit_of_pair(a, op == Op::Ctlz);
                let is_exact = self.function[value].flags.contains(Flags::EDGE_IS_POISON);
                [if is_exact { place } else { self.binary_const(Op::Umin, place, 64) }, ZERO]
            }
            Op::Bitreverse => [a[1], a[0]].map(|word| self.scalar_or_vector("s_brev_b32", "v_bfrev_b32", word)),
            _ => self.divide_pairs(a, b, matches!(op, Op::Sdiv | Op::Srem), matches!(op, Op::Urem | Op::Srem)),
        }
    }

    /// -1 for zero.
    fn first_bit_of_pair(&mut self, words: Pair, is_from_top: bool) -> Word {
        if self.are_scalar(&words) {
            return self.salu(
                if is_from_top { "s_flbit_i32_b64|s_clz_i32_u64" } else { "s_ff1_i32_b64|s_ctz_i32_b64" },
                &[words.into()],
            );
        }
        let [near, far] =
            if is_from_top { [words[1], words[0]] } else { words }.map(|word| self.first_bit(word, is_from_top));
        let far = self.binary_const(Op::Or, far, 32);
        self.binary(Op::Umin, near, far)
    }

    pub fn pair_negated_if(&mut self, words: Pair, sign: Word) -> Pair {
        let flipped = words.map(|word| self.binary(Op::Xor, word, sign));
        self.add_pairs(Op::Sub, flipped, [sign; 2])
    }

    /// A reciprocal in `f64`, a little too small, gives all but 16 bits of the quotient. A second round on the remainder
    /// gives all of it or one less.
    fn divide_pairs(&mut self, a: Pair, b: Pair, is_signed: bool, wants_remainder: bool) -> Pair {
        if is_signed && self.width(a[1]).max(self.width(b[1])) == 32 {
            let signs = [a, b].map(|words| self.sign_of(words[1]));
            let [a, b] = [self.pair_negated_if(a, signs[0]), self.pair_negated_if(b, signs[1])];
            let magnitude = self.divide_pairs(a, b, false, wants_remainder);
            let sign = if wants_remainder { signs[0] } else { self.binary(Op::Xor, signs[0], signs[1]) };
            return self.pair_negated_if(magnitude, sign);
        }
        if a[1] == ZERO && b[1] == ZERO {
            return [self.divide(a[0], b[0], false, wants_remainder), ZERO];
        }
        let key = |op| (op, Words::from(a), Words::from(b));
        if let Some(known) = self.sums.get(&key(if wants_remainder { Op::Urem } else { Op::Udiv })) {
            return pair(known);
        }
        let divisor = self.double_of_pair(b, false);
        let inverse = self.double_reciprocal(divisor.into());
        let inverse = self.valu_wide("v_mul_f64", &[inverse.into(), wide((1.0 - 2_f64.powi(-50)).to_bits()).into()]);
        let estimate = |this: &mut Self, dividend: Pair| {
            let dividend = this.double_of_pair(dividend, false);
            Source::from(this.valu_wide("v_mul_f64", &[dividend.into(), inverse.into()]))
        };
        let rough = estimate(self, a);
        let first = self.pair_of_double(rough, false);
        let product = self.multiply_pairs(first, b, [ZERO; 2]);
        let rest = self.add_pairs(Op::Sub, a, product);
        let fine = estimate(self, rest);
        let second = [self.valu("v_cvt_u32_f64", &[fine]), ZERO];
        let product = self.multiply_pairs(second, b, [ZERO; 2]);
        let rest = self.add_pairs(Op::Sub, rest, product);
        let is_short = self.compare(IntCond::Uge, &rest, &b);
        let extra = self.bit_of(is_short);
        let extra = self.binary(Op::Add, second[0], extra);
        let quotient = self.add_pairs(Op::Add, first, [extra, ZERO]);
        let less = self.add_pairs(Op::Sub, rest, b);
        let remainder = self.choose_all(is_short, &less, &rest);
        self.sums.extend([(key(Op::Udiv), quotient.into()), (key(Op::Urem), remainder.clone())]);
        if wants_remainder { pair(&remainder) } else { quotient }
    }
}
