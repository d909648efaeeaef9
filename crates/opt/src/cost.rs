//! What instructions cost, and which may be moved or copied.

use warpsmith_ir::{Block, Effects, Function, Op, Value, mask};

/// Roughly the number of machine instructions for one of ours.
pub fn cost(function: &Function, value: Value) -> usize {
    match (function.op(value), function.args(value)) {
        (Op::Bitcast | Op::Freeze | Op::PtrToInt | Op::IntToPtr | Op::SpaceCast | Op::Trunc | Op::Alloca(_), _)
        | (Op::Assume | Op::LifetimeStart | Op::LifetimeEnd, _)
        | (Op::Build | Op::Extract(_) | Op::Fneg | Op::Fabs, _) => 0,
        (Op::PtrAdd, &[_, offset]) => usize::from(function.bits(offset).is_none()),
        (Op::Zext | Op::Sext, _) => usize::from(function.ty(value).bits() != 64),
        (Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem, &[_, divisor]) if function.bits(divisor).is_some() => 4,
        (Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem | Op::Fdiv | Op::Frem | Op::Sqrt | Op::Call(_), _) => 12,
        _ => 1,
    }
}

pub fn block_cost(function: &Function, block: Block) -> usize {
    function[block].insts.iter().map(|&value| cost(function, value)).sum()
}

/// Whether it may run where the program did not ask for it.
pub fn is_speculable(function: &Function, value: Value) -> bool {
    match (function.op(value), function.args(value)) {
        (Op::Udiv | Op::Urem | Op::Sdiv | Op::Srem, &[_, divisor]) => {
            function.bits(divisor).is_some_and(|bits| bits != 0 && bits != mask(function.ty(divisor).bits()))
        }
        _ => function[value].effects().is_empty(),
    }
}

/// A copy of a convergent operation on another path would split the threads that must meet in it.
pub fn can_duplicate(function: &Function, block: Block) -> bool {
    function[block].insts.iter().all(|&value| !function[value].effects().contains(Effects::CONVERGENT))
}
