//! Dot products of the elements in two words, and multiply-adds of mixed precision.

use warpsmith_base::float::Format::{BF16, F16, F32};
use warpsmith_base::float::Rounding;

use super::element::Element;
use super::lanewise::Function;
use super::{Pick, Variant};

/// The sum is exact, as far as an `f64` holds it, and is rounded once.
pub fn named(name: &str, variant: Variant) -> Option<Function> {
    let words: Vec<&str> = name.strip_prefix("dot")?.split('_').collect();
    let result = Element::named(words.get(1)?, variant, false)?;
    let left = Element::named(words.get(2)?, variant, variant.are_signed[0])?;
    let right = Element::named(words.last()?, variant, variant.are_signed[1])?;
    let result = match result {
        Element::Integer { bits, .. } if words[2].starts_with("iu") => Element::Integer { is_signed: true, bits },
        other => other,
    };
    let saturates = variant.clamps && matches!(result, Element::Integer { .. });
    let function = Function::of_lane(move |[a, b, c], _| {
        let [a, b] =
            variant.halves.map_or([a, b], |[first, second]| [picked(a, first, left), picked(b, second, right)]);
        let products = (0..32).step_by(left.bits()).map(|at| left.value(a >> at) * right.value(b >> at));
        result.nearest(products.fold(result.value(c), |sum, product| sum + product), saturates)
    });
    Some(if result == Element::Float(BF16) { function.flushing(true) } else { function })
}

fn picked(word: u64, picks: [Pick; 2], element: Element) -> u64 {
    let is_float = matches!(element, Element::Float(F16 | BF16));
    let [low, high] =
        picks.map(|pick| word >> (16 * u32::from(pick.is_high)) & 0xffff ^ u64::from(pick.negates && is_float) << 15);
    high << 16 | low
}

/// `v_fma_mix_f32` and its kin, which work in `f32`.
pub fn mixed(are_halves: [bool; 3], is_fused: bool, gives_half: bool) -> Function {
    let function = Function::of_lane(move |sources, at| {
        let widened = |index: usize| match are_halves[index] {
            true => F16.convert(sources[index] & 0xffff, F32, Rounding::Zero),
            false => sources[index],
        };
        let [a, b, c] = [0, 1, 2].map(widened);
        let rounding = at.mode.rounding(F32);
        let sum = if is_fused {
            F32.fma(a, b, c, rounding)
        } else {
            F32.add(F32.flush(F32.mul(a, b, rounding)), c, rounding)
        };
        if gives_half { F32.convert(sum, F16, at.rounding) } else { sum }
    });
    if is_fused { function } else { function.flushing(true) }
}
