//! From ops to our IR. Nothing here folds.
//!
//! A value becomes a list of parts: the fields of its descriptor for a memref, none for a token that stands for
//! nothing but order, and otherwise one. A vector of several dimensions is one vector, row after row.
//! Ops that need the host's runtime become calls, which [`Service`] names.

mod affine;
mod arith;
mod body;
mod constant;
mod control;
mod convergence;
mod forall;
mod globals;
mod gpu;
mod host;
mod llvm;
mod matrix;
mod memref;
mod nvgpu;
mod nvvm;
mod reduce;
mod rocdl;
mod symbols;
mod types;
mod vector;
mod warp;
mod warpgroup;

pub use host::{HostProgram, LaunchParam, LaunchSite, Service};
use symbols::Unit;
use warpsmith_amd_intrinsics::AMDGPU;
use warpsmith_base::Result;
use warpsmith_intrinsics::{NVPTX, space};
use warpsmith_ir::{self as ir, Align, Flags, Module, SymbolKind, Target};

use crate::{Attr, Document, GpuTarget, NvvmTarget, Op, RocdlTarget, Values};

/// The IR values that stand for some MLIR values.
type Parts = ir::Values;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Host,
    Device,
}

/// Lowers the functions and globals of a module as code for a GPU. Its `nvvm.inline_ptx` must have been converted.
pub fn lower_device(module: &Op, values: &Values, target: Option<&GpuTarget>) -> Result<Module> {
    let lowered = match target {
        Some(GpuTarget::Rocdl(target)) => lower_for_amd(module, values, target),
        Some(GpuTarget::Nvvm(target)) => lower_for_nvidia(module, values, Some(target)),
        None => lower_for_nvidia(module, values, None),
    };
    lowered.map_err(|fault| fault.or_at(module.span))
}

fn lower_for_nvidia(module: &Op, values: &Values, target: Option<&NvvmTarget>) -> Result<Module> {
    let (mut lowered, _) = Unit::lower(module, values, Side::Device, NVPTX.warp_size, header(module, &NVPTX)?)?;
    align_for_tensor_copies(module, &mut lowered);
    let triple = target.map(|target| &*target.triple).or(module.attr("llvm.target_triple").and_then(Attr::text));
    (NVPTX.check_triple)(triple.unwrap_or(""))?;
    if let Some(target) = target {
        lowered.context.cpu = Some(target.chip.clone());
        lowered.context.features = Some(target.features.clone()).filter(|features| !features.is_empty());
        lowered.context.reflect_ftz = target.ftz;
        lowered.context.reflect_precise_sqrt = Some(!target.fast);
        relax_floats(&mut lowered, target.ftz, target.fast);
    }
    Ok(lowered)
}

fn lower_for_amd(module: &Op, values: &Values, target: &RocdlTarget) -> Result<Module> {
    (AMDGPU.check_triple)(&target.triple)?;
    (AMDGPU.check_triple)(module.attr("llvm.target_triple").and_then(Attr::text).unwrap_or(""))?;
    let mut empty = header(module, &AMDGPU)?;
    let version =
        target.abi.parse().map_err(|_| module.fault(format!("has the ABI `{}`, which is no number", target.abi)))?;
    warpsmith_llvm::lower::module_flag(&mut empty.context, "amdhsa_code_object_version", version);
    empty.context.cpu = Some(target.chip.clone());
    let (mut lowered, _) = Unit::lower(module, values, Side::Device, target.wave_size(), empty)?;
    lowered.context.features = Some(target.features.clone());
    relax_floats(&mut lowered, target.has("daz"), target.has("fast") || target.has("unsafe_math"));
    Ok(lowered)
}

fn relax_floats(module: &mut Module, flushes: bool, is_fast: bool) {
    module.context.functions_mut().for_each(|info| info.flushes_subnormals |= flushes);
    let insts = module.bodies.values_mut().flatten().flat_map(|body| body.values.values_mut());
    for inst in insts.filter(|inst| is_fast && inst.ty.is_float() && inst.op.is_lanewise()) {
        inst.flags |= Flags::CONTRACT | Flags::APPROXIMATE | Flags::RECIPROCAL;
    }
}

/// A swizzled tile has to start at a multiple of 1024 bytes and any other at one of 128, which no memref's type says.
fn align_for_tensor_copies(module: &Op, lowered: &mut Module) {
    const SWIZZLE_BYTES: u64 = 1024;
    let mut has_tiles = false;
    module.walk(&mut |op| has_tiles |= op.name.starts_with("nvgpu.tma.") || op.name.starts_with("nvgpu.warpgroup."));
    for symbol in lowered.context.symbols.values_mut().filter(|_| has_tiles) {
        if let SymbolKind::Variable(variable) = &mut symbol.kind
            && variable.space == space::SHARED
        {
            let wanted = if (1..SWIZZLE_BYTES).contains(&variable.size) { 128 } else { SWIZZLE_BYTES };
            variable.align = variable.align.max(Align::of(wanted));
        }
    }
}

/// An empty module with the data layout and the assembly that the op's attributes give.
fn header(module: &Op, target: &'static Target) -> Result<Module> {
    let mut lowered = Module::new(target);
    let layout = module.attr("llvm.data_layout").and_then(Attr::text).unwrap_or_default();
    warpsmith_llvm::lower::apply_data_layout(&mut lowered.context.types, layout)?;
    let assembly = module.attr("llvm.module_asm").and_then(Attr::array).unwrap_or_default();
    assembly.iter().filter_map(Attr::text).for_each(|line| lowered.context.module_asm.extend([line, "\n"]));
    // A module in the llvm dialect has no `index` left, so its width does not matter there.
    if let Some(bits) = index_width(module).filter(|&bits| bits != "64")
        && module.body().iter().any(|op| op.is("gpu.func") || op.is("func.func"))
    {
        let fault = module.fault(format!("gives `index` {bits} bits, and only 64 are supported"));
        return Err(fault.with_help("lower it to the llvm dialect first with `mlir-opt`"));
    }
    Ok(lowered)
}

/// From `#dlti.dl_spec<index = 32 : i64>` or `#dlti.dl_spec<#dlti.dl_entry<index, 32>>`.
fn index_width(module: &Op) -> Option<&str> {
    let Attr::Opaque(entries) = module.attr("dlti.dl_spec")? else { return None };
    let mut words = entries.split(['<', '>', ',', '=', ':', ' ']).filter(|word| !word.is_empty());
    words.find(|&word| word == "index").and_then(|_| words.next())
}

/// Lowers what stands outside the `gpu.module`s. Kernels must have been outlined.
pub fn lower_host(document: &Document) -> Result<HostProgram> {
    let (module, launches) = Unit::lower(&document.root, &document.values, Side::Host, 1, Module::new(&ir::HOST))?;
    Ok(HostProgram { module, launches })
}

fn unsupported(op: &Op) -> warpsmith_base::Diagnostic {
    op.fault("cannot be compiled").with_help("lower it first with `mlir-opt`; docs/mlir.md lists the ops that can be")
}
