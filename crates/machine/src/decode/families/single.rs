//! Vectorised operations for `f32` with directed rounding, flushing or saturation, by way of the host's `f64`.

use warpsmith_base::float::Rounding;

use crate::arithmetic::float::Modes;
use crate::arithmetic::single::{LEAST_KEPT_NEAREST, SIGN, flushed, fma, saturated};
use crate::decode::build::{map1, map2, map3};
use crate::operand::{Destination, Slot};
use crate::program::{Meaning, Operation};

/// Every operation is a fused multiply-add: a product adds the zero of its own sign.
pub fn arithmetic(
    name: &str,
    modes: Modes,
    rounding: Rounding,
    destination: Destination,
    [a, b, c]: [Slot; 3],
    one: Slot,
) -> Operation {
    let is_product = name == "mul";
    let sources = if matches!(name, "add" | "sub") { [a, one, b] } else { [a, b, c] };
    let flip = if name == "sub" { SIGN } else { 0 };
    map3(
        destination,
        sources,
        #[inline(always)]
        move |a: u32, b: u32, c: u32| {
            let result = fma([a, b, if is_product { (a ^ b) & SIGN } else { c ^ flip }], rounding, modes.ftz);
            if modes.sat { saturated(result) } else { result }
        },
    )
}

/// With `by_reciprocal`, it is `div.approx`, whose reciprocal is zero where it would be subnormal.
pub fn quotient(destination: Destination, sources: [Slot; 2], ftz: bool, by_reciprocal: bool) -> Operation {
    map2(destination, sources, move |a: f32, b: f32| {
        let is_huge = by_reciprocal & (b.abs() > 1.0 / f32::MIN_POSITIVE);
        let a = flushed(a, ftz);
        let b = if is_huge { f32::INFINITY.copysign(b) } else { flushed(b, ftz) };
        let is_tiny = f64::from(a.abs()) < LEAST_KEPT_NEAREST * f64::from(b.abs());
        if ftz & is_tiny { 0f32.copysign(a / b) } else { a / b }
    })
    .meaning((!ftz && !by_reciprocal).then_some(Meaning::DivideFloat))
}

pub fn unary(
    destination: Destination,
    source: Slot,
    ftz: bool,
    function: impl Fn(f32) -> f32 + Send + Sync + 'static,
) -> Operation {
    map1(destination, [source], move |a: f32| flushed(function(flushed(a, ftz)), ftz))
}
