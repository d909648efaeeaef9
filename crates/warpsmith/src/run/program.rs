//! MLIR programs, whose host code launches their kernels.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use warpsmith_base::{SourceId, Sources};
use warpsmith_compiler::{Emit, Format, Options, read_mlir};
use warpsmith_host::Gpu;
use warpsmith_mlir::{self as mlir, Document, HostProgram};
use warpsmith_runtime::{self as runtime, Watch};

use super::binary;
use crate::compiler::Compiler;
use crate::device::{Device, Observer, Relay};
use crate::error::Result;
use crate::failure::{Failure, with_sources};
use crate::input::{Input, Language};

/// An MLIR program, whose `@main` allocates memory, launches kernels and prints.
///
/// ```
/// use warpsmith::{Compiler, Device, Input, Program};
///
/// let text = "func.func @main() {
///   %one = arith.constant 1 : index
///   gpu.launch blocks(%x, %y, %z) in (%a = %one, %b = %one, %c = %one)
///              threads(%i, %j, %k) in (%d = %one, %e = %one, %f = %one) { gpu.terminator }
///   return
/// }";
/// let program = Program::find(&Input::new("idle.mlir", text))?.expect("it has a `@main`");
/// program.sanitize(true).run(&Compiler::new(), &Device::cpu())?;
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[must_use]
pub struct Program<'a> {
    sources: Sources,
    input: SourceId,
    timeout: Option<Duration>,
    watch: Watch,
    observer: Option<&'a dyn Observer>,
}

impl<'a> Program<'a> {
    /// The program in an input, or `None` unless that is MLIR with a `@main` for the host.
    pub fn find(input: &Input) -> Result<Option<Program<'a>>> {
        if matches!(input.language, Language::Source(..)) || Format::of_bytes(input.contents()) != Format::Mlir {
            return Ok(None);
        }
        with_sources(|sources| {
            let input = input.clone().add_to(sources)?;
            let document = read_mlir(sources.get(input))?;
            let is_main = |op: &mlir::Op| op.symbol_name() == Some("main") && !op.is_kernel();
            let has_main = document.root.body().iter().any(is_main);
            let sources = std::mem::take(sources);
            Ok(has_main.then_some(Program { sources, input, timeout: None, watch: Watch::Nothing, observer: None }))
        })
    }

    /// As [`Launch::timeout`](crate::Launch::timeout), for each launch.
    pub fn timeout(mut self, timeout: Duration) -> Program<'a> {
        self.timeout = Some(timeout);
        self
    }

    /// As [`Launch::sanitize`](crate::Launch::sanitize), for each launch.
    pub fn sanitize(mut self, sanitizes: bool) -> Program<'a> {
        self.watch = if sanitizes { Watch::Sanitize } else { Watch::Nothing };
        self
    }

    /// Takes what the host and the kernels print. Without this the text is dropped.
    pub fn observer(mut self, observer: &'a dyn Observer) -> Program<'a> {
        self.observer = Some(observer);
        self
    }

    /// Compiles the kernels that it launches, and runs `@main` to its end. It has the device to itself meanwhile.
    pub fn run(&self, compiler: &Compiler, device: &Device) -> Result<()> {
        device.admit(self.watch)?;
        let mut sources = self.sources.clone();
        let ending = self.compile_and_run(&compiler.for_device(device), device, &mut sources);
        ending.map_err(|failure| failure.quoting(Arc::new(sources)))
    }

    fn compile_and_run(&self, compiler: &Compiler, device: &Device, sources: &mut Sources) -> Result<(), Failure> {
        let document = read_mlir(sources.get(self.input))?;
        let host = mlir::lower_host(&document)?;
        let launched = add_launched_code(compiler, &document, &host, sources)?;
        let mut device = device.lock();
        let mut modules = HashMap::new();
        let load = |(name, ptx)| device.load(sources.get(ptx)).map(|module| drop(modules.insert(name, module)));
        let loaded = launched.into_iter().try_for_each(load);
        let ending = loaded.map_err(Failure::from).and_then(|()| self.run_main(&host, device.as_mut(), &modules));
        // Unloading fails only on a GPU that has faulted, whose modules are lost anyway.
        modules.into_values().for_each(|module| _ = device.unload(module));
        ending
    }

    fn run_main(
        &self,
        host: &HostProgram,
        device: &mut dyn runtime::Device,
        modules: &HashMap<String, runtime::Module>,
    ) -> Result<(), Failure> {
        let relay = Relay::to(self.observer);
        let ending = warpsmith_host::run_main(
            host,
            Gpu { device, modules, observer: &relay, timeout: self.timeout, watch: self.watch },
        );
        // The host's diagnostic also says where the kernel was launched.
        ending.map_err(|diagnostic| match relay.fault.into_inner() {
            Some(fault) => runtime::Error { diagnostic, ..fault }.into(),
            None => diagnostic.into(),
        })
    }
}

/// The code of each `gpu.module` and `gpu.binary` that the host launches a kernel of, with its name.
fn add_launched_code(
    compiler: &Compiler,
    document: &Document,
    host: &HostProgram,
    sources: &mut Sources,
) -> Result<Vec<(String, SourceId)>, Failure> {
    let is_launched = |name: &str| host.launches.iter().any(|site| site.module == name);
    let mut launched = Vec::new();
    for op in mlir::device_modules(document) {
        if let Some(name) = op.symbol_name().filter(|name| is_launched(name)) {
            let is_for_amd = compiler.options.chooses_amd(|| warpsmith_compiler::module_is_for_amd(op));
            let module =
                warpsmith_compiler::lower_gpu_module(document, op, is_for_amd.then_some(compiler.options.amd))?;
            let options =
                Options { emit: if is_for_amd { Emit::Hsaco } else { Emit::Ptx }, ..compiler.options.clone() };
            let libraries = compiler.add_libraries(sources)?;
            let compiled = warpsmith_compiler::compile_module(sources, module, &libraries, &options);
            let code = compiler.output_of(compiled, sources)?;
            let code = sources.add(format!("@{name}{}", if is_for_amd { "" } else { " (as PTX)" }), code)?.id;
            launched.push((name.to_owned(), compiler.add_loadable(sources, code)?));
        }
    }
    for binary in mlir::binaries(document)?.iter().filter(|binary| is_launched(binary.name)) {
        let code = binary::add_code(sources, binary)?;
        launched.push((binary.name.to_owned(), compiler.add_loadable(sources, code)?));
    }
    Ok(launched)
}

impl fmt::Debug for Program<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("name", &self.sources.get(self.input).name).finish_non_exhaustive()
    }
}
