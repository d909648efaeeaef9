//! What a program can ask or say about a kernel, and how many of its blocks a multiprocessor would hold.

use std::ffi::{CString, c_char};

use warpsmith_ffi::{Handle, Out};
use warpsmith_ptx::syntax::Module;
use warpsmith_ptx::{Gpu, Kernel, Resources, Space};

use crate::device::with_device;
use crate::state::{Driver, with_context, with_driver};
use crate::status::{Result, Status, ensure};

/// The machine allocates none. This many never limit the occupancy.
const REGISTERS: i32 = 32;
const MAX_DYNAMIC_SHARED: u32 = 8;
const SHARED_CARVEOUT: u32 = 9;
const LOADED: u32 = 1;

#[derive(Clone)]
pub struct Function {
    gpu: &'static Gpu,
    pub module: Handle,
    pub kernel: Kernel,
    pub max_dynamic_shared: i32,
    name: CString,
    shared_bytes: i32,
    constant_bytes: i32,
    local_bytes: i32,
    /// What the PTX was written for.
    sm: i32,
    carveout: i32,
}

impl Function {
    pub fn all_of(gpu: &'static Gpu, handle: Handle, module: &Module) -> Vec<Function> {
        let narrow = |bytes: u64| i32::try_from(bytes).unwrap_or(i32::MAX);
        let constants = module.variables.iter().filter(|variable| variable.space == Space::Const);
        let constant_bytes = narrow(constants.map(|variable| variable.size).sum());
        let functions = module.kernels().zip(Resources::of_kernels(module)).map(|(kernel, resources)| Function {
            gpu,
            module: handle,
            kernel: module.signature(kernel),
            max_dynamic_shared: (Gpu::DEFAULT_SHARED_BYTES as i32 - narrow(resources.shared_bytes)).max(0),
            name: CString::new(&module[kernel.name]).unwrap_or_default(),
            shared_bytes: narrow(resources.shared_bytes),
            constant_bytes,
            local_bytes: narrow(resources.local_bytes),
            sm: module.sm().into(),
            carveout: -1,
        });
        functions.collect()
    }

    fn max_threads(&self) -> i32 {
        let bound = self.kernel.required_block.or(self.kernel.max_block);
        let threads = bound.map_or(u32::MAX, |extent| extent.into_iter().fold(1, u32::saturating_mul));
        threads.min(Gpu::MAX_THREADS_PER_BLOCK) as i32
    }

    /// By `CUfunction_attribute`.
    fn attribute(&self, which: u32) -> Result<i32> {
        Ok(match which {
            0 => self.max_threads(),
            1 => self.shared_bytes,
            2 => self.constant_bytes,
            3 => self.local_bytes,
            4 => REGISTERS,
            5 => self.sm,
            6 => self.gpu.sm.into(),
            MAX_DYNAMIC_SHARED => self.max_dynamic_shared,
            SHARED_CARVEOUT => self.carveout,
            // The cache mode, and all about clusters.
            7 | 10..=15 => 0,
            _ => return Err(Status::INVALID_VALUE),
        })
    }

    fn set_attribute(&mut self, which: u32, value: i32) -> Result {
        match which {
            MAX_DYNAMIC_SHARED if (0..=self.gpu.max_shared_bytes() as i32 - self.shared_bytes).contains(&value) => {
                self.max_dynamic_shared = value;
            }
            SHARED_CARVEOUT if (-1..=100).contains(&value) => self.carveout = value,
            // Clusters of one block, and hints about larger ones.
            11..=14 if (0..=1).contains(&value) => {}
            15 if (0..=2).contains(&value) => {}
            _ => return Err(Status::INVALID_VALUE),
        }
        Ok(())
    }

    pub fn blocks_per_multiprocessor(&self, threads: i32, dynamic_shared: u64) -> i32 {
        if !(1..=self.max_threads()).contains(&threads) || dynamic_shared > self.max_dynamic_shared as u64 {
            return 0;
        }
        let gpu = self.gpu;
        let shared = self.shared_bytes as u32 + dynamic_shared as u32 + gpu.reserved_shared_bytes();
        let by_shared = gpu.shared_bytes_per_multiprocessor.checked_div(shared.next_multiple_of(shared_unit(gpu)));
        let by_threads = gpu.threads_per_multiprocessor / (threads as u32).next_multiple_of(32);
        by_threads.min(by_shared.unwrap_or(u32::MAX)).min(gpu.blocks_per_multiprocessor) as i32
    }
}

/// A block's shared memory is rounded up to a multiple of this.
fn shared_unit(gpu: &Gpu) -> u32 {
    if gpu.sm >= 80 { 128 } else { 256 }
}

impl Driver {
    pub fn function(&mut self, handle: Handle) -> Result<&mut Function> {
        self.functions.get_mut(&handle).ok_or(Status::INVALID_HANDLE)
    }
}

fn with_function<T>(handle: Handle, body: impl FnOnce(&mut Function) -> Result<T>) -> Result<T> {
    with_driver(|driver| body(driver.function(handle)?))
}

fn get_attribute(out: Out<i32>, which: u32, function: Handle, device: i32) -> Result {
    with_device(device, |driver| out.write(driver.function(function)?.attribute(which)?))
}

