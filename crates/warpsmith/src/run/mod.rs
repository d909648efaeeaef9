//! What needs both a compiler and a device: loading any input, running MLIR programs, and checking.

mod binary;
mod check;
mod program;
mod verdict;

use std::sync::Arc;

pub use check::Check;
pub use program::Program;
pub use verdict::{Agreement, Culprit, Difference, Finding, Tolerance, Verdict};
use warpsmith_base::Sources;

use crate::amd;
use crate::compiler::{Compiler, Emit};
use crate::device::{Device, Module, add_code_object};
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
        if !amd::is_container(input.contents()) && self.loadable_form(&input) == Emit::Hsaco {
            let name = input.name().to_owned();
            return self.load(device, Input::new(name, self.compile_to(Emit::Hsaco, [input])?));
        }
        let compiler = self.for_device(device);
        let mut sources = Sources::default();
        let add_ptx = || -> Result<_, Failure> {
            if let Some(code) = add_code_object(&mut sources, &input)? {
                return Ok(code);
            }
            let input = compiler.add_parsed(&mut sources, input)?;
            let code = binary::add_only_binary(&mut sources, input)?.unwrap_or(input);
            compiler.add_ptx(&mut sources, code)
        };
        match add_ptx() {
            Ok(ptx) => device.load_source(Arc::new(sources), ptx),
            Err(failure) => Err(failure.quoting(Arc::new(sources))),
        }
    }

    fn for_device(&self, device: &Device) -> Compiler {
        let mut compiler = self.clone();
        compiler.options.arch_is_from_device = self.options.arch.is_none();
        compiler.options.arch =
            self.options.arch.or(device.arch().map(|arch| arch.0).filter(|_| self.options.amd.target.is_none()));
        compiler
    }
}
