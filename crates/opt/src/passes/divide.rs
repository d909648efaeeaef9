//! Division by a constant becomes a multiplication by its scaled reciprocal (Granlund and Montgomery, 1994).

use warpsmith_ir::{Build, Function, Op, Type, Value, signed};

use crate::cursor::Cursor;
use crate::known::KnownValues;
use crate::pass::{Pass, Scope};

pub const DIVIDE: Pass = Pass { name: "divide", level: 1, run };

fn run(scope: &Scope, function: &mut Function) -> bool {
    if !function.insts().any(|value| divisor(function, value).is_some()) {
        return false;
    }
    let cfg = scope.flow.cfg(function);
    let known = KnownValues::new(scope, function, &cfg);
    let mut cursor = Cursor::new(function);
    for &block in &cfg.order {
        for value in cursor.open(block) {
            let most =
                cursor.function.args(value).first().map(|&dividend| known.of(scope, cursor.function, dividend).max);
            let inst = cursor.visit(value);
            let (Some(divisor), Some(most)) = (divisor(cursor.function, value), most) else {
                cursor.keep(value);
                continue;
            };
            let dividend = cursor.function.args(value)[0];
            let wide = if inst.ty.bits() <= 32 { Type::I32 } else { Type::I64 };
            let is_signed = matches!(inst.op, Op::Sdiv | Op::Srem);
            let widened = cursor.cast(if is_signed { Op::Sext } else { Op::Zext }, dividend, wide);
            let quotient = match is_signed {
                true => signed_quotient(&mut cursor, widened, signed(divisor, inst.ty.bits())),
                false => unsigned_quotient(&mut cursor, widened, divisor, most),
            };
            let mut result = cursor.cast(Op::Trunc, quotient, inst.ty);
            if matches!(inst.op, Op::Urem | Op::Srem) {
                let product = cursor.binary_const(Op::Mul, result, divisor as i64);
                result = cursor.binary(Op::Sub, dividend, product);
            }
            cursor.function.replace(value, result);
        }
        cursor.function.resolve_exit(block);
    }
    true
}

fn divisor(function: &Function, value: Value) -> Option<u64> {
    let (Op::Udiv | Op::Urem | Op::Sdiv | Op::Srem, ty) = (function.op(value), function.ty(value)) else { return None };
    function.bits(function.args(value)[1]).filter(|&divisor| divisor > 1 && ty.is_small_scalar())
}

/// The least shift, and its multiplier `m`, for which `n * m >> (width + shift)` is `n / divisor` for all `n` up to `most`.
fn reciprocal(divisor: u64, width: u32, most: u64) -> (u128, u32) {
    let mut shift = 0;
    loop {
        let scale_less_one = u128::MAX >> (128 - width - shift);
        let multiplier = scale_less_one / u128::from(divisor) + 1;
        let excess = u128::from(divisor) - 1 - scale_less_one % u128::from(divisor);
        if excess * u128::from(most) <= scale_less_one {
            return (multiplier, shift);
        }
        shift += 1;
    }
}

fn unsigned_quotient(cursor: &mut Cursor, n: Value, divisor: u64, most: u64) -> Value {
    let width = cursor.ty(n).bits();
    let (multiplier, shift) = reciprocal(divisor, width, most);
    let high = cursor.binary_const(Op::UmulHigh, n, multiplier as i64);
    if multiplier >> width == 0 {
        return cursor.binary_const(Op::Lshr, high, shift.into());
    }
    // The multiplier has one bit too many, so `n` is added in, by way of an average that cannot overflow.
    let difference = cursor.binary(Op::Sub, n, high);
    let half = cursor.binary_const(Op::Lshr, difference, 1);
    let average = cursor.binary(Op::Add, half, high);
    cursor.binary_const(Op::Lshr, average, i64::from(shift) - 1)
}

fn signed_quotient(cursor: &mut Cursor, n: Value, divisor: i64) -> Value {
    if divisor == -1 {
        return cursor.negate(n);
    }
    let width = cursor.ty(n).bits();
    let magnitude = divisor.unsigned_abs();
    let sign = cursor.binary_const(Op::Ashr, n, i64::from(width) - 1);
    let quotient = if magnitude.is_power_of_two() {
        let bias = cursor.binary_const(Op::Lshr, sign, (width - magnitude.ilog2()).into());
        let biased = cursor.binary(Op::Add, n, bias);
        cursor.binary_const(Op::Ashr, biased, magnitude.ilog2().into())
    } else {
        let (multiplier, shift) = reciprocal(magnitude, width, 1 << (width - 1));
        let mut high = cursor.binary_const(Op::SmulHigh, n, multiplier as i64);
        if multiplier >> (width - 1) != 0 {
            high = cursor.binary(Op::Add, high, n);
        }
        let floor = cursor.binary_const(Op::Ashr, high, shift.into());
        cursor.binary(Op::Sub, floor, sign)
    };
    if divisor < 0 { cursor.negate(quotient) } else { quotient }
}
