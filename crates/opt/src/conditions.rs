//! Conditions that are made of others.

use warpsmith_ir::{Function, Op, Type, Value};

/// Two conditions and their values, which they have exactly if `condition` has the value `holds`.
pub fn parts_of(function: &Function, condition: Value, holds: bool) -> Option<[(Value, bool); 2]> {
    let is_opposite = |value: Value| function.bits(value) == Some((!holds).into());
    match (function.op(condition), function.args(condition), holds) {
        _ if function.ty(condition) != Type::I1 => None,
        (Op::And, &[a, b], true) | (Op::Or, &[a, b], false) => Some([(a, holds), (b, holds)]),
        (Op::Select, &[a, b, other], _) if is_opposite(other) => Some([(a, true), (b, holds)]),
        (Op::Select, &[a, other, b], _) if is_opposite(other) => Some([(a, false), (b, holds)]),
        _ => None,
    }
}
