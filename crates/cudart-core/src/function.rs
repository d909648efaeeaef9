//! A kernel's attributes, and its occupancy.

use crate::driver::fetch;
use crate::launch::Configuration;
use crate::prelude::*;
use crate::registry::{function, kernel};

/// `cudaFuncAttributes`, up to its reserved words.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attributes {
    sizes: [usize; 3],
    others: [i32; 13],
}

// The same fields as `CUfunction_attribute`.
const SIZES: [u32; 3] = [1, 2, 3];
const OTHERS: [u32; 13] = [0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14];

entry_points! {
    fn cudaFuncGetAttributes(out: Out<Attributes>, stub: Pointer) {
        let function = function(stub)?;
        let get = |which: u32| fetch::<i32>(|value| call!(cuFuncGetAttribute(value, which, function)));
        let mut attributes = Attributes { sizes: [0; 3], others: [0; 13] };
        for (size, which) in attributes.sizes.iter_mut().zip(SIZES) {
            *size = get(which)? as usize;
        }
        for (value, which) in attributes.others.iter_mut().zip(OTHERS) {
            *value = get(which)?;
        }
        out.write(attributes)
    }

    fn cudaFuncSetAttribute(stub: Pointer, which: u32, value: i32) {
        call!(cuFuncSetAttribute(function(stub)?, which, value))
    }

    fn cudaKernelSetAttributeForDevice(stub: Pointer, which: u32, value: i32, device: i32) {
        call!(cuKernelSetAttribute(which, value, kernel(stub)?, device))
    }

    fn cudaFuncSetCacheConfig(stub: Pointer, preference: u32) {
        call!(cuFuncSetCacheConfig(function(stub)?, preference))
    }

    fn cudaFuncSetSharedMemConfig(stub: Pointer, bank_size: u32) {
        call!(cuFuncSetSharedMemConfig(function(stub)?, bank_size))
    }

    fn cudaFuncGetName(out: Pointer, stub: Pointer) {
        call!(cuFuncGetName(out, function(stub)?))
    }

    fn cudaFuncGetParamInfo(stub: Pointer, index: usize, offset: Pointer, size: Pointer) {
        call!(cuFuncGetParamInfo(function(stub)?, index, offset, size))
    }

    fn cudaFuncGetParamCount(stub: Pointer, out: Pointer) {
        call!(cuFuncGetParamCount(function(stub)?, out))
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(out: Pointer, stub: Pointer, threads: i32, shared: usize) {
        call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(out, function(stub)?, threads, shared))
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        out: Pointer, stub: Pointer, threads: i32, shared: usize, flags: u32,
    ) {
        call!(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out, function(stub)?, threads, shared, flags))
    }

    fn cudaOccupancyAvailableDynamicSMemPerBlock(out: Pointer, stub: Pointer, blocks: i32, threads: i32) {
        call!(cuOccupancyAvailableDynamicSMemPerBlock(out, function(stub)?, blocks, threads))
    }

    fn cudaOccupancyMaxPotentialClusterSize(out: Pointer, stub: Pointer, configuration: In<Configuration>) {
        let configuration = configuration.read()?.for_driver(Stream::NULL);
        call!(cuOccupancyMaxPotentialClusterSize(out, function(stub)?, &raw const configuration))
    }

    fn cudaOccupancyMaxActiveClusters(out: Pointer, stub: Pointer, configuration: In<Configuration>) {
        let configuration = configuration.read()?.for_driver(Stream::NULL);
        call!(cuOccupancyMaxActiveClusters(out, function(stub)?, &raw const configuration))
    }
}
