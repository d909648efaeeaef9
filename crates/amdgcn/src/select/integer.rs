//! Integers of one word.

use warpsmith_amdgpu::isa::Modifier;
use warpsmith_ir::{Flags, IntCond, Op, Value};

use super::Selector;
use super::words::{ONES, Source, Word, ZERO};
use crate::mir::Bank;

/// An operation's scalar instruction, its vector one, and the vector one that takes its sources in the other order.
fn spellings(op: Op) -> [&'static str; 3] {
    let alike = |scalar, vector| [scalar, vector, vector];
    match op {
        Op::Add => alike("s_add_i32|s_add_co_i32", "v_add_nc_u32|v_add_u32"),
        Op::Sub => ["s_sub_i32|s_sub_co_i32", "v_sub_nc_u32|v_sub_u32", "v_subrev_nc_u32|v_subrev_u32"],
        Op::Mul => alike("s_mul_i32", "v_mul_lo_u32"),
        Op::UmulHigh => alike("s_mul_hi_u32", "v_mul_hi_u32"),
        Op::SmulHigh => alike("s_mul_hi_i32", "v_mul_hi_i32"),
        Op::And => alike("s_and_b32", "v_and_b32"),
        Op::Or => alike("s_or_b32", "v_or_b32"),
        Op::Xor => alike("s_xor_b32", "v_xor_b32"),
        Op::Shl => ["s_lshl_b32", "", "v_lshlrev_b32"],
        Op::Lshr => ["s_lshr_b32", "", "v_lshrrev_b32"],
        Op::Ashr => ["s_ashr_i32", "", "v_ashrrev_i32"],
        Op::Smin => alike("s_min_i32", "v_min_i32"),
        Op::Smax => alike("s_max_i32", "v_max_i32"),
        Op::Umin => alike("s_min_u32", "v_min_u32"),
        _ => alike("s_max_u32", "v_max_u32"),
    }
}

fn evaluated(op: Op, a: u32, b: u32) -> u32 {
    match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UmulHigh => ((u64::from(a) * u64::from(b)) >> 32) as u32,
        Op::SmulHigh => ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a.wrapping_shl(b),
        Op::Lshr => a.wrapping_shr(b),
        Op::Ashr => (a as i32).wrapping_shr(b) as u32,
        Op::Smin => (a as i32).min(b as i32) as u32,
        Op::Smax => (a as i32).max(b as i32) as u32,
        Op::Umin => a.min(b),
        _ => a.max(b),
    }
}

pub fn low_bits(count: u8) -> u32 {
    !u32::MAX.unbounded_shl(count.into())
}

