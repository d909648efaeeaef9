//! A multiply and an add become one fused instruction, where both carry `contract`. On NVIDIA's GPUs, those on 16-bit
//! floats, which not every one can fuse, are left for ptxas.

use warpsmith_ir::{Build, EntitySet, Flags, Function, Op, Type, Value, Vendor};

use crate::cursor::Cursor;
use crate::pass::{Pass, Scope};

pub const FUSE: Pass = Pass { name: "fuse", level: 1, run };

fn run(scope: &Scope, function: &mut Function) -> bool {
    if !function.insts().any(|value| is_fusable(scope, function, value)) {
        return false;
    }
    let order = &scope.flow.cfg(function).order;
    let uses = function.count_uses(order);
    let mut cursor = Cursor::new(function);
    // A product from another block is taken only if nothing else needs it, or its factors would stay alive as well.
    let mut is_near = EntitySet::new();
    for &block in order {
        let insts = cursor.open(block);
        for &value in &insts {
            let inst = cursor.visit(value);
            is_near.insert(value);
            if matches!(inst.op, Op::Fadd | Op::Fsub) && inst.flags.contains(Flags::CONTRACT) {
                let terms = cursor.function.args(value);
                let is_usable = |term: Value| {
                    is_fusable(scope, cursor.function, term) && (is_near.contains(term) || uses[term] == 1)
                };
                let usable = (0..2).filter(|&side| is_usable(terms[side]));
                if let Some(side) = usable.min_by_key(|&side| uses[terms[side]]) {
                    fuse(&mut cursor, value, side);
                }
            }
            cursor.keep(value);
        }
        insts.into_iter().for_each(|value| _ = is_near.remove(value));
    }
    true
}

fn is_fusable(scope: &Scope, function: &Function, value: Value) -> bool {
    let inst = &function[value];
    inst.op == Op::Fmul
        && inst.flags.contains(Flags::CONTRACT)
        && (inst.ty.bits() >= 32 || inst.ty.scalar() == Type::F16 && scope.context.target().vendor == Vendor::Amd)
}

/// Makes one instruction of a sum or a difference, and of the product that is its operand at `side`.
fn fuse(cursor: &mut Cursor, sum: Value, side: usize) {
    let terms = cursor.function.args(sum);
    let factors = cursor.function.args(terms[side]);
    let mut left = factors[0];
    let right = factors[1];
    let mut addend = terms[1 - side];
    if cursor.function.op(sum) == Op::Fsub {
        let subtracted = if side == 0 { &mut addend } else { &mut left };
        *subtracted = cursor.unary(Op::Fneg, *subtracted);
    }
    cursor.function.redefine(sum, Op::Fma, &[left, right, addend]);
}
