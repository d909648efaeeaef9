//! The constant part of an address.

use warpsmith_ir::{Flags, Function, Op, Value, signed};

/// How many constant steps an access takes over.
const MAX_ADDRESS_STEPS: usize = 4;

/// A pointer as a base and a constant, and whether both lie in one object.
pub fn split_pointer(function: &Function, mut pointer: Value, may_open: impl Fn(Value) -> bool) -> (Value, i64, bool) {
    let mut offset = 0_i64;
    let mut is_in_bounds = true;
    for _ in 0..MAX_ADDRESS_STEPS {
        let (Op::PtrAdd, &[base, bytes]) = (function.op(pointer), function.args(pointer)) else { break };
        let Some(bits) = function.bits(bytes).filter(|_| may_open(pointer)) else { break };
        is_in_bounds &= function[pointer].flags.contains(Flags::IN_BOUNDS);
        offset = offset.wrapping_add(signed(bits, function.ty(bytes).bits()));
        pointer = base;
    }
    (pointer, offset, is_in_bounds)
}
