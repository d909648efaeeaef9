//! Applies what one lane does to all 32, in a loop that the compiler vectorises, and keeps the active ones. The
//! functions that are applied have to be cheap, free of branches and total.

use crate::operand::{Destination, Predicate, Slot};
use crate::row::{LANES, Mask, Row, mask_where};
use crate::warp::Warp;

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
fn reader<T: Value, const CHECKED: bool>(warp: &Warp<CHECKED>, slot: Slot) -> impl Fn(usize) -> T {
    let low = warp.row(slot);
    let high = warp.row(slot.word(T::WIDE.into()));
    #[inline(always)]
    move |lane| T::join(low.0[lane], high.0[lane])
}

#[inline(always)]
fn compute<T: Value>(value: impl Fn(usize) -> T) -> (Row, Row) {
    let mut low = Row::default();
    let mut high = Row::default();
    for lane in 0..LANES {
        (low.0[lane], high.0[lane]) = value(lane).split();
    }
    (low, high)
}

#[inline(always)]
fn store<T: Value, const CHECKED: bool>(
    warp: &mut Warp<CHECKED>,
    destination: Destination,
    (low, high): &(Row, Row),
    mask: Mask,
) {
    warp.set_row(destination, low, mask);
    if T::WIDE {
        warp.set_row(destination.word(1), high, mask);
    }
}

macro_rules! applications {
    ($($apply:ident: $($source:ident: $ty:ident),+;)*) => {$(
        #[inline(always)]
        pub fn $apply<$($ty: Value,)+ D: Value, const CHECKED: bool>(
            warp: &mut Warp<CHECKED>,
            mask: Mask,
            destination: Destination,
            [$($source),+]: [Slot; [$(stringify!($source)),+].len()],
            function: impl Fn($($ty),+) -> D,
        ) {
            let result = {
                $(let $source = reader::<$ty, _>(warp, $source);)+
                compute(#[inline(always)] |lane| function($($source(lane)),+))
            };
            store::<D, _>(warp, destination, &result, mask);
        }
    )*};
}

applications! {
    apply1: a: A;
    apply2: a: A, b: B;
    apply3: a: A, b: B, c: C;
}

/// Sets a predicate to whether `test` holds, or with `flip` to whether it does not.
#[inline(always)]
pub fn compare_rows<T: Value, const CHECKED: bool>(
    warp: &mut Warp<CHECKED>,
    mask: Mask,
    result: Predicate,
    [a, b]: [Slot; 2],
    test: impl Fn(T, T) -> bool,
) {
    let holds = {
        let (a, b) = (reader::<T, _>(warp, a), reader::<T, _>(warp, b));
        mask_where(
            #[inline(always)]
            |lane| test(a(lane), b(lane)),
        )
    };
    warp.set_predicate(result, holds ^ result.flip, mask);
}
