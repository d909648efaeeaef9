//! Makes operations out of what one lane does.
//!
//! `map1` to `map3` and `compare` compute all 32 lanes in a vectorised loop, so their functions have to be cheap, free
//! of branches and total. `per_lane` visits the active lanes alone, for the rest.

use crate::lanes::{Value, apply1, apply2, apply3, compare_rows};
use crate::operand::{Destination, Predicate, Slot};
use crate::program::{Kind, Lanewise, LanewiseOperands, Operation};
use crate::row::{lanes_of, mask_where};

macro_rules! maps {
    ($($map:ident, $apply:ident: $($source:ident: $ty:ident),+;)*) => {$(
        pub fn $map<$($ty: Value,)+ D: Value>(
            destination: Destination,
            sources: [Slot; [$(stringify!($source)),+].len()],
            function: impl Fn($($ty),+) -> D + Send + Sync + 'static,
        ) -> Operation {
            Operation::Lanewise(Lanewise::vectorised(
                LanewiseOperands::of_value(destination, sources),
                #[inline(always)]
                move |warp, operands, mask| {
                    $apply(warp, mask, operands.destination, operands.sources(), #[inline(always)] |$($source),+| function($($source),+));
                },
            ))
        }
    )*};
}

maps! {
    map1, apply1: a: A;
    map2, apply2: a: A, b: B;
    map3, apply3: a: A, b: B, c: C;
}

pub fn compare<T: Value>(
    result: Predicate,
    sources: [Slot; 2],
    test: impl Fn(T, T) -> bool + Send + Sync + 'static,
) -> Operation {
    Operation::Lanewise(Lanewise::vectorised(
        LanewiseOperands::of_test(result, sources),
        #[inline(always)]
        move |warp, operands, mask| compare_rows(warp, mask, operands.flag, operands.sources(), &test),
    ))
}

/// Sources come extended with zeros, and a result is cut to its destination's rows.
pub fn per_lane<const N: usize>(
    destination: Destination,
    sources: [Slot; N],
    function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Operation {
    Operation::Lanewise(Lanewise::new(LanewiseOperands::of_value(destination, sources), move |warp, operands, mask| {
        let sources = operands.sources();
        let result = operands.destination.slot;
        for lane in lanes_of(mask) {
            warp.set(result, lane, function(sources.map(|source| warp.get(source, lane))));
        }
    }))
}

/// As `per_lane`, for a source and a result of up to 128 bits.
pub fn per_wide_lane(
    destination: Destination,
    source: Slot,
    function: impl Fn(u128) -> u128 + Send + Sync + 'static,
) -> Operation {
    Operation::Lanewise(Lanewise::new(
        LanewiseOperands::of_value(destination, [source]),
        move |warp, operands, mask| {
            let [source] = operands.sources();
            for lane in lanes_of(mask) {
                warp.set_wide(operands.destination.slot, lane, function(warp.get_wide(source, lane)));
            }
        },
    ))
}

/// Sets a predicate. Sources come extended with zeros, and `test` has to be total.
pub fn test_each<const N: usize>(
    result: Predicate,
    sources: [Slot; N],
    test: impl Fn([u64; N]) -> bool + Send + Sync + 'static,
) -> Operation {
    Operation::Lanewise(Lanewise::new(LanewiseOperands::of_test(result, sources), move |warp, operands, mask| {
        let sources = operands.sources();
        let holds = mask_where(|lane| test(sources.map(|source| warp.get(source, lane))));
        warp.set_predicate(operands.flag, holds, mask);
    }))
}

/// Notes that an operation only gives its source another width or window.
pub fn keeping_low_bits(mut operation: Operation) -> Operation {
    if let Operation::Lanewise(lanewise) = &mut operation {
        lanewise.keeps_low_bits = true;
    }
    operation
}

/// Copies a value of any width.
pub fn copy(destination: Destination, source: Slot) -> Operation {
    match source.rows() {
        1 => Kind::Copy.of(destination, [source]),
        2 => Kind::CopyWide.of(destination, [source]),
        _ => per_wide_lane(destination, source, |value| value),
    }
}

pub fn add(destination: Destination, sources: [Slot; 2]) -> Operation {
    if destination.slot.bits > 32 { Kind::AddWide } else { Kind::Add }.of(destination, sources)
}
