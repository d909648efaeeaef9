//! From the inputs to one verified module.

use std::path::{Component, Path, PathBuf};

use warpsmith_base::{Diagnostic, Result, Source, SourceId, Sources};
use warpsmith_ir::{Context, EntityRef, Loc, Module, Target};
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
    let read_one = |id: SourceId| -> Result<Module> {
        let mut module = read(sources.get(id), amd)?;
        if let Some(&(_, original)) = sources.translations.iter().find(|pair| pair.0 == id && amd.is_some()) {
            point_into(&mut module.context, sources.get(original));
        }
        Ok(module)
    };
    let mut module = read_one(first)?;
    let mut linker = Linker::new(&mut module);
    others.iter().try_for_each(|&other| linker.add(read_one(other)?, Role::Peer))?;
    Ok(module)
}

/// Lets diagnostics quote the source that a module was made from, where its line table leads there.
fn point_into(context: &mut Context, source: Source) {
    let name: PathBuf = Path::new(source.name).components().filter(|part| *part != Component::CurDir).collect();
    let is_source: Vec<bool> = context.files.iter().map(|path| Path::new(path).ends_with(&name)).collect();
    let ends = source.bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n').map(|(at, _)| at + 1);
    let starts: Vec<usize> = [0].into_iter().chain(ends).collect();
    let count = context.locations.values().len();
    for loc in (0..count).map(Loc::new) {
        let place = context.lines[context.locations[loc].line as usize];
        if let Some(start) = place.line.checked_sub(1).and_then(|line| starts.get(line as usize))
            && is_source[place.file as usize]
        {
            let at = (start + place.column.saturating_sub(1) as usize).min(source.bytes.len());
            context.locations[loc].span = source.span(at..(at + 1).min(source.bytes.len()));
        }
    }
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
