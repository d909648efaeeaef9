//! From ops to our IR. Nothing here folds.
//!
//! A value becomes a list of parts: none for a token, the fields of its descriptor for a memref, and otherwise one.
//! Ops that need the host's runtime become calls, which [`Service`] names.

mod arith;
mod body;
mod constant;
mod control;
mod globals;
mod gpu;
mod host;
mod llvm;
mod memref;
mod nvvm;
mod reduce;
mod symbols;
mod types;
mod vector;

pub use host::{HostProgram, LaunchParam, LaunchSite, Service};
use symbols::Unit;
use warpsmith_base::Result;
use warpsmith_ir::{self as ir, Flags, Module};

use crate::{Attr, Document, Op, Target, Values};

/// The IR values that stand for some MLIR values.
type Parts = ir::Values;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Host,
    Device,
}

/// Lowers the functions and globals of a module as code for a GPU. Its `nvvm.inline_ptx` must have been converted.
pub fn lower_device(module: &Op, values: &Values, target: Option<&Target>) -> Result<Module> {
    let (mut lowered, _) = Unit::lower(module, values, Side::Device)?;
    let triple = target.map(|target| &*target.triple).or(module.attr("llvm.target_triple").and_then(Attr::text));
    warpsmith_llvm::lower::check_triple(triple.unwrap_or("")).map_err(|fault| fault.or_at(module.span))?;
    if let Some(target) = target {
        lowered.context.cpu = Some(target.chip.clone());
        lowered.context.features = Some(target.features.clone()).filter(|features| !features.is_empty());
        lowered.context.reflect_ftz = target.ftz;
        lowered.context.functions_mut().for_each(|info| info.flushes_subnormals |= target.ftz);
        let insts = lowered.bodies.values_mut().flatten().flat_map(|body| body.values.values_mut());
        for inst in insts.filter(|inst| target.fast && inst.ty.is_float() && inst.op.is_lanewise()) {
            inst.flags |= Flags::CONTRACT | Flags::APPROXIMATE | Flags::RECIPROCAL;
        }
    }
    Ok(lowered)
}

/// Lowers what stands outside the `gpu.module`s. Kernels must have been outlined.
pub fn lower_host(document: &Document) -> Result<HostProgram> {
    let (module, launches) = Unit::lower(&document.root, &document.values, Side::Host)?;
    Ok(HostProgram { module, launches })
}

fn unsupported(op: &Op) -> warpsmith_base::Diagnostic {
    op.fault("cannot be compiled").with_help("lower it first with `mlir-opt`; docs/mlir.md lists the ops that can be")
}
