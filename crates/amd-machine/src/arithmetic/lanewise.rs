//! Turns what one lane computes into what a wave does.

// Checking each row of each wave would be a third of a simple instruction.
#![allow(unsafe_code)]

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use warpsmith_base::float::Rounding;

use crate::call::Call;
use crate::mode::Mode;
use crate::row::{HALF, Half, Row, RowId, SPLATS, blend, signs, spread};
use crate::scalars::{NOWHERE, ScalarId, ScalarSource, Scalars};
use crate::wave::{Place, Wave};

/// The registers of one use of a function. The result may be one of the sources.
#[derive(Clone, Copy)]
pub struct Places {
    /// For each, its low word, and its high one if it is wide.
    pub sources: [[Place; 2]; 3],
    pub result: [RowId; 2],
    pub halves: usize,
    /// The masks with the lanes to write, with their carries or conditions, and for their own carries or the outcomes of
    /// their comparisons.
    pub mask: ScalarId,
    pub flags: ScalarId,
    pub outcomes: ScalarId,
}

#[derive(Clone, Copy)]
pub struct Circumstances {
    /// For the result's format.
    pub rounding: Rounding,
    pub mode: Mode,
    pub flag: bool,
}

type ForRows = dyn Fn(Places) -> Call + Send + Sync;
type ForLane = dyn Fn([u64; 3], Circumstances) -> u64 + Send + Sync;

/// It has one form or both. Where it has both, the first serves only for rounding to the nearest.
pub struct Function {
    pub for_rows: Option<Box<ForRows>>,
    /// A source of 16 bits comes with whatever lies above it in its register.
    pub for_lane: Option<Box<ForLane>>,
    /// Whether denormal sources and results become zeros in every mode, or in none.
    pub flushes: Option<bool>,
}

impl Function {
    /// A vectorised loop, for what is common.
    pub fn of_rows<A: Lane, B: Lane, C: Lane, D: Lane>(
        function: impl Fn(A, B, C) -> D + Copy + Send + Sync + 'static,
    ) -> Function {
        let bind = move |places: Places| {
            let bound = Bound::new(places, [A::WORDS, B::WORDS, C::WORDS, D::WORDS]);
            Call::vectorised(
                #[inline(always)]
                move |waves: &mut [&mut Wave]| bound.apply(function, waves),
            )
        };
        Function { for_rows: Some(Box::new(bind)), for_lane: None, flushes: None }
    }

    /// A call for each active lane.
    pub fn of_lane(function: impl Fn([u64; 3], Circumstances) -> u64 + Send + Sync + 'static) -> Function {
        Function { for_rows: None, for_lane: Some(Box::new(function)), flushes: None }
    }

    /// The same, for sources of 32 bits and nothing else.
    pub fn of_words(function: fn(u32, u32, u32) -> u32) -> Function {
        Function::of_lane(move |[a, b, c], _| function(a as u32, b as u32, c as u32).into())
    }

    /// Takes the form for rows from `quick`, if there is one.
    pub fn or_quickly(self, quick: Option<Function>) -> Function {
        Function { for_rows: quick.and_then(|quick| quick.for_rows), ..self }
    }

    pub fn flushing(self, flushes: bool) -> Function {
        Function { flushes: Some(flushes), ..self }
    }
}

/// Places, in the form that the loop over waves needs.
struct Bound {
    places: Places,
    /// For each word of each source, its row, and whether that is one of the first wave's, for a scalar.
    sources: [[(RowId, bool); 2]; 3],
    /// Each word of those scalars, and its row.
    scalars: SmallVec<[(ScalarSource, RowId); 4]>,
    /// No operand reaches this row.
    end: RowId,
}

impl Bound {
    /// `words` is for the sources, and then the result.
    fn new(places: Places, words: [usize; 4]) -> Bound {
        let mut scalars = SmallVec::new();
        let mut sources = [[(0, false); 2]; 3];
        for position in 0..3 {
            for (word, place) in places.sources[position].into_iter().enumerate().take(words[position]) {
                sources[position][word] = match place {
                    Place::Row(row) => (row, false),
                    Place::Scalar(source) => {
                        let choices = SPLATS.len() / 6;
                        let choice = FxBuildHasher.hash_one(source) as usize % choices;
                        let row = SPLATS.start + (2 * position + word) * choices + choice;
                        scalars.push((source, row));
                        (row, true)
                    }
                };
            }
        }
        let rows = sources.as_flattened().iter().map(|word| &word.0).chain(&places.result[..words[3]]);
        let end = rows.max().map_or(0, |last| last + 1);
        Bound { places, sources, scalars, end }
    }

