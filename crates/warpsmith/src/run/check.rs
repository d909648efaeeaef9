//! Comparing a kernel's IR with its PTX or AMD code.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use warpsmith_base::{Diagnostic, SourceId, Sources};
use warpsmith_check::{Case, Subject};
use warpsmith_compiler::{Format, Inputs, Options, compile_in_stages, names_in_ptx, read_unoptimized};
use warpsmith_runtime as runtime;

use super::verdict::Verdict;
use crate::compiler::{Compiler, Emit, name_as_ptx};
use crate::device::{Device, Launch, Module, add_code_object};
use crate::error::{Error, ErrorKind, Result};
use crate::failure::{Failure, with_sources};
use crate::input::Input;
use crate::ptx::Kernel;

/// Finds out whether a kernel's PTX or AMD code does what its IR says, and who is at fault if it does not.
///
/// The unoptimised IR runs on a reference interpreter and the code on the CPU, and every buffer is compared. If the device
/// is a GPU, its results are compared too. This tests the given arguments, and proves nothing about others.
///
/// ```
/// use warpsmith::{Check, Compiler, Culprit, Device, Input, Launch, Verdict};
///
/// let ir = Input::new("seven.ll", "define ptx_kernel void @seven(ptr %out) { store i32 7, ptr %out ret void }");
/// let compiler = Compiler::new();
/// let device = Device::cpu();
/// let out = device.zeros::<u32>(1)?;
/// let launch = Launch::new([1, 1, 1], [1, 1, 1]).buffer(&out);
///
/// let verdict = Check::new(&compiler, &device, ir.clone())?.launch("seven", &launch)?;
/// assert!(matches!(verdict, Verdict::Agrees(_)));
/// assert_eq!(out.read()?, [7]);
///
/// let lazy = Input::new("lazy.ptx", ".version 7.0 .target sm_80 .address_size 64 .entry seven(.param .u64 out) {}");
/// out.write(&[0])?;
/// let Verdict::Fails(finding) = Check::against(&compiler, &device, ir, lazy)?.launch("seven", &launch)? else { panic!() };
/// assert_eq!(finding.culprit, Culprit::Compiler);
/// assert_eq!(finding.difference.unwrap().expected, "7");
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub struct Check {
    device: Device,
    options: Options,
    sources: Arc<Sources>,
    /// As the optimiser would get it.
    ir: warpsmith_ir::Module,
    code: SourceId,
    is_our_code: bool,
    /// The code on a machine of its own, which lists the kernels.
    listed: Module,
}

impl Check {
    /// Checks the code that `compiler` makes of the input. A fault of the compiler's is traced to a pass.
    pub fn new(compiler: &Compiler, device: &Device, input: Input) -> Result<Check> {
        Check::prepare(&compiler.for_device(device), device, input, None)
    }

    /// Checks PTX or an AMD code object that any compiler has made of the input.
    pub fn against(compiler: &Compiler, device: &Device, input: Input, code: Input) -> Result<Check> {
        Check::prepare(&compiler.for_device(device), device, input, Some(code))
    }

