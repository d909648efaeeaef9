//! Vector instructions on floats of one format.

use std::f64::consts::TAU;

use warpsmith_base::float::Format::{self, F16, F32, F64};
use warpsmith_base::float::Rounding;

use super::Variant;
use super::lanewise::{Function, binary, ternary, unary};

pub fn format_named(name: &str) -> Option<Format> {
    [("f16", F16), ("bf16", Format::BF16), ("f32", F32), ("f64", F64)].iter().find(|it| it.0 == name).map(|it| it.1)
}

/// Without what lies above it in its register.
#[inline(always)]
pub fn trimmed(format: Format, bits: u64) -> u64 {
    bits & u64::MAX >> (64 - format.bits())
}

/// A function of floats that all have one format.
pub fn of_floats(
    format: Format,
    function: impl Fn(Format, [u64; 3], Rounding) -> u64 + Send + Sync + 'static,
) -> Function {
    Function::of_lane(move |sources, at| function(format, sources.map(|bits| trimmed(format, bits)), at.rounding))
}

pub fn named(name: &str, variant: Variant) -> Option<Function> {
    let (operation, format) = name.rsplit_once('_')?;
    let format = format_named(format)?;
    // The decoder has put the sources in order.
    let operation = match operation {
        "fmac" | "fmaak" | "fmamk" => "fma",
        "mac" | "madak" | "madmk" => "mad",
        "fma_legacy" | "mad_legacy" if format == F16 => &operation[..3],
        "mul_dx9_zero" => "mul_legacy",
        "fma_dx9_zero" | "fmac_dx9_zero" | "fmac_legacy" => "fma_legacy",
        "mac_legacy" => "mad_legacy",
        "rcp_iflag" | "exp_legacy" | "log_legacy" => &operation[..3],
        other => other,
    };
    rounded(operation, format)
        .or_else(|| exact(operation, format))
        .or_else(|| approximate(operation, format))
        .or_else(|| selecting(operation, format, variant))
        .or_else(|| cube(operation))
}

fn rounded(operation: &str, format: Format) -> Option<Function> {
    let careful: fn(Format, [u64; 3], Rounding) -> u64 = match operation {
        "add" => |format, [a, b, _], rounding| format.add(a, b, rounding),
        "sub" => |format, [a, b, _], rounding| format.sub(a, b, rounding),
        "subrev" => |format, [a, b, _], rounding| format.sub(b, a, rounding),
        "mul" => |format, [a, b, _], rounding| format.mul(a, b, rounding),
        "fma" => |format, [a, b, c], rounding| format.fma(a, b, c, rounding),
        "mad" => |format, [a, b, c], rounding| format.add(format.flush(format.mul(a, b, rounding)), c, rounding),
        "mul_legacy" => |format, [a, b, _], rounding| legacy_product(format, a, b, rounding),
        "mad_legacy" => {
            |format, [a, b, c], rounding| format.add(format.flush(legacy_product(format, a, b, rounding)), c, rounding)
        }
        "fma_legacy" => |format, [a, b, c], rounding| match format.is_zero(a) || format.is_zero(b) {
            true => format.add(0, c, rounding),
            false => format.fma(a, b, c, rounding),
        },
        "fract" => |format, [a, ..], rounding| {
            let fraction = format.sub(a, format.round_to_integral(a, Rounding::Down), rounding);
            if fraction == format.one() { fraction - 1 } else { fraction }
        },
        "ldexp" => {
            return Some(Function::of_lane(move |[a, power, _], at| {
                let power = if format == F16 { i32::from(power as i16) } else { power as i32 };
                scale(format, trimmed(format, a), power, at.rounding)
            }));
        }
        _ => return None,
    };
    let quick = match (operation, format) {
        ("add", F32) => Some(binary(|a: f32, b: f32| a + b)),
        ("sub", F32) => Some(binary(|a: f32, b: f32| a - b)),
        ("subrev", F32) => Some(binary(|a: f32, b: f32| b - a)),
        ("mul", F32) => Some(binary(|a: f32, b: f32| a * b)),
        ("fma", F32) => Some(ternary(f32::mul_add)),
        ("add", F64) => Some(binary(|a: f64, b: f64| a + b)),
        ("mul", F64) => Some(binary(|a: f64, b: f64| a * b)),
        ("fma", F64) => Some(ternary(f64::mul_add)),
        _ => None,
    };
    let function = of_floats(format, careful).or_quickly(quick);
    Some(if matches!(operation, "mad" | "mad_legacy" | "fma_legacy") { function.flushing(true) } else { function })
}

/// Zero times anything is zero.
fn legacy_product(format: Format, a: u64, b: u64, rounding: Rounding) -> u64 {
    if format.is_zero(a) || format.is_zero(b) { 0 } else { format.mul(a, b, rounding) }
}

/// `a` times a power of two, rounded once.
pub fn scale(format: Format, a: u64, power: i32, rounding: Rounding) -> u64 {
    if !format.is_finite(a) {
        return format.convert(a, format, rounding);
    }
    let (fraction, exponent) = libm::frexp(format.to_f64(a));
    // Beyond this, every format overflows or underflows alike.
    let limit = if format == F64 { 1100 } else { 300 };
    let total = exponent.saturating_add(power).clamp(-limit, limit);
    let halves = [libm::ldexp(fraction, total / 2), libm::ldexp(1.0, total - total / 2)];
    F64.convert(F64.mul(halves[0].to_bits(), halves[1].to_bits(), rounding), format, rounding)
}

