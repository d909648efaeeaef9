//! What a module says of itself, in its header and its metadata.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Align, Context, DebugLine, Function, Linkage, Op, Signature, SymbolId, SymbolKind, Target, Unroll, Value,
    VariableRole, Vendor,
};

use super::{Constant, not_on_gpu};
use crate::names;

/// LLVM's newer triples for AMD name the processor, as in `amdgpu9.42`.
pub fn apply_triple(context: &mut Context, triple: &str) -> Result<()> {
    (context.target().check_triple)(triple)?;
    let version = triple.split('-').next().and_then(|arch| arch.strip_prefix("amdgpu")?.split_once('.'));
    context.cpu = version.map(|(major, minor)| format!("gfx{major}{minor}")).or(context.cpu.take());
    Ok(())
}

/// Refuses the other vendor's kernels, and shaders.
pub fn is_kernel_convention(target: &Target, number: u64) -> Result<bool> {
    let [nvidia, amd] = [Vendor::Nvidia, Vendor::Amd].map(|vendor| names::kernel_convention(vendor).1);
    match (target.vendor, number) {
        (Vendor::Amd, _) if number == nvidia => {
            Err(Diagnostic::new("this kernel is for an NVIDIA GPU, not for an AMD GPU"))
        }
        (Vendor::Nvidia, _) if number == amd => {
            Err(Diagnostic::new("this kernel is for an AMD GPU, not for an NVIDIA GPU")
                .with_help("name its processor, as in `--arch gfx942`"))
        }
        (Vendor::Amd, 87..=90 | 93 | 95 | 96 | 104 | 105) => Err(Diagnostic::new("a shader cannot be compiled")
            .with_help("only `amdgpu_kernel` and ordinary functions are supported")),
        // That is `spir_kernel`.
        (Vendor::Amd, 76) => Ok(true),
        _ => Ok(number == nvidia || number == amd),
    }
}

/// The linkage of an `extern_weak` declaration. On AMD it is null if nothing defines it. PTX has no such thing.
pub fn weak_reference(target: &Target) -> Linkage {
    if target.vendor == Vendor::Amd { Linkage::Weak } else { Linkage::External }
}

pub fn module_flag(context: &mut Context, key: &str, value: u64) {
    match key {
        "amdhsa_code_object_version" | "amdgpu_code_object_version" if value != 0 => {
            context.code_object_version = Some((value / 100).min(u8::MAX.into()) as u8);
        }
        "nvvm-reflect-ftz" => context.reflect_ftz = value != 0,
        "nvvm-reflect-prec-sqrt" => context.reflect_precise_sqrt = Some(value != 0),
        _ => {}
    }
}

/// Deals with a variable that is a message to the compiler, and says whether this was one.
pub fn special_variable(context: &mut Context, name: &str, initializer: Option<&Constant>) -> Result<bool> {
    let mut symbols = Vec::new();
    match name {
        "llvm.used" | "llvm.compiler.used" | "llvm.global_ctors" | "llvm.global_dtors" => {
            initializer.into_iter().for_each(|list| list.for_each_symbol(&mut |symbol| symbols.push(symbol)));
        }
        _ => return Ok(name.starts_with("llvm.")),
    }
    if name.ends_with("tors") && !symbols.is_empty() {
        return Err(not_on_gpu("a global constructor or destructor"));
    }
    symbols.into_iter().for_each(|symbol| context.symbols[symbol].retained = true);
    Ok(true)
}

