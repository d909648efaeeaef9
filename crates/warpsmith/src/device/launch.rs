//! The shape and the arguments of a launch.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use warpsmith_runtime::{self as runtime, Watch};

use super::Device;
use super::buffer::{Allocation, Buffer};
use super::observer::{CancelToken, Observer};
use super::tensor_map::TensorMap;
use crate::error::{Error, Result};

/// How to run a kernel: on how many threads, and with what arguments. [`Module::launch`](crate::Module::launch) takes it.
///
/// Call [`buffer`](Launch::buffer), [`value`](Launch::value) or [`bytes`](Launch::bytes) once for each of the kernel's
/// parameters, in order.
#[derive(Clone)]
#[must_use]
pub struct Launch<'a> {
    inner: runtime::Launch,
    /// Each with its place among the arguments. The borrow keeps it alive.
    buffers: Vec<(usize, &'a Allocation)>,
    pub(super) observer: Option<&'a dyn Observer>,
    pub(super) on_print: Option<&'a (dyn Fn(&str) + Sync)>,
}

impl<'a> Launch<'a> {
    /// A `grid` of blocks, each a `block` of threads. Both are given as x, y and z.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Launch<'a> {
        let inner = runtime::Launch { grid, block, ..Default::default() };
        Launch { inner, buffers: Vec::new(), observer: None, on_print: None }
    }

    /// Passes a pointer to a buffer's first element.
    pub fn buffer<T: Pod>(mut self, buffer: &'a Buffer<T>) -> Launch<'a> {
        self.buffers.push((self.inner.arguments.len(), &buffer.allocation));
        self.value(buffer.address())
    }

    /// Passes a tensor map by value.
    pub fn tensor_map(mut self, map: &TensorMap<'a>) -> Launch<'a> {
        let position = self.inner.arguments.len();
        self.buffers.push((position, map.buffer));
        self.inner.tensor_maps.push(position);
        self.bytes(&map.encode().expect("a map is checked when it is made").0)
    }

    /// Groups the blocks in clusters of this many, as x, y and z. By default the kernel's own size counts, if it has one.
    pub fn cluster(mut self, blocks: [u32; 3]) -> Launch<'a> {
        self.inner.cluster = Some(blocks);
        self
    }

    /// Passes a number, or a struct by value. It has to have the parameter's size.
    pub fn value<T: Pod>(self, value: T) -> Launch<'a> {
        self.bytes(bytemuck::bytes_of(&value))
    }

    /// Passes a value whose type is known only at run time, as its bytes in the order of memory.
    pub fn bytes(mut self, bytes: &[u8]) -> Launch<'a> {
        self.inner.arguments.push(bytes.to_vec());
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

    /// Ends the launch when the token is cancelled. The CPU then goes on working, and its buffers hold what the kernel had
    /// stored so far. A GPU goes on running the kernel, and takes no more work.
    pub fn cancel_with(mut self, token: &CancelToken) -> Launch<'a> {
        self.inner.cancel = Some(token.0.clone());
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

    /// Takes the launch's progress, and the very bytes that it prints.
    pub fn observer(mut self, observer: &'a dyn Observer) -> Launch<'a> {
        self.observer = Some(observer);
        self
    }

    pub(crate) fn on(&self, device: &Device) -> Result<&runtime::Launch> {
        if self.buffers.iter().any(|(_, buffer)| !Arc::ptr_eq(&buffer.device.0, &device.0)) {
            return Err(Error::argument("a buffer among the arguments belongs to another device"));
        }
        device.admit(self.inner.watch).map(|()| &self.inner)
    }

    /// The buffers with their places among the arguments, if none is passed twice.
    pub(crate) fn distinct_buffers(&self) -> Result<&[(usize, &'a Allocation)]> {
        let mut seen = HashSet::new();
        match self.buffers.iter().find(|(_, buffer)| !seen.insert(std::ptr::from_ref(*buffer))) {
            Some((position, _)) => {
                Err(Error::argument(format!("argument {position} is a buffer that is passed already")))
            }
            None => Ok(&self.buffers),
        }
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
