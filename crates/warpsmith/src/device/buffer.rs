//! Memory on a device.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::{Device, error};
use crate::{Error, Result};

/// An array in a device's memory, which is freed when this is dropped.
///
/// Its elements are numbers, arrays of them, or any other [`bytemuck::Pod`].
#[derive(Debug)]
pub struct Buffer<T> {
    pub(super) device: Device,
    address: u64,
    len: usize,
    element: PhantomData<fn() -> T>,
}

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

    fn buffer<T>(
        &self,
        len: usize,
        allocate: fn(&mut dyn warpsmith_runtime::Device, u64, &str) -> warpsmith_runtime::Result<u64>,
    ) -> Result<Buffer<T>> {
        let size = (len as u64).saturating_mul(size_of::<T>() as u64);
        let label = format!("a buffer of {len} {}", std::any::type_name::<T>());
        let address = allocate(self.lock().as_mut(), size, &label).map_err(error)?;
        Ok(Buffer { device: self.clone(), address, len, element: PhantomData })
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
        self.address
    }

    /// Copies all of it to the host.
    pub fn read(&self) -> Result<Vec<T>> {
        read(&self.device, self.address, self.len)
    }

    /// Replaces all of it. There have to be as many values as it has elements.
    pub fn write(&self, values: &[T]) -> Result<()> {
        write(&self.device, self.address, self.len * size_of::<T>(), values)
    }
}

impl<T> Drop for Buffer<T> {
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
