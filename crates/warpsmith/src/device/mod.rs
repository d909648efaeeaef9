//! Running PTX, on the CPU or on a GPU.

mod buffer;
mod launch;
mod module;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use buffer::Buffer;
pub use launch::Launch;
pub use module::Module;
use warpsmith_base::Sources;
use warpsmith_runtime as runtime;

use crate::{Arch, Error, ErrorKind, Result};

/// Something that holds memory and runs kernels.
///
/// A clone is the same device, and its modules and buffers keep it alive. Every call has ended when it returns, and calls
/// from several threads take turns.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    name: String,
    arch: Option<Arch>,
    inner: Mutex<Box<dyn runtime::Device>>,
}

impl Device {
    /// A new machine that runs PTX on the CPU's cores, and checks every access. Each has its own memory.
    pub fn cpu() -> Device {
        Device::new(runtime::Cpu::new(None))
    }

    /// The first GPU that NVIDIA's driver offers. The driver is loaded now, and without one the error is a
    /// [`Driver`](ErrorKind::Driver).
    ///
    /// Each call on the device makes the GPU's primary context the calling thread's current one. A GPU does not recover
    /// from a kernel's fault: every later call fails, until the process ends.
    pub fn cuda() -> Result<Device> {
        runtime::Cuda::open().map(Device::new).map_err(error)
    }

    /// Such as "NVIDIA H100".
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What to compile for. The CPU has none: it gives each module the limits and the arithmetic of its `.target`.
    pub fn arch(&self) -> Option<Arch> {
        self.0.arch
    }

    fn new(device: impl runtime::Device + 'static) -> Device {
        let (name, arch) = (device.name().to_owned(), runtime::ptx_target(&device).map(|target| Arch(target.arch)));
        Device(Arc::new(Shared { name, arch, inner: Mutex::new(Box::new(device)) }))
    }

    fn lock(&self) -> MutexGuard<'_, Box<dyn runtime::Device>> {
        self.0.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

fn error(error: runtime::Error) -> Error {
    error_in(error, &Sources::default())
}

fn error_in(error: runtime::Error, sources: &Sources) -> Error {
    use runtime::ErrorKind::*;
    let kind = match error.kind {
        Code => ErrorKind::InvalidInput,
        Request => ErrorKind::InvalidArgument,
        NotFound => ErrorKind::NotFound,
        OutOfMemory => ErrorKind::OutOfMemory,
        Driver => ErrorKind::Driver,
        Bounds => ErrorKind::OutOfBounds,
        Align => ErrorKind::Misaligned,
        Deadlock => ErrorKind::Deadlock,
        Timeout => ErrorKind::Timeout,
        Assertion => ErrorKind::Assertion,
        StackOverflow => ErrorKind::StackOverflow,
        Race => ErrorKind::Race,
        Uninitialised => ErrorKind::Uninitialised,
        Barrier | Mask => ErrorKind::Divergence,
        _ => ErrorKind::Trap,
    };
    Error::new(kind, &error.diagnostic, sources)
}
