//! What a module says of itself, in its header and its metadata.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Access, Align, Context, Module, Op, Ordering, Scope, Space, SymbolId, SymbolKind, Unroll, VariableRole,
};

use super::{Constant, not_on_gpu};

pub fn check_triple(triple: &str) -> Result<()> {
    match triple.split('-').next() {
        Some("nvptx64" | "" | "unknown") | None => Ok(()),
        Some("nvptx") => Err(Diagnostic::new("32-bit PTX is not supported").with_help("use nvptx64-nvidia-cuda")),
        Some(_) => Err(Diagnostic::new(format!("this module is for the target `{triple}`, not for an NVIDIA GPU"))
            .with_help("have the front end emit nvptx64-nvidia-cuda; for clang, add --cuda-device-only")),
    }
}

/// Of a layout for this target, only the width of pointers varies.
pub fn apply_data_layout(context: &mut Context, layout: &str) -> Result<()> {
    for part in layout.split('-') {
        if part == "E" {
            return Err(not_on_gpu("a big-endian data layout"));
        }
        let Some(mut fields) = part.strip_prefix('p').map(|pointer| pointer.split(':')) else { continue };
        match (fields.next().map(str::parse), fields.next()) {
            (_, Some("64")) => {}
            (Some(Ok(space @ 2..=Space::MAX)), Some("32")) => context.types.short_spaces.push(Space(space)),
            _ => return Err(Diagnostic::new(format!("`{part}`: generic and global pointers must have 64 bits"))),
        }
    }
    Ok(())
}

const REFLECT_FTZ: &str = "nvvm-reflect-ftz";

pub fn module_flag(context: &mut Context, key: &str, value: u64) {
    match key {
        REFLECT_FTZ => context.reflect_ftz = value != 0,
        "nvvm-reflect-prec-sqrt" => context.reflect_precise_sqrt = value != 0,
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
        "blocksareclusters" => info.bounds.blocks_are_clusters = true,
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

/// Parameters are counted from 1, and 0 is the result. `align` has that number above 16 bits of alignment.
fn annotate_params(context: &mut Context, symbol: SymbolId, key: &str, values: &[u64]) {
    let Some(info) = context.function(symbol) else { return };
    let mut signature = context.signatures[info.signature].clone();
    for &value in values {
        let position = if key == "align" { value >> 16 } else { value };
        let param = std::iter::once(&mut signature.result).chain(&mut signature.params).nth(position as usize);
        match param {
            // The added bit caps the alignment.
            Some(param) if key == "align" => param.align = param.align.max(Align::of(value & 0xffff | 0x8000)),
            Some(param) => param.by_value.iter_mut().for_each(|by_value| by_value.grid_constant = true),
            None => {}
        }
    }
    let signature = context.signature(&signature);
    if let SymbolKind::Function(info) = &mut context.symbols[symbol].kind {
        info.signature = signature;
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

/// The signs that clang made a module from CUDA source.
#[derive(Default)]
pub struct Provenance {
    is_from_clang: bool,
    has_cuda_flag: bool,
}

impl Provenance {
    /// One entry of `!llvm.ident`.
    pub fn note_producer(&mut self, name: &str) {
        self.is_from_clang |= name.contains("clang");
    }

    /// One key of `!llvm.module.flags`.
    pub fn note_flag(&mut self, key: &str) {
        self.has_cuda_flag |= key == REFLECT_FTZ;
    }

    /// clang writes CUDA's `atomicAdd` and its kin, which are relaxed and for the device, as `seq_cst` for the system.
    /// It counts on LLVM, which ignores the ordering of an `atomicrmw`. We do not, and a fence for each would cost a
    /// hundred times as much, so in such a module that spelling gets CUDA's meaning back.
    pub fn relax_cuda_atomics(&self, module: &mut Module) {
        if !(self.is_from_clang && self.has_cuda_flag) {
            return;
        }
        for inst in module.bodies.values_mut().flatten().flat_map(|body| body.values.values_mut()) {
            if let Op::Atomic(_, access @ Access { ordering: Ordering::Sequential, scope: Scope::System, .. }) =
                &mut inst.op
            {
                (access.ordering, access.scope) = (Ordering::Relaxed, Scope::Device);
            }
        }
    }
}
