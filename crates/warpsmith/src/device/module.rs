//! Code that a device has loaded.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;
use warpsmith_base::{SourceId, Sources};
use warpsmith_runtime as runtime;

use super::launch::Launch;
use super::observer::{Observer, Relay};
use super::{Device, add_code_object, buffer, error};
use crate::error::{Error, Result};
use crate::failure::{Failure, with_sources};
use crate::input::Input;
use crate::ptx::Kernel;

/// Kernels and variables on a device, which are unloaded when this is dropped.
pub struct Module {
    device: Device,
    /// Only `drop` takes it.
    loaded: Option<runtime::Module>,
    /// The code, which errors quote.
    sources: Arc<Sources>,
}

impl Device {
    /// Loads PTX from any compiler. The CPU also takes an AMD code object, linked or not, or its assembly.
    ///
    /// A GPU's driver compiles it now, and its log is in the error's report. The CPU refuses now what the
    /// module's `.target` lacks, and any other instruction only when a kernel that can reach it is launched.
    pub fn load(&self, name: &str, code: impl AsRef<[u8]>) -> Result<Module> {
        with_sources(|sources| {
            let input = Input::new(name, code.as_ref());
            let code = add_code_object(sources, &input)?.map_or_else(|| input.add_to(sources), Ok)?;
            Ok(self.load_source(Arc::new(std::mem::take(sources)), code)?)
        })
    }

    pub(crate) fn load_source(&self, sources: Arc<Sources>, code: SourceId) -> Result<Module> {
        if self.arch().is_some() && runtime::is_code_object(sources.get(code).bytes) {
            return Err(Error::argument("only the CPU runs an AMD code object"));
        }
        let loaded =
            self.lock().load(sources.get(code)).map_err(|error| Failure::from(error).quoting(sources.clone()))?;
        Ok(Module { device: self.clone(), loaded: Some(loaded), sources })
    }
}

impl Module {
    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.loaded().kernels().iter().map(|kernel| kernel.name.as_str())
    }

    /// The kernel of that name or, given none, the only one.
    pub fn kernel(&self, name: Option<&str>) -> Result<Kernel> {
        self.loaded().kernel(name).map(Kernel::new).map_err(error)
    }

    /// Runs a kernel to its end.
    ///
    /// On the CPU a fault names the thread, the buffer and the line, and the device goes on working.
    ///
    /// ```
    /// use warpsmith::{Device, ErrorKind, Launch};
    ///
    /// let ptx = "
    ///     .version 7.0 .target sm_80 .address_size 64
    ///     .entry clear_fifth(.param .u64 data) {
    ///       .reg .u64 %data;
    ///       ld.param.u64 %data, [data];
    ///       st.global.u32 [%data + 16], 0;
    ///     }";
    /// let device = Device::cpu();
    /// let module = device.load("clear.ptx", ptx)?;
    /// let four = device.zeros::<u32>(4)?;
    /// let error = module.launch("clear_fifth", &Launch::new([1, 1, 1], [1, 1, 1]).buffer(&four)).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::OutOfBounds);
    /// assert_eq!(error.location().unwrap().line, 6);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn launch(&self, kernel: &str, launch: &Launch<'_>) -> Result<()> {
        let inner = launch.on(&self.device)?;
        self.admit(kernel, inner)?;
        let printed = Printed::default();
        let relay = Relay::to(launch.observer.into_iter().chain(launch.on_print.map(|_| &printed as &dyn Observer)));
        let result = self.device.lock().launch(self.loaded(), kernel, inner, &relay);
        // The device is free again by now, so the receiver may use it.
        let printed = printed.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(receiver) = launch.on_print.filter(|_| !printed.is_empty()) {
            receiver(&String::from_utf8_lossy(&printed));
        }
        result.map_err(|error| Failure::from(error).quoting(self.sources.clone()))
    }

    /// Copies all of a `.global` or `.const` variable to the host.
    pub fn read_variable<T: Pod>(&self, name: &str) -> Result<Vec<T>> {
        let (address, size) = self.variable(name)?;
        if size.checked_rem(size_of::<T>()) != Some(0) {
            return Err(Error::argument(format!("`{name}` has {size} bytes, which is no whole number of elements")));
        }
        buffer::read(&self.device, address, size / size_of::<T>())
    }

    /// Replaces all of a `.global` or `.const` variable. The values have to have its size.
    pub fn write_variable<T: Pod>(&self, name: &str, values: &[T]) -> Result<()> {
        let (address, size) = self.variable(name)?;
        buffer::write(&self.device, address, size, values)
    }

    /// Refuses a launch that does not suit the kernel.
    pub(crate) fn admit(&self, kernel: &str, launch: &runtime::Launch) -> Result<()> {
        self.loaded().kernel(Some(kernel)).and_then(|kernel| launch.check(kernel)).map_err(error)
    }

    fn variable(&self, name: &str) -> Result<(u64, usize)> {
        let (address, size) = self.device.lock().variable(self.loaded(), name).map_err(error)?;
        Ok((address, size as usize))
    }

    fn loaded(&self) -> &runtime::Module {
        self.loaded.as_ref().expect("a module is loaded until it is dropped")
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // It fails only on a GPU that has faulted, whose modules are lost anyway.
        let _ = self.loaded.take().map(|loaded| self.device.lock().unload(loaded));
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("kernels", &self.kernels().collect::<Vec<_>>()).finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Printed(Mutex<Vec<u8>>);

impl Observer for Printed {
    fn print(&self, text: &[u8]) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(text);
    }
}
