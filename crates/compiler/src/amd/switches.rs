//! The constants by which ROCm's libraries ask about the compilation that they have been linked into.

use warpsmith_amdgcn::Processor;
use warpsmith_base::little_endian;
use warpsmith_ir::{Context, Module, Op, SecondaryMap, SymbolId, Value};

const PREFIX: &str = "__oclc_";

/// The branches that are not taken go at once, at every level, since they may hold code for other GPUs.
pub(super) fn settle(module: &mut Module, processor: &Processor) {
    let flushes = module.definitions().any(|(_, info, _)| info.is_kernel && info.flushes_subnormals);
    let context = &module.context;
    let mut settings = SecondaryMap::<SymbolId, Option<u64>>::new();
    for symbol in context.symbols.keys() {
        settings[symbol] = setting(context, symbol, processor, flushes);
    }
    let wave_size =
        context.intrinsics.iter().find(|(_, it)| &*it.name == "llvm.amdgcn.wavefrontsize").map(|(id, _)| id);
    for function in module.bodies.values_mut().flatten() {
        if wave_size.is_none() && !function.symbols().any(|(symbol, _)| settings[symbol].is_some()) {
            continue;
        }
        let answer = |value: Value| match function.op(value) {
            Op::Intrinsic(id, _) if Some(id) == wave_size => Some(processor.lanes().into()),
            Op::Load(_) if function.ty(value).is_small_scalar() => {
                let mut pointer = function.args(value)[0];
                while function.op(pointer) == Op::SpaceCast {
                    pointer = function.args(pointer)[0];
                }
                if let Op::Symbol(symbol) = function.op(pointer) { settings[symbol] } else { None }
            }
            _ => None,
        };
        let answers = function.insts().filter_map(|value| Some((value, answer(value)?))).collect();
        super::replace_by_constants(answers, function);
    }
}

/// The module's own definition stands.
fn setting(context: &Context, symbol: SymbolId, processor: &Processor, flushes: bool) -> Option<u64> {
    let name = context.symbols[symbol].name.strip_prefix(PREFIX)?;
    let variable = context.variable(symbol).filter(|variable| variable.size <= 8)?;
    if let Some(initializer) = &variable.initializer {
        return (variable.is_constant && initializer.relocations.is_empty()).then(|| little_endian(&initializer.bytes));
    }
    let [major, minor, stepping] = processor.target.processor.version().map(u64::from);
    Some(match name {
        // gfx9-4-generic is as gfx942, the first of its family that is still known.
        "ISA_version" if [major, minor] == [9, 4] => 9402,
        "ISA_version" => 1000 * major + 100 * minor + stepping,
        "ABI_version" => 100 * u64::from(processor.version),
        "wavefrontsize64" => processor.isa.wave64.into(),
        "wavefrontsize_log2" => processor.lanes().ilog2().into(),
        "daz_opt" => flushes.into(),
        "correctly_rounded_sqrt32" => 1,
        "finite_only_opt" | "unsafe_math_opt" => 0,
        _ => return None,
    })
}
