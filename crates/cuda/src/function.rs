//! What a program can ask or say about a kernel, and how many of its blocks a multiprocessor would hold.

use std::ffi::{CString, c_char};

use warpsmith_ffi::{Handle, Out};
use warpsmith_ptx::syntax::Module;
use warpsmith_ptx::{Arch, Kernel, Resources, Space};

use crate::device::{self, MAX_THREADS_PER_BLOCK, MULTIPROCESSORS, with_device};
use crate::state::{Driver, with_context, with_driver};
use crate::status::{Result, Status, ensure};

/// The machine allocates none. This many never limit the occupancy.
const REGISTERS: i32 = 32;
const MAX_DYNAMIC_SHARED: u32 = 8;
const SHARED_CARVEOUT: u32 = 9;
const LOADED: u32 = 1;

#[derive(Clone)]
pub struct Function {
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
    pub fn all_of(handle: Handle, module: &Module) -> Vec<Function> {
        let narrow = |bytes: u64| i32::try_from(bytes).unwrap_or(i32::MAX);
        let constants = module.variables.iter().filter(|variable| variable.space == Space::Const);
        let constant_bytes = narrow(constants.map(|variable| variable.size).sum());
        let sm = module.target.iter().find_map(|&name| module[name].parse().ok()).map_or(0, Arch::sm).into();
        let functions = module.kernels().zip(Resources::of_kernels(module)).map(|(kernel, resources)| Function {
            module: handle,
            kernel: Kernel::new(module, kernel),
            max_dynamic_shared: (device::SHARED_BYTES_PER_BLOCK - narrow(resources.shared_bytes)).max(0),
            name: CString::new(&module[kernel.name]).unwrap_or_default(),
            shared_bytes: narrow(resources.shared_bytes),
            constant_bytes,
            local_bytes: narrow(resources.local_bytes),
            sm,
            carveout: -1,
        });
        functions.collect()
    }

    fn max_threads(&self) -> i32 {
        let bound = self.kernel.required_block.or(self.kernel.max_block);
        let threads = bound.map_or(u32::MAX, |extent| extent.into_iter().fold(1, u32::saturating_mul));
        threads.min(MAX_THREADS_PER_BLOCK as u32) as i32
    }

    /// By `CUfunction_attribute`.
    fn attribute(&self, which: u32, device_sm: u8) -> Result<i32> {
        Ok(match which {
            0 => self.max_threads(),
            1 => self.shared_bytes,
            2 => self.constant_bytes,
            3 => self.local_bytes,
            4 => REGISTERS,
            5 => self.sm,
            6 => device_sm.into(),
            MAX_DYNAMIC_SHARED => self.max_dynamic_shared,
            SHARED_CARVEOUT => self.carveout,
            // The cache mode, and all about clusters.
            7 | 10..=15 => 0,
            _ => return Err(Status::INVALID_VALUE),
        })
    }

    fn set_attribute(&mut self, which: u32, value: i32) -> Result {
        match which {
            MAX_DYNAMIC_SHARED if (0..=device::MAX_SHARED_BYTES_PER_BLOCK - self.shared_bytes).contains(&value) => {
                self.max_dynamic_shared = value;
            }
            SHARED_CARVEOUT if (-1..=100).contains(&value) => self.carveout = value,
            // Clusters of one block, and hints about larger ones.
            11..=13 if value <= 1 => {}
            14 | 15 => {}
            _ => return Err(Status::INVALID_VALUE),
        }
        Ok(())
    }

    pub fn blocks_per_multiprocessor(&self, threads: i32, dynamic_shared: u64) -> i32 {
        if !(1..=self.max_threads()).contains(&threads) || dynamic_shared > self.max_dynamic_shared as u64 {
            return 0;
        }
        let shared = self.shared_bytes.saturating_add(dynamic_shared as i32 + device::RESERVED_SHARED_BYTES_PER_BLOCK);
        (device::MAX_THREADS_PER_MULTIPROCESSOR / (threads as u32).next_multiple_of(32) as i32)
            .min(device::SHARED_BYTES_PER_MULTIPROCESSOR / shared)
            .min(device::MAX_BLOCKS_PER_MULTIPROCESSOR)
    }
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
    with_device(device, |driver| {
        let sm = driver.sm;
        out.write(driver.function(function)?.attribute(which, sm)?)
    })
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
    grid.write(blocks * MULTIPROCESSORS).and(block.write(threads))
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

    fn cuFuncSetCacheConfig | cuFuncSetSharedMemConfig(function: Handle, preference: u32) {
        with_function(function, |_| ensure(preference <= 3))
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
            let share = device::SHARED_BYTES_PER_MULTIPROCESSOR / blocks - device::RESERVED_SHARED_BYTES_PER_BLOCK;
            out.write((share - function.shared_bytes).min(function.max_dynamic_shared) as u64)
        })
    }
}
