//! Values, and their bytes in memory.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Type, Types, mask, signed};

use crate::flaw::{Flaw, Shade, worst};

/// Up to 64 bits of a scalar, with the rest zero.
///
/// A value is a run of words: the leaves of an aggregate, the lanes of a vector, and the parts of a wide integer from
/// the lowest up. The words of one scalar are all poison, or none is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Word {
    /// Where the IR leaves them open, what a GPU would most likely give.
    pub bits: u64,
    /// The bits that the IR leaves open: all of them, for poison.
    pub unknown: u64,
    pub flaw: Flaw,
}

impl Word {
    #[inline]
    pub const fn new(bits: u64) -> Word {
        Word { bits, unknown: 0, flaw: Flaw::NONE }
    }

    /// The same bits, with none of them to be relied on.
    #[inline]
    pub const fn spoiled(self, flaw: Flaw) -> Word {
        Word { bits: self.bits, unknown: u64::MAX, flaw }
    }

    #[inline]
    pub const fn is_defined(self) -> bool {
        self.unknown == 0
    }

    #[inline]
    pub const fn is_poison(self) -> bool {
        self.flaw.cause.is_poison()
    }
}

/// A value with its type: an argument or a result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Datum {
    pub ty: Type,
    pub words: SmallVec<[Word; 1]>,
}

impl Datum {
    pub fn void() -> Datum {
        Datum { ty: Type::VOID, words: SmallVec::new() }
    }

    /// An integer of up to 64 bits, a pointer, or the encoding of a float. Of the type void, [`Datum::void`].
    pub fn scalar(ty: Type, bits: u64) -> Datum {
        if ty == Type::VOID { Datum::void() } else { Datum { ty, words: smallvec![Word::new(bits & mask(ty.bits()))] } }
    }

    /// The first word: all of a scalar of up to 64 bits.
    pub fn bits(&self) -> u64 {
        self.words.first().map_or(0, |word| word.bits)
    }

    /// An integer of up to 64 bits, taken as signed.
    pub fn signed(&self) -> i64 {
        signed(self.bits(), self.ty.bits().clamp(1, 64))
    }

    /// Why some part of it is undefined, if one is.
    pub fn flaw(&self) -> Option<Flaw> {
        worst(&self.words)
    }

    /// The same bits, as a type of the same size.
    pub(crate) fn reinterpreted(self, types: &Types, ty: Type) -> Datum {
        let mut words = Vec::new();
        bitcast(types, self.ty, &self.words, ty, &mut words);
        Datum { ty, words: words.into() }
    }

    /// The same value, with no part defined if there is a flaw.
    #[must_use]
    pub fn spoiled(mut self, flaw: Option<Flaw>) -> Datum {
        if let Some(flaw) = flaw {
            self.words.iter_mut().for_each(|word| *word = word.spoiled(flaw));
        }
        self
    }
}

/// The words of a scalar, or of one lane.
#[inline]
pub fn lane_words(ty: Type) -> usize {
    ty.bits().div_ceil(64) as usize
}

/// The words of the first `leaves` leaves of a type.
pub fn words_before(types: &Types, ty: Type, leaves: usize) -> usize {
    types.leaves(ty).take(leaves).map(|leaf| lane_words(leaf.ty) * leaf.ty.lanes() as usize).sum()
}

pub fn word_count(types: &Types, ty: Type) -> usize {
    words_before(types, ty, usize::MAX)
}

/// The place and the width, in bits, of each word of a value in memory. The lanes of a vector have no padding.
fn fields(types: &Types, ty: Type) -> impl Iterator<Item = (usize, usize)> {
    types.leaves(ty).flat_map(|leaf| {
        let start = 8 * leaf.offset as usize;
        let bits = leaf.ty.bits() as usize;
        (0..leaf.ty.lanes() as usize).flat_map(move |lane| {
            (0..bits).step_by(64).map(move |low| (start + lane * bits + low, (bits - low).min(64)))
        })
    })
}