fn exact(operation: &str, format: Format) -> Option<Function> {
    let whole = |rounding, quick: Function| {
        of_floats(format, move |format, [a, ..], _| format.round_to_integral(a, rounding))
            .or_quickly((format == F32).then_some(quick))
    };
    let parts = move |a: u64| libm::frexp(format.to_f64(trimmed(format, a)));
    Some(match operation {
        "floor" => whole(Rounding::Down, unary(f32::floor)),
        "ceil" => whole(Rounding::Up, unary(f32::ceil)),
        "trunc" => whole(Rounding::Zero, unary(f32::trunc)),
        "rndne" => whole(Rounding::NearestEven, unary(f32::round_ties_even)),
        "frexp_mant" => Function::of_lane(move |[a, ..], _| format.from_f64(parts(a).0)),
        "frexp_exp_i32" | "frexp_exp_i16" => Function::of_lane(move |[a, ..], _| parts(a).1 as u64),
        "pack_b32" => binary(|low: u16, high: u16| u32::from(high) << 16 | u32::from(low)),
        _ => return None,
    })
}

/// The hardware comes within about a unit of the last place. These give the nearest value.
fn approximate(operation: &str, format: Format) -> Option<Function> {
    let precise: fn(f64) -> f64 = match operation {
        "rcp" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsq" => |a| a.sqrt().recip(),
        "exp" => libm::exp2,
        "log" => libm::log2,
        "sin" => |turns| if turns == 0.0 { turns } else { sine(turns % 1.0) },
        "cos" => |turns| sine(turns.abs() % 1.0 + 0.25),
        _ => return None,
    };
    Some(match format {
        F32 => Function::of_lane(move |[a, ..], _| (precise(f32::from_bits(a as u32).into()) as f32).to_bits().into())
            .flushing(true),
        _ => of_floats(format, move |format, [a, ..], _| format.from_f64(precise(format.to_f64(a)))),
    })
}

/// Exact at each quarter of a turn.
fn sine(turns: f64) -> f64 {
    let halves = (2.0 * turns).round();
    let value = libm::sin(TAU * (turns - halves / 2.0));
    if halves % 2.0 == 0.0 { value } else { 0.0 - value }
}

/// What a minimum or a maximum makes of a NaN.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nans {
    Ignored,
    /// Only a quiet one is ignored.
    Signalling,
    Spread,
}

/// The negative zero is the less.
#[inline(always)]
pub fn extreme(format: Format, a: u64, b: u64, is_maximum: bool, nans: Nans) -> u64 {
    let quiet = 1 << (format.fraction_bits() - 1);
    let wins =
        |nan: u64| format.is_nan(nan) & ((nans == Nans::Spread) | (nans == Nans::Signalling) & (nan & quiet == 0));
    let rank = |bits: u64| if format.is_negative(bits) { !(format.abs(bits) as i64) } else { bits as i64 };
    if wins(a) | format.is_nan(a) & format.is_nan(b) {
        a | quiet
    } else if wins(b) {
        b | quiet
    } else if format.is_nan(b) | !format.is_nan(a) & ((rank(a) > rank(b)) == is_maximum) {
        a
    } else {
        b
    }
}

fn selecting(operation: &str, format: Format, variant: Variant) -> Option<Function> {
    let nans = match operation {
        _ if operation.contains("imum") => Nans::Spread,
        _ if variant.heeds_signals && !operation.ends_with("_num") => Nans::Signalling,
        _ => Nans::Ignored,
    };
    let operation = operation.trim_end_matches("_num").replace("imum", "");
    let pick = move |a, b, is_maximum| extreme(format, a, b, is_maximum, nans);
    let (first, second) = match &*operation {
        "min" | "max" if format == F32 => {
            let is_maximum = operation == "max";
            return Some(binary(move |a: u32, b: u32| extreme(F32, a.into(), b.into(), is_maximum, nans) as u32));
        }
        "min" => (false, None),
        "max" => (true, None),
        "min3" => (false, Some(false)),
        "max3" => (true, Some(true)),
        "minmax" => (false, Some(true)),
        "maxmin" => (true, Some(false)),
        "med3" => {
            return Some(of_floats(format, move |format, [a, b, c], _| {
                match [a, b, c].iter().any(|it| format.is_nan(*it)) {
                    true => pick(pick(a, b, false), c, false),
                    false => pick(pick(a, b, false), pick(pick(a, b, true), c, false), true),
                }
            }));
        }
        _ => return None,
    };
    Some(of_floats(format, move |_, [a, b, c], _| {
        let inner = pick(a, b, first);
        second.map_or(inner, |second| pick(inner, c, second))
    }))
}

/// The face of a cube that a direction points to, the two coordinates on it, and twice the longest component.
fn cube(operation: &str) -> Option<Function> {
    let index = ["cubeid", "cubesc", "cubetc", "cubema"].iter().position(|name| *name == operation)?;
    let function = Function::of_lane(move |sources, _| {
        let [x, y, z] = sources.map(|bits| f32::from_bits(bits as u32));
        let all = if z.abs() >= x.abs() && z.abs() >= y.abs() {
            if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
        } else if y.abs() >= x.abs() {
            if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
        } else if x < 0.0 {
            [1.0, z, -y, 2.0 * x]
        } else {
            [0.0, -z, -y, 2.0 * x]
        };
        all[index].to_bits().into()
    });
    Some(function.flushing(true))
}
