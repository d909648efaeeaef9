//! PTX that a device has loaded.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use warpsmith_base::Sources;
use warpsmith_runtime::{self as runtime, Observer};

use super::{Device, Launch, buffer, error, error_in};
use crate::{Error, Result};

/// Kernels and variables on a device, which are unloaded when this is dropped.
pub struct Module {
    device: Device,
    /// Only `drop` takes it.
    loaded: Option<runtime::Module>,
    /// The PTX, which errors quote.
    sources: Sources,
}

impl Device {
    /// Loads PTX from any compiler.
    ///
    /// A GPU's driver compiles it now, and its log is in the error's report. The CPU refuses now what the
    /// module's `.target` lacks, and any other instruction only when a kernel that can reach it is launched.
    pub fn load(&self, name: &str, ptx: impl AsRef<[u8]>) -> Result<Module> {
        let mut sources = Sources::default();
        let loaded =
            sources.add(name, ptx.as_ref()).map_err(runtime::Error::code).and_then(|ptx| self.lock().load(ptx));
        let loaded = loaded.map_err(|error| error_in(error, &sources))?;
        Ok(Module { device: self.clone(), loaded: Some(loaded), sources })
    }
}

impl Module {
    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.loaded().kernels().iter().map(|kernel| kernel.name.as_str())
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
    /// let (module, four) = (device.load("clear.ptx", ptx)?, device.zeros::<u32>(4)?);
    /// let error = module.launch("clear_fifth", &Launch::new([1, 1, 1], [1, 1, 1]).buffer(&four)).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::OutOfBounds);
    /// assert_eq!(error.location().unwrap().line, 6);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn launch(&self, kernel: &str, launch: &Launch<'_>) -> Result<()> {
        let (inner, printed) = (launch.on(&self.device)?, Printed::default());
        self.loaded().kernel(Some(kernel)).map_err(error)?;
        let result = self.device.lock().launch(self.loaded(), kernel, inner, &printed);
        // The device is free again by now, so the receiver may use it.
        let printed = printed.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(receiver) = launch.on_print.filter(|_| !printed.is_empty()) {
            receiver(&String::from_utf8_lossy(&printed));
        }
        result.map_err(|error| error_in(error, &self.sources))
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
