//! Maths that PTX has no instruction for becomes calls into NVIDIA's libdevice, before that is linked.

use warpsmith_ir::{
    Build, Builder, Flags, FunctionInfo, Inst, Linkage, MathFunction, Module, Op, Param, Signature, Symbol, SymbolKind,
    Type, Value, Values,
};

/// Whether an approximate instruction serves. `ex2.approx` is within two ulps, and libdevice's `exp2f` is just that.
pub(crate) fn is_native(function: MathFunction, ty: Type, flags: Flags) -> bool {
    use MathFunction::*;
    let may_approximate = flags.contains(Flags::APPROXIMATE) && matches!(function, Sin | Cos | Log2 | Log | Exp);
    ty.bits() <= 32 && (function == Exp2 || may_approximate)
}

pub fn call_math_library(module: &mut Module) {
    for function in module.bodies.values_mut().flatten() {
        let needs_library = |inst: &Inst| matches!(inst.op, Op::Math(math) if !is_native(math, inst.ty, inst.flags));
        if !function.values.values().any(needs_library) {
            continue;
        }
        for block in function.blocks.keys() {
            for value in std::mem::take(&mut function[block].insts) {
                let inst = function[value];
                match inst.op {
                    Op::Math(math) if needs_library(&inst) => {
                        let args = function.copy_args(value);
                        let mut builder = Builder { context: &mut module.context, function, block, loc: inst.loc };
                        let result = call_lanes(&mut builder, math, &args, inst.ty);
                        function.replace(value, result);
                    }
                    _ => function[block].insts.push(value),
                }
            }
        }
        function.resolve_aliases();
    }
}

fn call_lanes(builder: &mut Builder, math: MathFunction, args: &[Value], ty: Type) -> Value {
    if !ty.is_vector() {
        return call(builder, math, args, ty);
    }
    let lanes = (0..ty.lanes()).map(|lane| {
        let args: Values = args.iter().map(|&arg| builder.lane(arg, lane)).collect();
        call(builder, math, &args, ty.scalar())
    });
    let lanes: Values = lanes.collect();
    builder.make(Op::Build, ty, &lanes)
}

fn call(builder: &mut Builder, math: MathFunction, args: &[Value], ty: Type) -> Value {
    let (wide, suffix) = if ty == Type::F64 { (ty, "") } else { (Type::F32, "f") };
    let widen = |&arg: &Value| if builder.ty(arg) == ty { builder.cast(Op::FloatCast, arg, wide) } else { arg };
    let mut operands: Values = args.iter().map(widen).collect();
    let params = operands.iter().map(|&operand| Param::new(builder.ty(operand))).collect();
    let signature = builder.context.signature(&Signature { params, result: Param::new(wide), variadic: false });

    let name = format!("__nv_{}{suffix}", math.name());
    let known = builder.context.symbols.iter().find(|(_, symbol)| *symbol.name == name).map(|(id, _)| id);
    let callee = known.unwrap_or_else(|| {
        let (span, kind) = (builder.context.span(builder.loc), SymbolKind::Function(FunctionInfo::new(signature)));
        builder.context.symbols.push(Symbol {
            name: name.into(),
            linkage: Linkage::External,
            retained: false,
            span,
            kind,
        })
    });
    operands.insert(0, builder.function.symbol(callee, Type::PTR));
    let result = builder.make(Op::Call(signature), wide, &operands);
    builder.cast(Op::FloatCast, result, ty)
}
