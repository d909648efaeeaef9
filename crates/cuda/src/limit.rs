//! A context's limits. Those of the stack and the heap bound its kernels, and the rest are kept to be read back.

use warpsmith_ffi::Out;
use warpsmith_ptx::Gpu;

use crate::context::with_current;
use crate::device::total_memory;
use crate::status::{Result, Status, ensure};

// `CUlimit`
pub const STACK: usize = 0;
const PRINTF_BUFFER: usize = 1;
pub const HEAP: usize = 2;
const SYNC_DEPTH: usize = 3;
const L2_FETCH_BYTES: usize = 5;
const COUNT: usize = 10;

pub const DEFAULTS: [u64; 7] = [1 << 10, 1 << 20, 8 << 20, 2, 2048, 64, 0];

fn index(which: u32, gpu: &Gpu) -> Result<usize> {
    let which = which as usize;
    ensure(which < COUNT)?;
    let is_supported = which < DEFAULTS.len() && (which != SYNC_DEPTH || gpu.sm < 90);
    if is_supported { Ok(which) } else { Err(Status::UNSUPPORTED_LIMIT) }
}

entry_points! {
    fn cuCtxGetLimit(out: Out<u64>, which: u32) {
        with_current(|driver, handle| {
            let which = index(which, driver.gpu)?;
            out.write(driver.context(handle)?.limits[which])
        })
    }

    fn cuCtxSetLimit(which: u32, value: u64) {
        with_current(|driver, handle| {
            let which = index(which, driver.gpu)?;
            let has_heap = driver.cpu.memory().has_heap(handle.0 as u64);
            let context = driver.context(handle)?;
            ensure(match which {
                STACK => value <= Gpu::MAX_LOCAL_BYTES.into(),
                PRINTF_BUFFER => !context.has_used_printf,
                HEAP => !has_heap,
                L2_FETCH_BYTES => value <= 128,
                _ => true,
            })?;
            if matches!(which, PRINTF_BUFFER | HEAP) && value > total_memory() {
                return Err(Status::OUT_OF_MEMORY);
            }
            context.limits[which] = value;
            Ok(())
        })
    }
}
