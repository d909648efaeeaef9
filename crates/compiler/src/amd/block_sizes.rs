//! ROCm's libraries allow for a smaller last block on each axis. Where no kernel can have one, that code goes.

use warpsmith_ir::{Context, Dimension, Function, IntCond, Module, Op, Primitive, Type, Value};

// Where the hidden arguments for the first axis lie. Those for the others follow.
const BLOCK_COUNTS: u64 = 0;
const BLOCK_SIZES: u64 = 12;
const REMAINDERS: u64 = 18;

pub(super) fn settle(module: &mut Module) {
    let bounds: Vec<_> =
        module.definitions().filter(|(_, info, _)| info.is_kernel).map(|(_, info, _)| info.bounds).collect();
    if bounds.is_empty() || !bounds.iter().all(|bounds| bounds.has_whole_blocks) {
        return;
    }
    let sizes = bounds[0].required_threads.filter(|&sizes| bounds.iter().all(|it| it.required_threads == Some(sizes)));
    let context = &module.context;
    for function in module.bodies.values_mut().flatten() {
        // The answers to the first round may make the addresses of more loads constant.
        loop {
            let answers = function.insts().filter_map(|value| Some((value, answer(context, function, value, sizes)?)));
            if !super::replace_by_constants(answers.collect(), function) {
                break;
            }
        }
    }
}

fn answer(context: &Context, function: &Function, value: Value, sizes: Option<[u32; 3]>) -> Option<u64> {
    match (function.op(value), function.args(value)) {
        (Op::Icmp(IntCond::Ult), &[index, count]) => {
            let Op::Intrinsic(id, _) = function.op(index) else { return None };
            let Primitive::Dimension(Dimension::BlockIndex, axis) = context.intrinsics[id].primitive? else {
                return None;
            };
            (hidden_argument(context, function, count)? == BLOCK_COUNTS + 4 * axis as u64).then_some(1)
        }
        (Op::Load(_), _) if function.ty(value) == Type::I16 => {
            let offset = hidden_argument(context, function, value)?;
            let axis = |first: u64| (0..3).find(|&axis| offset == first + 2 * axis as u64);
            axis(REMAINDERS).map(|_| 0).or_else(|| Some(sizes?[axis(BLOCK_SIZES)?].into()))
        }
        _ => None,
    }
}

/// Where among the hidden arguments a value is loaded from.
fn hidden_argument(context: &Context, function: &Function, value: Value) -> Option<u64> {
    let (Op::Load(_), &[mut pointer]) = (function.op(value), function.args(value)) else { return None };
    let mut offset = 0u64;
    while let (Op::PtrAdd, &[base, step]) = (function.op(pointer), function.args(pointer)) {
        offset = offset.wrapping_add(function.bits(step)?);
        pointer = base;
    }
    let Op::Intrinsic(id, _) = function.op(pointer) else { return None };
    (&*context.intrinsics[id].name == "llvm.amdgcn.implicitarg.ptr").then_some(offset)
}
