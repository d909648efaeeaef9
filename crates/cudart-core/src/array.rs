//! Arrays, plain and mipmapped.

use crate::driver::fetch;
use crate::format::{Channels, Format};
use crate::prelude::*;
use crate::types::Extent;

/// `CUDA_ARRAY3D_DESCRIPTOR`. Both APIs have the same flags.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Description {
    pub extent: Extent,
    pub format: Format,
    flags: u32,
}

impl Description {
    fn new(channels: In<Channels>, extent: Extent, flags: u32) -> Result<Description> {
        Ok(Description { extent, format: channels.read()?.for_driver()?, flags })
    }

    pub fn of(array: Handle) -> Result<Description> {
        fetch(|out| call!(cuArray3DGetDescriptor_v2(out, array)))
    }

    pub fn element_bytes(self) -> Result<usize> {
        self.format.for_program().map(Channels::element_bytes)
    }
}

entry_points! {
    fn cudaMallocArray(out: Pointer, channels: In<Channels>, width: usize, height: usize, flags: u32) {
        let description = Description::new(channels, Extent { width, height, depth: 0 }, flags)?;
        call!(cuArray3DCreate_v2(out, &description))
    }

    fn cudaMalloc3DArray(out: Pointer, channels: In<Channels>, extent: Extent, flags: u32) {
        let description = Description::new(channels, extent, flags)?;
        call!(cuArray3DCreate_v2(out, &description))
    }

    fn cudaMallocMipmappedArray(out: Pointer, channels: In<Channels>, extent: Extent, levels: u32, flags: u32) {
        let description = Description::new(channels, extent, flags)?;
        call!(cuMipmappedArrayCreate(out, &description, levels))
    }

    fn cudaFreeArray(array: Handle) {
        if array == NULL { Ok(()) } else { call!(cuArrayDestroy(array)) }
    }

    fn cudaFreeMipmappedArray(array: Handle) {
        if array == NULL { Ok(()) } else { call!(cuMipmappedArrayDestroy(array)) }
    }

    fn cudaArrayGetInfo(channels: Out<Channels>, extent: Out<Extent>, flags: Out<u32>, array: Handle) {
        let description = Description::of(array)?;
        channels.offer(description.format.for_program()?);
        extent.offer(description.extent);
        flags.offer(description.flags);
        Ok(())
    }

    fn cudaGetChannelDesc(out: Out<Channels>, array: Handle) {
        out.write(Description::of(array)?.format.for_program()?)
    }
}

forward! {
    cudaGetMipmappedArrayLevel => cuMipmappedArrayGetLevel(out: Pointer, array: Handle, level: u32);
}
