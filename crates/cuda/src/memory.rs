//! Allocating device, pinned and managed memory, and registering the program's own.

use warpsmith_driver::device::PITCH_ALIGNMENT;
use warpsmith_driver::process::{with_context, with_owner_of};
use warpsmith_driver::{AllocationKind, Error, Result, ensure};
use warpsmith_ffi::Out;

const HOST_ALLOC_DEVICE_MAP: u32 = 2;
const ALL_HOST_ALLOC_FLAGS: u32 = 7;
const REGISTER_READ_ONLY: u32 = 8;
const ALL_REGISTER_FLAGS: u32 = 15;

fn allocate_device(out: Out<u64>, size: u64, is_valid: bool) -> Result {
    with_context(|driver, context| {
        ensure(is_valid && size > 0)?;
        out.required()?.write(driver.allocate_device(context, size)?)
    })
}

fn allocate_pinned(out: Out<u64>, size: u64, flags: u32) -> Result {
    with_context(|driver, context| {
        ensure(flags <= ALL_HOST_ALLOC_FLAGS)?;
        out.required()?.write(driver.allocate_pinned(context, size, flags)?)
    })
}

entry_points! {
    fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) {
        with_context(|driver, _| {
            free.offer(driver.free_memory());
            total.offer(driver.total_memory);
            Ok(())
        })
    }

    fn cuMemAlloc_v2(out: Out<u64>, size: u64) {
        allocate_device(out, size, true)
    }

    fn cuMemAllocPitch_v2(out: Out<u64>, pitch_out: Out<u64>, width: u64, height: u64, element_size: u32) {
        let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).unwrap_or(u64::MAX);
        let is_valid = matches!(element_size, 4 | 8 | 16) && !pitch_out.is_null();
        allocate_device(out, pitch.saturating_mul(height), is_valid)?;
        pitch_out.write(pitch)
    }

    fn cuMemAllocManaged(out: Out<u64>, size: u64, attachment: u32) {
        with_context(|driver, context| {
            ensure(matches!(attachment, 1 | 2) && size > 0)?;
            out.required()?.write(driver.allocate_managed(context, size)?)
        })
    }

    fn cuMemAllocHost_v2(out: Out<u64>, size: u64) {
        allocate_pinned(out, size, HOST_ALLOC_DEVICE_MAP)
    }

    fn cuMemHostAlloc(out: Out<u64>, size: u64, flags: u32) {
        allocate_pinned(out, size, flags)
    }

    fn cuMemFree_v2(address: u64) {
        with_owner_of(address, |driver| driver.free(address))
    }

    fn cuMemFreeHost(address: u64) {
        with_owner_of(address, |driver| driver.free_pinned(address))
    }

    fn cuMemHostRegister_v2 | cuMemHostRegister(host: *mut u8, size: u64, flags: u32) {
        with_context(|driver, context| {
            ensure(flags <= ALL_REGISTER_FLAGS)?;
            // SAFETY: the program keeps registered memory valid until it unregisters it.
            unsafe { driver.register(context, host, size, flags & REGISTER_READ_ONLY != 0, None) }
        })
    }

    fn cuMemHostUnregister(address: u64) {
        with_owner_of(address, |driver| driver.unregister(address))
    }

    fn cuMemHostGetDevicePointer_v2(out: Out<u64>, address: u64, flags: u32) {
        with_context(|driver, _| {
            ensure(flags == 0 && driver.allocation_holding(address).is_some_and(|it| it.kind.is_host_visible()))?;
            out.write(address)
        })
    }

    fn cuMemHostGetFlags(out: Out<u32>, address: u64) {
        with_context(|driver, _| match driver.allocation_holding(address).map(|allocation| allocation.kind) {
            Some(AllocationKind::Pinned { flags }) => out.write(flags),
            _ => Err(Error::InvalidValue),
        })
    }

    fn cuMemGetAddressRange_v2(start: Out<u64>, size: Out<u64>, address: u64) {
        with_context(|driver, _| {
            let allocation = driver.allocation_holding(address).ok_or(Error::NotFound)?;
            start.offer(allocation.start);
            size.offer(allocation.size);
            Ok(())
        })
    }
}
