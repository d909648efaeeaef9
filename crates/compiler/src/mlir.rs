//! MLIR as an input.

use std::collections::HashMap;

use warpsmith_base::{Diagnostic, Result, Source};
use warpsmith_ir::{Linkage, Module};
use warpsmith_mlir::{self as mlir, Document, NvvmTarget, Op};
use warpsmith_opt::{Linker, Role};
use warpsmith_ptx::{Arch, Version};

/// Reads a file, and brings it to the form that can be lowered.
pub fn read_mlir(source: Source) -> Result<Document> {
    let mut document = mlir::read(source)?;
    mlir::convert_inline_ptx(&mut document)?;
    mlir::outline_kernels(&mut document)?;
    Ok(document)
}

/// A `gpu.module` as IR, for its first target if it has one.
pub fn lower_gpu_module(document: &Document, module: &Op) -> Result<Module> {
    let target = NvvmTarget::all_of(module)?.into_iter().next().map(|(_, target)| target);
    if let Some(target) = &target {
        chip_and_version(target).map_err(|fault| fault.or_at(module.span))?;
    }
    mlir::lower_device(module, &document.values, target.as_ref())
}

/// All the device code of a file, as one module. A file with no `gpu.module` may be device code itself.
pub(crate) fn read(source: Source) -> Result<Module> {
    let document = read_mlir(source)?;
    let mut ops = mlir::device_modules(&document);
    if ops.is_empty() && document.root.body().iter().any(|op| op.is("llvm.func") && op.has("nvvm.kernel")) {
        ops.push(&document.root);
    }
    let mut modules = ops.iter().map(|op| lower_gpu_module(&document, op)).collect::<Result<Vec<_>>>()?;
    qualify_shared_names(&ops, &mut modules);
    let mut modules = modules.into_iter();
    let mut linked =
        modules.next().ok_or_else(|| Diagnostic::new(format!("{} has no gpu.module or gpu.launch", source.name)))?;
    let mut linker = Linker::new(&mut linked);
    modules.try_for_each(|module| linker.add(module, Role::Peer))?;
    Ok(linked)
}

/// A name that several modules export becomes `MODULE_NAME` in each.
fn qualify_shared_names(ops: &[&Op], modules: &mut [Module]) {
    let exported = |module: &Module| -> Vec<_> {
        let symbols = module.context.symbols.iter();
        symbols
            .filter(|(id, symbol)| module.is_defined(*id) && symbol.linkage == Linkage::External)
            .map(|(id, _)| id)
            .collect()
    };
    let mut counts: HashMap<Box<str>, u32> = HashMap::new();
    for module in modules.iter() {
        exported(module)
            .into_iter()
            .for_each(|id| *counts.entry(module.context.symbols[id].name.clone()).or_default() += 1);
    }
    for (op, module) in ops.iter().zip(modules) {
        for id in exported(module) {
            let name = &mut module.context.symbols[id].name;
            if counts[name] > 1 {
                *name = format!("{}_{name}", op.symbol_name().unwrap_or_default()).into();
            }
        }
    }
}

pub(crate) fn chip_and_version(target: &NvvmTarget) -> Result<(Arch, Option<Version>)> {
    let faulty = |error: warpsmith_ptx::ParseTargetError| {
        Diagnostic::new(format!("in a target with the chip `{}`: {error}", target.chip))
    };
    let version = target.ptx_version().map(|version| version.parse()).transpose();
    Ok((target.chip.parse().map_err(faulty)?, version.map_err(faulty)?))
}
