//! From LLVM IR or MLIR to PTX.

use std::fmt;
use std::num::NonZero;
use std::sync::Arc;

use warpsmith_compiler::{Inputs, Options};

use crate::error::with_sources;
use crate::{Arch, PtxVersion, Result};

/// Compiles LLVM IR (text or bitcode, from LLVM 7 on) or MLIR with a `gpu.module` to PTX.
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
    options: Options,
    libraries: Vec<(String, Arc<[u8]>)>,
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
        self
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
    /// in the usual places. That is the only file that a compilation ever reads.
    pub fn library(mut self, name: &str, contents: impl AsRef<[u8]>) -> Compiler {
        self.libraries.push((name.into(), contents.as_ref().into()));
        self
    }

    /// Compiles one module, whose format is known from its contents.
    pub fn compile(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<String> {
        self.compile_together(&[(name, contents.as_ref())])
    }

    /// Links modules, each given by its name and its contents, and compiles them as one.
    pub fn compile_together(&self, modules: &[(&str, &[u8])]) -> Result<String> {
        with_sources(|sources| {
            let mut inputs = Inputs::default();
            for &(name, contents) in modules {
                inputs.modules.push(sources.add(name, contents)?.id);
            }
            for (name, contents) in &self.libraries {
                inputs.libraries.push(sources.add(name, &contents[..])?.id);
            }
            let compiled = warpsmith_compiler::compile(sources, &inputs, &self.options)?;
            Ok(String::from_utf8_lossy(&compiled.bytes).into_owned())
        })
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").field("arch", &self.options.arch.map(Arch)).finish_non_exhaustive()
    }
}
