//! What is known before anything is written: the order of blocks, and which instructions are needed at all.
//!
//! An instruction that all its users fold into themselves is not needed. The patterns for that are here, so that
//! counting uses and selecting agree.

use warpsmith_intrinsics::space;
use warpsmith_ir::{Block, Cfg, Dominators, Effects, EntityRef, Function, Loops, Op, Type, Value, signed};

use crate::parts::is_packed;

/// How many constant steps an access takes over.
const MAX_ADDRESS_STEPS: usize = 4;
/// Below this, an offset has room in its 32 bits for what a wide access or the frame adds to it.
const OFFSET_LIMIT: u64 = 1 << 30;

pub struct Plan {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    /// The number of instructions to select.
    pub size: usize,
    needed: Vec<bool>,
}

impl Plan {
    pub fn new(function: &Function) -> Plan {
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let mut needed = vec![false; function.values.len()];
        let mut size = 0;
        // Backwards, a use is met before its definition.
        for &block in cfg.order.iter().rev() {
            function[block].exit.operands().for_each(|value| needed[value.index()] = true);
            for &value in function[block].insts.iter().rev() {
                let must_run = function[value].effects().intersects(Effects::WRITES | Effects::SIDE_EFFECT);
                needed[value.index()] |= must_run;
                if needed[value.index()] {
                    size += 1;
                    for_each_input(function, value, |input| needed[input.index()] = true);
                }
            }
        }
        Plan { cfg, dominators, loops, size, needed }
    }

    pub fn order(&self) -> &[Block] {
        &self.loops.order
    }

    /// Whether a block may run more than once in a call. Where a cycle has several entries, we do not look closer.
    pub fn may_repeat(&self, block: Block) -> bool {
        block != Block::ENTRY && (self.loops.depth(block) > 0 || !self.loops.is_complete)
    }

    pub fn is_needed(&self, value: Value) -> bool {
        self.needed[value.index()]
    }
}

pub fn for_each_input(function: &Function, value: Value, mut visit: impl FnMut(Value)) {
    let args = function.args(value);
    match function.op(value) {
        Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::CompareExchange(_) => {
            visit(split_address(function, args[0]).0);
            args[1..].iter().copied().for_each(visit);
        }
        Op::Mul | Op::Shl if let Some(product) = widening_product(function, value) => {
            visit(product.left);
            if let Factor::Value(right) = product.right {
                visit(right);
            }
        }
        Op::Trunc if let Some((word, _)) = byte_of_word(function, value) => visit(word),
        Op::Build if is_packed(function.ty(value)) => {
            for lanes in args.chunks(32 / function.ty(value).bits() as usize) {
                match whole_word(function, lanes) {
                    Some((vector, _)) => visit(vector),
                    None => lanes.iter().copied().for_each(&mut visit),
                }
            }
        }
        _ => args.iter().copied().for_each(visit),
    }
}

/// A pointer as a base and the constant that an access can add to it.
pub fn split_address(function: &Function, mut pointer: Value) -> (Value, i64) {
    let mut offset = 0i64;
    // The base may lie below the start of its space, and the ISA does not say that the sum in brackets then wraps.
    if function.ty(pointer) == Type::short_pointer(space::CONSTANT) {
        return (pointer, offset);
    }
    for _ in 0..MAX_ADDRESS_STEPS {
        let (Op::PtrAdd, &[base, bytes]) = (function.op(pointer), function.args(pointer)) else { break };
        let sum = function.bits(bytes).and_then(|bits| offset.checked_add(signed(bits, function.ty(bytes).bits())));
        let Some(sum) = sum.filter(|sum| sum.unsigned_abs() < OFFSET_LIMIT) else { break };
        (pointer, offset) = (base, sum);
    }
    (pointer, offset)
}

/// The word and the shift, if a truncation takes one of a word's upper bytes. ptxas folds `bfe` into the user, but no shift.
pub fn byte_of_word(function: &Function, truncation: Value) -> Option<(Value, u64)> {
    let shifted = function.args(truncation)[0];
    let (Op::Lshr, &[word, amount], Type::I32) = (function.op(shifted), function.args(shifted), function.ty(shifted))
    else {
        return None;
    };
    let amount = function.bits(amount).filter(|amount| matches!(amount, 8 | 16 | 24))?;
    (function.ty(truncation) == Type::I8).then_some((word, amount))
}

/// A product of two numbers of half the width, which `mul.wide` gives in one step.
pub struct Product {
    pub is_signed: bool,
    pub left: Value,
    pub right: Factor,
}

pub enum Factor {
    Value(Value),
    Constant(u64),
}

pub fn widening_product(function: &Function, value: Value) -> Option<Product> {
    let (&[left, right], Type::I64) = (function.args(value), function.ty(value)) else { return None };
    let narrow = |wide: Value| match (function.op(wide), function.args(wide)) {
        (op @ (Op::Sext | Op::Zext), &[narrow]) if function.ty(narrow) == Type::I32 => Some((op == Op::Sext, narrow)),
        _ => None,
    };
    let (is_signed, left) = narrow(left)?;
    let factor = match (function.op(value), function.bits(right)) {
        (Op::Mul, None) => {
            let (_, right) = narrow(right).filter(|other| other.0 == is_signed)?;
            return Some(Product { is_signed, left, right: Factor::Value(right) });
        }
        (Op::Mul, Some(factor)) => factor,
        (Op::Shl, Some(amount @ 0..31)) => 1 << amount,
        _ => return None,
    };
    let fits = if is_signed { i32::try_from(factor as i64).is_ok() } else { u32::try_from(factor).is_ok() };
    fits.then_some(Product { is_signed, left, right: Factor::Constant(factor) })
}

/// The vector, and the number of its register, that these lanes are in order.
pub fn whole_word(function: &Function, lanes: &[Value]) -> Option<(Value, usize)> {
    let (Op::Extract(first), &[vector]) = (function.op(lanes[0]), function.args(lanes[0])) else { return None };
    let in_order =
        (first..).zip(lanes).all(|(at, &lane)| function.op(lane) == Op::Extract(at) && function.args(lane) == [vector]);
    let first = first as usize;
    (in_order && is_packed(function.ty(vector)) && first.is_multiple_of(lanes.len()))
        .then(|| (vector, first / lanes.len()))
}
