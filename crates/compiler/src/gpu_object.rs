//! The objects of MLIR's `gpu.binary`.

use std::path::{Path, PathBuf};

use warpsmith_base::{Result, Sources};
use warpsmith_fatbin::Image;
use warpsmith_ir::Module;
use warpsmith_mlir::{BinaryOptions, GpuTarget, NvvmTarget, ObjectFormat, RocdlTarget};

use crate::mlir::chip_and_version;
use crate::{AmdOptions, Compiled, Emit, Options, compile_module, ptxas, read, toolkit};

/// Makes one object of a `gpu.binary`.
pub fn serialize(
    sources: &mut Sources,
    module: Module,
    target: &GpuTarget,
    wanted: &BinaryOptions,
) -> Result<Compiled> {
    match target {
        GpuTarget::Nvvm(target) => for_nvidia(sources, module, target, wanted),
        GpuTarget::Rocdl(target) => for_amd(sources, module, target, wanted),
    }
}

fn for_amd(sources: &mut Sources, module: Module, target: &RocdlTarget, wanted: &BinaryOptions) -> Result<Compiled> {
    let root = wanted.toolkit.as_deref().map(Path::new);
    let own = root.iter().flat_map(|root| ["ocml.bc", "ockl.bc"].map(|name| root.join("amdgcn/bitcode").join(name)));
    let paths = target.link.iter().chain(&wanted.link).map(PathBuf::from).chain(own);
    let libraries = paths.map(|path| read::open(sources, &path)).collect::<Result<Vec<_>>>()?;
    let emit = match wanted.format {
        ObjectFormat::Bitcode => Emit::Bitcode,
        ObjectFormat::Ptx => Emit::Assembly,
        ObjectFormat::Cubin | ObjectFormat::Fatbin => Emit::Hsaco,
    };
    // `+xnack` among the features is `:xnack+` in a target id.
    let features = target.features.split(',').filter_map(|feature| feature.trim().split_at_checked(1));
    let features = features.filter(|(_, name)| matches!(*name, "xnack" | "sramecc"));
    let id = features.fold(target.chip.clone(), |id, (sign, name)| format!("{id}:{name}{sign}"));
    let amd = AmdOptions { target: Some(id.parse()?), ..AmdOptions::default() };
    compile_module(sources, module, &libraries, &Options { amd, level: target.level, emit, ..Options::default() })
}

fn for_nvidia(sources: &mut Sources, module: Module, target: &NvvmTarget, wanted: &BinaryOptions) -> Result<Compiled> {
    let (arch, version) = chip_and_version(target)?;
    let root = wanted.toolkit.as_deref().map(Path::new);
    let libdevice = root.map(|root| root.join("nvvm/libdevice/libdevice.10.bc"));
    let paths = target.link.iter().chain(&wanted.link).map(Path::new).chain(libdevice.as_deref());
    let libraries = paths.map(|path| read::open(sources, path)).collect::<Result<Vec<_>>>()?;
    let emit = if wanted.format == ObjectFormat::Bitcode { Emit::Bitcode } else { Emit::Ptx };
    let options = Options { arch: Some(arch), version, level: target.level, emit, ..Options::default() };
    let mut compiled = compile_module(sources, module, &libraries, &options)?;
    if let ObjectFormat::Cubin | ObjectFormat::Fatbin = wanted.format {
        let program = root.map_or_else(toolkit::ptxas, |root| Ok(root.join("bin/ptxas")))?;
        let options = [&[format!("-O{}", target.level)], &target.ptxas_options[..], &wanted.ptxas_options].concat();
        let cubin = ptxas::assemble(&program, &compiled.bytes, arch, &options, None)?;
        compiled.bytes = match wanted.format {
            ObjectFormat::Fatbin => {
                let target = ptxas::target_of(&compiled.bytes, arch);
                warpsmith_fatbin::write(&[Image::Cubin(cubin.bytes, target), Image::Ptx(compiled.bytes, target)])
            }
            _ => cubin.bytes,
        };
        compiled.warnings = cubin.log;
    }
    Ok(compiled)
}
