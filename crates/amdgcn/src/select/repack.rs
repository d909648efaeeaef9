//! How each type lies in words, and the operations that only move bits.
//!
//! Lanes of 8 or 16 bits are packed. Any other lane starts a word of its own, above whose bits lies anything, and each
//! `i1` is a mask. An aggregate is its leaves, one after another.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Op, Type, Types, Value};

use super::Selector;
use super::words::{ONES, Word, Words, ZERO};

pub fn is_packed(ty: Type) -> bool {
    matches!(ty.bits(), 8 | 16)
}

pub fn word_count(types: &Types, ty: Type) -> usize {
    match () {
        () if ty == Type::VOID => 0,
        () if ty.is_aggregate() => types.leaves(ty).map(|leaf| word_count(types, leaf.ty)).sum(),
        () if is_packed(ty) => ty.total_bits().div_ceil(32) as usize,
        () => (ty.bits().div_ceil(32) * ty.lanes()) as usize,
    }
}

/// For each word, whether it is a mask.
pub fn masks_in(types: &Types, ty: Type) -> SmallVec<[bool; 8]> {
    let of_leaf = |ty: Type| std::iter::repeat_n(ty.scalar() == Type::I1, word_count(types, ty));
    if ty.is_aggregate() { types.leaves(ty).flat_map(|leaf| of_leaf(leaf.ty)).collect() } else { of_leaf(ty).collect() }
}

/// Whether its words are just its bits, as they lie in memory.
fn is_dense(ty: Type) -> bool {
    ty.scalar() != Type::I1 && (!ty.is_vector() || is_packed(ty) || ty.bits().is_multiple_of(32))
}

