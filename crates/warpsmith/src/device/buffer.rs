//! Memory on a device.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::scalar::Scalar;
use super::{Device, error};
use crate::error::{Error, Result};

/// An array in a device's memory, which is freed when this is dropped.
///
/// Its elements are numbers, arrays of them, or any other [`bytemuck::Pod`].
#[derive(Debug)]
pub struct Buffer<T> {
    pub(super) allocation: Allocation,
    len: usize,
    element: PhantomData<fn() -> T>,
}

/// A buffer of any type.
#[derive(Debug)]
pub(crate) struct Allocation {
    pub(super) device: Device,
    pub address: u64,
    pub size: usize,
    /// What reports call it.
    pub name: String,
    /// How a check compares and shows its elements.
    pub scalar: Scalar,
}

type Allocate = fn(&mut dyn warpsmith_runtime::Device, u64, &str) -> warpsmith_runtime::Result<u64>;

impl Device {
    /// A new buffer that holds a copy of `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.uninitialised(values.len())?;
        buffer.write(values).map(|()| buffer)
    }

    /// A new buffer of `len` elements that are all zero.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer(len, |device, size, label| device.allocate(size, label))
    }

    /// A new buffer whose contents mean nothing yet. A [sanitized](crate::Launch::sanitize) kernel that uses an element
    /// before it has been written fails.
    pub fn uninitialised<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer(len, |device, size, label| device.allocate_uninitialised(size, label))
    }

    /// A new buffer for elements whose type is known only at run time, which is read and written as bytes. It has room for
    /// `len` of them, and is [uninitialised](Device::uninitialised). The reports of faults call it by `name`.
    ///
    /// ```
    /// let halves = warpsmith::Device::cpu().untyped("weights", "f16".parse()?, 2)?;
    /// halves.write(&[0x00, 0x3C, 0x00, 0x40])?;
    /// assert_eq!(halves.len(), 4);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn untyped(&self, name: &str, element: Scalar, len: usize) -> Result<Buffer<u8>> {
        let size = len.saturating_mul(element.size());
        self.named_buffer(name.into(), element, size, |device, size, label| device.allocate_uninitialised(size, label))
    }

    fn buffer<T: Pod>(&self, len: usize, allocate: Allocate) -> Result<Buffer<T>> {
        let name = format!("a buffer of {len} {}", std::any::type_name::<T>());
        self.named_buffer(name, Scalar::of::<T>(), len, allocate)
    }

    fn named_buffer<T>(&self, name: String, scalar: Scalar, len: usize, allocate: Allocate) -> Result<Buffer<T>> {
        let size = len.saturating_mul(size_of::<T>());
        let address = allocate(self.lock().as_mut(), size as u64, &name).map_err(error)?;
        let allocation = Allocation { device: self.clone(), address, size, name, scalar };
        Ok(Buffer { allocation, len, element: PhantomData })
    }
}

impl<T: Pod> Buffer<T> {
    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Its address on the device, for a pointer into its middle or inside a struct.
    pub fn address(&self) -> u64 {
        self.allocation.address
    }

    /// Copies all of it to the host.
    pub fn read(&self) -> Result<Vec<T>> {
        read(&self.allocation.device, self.address(), self.len)
    }

    /// Shows its bytes to `reader`. On the CPU they are not copied. The device is busy meanwhile, so `reader` must not use it.
    pub fn with_bytes<R>(&self, reader: impl FnOnce(&[u8]) -> R) -> Result<R> {
        let Allocation { device, address, size, .. } = &self.allocation;
        device.lock().read(*address, *size).map(|bytes| reader(&bytes)).map_err(error)
    }

    /// Replaces all of it. There have to be as many values as it has elements.
    pub fn write(&self, values: &[T]) -> Result<()> {
        self.allocation.write(values)
    }
}

impl Allocation {
    pub fn write<T: Pod>(&self, values: &[T]) -> Result<()> {
        write(&self.device, self.address, self.size, values)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // It fails only on a GPU that has faulted, whose memory is lost anyway.
        let _ = self.device.lock().free(self.address);
    }
}

pub(super) fn read<T: Pod>(device: &Device, address: u64, len: usize) -> Result<Vec<T>> {
    let mut values = vec![T::zeroed(); len];
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
    bytes.copy_from_slice(&device.lock().read(address, bytes.len()).map_err(error)?);
    Ok(values)
}

pub(super) fn write<T: Pod>(device: &Device, address: u64, size: usize, values: &[T]) -> Result<()> {
    if size_of_val(values) != size {
        return Err(Error::argument(format!("{} bytes are given in place of {size}", size_of_val(values))));
    }
    device.lock().write(address, bytemuck::cast_slice(values)).map_err(error)
}
