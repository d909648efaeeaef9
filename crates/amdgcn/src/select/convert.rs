//! Conversions between formats, and between floats and integers.

use smallvec::smallvec;
use warpsmith_amdgpu::isa::{Modifier, Special};
use warpsmith_ir::{Flags, FloatCond, IntCond, MemoryKind, Op, Type, Value};

use super::Selector;
use super::wide::pair;
use super::words::{ONES, Reading, Source, Word, Words, ZERO, wide};
use crate::mir::{Bank, Class, Operand};

impl Selector<'_> {
    pub fn float_cast(&mut self, value: Value, to: Type) -> Words {
        let from = self.function.ty(value);
        if from == Type::BF16 {
            let word = self.word(value);
            return smallvec![match self.facts(word).shifted {
                Some((whole, 16)) => self.binary_const(Op::And, Word::Reg(whole), 0xffff_0000),
                _ => self.binary_const(Op::Shl, word, 16),
            }];
        }
        if to == Type::BF16 {
            let word = self.word(value);
            return smallvec![self.brain_float(word)];
        }
        let source = self.float_source(value);
        let single = match from {
            Type::F16 => self.single_of_half(source),
            Type::F64 if to == Type::F16 => self.rounded_to_odd(source),
            Type::F64 => self.valu("v_cvt_f32_f64", &[source]).into(),
            _ => source,
        };
        let result = match to {
            Type::F16 => smallvec![self.valu("v_cvt_f16_f32", &[single])],
            Type::F64 => self.valu_wide("v_cvt_f64_f32", &[single]).into(),
            _ => single.words().into(),
        };
        self.quiet(result)
    }

    fn single_of_half(&mut self, half: Source) -> Source {
        match self.facts(half.words[0]).shifted.filter(|_| self.processor.has("v_fma_mix_f32")) {
            // Times one, plus the negative zero.
            Some((whole, 16)) => {
                let sources = [
                    Source { words: Source::from(Word::Reg(whole)).words, ..half },
                    Source::from(Word::Const(0x3c00)).read_as(Reading::Half),
                    -Source::from(ZERO),
                ];
                let result = self.valu_long("v_fma_mix_f32", &sources);
                self.last().with(Modifier::OpSel, 1).with(Modifier::OpSelHi, 3);
                result.into()
            }
            _ => self.valu("v_cvt_f32_f16", &[half]).into(),
        }
    }

    /// An `f32` from which a second rounding gives what one would have.
    fn rounded_to_odd(&mut self, double: Source) -> Source {
        let nearest = self.valu("v_cvt_f32_f64", &[double]);
        let back = Source::from(self.valu_wide("v_cvt_f64_f32", &[nearest.into()]));
        let is_beyond = self.compare_floats(FloatCond::GT, 64, back.abs(), double.abs());
        let is_inexact = self.compare_floats(FloatCond::NE, 64, back, double);
        let [step, odd] = [is_beyond, is_inexact].map(|mask| self.bit_of(mask));
        let cut = self.binary(Op::Sub, nearest, step);
        self.binary(Op::Or, cut, odd).into()
    }

    fn brain_float(&mut self, single: Word) -> Word {
        if self.processor.has("v_cvt_pk_bf16_f32") {
            return self.valu("v_cvt_pk_bf16_f32", &[single.into(), ZERO.into()]);
        }
        let odd = self.field(single, 16, 1, false);
        let rounded = self.valu("v_add3_u32", &[single.into(), odd.into(), Word::Const(0x7fff).into()]);
        let quiet = self.binary_const(Op::Or, single, 1 << 22);
        let is_nan = self.compare_floats(FloatCond::UNORDERED, 32, single.into(), single.into());
        let chosen = self.choose(is_nan, quiet, rounded);
        self.binary_const(Op::Lshr, chosen, 16)
    }

    pub fn float_to_integer(&mut self, value: Value, to: Type, is_signed: bool) -> Words {
        let mut source = self.float_source(value);
        if self.function.ty(value) == Type::F16 {
            source = self.single_of_half(source);
        }
        if to.bits() == 32 {
            let names =
                if source.is_wide { ["v_cvt_u32_f64", "v_cvt_i32_f64"] } else { ["v_cvt_u32_f32", "v_cvt_i32_f32"] };
            return smallvec![self.valu(names[usize::from(is_signed)], &[source])];
        }
        let double = if source.is_wide { source } else { self.valu_wide("v_cvt_f64_f32", &[source]).into() };
        self.pair_of_double(double, is_signed).into()
    }

    /// Rounds towards zero.
    pub fn pair_of_double(&mut self, double: Source, is_signed: bool) -> [Word; 2] {
        let whole = Source::from(self.valu_wide("v_trunc_f64", &[double]));
        let scaled = self.valu_wide("v_ldexp_f64", &[whole, Word::Const(-32_i32 as u32).into()]);
        let high = Source::from(self.valu_wide("v_floor_f64", &[scaled.into()]));
        let low = self.valu_wide("v_fma_f64", &[high, wide((-(2_f64.powi(32))).to_bits()).into(), whole]);
        [
            self.valu("v_cvt_u32_f64", &[low.into()]),
            self.valu(if is_signed { "v_cvt_i32_f64" } else { "v_cvt_u32_f64" }, &[high]),
        ]
    }

    pub fn double_of_pair(&mut self, [low, high]: [Word; 2], is_signed: bool) -> [Word; 2] {
        let low = self.valu_wide("v_cvt_f64_u32", &[low.into()]);
        if high == ZERO {
            return low;
        }
        let high = self.valu_wide(if is_signed { "v_cvt_f64_i32" } else { "v_cvt_f64_u32" }, &[high.into()]);
        self.valu_wide("v_fma_f64", &[high.into(), wide(2_f64.powi(32).to_bits()).into(), low.into()])
    }

    pub fn integer_to_float(&mut self, value: Value, to: Type, is_signed: bool, flags: Flags) -> Words {
        let is_signed = is_signed && !flags.contains(Flags::NON_NEGATIVE);
        let words = self.words(value);
        let (words, is_signed) = if let [_, ZERO] = words[..] { (&words[..1], false) } else { (&words[..], is_signed) };
        let single = match *words {
            [word] if to == Type::F64 => {
                return self
                    .valu_wide(if is_signed { "v_cvt_f64_i32" } else { "v_cvt_f64_u32" }, &[word.into()])
                    .into();
            }
            _ if to == Type::F64 => return self.double_of_pair(pair(words), is_signed).into(),
            [word] => match self.byte_of(word) {
                Some((whole, byte)) => self.valu(&format!("v_cvt_f32_ubyte{byte}"), &[whole.into()]),
                None => self.valu(if is_signed { "v_cvt_f32_i32" } else { "v_cvt_f32_u32" }, &[word.into()]),
            },
            _ => self.single_of_pair(pair(words), is_signed),
        };
        // Whatever `f32` rounds is too large for `f16` anyway.
        let result = if to == Type::F16 { self.valu("v_cvt_f16_f32", &[single.into()]) } else { single };
        self.quiet(smallvec![result])
    }

    /// The word that this one is just one byte of, and which.
    fn byte_of(&self, word: Word) -> Option<(Word, u8)> {
        match (self.fields.get(&word), self.facts(word).shifted) {
            (Some(&(whole, shift, 8)), _) if shift % 8 == 0 => Some((Word::Reg(whole), shift / 8)),
            (_, Some((whole, 24))) => Some((Word::Reg(whole), 3)),
            _ => None,
        }
    }

    /// The top word of the number, with a last bit that stands for all below it.
    fn single_of_pair(&mut self, words: [Word; 2], is_signed: bool) -> Word {
        let sign = if is_signed { self.sign_of(words[1]) } else { ZERO };
        let magnitude = self.pair_negated_if(words, sign);
        let zeros = self.first_bit(magnitude[1], true);
        let shift = self.binary_const(Op::Umin, zeros, 32);
        let [low, high] = self.shift_pair(Op::Shl, magnitude, shift);
        let sticky = self.binary_const(Op::Umin, low, 1);
        let top = self.binary(Op::Or, high, sticky);
        let rounded = self.valu("v_cvt_f32_u32", &[top.into()]);
        let power = self.binary(Op::Sub, Word::Const(32), shift);
        let scaled = self.valu("v_ldexp_f32", &[rounded.into(), power.into()]);
        let sign = self.binary_const(Op::And, sign, 1 << 31);
        self.binary(Op::Or, scaled, sign)
    }

    /// Between a generic pointer and one of 32 bits, whose null has all its bits set.
    pub fn space_cast(&mut self, value: Value, to: Type) -> Words {
        let words = self.words(value);
        let is_object = self.is_never_null(value);
        match (words.len(), to.bits()) {
            (2, 32) if is_object || self.aperture(to).is_none() => smallvec![words[0]],
            (2, 32) => self.choose_where(IntCond::Ne, [&words, &[ZERO; 2]], &words[..1], &[ONES]),
            (1, 64) => {
                let Some(aperture) = self.aperture(self.function.ty(value)) else { return smallvec![words[0], ZERO] };
                let generic = [words[0], self.aperture_base(aperture)];
                if is_object {
                    generic.into()
                } else {
                    self.choose_where(IntCond::Ne, [&words, &[ONES]], &generic, &[ZERO; 2])
                }
            }
            _ => words,
        }
    }

    fn is_never_null(&self, mut pointer: Value) -> bool {
        for _ in 0..8 {
            match self.function.op(pointer) {
                Op::Alloca(_) | Op::Symbol(_) => return true,
                Op::PtrAdd | Op::SpaceCast => pointer = self.function.args(pointer)[0],
                _ => break,
            }
        }
        false
    }

    fn aperture(&self, pointer: Type) -> Option<Special> {
        match self.context.types.memory_kind(pointer) {
            MemoryKind::Shared => Some(Special::SharedBase),
            MemoryKind::Stack => Some(Special::PrivateBase),
            _ => None,
        }
    }

    /// The high word of the generic addresses of LDS or of scratch memory.
    pub fn aperture_base(&mut self, aperture: Special) -> Word {
        let key = (Op::SpaceCast, Word::Const(aperture as u32), ZERO);
        if let Some(known) = self.computed.get(&key) {
            return *known;
        }
        let base = self.fresh_tuple(Bank::Scalar, 2);
        self.emit("s_mov_b64", Class::Salu, &[base.into()], &[Operand::Special(aperture)]);
        self.computed.insert(key, Word::Reg(base.word(1)));
        Word::Reg(base.word(1))
    }
}
