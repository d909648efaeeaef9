//! How a kernel's tensor copies see a buffer.

use bytemuck::Pod;
use warpsmith_base::Scalar;
use warpsmith_base::float::Format;
use warpsmith_ptx::tensor_map::{self, Description, Shape};

use super::buffer::{Allocation, Buffer};
use crate::error::{Error, Result};

/// A buffer as a tensor, of which a kernel for sm_90 or later copies one box at a time. It stands for a `CUtensorMap`, and
/// [`Launch::tensor_map`](crate::Launch::tensor_map) passes it.
///
/// ```
/// let matrix = warpsmith::Device::cpu().zeros::<f32>(100 * 64)?;
/// let tiles = warpsmith::TensorMap::new(&matrix, &[100, 64], &[16, 32])?.swizzled(128)?;
/// assert!(tiles.swizzled(64).is_err(), "a row of the box has 128 bytes");
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TensorMap<'a> {
    pub(super) buffer: &'a Allocation,
    /// Both start with the innermost axis.
    sizes: Vec<u64>,
    sides: Vec<u32>,
    swizzle: u32,
    fills_with_nan: bool,
}

impl<'a> TensorMap<'a> {
    /// The buffer holds the tensor in C's order, and the shapes of both it and the box start with the outermost axis.
    pub fn new<T: Pod>(buffer: &'a Buffer<T>, shape: &[u64], box_shape: &[u32]) -> Result<TensorMap<'a>> {
        let buffer = &buffer.allocation;
        let bytes = shape.iter().try_fold(buffer.scalar.size() as u64, |bytes, length| bytes.checked_mul(*length));
        if bytes.is_none_or(|bytes| bytes > buffer.size as u64) {
            return Err(Error::argument(format!("{} is too small for a tensor of {shape:?}", buffer.name)));
        } else if shape.len() != box_shape.len() {
            return Err(Error::argument(format!(
                "the tensor has {} axes, but its box has {}",
                shape.len(),
                box_shape.len()
            )));
        }
        let sizes = shape.iter().rev().copied().collect();
        let sides = box_shape.iter().rev().copied().collect();
        TensorMap { buffer, sizes, sides, swizzle: 0, fills_with_nan: false }.checked()
    }

    /// Swizzles the box in shared memory, in rows of 32, 64 or 128 bytes.
    pub fn swizzled(self, bytes: u32) -> Result<TensorMap<'a>> {
        match bytes {
            32 | 64 | 128 => TensorMap { swizzle: bytes.ilog2() - 4, ..self }.checked(),
            _ => Err(Error::argument(format!("a swizzle has 32, 64 or 128 bytes, not {bytes}"))),
        }
    }

    /// Has a load give NaN, and not zero, for the elements outside the tensor.
    pub fn filled_with_nan(self) -> Result<TensorMap<'a>> {
        TensorMap { fills_with_nan: true, ..self }.checked()
    }

    fn checked(self) -> Result<TensorMap<'a>> {
        let refusal = |rule| Error::argument(format!("the tensor map of {} is not valid: {rule}", self.buffer.name));
        self.encode().map_err(refusal).map(|_| self.clone())
    }

    pub(super) fn encode(&self) -> Result<tensor_map::TensorMap, &'static str> {
        // By `CUtensorMapDataType`.
        let element = match self.buffer.scalar.0 {
            Scalar::Signed(1) | Scalar::Unsigned(1) => 0,
            Scalar::Signed(2) | Scalar::Unsigned(2) => 1,
            Scalar::Unsigned(4) => 2,
            Scalar::Signed(4) => 3,
            Scalar::Unsigned(8) => 4,
            Scalar::Signed(8) => 5,
            Scalar::Float(Format::F16) => 6,
            Scalar::Float(Format::F32) => 7,
            Scalar::Float(Format::F64) => 8,
            Scalar::Float(Format::BF16) => 9,
            _ => return Err("no tensor has such elements"),
        };
        let bytes_of = |axes: usize| self.sizes[..axes].iter().product::<u64>() * self.buffer.scalar.size() as u64;
        let description = Description {
            element,
            address: self.buffer.address,
            sizes: &self.sizes,
            strides: &(1..self.sizes.len()).map(bytes_of).collect::<Vec<_>>(),
            steps: &[1; tensor_map::MAX_RANK],
            shape: Shape::Tile(self.sides.clone()),
            interleave: 0,
            swizzle: self.swizzle,
            fills_with_nan: self.fills_with_nan,
        };
        description.encode()
    }
}
