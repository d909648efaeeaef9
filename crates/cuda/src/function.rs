//! A kernel's attributes, and its occupancy.

use std::ffi::c_char;

use warpsmith_driver::process::{with_context, with_device, with_driver};
use warpsmith_driver::{Error, Function, FunctionId, ModuleId, Result, ensure};
use warpsmith_ffi::Out;

const MAX_DYNAMIC_SHARED: u32 = 8;
const SHARED_CARVEOUT: u32 = 9;
const NEEDS_CLUSTER_SIZE: u32 = 10;
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_DEPTH: u32 = 13;
const ALLOWS_LARGE_CLUSTERS: u32 = 14;
const CLUSTER_POLICY: u32 = 15;
const LOADED: u32 = 1;

fn with_function(function: FunctionId, body: impl FnOnce(&Function) -> Result) -> Result {
    with_driver(|driver| body(driver.modules.function(function)?))
}

/// By `CUfunction_attribute`.
fn get_attribute(out: Out<i32>, which: u32, id: FunctionId, device: i32) -> Result {
    with_device(device, |driver| {
        let function = driver.modules.function(id)?;
        out.write(match which {
            0 => function.max_threads(),
            1 => function.shared_bytes,
            2 => function.constant_bytes,
            3 => function.local_bytes,
            4 => driver.modules.registers(id)? as i32,
            5 => function.ptx_sm.into(),
            6 => function.gpu.sm.into(),
            MAX_DYNAMIC_SHARED => function.max_dynamic_shared(),
            SHARED_CARVEOUT => function.carveout(),
            // The cache mode.
            7 => 0,
            NEEDS_CLUSTER_SIZE => function.kernel.clustering.is_explicit.into(),
            CLUSTER_WIDTH..=CLUSTER_DEPTH => function.required_cluster[(which - CLUSTER_WIDTH) as usize] as i32,
            ALLOWS_LARGE_CLUSTERS => function.allows_large_clusters.into(),
            CLUSTER_POLICY => function.cluster_policy,
            _ => return Err(Error::InvalidValue),
        })
    })
}

fn set_attribute(function: FunctionId, which: u32, value: i32, device: i32) -> Result {
    with_device(device, |driver| {
        let function = driver.modules.function_mut(function)?;
        match which {
            MAX_DYNAMIC_SHARED => function.set_max_dynamic_shared(value),
            SHARED_CARVEOUT => function.set_carveout(value),
            CLUSTER_WIDTH..=CLUSTER_DEPTH => function.require_cluster((which - CLUSTER_WIDTH) as usize, value),
            ALLOWS_LARGE_CLUSTERS => {
                ensure((0..=1).contains(&value)).map(|()| function.allows_large_clusters = value == 1)
            }
            CLUSTER_POLICY => ensure((0..=2).contains(&value)).map(|()| function.cluster_policy = value),
            _ => Err(Error::InvalidValue),
        }
    })
}

fn active_blocks(out: Out<i32>, function: FunctionId, threads: i32, shared: u64) -> Result {
    with_context(|driver, _| {
        let function = driver.modules.function(function)?;
        ensure(threads > 0).and_then(|()| out.write(function.blocks_per_multiprocessor(threads, shared)))
    })
}

/// Gives the dynamic shared memory that a block of so many threads needs.
type SharedFor = Option<extern "C" fn(i32) -> u64>;

/// It works on a copy of the function, so that the lock is not held while the program is asked.
fn best_block(
    [grid, block]: [Out<i32>; 2],
    function: FunctionId,
    shared_for: SharedFor,
    shared: u64,
    limit: i32,
) -> Result {
    let function = with_context(|driver, _| driver.modules.function(function).cloned())?;
    ensure(limit >= 0)?;
    let max_threads = Some(limit).filter(|limit| *limit != 0);
    let (blocks, threads) = function.best_shape(max_threads, |threads| shared_for.map_or(shared, |ask| ask(threads)));
    grid.write(blocks).and(block.write(threads))
}

entry_points! {
    fn cuFuncGetAttribute(out: Out<i32>, which: u32, function: FunctionId) {
        get_attribute(out, which, function, 0)
    }

    fn cuKernelGetAttribute(out: Out<i32>, which: u32, kernel: FunctionId, device: i32) {
        get_attribute(out, which, kernel, device)
    }

    fn cuFuncSetAttribute(function: FunctionId, which: u32, value: i32) {
        set_attribute(function, which, value, 0)
    }

    fn cuKernelSetAttribute(which: u32, value: i32, kernel: FunctionId, device: i32) {
        set_attribute(kernel, which, value, device)
    }

    fn cuFuncSetCacheConfig(function: FunctionId, preference: u32) {
        with_function(function, |_| ensure(preference <= 3))
    }

    fn cuFuncSetSharedMemConfig(function: FunctionId, bank_size: u32) {
        with_function(function, |_| ensure(bank_size <= 2))
    }

    fn cuKernelSetCacheConfig(kernel: FunctionId, preference: u32, device: i32) {
        with_device(device, |driver| driver.modules.function(kernel).and(ensure(preference <= 3)))
    }

    fn cuFuncGetName | cuKernelGetName(out: Out<*const c_char>, function: FunctionId) {
        with_function(function, |function| out.write(function.name.as_ptr()))
    }

    fn cuFuncGetModule | cuKernelGetLibrary(out: Out<ModuleId>, function: FunctionId) {
        with_function(function, |function| out.write(function.module))
    }

    fn cuKernelGetFunction(out: Out<FunctionId>, kernel: FunctionId) {
        with_context(|driver, _| driver.modules.function(kernel).and_then(|_| out.write(kernel)))
    }

    fn cuFuncGetParamInfo | cuKernelGetParamInfo(function: FunctionId, index: usize, offset: Out<u64>, size: Out<u64>) {
        with_function(function, |function| {
            let parameter = function.kernel.parameters.get(index).ok_or(Error::InvalidValue)?;
            size.offer(parameter.size);
            offset.write(parameter.offset)
        })
    }

    fn cuFuncGetParamCount | cuKernelGetParamCount(function: FunctionId, out: Out<usize>) {
        with_function(function, |function| out.write(function.kernel.parameters.len()))
    }

    fn cuFuncIsLoaded(out: Out<u32>, function: FunctionId) {
        with_function(function, |_| out.write(LOADED))
    }

    fn cuFuncLoad(function: FunctionId) {
        with_function(function, |_| Ok(()))
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(out: Out<i32>, function: FunctionId, threads: i32, shared: u64) {
        active_blocks(out, function, threads, shared)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        out: Out<i32>, function: FunctionId, threads: i32, shared: u64, flags: u32,
    ) {
        ensure(flags <= 1).and_then(|()| active_blocks(out, function, threads, shared))
    }

    fn cuOccupancyMaxPotentialBlockSize(
        grid: Out<i32>, block: Out<i32>, function: FunctionId, shared_for: SharedFor, shared: u64, limit: i32,
    ) {
        best_block([grid, block], function, shared_for, shared, limit)
    }

    fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Out<i32>, block: Out<i32>, function: FunctionId, shared_for: SharedFor, shared: u64, limit: i32, flags: u32,
    ) {
        ensure(flags <= 1).and_then(|()| best_block([grid, block], function, shared_for, shared, limit))
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(out: Out<u64>, function: FunctionId, blocks: i32, threads: i32) {
        with_function(function, |function| out.write(function.available_dynamic_shared(blocks, threads)?))
    }
}
