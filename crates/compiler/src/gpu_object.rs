//! The objects of MLIR's `gpu.binary`.

use std::path::Path;

use warpsmith_base::{Result, Sources};
use warpsmith_fatbin::Image;
use warpsmith_ir::Module;
use warpsmith_mlir::{BinaryOptions, NvvmTarget, ObjectFormat};

use crate::mlir::chip_and_version;
use crate::{Compiled, Emit, Options, compile_module, ptxas, read, toolkit};

/// Makes one object of a `gpu.binary`.
pub fn serialize(
    sources: &mut Sources,
    module: Module,
    target: &NvvmTarget,
    wanted: &BinaryOptions,
) -> Result<Compiled> {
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
        let cubin = ptxas::assemble(&program, &compiled.bytes, arch, &options)?;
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
