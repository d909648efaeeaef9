//! The entry points that make tensor maps. Their modes have the numbers of `cuda.h`.

use warpsmith_ffi::{In, Out};
use warpsmith_ptx::tensor_map::{BYTES, Description, MAX_RANK, Shape};
use warpsmith_runtime::{TiledMemRef, place_tensor_map};

use crate::runtime::Result;
use crate::serve;

fn first<T: Copy>(count: usize, array: In<T>) -> Result<Vec<T>> {
    (0..count).map(|index| Ok(array.at(index)?)).collect()
}

fn check_rank(rank: usize) -> Result {
    if (1..=MAX_RANK).contains(&rank) { Ok(()) } else { Err("a tensor map has 1 to 5 dimensions".into()) }
}

/// Writes a map into the host's memory. Its axes start with the innermost.
#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuTensorMapEncodeTiled(
    map: Out<[u8; BYTES]>,
    element: u32,
    rank: u32,
    address: u64,
    sizes: In<u64>,
    strides: In<u64>,
    sides: In<u32>,
    steps: In<u32>,
    interleave: u32,
    swizzle: u32,
    _promotion: u32,
    fill: u32,
) {
    serve("mgpuTensorMapEncodeTiled", |runtime| {
        let rank = rank as usize;
        check_rank(rank)?;
        let description = Description {
            element,
            address,
            sizes: &first(rank, sizes)?,
            strides: &first(rank - 1, strides)?,
            steps: &first(rank, steps)?,
            shape: Shape::Tile(first(rank, sides)?),
            interleave,
            swizzle,
            fills_with_nan: fill != 0,
        };
        // Only the device knows its own layout of a map.
        let placed = place_tensor_map(&mut *runtime.device, &description)?;
        let mut bytes = [0; BYTES];
        bytes.copy_from_slice(&runtime.device.read(placed, BYTES)?);
        runtime.device.free(placed)?;
        map.write(bytes)
    });
}

/// Gives a map in the device's memory. Its axes start with the outermost, as a memref's do.
#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuTensorMapEncodeTiledMemref(
    rank: usize,
    descriptor: In<i64>,
    element: u32,
    interleave: u32,
    swizzle: u32,
    _promotion: u32,
    fill: u32,
    sides: In<i64>,
) -> u64 {
    serve("mgpuTensorMapEncodeTiledMemref", |runtime| {
        check_rank(rank)?;
        let fields = first(3 + 2 * rank, descriptor)?;
        let (sizes, strides) = fields[3..].split_at(rank);
        let memref = TiledMemRef {
            aligned: fields[1] as u64,
            offset: fields[2],
            sizes,
            strides,
            sides: &first(rank, sides)?,
            element,
            interleave,
            swizzle,
            fills_with_nan: fill != 0,
        };
        Ok(memref.place(&mut *runtime.device)?)
    })
}
