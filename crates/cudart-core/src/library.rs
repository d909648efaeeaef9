//! Libraries of kernels that a program loads itself, and the driver's entry points.

use crate::prelude::*;

// `cudaGetDriverEntryPointFlags`, which the driver shares.
const DEFAULT_STREAM: u64 = 0;
const PER_THREAD_STREAM: u64 = 2;

pub fn driver_entry_point(
    name: Pointer,
    out: Pointer,
    version: i32,
    flags: u64,
    outcome: Pointer,
    default: Stream,
) -> Result {
    let flags = if flags == DEFAULT_STREAM && default == Stream::PER_THREAD { PER_THREAD_STREAM } else { flags };
    call!(cuGetProcAddress_v2(name, out, version, flags, outcome))
}

entry_points! {
    fn cudaGetDriverEntryPointByVersion / cudaGetDriverEntryPointByVersion_ptsz [default] (
        name: Pointer, out: Pointer, version: i32, flags: u64, outcome: Pointer,
    ) {
        driver_entry_point(name, out, version, flags, outcome, default)
    }
}

forward! {
    cudaLibraryLoadData => cuLibraryLoadData(
        out: Pointer, image: Pointer, options: Pointer, values: Pointer, count: u32,
        library_options: Pointer, library_values: Pointer, library_count: u32,
    );
    cudaLibraryLoadFromFile => cuLibraryLoadFromFile(
        out: Pointer, path: Pointer, options: Pointer, values: Pointer, count: u32,
        library_options: Pointer, library_values: Pointer, library_count: u32,
    );
    cudaLibraryUnload => cuLibraryUnload(library: Handle);
    cudaLibraryGetKernel => cuLibraryGetKernel(out: Pointer, library: Handle, name: Pointer);
    cudaLibraryGetKernelCount => cuLibraryGetKernelCount(out: Pointer, library: Handle);
    cudaLibraryEnumerateKernels => cuLibraryEnumerateKernels(out: Pointer, room: u32, library: Handle);
    cudaLibraryGetGlobal => cuLibraryGetGlobal(address: Pointer, size: Pointer, library: Handle, name: Pointer);
    cudaLibraryGetManaged => cuLibraryGetManaged(address: Pointer, size: Pointer, library: Handle, name: Pointer);
}
