//! The passes of `mlir-opt` that lead from a kernel to a binary.
//!
//! ```
//! use warpsmith::Input;
//! use warpsmith::mlir::{Pass, Pipeline};
//!
//! let kernels = Input::new("k.mlir", "gpu.module @m { gpu.func @k() kernel { gpu.return } }");
//! let pipeline = Pipeline::new().pass(Pass::AttachTarget, "chip=sm_90").pass(Pass::ModulesToBinaries, "format=isa");
//! let text = pipeline.run(kernels)?;
//! assert!(text.contains("gpu.binary @m") && text.contains(".target sm_90"));
//! # Ok::<(), warpsmith::Error>(())
//! ```

use std::sync::Arc;

use warpsmith_base::Sources;
use warpsmith_mlir::{self as mlir, BinaryOptions, Document, Syntax};

use crate::error::{Error, Result};
use crate::failure::{Failure, with_sources};
use crate::input::Input;
use crate::notice::{Callback, Listener, Notice};

/// One of `mlir-opt`'s passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pass {
    /// `convert-nvvm-to-llvm`: turns `nvvm.inline_ptx` into `llvm.inline_asm`.
    ConvertInlinePtx,
    /// `gpu-kernel-outlining`: moves the body of each `gpu.launch` to a `gpu.module` of its own.
    OutlineKernels,
    /// `nvvm-attach-target`: adds a target to each `gpu.module`.
    AttachTarget,
    /// `gpu-module-to-binary`: compiles each `gpu.module` to a `gpu.binary`. It reads the libraries that the options and
    /// the targets name, and starts ptxas for a cubin or a fatbin.
    ModulesToBinaries,
    /// `rocdl-attach-target`: adds an AMD target to each `gpu.module`.
    AttachAmdTarget,
}

/// Passes in order, from MLIR text to MLIR text. Ops of any dialect may be in generic syntax, and are kept as they are.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Pipeline {
    passes: Vec<(Pass, String)>,
    splits_input: bool,
    prints_generic: bool,
    listener: Listener,
}

impl Pipeline {
    /// A pipeline that only reads and prints.
    pub fn new() -> Pipeline {
        Pipeline::default()
    }

    /// Adds a pass. Its options are as `mlir-opt` takes them, such as `chip=sm_80 O=3`, and may be empty.
    pub fn pass(mut self, pass: Pass, options: &str) -> Pipeline {
        self.passes.push((pass, options.into()));
        self
    }

    /// Whether the parts between lines of `// -----` are files of their own.
    pub fn split_input(mut self, splits: bool) -> Pipeline {
        self.splits_input = splits;
        self
    }

    /// Whether every op is printed in generic syntax.
    pub fn print_generic(mut self, is_generic: bool) -> Pipeline {
        self.prints_generic = is_generic;
        self
    }

    /// Takes each [`Notice`]. An error from it ends the run. Without this they are dropped.
    pub fn on_notice(mut self, listener: impl Fn(Notice<'_>) -> Result<()> + Send + Sync + 'static) -> Pipeline {
        self.listener = Callback::new(Arc::new(listener));
        self
    }

    /// Gives the text after the last pass.
    pub fn run(&self, input: Input) -> Result<String> {
        with_sources(|sources| {
            let id = input.add_to(sources)?;
            let source = sources.get(id);
            let documents = if self.splits_input { mlir::read_split(source)? } else { vec![mlir::read(source)?] };
            let syntax = if self.prints_generic { Syntax::Generic } else { Syntax::Custom };
            let mut texts = Vec::new();
            for mut document in documents {
                for (pass, options) in &self.passes {
                    self.run_pass(*pass, options, sources, &mut document)?;
                }
                texts.push(mlir::print(&document, syntax));
            }
            Ok(texts.join("\n// -----\n"))
        })
    }

    fn run_pass(
        &self,
        pass: Pass,
        options: &str,
        sources: &mut Sources,
        document: &mut Document,
    ) -> Result<(), Failure> {
        match pass {
            Pass::ConvertInlinePtx | Pass::OutlineKernels if !options.is_empty() => {
                Err(Error::argument(format!("{pass:?} takes no options")).into())
            }
            Pass::ConvertInlinePtx => Ok(mlir::convert_inline_ptx(document)?),
            Pass::OutlineKernels => Ok(mlir::outline_kernels(document)?),
            Pass::AttachTarget => Ok(mlir::attach_nvvm_target(document, options)?),
            Pass::AttachAmdTarget => Ok(mlir::attach_rocdl_target(document, options)?),
            Pass::ModulesToBinaries => self.make_binaries(&BinaryOptions::parse(options)?, sources, document),
        }
    }

    fn make_binaries(
        &self,
        options: &BinaryOptions,
        sources: &mut Sources,
        document: &mut Document,
    ) -> Result<(), Failure> {
        let mut warnings = String::new();
        let ending = mlir::modules_to_binaries(document, options, |module, target| {
            let compiled = warpsmith_compiler::serialize(sources, module, target, options)?;
            warnings += &compiled.warnings;
            Ok(compiled.bytes)
        });
        self.listener.tell_of_files(sources)?;
        self.listener.tell(Notice::Warning(&warnings))?;
        Ok(ending?)
    }
}
