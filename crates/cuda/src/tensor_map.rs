//! Encoding tensor maps.

use warpsmith_driver::process::with_driver;
use warpsmith_driver::{Error, Result, ensure};
use warpsmith_ffi::{In, Out, report};
use warpsmith_ptx::tensor_map::{ALIGNMENT, BYTES, Description, Shape, TensorMap};

/// What all three ways of encoding are given.
struct Common {
    element: u32,
    rank: u32,
    address: u64,
    sizes: In<u64>,
    strides: In<u64>,
    steps: In<u32>,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
}

fn write(out: Out<[u8; BYTES]>, least_sm: u8, map: Result<TensorMap, &str>) -> Result {
    with_driver(|driver| {
        if driver.gpu.sm < least_sm {
            return Err(Error::NotSupported);
        }
        ensure((out.address() as u64).is_multiple_of(ALIGNMENT))?;
        // The code alone would not say which of some twenty rules is broken.
        let map = map.inspect_err(|rule| report(&format!("error: a tensor map is not valid: {rule}")));
        out.write(map.map_err(|_| Error::InvalidValue)?.0)
    })
}

fn encode(out: Out<[u8; BYTES]>, common: &Common, shape: impl FnOnce(usize) -> Result<Shape>) -> Result {
    let &Common { element, address, interleave, swizzle, fill, .. } = common;
    ensure((1..=5).contains(&common.rank) && common.promotion <= 3 && fill <= 1)?;
    let rank = common.rank as usize;
    let shape = shape(rank)?;
    let least_sm = if matches!(shape, Shape::Im2colWide { .. }) || element > 12 || swizzle > 3 { 100 } else { 90 };
    let description = Description {
        element,
        address,
        sizes: common.sizes.slice(rank)?,
        strides: common.strides.slice(rank - 1)?,
        steps: common.steps.slice(rank)?,
        shape,
        interleave,
        swizzle,
        fills_with_nan: fill == 1,
    };
    write(out, least_sm, description.encode())
}

entry_points! {
    fn cuTensorMapEncodeTiled(
        out: Out<[u8; BYTES]>, element: u32, rank: u32, address: u64, sizes: In<u64>, strides: In<u64>, sides: In<u32>,
        steps: In<u32>, interleave: u32, swizzle: u32, promotion: u32, fill: u32,
    ) {
        let common = Common { element, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill };
        encode(out, &common, |rank| Ok(Shape::Tile(sides.slice(rank)?.to_vec())))
    }

    fn cuTensorMapEncodeIm2col(
        out: Out<[u8; BYTES]>, element: u32, rank: u32, address: u64, sizes: In<u64>, strides: In<u64>,
        lower: In<i32>, upper: In<i32>, channels: u32, pixels: u32,
        steps: In<u32>, interleave: u32, swizzle: u32, promotion: u32, fill: u32,
    ) {
        let common = Common { element, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill };
        encode(out, &common, |rank| {
            let corners = (2..rank).map(|axis| Ok([lower.at(axis - 2)?, upper.at(axis - 2)?]));
            Ok(Shape::Im2col { corners: corners.collect::<Result<_>>()?, channels, pixels })
        })
    }

    fn cuTensorMapEncodeIm2colWide(
        out: Out<[u8; BYTES]>, element: u32, rank: u32, address: u64, sizes: In<u64>, strides: In<u64>,
        lower: i32, upper: i32, channels: u32, pixels: u32,
        steps: In<u32>, interleave: u32, mode: u32, swizzle: u32, promotion: u32, fill: u32,
    ) {
        ensure(mode <= 1)?;
        let common = Common { element, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill };
        let pixels = if mode == 0 { pixels } else { 128 };
        encode(out, &common, |_| Ok(Shape::Im2colWide { corners: [lower, upper], channels, pixels }))
    }

    fn cuTensorMapReplaceAddress(map: Out<[u8; BYTES]>, address: u64) {
        write(map, 90, TensorMap(map.input().read()?).at(address))
    }
}
