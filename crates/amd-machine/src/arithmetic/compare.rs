//! Comparisons of vectors, whose results are masks.

use warpsmith_base::float::Format::{self, F16, F64};

use super::Variant;
use super::float::{format_named, trimmed};
use super::lanewise::{Function, Lane, binary};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// The outcomes for which a predicate holds.
fn outcomes(predicate: &str) -> Option<u8> {
    Some(match predicate {
        "f" => 0,
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        "t" | "tru" => u8::MAX,
        negated => !outcomes(negated.strip_prefix('n')?)?,
    })
}

pub fn named(name: &str, _: Variant) -> Option<Function> {
    let (predicate, ty) = name.strip_prefix("cmp_").or(name.strip_prefix("cmpx_"))?.split_once('_')?;
    if predicate == "class" {
        let function = match format_named(ty)? {
            F64 => binary(|a: u64, classes| is_in_class(F64, a, classes)),
            format => binary(move |a: u32, classes| is_in_class(format, trimmed(format, a.into()), classes)),
        };
        return Some(function.flushing(false));
    }
    let outcomes = outcomes(predicate)?;
    Some(match ty {
        "u16" => comparing(outcomes, |a: u16| a),
        "i16" => comparing(outcomes, |a: i16| a),
        "u32" => comparing_often::<u32>(outcomes),
        "i32" => comparing_often::<i32>(outcomes),
        "u64" => comparing(outcomes, |a: u64| a),
        "i64" => comparing(outcomes, |a: i64| a),
        "f16" => comparing(outcomes, |a: u16| F16.to_f64(a.into())),
        "f32" => comparing_often::<f32>(outcomes),
        "f64" => comparing(outcomes, |a: f64| a),
        _ => return None,
    })
}

/// With a loop of its own for each of the simple predicates.
fn comparing_often<T: Lane + PartialOrd>(outcomes: u8) -> Function {
    match outcomes {
        LESS => binary(|a: T, b: T| a < b),
        EQUAL => binary(|a: T, b: T| a == b),
        GREATER => binary(|a: T, b: T| a > b),
        _ if outcomes == LESS | EQUAL => binary(|a: T, b: T| a <= b),
        _ if outcomes == GREATER | EQUAL => binary(|a: T, b: T| a >= b),
        _ => comparing(outcomes, |a: T| a),
    }
}

fn comparing<T: Lane, V: PartialOrd>(outcomes: u8, value: impl Fn(T) -> V + Copy + Send + Sync + 'static) -> Function {
    let [if_less, if_equal, if_greater, if_unordered] =
        [LESS, EQUAL, GREATER, UNORDERED].map(|bit| outcomes & bit != 0);
    binary(move |a: T, b: T| {
        let [a, b] = [value(a), value(b)];
        let [less, equal, greater] = [a < b, a == b, a > b];
        less & if_less | equal & if_equal | greater & if_greater | !(less | equal | greater) & if_unordered
    })
}

/// The classes are the two kinds of NaN, and then those from the negative infinity to the positive one.
fn is_in_class(format: Format, a: u64, classes: u32) -> bool {
    let from_zero = match a {
        _ if format.is_nan(a) => return classes >> (a >> (format.fraction_bits() - 1) & 1) & 1 != 0,
        _ if format.is_zero(a) => 0,
        _ if format.is_subnormal(a) => 1,
        _ if format.is_finite(a) => 2,
        _ => 3,
    };
    classes >> if format.is_negative(a) { 5 - from_zero } else { 6 + from_zero } & 1 != 0
}
