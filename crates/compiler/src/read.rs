//! From the inputs to one verified module.

use warpsmith_base::{Diagnostic, Result, Source, SourceId, Sources};
use warpsmith_ir::Module;
use warpsmith_opt::{Linker, Role};

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Linked into one module.
    pub modules: Vec<SourceId>,
    /// Of these, only what the modules need is taken.
    pub libraries: Vec<SourceId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    LlvmText,
    LlvmBitcode,
    Mlir,
    Ptx,
}

impl Format {
    /// Judges by the content. PTX starts with a directive, which nothing else does.
    pub fn of(source: Source) -> Format {
        if warpsmith_llvm::is_bitcode(source.bytes) {
            return Format::LlvmBitcode;
        }
        let mut rest = source.text().bytes;
        loop {
            rest = rest.trim_ascii_start();
            let end: &[u8] = match rest {
                [b'/', b'/', ..] => b"\n",
                [b'/', b'*', ..] => b"*/",
                [b'.', ..] => return Format::Ptx,
                _ if crate::mlir::is_mlir(rest) => return Format::Mlir,
                _ => return Format::LlvmText,
            };
            rest = rest.windows(end.len()).position(|window| window == end).map_or(&[], |at| &rest[at + end.len()..]);
        }
    }
}

pub(crate) fn linked(sources: &mut Sources, inputs: &Inputs) -> Result<Module> {
    let module = read_modules(sources, &inputs.modules)?;
    with_libraries(sources, module, &inputs.libraries)
}

/// Reads, verifies and links the modules, with no library.
pub fn read_modules(sources: &mut Sources, modules: &[SourceId]) -> Result<Module> {
    modules.iter().for_each(|&id| mark_if_binary(sources, id));
    let (&first, others) = modules.split_first().ok_or_else(|| Diagnostic::new("there is nothing to compile"))?;
    let mut module = read(sources.get(first))?;
    let mut linker = Linker::new(&mut module);
    others.iter().try_for_each(|&other| linker.add(read(sources.get(other))?, Role::Peer))?;
    Ok(module)
}

pub(crate) fn with_libraries(sources: &mut Sources, mut module: Module, libraries: &[SourceId]) -> Result<Module> {
    libraries.iter().for_each(|&id| mark_if_binary(sources, id));
    warpsmith_nvptx::call_math_library(&mut module);
    crate::libraries::link(sources, &mut module, libraries)?;
    warpsmith_opt::resolve_symbol_aliases(&mut module)?;
    Ok(module)
}

pub(crate) fn mark_if_binary(sources: &mut Sources, id: SourceId) {
    if warpsmith_llvm::is_bitcode(sources.get(id).bytes) {
        sources.mark_binary(id, warpsmith_llvm::bitcode_symbol_at);
    }
}

pub(crate) fn read(source: Source) -> Result<Module> {
    let module = match Format::of(source) {
        // That would be a valid module, but it is far more likely what a failed front end left behind.
        _ if source.text().bytes.trim_ascii().is_empty() => {
            return Err(Diagnostic::new(format!("{} is empty", source.name)));
        }
        Format::LlvmText => warpsmith_llvm::read_text(source)?,
        Format::LlvmBitcode => warpsmith_llvm::read_bitcode(source)?,
        Format::Mlir => return crate::mlir::read(source),
        Format::Ptx => {
            let fault = Diagnostic::new(format!("{} is PTX already", source.name));
            return Err(fault.with_help("`warpsmith run` and `warpsmith info` take it as it is"));
        }
    };
    warpsmith_ir::verify(&module)?;
    Ok(module)
}
