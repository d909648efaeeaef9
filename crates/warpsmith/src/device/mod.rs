//! Running kernels, on the CPU or on a GPU.

mod buffer;
mod code_object;
mod launch;
mod module;
mod observer;
mod scalar;
mod tensor_map;

use std::fmt;
use std::num::NonZero;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use buffer::Buffer;
pub(crate) use code_object::add_code_object;
#[cfg(feature = "run")]
pub(crate) use code_object::linked_code;
pub use launch::Launch;
pub use module::Module;
#[cfg(feature = "run")]
pub(crate) use observer::Relay;
pub use observer::{CancelToken, Observer};
pub use scalar::Scalar;
pub use tensor_map::TensorMap;
use warpsmith_ptx::Gpu;
use warpsmith_runtime::{self as runtime, Watch};

use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::target::Arch;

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

/// What [`Device::cpu_with`] makes.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CpuOptions {
    /// The GPU whose limits and arithmetic it has. By default each module gets those of its own `.target`.
    pub arch: Option<Arch>,
    /// The most threads that a launch uses. By default it uses every core.
    pub threads: Option<NonZero<usize>>,
}

impl Device {
    /// A new machine that runs PTX and AMD's code objects on the CPU's cores, and checks every access. Each has its own memory.
    pub fn cpu() -> Device {
        Device::cpu_with(CpuOptions::default())
    }

    /// The same, as one model of GPU or on fewer threads.
    pub fn cpu_with(options: CpuOptions) -> Device {
        Device::new(runtime::Cpu::new(options.threads).claiming(options.arch.map(|arch| Gpu::of(arch.0))))
    }

    /// The first GPU that NVIDIA's driver offers. The driver is loaded now, and without one the error is a
    /// [`Driver`](crate::ErrorKind::Driver).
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

    /// What to compile for. The CPU has none.
    pub fn arch(&self) -> Option<Arch> {
        self.0.arch
    }

    fn new(device: impl runtime::Device + 'static) -> Device {
        let name = device.name().to_owned();
        let arch = runtime::ptx_target(&device).map(|target| Arch(target.arch));
        Device(Arc::new(Shared { name, arch, inner: Mutex::new(Box::new(device)) }))
    }

    pub(crate) fn admit(&self, watch: Watch) -> Result<()> {
        match self.arch() {
            Some(_) if watch == Watch::Sanitize => Err(Error::argument("only the CPU can sanitize a launch")),
            _ => Ok(()),
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Box<dyn runtime::Device>> {
        self.0.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

/// For an error that quotes no text.
fn error(error: runtime::Error) -> Error {
    Failure::from(error).quoting(Arc::default())
}
