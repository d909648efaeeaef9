//! An MLIR file whose host code is to run, or whose kernel is in a `gpu.binary`.

use std::collections::HashMap;

use warpsmith_base::{Diagnostic, Result, SourceId, Sources};
use warpsmith_compiler::{Format, read_mlir};
use warpsmith_host::Gpu;
use warpsmith_mlir::{self as mlir, Binary, Document, ObjectFormat};
use warpsmith_runtime::{Device, Observer};

use super::invocation::Invocation;

/// What there is to run in a file.
pub enum Runnable {
    Program(Box<Document>),
    /// PTX, or what compiles to it.
    Kernels(SourceId),
}

impl Invocation {
    /// `--kernel`, or any argument, asks for one kernel of a program in place of its `@main`.
    pub fn runnable(&self, sources: &mut Sources, id: SourceId) -> Result<Runnable> {
        if Format::of(sources.get(id)) != Format::Mlir {
            return Ok(Runnable::Kernels(id));
        }
        let document = read_mlir(sources.get(id))?;
        let has_main = document.root.body().iter().any(|op| op.symbol_name() == Some("main") && !op.has("nvvm.kernel"));
        if has_main && self.kernel.is_none() && self.arguments.is_empty() {
            return Ok(Runnable::Program(Box::new(document)));
        }
        match &mlir::binaries(&document)?[..] {
            [only] if mlir::device_modules(&document).is_empty() => add_ptx(sources, only).map(Runnable::Kernels),
            _ => Ok(Runnable::Kernels(id)),
        }
    }

    pub fn run_program(
        &self,
        sources: &mut Sources,
        document: &Document,
        device: &mut dyn Device,
        observer: &dyn Observer,
    ) -> Result<()> {
        if self.save.is_some() || self.block.is_some() || self.grid != [1; 3] || self.shared != 0 {
            let fault = Diagnostic::new(
                "--grid, --block, --shared and --save are for one kernel, and `@main` makes its own launches",
            );
            return Err(fault.with_help("choose a kernel with --kernel NAME"));
        }
        let program = mlir::lower_host(document)?;
        let is_launched = |name: &str| program.launches.iter().any(|site| site.module == name);
        let mut modules = HashMap::new();
        for op in mlir::device_modules(document) {
            if let Some(name) = op.symbol_name().filter(|name| is_launched(name)) {
                let ptx =
                    self.settings.ptx_of_module(sources, (document, op), warpsmith_runtime::ptx_target(&*device))?;
                modules.insert(name.to_owned(), device.load(sources.add(format!("@{name} (as PTX)"), ptx)?)?);
            }
        }
        for binary in mlir::binaries(document)?.iter().filter(|binary| is_launched(binary.name)) {
            let id = add_ptx(sources, binary)?;
            modules.insert(
                binary.name.to_owned(),
                device.load(self.settings.ptx_from(
                    sources,
                    id,
                    &self.file,
                    warpsmith_runtime::ptx_target(&*device),
                )?)?,
            );
        }
        warpsmith_host::run_main(&program, Gpu::new(device, &modules, observer, self.timeout).watching(self.watch()))
    }
}

/// The PTX or the bitcode of a binary, as a source of its own.
fn add_ptx(sources: &mut Sources, binary: &Binary) -> Result<SourceId> {
    let code = match binary.selected.format {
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