    /// The names of the code's kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.listed.kernels()
    }

    /// The code's kernel of that name or, given none, the only one.
    pub fn kernel(&self, name: Option<&str>) -> Result<Kernel> {
        self.listed.kernel(name)
    }

    /// What the IR calls a kernel of the code: the kernel that compiles to that name, or else the only one.
    pub fn name_in_ir(&self, kernel: &str) -> Result<&str> {
        let names = (self.options.emit == warpsmith_compiler::Emit::Ptx).then(|| names_in_ptx(&self.ir));
        let kernels: Vec<_> =
            self.ir.definitions().filter(|(_, info, _)| info.is_kernel).map(|(symbol, ..)| symbol).collect();
        let is_named = |symbol| match &names {
            Some(names) => *names[symbol] == *kernel,
            None => *self.ir.context.symbols[symbol].name == *kernel,
        };
        let found = kernels.iter().find(|&&symbol| kernels.len() == 1 || is_named(symbol));
        let missing = || Error::new(ErrorKind::NotFound, format!("the IR has no kernel `{kernel}`"));
        found.map(|&symbol| &*self.ir.context.symbols[symbol].name).ok_or_else(missing)
    }

    /// Runs a kernel in each way, from what its buffers hold, and leaves the code's results in them. An error means that the
    /// runs could not be compared.
    ///
    /// Each run has copies of the buffers, so the kernel has to get each of them once, through [`Launch::buffer`]. What it
    /// prints is dropped. A [sanitized](Launch::sanitize) check also fails for undefined behaviour that changes no result.
    pub fn launch(&self, kernel: &str, launch: &Launch<'_>) -> Result<Verdict> {
        let inner = launch.on(&self.device)?;
        self.listed.admit(kernel, inner)?;
        let buffers = launch.distinct_buffers()?;
        let kernel_in_ir = self.name_in_ir(kernel)?;
        // The search for a culprit adds the code of other compilations.
        let mut sources = Sources::clone(&self.sources);
        let mut compare =
            |contents: Vec<Cow<'_, [u8]>>, gpu: Option<&mut dyn runtime::Device>| {
                let described = buffers.iter().zip(&contents).map(|(&(position, buffer), bytes)| {
                    warpsmith_check::Buffer { position, label: buffer.name.clone(), scalar: buffer.scalar.0, bytes }
                });
                let case =
                    Case { kernel: kernel_in_ir, entry: kernel, launch: inner.clone(), buffers: described.collect() };
                self.subject().check(&mut sources, &case, gpu)
            };
        let mut device = self.device.lock();
        // The CPU lends its memory, which saves a copy of every buffer.
        let contents = buffers.iter().map(|(_, buffer)| device.read(buffer.address, buffer.size));
        let contents =
            contents.collect::<Result<Vec<_>, _>>().map_err(|error| Failure::from(error).quoting(Arc::default()))?;
        let report = if self.device.arch().is_none() {
            compare(contents, None)
        } else {
            let copies = contents.into_iter().map(|bytes| Cow::Owned(bytes.into_owned())).collect();
            compare(copies, Some(device.as_mut()))
        };
        drop(device);
        let sources = Arc::new(sources);
        let (verdict, results) = report.map_err(|error| Failure::from(error).quoting(sources.clone()))?;
        buffers.iter().zip(results.iter().flatten()).try_for_each(|((_, buffer), bytes)| buffer.write(bytes))?;
        Ok(Verdict::new(verdict, results.is_some(), &sources))
    }

    fn subject(&self) -> Subject<'_> {
        Subject {
            module: &self.ir,
            code: self.code,
            is_ours: self.is_our_code,
            options: &self.options,
            compile: &compile_in_stages,
        }
    }

    fn prepare(compiler: &Compiler, device: &Device, input: Input, other_code: Option<Input>) -> Result<Check> {
        let is_for_amd = compiler.loadable_form(&input) == Emit::Hsaco;
        if is_for_amd && device.arch().is_some() {
            return Err(Error::argument("code for an AMD GPU can be checked only on the CPU"));
        }
        let emit = if is_for_amd { warpsmith_compiler::Emit::Hsaco } else { warpsmith_compiler::Emit::Ptx };
        let options = Options { emit, ..compiler.options.clone() };
        with_sources(|sources| {
            if add_code_object(sources, &input)?.is_some() {
                return Err(needs_ir(input.name(), "AMD code").into());
            }
            let input = compiler.add_parsed(sources, input)?;
            let name = sources.get(input).name.to_owned();
            if Format::of(sources.get(input)) == Format::Ptx {
                return Err(needs_ir(&name, "PTX").into());
            }
            let inputs = Inputs { modules: vec![input], libraries: compiler.add_libraries(sources)? };
            let ir = read_unoptimized(sources, &inputs, &Options { level: 0, ..options.clone() });
            compiler.listener.tell_of_files(sources)?;
            let ir = ir?;
            let is_our_code = other_code.is_none();
            let code = match other_code {
                Some(code) => match compiler.linked_code(&code)? {
                    Some(linked) => Input::new(code.name(), linked),
                    None => code,
                },
                None if is_for_amd => {
                    let code_object = compiler.compile_parsed(sources, vec![input], Emit::Hsaco)?;
                    Input::new(format!("{name} (as a code object)"), code_object)
                }
                None => Input::new(name_as_ptx(&name), compiler.compile_parsed(sources, vec![input], Emit::Ptx)?),
            };
            let code = match add_code_object(sources, &code)? {
                Some(code_object) if is_for_amd => code_object,
                None if !is_for_amd => code.add_to(sources)?,
                Some(_) => return Err(mismatch(code.name(), "is AMD code, but the IR is for an NVIDIA GPU").into()),
                None => return Err(mismatch(code.name(), "is no AMD code, but the IR is for an AMD GPU").into()),
            };
            let sources = Arc::new(std::mem::take(sources));
            let listed = Device::cpu().load_source(sources.clone(), code)?;
            Ok(Check { device: device.clone(), options, sources, ir, code, is_our_code, listed })
        })
    }
}

fn needs_ir(name: &str, kind: &str) -> Diagnostic {
    Diagnostic::new(format!("{name} is {kind}, and `check` needs IR to compare it with"))
        .with_help(format!("give the IR that it was made from as FILE, and the {kind} with --against"))
}

fn mismatch(name: &str, how: &str) -> Diagnostic {
    Diagnostic::new(format!("{name} {how}")).with_help("give the IR that it was made from, and its GPU with --arch")
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Check").field("kernels", &self.kernels().collect::<Vec<_>>()).finish_non_exhaustive()
    }
}
