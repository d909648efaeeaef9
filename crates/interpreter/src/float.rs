//! Operations whose operand or result is a float.

use warpsmith_base::float::Format;
use warpsmith_ir::{Flags, MathFunction, Op, Rounding, Type};

use crate::integer::Exact;

const NEAREST: Rounding = Rounding::NearestEven;

/// The result for operands of which the first has this format. `None` is poison.
pub fn evaluate<N: Exact>(op: Op, flags: Flags, format: Format, result: Type, [a, b, c]: [u64; 3]) -> Option<N> {
    let is_ruled_out = |format: Format, x: u64| {
        flags.contains(Flags::NO_NANS) && format.is_nan(x)
            || flags.contains(Flags::NO_INFINITIES) && format.is_infinite(x)
    };
    let floats = if matches!(op, Op::Ldexp | Op::Math(MathFunction::Powi)) { &[a][..] } else { &[a, b, c] };
    if floats.iter().any(|&x| is_ruled_out(format, x)) {
        return None;
    }
    let bits = match op {
        Op::Fadd => format.add(a, b, NEAREST),
        Op::Fsub => format.sub(a, b, NEAREST),
        Op::Fmul => format.mul(a, b, NEAREST),
        Op::Fdiv => format.div(a, b, NEAREST),
        Op::Frem => format.rem(a, b),
        Op::Fneg => format.neg(a),
        Op::Fabs => format.abs(a),
        Op::Canonicalize if format.is_nan(a) => format.nan(),
        Op::Canonicalize => a,
        Op::Sqrt => format.sqrt(a, NEAREST),
        Op::Fma => format.fma(a, b, c, NEAREST),
        Op::Copysign => format.abs(a) | b & format.sign_bit(),
        Op::Minimum | Op::Maximum if format.is_nan(a) || format.is_nan(b) => format.nan(),
        Op::MinNum | Op::MinimumNum | Op::Minimum => extreme(format, a, b, false),
        Op::MaxNum | Op::MaximumNum | Op::Maximum => extreme(format, a, b, true),
        Op::Round(rounding) => format.round_to_integral(a, rounding),
        Op::Fcmp(cond) => cond.accepts(format.compare(a, b)).into(),
        Op::IsClass(classes) => u64::from(classes >> class(format, a) & 1),
        Op::Ldexp => scaled(format, a, b as i32),
        Op::FrexpFraction => format.from_f64(libm::frexp(format.to_f64(a)).0),
        Op::FrexpExponent => libm::frexp(format.to_f64(a)).1 as u64,
        Op::Math(MathFunction::Powi) => format.from_f64(libm::pow(format.to_f64(a), (b as i32).into())),
        Op::Math(function) => format.from_f64(math(function, format.to_f64(a), format.to_f64(b))),
        Op::FloatCast => format.convert(a, result.float_format()?, NEAREST),
        Op::FloatToSigned | Op::FloatToUnsigned => {
            let whole = truncated::<N>(format.to_f64(a), result.bits());
            return whole.filter(|whole| whole.fits(result.bits(), op == Op::FloatToSigned));
        }
        Op::FloatToSignedSat | Op::FloatToUnsignedSat => {
            let whole = truncated(format.to_f64(a), result.bits()).unwrap_or(N::of(0));
            return Some(whole.saturated(result.bits(), op == Op::FloatToSignedSat));
        }
        _ => unreachable!("the verifier allows no {op:?} on floats"),
    };
    (!result.float_format().is_some_and(|format| is_ruled_out(format, bits))).then(|| bits.into())
}

/// The float nearest to an integer.
pub fn from_integer<N: Exact>(format: Format, value: N) -> u64 {
    let negative = value < N::of(0);
    let magnitude = if negative { -value } else { value };
    // Of the bits below the highest 64, rounding needs to know only whether any is set.
    let dropped = magnitude.length().saturating_sub(64);
    let kept = magnitude.clone() >> dropped;
    let sticky = kept.clone() << dropped != magnitude;
    let rounded =
        scaled(format, format.from_unsigned((kept.low() | u64::from(sticky)).into(), NEAREST), dropped as i32);
    if negative { format.neg(rounded) } else { rounded }
}

/// The whole part, or some number of its sign that is also too large for `bits` bits. `None` for NaN.
fn truncated<N: Exact>(value: f64, bits: u32) -> Option<N> {
    let too_large = bits + 2;
    let (fraction, exponent) = match value {
        _ if value.is_nan() => return None,
        _ if value.is_infinite() => (0.5f64.copysign(value), too_large as i32),
        _ => libm::frexp(value.trunc()),
    };
    let significand = N::of(libm::scalbn(fraction, 53) as i64);
    Some((significand << (exponent as u32).min(too_large)) >> 53)
}

fn scaled(format: Format, a: u64, exponent: i32) -> u64 {
    format.from_f64(libm::scalbn(format.to_f64(a), exponent))
}

/// A number wins over NaN, and the negative zero is the lesser.
pub fn extreme(format: Format, a: u64, b: u64, greatest: bool) -> u64 {
    match (format.is_nan(a), format.is_nan(b)) {
        (true, true) => format.nan(),
        (true, false) => b,
        (false, true) => a,
        (false, false) if format.to_f64(a).total_cmp(&format.to_f64(b)).is_gt() == greatest => a,
        (false, false) => b,
    }
}

/// Its bit in the mask of `llvm.is.fpclass`: the two kinds of NaN, then from negative infinity upwards.
fn class(format: Format, a: u64) -> u32 {
    let from_zero = match a {
        _ if format.is_nan(a) => return (a & format.nan() == format.nan()).into(),
        _ if format.is_zero(a) => 0,
        _ if format.is_subnormal(a) => 1,
        _ if format.is_finite(a) => 2,
        _ => 3,
    };
    if format.is_negative(a) { 5 - from_zero } else { 6 + from_zero }
}

fn math(function: MathFunction, a: f64, b: f64) -> f64 {
    match function {
        MathFunction::Sin => libm::sin(a),
        MathFunction::Cos => libm::cos(a),
        MathFunction::Tan => libm::tan(a),
        MathFunction::Asin => libm::asin(a),
        MathFunction::Acos => libm::acos(a),
        MathFunction::Atan => libm::atan(a),
        MathFunction::Atan2 => libm::atan2(a, b),
        MathFunction::Sinh => libm::sinh(a),
        MathFunction::Cosh => libm::cosh(a),
        MathFunction::Tanh => libm::tanh(a),
        MathFunction::Exp => libm::exp(a),
        MathFunction::Exp2 => libm::exp2(a),
        MathFunction::Exp10 => libm::exp10(a),
        MathFunction::Log => libm::log(a),
        MathFunction::Log2 => libm::log2(a),
        MathFunction::Log10 => libm::log10(a),
        MathFunction::Pow | MathFunction::Powi => libm::pow(a, b),
    }
}
