//! Device, pinned and managed memory, pools, and questions about an address.

use crate::driver::{context, fetch};
use crate::prelude::*;
use crate::types::{Extent, Pitched};

/// The widest access that a kernel makes to a row.
const ROW_ELEMENT_BYTES: u32 = 16;
/// `CUpointer_attribute`: the type of memory, the device, the two addresses, and whether it is managed.
const POINTER_ATTRIBUTES: [u32; 5] = [2, 9, 3, 4, 8];
// `cudaMemoryType`
const UNREGISTERED: u32 = 0;
const MANAGED: u32 = 3;

/// What CUDA 12 and 13 share of `cudaPointerAttributes`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct PointerAttributes {
    kind: u32,
    device: i32,
    on_device: Pointer,
    on_host: Pointer,
}

/// `cudaIpcMemHandle_t`
#[derive(Clone, Copy)]
#[repr(C)]
struct SharedMemory([u8; 64]);

/// The runtime allocates no bytes at the null address, where the driver would refuse.
fn unless_empty(out: Out<Pointer>, size: usize, allocate: impl FnOnce() -> Result) -> Result {
    out.write::<Error>(NULL)?;
    if size == 0 { context().map(drop) } else { allocate() }
}

/// Programs free the null address to make the context.
fn unless_null(address: Pointer, free: impl FnOnce() -> Result) -> Result {
    if address == NULL { context().map(drop) } else { free() }
}

fn allocate_rows(out: Out<Pointer>, width: usize, rows: usize) -> Result<usize> {
    fetch(|pitch| {
        unless_empty(out, width.min(rows), || call!(cuMemAllocPitch_v2(out, pitch, width, rows, ROW_ELEMENT_BYTES)))
    })
}

entry_points! {
    fn cudaMalloc(out: Out<Pointer>, size: usize) {
        unless_empty(out, size, || call!(cuMemAlloc_v2(out, size)))
    }

    fn cudaMallocManaged(out: Out<Pointer>, size: usize, flags: u32) {
        unless_empty(out, size, || call!(cuMemAllocManaged(out, size, flags)))
    }

    fn cudaMallocHost(out: Out<Pointer>, size: usize) {
        unless_empty(out, size, || call!(cuMemHostAlloc(out, size, 0u32)))
    }

    fn cudaHostAlloc(out: Out<Pointer>, size: usize, flags: u32) {
        unless_empty(out, size, || call!(cuMemHostAlloc(out, size, flags)))
    }

    fn cudaMallocPitch(out: Out<Pointer>, pitch: Out<usize>, width: usize, height: usize) {
        pitch.required()?.write(allocate_rows(out, width, height)?)
    }

    /// The address is the first field of the result.
    fn cudaMalloc3D(out: Out<Pitched>, extent: Extent) {
        let Extent { width, height, depth } = extent;
        let pitch = allocate_rows(out.cast(), width, height.saturating_mul(depth))?;
        out.write(Pitched { start: out.cast().input().read()?, pitch, width, height })
    }

    fn cudaMallocAsync / cudaMallocAsync_ptsz(out: Out<Pointer>, size: usize, stream: Stream) {
        unless_empty(out, size, || call!(cuMemAllocAsync(out, size, stream)))
    }

    fn cudaMallocFromPoolAsync / cudaMallocFromPoolAsync_ptsz(
        out: Out<Pointer>, size: usize, pool: Handle, stream: Stream,
    ) {
        unless_empty(out, size, || call!(cuMemAllocFromPoolAsync(out, size, pool, stream)))
    }

    fn cudaFree(address: Pointer) {
        unless_null(address, || call!(cuMemFree_v2(address)))
    }

    fn cudaFreeHost(address: Pointer) {
        unless_null(address, || call!(cuMemFreeHost(address)))
    }

    fn cudaFreeAsync / cudaFreeAsync_ptsz(address: Pointer, stream: Stream) {
        unless_null(address, || call!(cuMemFreeAsync(address, stream)))
    }

    fn cudaPointerGetAttributes(out: Out<PointerAttributes>, address: Pointer) {
        let mut found = PointerAttributes::default();
        let mut is_managed = 0u32;
        let places: [*mut u8; 5] = [
            (&raw mut found.kind).cast(),
            (&raw mut found.device).cast(),
            (&raw mut found.on_device).cast(),
            (&raw mut found.on_host).cast(),
            (&raw mut is_managed).cast(),
        ];
        call!(cuPointerGetAttributes(places.len() as u32, &POINTER_ATTRIBUTES, &places, address))?;
        if is_managed != 0 {
            found.kind = MANAGED;
        } else if found.kind == UNREGISTERED {
            found.on_host = address;
        }
        out.write(found)
    }
}

forward! {
    cudaMemGetInfo => cuMemGetInfo_v2(free: Pointer, total: Pointer);
    cudaHostRegister => cuMemHostRegister_v2(address: Pointer, size: usize, flags: u32);
    cudaHostUnregister => cuMemHostUnregister(address: Pointer);
    cudaHostGetDevicePointer => cuMemHostGetDevicePointer_v2(out: Pointer, address: Pointer, flags: u32);
    cudaHostGetFlags => cuMemHostGetFlags(out: Pointer, address: Pointer);

    cudaStreamAttachMemAsync / cudaStreamAttachMemAsync_ptsz => cuStreamAttachMemAsync(
        stream: Stream, address: Pointer, size: usize, flags: u32,
    );
    cudaMemRangeGetAttribute => cuMemRangeGetAttribute(
        out: Pointer, room: usize, which: u32, address: Pointer, size: usize,
    );
    cudaMemRangeGetAttributes => cuMemRangeGetAttributes(
        outs: Pointer, rooms: Pointer, which: Pointer, count: usize, address: Pointer, size: usize,
    );

    cudaIpcGetMemHandle => cuIpcGetMemHandle(out: Pointer, address: Pointer);
    cudaIpcOpenMemHandle => cuIpcOpenMemHandle_v2(out: Pointer, shared: SharedMemory, flags: u32);
    cudaIpcCloseMemHandle => cuIpcCloseMemHandle(address: Pointer);

    cudaDeviceGetDefaultMemPool => cuDeviceGetDefaultMemPool(out: Pointer, device: i32);
    cudaDeviceGetMemPool => cuDeviceGetMemPool(out: Pointer, device: i32);
    cudaDeviceSetMemPool => cuDeviceSetMemPool(device: i32, pool: Handle);
    cudaMemPoolCreate => cuMemPoolCreate(out: Pointer, properties: Pointer);
    cudaMemPoolDestroy => cuMemPoolDestroy(pool: Handle);
    cudaMemPoolTrimTo => cuMemPoolTrimTo(pool: Handle, size: usize);
    cudaMemPoolGetAttribute => cuMemPoolGetAttribute(pool: Handle, which: u32, out: Pointer);
    cudaMemPoolSetAttribute => cuMemPoolSetAttribute(pool: Handle, which: u32, value: Pointer);
    cudaMemPoolGetAccess => cuMemPoolGetAccess(out: Pointer, pool: Handle, location: Pointer);
    cudaMemPoolSetAccess => cuMemPoolSetAccess(pool: Handle, descriptions: Pointer, count: usize);
}
