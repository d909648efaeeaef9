//! `libwarpsmith_mlir_runtime.so`: the `mgpu` functions that MLIR's lowering of the `gpu` dialect calls, on the CPU
//! machine or on a GPU. It has no Rust API.
//!
//! A launch runs beside the host. Any other call waits for its stream, and has done its work when it returns. These functions have no error codes: one that fails says why on
//! standard error and gives null. The program goes on, but does not exit with 0.
//!
//! # Safety
//! Each pointer to host memory is null, or valid as MLIR's lowering makes it. Handles are looked up.

// Every function here is a C entry point.
#![allow(unsafe_code)]

mod host_buffer;
mod memory;
mod runtime;
mod tensor_map;

use std::sync::Mutex;

use runtime::{Failure, Result, Runtime};
use warpsmith_base::Handle;
use warpsmith_ffi::kernels::{unsized_image, verdict};
use warpsmith_ffi::{In, Text, guard, lock};
use warpsmith_runtime::Streams;

/// It is made at the first call. If that fails, so does every call, and only the first says why.
static RUNTIME: Mutex<Option<Option<Runtime>>> = Mutex::new(None);

fn serve<T: Default>(name: &str, body: impl FnOnce(&mut Runtime) -> Result<T>) -> T {
    let tell = |failure: &Failure| failure.tell(name);
    let served = guard(|| {
        let mut runtime = lock(&RUNTIME);
        let runtime = runtime.get_or_insert_with(|| Runtime::new().inspect_err(tell).ok()).as_mut()?;
        let result = body(runtime).inspect_err(tell);
        if result.is_err() && runtime.settings.sanitizes {
            verdict::note_finding();
            // Destructors would call back in, so they are not run.
            // SAFETY: it takes any status.
            unsafe { libc::_exit(1) };
        }
        result.ok()
    });
    served.flatten().unwrap_or_else(|| {
        verdict::note_unreported();
        T::default()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuModuleLoad(image: In<u8>, size: usize) -> Handle {
    serve("mgpuModuleLoad", |runtime| runtime.load(image.slice(size)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuModuleLoadJIT(image: In<u8>, _level: i32) -> Handle {
    serve("mgpuModuleLoadJIT", |runtime| runtime.load(&unsized_image(image)?))
}

#[unsafe(no_mangle)]
extern "C" fn mgpuModuleUnload(module: Handle) {
    serve("mgpuModuleUnload", |runtime| runtime.unload(module));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuModuleGetFunction(module: Handle, name: Text) -> Handle {
    serve("mgpuModuleGetFunction", |runtime| runtime.function(module, &name.read()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuLaunchKernel(
    function: Handle,
    grid_x: i64,
    grid_y: i64,
    grid_z: i64,
    block_x: i64,
    block_y: i64,
    block_z: i64,
    shared: u32,
    stream: Stream,
    arguments: In<In<u8>>,
) {
    let grid = [grid_x, grid_y, grid_z];
    let block = [block_x, block_y, block_z];
    serve("mgpuLaunchKernel", |runtime| runtime.launch(function, [grid, block], None, shared, stream, arguments));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuLaunchClusterKernel(
    function: Handle,
    cluster_x: i64,
    cluster_y: i64,
    cluster_z: i64,
    grid_x: i64,
    grid_y: i64,
    grid_z: i64,
    block_x: i64,
    block_y: i64,
    block_z: i64,
    shared: u32,
    stream: Stream,
    arguments: In<In<u8>>,
) {
    let grid = [grid_x, grid_y, grid_z];
    let block = [block_x, block_y, block_z];
    let cluster = Some([cluster_x, cluster_y, cluster_z]);
    serve("mgpuLaunchClusterKernel", |runtime| {
        runtime.launch(function, [grid, block], cluster, shared, stream, arguments)
    });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuSetDefaultDevice(device: i32) {
    serve("mgpuSetDefaultDevice", |_| if device == 0 { Ok(()) } else { Err("there is only device 0".into()) });
}

/// A stream or an event. One that has no work needs no memory, so there is nothing to destroy.
type Stream = u64;

fn with_streams<T: Default>(name: &str, body: impl FnOnce(&mut Streams) -> T) -> T {
    serve(name, |runtime| Ok(body(&mut runtime.streams)))
}

/// As [`serve`], after the work so far in a stream.
fn serve_after(name: &str, stream: Stream, body: impl FnOnce(&mut Runtime) -> Result) {
    serve(name, |runtime| {
        runtime.streams.wait(stream);
        body(runtime)
    });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamCreate() -> Stream {
    with_streams("mgpuStreamCreate", Streams::create)
}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamDestroy(_stream: Stream) {}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamSynchronize(stream: Stream) {
    with_streams("mgpuStreamSynchronize", |streams| streams.wait(stream));
}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamWaitEvent(stream: Stream, event: Stream) {
    with_streams("mgpuStreamWaitEvent", |streams| streams.follow(stream, event));
}

#[unsafe(no_mangle)]
extern "C" fn mgpuEventCreate() -> Stream {
    with_streams("mgpuEventCreate", Streams::create)
}

#[unsafe(no_mangle)]
extern "C" fn mgpuEventDestroy(_event: Stream) {}

#[unsafe(no_mangle)]
extern "C" fn mgpuEventSynchronize(event: Stream) {
    with_streams("mgpuEventSynchronize", |streams| streams.wait(event));
}

#[unsafe(no_mangle)]
extern "C" fn mgpuEventRecord(event: Stream, stream: Stream) {
    with_streams("mgpuEventRecord", |streams| streams.record(event, stream));
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemAlloc(size: u64, _stream: Stream, is_host_shared: u8) -> u64 {
    serve("mgpuMemAlloc", |runtime| runtime.allocate(size, is_host_shared != 0))
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemFree(address: u64, _stream: Stream) {
    serve("mgpuMemFree", |runtime| runtime.free(address));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemcpy(to: u64, from: u64, size: usize, stream: Stream) {
    // SAFETY: the caller's promise.
    serve_after("mgpuMemcpy", stream, |runtime| unsafe { runtime.copy(to, from, size) });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemset16(to: u64, value: u16, count: usize, stream: Stream) {
    serve_after("mgpuMemset16", stream, |runtime| runtime.fill(to, &value.to_le_bytes(), count));
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemset32(to: u64, value: u32, count: usize, stream: Stream) {
    serve_after("mgpuMemset32", stream, |runtime| runtime.fill(to, &value.to_le_bytes(), count));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemHostRegister(address: u64, size: u64) {
    // SAFETY: the caller's promise.
    serve("mgpuMemHostRegister", |runtime| unsafe { runtime.register(address, size) });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemHostUnregister(address: u64) {
    serve("mgpuMemHostUnregister", |runtime| runtime.unregister(address));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemHostRegisterMemRef(rank: usize, descriptor: In<i64>, element_size: i64) {
    serve("mgpuMemHostRegisterMemRef", |runtime| {
        let (address, size) = memory::extent(rank, descriptor, element_size)?;
        // SAFETY: the caller's promise.
        unsafe { runtime.register(address, size) }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemHostUnregisterMemRef(rank: usize, descriptor: In<i64>, element_size: i64) {
    serve("mgpuMemHostUnregisterMemRef", |runtime| match memory::extent(rank, descriptor, element_size)? {
        (_, 0) => Ok(()),
        (address, _) => runtime.unregister(address),
    });
}
