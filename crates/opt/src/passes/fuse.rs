//! A multiply and an add become one fused instruction, where both carry `contract`. Those on 16-bit floats, which not
//! every GPU can fuse, are left for ptxas.

use warpsmith_ir::{Build, EntitySet, Flags, Function, Op, Value};

use crate::cursor::Cursor;
use crate::pass::{Pass, Scope};

pub const FUSE: Pass = Pass { name: "fuse", level: 1, run };

fn run(scope: &Scope, function: &mut Function) -> bool {
    let is_fusable = |function: &Function, value: Value| {
        let inst = &function[value];
        inst.op == Op::Fmul && inst.flags.contains(Flags::CONTRACT) && inst.ty.bits() >= 32
    };
    if !function.insts().any(|value| is_fusable(function, value)) {
        return false;
    }
    let order = &scope.flow.cfg(function).order;
    let (uses, mut cursor) = (function.count_uses(order), Cursor::new(function));
    // A product from another block is taken only if nothing else needs it, or its factors would stay alive as well.
    let mut is_near = EntitySet::new();
    for &block in order {
        let insts = cursor.open(block);
        for &value in &insts {
            let inst = cursor.visit(value);
            is_near.insert(value);
            if let (Op::Fadd | Op::Fsub, &[a, b], true) =
                (inst.op, cursor.function.args(value), inst.flags.contains(Flags::CONTRACT))
            {
                let sides = [(a, b, false), (b, a, true)].into_iter();
                let usable = sides.filter(|side| {
                    is_fusable(cursor.function, side.0) && (is_near.contains(side.0) || uses[side.0] == 1)
                });
                if let Some((product, mut addend, is_second)) = usable.min_by_key(|side| uses[side.0]) {
                    let &[mut left, right] = cursor.function.args(product) else { continue };
                    match (inst.op, is_second) {
                        (Op::Fsub, true) => left = cursor.unary(Op::Fneg, left),
                        (Op::Fsub, false) => addend = cursor.unary(Op::Fneg, addend),
                        _ => {}
                    }
                    cursor.function.redefine(value, Op::Fma, &[left, right, addend]);
                }
            }
            cursor.keep(value);
        }
        insts.into_iter().for_each(|value| _ = is_near.remove(value));
    }
    true
}