    /// Puts the first wave's scalars in its rows. Gives how many waves from the first on have the same.
    #[inline(always)]
    fn spread_scalars(&self, waves: &mut [&mut Wave]) -> usize {
        let mut count = waves.len();
        for &(source, row) in &self.scalars {
            let first = &mut *waves[0];
            let own = first.scalars[source.register];
            let word = first.scalars.read_word(source);
            if first.rows[row][0] != word {
                first.rows[row].fill(word, self.places.halves);
            }
            if source.mask != 0 && count > 1 {
                count = waves[..count].iter().position(|wave| wave.scalars[source.register] != own).unwrap_or(count);
            }
        }
        count
    }

    /// The sources and then the result. `common` has the first wave's rows, if this is another.
    #[inline(always)]
    fn operands(&self, rows: &mut Vec<Row>, common: Option<*mut Row>) -> [[*mut Row; 2]; 4] {
        assert!(rows.len() >= self.end, "an operand is outside the registers");
        let own = rows.as_mut_ptr();
        let row_of = |(row, is_common)| select_unpredictable(is_common, common.unwrap_or(own), own).wrapping_add(row);
        let rows_of = |[low, high]: [_; 2]| [row_of(low), row_of(high)];
        let [a, b, c] = self.sources;
        let [low, high] = self.places.result;
        [rows_of(a), rows_of(b), rows_of(c), [own.wrapping_add(low), own.wrapping_add(high)]]
    }

    #[inline(always)]
    fn apply<A: Lane, B: Lane, C: Lane, D: Lane>(
        &self,
        function: impl Fn(A, B, C) -> D + Copy,
        mut waves: &mut [&mut Wave],
    ) {
        // Waves that take turns come one at a time, and preparing the loop below would double their cost.
        if waves.len() == 1 {
            self.spread_scalars(waves);
            let Wave { rows, scalars, .. } = waves[0];
            let operands = self.operands(rows, None);
            for half in 0..self.places.halves.min(2) {
                // SAFETY: `operands` has checked the rows, and nothing else refers to them.
                unsafe { apply_to_half(function, operands, scalars, &self.places, half) };
            }
            return;
        }
        let places = self.places;
        while !waves.is_empty() {
            let count = self.spread_scalars(waves);
            let alike;
            (alike, waves) = waves.split_at_mut(count);
            let common = alike[0].rows.as_mut_ptr();
            for Wave { rows, scalars, .. } in alike {
                let operands = self.operands(rows, Some(common));
                // SAFETY: `operands` has checked this wave's rows and the first's, and nothing else refers to them.
                unsafe {
                    apply_to_half(function, operands, scalars, &places, 0);
                    if places.halves == 2 {
                        apply_to_half(function, operands, scalars, &places, 1);
                    }
                }
            }
        }
    }
}

/// # Safety
/// The operands, which are the sources and then the result, have as many rows as their types need.
#[inline(always)]
unsafe fn apply_to_half<A: Lane, B: Lane, C: Lane, D: Lane>(
    function: impl Fn(A, B, C) -> D,
    operands: [[*mut Row; 2]; 4],
    scalars: &mut Scalars,
    places: &Places,
    half: usize,
) {
    let mask = scalars.of_half(places.mask, half);
    if mask == 0 {
        if D::HAS_FLAG {
            scalars.set_half(places.outcomes, half, 0);
        }
        return;
    }
    // SAFETY: the caller's promise. The result is written only after the last use of these.
    let [a, b, c] =
        unsafe { [words::<A>(operands[0], half), words::<B>(operands[1], half), words::<C>(operands[2], half)] };
    let flags = spread(scalars.of_half(places.flags, half));
    let mut low = [0; HALF];
    let mut high = [0; HALF];
    let mut outcomes = [0; HALF];
    for lane in 0..HALF {
        let own = Own { flag: (flags[lane] as i32) < 0, lane: (half * HALF + lane) as u32 };
        let result = function(
            A::join(a[0][lane], a[1][lane], own),
            B::join(b[0][lane], b[1][lane], own),
            C::join(c[0][lane], c[1][lane], own),
        );
        let (first, second, is_set) = result.split();
        low[lane] = first;
        high[lane] = second;
        outcomes[lane] = if is_set { u32::MAX } else { 0 };
    }
    if D::HAS_FLAG && places.outcomes != NOWHERE {
        scalars.set_half(places.outcomes, half, signs(outcomes) & mask);
    }
    // SAFETY: the caller's promise.
    unsafe {
        if D::HAS_VALUE {
            blend(&mut (*operands[3][0]).0[half], &low, mask);
        }
        if D::IS_WIDE {
            blend(&mut (*operands[3][1]).0[half], &high, mask);
        }
    }
}