/// One key of `!nvvm.annotations`, or the function attribute that has replaced it.
pub fn annotate(context: &mut Context, symbol: SymbolId, key: &str, values: &[u64]) {
    let first = values.first().map_or(0, |&value| value as u32);
    let symbol = if let SymbolKind::Alias(target, 0) = context.symbols[symbol].kind { target } else { symbol };
    let info = match &mut context.symbols[symbol].kind {
        SymbolKind::Function(info) => info,
        SymbolKind::Variable(variable) if first != 0 => {
            variable.role = match key {
                "managed" => VariableRole::Managed,
                "texture" => VariableRole::Texture,
                "surface" => VariableRole::Surface,
                "sampler" => VariableRole::Sampler,
                _ => variable.role,
            };
            return;
        }
        _ => return,
    };
    match key {
        "kernel" => info.is_kernel |= first != 0,
        "minctasm" => info.bounds.min_blocks = Some(first),
        "maxnreg" => info.bounds.max_registers = Some(first),
        "maxclusterrank" | "cluster_max_blocks" => info.bounds.max_cluster_blocks = Some(first),
        "blocksareclusters" => info.bounds.blocks_are_clusters = values.first() != Some(&0),
        "grid_constant" | "align" => annotate_params(context, symbol, key, values),
        _ => {
            let axis = ["x", "y", "z"].iter().position(|axis| key.ends_with(axis));
            let sizes = match key[..key.len() - usize::from(axis.is_some())].trim_end_matches('_') {
                "maxntid" => &mut info.bounds.max_threads,
                "reqntid" => &mut info.bounds.required_threads,
                "cluster_dim" => &mut info.bounds.cluster,
                _ => return,
            };
            let sizes = &mut sizes.get_or_insert([1; 3])[axis.unwrap_or(0)..];
            sizes.iter_mut().zip(values).for_each(|(size, &value)| *size = value as u32);
        }
    }
}

fn annotate_params(context: &mut Context, symbol: SymbolId, key: &str, values: &[u64]) {
    let Some(info) = context.function(symbol) else { return };
    let mut signature = context.signatures[info.signature].clone();
    if key == "align" {
        align_params(&mut signature, values);
    } else {
        // These are counted from 1.
        for &position in values {
            let param = signature.params.get_mut((position as usize).wrapping_sub(1));
            if let Some(by_value) = param.and_then(|param| param.by_value.as_mut()) {
                by_value.grid_constant = true;
            }
        }
    }
    let signature = context.signature(&signature);
    if let SymbolKind::Function(info) = &mut context.symbols[symbol].kind {
        info.signature = signature;
    }
}

/// The `!callalign` of a call, which is to it what the annotation `align` is to a function.
pub fn align_call(context: &mut Context, function: &mut Function, call: Value, values: &[u64]) {
    if let Op::Call(stated) = &mut function[call].op {
        let mut signature = context.signatures[*stated].clone();
        align_params(&mut signature, values);
        *stated = context.signature(&signature);
    }
}

/// Each value has a position above 16 bits of alignment. Position 0 is the result, and the parameters follow.
fn align_params(signature: &mut Signature, values: &[u64]) {
    for &value in values.iter().filter(|&value| value & 0xffff != 0) {
        let mut slots = std::iter::once(&mut signature.result).chain(&mut signature.params);
        let Some(param) = slots.nth((value >> 16) as usize) else { continue };
        let align = Align::of(value & 0xffff);
        match &mut param.by_value {
            Some(by_value) => by_value.align = by_value.align.max(align),
            None => param.passed_align = Some(align),
        }
    }
}

/// One property of a loop's `!llvm.loop`.
pub fn loop_hint(key: &str, value: Option<u64>) -> Option<Unroll> {
    match (key.strip_prefix("llvm.loop.unroll.")?, value) {
        ("disable", _) | ("count", Some(1)) => Some(Unroll::Never),
        ("enable" | "full", _) => Some(Unroll::Full),
        ("count", Some(count @ 2..)) => Some(Unroll::By(count.min(u32::MAX.into()) as u32)),
        _ => None,
    }
}

/// The number of a source file in the line table.
pub fn debug_file(context: &mut Context, directory: &str, name: &str) -> u32 {
    context.file(std::path::Path::new(directory).join(name).to_string_lossy().into_owned())
}

/// Adds the name of one of the source's functions, and gives its number.
pub fn debug_function(context: &mut Context, name: &str) -> u32 {
    context.source_functions.push(name.into());
    context.source_functions.len() as u32 - 1
}

/// Adds an entry to the line table, and gives its number.
pub fn debug_line(context: &mut Context, line: DebugLine) -> u32 {
    context.lines.push(line);
    context.lines.len() as u32 - 1
}
