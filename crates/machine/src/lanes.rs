//! Makes steps out of what one lane does.
//!
//! `map1` to `map3` compute all 32 lanes in a loop that the compiler vectorises, and keep the active ones: their
//! functions have to be cheap, free of branches and total. `per_lane` visits the active lanes alone, for the rest.

use crate::common::Kind;
use crate::step::{Step, step, vectorised};
use crate::warp::{LANES, Mask, Predicate, Row, Slot, Target, Warp, lanes_of, mask_where};

/// A vectorised step that touches only registers, and cannot fail.
pub fn pure(action: impl Fn(&mut Warp, Mask) + Send + Sync + 'static) -> Step {
    vectorised(
        #[inline(always)]
        move |warp, _, mask| {
            action(warp, mask);
            Ok(())
        },
    )
}

/// How a lane's value lies in one or two rows.
pub trait Value: Copy {
    const WIDE: bool;
    fn join(low: u32, high: u32) -> Self;
    fn split(self) -> Halves;
}

/// A 64-bit value as its lower and upper words. Arithmetic that can stay in this form needs no shuffling.
pub type Halves = (u32, u32);

macro_rules! values {
    ($($ty:ty, $wide:literal, |$low:ident, $high:pat_param| $join:expr, |$value:ident| $split:expr;)*) => {$(
        impl Value for $ty {
            const WIDE: bool = $wide;

            #[inline(always)]
            fn join($low: u32, $high: u32) -> Self {
                $join
            }

            #[inline(always)]
            fn split(self) -> Halves {
                let $value = self;
                $split
            }
        }
    )*};
}

values! {
    u16, false, |low, _| low as u16, |value| (value.into(), 0);
    i16, false, |low, _| low as i16, |value| (value as u32, 0);
    u32, false, |low, _| low, |value| (value, 0);
    i32, false, |low, _| low as i32, |value| (value as u32, 0);
    // A GPU's single-precision arithmetic makes only one NaN.
    f32, false, |low, _| f32::from_bits(low), |value| (if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }, 0);
    Halves, true, |low, high| (low, high), |value| value;
    u64, true, |low, high| u64::from(high) << 32 | u64::from(low), |value| (value as u32, (value >> 32) as u32);
    i64, true, |low, high| u64::join(low, high) as i64, |value| (value as u64).split();
    f64, true, |low, high| f64::from_bits(u64::join(low, high)), |value| value.to_bits().split();
}

/// Reads a slot's lanes as values of type `T`.
#[inline(always)]
fn reader<T: Value>(warp: &Warp, slot: Slot) -> impl Fn(usize) -> T {
    let (low, high) = (warp.row(slot), warp.row(slot.word(T::WIDE.into())));
    #[inline(always)]
    move |lane| T::join(low.0[lane], high.0[lane])
}

#[inline(always)]
fn compute<T: Value>(value: impl Fn(usize) -> T) -> (Row, Row) {
    let (mut low, mut high) = (Row::default(), Row::default());
    for lane in 0..LANES {
        (low.0[lane], high.0[lane]) = value(lane).split();
    }
    (low, high)
}

#[inline(always)]
fn store<T: Value>(warp: &mut Warp, target: Target, (low, high): &(Row, Row), mask: Mask) {
    warp.set_row(target, low, mask);
    if T::WIDE {
        warp.set_row(target.word(1), high, mask);
    }
}

macro_rules! maps {
    ($($map:ident, $apply:ident: $($source:ident: $ty:ident),+;)*) => {$(
        #[inline(always)]
        pub fn $apply<$($ty: Value,)+ D: Value>(
            warp: &mut Warp,
            mask: Mask,
            target: Target,
            [$($source),+]: [Slot; [$(stringify!($source)),+].len()],
            function: impl Fn($($ty),+) -> D,
        ) {
            let result = {
                $(let $source = reader::<$ty>(warp, $source);)+
                compute(#[inline(always)] |lane| function($($source(lane)),+))
            };
            store::<D>(warp, target, &result, mask);
        }

        pub fn $map<$($ty: Value,)+ D: Value>(
            target: Target,
            sources: [Slot; [$(stringify!($source)),+].len()],
            function: impl Fn($($ty),+) -> D + Send + Sync + 'static,
        ) -> Step {
            pure(
                #[inline(always)]
                move |warp, mask| {
                    $apply(warp, mask, target, sources, #[inline(always)] |$($source),+| function($($source),+));
                },
            )
        }
    )*};
}

maps! {
    map1, apply1: a: A;
    map2, apply2: a: A, b: B;
    map3, apply3: a: A, b: B, c: C;
}

/// Sets a predicate to whether `test` holds, or with `flip` to whether it does not.
#[inline(always)]
pub fn compare_rows<T: Value>(
    warp: &mut Warp,
    mask: Mask,
    result: Predicate,
    [a, b]: [Slot; 2],
    test: impl Fn(T, T) -> bool,
) {
    let holds = {
        let (a, b) = (reader::<T>(warp, a), reader::<T>(warp, b));
        mask_where(
            #[inline(always)]
            |lane| test(a(lane), b(lane)),
        )
    };
    warp.set_predicate(result, holds ^ result.flip, mask);
}

pub fn compare<T: Value>(
    result: Predicate,
    sources: [Slot; 2],
    test: impl Fn(T, T) -> bool + Send + Sync + 'static,
) -> Step {
    pure(
        #[inline(always)]
        move |warp, mask| compare_rows(warp, mask, result, sources, &test),
    )
}

/// Copies a value of any width.
pub fn copy(target: Target, source: Slot) -> Step {
    match source.rows() {
        1 => Kind::Copy.of(target, [source]),
        2 => Kind::CopyWide.of(target, [source]),
        rows => step(move |warp, _, mask| {
            (0..rows).for_each(|word| warp.set_row(target.word(word), &warp.row(source.word(word)).clone(), mask));
            Ok(())
        }),
    }
}

/// Sources come extended with zeros, and a result is cut to its target's rows.
pub fn per_lane<const N: usize>(
    target: Target,
    sources: [Slot; N],
    function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Step {
    step(move |warp, _, mask| {
        for lane in lanes_of(mask) {
            warp.set(target.slot, lane, function(sources.map(|source| warp.get(source, lane))));
        }
        Ok(())
    })
}
