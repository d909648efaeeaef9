//! A few instructions that one warp runs on behalf of the IR interpreter, on the interpreter's memory.

use std::num::NonZero;

use warpsmith_base::Source;
use warpsmith_device::{
    Error, ErrorKind, LOCAL_WINDOW, Launch, Memory, Outcome, Pointer, SHARED_WINDOW, Window, fault,
};
use warpsmith_ptx::Gpu;

use crate::schedule::Job;
use crate::warp::LANES;
use crate::{Module, schedule};

/// Serves every access to an address that the machine does not have. The addresses are generic.
pub trait Outside: Sync {
    fn read(&self, lane: usize, address: u64, bytes: &mut [u8]) -> Result<(), Refused>;
    fn write(&self, lane: usize, address: u64, bytes: &[u8]) -> Result<(), Refused>;
}

/// It ends the run. Whoever refused knows why.
pub struct Refused;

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
        let (kernel, program) = self.module.decoded(name, &launch)?;
        let mut job = Job::new(&self.module, kernel, program, &launch, &self.memory)?;
        job.outside = Some(outside);
        schedule::run(&job, NonZero::new(1), &())
    }
}

/// Makes one lane's access outside the machine.
#[cold]
pub(crate) fn delegate(pointer: Pointer, access: impl FnOnce(usize, u64) -> Result<(), Refused>) -> Outcome {
    let window = match pointer.window {
        Window::Shared => SHARED_WINDOW,
        Window::Local => LOCAL_WINDOW,
        Window::Generic | Window::Global => 0,
    };
    access(pointer.lane, window + pointer.address)
        .or_else(|Refused| fault(ErrorKind::Bounds, pointer.lane, "is refused"))
}