/// Fills `bytes`, which has the type's store size.
pub fn encode(types: &Types, ty: Type, words: &[Word], bytes: &mut [u8]) {
    if let ([word], true) = (words, ty.is_scalar()) {
        return bytes.iter_mut().zip(word.bits.to_le_bytes()).for_each(|(place, byte)| *place = byte);
    }
    bytes.fill(0);
    for ((start, width), word) in fields(types, ty).zip(words) {
        let shifted = (u128::from(word.bits) << (start % 8)).to_le_bytes();
        bytes[start / 8..(start + width).div_ceil(8)].iter_mut().zip(shifted).for_each(|(place, byte)| *place |= byte);
    }
}

/// Appends the value that `bytes` holds.
pub fn decode(types: &Types, ty: Type, bytes: &[u8], words: &mut Vec<Word>) {
    let field = |(start, width): (usize, usize)| {
        let covering = &bytes[start / 8..(start + width).div_ceil(8)];
        let shifted = covering.iter().rev().fold(0, |high, &byte| high << 8 | u128::from(byte));
        Word::new((shifted >> (start % 8)) as u64 & mask(width as u32))
    };
    if ty.is_small_scalar() {
        words.push(field((0, ty.bits() as usize)));
    } else {
        words.extend(fields(types, ty).map(field));
    }
}

/// Which bits [`encode`] leaves undefined, padding included. The result is empty if there are none.
pub fn encode_shades(types: &Types, ty: Type, words: &[Word]) -> Vec<Shade> {
    if !ty.is_aggregate() && worst(words).is_none() {
        return Vec::new();
    }
    let mut shades = vec![Shade::FRESH; types.store_size(ty) as usize];
    for leaf in types.leaves(ty) {
        shades[leaf.offset as usize..][..types.store_size(leaf.ty) as usize].fill(Shade::CLEAR);
    }
    for ((start, width), word) in fields(types, ty).zip(words) {
        let unknown = (u128::from(word.unknown & mask(width as u32)) << (start % 8)).to_le_bytes();
        for (shade, unknown) in shades[start / 8..].iter_mut().zip(unknown).filter(|(_, unknown)| *unknown != 0) {
            *shade = Shade::new(shade.unknown | unknown, word.flaw);
        }
    }
    // A store of an undefined value may be left out, and then nothing clears the spare bits of its last byte.
    for leaf in types.leaves(ty).filter(|leaf| !leaf.ty.total_bits().is_multiple_of(8)) {
        let last = &mut shades[(leaf.offset + types.store_size(leaf.ty)) as usize - 1];
        if last.unknown != 0 {
            last.unknown |= u8::MAX << (leaf.ty.total_bits() % 8);
        }
    }
    shades
}

/// Makes `words`, which [`decode`] gave, as undefined as their bytes. `shades` may stop short of the end.
pub fn decode_shades(types: &Types, ty: Type, shades: &[Shade], words: &mut [Word]) {
    if shades.iter().all(|shade| shade.unknown == 0) {
        return;
    }
    for ((start, width), word) in fields(types, ty).zip(&mut *words) {
        let covering = shades.iter().take((start + width).div_ceil(8)).skip(start / 8);
        let unknown = covering.clone().rev().fold(0, |high, shade| high << 8 | u128::from(shade.unknown));
        word.unknown = (unknown >> (start % 8)) as u64 & mask(width as u32);
        if let Some(shade) = covering.max_by_key(|shade| shade.cause).filter(|_| word.unknown != 0) {
            word.flaw = shade.flaw();
        }
    }
    let mut rest = words;
    for leaf in types.leaves(ty) {
        for _ in 0..leaf.ty.lanes() {
            let scalar = rest.split_off_mut(..lane_words(leaf.ty)).unwrap_or_default();
            if let Some(flaw) = worst(&*scalar).filter(|flaw| flaw.cause.is_poison()) {
                scalar.iter_mut().for_each(|word| *word = word.spoiled(flaw));
            }
        }
    }
}

/// Appends what a store of the one type and a load of the other would give.
pub fn bitcast(types: &Types, from: Type, words: &[Word], to: Type, result: &mut Vec<Word>) {
    if from.bits() == to.bits() {
        return result.extend_from_slice(words);
    }
    let mut bytes = vec![0; types.store_size(to) as usize];
    encode(types, from, words, &mut bytes);
    decode(types, to, &bytes, result);
    decode_shades(types, to, &encode_shades(types, from, words), result);
}
