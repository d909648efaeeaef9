//! Why a value is undefined, and how that spreads from operands to results.

use warpsmith_ir::{Loc, Op};

use crate::Word;

/// From the mildest to the gravest. Those from [`Cause::Literal`] on are poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    #[default]
    None,
    /// `undef`, padding, or unwritten bytes that have only been copied as part of something else.
    Fresh,
    /// A clock, or the number of the multiprocessor.
    Circumstance,
    Uninitialised,
    AbsentLane,
    /// The constant `poison`.
    Literal,
    Overflow,
    Promise,
    Shift,
    FloatRange,
    NotFinite,
    Lane,
}

impl Cause {
    #[inline]
    pub const fn is_poison(self) -> bool {
        self as u8 >= Cause::Literal as u8
    }

    /// Whether correct programs leave such bytes in their results, as the padding of a struct.
    pub const fn is_harmless(self) -> bool {
        matches!(self, Cause::None | Cause::Fresh | Cause::Circumstance | Cause::Literal)
    }

    /// Such as "poison".
    pub const fn adjective(self) -> &'static str {
        match self {
            Cause::Circumstance => "unpredictable",
            Cause::Uninitialised => "uninitialised",
            _ if self.is_poison() => "poison",
            _ => "undefined",
        }
    }

    /// What the instruction that made the value did.
    pub const fn deed(self) -> &'static str {
        match self {
            Cause::None | Cause::Fresh | Cause::Literal => "this leaves it open",
            Cause::Circumstance => "this depends on when and where the thread runs",
            Cause::Uninitialised => "this reads memory that nothing has written",
            Cause::AbsentLane => "this shuffle reads a lane that takes no part in it",
            Cause::Overflow => "this overflows, though `nsw` or `nuw` promises that it does not",
            Cause::Promise => "this breaks the promise that its flag makes",
            Cause::Shift => "this shifts by the width of its type, or more",
            Cause::FloatRange => "this converts a float that the integer type cannot hold",
            Cause::NotFinite => "this meets a NaN or an infinity, though `nnan` or `ninf` promises that it does not",
            Cause::Lane => "this names a lane that the vector does not have",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flaw {
    pub cause: Cause,
    /// The instruction that made the value undefined.
    pub origin: Loc,
}

impl Flaw {
    pub const NONE: Flaw = Flaw { cause: Cause::None, origin: Loc::NONE };
}

impl From<Cause> for Flaw {
    fn from(cause: Cause) -> Flaw {
        Flaw { cause, origin: Loc::NONE }
    }
}

/// What is undefined about one byte of memory. It spells a [`Flaw`] out, so as to take only eight bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shade {
    pub unknown: u8,
    pub cause: Cause,
    origin: Loc,
}

impl Shade {
    pub const CLEAR: Shade = Shade::new(0, Flaw::NONE);
    pub const FRESH: Shade = Shade::new(u8::MAX, Flaw { cause: Cause::Fresh, origin: Loc::NONE });

    pub const fn new(unknown: u8, flaw: Flaw) -> Shade {
        Shade { unknown, cause: flaw.cause, origin: flaw.origin }
    }

    pub const fn flaw(self) -> Flaw {
        Flaw { cause: self.cause, origin: self.origin }
    }
}

/// The gravest flaw of any of the words.
#[inline]
pub fn worst<'a>(words: impl IntoIterator<Item = &'a Word>) -> Option<Flaw> {
    let mut worst: Option<Flaw> = None;
    for word in words {
        if !word.is_defined() && worst.is_none_or(|flaw| flaw.cause < word.flaw.cause) {
            worst = Some(word.flaw);
        }
    }
    worst
}

/// How an integer operation treats the unknown bits of operands that are not poison.
pub enum Spread {
    /// Each bit of the result depends on the same bit of each operand. Gives the unknown ones.
    Bitwise(fn(Word, Word) -> u64),
    /// It moves the bits of this many leading operands, as far as the next one says.
    Moves(usize),
    Everywhere,
}

impl Spread {
    /// Bit fields, and structs that travel in integers, stay defined where they were.
    pub fn of(op: Op) -> Spread {
        match op {
            Op::And => Spread::Bitwise(|a, b| (a.unknown | b.unknown) & (a.bits | a.unknown) & (b.bits | b.unknown)),
            Op::Or => Spread::Bitwise(|a, b| (a.unknown | b.unknown) & (!a.bits | a.unknown) & (!b.bits | b.unknown)),
            Op::Xor => Spread::Bitwise(|a, b| a.unknown | b.unknown),
            Op::Shl | Op::Lshr | Op::Ashr | Op::Trunc | Op::Zext | Op::Sext | Op::Bswap | Op::Bitreverse => {
                Spread::Moves(1)
            }
            Op::Fshl | Op::Fshr => Spread::Moves(2),
            _ => Spread::Everywhere,
        }
    }
}
