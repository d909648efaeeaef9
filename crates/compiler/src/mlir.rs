//! MLIR as an input.

use std::collections::HashMap;

use warpsmith_base::{Diagnostic, Result, Source, Sources};
use warpsmith_ir::{Linkage, Module};
use warpsmith_mlir::{self as mlir, Document, GpuTarget, NvvmTarget, Op, RocdlTarget};
use warpsmith_opt::{Linker, Role};
use warpsmith_ptx::{Arch, Version};

use crate::AmdOptions;

/// Reads a file, and brings it to the form that can be lowered.
pub fn read_mlir(source: Source) -> Result<Document> {
    let mut document = mlir::read(source)?;
    mlir::convert_inline_ptx(&mut document)?;
    mlir::outline_kernels(&mut document)?;
    Ok(document)
}

/// A `gpu.module` as IR, for its first target of the vendor that is wanted, if it has one. With no `amd`, that is NVIDIA.
pub fn lower_gpu_module(document: &Document, module: &Op, amd: Option<AmdOptions>) -> Result<Module> {
    let mut targets = GpuTarget::all_of(module)?.into_iter().map(|(_, target)| target);
    let own = targets.find(|target| matches!(target, GpuTarget::Rocdl(_)) == amd.is_some());
    let target = match (own, amd) {
        (Some(GpuTarget::Rocdl(own)), Some(amd)) => Some(overridden(own, amd)),
        (None, Some(amd @ AmdOptions { target: Some(_), .. })) => Some(overridden(RocdlTarget::default(), amd)),
        (_, Some(_)) => return Err(crate::options::no_processor()),
        (own, None) => own,
    };
    if let Some(GpuTarget::Nvvm(target)) = &target {
        chip_and_version(target).map_err(|fault| fault.or_at(module.span))?;
    }
    mlir::lower_device(module, &document.values, target.as_ref())
}

fn overridden(mut target: RocdlTarget, options: AmdOptions) -> GpuTarget {
    target.chip = options.target.map_or(target.chip, |named| named.processor.to_string());
    if options.wave64 {
        target.features = crate::options::WAVE64.to_owned();
    }
    GpuTarget::Rocdl(target)
}

/// Whether the first target of a `gpu.module` is AMD's, or with none, whether it has ops for AMD.
pub fn module_is_for_amd(module: &Op) -> bool {
    let mut has_ops = false;
    module.walk(&mut |op| has_ops |= op.name.starts_with("rocdl.") || op.has("rocdl.kernel"));
    let targets = GpuTarget::all_of(module).unwrap_or_default();
    targets.first().map_or(has_ops, |(_, target)| matches!(target, GpuTarget::Rocdl(_)))
}

/// A file that cannot be read is not.
pub(crate) fn is_for_amd(text: &[u8]) -> bool {
    let read = || mlir::read(Sources::default().add("", text)?);
    // Most files need not be read for this.
    text.windows(6).any(|word| word == b"rocdl.")
        && read().is_ok_and(|document| device_code(&document).first().is_some_and(|module| module_is_for_amd(module)))
}

/// A file with no `gpu.module` may be device code itself.
fn device_code(document: &Document) -> Vec<&Op> {
    let mut ops = mlir::device_modules(document);
    let is_kernel = |op: &Op| op.is("llvm.func") && (op.has("nvvm.kernel") || op.has("rocdl.kernel"));
    if ops.is_empty() && document.root.body().iter().any(is_kernel) {
        ops.push(&document.root);
    }
    ops
}

/// All the device code of a file, as one module.
pub(crate) fn read(source: Source, amd: Option<AmdOptions>) -> Result<Module> {
    let document = read_mlir(source)?;
    let ops = device_code(&document);
    let mut modules = ops.iter().map(|op| lower_gpu_module(&document, op, amd)).collect::<Result<Vec<_>>>()?;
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
