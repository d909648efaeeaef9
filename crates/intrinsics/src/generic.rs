//! The operations of the IR that rows of the table become: `@name` there.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Access, Align, AtomicOp, Build, Builder, Flags, Op, Ordering, Scope, Type, Value};

use crate::call::{build_upgraded, convert};
use crate::space;

/// The caller converts what this gives to `result`.
pub(crate) fn build(operation: &str, args: &[Value], result: Type, builder: &mut Builder) -> Result<Value> {
    if let Some(op) = plain(operation) {
        return Ok(builder.make(op, builder.ty(args[0]), args));
    }
    Ok(match (operation, args) {
        ("convert", &[value]) => value,
        ("half_to_float", &[bits]) => {
            let half = convert(bits, Type::F16, builder);
            builder.cast(Op::FloatCast, half, Type::F32)
        }
        ("rotate_left" | "rotate_right", &[value, amount]) => {
            let ty = builder.ty(value);
            let amount = builder.resize(Op::Zext, amount, ty);
            builder.make(if operation == "rotate_left" { Op::Fshl } else { Op::Fshr }, ty, &[value, value, amount])
        }
        ("load_invariant", &[pointer, align]) => load_invariant(pointer, align, result, builder),
        ("match_all", &[mask, value, agreed]) => match_all(mask, value, agreed, builder)?,
        _ => atomic(operation, args, builder).ok_or_else(|| {
            Diagnostic::new(format!("the table of intrinsics names no such operation as `@{operation}`"))
        })?,
    })
}

/// Those that take their arguments as they are, and give the type of the first.
fn plain(operation: &str) -> Option<Op> {
    Some(match operation {
        "abs" => Op::Abs,
        "brev" => Op::Bitreverse,
        "clz" => Op::Ctlz,
        "popc" => Op::Ctpop,
        "smin" => Op::Smin,
        "smax" => Op::Smax,
        "umin" => Op::Umin,
        "umax" => Op::Umax,
        "fma" => Op::Fma,
        "sqrt" => Op::Sqrt,
        _ => return None,
    })
}

/// An alignment of 0 stands for the type's own.
fn load_invariant(pointer: Value, align: Value, ty: Type, builder: &mut Builder) -> Value {
    let stated = builder.function.bits(align).filter(|&bytes| bytes != 0);
    let align = stated.map_or(builder.context.types.align(ty), Align::of);
    let pointer = convert(pointer, builder.context.types.pointer(space::GLOBAL), builder);
    builder.load(ty, pointer, align, Flags::INVARIANT)
}

/// The builtin stores through a pointer what the intrinsic gives as its second result.
fn match_all(mask: Value, value: Value, agreed: Value, builder: &mut Builder) -> Result<Value> {
    let name = format!("match.all.sync.{}p", builder.ty(value));
    let pair = builder.context.types.structure(&[Type::I32, Type::I32], false)?;
    let pair = build_upgraded(&name, &[mask, value], pair, builder)?;
    let flag = builder.make(Op::Extract(1), Type::I32, &[pair]);
    builder.store(agreed, flag, Align::of(4), Flags::empty());
    Ok(builder.make(Op::Extract(0), Type::I32, &[pair]))
}

/// `atomic.OP`, `atomic.cta_OP` or `atomic.sys_OP`. Like PTX's plain `atom`, these order nothing else.
fn atomic(operation: &str, args: &[Value], builder: &mut Builder) -> Option<Value> {
    let name = operation.strip_prefix("atomic.")?;
    let (scope, name) = match name.split_once('_') {
        Some(("cta", name)) => (Scope::Block, name),
        Some((_, name)) => (Scope::System, name),
        None => (Scope::Device, name),
    };
    let ty = builder.ty(args[1]);
    let access = Access::new(builder.context.types.preferred_align(ty), Ordering::Relaxed, scope);
    let op = match name {
        "cas" => return Some(builder.make(Op::CompareExchange(access), ty, args)),
        "xchg" => AtomicOp::Exchange,
        "add" => AtomicOp::Add,
        "sub" => AtomicOp::Sub,
        "and" => AtomicOp::And,
        "or" => AtomicOp::Or,
        "xor" => AtomicOp::Xor,
        "min" => AtomicOp::Smin,
        "max" => AtomicOp::Smax,
        "umin" => AtomicOp::Umin,
        "umax" => AtomicOp::Umax,
        "inc" => AtomicOp::IncrementWrap,
        "dec" => AtomicOp::DecrementWrap,
        "fadd" => AtomicOp::Fadd,
        _ => return None,
    };
    Some(builder.make(Op::Atomic(op, access), ty, args))
}
