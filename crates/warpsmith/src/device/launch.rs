//! The shape and the arguments of a launch.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use warpsmith_runtime::{self as runtime, Watch};

use super::{Buffer, Device};
use crate::{Error, Result};

/// How to run a kernel: on how many threads, and with what arguments. [`Module::launch`](crate::Module::launch) takes it.
///
/// Call [`buffer`](Launch::buffer) or [`value`](Launch::value) once for each of the kernel's parameters, in order.
#[derive(Clone)]
#[must_use]
pub struct Launch<'a> {
    inner: runtime::Launch,
    /// Of each buffer among the arguments, which the borrow keeps alive.
    devices: Vec<&'a Device>,
    pub(super) on_print: Option<&'a (dyn Fn(&str) + Sync)>,
}

impl<'a> Launch<'a> {
    /// A `grid` of blocks, each a `block` of threads. Both are given as x, y and z.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Launch<'a> {
        Launch { inner: runtime::Launch { grid, block, ..Default::default() }, devices: Vec::new(), on_print: None }
    }

    /// Passes a pointer to a buffer's first element.
    pub fn buffer<T: Pod>(mut self, buffer: &'a Buffer<T>) -> Launch<'a> {
        self.devices.push(&buffer.device);
        self.value(buffer.address())
    }

    /// Passes a number, or a struct by value. It has to have the parameter's size.
    pub fn value<T: Pod>(mut self, value: T) -> Launch<'a> {
        self.inner.arguments.push(bytemuck::bytes_of(&value).to_vec());
        self
    }

    /// The bytes of dynamic shared memory that each block gets. By default there are none.
    pub fn shared_memory(mut self, bytes: u32) -> Launch<'a> {
        self.inner.shared = bytes;
        self
    }

    /// Gives up on a kernel that runs for longer. A GPU goes on running it, and takes no more work.
    pub fn timeout(mut self, timeout: Duration) -> Launch<'a> {
        self.inner.timeout = Some(timeout);
        self
    }

    /// Whether to look for races, uses of uninitialised memory and divergent barriers too. Only the CPU can.
    pub fn sanitize(mut self, sanitizes: bool) -> Launch<'a> {
        self.inner.watch = if sanitizes { Watch::Sanitize } else { Watch::Nothing };
        self
    }

    /// Takes what the kernel prints on the CPU, once it has ended or faulted. Without this the text is dropped. On a GPU
    /// the driver writes it to standard output.
    pub fn on_print(mut self, receiver: &'a (dyn Fn(&str) + Sync)) -> Launch<'a> {
        self.on_print = Some(receiver);
        self
    }

    pub(super) fn on(&self, device: &Device) -> Result<&runtime::Launch> {
        if self.devices.iter().any(|owner| !Arc::ptr_eq(&owner.0, &device.0)) {
            return Err(Error::argument("a buffer among the arguments belongs to another device"));
        }
        if self.inner.watch == Watch::Sanitize && device.arch().is_some() {
            return Err(Error::argument("only the CPU can sanitize a launch"));
        }
        Ok(&self.inner)
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("grid", &self.inner.grid)
            .field("block", &self.inner.block)
            .finish_non_exhaustive()
    }
}
