//! Operations on every lane of vector registers.

use warpsmith_base::float::Format;

use super::{Field, Issue};
use crate::arithmetic::Function;
use crate::call::Call;
use crate::row::{HALF, MAX_LANES, Mask, Row, RowId};
use crate::scalars::{ScalarId, ScalarSource, Scalars};
pub use crate::wave::Place;

#[derive(Clone, Copy)]
pub struct Source {
    pub place: Place,
    /// One or two.
    pub words: u8,
    /// The part of the word that is meant, and whether its sign is extended.
    pub field: Option<(Field, bool)>,
    /// `abs` clears these bits of the last word, and then `neg` flips those.
    pub cleared: u32,
    pub flipped: u32,
    /// If it is a float that the mode may flush.
    pub format: Option<Format>,
}

impl Source {
    pub fn plain(place: Place, words: u8) -> Source {
        Source { place, words, field: None, cleared: 0, flipped: 0, format: None }
    }

    /// What its modifiers do to its last word, if anything.
    #[inline(always)]
    pub fn edit(&self) -> Option<Edit> {
        let (Field { shift, bits }, is_signed) = self.field.unwrap_or((Field { shift: 0, bits: 32 }, false));
        let kept = if is_signed { u32::MAX } else { u32::MAX >> (32 - bits) };
        let edit = Edit { up: 32 - shift - bits, down: 32 - bits, kept: kept & !self.cleared, flipped: self.flipped };
        (bits < 32 || self.cleared | self.flipped != 0).then_some(edit)
    }

    /// Puts it in the rows from `to` on, with its modifiers applied.
    #[inline(always)]
    pub fn copy(&self, to: RowId, halves: usize, rows: &mut [Row], scalars: &Scalars) {
        for word in 0..self.words {
            let edit = self.edit().filter(|_| word + 1 == self.words).unwrap_or(Edit::NONE);
            for half in 0..halves.min(2) {
                let mut words = match self.place {
                    Place::Row(from) => rows[from + usize::from(word)].0[half],
                    Place::Scalar(from) => [scalars.read_word(from.word(word)); HALF],
                };
                for word in &mut words {
                    *word = edit.apply(*word);
                }
                rows[to + usize::from(word)].0[half] = words;
            }
        }
    }
}

/// Takes a part of a word, and applies `abs` and `neg`.
#[derive(Clone, Copy)]
pub struct Edit {
    up: u32,
    down: u32,
    kept: u32,
    flipped: u32,
}

impl Edit {
    pub const NONE: Edit = Edit { up: 0, down: 0, kept: u32::MAX, flipped: 0 };

    #[inline(always)]
    pub fn apply(self, word: u32) -> u32 {
        ((word << self.up) as i32 >> self.down) as u32 & self.kept ^ self.flipped
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    /// Only the flag is wanted.
    None,
    Row(RowId),
    /// Of an operation on scalars, which takes no notice of `exec`.
    Scalar(ScalarId),
}

/// What becomes of the rest of a register, when a result fills only a part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Zeros,
    /// The sign above the part, and zeros below.
    Sign,
    Kept,
}

/// One operation, with all that its encoding says about its operands.
pub struct Alu {
    pub function: Function,
    pub sources: smallvec::SmallVec<[Source; 3]>,
    /// The mask that gives each lane its carry or its condition.
    pub flag_from: Option<ScalarSource>,
    pub to: Destination,
    pub words: u8,
    pub part: Option<(Field, Rest)>,
    /// The mask that takes each lane's carry or the outcome of its comparison, and whether `exec` does.
    pub flag_to: Option<ScalarId>,
    pub sets_exec: bool,
    /// Whether it has the modifier, which the function or `float` sees to.
    pub clamps: bool,
    pub float: Option<FloatResult>,
    /// Which lanes the first source comes from.
    pub dpp: Option<Box<Permutation>>,
    /// For each source and then the result, where in `m0` an index for its register lies.
    pub relative: Option<[Option<Field>; 4]>,
    /// The function's form for rows, bound to the machine's own.
    pub staged: Option<Call>,
}

#[derive(Clone, Copy)]
pub struct FloatResult {
    pub format: Format,
    pub clamps: bool,
    /// The power of two that multiplies it.
    pub scale: i32,
    /// Before gfx12, that is ignored in IEEE mode or while denormals are kept, and the mode says how a NaN is clamped.
    pub is_legacy: bool,
}

pub struct Permutation {
    /// For each lane, the one that it reads, if there is one.
    pub from: [Option<u8>; MAX_LANES],
    /// The lanes that may be written.
    pub enabled: Mask,
    pub rules: Fetch,
}

/// What a lane gets from one that is not active, or not there.
#[derive(Clone, Copy)]
pub struct Fetch {
    pub reads_inactive: bool,
    /// Without this, it writes nothing.
    pub gives_zero: bool,
}

pub enum LaneMove {
    /// With no lane, the first that is active.
    Read {
        to: ScalarId,
        from: RowId,
        lane: Option<ScalarSource>,
    },
    Write {
        to: RowId,
        from: ScalarSource,
        lane: ScalarSource,
    },
    Gather {
        to: RowId,
        from: RowId,
        choice: Choice,
        rules: Fetch,
        issue: Issue,
    },
    /// Each lane sends its value to the lane whose byte address it has.
    Scatter {
        to: RowId,
        from: RowId,
        address: RowId,
        offset: u32,
        span: usize,
        issue: Issue,
    },
    /// The lanes of the first that have the bit `distance` change places with those of the second that lack it.
    Swap {
        rows: [RowId; 2],
        distance: usize,
        rules: Fetch,
    },
}

/// Which lane each one reads.
pub enum Choice {
    Fixed(Box<[u8; MAX_LANES]>),
    /// By byte address, within groups of `span` lanes.
    Address {
        row: RowId,
        offset: u32,
        span: usize,
    },
    /// Within a group of 16 lanes, or the next, by the digits of two scalars.
    Digits {
        selects: [ScalarSource; 2],
        crosses: bool,
    },
    /// The same, by each lane's own digit.
    Digit {
        row: RowId,
        crosses: bool,
    },
}
