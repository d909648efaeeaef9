//! The code in MLIR's `gpu.binary`.

use warpsmith_base::{Diagnostic, Result, SourceId, Sources};
use warpsmith_compiler::{Format, read_mlir};
use warpsmith_mlir::{self as mlir, Binary, ObjectFormat};
use warpsmith_runtime::is_code_object;

/// If the input is MLIR whose only device code is one binary, adds the code of that.
pub fn add_only_binary(sources: &mut Sources, input: SourceId) -> Result<Option<SourceId>> {
    if Format::of(sources.get(input)) != Format::Mlir {
        return Ok(None);
    }
    let document = read_mlir(sources.get(input))?;
    match &mlir::binaries(&document)?[..] {
        [only] if mlir::device_modules(&document).is_empty() => add_code(sources, only).map(Some),
        _ => Ok(None),
    }
}

/// Adds the PTX, the AMD code or the bitcode of a binary, as a source of its own.
pub fn add_code(sources: &mut Sources, binary: &Binary) -> Result<SourceId> {
    let code = match binary.selected.format {
        _ if is_code_object(binary.selected.bytes) => Some(binary.selected.bytes.into()),
        ObjectFormat::Ptx | ObjectFormat::Bitcode => Some(binary.selected.bytes.into()),
        ObjectFormat::Fatbin => warpsmith_fatbin::ptx_in(binary.selected.bytes, u8::MAX)
            .ok()
            .map(|padded| padded.split(|&byte| byte == 0).next().unwrap_or_default().to_vec()),
        ObjectFormat::Cubin => None,
    };
    let code = code.ok_or_else(|| {
        Diagnostic::at(binary.span, "this binary has no PTX that can be run")
            .with_help("make it with --gpu-module-to-binary=format=isa")
    })?;
    Ok(sources.add(format!("@{}", binary.name), code)?.id)
}