impl Selector<'_> {
    pub fn constant_words(&self, ty: Type, bits: u64) -> Words {
        let count = word_count(&self.context.types, ty);
        let each = ty.bits().div_ceil(32).max(1) as usize;
        let word = |index: usize| match ty.bits() {
            1 if bits != 0 => ONES,
            8 if ty.is_vector() => Word::Const(bits as u32 * 0x0101_0101),
            16 if ty.is_vector() => Word::Const(bits as u32 * 0x1_0001),
            _ => Word::Const(bits.unbounded_shr(32 * (index % each) as u32) as u32),
        };
        (0..count).map(word).collect()
    }

    pub fn lane(&mut self, words: &[Word], ty: Type, lane: usize) -> Words {
        let bits = ty.bits() as usize;
        if !is_packed(ty) {
            return words[lane * bits.div_ceil(32)..][..bits.div_ceil(32)].into();
        }
        match words[lane * bits / 32] {
            Word::Undefined => smallvec![Word::Undefined],
            word => smallvec![self.binary_const(Op::Lshr, word, (lane * bits % 32) as u32)],
        }
    }

    pub fn build(&mut self, ty: Type, members: &[Value]) -> Words {
        let words: Words = members.iter().flat_map(|member| self.words(*member)).collect();
        match ty.bits() {
            _ if ty.is_aggregate() || !is_packed(ty) => words,
            16 => words
                .chunks(2)
                .map(|pair| self.join_halves(pair[0], pair.get(1).copied().unwrap_or(Word::Undefined)))
                .collect(),
            _ => words.chunks(4).map(|bytes| self.join_bytes(bytes)).collect(),
        }
    }

    /// The word that the low bits of this one come from, and at which byte.
    fn origin(&self, word: Word) -> (Word, u32) {
        self.facts(word)
            .shifted
            .filter(|(_, shift)| shift % 8 == 0)
            .map_or((word, 0), |(whole, shift)| (Word::Reg(whole), u32::from(shift / 8)))
    }

    /// The low `bytes` of each of two words, side by side. Above them lies anything.
    fn join(&mut self, low: Word, high: Word, bytes: u32) -> Word {
        let [(first, from_first), (second, from_second)] = [low, high].map(|word| self.origin(word));
        if high == Word::Undefined || first == second && from_second == from_first + bytes {
            return low;
        } else if bytes == 2
            && self.are_scalar(&[low, high])
            && matches!((low, high), (Word::Reg(_), _) | (_, Word::Reg(_)))
        {
            return self.salu("s_pack_ll_b32_b16", &[low.into(), high.into()]);
        }
        let bits = 8 * bytes as u8;
        if self.width(low) <= bits && from_second == 0
            || !matches!((low, high), (Word::Reg(_), Word::Reg(_)))
            || self.are_scalar(&[low, high])
        {
            let low = self.zero_extended(low, bits);
            return self.shifted_or(high, bits, low);
        }
        let select = |index: u32| match (index / bytes, index % bytes) {
            (0, byte) if from_first + byte < 4 => from_first + byte,
            (1, byte) if from_second + byte < 4 => 4 + from_second + byte,
            _ => 12,
        };
        let selects = (0..4).map(|index| select(index) << (8 * index)).sum();
        let joined = self.valu("v_perm_b32", &[second.into(), first.into(), Word::Const(selects).into()]);
        self.with_width(joined, 2 * bits)
    }

    pub fn join_halves(&mut self, low: Word, high: Word) -> Word {
        self.join(low, high, 2)
    }

    pub fn join_bytes(&mut self, bytes: &[Word]) -> Word {
        let byte = |index: usize| bytes.get(index).copied().unwrap_or(Word::Undefined);
        let halves = [self.join(byte(0), byte(1), 1), self.join(byte(2), byte(3), 1)];
        self.join_halves(halves[0], halves[1])
    }

    /// The bits of a scalar or a vector, with nothing between its lanes.
    pub fn densely(&mut self, words: Words, ty: Type) -> Words {
        if is_dense(ty) {
            return words;
        }
        let bits = ty.bits() as usize;
        let mut dense: Words = smallvec![ZERO; ty.total_bits().div_ceil(32) as usize];
        for (index, &word) in words.iter().enumerate() {
            let (lane, part) = (index / bits.div_ceil(32), index % bits.div_ceil(32));
            let start = lane * bits + 32 * part;
            let length = (bits - 32 * part).min(32);
            let word = if bits == 1 { self.bit_of(word) } else { self.zero_extended(word, length as u8) };
            dense[start / 32] = self.shifted_or(word, (start % 32) as u8, dense[start / 32]);
            if start % 32 + length > 32 {
                dense[start / 32 + 1] = self.binary_const(Op::Lshr, word, (32 - start % 32) as u32);
            }
        }
        dense
    }

    /// The reverse of `densely`.
    pub fn by_lanes(&mut self, dense: Words, ty: Type) -> Words {
        if is_dense(ty) {
            return dense;
        }
        let bits = ty.bits() as usize;
        let each = bits.div_ceil(32);
        let word = |index: usize| {
            let start = index / each * bits + index % each * 32;
            let crosses = start % 32 + (bits - index % each * 32).min(32) > 32;
            let word = self.funnel(
                if crosses { dense[start / 32 + 1] } else { ZERO },
                dense[start / 32],
                Word::Const(start as u32 % 32),
            );
            if bits == 1 { self.mask_of(word) } else { word }
        };
        (0..each * ty.lanes() as usize).map(word).collect()
    }

    pub fn extract(&mut self, whole: Value, index: u32, ty: Type) -> Words {
        let types = &self.context.types;
        let whole_type = self.function.ty(whole);
        let words = self.words(whole);
        if !whole_type.is_aggregate() {
            return self.lane(&words, whole_type, index as usize);
        }
        let start: usize = types.leaves(whole_type).take(index as usize).map(|leaf| word_count(types, leaf.ty)).sum();
        words[start..][..word_count(types, ty)].into()
    }

    pub fn resize(&mut self, op: Op, value: Value, to: Type) -> Words {
        let from = self.function.ty(value).bits();
        let count = to.bits().div_ceil(32) as usize;
        if from == 1 {
            let mut words = self.choose_by(value, &[if op == Op::Sext { ONES } else { Word::Const(1) }], &[ZERO]);
            words.resize(count, if op == Op::Sext { words[0] } else { ZERO });
            return words;
        }
        let mut words = self.words(value);
        if op == Op::Trunc {
            words.truncate(count);
            return if to == Type::I1 { smallvec![self.mask_of(words[0])] } else { words };
        }
        let last = words.len() - 1;
        let bits = (from - 32 * last as u32) as u8;
        words[last] =
            if op == Op::Sext { self.sign_extended(words[last], bits) } else { self.zero_extended(words[last], bits) };
        if count > words.len() {
            let fill = if op == Op::Sext { self.sign_of(words[last]) } else { ZERO };
            words.resize(count, fill);
        }
        words
    }
}