impl Selector<'_> {
    pub fn binary(&mut self, op: Op, a: Word, b: Word) -> Word {
        let (a, b) = if op.is_commutative() && !matches!(a, Word::Reg(_)) { (b, a) } else { (a, b) };
        let [a, b] = [a, b].map(|word| if word == Word::Undefined { ZERO } else { word });
        if let Some(known) = self.simplified(op, a, b).or_else(|| self.computed.get(&(op, a, b)).copied()) {
            return known;
        }
        let [scalar, vector, reversed] = spellings(op);
        let result = if self.are_scalar(&[a, b]) {
            self.salu(scalar, &[a.into(), b.into()])
        } else if vector.is_empty() {
            self.valu(reversed, &[b.into(), a.into()])
        } else {
            let (sources, swaps) = self.commuted(a.into(), b.into());
            let is_narrow = self.width(a).max(self.width(b)) <= 24;
            self.valu(
                if op == Op::Mul && is_narrow {
                    "v_mul_u32_u24"
                } else if swaps {
                    reversed
                } else {
                    vector
                },
                &sources,
            )
        };
        self.computed.insert((op, a, b), result);
        if let (Op::Lshr, Word::Reg(from), Word::Const(shift)) = (op, a, b) {
            self.learn(result, |facts| facts.shifted = Some((from, shift as u8 % 32)));
        }
        if let (Op::And, Word::Reg(whole), Word::Const(mask)) = (op, a, b)
            && mask & mask.wrapping_add(1) == 0
        {
            self.fields.insert(result, (whole, 0, mask.count_ones() as u8));
        }
        self.with_width(result, self.width_of(op, a, b))
    }

    fn simplified(&mut self, op: Op, a: Word, b: Word) -> Option<Word> {
        Some(match (op, a, b) {
            (_, Word::Const(a), Word::Const(b)) => Word::Const(evaluated(op, a, b)),
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Lshr | Op::Ashr, _, ZERO) => a,
            _ if self.width_of(op, a, b) == 0 => ZERO,
            (Op::And, _, Word::Const(mask)) if low_bits(self.width(a)) & !mask == 0 => a,
            (Op::And, _, Word::Const(mask)) if mask & mask.wrapping_add(1) == 0 => {
                let (whole, shift) = self.fields.get(&a).map(|field| (field.0, field.1)).or(self.facts(a).shifted)?;
                self.field(Word::Reg(whole), shift, (mask.count_ones() as u8).min(32 - shift), false)
            }
            (Op::Lshr, _, Word::Const(more @ ..32)) if let Some(&(whole, shift, bits)) = self.fields.get(&a) => {
                self.field(Word::Reg(whole), shift + more as u8, bits - more as u8, false)
            }
            (Op::Shl, _, Word::Const(more @ ..32))
                if let Some(&(whole, 0, bits)) = self.fields.get(&a)
                    && u32::from(bits) + more >= 32 =>
            {
                self.binary(op, Word::Reg(whole), b)
            }
            (Op::Or, _, ONES) => ONES,
            (Op::Mul, _, Word::Const(factor)) if factor.is_power_of_two() => {
                self.binary(Op::Shl, a, Word::Const(factor.ilog2()))
            }
            (Op::Ashr, ..) if self.width(a) < 32 => self.binary(Op::Lshr, a, b),
            _ => return None,
        })
    }

    fn width_of(&self, op: Op, a: Word, b: Word) -> u8 {
        let [left, right] = [a, b].map(|word| self.width(word));
        let width = match (op, b) {
            (Op::Mul | Op::Shl, _) if left == 0 || op == Op::Mul && right == 0 => 0,
            (Op::Add, _) => left.max(right) + 1,
            (Op::Mul, _) => left + right,
            (Op::UmulHigh, _) => (left + right).saturating_sub(32),
            (Op::And | Op::Umin, _) => left.min(right),
            (Op::Or | Op::Xor | Op::Umax | Op::Smin | Op::Smax, _) => left.max(right),
            (Op::Shl, Word::Const(shift)) => left + shift as u8 % 32,
            (Op::Lshr, Word::Const(shift)) => left.saturating_sub(shift as u8 % 32),
            (Op::Lshr, _) => left,
            _ => 32,
        };
        width.min(32)
    }

    pub fn binary_const(&mut self, op: Op, a: Word, b: u32) -> Word {
        self.binary(op, a, Word::Const(b))
    }

    /// Some bits of a word, extended.
    pub fn field(&mut self, word: Word, shift: u8, bits: u8, is_signed: bool) -> Word {
        let end = shift + bits;
        if end >= 32 || end > self.width(word) || !is_signed && end == self.width(word) {
            return self.binary_const(if is_signed && end >= 32 { Op::Ashr } else { Op::Lshr }, word, shift.into());
        }
        let key =
            (if is_signed { Op::Sext } else { Op::Zext }, word, Word::Const(u32::from(bits) << 16 | u32::from(shift)));
        let result = match (word, self.computed.get(&key)) {
            (_, Some(known)) => return *known,
            (Word::Const(_) | Word::Undefined, _) => {
                let top = self.binary_const(Op::Shl, word, (32 - end).into());
                return self.binary_const(if is_signed { Op::Ashr } else { Op::Lshr }, top, (32 - bits).into());
            }
            _ if shift == 0 && !is_signed => return self.binary_const(Op::And, word, low_bits(bits)),
            _ if self.is_scalar(word) => {
                self.salu(if is_signed { "s_bfe_i32" } else { "s_bfe_u32" }, &[word.into(), key.2.into()])
            }
            _ => {
                let sources = [word, Word::Const(shift.into()), Word::Const(bits.into())].map(Source::from);
                self.valu(if is_signed { "v_bfe_i32" } else { "v_bfe_u32" }, &sources)
            }
        };
        self.computed.insert(key, result);
        if let Word::Reg(whole) = word
            && !is_signed
        {
            self.fields.insert(result, (whole, shift, bits));
        }
        self.with_width(result, if is_signed { 32 } else { bits })
    }

    pub fn zero_extended(&mut self, word: Word, bits: u8) -> Word {
        self.binary_const(Op::And, word, low_bits(bits))
    }

    pub fn sign_extended(&mut self, word: Word, bits: u8) -> Word {
        match self.facts(word).shifted {
            _ if bits >= 32 || self.signed_words.get(&word).is_some_and(|known| *known <= bits) => word,
            Some((whole, shift)) if shift + bits <= 32 => self.field(Word::Reg(whole), shift, bits, true),
            _ => self.field(word, 0, bits, true),
        }
    }

    pub fn sign_of(&mut self, word: Word) -> Word {
        self.binary_const(Op::Ashr, word, 31)
    }

    /// The low word of two, shifted right by the low five bits of `count`.
    pub fn funnel(&mut self, high: Word, low: Word, count: Word) -> Word {
        match count {
            Word::Const(0) => low,
            // From gfx11 on, the instruction's count has only 16 bits.
            Word::Const(count @ 32..) => self.funnel(high, low, Word::Const(count % 32)),
            _ if high == ZERO => self.binary(Op::Lshr, low, count),
            Word::Const(count) if low == ZERO => self.binary_const(Op::Shl, high, 32 - count),
            _ if self.are_scalar(&[high, low, count]) => {
                let count = self.binary_const(Op::And, count, 31);
                self.salu_wide("s_lshr_b64", &[[low, high].into(), count.into()])[0]
            }
            _ => self.valu("v_alignbit_b32", &[high.into(), low.into(), count.into()]),
        }
    }

    /// `a << shift | b`.
    pub fn shifted_or(&mut self, a: Word, shift: u8, b: Word) -> Word {
        if !self.is_scalar(a) && shift > 0 && !matches!(b, ZERO | Word::Undefined) {
            let result = self.valu("v_lshl_or_b32", &[a.into(), Word::Const(shift.into()).into(), b.into()]);
            return self.with_width(result, (self.width(a) + shift).max(self.width(b)).min(32));
        }
        let shifted = self.binary_const(Op::Shl, a, shift.into());
        self.binary(Op::Or, shifted, b)
    }

    pub fn scalar_or_vector(&mut self, scalar: &str, vector: &str, word: Word) -> Word {
        if self.is_scalar(word) { self.salu(scalar, &[word.into()]) } else { self.valu(vector, &[word.into()]) }
    }

    /// -1 for zero.
    pub fn first_bit(&mut self, word: Word, is_from_top: bool) -> Word {
        match is_from_top {
            true => self.scalar_or_vector("s_flbit_i32_b32|s_clz_i32_u32", "v_ffbh_u32|v_clz_i32_u32", word),
            false => self.scalar_or_vector("s_ff1_i32_b32|s_ctz_i32_b32", "v_ffbl_b32|v_ctz_i32_b32", word),
        }
    }

    pub fn count_bits(&mut self, word: Word, earlier: Word) -> Word {
        let count = match word {
            ZERO => earlier,
            _ if self.is_scalar(word) => {
                let count = self.salu("s_bcnt1_i32_b32", &[word.into()]);
                self.binary(Op::Add, count, earlier)
            }
            _ => self.valu("v_bcnt_u32_b32", &[word.into(), earlier.into()]),
        };
        self.with_width(count, 7)
    }

    /// An instruction with a result of 2 to 32 bits. Above a narrow result lies anything.
    pub fn integer(&mut self, value: Value, op: Op, args: &[Value]) -> Word {
        let flags = self.function[value].flags;
        let bits = self.function.ty(value).bits() as u8;
        let a = self.word(args[0]);
        let b = args.get(1).map_or(ZERO, |arg| self.word(*arg));
        match op {
            Op::Udiv | Op::Urem | Op::Sdiv | Op::Srem => {
                self.divide(a, b, matches!(op, Op::Sdiv | Op::Srem), matches!(op, Op::Urem | Op::Srem))
            }
            Op::Abs if self.is_scalar(a) => self.salu("s_abs_i32", &[a.into()]),
            Op::Abs => {
                let negated = self.binary(Op::Sub, ZERO, a);
                self.binary(Op::Smax, a, negated)
            }
            Op::Ctpop => self.count_bits(a, ZERO),
            Op::Ctlz | Op::Cttz => {
                let place = self.first_bit(a, op == Op::Ctlz);
                if flags.contains(Flags::EDGE_IS_POISON) { place } else { self.binary_const(Op::Umin, place, 32) }
            }
            Op::Bitreverse => self.scalar_or_vector("s_brev_b32", "v_bfrev_b32", a),
            Op::Bswap => self.valu("v_perm_b32", &[ZERO.into(), a.into(), Word::Const(0x0001_0203).into()]),
            Op::Fshr => {
                let count = self.word(args[2]);
                self.funnel(a, b, count)
            }
            Op::Fshl => match self.word(args[2]) {
                Word::Const(count) if count % 32 == 0 => a,
                Word::Const(count) => self.funnel(a, b, Word::Const(32 - count % 32)),
                count => {
                    let parts = [
                        self.binary_const(Op::Lshr, a, 1),
                        self.funnel(a, b, Word::Const(1)),
                        self.binary(Op::Xor, count, ONES),
                    ];
                    self.funnel(parts[0], parts[1], parts[2])
                }
            },
            Op::UaddSat | Op::UsubSat | Op::SaddSat | Op::SsubSat => self.saturating(op, a, b),
            Op::Shl if bits < 5 => {
                let count = self.zero_extended(b, bits);
                self.binary(op, a, count)
            }
            _ => self.fused(op, args, [a, b]).unwrap_or_else(|| self.binary(op, a, b)),
        }
    }

    pub fn saturating(&mut self, op: Op, a: Word, b: Word) -> Word {
        let names = match op {
            Op::UsubSat if self.are_scalar(&[a, b]) => {
                let larger = self.binary(Op::Umax, a, b);
                return self.binary(Op::Sub, larger, b);
            }
            Op::UaddSat => "v_add_nc_u32|v_add_u32",
            Op::UsubSat => "v_sub_nc_u32|v_sub_u32",
            Op::SaddSat => "v_add_nc_i32|v_add_i32",
            _ => "v_sub_nc_i32|v_sub_i32",
        };
        let result = self.valu_long(names, &[a.into(), b.into()]);
        self.last().with(Modifier::Clamp, 1);
        result
    }

    /// One vector instruction for two, where nothing else needs the inner one.
    fn fused(&mut self, op: Op, args: &[Value], words: [Word; 2]) -> Option<Word> {
        for side in 0..if op.is_commutative() { 2 } else { 1 } {
            let (inner, other) = (args[side], words[1 - side]);
            let Some((inner_op, &[x, y])) =
                self.definition(inner).filter(|_| self.is_foldable(inner) && !self.is_scalar(words[side]))
            else {
                continue;
            };
            let is_narrow = self.function.ty(inner).bits() != 32;
            let [x, y] = [x, y].map(|value| self.word(value));
            let shifts_by_constant = matches!(y, Word::Const(_));
            let (names, sources) = match (op, inner_op) {
                (Op::Add, Op::Add) => ("v_add3_u32", [x, y, other]),
                (Op::Add, Op::Shl) if !is_narrow || shifts_by_constant => ("v_lshl_add_u32", [x, y, other]),
                (Op::Add, Op::Xor) => ("v_xad_u32", [x, y, other]),
                (Op::Add, Op::Mul) if self.width(x).max(self.width(y)) <= 24 => ("v_mad_u32_u24", [x, y, other]),
                (Op::Shl, Op::Add) => ("v_add_lshl_u32", [x, y, other]),
                (Op::Or, Op::Or) => ("v_or3_b32", [x, y, other]),
                (Op::Or, Op::Shl) if !is_narrow || shifts_by_constant => ("v_lshl_or_b32", [x, y, other]),
                (Op::Or, Op::And) => ("v_and_or_b32", [x, y, other]),
                (Op::Xor, Op::Xor) if self.processor.has("v_xor3_b32") => ("v_xor3_b32", [x, y, other]),
                (Op::Smin, Op::Smax) | (Op::Smax, Op::Smin) | (Op::Umin, Op::Umax) | (Op::Umax, Op::Umin) => {
                    let (Word::Const(inner_bound), Word::Const(outer_bound)) = (y, other) else { continue };
                    // The outer bound has to lie on the side that the inner one leaves open.
                    (evaluated(inner_op, inner_bound, outer_bound) == outer_bound).then_some(())?;
                    (if matches!(op, Op::Smin | Op::Smax) { "v_med3_i32" } else { "v_med3_u32" }, [x, y, other])
                }
                (Op::Smin, Op::Smin) => ("v_min3_i32", [x, y, other]),
                (Op::Smax, Op::Smax) => ("v_max3_i32", [x, y, other]),
                (Op::Umin, Op::Umin) => ("v_min3_u32", [x, y, other]),
                (Op::Umax, Op::Umax) => ("v_max3_u32", [x, y, other]),
                _ => continue,
            };
            if self.fits_bus(&sources) {
                let result = self.valu(names, &sources.map(Source::from));
                return Some(self.with_width(result, self.width_of(op, words[0], words[1])));
            }
        }
        None
    }

    /// Whether a long instruction takes these with no move before it.
    fn fits_bus(&self, words: &[Word]) -> bool {
        let is_literal = |word: &&Word| matches!(word, Word::Const(bits) if !(-16..=64).contains(&(*bits as i32)));
        let literals = words.iter().filter(is_literal).count();
        let scalars = words
            .iter()
            .filter(|word| matches!(word, Word::Reg(regs) if self.out.info(*regs).bank == Bank::Scalar))
            .count();
        literals <= 1 && literals + scalars <= if self.is_gfx9() { 1 } else { 2 }
    }

    /// A reciprocal from the float unit, one step of Newton's method, and two corrections of the quotient.
    pub fn divide(&mut self, a: Word, b: Word, is_signed: bool, wants_remainder: bool) -> Word {
        if is_signed && self.width(a).max(self.width(b)) == 32 {
            let signs = [a, b].map(|word| self.sign_of(word));
            let [a, b] = [self.negated_if(a, signs[0]), self.negated_if(b, signs[1])];
            let magnitude = self.divide(a, b, false, wants_remainder);
            let sign = if wants_remainder { signs[0] } else { self.binary(Op::Xor, signs[0], signs[1]) };
            return self.negated_if(magnitude, sign);
        }
        let wanted = if wants_remainder { Op::Urem } else { Op::Udiv };
        if let Some(known) = self.computed.get(&(wanted, a, b)) {
            return *known;
        }
        let reciprocal = self.reciprocal(b);
        let mut quotient = self.binary(Op::UmulHigh, a, reciprocal);
        let product = self.binary(Op::Mul, quotient, b);
        let mut remainder = self.binary(Op::Sub, a, product);
        for _ in 0..2 {
            let next = [self.binary_const(Op::Add, quotient, 1), self.binary(Op::Sub, remainder, b)];
            quotient = self.choose_where(IntCond::Uge, [&[remainder], &[b]], &next[..1], &[quotient])[0];
            // Below the divisor, the difference wraps to something larger.
            remainder = self.binary(Op::Umin, remainder, next[1]);
        }
        let results =
            [self.with_width(quotient, self.width(a)), self.with_width(remainder, self.width(a).min(self.width(b)))];
        self.computed.extend([((Op::Udiv, a, b), results[0]), ((Op::Urem, a, b), results[1])]);
        results[usize::from(wants_remainder)]
    }

    /// A little less than 2^32 over the word.
    fn reciprocal(&mut self, divisor: Word) -> Word {
        let key = (Op::Fdiv, ONES, divisor);
        if let Some(known) = self.computed.get(&key) {
            return *known;
        }
        const BELOW_TWO_TO_32: Word = Word::Const(0x4f7f_fffe);
        let float = self.valu("v_cvt_f32_u32", &[divisor.into()]);
        let inverse = self.valu("v_rcp_iflag_f32", &[float.into()]);
        let scaled = self.valu("v_mul_f32", &[BELOW_TWO_TO_32.into(), inverse.into()]);
        let rough = self.valu("v_cvt_u32_f32", &[scaled.into()]);
        let rough = if self.is_scalar(divisor) { self.in_scalar(rough) } else { rough };
        let negated = self.binary(Op::Sub, ZERO, divisor);
        let error = self.binary(Op::Mul, negated, rough);
        let correction = self.binary(Op::UmulHigh, rough, error);
        let refined = self.binary(Op::Add, rough, correction);
        self.computed.insert(key, refined);
        refined
    }

    /// `sign` is all zeros or all ones.
    fn negated_if(&mut self, word: Word, sign: Word) -> Word {
        let flipped = self.binary(Op::Xor, word, sign);
        self.binary(Op::Sub, flipped, sign)
    }
}
