//! Turns what one lane computes into what a wave does.

use warpsmith_base::float::Rounding;
use warpsmith_device::Vectors;

use crate::mode::Mode;
use crate::row::{FLAG, HALF, Row, RowId};

/// The rows of one use of a function. The result may be one of the sources.
pub struct Places {
    pub sources: [RowId; 3],
    pub result: RowId,
    pub halves: usize,
    pub vectors: Vectors,
}

#[derive(Clone, Copy)]
pub struct Circumstances {
    /// For the result's format.
    pub rounding: Rounding,
    pub mode: Mode,
    pub flag: bool,
    pub lane: usize,
}

type ForRows = dyn Fn(&mut [Row], &Places) + Send + Sync;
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
        let for_rows = move |rows: &mut [Row], places: &Places| {
            places.vectors.run(
                #[inline(always)]
                |_| (0..places.halves.min(2)).for_each(|half| apply(function, rows, places, half)),
            );
        };
        Function { for_rows: Some(Box::new(for_rows)), for_lane: None, flushes: None }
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

#[inline(always)]
fn apply<A: Lane, B: Lane, C: Lane, D: Lane>(
    function: impl Fn(A, B, C) -> D,
    rows: &mut [Row],
    places: &Places,
    half: usize,
) {
    let words = |at: RowId, is_wide: bool| (&rows[at].0[half], &rows[at + usize::from(is_wide)].0[half]);
    let a = words(places.sources[0], A::IS_WIDE);
    let b = words(places.sources[1], B::IS_WIDE);
    let c = words(places.sources[2], C::IS_WIDE);
    let flags = &rows[FLAG].0[half];
    let [mut low, mut high, mut flag] = [[0; HALF]; 3];
    for lane in 0..HALF {
        let is_set = flags[lane] != 0;
        let result = function(
            A::join(a.0[lane], a.1[lane], is_set),
            B::join(b.0[lane], b.1[lane], is_set),
            C::join(c.0[lane], c.1[lane], is_set),
        );
        let (first, second, is_set) = result.split();
        low[lane] = first;
        high[lane] = second;
        flag[lane] = if is_set { u32::MAX } else { 0 };
    }
    if D::HAS_VALUE {
        rows[places.result].0[half] = low;
    }
    if D::IS_WIDE {
        rows[places.result + 1].0[half] = high;
    }
    if D::HAS_FLAG {
        rows[FLAG].0[half] = flag;
    }
}

/// What a lane has in one or two rows, or in the row of flags.
pub trait Lane: Copy {
    const HAS_VALUE: bool = true;
    const IS_WIDE: bool = false;
    const HAS_FLAG: bool = false;

    fn join(low: u32, high: u32, flag: bool) -> Self;

    fn split(self) -> (u32, u32, bool);
}

macro_rules! lanes {
    ($($lane:ty: $is_wide:literal, $from_bits:expr, $to_bits:expr;)*) => {$(
        impl Lane for $lane {
            const IS_WIDE: bool = $is_wide;

            #[inline(always)]
            fn join(low: u32, high: u32, _: bool) -> Self {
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
    (): false, |_| (), |()| 0;
    u16: false, |bits| bits as u16, u64::from;
    i16: false, |bits| bits as i16, |value| u64::from(value as u16);
    u32: false, |bits| bits as u32, u64::from;
    i32: false, |bits| bits as i32, |value| u64::from(value as u32);
    f32: false, |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    u64: true, |bits| bits, |value| value;
    i64: true, |bits| bits as i64, |value| value as u64;
    f64: true, f64::from_bits, f64::to_bits;
}

impl Lane for bool {
    const HAS_VALUE: bool = false;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn join(_: u32, _: u32, flag: bool) -> bool {
        flag
    }

    #[inline(always)]
    fn split(self) -> (u32, u32, bool) {
        (0, 0, self)
    }
}

impl<T: Lane> Lane for (T, bool) {
    const IS_WIDE: bool = T::IS_WIDE;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn join(low: u32, high: u32, flag: bool) -> Self {
        (T::join(low, high, flag), flag)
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
