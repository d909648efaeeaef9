//! MLIR as an input, and the objects of a `gpu.binary` as an output.

use std::collections::HashMap;
use std::path::Path;

use warpsmith_base::{Diagnostic, Result, Source, Sources};
use warpsmith_ir::{Linkage, Module};
use warpsmith_mlir::{self as mlir, BinaryOptions, Document, ObjectFormat, Op, Target};
use warpsmith_opt::{Linker, Role};
use warpsmith_ptx::{Arch, Version};

use crate::{Compiled, Emit, Options, compile_module, ptxas};

/// Judges by the first token, which `text` starts with.
pub(crate) fn is_mlir(text: &[u8]) -> bool {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
    let sigil = usize::from(matches!(text, [b'#' | b'!' | b'%', ..]));
    let (word, rest) = text[sigil..].split_at(text[sigil..].iter().take_while(|byte| in_word(byte)).count());
    let value = rest.trim_ascii_start().strip_prefix(b"=").map(<[u8]>::trim_ascii_start);
    let is_none_of = |value: &[u8], starts: &[&[u8]]| !starts.iter().any(|start| value.starts_with(start));
    match (text, value) {
        ([b'"', ..] | [b'M', b'L', 0xef, b'R', ..], _) => true,
        ([b'#' | b'!' | b'%', ..], value) => {
            value.is_some_and(|value| is_none_of(value, &[b"!{", b"!DI", b"distinct ", b"type"]))
        }
        ([b'$', ..], _) => false,
        _ => word.contains(&b'.') || word == b"module" && is_none_of(rest.trim_ascii_start(), &[b"asm"]),
    }
}

/// Reads a file, and brings it to the form that can be lowered.
pub fn read_mlir(source: Source) -> Result<Document> {
    let mut document = mlir::read(source)?;
    mlir::convert_inline_ptx(&mut document)?;
    mlir::outline_kernels(&mut document)?;
    Ok(document)
}

/// A `gpu.module` as IR, for its first target if it has one.
pub fn lower_gpu_module(document: &Document, module: &Op) -> Result<Module> {
    let target = Target::all_of(module)?.into_iter().next().map(|(_, target)| target);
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

fn chip_and_version(target: &Target) -> Result<(Arch, Option<Version>)> {
    let faulty = |error: warpsmith_ptx::ParseTargetError| {
        Diagnostic::new(format!("in a target with the chip `{}`: {error}", target.chip))
    };
    let version = target.ptx_version().map(|version| version.parse()).transpose();
    Ok((target.chip.parse().map_err(faulty)?, version.map_err(faulty)?))
}

/// Makes one object of a `gpu.binary`.
pub fn serialize(sources: &mut Sources, module: Module, target: &Target, wanted: &BinaryOptions) -> Result<Compiled> {
    let (arch, version) = chip_and_version(target)?;
    let toolkit = wanted.toolkit.as_deref().map(Path::new);
    let libdevice = toolkit.map(|root| root.join("nvvm/libdevice/libdevice.10.bc"));
    let mut libraries = Vec::new();
    for path in target.link.iter().chain(&wanted.link).map(Path::new).chain(libdevice.as_deref()) {
        let bytes =
            std::fs::read(path).map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))?;
        libraries.push(sources.add(path.display().to_string(), bytes)?.id);
    }
    let emit = if wanted.format == ObjectFormat::Bitcode { Emit::Bitcode } else { Emit::Ptx };
    let options = Options { arch: Some(arch), version, level: target.level, emit, ..Options::default() };
    let mut compiled = compile_module(sources, module, &libraries, &options)?;
    if let ObjectFormat::Cubin | ObjectFormat::Fatbin = wanted.format {
        let program = toolkit.map_or_else(crate::toolkit::ptxas, |root| Ok(root.join("bin/ptxas")))?;
        let options = [&[format!("-O{}", target.level)], &target.ptxas_options[..], &wanted.ptxas_options].concat();
        let cubin = ptxas::run(&program, &compiled.bytes, arch, &options)?;
        let stated = warpsmith_ptx::stated_version(&compiled.bytes);
        let target = warpsmith_ptx::Target {
            arch,
            version: stated.map_or(arch.first_version(), |(major, minor)| Version::new(major, minor)),
        };
        let is_fat = wanted.format == ObjectFormat::Fatbin;
        compiled.bytes =
            if is_fat { warpsmith_fatbin::write(&cubin.bytes, &compiled.bytes, target) } else { cubin.bytes };
        compiled.listings += &cubin.log;
    }
    Ok(compiled)
}
