//! Arrays and mipmapped arrays, and copies along the first row of one. `copy` has those of more dimensions.

use warpsmith_driver::device::MAX_LINEAR_TEXELS;
use warpsmith_driver::process::{wait_for_all_work, with_context, with_device, with_driver};
use warpsmith_driver::{Address, ArrayId, ArrayShape, Command, Driver, Error, Format, Result, Rows, StreamId, Unified};
use warpsmith_ffi::{In, Out};

use crate::copy::transfer;

/// `CUDA_ARRAY_DESCRIPTOR`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FlatShape {
    pub extent: [u64; 2],
    pub format: Format,
}

fn create(out: Out<ArrayId>, shape: ArrayShape, levels: Option<u32>) -> Result {
    with_context(|driver, context| out.required()?.write(driver.create_array(context, shape, levels)?))
}

/// One end of a copy of some bytes.
#[derive(Clone, Copy)]
enum End {
    Array(ArrayId, u64),
    Memory(Address),
}

fn copy(to: End, from: End, size: u64, stream: Option<StreamId>) -> Result {
    let extent = [size, 1, 1];
    let rows = |driver: &Driver, end| match end {
        End::Array(array, offset) => driver.rows_of_array(array, [offset, 0, 0], extent),
        End::Memory(start) => Ok(Rows::single(start)),
    };
    transfer(stream, |driver| Ok(Command::CopyBox { to: rows(driver, to)?, from: rows(driver, from)?, extent }))
}

entry_points! {
    fn cuArrayCreate_v2(out: Out<ArrayId>, shape: In<FlatShape>) {
        let FlatShape { extent: [width, height], format } = shape.read()?;
        create(out, ArrayShape { extent: [width, height, 0], format, flags: 0 }, None)
    }

    fn cuArray3DCreate_v2(out: Out<ArrayId>, shape: In<ArrayShape>) {
        create(out, shape.read()?, None)
    }

    fn cuMipmappedArrayCreate(out: Out<ArrayId>, shape: In<ArrayShape>, levels: u32) {
        create(out, shape.read()?, Some(levels))
    }

    fn cuArrayDestroy(array: ArrayId) {
        wait_for_all_work()?;
        with_driver(|driver| driver.destroy_array(array))
    }

    fn cuMipmappedArrayDestroy(mipmap: ArrayId) {
        wait_for_all_work()?;
        with_driver(|driver| driver.destroy_mipmap(mipmap))
    }

    fn cuMipmappedArrayGetLevel(out: Out<ArrayId>, mipmap: ArrayId, level: u32) {
        with_driver(|driver| out.write(driver.mipmap_level(mipmap, level)?))
    }

    fn cuArrayGetDescriptor_v2(out: Out<FlatShape>, array: ArrayId) {
        with_driver(|driver| match driver.array(array)?.shape {
            ArrayShape { extent: [width, height, 0], format, .. } => out.write(FlatShape { extent: [width, height], format }),
            _ => Err(Error::InvalidValue),
        })
    }

    fn cuArray3DGetDescriptor_v2(out: Out<ArrayShape>, array: ArrayId) {
        with_driver(|driver| out.write(driver.array(array)?.shape))
    }

    fn cuDeviceGetTexture1DLinearMaxWidth(out: Out<u64>, code: u32, channels: u32, device: i32) {
        with_device(device, |driver| driver.texel_of(Format { code, channels }).and_then(|_| out.write(MAX_LINEAR_TEXELS.into())))
    }

    fn cuMemcpyHtoA_v2 | cuMemcpyHtoA_v2_ptds(to: ArrayId, offset: u64, from: Unified, size: u64) {
        copy(End::Array(to, offset), End::Memory(from.into()), size, None)
    }

    fn cuMemcpyHtoAAsync_v2 | cuMemcpyHtoAAsync_v2_ptsz(to: ArrayId, offset: u64, from: Unified, size: u64, stream: StreamId) {
        copy(End::Array(to, offset), End::Memory(from.into()), size, Some(stream))
    }

    fn cuMemcpyAtoH_v2 | cuMemcpyAtoH_v2_ptds(to: Unified, from: ArrayId, offset: u64, size: u64) {
        copy(End::Memory(to.into()), End::Array(from, offset), size, None)
    }

    fn cuMemcpyAtoHAsync_v2 | cuMemcpyAtoHAsync_v2_ptsz(to: Unified, from: ArrayId, offset: u64, size: u64, stream: StreamId) {
        copy(End::Memory(to.into()), End::Array(from, offset), size, Some(stream))
    }

    fn cuMemcpyDtoA_v2 | cuMemcpyDtoA_v2_ptds(to: ArrayId, offset: u64, from: u64, size: u64) {
        copy(End::Array(to, offset), End::Memory(Address::Device(from)), size, None)
    }

    fn cuMemcpyAtoD_v2 | cuMemcpyAtoD_v2_ptds(to: u64, from: ArrayId, offset: u64, size: u64) {
        copy(End::Memory(Address::Device(to)), End::Array(from, offset), size, None)
    }

    fn cuMemcpyAtoA_v2 | cuMemcpyAtoA_v2_ptds(to: ArrayId, to_offset: u64, from: ArrayId, from_offset: u64, size: u64) {
        copy(End::Array(to, to_offset), End::Array(from, from_offset), size, None)
    }
}
