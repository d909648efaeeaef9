//! From the inputs to one verified module.

use std::path::Path;

use warpsmith_base::{Diagnostic, Result, Source, SourceId, Sources};
use warpsmith_ir::{Module, Target};
use warpsmith_opt::{Linker, Role};

use crate::format::Format;
use crate::{AMDGPU, AmdOptions, NVPTX};

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Linked into one module.
    pub modules: Vec<SourceId>,
    /// Of these, only what the modules need is taken.
    pub libraries: Vec<SourceId>,
}

/// Reads, verifies and links the modules, with no library. With no `amd`, they are for NVIDIA's GPUs.
pub fn read_modules(sources: &mut Sources, modules: &[SourceId], amd: Option<AmdOptions>) -> Result<Module> {
    modules.iter().for_each(|&id| mark_if_binary(sources, id));
    let (&first, others) = modules.split_first().ok_or_else(|| Diagnostic::new("there is nothing to compile"))?;
    let mut module = read(sources.get(first), amd)?;
    let mut linker = Linker::new(&mut module);
    others.iter().try_for_each(|&other| linker.add(read(sources.get(other), amd)?, Role::Peer))?;
    Ok(module)
}

/// Whether a file says that it is for AMD's GPUs.
pub fn is_for_amd(bytes: &[u8]) -> bool {
    let triple = match Format::of_bytes(bytes) {
        Format::LlvmText => warpsmith_llvm::text_triple(bytes).map(str::to_owned),
        Format::LlvmBitcode => warpsmith_llvm::bitcode_triple(bytes),
        Format::Mlir => return crate::mlir::is_for_amd(bytes),
        Format::Ptx => None,
    };
    triple.is_some_and(|triple| triple.starts_with("amdg"))
}

/// For a file that the user has not named as an input.
pub(crate) fn open(sources: &mut Sources, path: &Path) -> Result<SourceId> {
    let bytes =
        std::fs::read(path).map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))?;
    sources.paths_read.push(path.to_owned());
    let id = sources.add(path.display().to_string(), bytes)?.id;
    mark_if_binary(sources, id);
    Ok(id)
}

pub(crate) fn target_for(amd: Option<AmdOptions>) -> &'static Target {
    if amd.is_some() { &AMDGPU } else { &NVPTX }
}

pub(crate) fn mark_if_binary(sources: &mut Sources, id: SourceId) {
    if warpsmith_llvm::is_bitcode(sources.get(id).bytes) {
        sources.mark_binary(id, warpsmith_llvm::bitcode_symbol_at);
    }
}

pub(crate) fn read(source: Source, amd: Option<AmdOptions>) -> Result<Module> {
    let target = target_for(amd);
    let module = match Format::of(source) {
        // That would be a valid module, but it is far more likely what a failed front end left behind.
        _ if source.text().bytes.trim_ascii().is_empty() => {
            return Err(Diagnostic::new(format!("{} is empty", source.name)));
        }
        Format::LlvmText => warpsmith_llvm::read_text(source, target)?,
        Format::LlvmBitcode => warpsmith_llvm::read_bitcode(source, target)?,
        Format::Mlir => return crate::mlir::read(source, amd),
        Format::Ptx => {
            let fault = Diagnostic::new(format!("{} is PTX already", source.name));
            return Err(fault.with_help("`warpsmith run` and `warpsmith info` take it as it is"));
        }
    };
    warpsmith_ir::verify(&module)?;
    Ok(module)
}
