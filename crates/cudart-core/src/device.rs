//! Choosing a device, its settings, and resetting it.

use crate::driver::{current_context, fetch, use_device};
use crate::prelude::*;

/// Host memory can always be mapped, so the driver does not keep this flag.
const MAP_HOST: u32 = 8;
const INIT_FLAGS_ARE_VALID: u32 = 1;

/// The thread's device. Asking makes no context.
pub fn current() -> Result<i32> {
    current_context()?;
    Ok(fetch(|out| call!(once cuCtxGetDevice(out))).unwrap_or(0))
}

pub fn attribute(which: u32, device: i32) -> Result<i32> {
    fetch(|out| call!(cuDeviceGetAttribute(out, which, device)))
}

pub fn check(device: i32) -> Result {
    fetch::<i32>(|out| call!(cuDeviceGet(out, device))).map(drop)
}

pub fn reset() -> Result {
    call!(cuDevicePrimaryCtxReset_v2(current()?))
}

pub fn primary_context(device: i32) -> Result<Handle> {
    fetch(|out| call!(cuDevicePrimaryCtxRetain(out, device)))
}

fn set_flags(device: i32, flags: u32) -> Result {
    call!(cuDevicePrimaryCtxSetFlags_v2(device, flags & !MAP_HOST))
}

/// The context of a device other than the thread's.
fn peer(device: i32) -> Result<Handle> {
    if device == current()? { Err(Error::InvalidDevice) } else { primary_context(device) }
}

entry_points! {
    /// With no driver it is 0.
    fn cudaDriverGetVersion(out: Out<i32>) {
        out.write(fetch(|version| call!(once cuDriverGetVersion(version))).unwrap_or(0))
    }

    fn cudaGetDeviceCount(out: Out<i32>) {
        out.write::<Error>(0)?;
        call!(cuDeviceGetCount(out))
    }

    fn cudaGetDevice(out: Out<i32>) {
        out.write(current()?)
    }

    fn cudaSetDevice(device: i32) {
        use_device(device)
    }

    fn cudaInitDevice(device: i32, device_flags: u32, flags: u32) {
        ensure(flags <= INIT_FLAGS_ARE_VALID)?;
        if flags == INIT_FLAGS_ARE_VALID {
            set_flags(device, device_flags)?;
        }
        primary_context(device).map(drop)
    }

    /// The driver has one device.
    fn cudaChooseDevice(out: Out<i32>, wishes: Pointer) {
        ensure(wishes != NULL)?;
        check(0)?;
        out.write(0)
    }

    fn cudaSetValidDevices(devices: In<i32>, count: i32) {
        ensure(count >= 0)?;
        devices.slice(count as usize)?.iter().copied().try_for_each(check)
    }

    fn cudaSetDeviceFlags(flags: u32) {
        set_flags(current()?, flags)
    }

    fn cudaGetDeviceFlags(out: Out<u32>) {
        let device = current()?;
        let mut is_active = 0i32;
        let flags: u32 = fetch(|flags| call!(once cuCtxGetFlags(flags)))
            .or_else(|_| fetch(|flags| call!(cuDevicePrimaryCtxGetState(device, flags, &raw mut is_active))))?;
        out.write(flags | MAP_HOST)
    }

    fn cudaDeviceReset() {
        reset()
    }

    fn cudaDeviceEnablePeerAccess(device: i32, flags: u32) {
        call!(cuCtxEnablePeerAccess(peer(device)?, flags))
    }

    fn cudaDeviceDisablePeerAccess(device: i32) {
        call!(cuCtxDisablePeerAccess(peer(device)?))
    }

    /// No device is a peer of itself, and there is no other.
    fn cudaDeviceGetP2PAttribute(_out: Pointer, _which: u32, _from: i32, _to: i32) {
        check(0).and(Err(Error::InvalidDevice))
    }
}

forward! {
    cudaDeviceSynchronize => cuCtxSynchronize();
    cudaDeviceGetAttribute => cuDeviceGetAttribute(out: Pointer, which: u32, device: i32);
    cudaDeviceGetByPCIBusId => cuDeviceGetByPCIBusId(out: Pointer, address: Pointer);
    cudaDeviceGetPCIBusId => cuDeviceGetPCIBusId(out: Pointer, capacity: i32, device: i32);
    cudaDeviceCanAccessPeer => cuDeviceCanAccessPeer(out: Pointer, device: i32, peer: i32);
    cudaDeviceGetLimit => cuCtxGetLimit(out: Pointer, limit: u32);
    cudaDeviceSetLimit => cuCtxSetLimit(limit: u32, value: usize);
    cudaDeviceGetCacheConfig => cuCtxGetCacheConfig(out: Pointer);
    cudaDeviceSetCacheConfig => cuCtxSetCacheConfig(preference: u32);
    cudaDeviceGetSharedMemConfig => cuCtxGetSharedMemConfig(out: Pointer);
    cudaDeviceSetSharedMemConfig => cuCtxSetSharedMemConfig(bank_size: u32);
    cudaDeviceGetStreamPriorityRange => cuCtxGetStreamPriorityRange(least: Pointer, greatest: Pointer);
    cudaCtxResetPersistingL2Cache => cuCtxResetPersistingL2Cache();
    cudaProfilerStart => cuProfilerStart();
    cudaProfilerStop => cuProfilerStop();
}
