//! What a host can ask of any device.

use std::borrow::Cow;
use std::collections::BTreeMap;

use warpsmith_base::{Source, nearest};

use crate::error::{Error, ErrorKind, Result};
use crate::kernel::Kernel;
use crate::launch::{Launch, Observer};
use crate::stores::Store;

/// What code for a GPU has to be compiled for, in its vendor's spelling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    /// Such as `sm_90` or `gfx942`.
    pub processor: String,
    /// The newest version of the code's format that its driver takes.
    pub code_version: String,
}

/// A launch that has been checked, for any thread to run. It returns when the kernel has ended.
pub type Detached = Box<dyn FnOnce(&dyn Observer) -> Result<()> + Send>;

/// Something that holds memory and runs kernels. Every call has ended when it returns.
pub trait Device: Send {
    fn name(&self) -> &str;

    /// The CPU has none, since it runs code for any.
    fn architecture(&self) -> Option<Architecture>;

    /// Diagnostics, now and from launches, point into `code`.
    fn load(&mut self, code: Source<'_>) -> Result<Module>;

    fn unload(&mut self, module: Module) -> Result<()>;

    /// The address and the size of a module's global or constant variable.
    fn variable(&self, module: &Module, name: &str) -> Result<(u64, u64)>;

    /// Allocates zeroed bytes. Reports of faults call them by `label`.
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64>;

    /// As `allocate`, but a sanitized launch may not use the bytes before the host or a kernel has written them.
    fn allocate_uninitialised(&mut self, size: u64, label: &str) -> Result<u64> {
        self.allocate(size, label)
    }

    fn free(&mut self, address: u64) -> Result<()>;

    /// Lets kernels reach the host's own bytes, at the host's own address.
    ///
    /// # Safety
    /// The bytes stay valid until they are unmapped, and the host leaves them alone during any call that uses them.
    #[allow(unsafe_code)]
    unsafe fn map_host(&mut self, host: *mut u8, size: u64, label: &str) -> Result<()>;

    fn unmap_host(&mut self, address: u64) -> Result<()>;

    /// Copies within the device, and with the bytes whether they are initialised.
    fn copy(&mut self, to: u64, from: u64, size: usize) -> Result<()>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()>;

    /// Writes a tiled tensor map that is in the machine's layout, which a GPU's driver has to encode again.
    fn write_tensor_map(&mut self, address: u64, map: &[u8]) -> Result<()> {
        self.write(address, map)
    }

    fn read(&self, address: u64, size: usize) -> Result<Cow<'_, [u8]>>;

    /// A GPU tells `observer` nothing: its driver prints for itself.
    fn launch(&mut self, module: &Module, kernel: &str, launch: &Launch, observer: &dyn Observer) -> Result<()>;

    /// A launch that may run beside other launches, and while the device is put to other uses.
    ///
    /// # Safety
    /// Until it has returned, its module stays loaded, the host memory that it uses stays mapped, and no other call
    /// uses the bytes that it uses.
    #[allow(unsafe_code)]
    unsafe fn detach(&mut self, module: &Module, kernel: &str, launch: Launch) -> Result<Detached>;

    /// Who last stored a byte of global memory in the latest launch, if that was one with [`Watch::Stores`](crate::Watch::Stores) on the CPU.
    fn last_store(&self, _address: u64) -> Option<Store> {
        None
    }
}

/// Code that a device has loaded. It means nothing to any other device.
#[derive(Debug)]
pub struct Module {
    index: usize,
    kernels: Vec<Kernel>,
}

impl Module {
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel of that name or, given none, the only one.
    pub fn kernel(&self, name: Option<&str>) -> Result<&Kernel> {
        let names = || self.kernels.iter().map(|kernel| kernel.name.as_str());
        let message = match (name, &self.kernels[..]) {
            (_, []) => return Err(Error::new(ErrorKind::NotFound, "this module has no kernel")),
            (None, [only]) => return Ok(only),
            (None, all) => format!("this module has {} kernels, and none was chosen", all.len()),
            (Some(name), all) => match all.iter().find(|kernel| kernel.name == name) {
                Some(kernel) => return Ok(kernel),
                None => format!("there is no kernel `{name}`"),
            },
        };
        let help = match name.and_then(|name| nearest(name, names())) {
            Some(near) => format!("did you mean `{near}`?"),
            None if names().len() > 20 => format!("the first are {}", names().take(20).collect::<Vec<_>>().join(", ")),
            None => format!("the kernels are {}", names().collect::<Vec<_>>().join(", ")),
        };
        Err(Error::new(ErrorKind::NotFound, message).with_help(help))
    }
}

/// A device's own form of each module that it has loaded.
pub struct Modules<T> {
    modules: BTreeMap<usize, T>,
    next_index: usize,
}

impl<T> Default for Modules<T> {
    fn default() -> Self {
        Modules { modules: BTreeMap::new(), next_index: 0 }
    }
}

impl<T> Modules<T> {
    pub fn add(&mut self, loaded: T, kernels: Vec<Kernel>) -> Module {
        let index = self.next_index;
        self.next_index += 1;
        self.modules.insert(index, loaded);
        Module { index, kernels }
    }

    pub fn get(&self, module: &Module) -> Result<&T> {
        self.modules.get(&module.index).ok_or_else(foreign_module)
    }

    pub fn remove(&mut self, module: &Module) -> Result<T> {
        self.modules.remove(&module.index).ok_or_else(foreign_module)
    }
}

fn foreign_module() -> Error {
    Error::new(ErrorKind::NotFound, "this module was loaded by another device")
}
