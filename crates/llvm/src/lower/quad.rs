//! `fp128`, which can be stored, passed and cast to bits, but not computed with. To us it is a struct of two words.

use warpsmith_base::Result;
use warpsmith_ir::{Build, Builder, Module, Op, Type, Types, Value};

use super::{Constant, ConstantKind, not_on_gpu};

pub fn quad_type(types: &mut Types) -> Result<Type> {
    // A vector has the alignment of `fp128` in every layout. The empty array sets it apart from a module's own structs.
    let mark = types.array(words(), 0)?;
    let ty = types.structure(&[words(), mark], false)?;
    Ok(*types.quad.insert(ty))
}

fn words() -> Type {
    Type::I64.vector(2)
}

pub fn quad_constant(ty: Type, [low, high]: [u64; 2]) -> Constant {
    let lanes = [low, high].map(|word| Constant::bits(Type::I64, word));
    let both = Constant { ty: words(), kind: ConstantKind::Members(lanes.into()) };
    Constant { ty, kind: ConstantKind::Members([both].into()) }
}

/// None if neither side is an `fp128`.
pub(super) fn bitcast(builder: &mut Builder, value: Value, to: Type) -> Option<Value> {
    let quad = builder.context.types.quad?;
    let cast = |builder: &mut Builder, value, to| match builder.ty(value) == to {
        true => value,
        false => builder.make(Op::Bitcast, to, &[value]),
    };
    if builder.ty(value) == quad {
        let both = builder.make(Op::Extract(0), words(), &[value]);
        Some(cast(builder, both, to))
    } else if to == quad {
        let both = cast(builder, value, words());
        Some(builder.make(Op::Build, quad, &[both]))
    } else {
        None
    }
}

pub fn refuse_quad_arithmetic(module: &Module) -> Result<()> {
    let Some(quad) = module.context.types.quad else { return Ok(()) };
    for function in module.bodies.values().flatten() {
        for &value in function.blocks.values().flat_map(|block| &block.insts) {
            let only_moves = matches!(
                function.op(value),
                Op::Load(_)
                    | Op::Store(_)
                    | Op::Call(_)
                    | Op::Select
                    | Op::Freeze
                    | Op::Build
                    | Op::Extract(_)
                    | Op::Insert(_)
            );
            if !only_moves && function.args(value).iter().chain([&value]).any(|&it| function.ty(it) == quad) {
                return Err(not_on_gpu("arithmetic on `fp128`").or_at(module.context.span(function[value].loc)));
            }
        }
    }
    Ok(())
}
