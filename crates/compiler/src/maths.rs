//! Maths that a back end lacks becomes calls into NVIDIA's libdevice or AMD's OCML, before that is linked.

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Build, Builder, Flags, FunctionInfo, Inst, Linkage, MathFunction, Module, Op, Param, Signature, SignatureId,
    Symbol, SymbolId, SymbolKind, Type, Value, Values, Vendor,
};

/// Whether an approximate instruction serves. `ex2.approx` is within two ulps, and libdevice's `exp2f` is just that.
fn is_in_ptx(function: MathFunction, ty: Type, flags: Flags) -> bool {
    use MathFunction::*;
    let may_approximate = flags.contains(Flags::APPROXIMATE) && matches!(function, Sin | Cos | Log2 | Log | Exp);
    ty.bits() <= 32 && (function == Exp2 || may_approximate)
}

pub(crate) fn call_math_library(module: &mut Module) {
    let vendor = module.context.target().vendor;
    let needs_library = |inst: &Inst| match inst.op {
        Op::Math(math) if vendor == Vendor::Amd => inst.ty.bits() > 32 || !warpsmith_amdgcn::has_function(math),
        Op::Math(math) => !is_in_ptx(math, inst.ty, inst.flags),
        _ => false,
    };
    let mut library = Library::default();
    for function in module.bodies.values_mut().flatten() {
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
                        let result = library.call_lanes(&mut builder, math, &args, inst.ty);
                        function.replace(value, result);
                    }
                    _ => function[block].insts.push(value),
                }
            }
        }
        function.resolve_aliases();
    }
}

/// The functions that have been called so far, by the type that they work in.
#[derive(Default)]
struct Library(FxHashMap<(MathFunction, Type), SymbolId>);

impl Library {
    fn call_lanes(&mut self, builder: &mut Builder, math: MathFunction, args: &[Value], ty: Type) -> Value {
        if !ty.is_vector() {
            return self.call(builder, math, args, ty);
        }
        let lanes = (0..ty.lanes()).map(|lane| {
            let args: Values = args.iter().map(|&arg| builder.lane(arg, lane)).collect();
            self.call(builder, math, &args, ty.scalar())
        });
        let lanes: Values = lanes.collect();
        builder.make(Op::Build, ty, &lanes)
    }

    fn call(&mut self, builder: &mut Builder, math: MathFunction, args: &[Value], ty: Type) -> Value {
        let wide = if ty == Type::F64 { ty } else { Type::F32 };
        let widen = |&arg: &Value| if builder.ty(arg) == ty { builder.cast(Op::FloatCast, arg, wide) } else { arg };
        let mut operands: Values = args.iter().map(widen).collect();
        let params = operands.iter().map(|&operand| Param::new(builder.ty(operand))).collect();
        let signature = builder.context.signature(&Signature { params, result: Param::new(wide), variadic: false });
        let vendor = builder.context.target().vendor;
        let declared =
            || declare(builder, &warpsmith_llvm::names::in_maths_library(vendor, math.name(), wide), signature);
        let callee = *self.0.entry((math, wide)).or_insert_with(declared);
        operands.insert(0, builder.function.symbol(callee, Type::PTR));
        let result = builder.make(Op::Call(signature), wide, &operands);
        builder.cast(Op::FloatCast, result, ty)
    }
}

/// The module may have the symbol already.
fn declare(builder: &mut Builder, name: &str, signature: SignatureId) -> SymbolId {
    let span = builder.context.span(builder.loc);
    let kind = SymbolKind::Function(FunctionInfo::new(signature));
    let symbols = &mut builder.context.symbols;
    let known = symbols.iter().find(|(_, symbol)| *symbol.name == *name).map(|(id, _)| id);
    let symbol = Symbol { name: name.into(), linkage: Linkage::External, retained: false, span, kind };
    known.unwrap_or_else(|| symbols.push(symbol))
}
