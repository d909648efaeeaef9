//! A few instructions that one warp runs on behalf of the IR interpreter, on the interpreter's memory.

use std::num::NonZero;

use warpsmith_base::Source;
use warpsmith_device::{Error, Launch, Memory};
use warpsmith_ptx::Gpu;

use crate::jit::{Jit, LaunchJit};
use crate::launch::LaunchState;
use crate::module::Module;
use crate::outside::Outside;
use crate::row::LANES;
use crate::schedule;

/// PTX with one kernel that has no parameters, and no variables.
pub struct Fragment {
    module: Module,
    memory: Memory,
}

impl Fragment {
    /// It has the arithmetic of `gpu`, but may use the instructions of any.
    pub fn new(gpu: &'static Gpu, ptx: Source<'_>) -> Result<Fragment, Error> {
        let mut memory = Memory::default();
        let syntax = warpsmith_ptx::parse(ptx).map_err(Error::code)?;
        Ok(Fragment { module: Module::load_unchecked(gpu, syntax, &mut memory)?, memory })
    }

    /// Runs the kernel as a grid of one warp.
    pub fn run(&self, outside: &dyn Outside) -> Result<(), Error> {
        let launch = Launch { block: [LANES as u32, 1, 1], ..Launch::default() };
        let name = self.module.kernels().next().map_or("", |kernel| &kernel.name);
        let (kernel, (program, cache)) = self.module.decoded(name, &launch)?;
        let jit = LaunchJit::new(cache, Jit::Never, &launch);
        let mut state = LaunchState::new(self.module.image(), kernel, program, jit, &launch, &self.memory)?;
        state.outside = Some(outside);
        schedule::run(&state, NonZero::new(1), &())
    }
}
