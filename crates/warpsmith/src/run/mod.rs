//! What needs both a compiler and a device: loading any input, running MLIR programs, and checking.

mod binary;
mod check;
mod program;
mod verdict;

use std::sync::Arc;

pub use check::Check;
pub use program::Program;
pub use verdict::{Agreement, Culprit, Difference, Finding, Tolerance, Verdict};
use warpsmith_base::{SourceId, Sources};
use warpsmith_compiler::{Format, is_for_amd};

use crate::amd;
use crate::compiler::{Compiler, Emit};
use crate::device::{Device, Module, add_code_object, linked_code};
use crate::error::Result;
use crate::failure::Failure;
use crate::input::Input;

impl Compiler {
    /// Loads an input on a device, and first compiles it unless it is PTX, AMD code, or MLIR that holds only a `gpu.binary`.
    ///
    /// With no [`arch`](Compiler::arch), it is compiled for the device's GPU, unless it is for an AMD one.
    ///
    /// ```
    /// use warpsmith::{Compiler, Device, Input};
    ///
    /// let input = Input::new("idle.ll", "define ptx_kernel void @idle(i32 %n) { ret void }");
    /// let module = Compiler::new().load(&Device::cpu(), input)?;
    /// assert_eq!(module.kernel(None)?.parameters[0].size, 4);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn load(&self, device: &Device, input: Input) -> Result<Module> {
        if let Some(code) = self.linked_code(&input)? {
            return device.load(input.name(), code);
        }
        let compiler = self.for_device(device);
        let mut sources = Sources::default();
        let add_code = || -> Result<_, Failure> {
            let input = compiler.add_parsed(&mut sources, input)?;
            match binary::add_only_binary(&mut sources, input)? {
                Some(code) => compiler.add_loadable(&mut sources, code),
                None => compiler.add_compiled(&mut sources, input),
            }
        };
        match add_code() {
            Ok(code) => device.load_source(Arc::new(sources), code),
            Err(failure) => Err(failure.quoting(Arc::new(sources))),
        }
    }

    /// If the input is AMD code. The settings choose among a bundle's objects, and say what assembly is for.
    fn linked_code(&self, input: &Input) -> Result<Option<Vec<u8>>> {
        linked_code(input, self.options.amd.target.map(amd::Target), self.options.amd.wave64)
    }

    /// What a device loads of one of a job's sources: PTX, or a code object.
    fn add_loadable(&self, sources: &mut Sources, input: SourceId) -> Result<SourceId, Failure> {
        let source = sources.get(input);
        let code = Input::new(source.name, source.bytes);
        add_code_object(sources, &code)?.map_or_else(|| self.add_compiled(sources, input), Ok)
    }

    /// The same, for a source that is no AMD code.
    fn add_compiled(&self, sources: &mut Sources, input: SourceId) -> Result<SourceId, Failure> {
        let source = sources.get(input);
        if Format::of(source) == Format::Ptx || !self.options.chooses_amd(|| is_for_amd(source.bytes)) {
            return self.add_ptx(sources, input);
        }
        let compiled = Input::new(source.name.to_owned(), self.compile_parsed(sources, vec![input], Emit::Hsaco)?);
        Ok(add_code_object(sources, &compiled)?.unwrap_or(input))
    }

    fn for_device(&self, device: &Device) -> Compiler {
        // Reports of faults name lines.
        let mut compiler = self.clone().source_lines(true);
        compiler.options.arch_is_from_device = self.options.arch.is_none();
        compiler.options.arch =
            self.options.arch.or(device.arch().map(|arch| arch.0).filter(|_| self.options.amd.target.is_none()));
        compiler
    }
}
