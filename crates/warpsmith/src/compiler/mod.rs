//! From LLVM IR, MLIR or source to PTX, a cubin or an AMD code object.

mod debugging;
mod embed;
mod source;

use std::fmt;
use std::num::NonZero;
use std::sync::Arc;

pub use debugging::Debugging;
pub use embed::Embedding;
use warpsmith_base::{Diagnostic, SourceId, Sources};
use warpsmith_compiler::{Clang, Compiled, Format, Inputs, Options};

use crate::amd;
use crate::error::Result;
use crate::failure::{Failure, with_sources};
use crate::input::{Input, Language, SourceLanguage};
use crate::notice::{Callback, Listener, Notice};
use crate::target::{Arch, PtxVersion};

/// Compiles LLVM IR (text or bitcode, from LLVM 7 on), MLIR with a `gpu.module`, or source in CUDA, HIP or OpenCL C, to PTX, a
/// cubin or an AMD code object.
///
/// It holds only settings, so one serves any number of compilations, on any threads. The same inputs and settings always
/// give the same text.
///
/// ```
/// use warpsmith::{Compiler, ErrorKind};
///
/// let compiler = Compiler::new().arch("sm_90".parse()?);
/// let ptx = compiler.compile("good.ll", "define ptx_kernel void @nothing() { ret void }")?;
/// assert!(ptx.contains(".target sm_90") && ptx.contains(".entry nothing"));
///
/// let error = compiler.compile("bad.ll", "define void @f() {\n  retrun void\n}").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidInput);
/// assert_eq!(error.to_string(), "bad.ll:2:3: unknown instruction `retrun`");
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Compiler {
    pub(crate) options: Options,
    libraries: Vec<(String, Arc<[u8]>)>,
    clang: Clang,
    pub(crate) keeps_source_lines: bool,
    pub(crate) listener: Listener,
}

/// What a compilation gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Emit {
    /// PTX text.
    #[default]
    Ptx,
    /// Machine code for one GPU. NVIDIA's ptxas makes it from our PTX, and is looked for as libdevice is.
    Cubin,
    /// The optimised module, as text that LLVM 22 reads.
    LlvmIr,
    /// A code object that AMD's runtimes load.
    Hsaco,
    /// A relocatable AMD object, for a linker.
    AmdObject,
    /// AMD assembly, as [`disassemble`](crate::amd::disassemble()) prints it.
    AmdAssembly,
}

/// How hard the compiler optimises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Only what PTX demands.
    O0,
    /// As `-O1` on the command line.
    O1,
    /// As `-O2` on the command line.
    O2,
    /// Everything.
    #[default]
    O3,
}

impl Compiler {
    /// A compiler with the default of every setting.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// The GPU to compile for. By default it is the module's own `target-cpu`, or else `sm_75`.
    pub fn arch(mut self, arch: Arch) -> Compiler {
        self.options.arch = Some(arch.0);
        self.options.amd.target = None;
        self
    }

