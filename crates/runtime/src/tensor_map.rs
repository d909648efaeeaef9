//! Tensor maps in a device's memory, as MLIR's programs make them.

use warpsmith_device::{Device, Error, ErrorKind, Result};
use warpsmith_ptx::tensor_map::{Description, Shape};

/// A memref to be copied in boxes. Its axes start with the outermost, and its modes have the numbers of `cuda.h`.
pub struct TiledMemRef<'a> {
    pub aligned: u64,
    /// These three count elements.
    pub offset: i64,
    pub sizes: &'a [i64],
    pub strides: &'a [i64],
    pub sides: &'a [i64],
    pub element: u32,
    pub interleave: u32,
    pub swizzle: u32,
    pub fills_with_nan: bool,
}

fn refusal(why: &str) -> Error {
    Error::new(ErrorKind::Request, format!("cannot make this tensor map: {why}"))
}

/// Gives the address of the new map, which lasts as long as the device unless it is freed.
pub fn place_tensor_map(device: &mut dyn Device, description: &Description) -> Result<u64> {
    let map = description.encode().map_err(refusal)?;
    let address = device.allocate(map.0.len() as u64, "a tensor map")?;
    device.write_tensor_map(address, &map.0).map(|()| address)
}

impl TiledMemRef<'_> {
    /// As [`place_tensor_map`].
    pub fn place(&self, device: &mut dyn Device) -> Result<u64> {
        const ELEMENT_BYTES: [i64; 13] = [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4];
        let bytes = *ELEMENT_BYTES.get(self.element as usize).ok_or_else(|| refusal("its type is unknown"))?;
        let Some((1, outer)) = self.strides.split_last() else {
            return Err(refusal("its innermost elements have to follow each other"));
        };
        let sizes: Vec<u64> = self.sizes.iter().rev().map(|&size| size as u64).collect();
        let strides: Vec<u64> = outer.iter().rev().map(|&stride| stride.saturating_mul(bytes) as u64).collect();
        let description = Description {
            element: self.element,
            address: self.aligned.wrapping_add(self.offset.wrapping_mul(bytes) as u64),
            sizes: &sizes,
            strides: &strides,
            steps: &vec![1; sizes.len()],
            shape: Shape::Tile(self.sides.iter().rev().map(|&side| side.try_into().unwrap_or(u32::MAX)).collect()),
            interleave: self.interleave,
            swizzle: self.swizzle,
            fills_with_nan: self.fills_with_nan,
        };
        place_tensor_map(device, &description)
    }
}
