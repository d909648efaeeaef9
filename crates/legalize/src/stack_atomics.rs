//! A GPU has no atomic access to the stack, where a plain one serves. An atomic access through a generic pointer that
//! may lead to the stack therefore asks first.

use warpsmith_base::Result;
use warpsmith_ir::{
    Build, Builder, Edge, Exit, Function, MemoryKind, Module, Op, Ordering, Primitive, Space, Type, Value,
};

pub fn guard_stack_atomics(module: &mut Module) -> Result<()> {
    for (symbol, body) in module.bodies.iter_mut() {
        let Some(function) = body else { continue };
        if !function.insts().any(|value| is_generic_atomic(function, value)) {
            continue;
        }
        // A kernel has no caller, so the only stack memory that lasts while it runs is its own.
        let is_kernel = module.context.function(symbol).is_some_and(|info| info.is_kernel);
        if is_kernel && !function.insts().any(|value| matches!(function.op(value), Op::Alloca(_))) {
            continue;
        }
        for block in function.blocks.keys() {
            let insts = std::mem::take(&mut function[block].insts);
            let exit = std::mem::take(&mut function[block].exit);
            let mut builder = Builder { context: &mut module.context, function, block, loc: exit.loc };
            for value in insts {
                if is_generic_atomic(builder.function, value) {
                    guard(&mut builder, value)?;
                } else {
                    builder.function[builder.block].insts.push(value);
                }
            }
            builder.function[builder.block].exit = exit;
        }
        function.resolve_aliases();
    }
    Ok(())
}

fn is_generic_atomic(function: &Function, value: Value) -> bool {
    let (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) | Op::CompareExchange(access)) =
        function.op(value)
    else {
        return false;
    };
    access.ordering != Ordering::NotAtomic && function.ty(function.args(value)[0]) == Type::PTR
}

/// Makes the access once for each answer. Legalising makes that of the stack plain.
fn guard(builder: &mut Builder, access: Value) -> Result<()> {
    let inst = builder.function[access];
    let args = builder.function.copy_args(access);
    builder.loc = inst.loc;
    let is_local =
        builder.context.target().build(Primitive::PointsTo(MemoryKind::Stack), &args[..1], Type::I1, builder)?;
    let [local, other, after] = [(); 3].map(|()| builder.function.add_block());
    builder.function[builder.block].exit =
        Exit::branch(is_local, Edge::new(local, &[]), Edge::new(other, &[]), inst.loc);
    let stack = builder.context.target().space(MemoryKind::Stack);
    for (block, space) in [(local, stack), (other, Space::GENERIC)] {
        builder.block = block;
        let mut args = args.clone();
        args[0] = builder.cast(Op::SpaceCast, args[0], builder.context.types.pointer(space));
        let result = Some(builder.emit(inst.op, inst.ty, &args, inst.flags)).filter(|_| inst.ty != Type::VOID);
        builder.function[block].exit = Exit::jump(Edge::new(after, result.as_slice()), inst.loc);
    }
    builder.block = after;
    if inst.ty != Type::VOID {
        let result = builder.function.add_param(after, inst.ty);
        builder.function.replace(access, result);
    }
    Ok(())
}
