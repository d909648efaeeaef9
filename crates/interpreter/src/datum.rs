//! Values, and their bytes in memory.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Type, Types, mask, signed};

/// Up to 64 bits of a scalar, with the rest zero.
///
/// A value is a run of words: the leaves of an aggregate, the lanes of a vector, and the parts of a wide integer from
/// the lowest up. The words of one scalar are all poison, or none is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub bits: u64,
    pub poison: bool,
}

impl Word {
    pub const POISON: Word = Word { bits: 0, poison: true };

    pub const fn new(bits: u64) -> Word {
        Word { bits, poison: false }
    }
}

/// A value with its type: an argument or a result.
#[derive(Clone, Debug, PartialEq, Eq)]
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

    /// Whether any part of it is poison.
    pub fn has_poison(&self) -> bool {
        self.words.iter().any(|word| word.poison)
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
        let (start, bits) = (8 * leaf.offset as usize, leaf.ty.bits() as usize);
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
    if ty.is_scalar() && ty.bits() <= 64 {
        words.push(field((0, ty.bits() as usize)));
    } else {
        words.extend(fields(types, ty).map(field));
    }
}