/// The low and the high words of a source.
///
/// # Safety
/// It has as many rows as its type needs.
#[inline(always)]
unsafe fn words<'a, T: Lane>(rows: [*mut Row; 2], half: usize) -> [&'a Half; 2] {
    match T::HAS_VALUE {
        // SAFETY: the caller's promise.
        true => unsafe { [&(*rows[0]).0[half], &(*rows[usize::from(T::IS_WIDE)]).0[half]] },
        false => [&[0; HALF]; 2],
    }
}

/// What a lane has besides its registers.
#[derive(Clone, Copy)]
pub struct Own {
    pub flag: bool,
    pub lane: u32,
}

/// What a lane has in one or two rows, or as its flag.
pub trait Lane: Copy {
    const HAS_VALUE: bool = true;
    const IS_WIDE: bool = false;
    const HAS_FLAG: bool = false;
    const WORDS: usize = Self::HAS_VALUE as usize + Self::IS_WIDE as usize;

    fn join(low: u32, high: u32, own: Own) -> Self;

    fn split(self) -> (u32, u32, bool);
}

macro_rules! lanes {
    ($($lane:ty: $is_wide:literal, $from_bits:expr, $to_bits:expr;)*) => {$(
        impl Lane for $lane {
            const IS_WIDE: bool = $is_wide;

            #[inline(always)]
            fn join(low: u32, high: u32, _: Own) -> Self {
                $from_bits(if $is_wide { u64::from(high) << 32 | u64::from(low) } else { low.into() })
            }

            #[inline(always)]
            fn split(self) -> (u32, u32, bool) {
                let bits: u64 = $to_bits(self);
                (bits as u32, (bits >> 32) as u32, false)
            }
        }
    )*};
}

lanes! {
    u16: false, |bits| bits as u16, u64::from;
    i16: false, |bits| bits as i16, |value| u64::from(value as u16);
    u32: false, |bits| bits as u32, u64::from;
    i32: false, |bits| bits as i32, |value| u64::from(value as u32);
    f32: false, |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    u64: true, |bits| bits, |value| value;
    i64: true, |bits| bits as i64, |value| value as u64;
    // For what is quicker in words than in pairs of them, which first have to be interleaved.
    [u32; 2]: true, |bits| [bits as u32, (bits >> 32) as u32], |[low, high]: [u32; 2]| u64::from(high) << 32 | u64::from(low);
    f64: true, f64::from_bits, f64::to_bits;
}

macro_rules! lanes_without_rows {
    ($($lane:ty: $from_own:expr, $to_flag:expr;)*) => {$(
        impl Lane for $lane {
            const HAS_VALUE: bool = false;
            const HAS_FLAG: bool = true;

            #[inline(always)]
            fn join(_: u32, _: u32, own: Own) -> Self {
                $from_own(own)
            }

            #[inline(always)]
            fn split(self) -> (u32, u32, bool) {
                (0, 0, $to_flag(self))
            }
        }
    )*};
}

lanes_without_rows! {
    (): |_| (), |()| false;
    bool: |own: Own| own.flag, |flag| flag;
    Own: |own| own, |own: Own| own.flag;
}

impl<T: Lane> Lane for (T, bool) {
    const IS_WIDE: bool = T::IS_WIDE;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn join(low: u32, high: u32, own: Own) -> Self {
        (T::join(low, high, own), own.flag)
    }

    #[inline(always)]
    fn split(self) -> (u32, u32, bool) {
        let (low, high, _) = self.0.split();
        (low, high, self.1)
    }
}

pub fn unary<A: Lane, D: Lane>(function: impl Fn(A) -> D + Copy + Send + Sync + 'static) -> Function {
    Function::of_rows(
        #[inline(always)]
        move |a, (), ()| function(a),
    )
}

pub fn binary<A: Lane, B: Lane, D: Lane>(function: impl Fn(A, B) -> D + Copy + Send + Sync + 'static) -> Function {
    Function::of_rows(
        #[inline(always)]
        move |a, b, ()| function(a, b),
    )
}

pub fn ternary<A: Lane, B: Lane, C: Lane, D: Lane>(
    function: impl Fn(A, B, C) -> D + Copy + Send + Sync + 'static,
) -> Function {
    Function::of_rows(function)
}