fn active_blocks(out: Out<i32>, function: Handle, threads: i32, shared: u64) -> Result {
    with_context(|driver, _| {
        let function = driver.function(function)?;
        ensure(threads > 0).and_then(|()| out.write(function.blocks_per_multiprocessor(threads, shared)))
    })
}

/// Gives the dynamic shared memory that a block of so many threads needs.
type SharedFor = Option<extern "C" fn(i32) -> u64>;

/// Of the sizes that keep the most threads busy, the largest. The lock is not held while the program is asked.
fn best_block(
    [grid, block]: [Out<i32>; 2],
    function: Handle,
    shared_for: SharedFor,
    shared: u64,
    limit: i32,
) -> Result {
    let function = with_context(|driver, _| driver.function(function).cloned())?;
    ensure(limit >= 0)?;
    let limit = if limit == 0 { function.max_threads() } else { limit.min(function.max_threads()) };
    let choices = (32..limit).step_by(32).chain([limit]).map(|threads| {
        (function.blocks_per_multiprocessor(threads, shared_for.map_or(shared, |ask| ask(threads))), threads)
    });
    let best = choices.filter(|(blocks, _)| *blocks > 0).max_by_key(|(blocks, threads)| blocks * threads);
    let (blocks, threads) = best.unwrap_or_default();
    grid.write(blocks * function.gpu.multiprocessors as i32).and(block.write(threads))
}

entry_points! {
    fn cuFuncGetAttribute(out: Out<i32>, which: u32, function: Handle) {
        get_attribute(out, which, function, 0)
    }

    fn cuKernelGetAttribute(out: Out<i32>, which: u32, kernel: Handle, device: i32) {
        get_attribute(out, which, kernel, device)
    }

    fn cuFuncSetAttribute(function: Handle, which: u32, value: i32) {
        with_function(function, |function| function.set_attribute(which, value))
    }

    fn cuKernelSetAttribute(which: u32, value: i32, kernel: Handle, device: i32) {
        with_device(device, |driver| driver.function(kernel)?.set_attribute(which, value))
    }

    fn cuFuncSetCacheConfig(function: Handle, preference: u32) {
        with_function(function, |_| ensure(preference <= 3))
    }

    fn cuFuncSetSharedMemConfig(function: Handle, bank_size: u32) {
        with_function(function, |_| ensure(bank_size <= 2))
    }

    fn cuKernelSetCacheConfig(kernel: Handle, preference: u32, device: i32) {
        with_device(device, |driver| driver.function(kernel).and(ensure(preference <= 3)))
    }

    fn cuFuncGetName | cuKernelGetName(out: Out<*const c_char>, function: Handle) {
        with_function(function, |function| out.write(function.name.as_ptr()))
    }

    fn cuFuncGetModule | cuKernelGetLibrary(out: Out<Handle>, function: Handle) {
        with_function(function, |function| out.write(function.module))
    }

    fn cuKernelGetFunction(out: Out<Handle>, kernel: Handle) {
        with_context(|driver, _| driver.function(kernel).and_then(|_| out.write(kernel)))
    }

    fn cuFuncGetParamInfo | cuKernelGetParamInfo(function: Handle, index: usize, offset: Out<u64>, size: Out<u64>) {
        with_function(function, |function| {
            let parameter = function.kernel.parameters.get(index).ok_or(Status::INVALID_VALUE)?;
            size.offer(parameter.size);
            offset.write(parameter.offset)
        })
    }

    fn cuFuncIsLoaded(out: Out<u32>, function: Handle) {
        with_function(function, |_| out.write(LOADED))
    }

    fn cuFuncLoad(function: Handle) {
        with_function(function, |_| Ok(()))
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(out: Out<i32>, function: Handle, threads: i32, shared: u64) {
        active_blocks(out, function, threads, shared)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        out: Out<i32>, function: Handle, threads: i32, shared: u64, flags: u32,
    ) {
        ensure(flags <= 1).and_then(|()| active_blocks(out, function, threads, shared))
    }

    fn cuOccupancyMaxPotentialBlockSize(
        grid: Out<i32>, block: Out<i32>, function: Handle, shared_for: SharedFor, shared: u64, limit: i32,
    ) {
        best_block([grid, block], function, shared_for, shared, limit)
    }

    fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Out<i32>, block: Out<i32>, function: Handle, shared_for: SharedFor, shared: u64, limit: i32, flags: u32,
    ) {
        ensure(flags <= 1).and_then(|()| best_block([grid, block], function, shared_for, shared, limit))
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(out: Out<u64>, function: Handle, blocks: i32, threads: i32) {
        with_function(function, |function| {
            ensure((1..=function.blocks_per_multiprocessor(threads, 0)).contains(&blocks))?;
            let (gpu, unit) = (function.gpu, shared_unit(function.gpu));
            let share = gpu.shared_bytes_per_multiprocessor / blocks as u32 / unit * unit - gpu.reserved_shared_bytes();
            out.write((share as i32 - function.shared_bytes).min(function.max_dynamic_shared) as u64)
        })
    }
}