    /// The AMD GPU to compile for, in place of an NVIDIA one. By default it is the module's own `target-cpu`.
    ///
    /// ```
    /// use warpsmith::{Compiler, Emit, Input};
    ///
    /// let input = Input::new("nothing.ll", "define amdgpu_kernel void @nothing() { ret void }");
    /// let code_object = Compiler::new().amd_target("gfx942".parse()?).compile_to(Emit::Hsaco, [input])?;
    /// assert!(warpsmith::amd::disassemble(&code_object)?.contains("s_endpgm"));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn amd_target(mut self, target: amd::Target) -> Compiler {
        self.options.amd.target = Some(target.0);
        self.options.arch = None;
        self
    }

    /// Whether a wave has 64 lanes on an AMD GPU that also has waves of 32. The module may ask for that too.
    pub fn wave64(mut self, has_64_lanes: bool) -> Compiler {
        self.options.amd.wave64 = has_64_lanes;
        self
    }

    /// Whether AMD code that is compiled from source has a line table. That of LLVM IR has one if the IR does.
    pub fn source_lines(mut self, keeps: bool) -> Compiler {
        self.keeps_source_lines = keeps;
        self
    }

    /// What a GPU's runtime loads: [`Emit::Hsaco`] if the settings or else the input name an AMD GPU, and otherwise
    /// [`Emit::Ptx`].
    pub fn loadable_form(&self, input: &Input) -> Emit {
        let is_for_amd = match input.language {
            Language::Source(SourceLanguage::Cuda, _) => self.options.amd.target.is_some(),
            Language::Source(..) => true,
            Language::KnownFromContents => {
                self.options.chooses_amd(|| warpsmith_compiler::is_for_amd(input.contents()))
            }
        };
        if is_for_amd { Emit::Hsaco } else { Emit::Ptx }
    }

    /// The version of PTX to write. By default it is the lowest that serves, which the most drivers take.
    pub fn ptx_version(mut self, version: PtxVersion) -> Compiler {
        self.options.version = Some(version.0);
        self
    }

    /// How hard to optimise. The default is [`OptLevel::O3`].
    pub fn opt_level(mut self, level: OptLevel) -> Compiler {
        self.options.level = level as u8;
        self
    }

    /// Whether subnormal `f32` values are flushed to zero. By default each function says so for itself.
    pub fn flush_subnormals(mut self, flushes: bool) -> Compiler {
        self.options.flush_subnormals = flushes;
        self
    }

    /// Whether any multiplication and addition may be fused, or none. By default each one's `contract` flag decides.
    pub fn fp_contract(mut self, may_fuse: bool) -> Compiler {
        self.options.arithmetic.contract = Some(may_fuse);
        self
    }

    /// Whether the PTX is for [sanitized](crate::Launch::sanitize) launches, which can then also find uninitialised local
    /// variables and overruns between local arrays. It still runs anywhere, but more slowly.
    pub fn sanitize(mut self, sanitizes: bool) -> Compiler {
        self.options.sanitize = sanitizes;
        self
    }

    /// The most threads that one compilation uses. By default a large module uses every core, and a small one starts none.
    pub fn threads(mut self, threads: NonZero<usize>) -> Compiler {
        self.options.jobs = Some(threads);
        self
    }

    /// Adds a library of LLVM IR, from which only what is called is taken. An earlier library goes before a later one.
    ///
    /// If a module calls a `__nv_*` function that no library has, NVIDIA's libdevice is looked for under `CUDA_PATH` and
    /// in the usual places. So are ROCm's device libraries, under `ROCM_PATH`.
    pub fn library(mut self, name: &str, contents: impl AsRef<[u8]>) -> Compiler {
        self.libraries.push((name.into(), contents.as_ref().into()));
        self
    }

    /// Takes each [`Notice`], on the thread that asked for the compilation. An error from it ends the compilation. Without
    /// this they are dropped.
    pub fn on_notice(mut self, listener: impl Fn(Notice<'_>) -> Result<()> + Send + Sync + 'static) -> Compiler {
        self.listener = Callback::new(Arc::new(listener));
        self
    }

    /// Compiles one module of LLVM IR or MLIR to PTX. Its format is known from its contents.
    pub fn compile(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<String> {
        self.compile_together(&[(name, contents.as_ref())])
    }

    /// Links modules, each given by its name and its contents, and compiles them as one.
    pub fn compile_together(&self, modules: &[(&str, &[u8])]) -> Result<String> {
        let ptx = self.compile_to(Emit::Ptx, modules.iter().map(|&(name, contents)| Input::new(name, contents)))?;
        Ok(String::from_utf8_lossy(&ptx).into_owned())
    }

    /// Links inputs of any language, and compiles them as one.
    ///
    /// ```
    /// use warpsmith::{Compiler, Emit, Input};
    ///
    /// let input = Input::new("two.ll", "define i32 @two() { %sum = add i32 1, 1 ret i32 %sum }");
    /// let optimised = Compiler::new().compile_to(Emit::LlvmIr, [input])?;
    /// assert!(String::from_utf8_lossy(&optimised).contains("ret i32 2"));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn compile_to(&self, emit: Emit, inputs: impl IntoIterator<Item = Input>) -> Result<Vec<u8>> {
        with_sources(|sources| {
            let modules = inputs.into_iter().map(|input| self.add_parsed(sources, input)).collect::<Result<_, _>>()?;
            self.compile_parsed(sources, modules, emit)
        })
    }

    /// The input itself if it is PTX, and else the PTX that it compiles to.
    pub fn ptx_of(&self, input: Input) -> Result<Input> {
        if matches!(input.language, Language::KnownFromContents) && Format::of_bytes(input.contents()) == Format::Ptx {
            return Ok(input);
        }
        Ok(Input::new(name_as_ptx(input.name()), self.compile_to(Emit::Ptx, [input])?))
    }

    /// As `ptx_of`, for one of a job's sources.
    pub(crate) fn add_ptx(&self, sources: &mut Sources, input: SourceId) -> Result<SourceId, Failure> {
        if Format::of(sources.get(input)) == Format::Ptx {
            return Ok(input);
        }
        let ptx = self.compile_parsed(sources, vec![input], Emit::Ptx)?;
        Ok(sources.add(name_as_ptx(sources.get(input).name), ptx)?.id)
    }

    pub(crate) fn compile_parsed(
        &self,
        sources: &mut Sources,
        modules: Vec<SourceId>,
        emit: Emit,
    ) -> Result<Vec<u8>, Failure> {
        let emit = match emit {
            Emit::Ptx => warpsmith_compiler::Emit::Ptx,
            Emit::Cubin => warpsmith_compiler::Emit::Cubin,
            Emit::LlvmIr => warpsmith_compiler::Emit::Llvm,
            Emit::Hsaco => warpsmith_compiler::Emit::Hsaco,
            Emit::AmdObject => warpsmith_compiler::Emit::Object,
            Emit::AmdAssembly => warpsmith_compiler::Emit::Assembly,
        };
        // Source always gets a line table, for reports of faults, and those need no more than the line.
        let is_from_source = sources.translations.iter().any(|(translation, _)| modules.contains(translation));
        let mut options = Options { emit, describes_inlining: !is_from_source, ..self.options.clone() };
        options.amd.omits_lines = is_from_source && !self.keeps_source_lines;
        let inputs = Inputs { modules, libraries: self.add_libraries(sources)? };
        let compiled = warpsmith_compiler::compile(sources, &inputs, &options);
        self.output_of(compiled, sources)
    }

    pub(crate) fn add_libraries(&self, sources: &mut Sources) -> Result<Vec<SourceId>, Diagnostic> {
        self.libraries.iter().map(|(name, contents)| Ok(sources.add(name, &contents[..])?.id)).collect()
    }

    /// Tells the listener all else that a compilation has to say.
    pub(crate) fn output_of(
        &self,
        compiled: Result<Compiled, Diagnostic>,
        sources: &mut Sources,
    ) -> Result<Vec<u8>, Failure> {
        self.listener.tell_of_files(sources)?;
        let Compiled { bytes, listings, warnings, times } = compiled?;
        let times: String =
            times.iter().map(|(step, time)| format!("{:10.3} ms  {step}\n", time.as_secs_f64() * 1e3)).collect();
        for notice in [Notice::Listing(&listings), Notice::Warning(&warnings), Notice::Listing(&times)] {
            self.listener.tell(notice)?;
        }
        Ok(bytes)
    }
}

pub(crate) fn name_as_ptx(name: &str) -> String {
    format!("{name} (as PTX)")
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").field("arch", &self.options.arch.map(Arch)).finish_non_exhaustive()
    }
}
