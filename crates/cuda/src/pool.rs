//! Allocation in stream order, and memory pools.

use warpsmith_driver::process::{with_device, with_driver, with_stream};
use warpsmith_driver::{Command, Error, PoolId, Result, StreamId, ensure};
use warpsmith_ffi::{In, Out};

const ALLOCATION_PINNED: u32 = 1;
const LOCATION_DEVICE: u32 = 1;
const LOCATION_HOST_NODE: u32 = 3;
const READ_AND_WRITE: u32 = 3;
/// As a `CUmemAccessDesc`: a location's type and number, and then its access.
pub const DEVICE_ACCESS: [u32; 3] = [LOCATION_DEVICE, 0, READ_AND_WRITE];

// `CUmemPool_attribute`
const FIRST_REUSE: usize = 1;
const LAST_REUSE: usize = 3;
const RELEASE_THRESHOLD: usize = 4;
const RESERVED: usize = 5;
const MOST_RESERVED: usize = 6;
const USED: usize = 7;
const MOST_USED: usize = 8;

/// `CUmemPoolProps`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    device: i32,
    _security: usize,
    /// Zero for no limit.
    max_size: u64,
    _reserved: [u64; 7],
}

impl Properties {
    pub const OF_DEVICE: Properties = Properties {
        allocation_type: ALLOCATION_PINNED,
        handle_types: 0,
        location_type: LOCATION_DEVICE,
        device: 0,
        _security: 0,
        max_size: 0,
        _reserved: [0; 7],
    };

    pub fn check(self) -> Result {
        ensure(matches!(self.location_type, LOCATION_DEVICE | LOCATION_HOST_NODE))?;
        if self.handle_types != 0 || self.location_type != LOCATION_DEVICE {
            return Err(Error::NotSupported);
        }
        ensure(self.allocation_type == ALLOCATION_PINNED && self.device == 0)
    }
}

fn allocate(out: Out<u64>, size: u64, pool: Option<PoolId>, stream: StreamId) -> Result {
    with_stream(stream, |driver, queue| {
        out.required()?.write(driver.allocate_pooled(queue, size, pool.unwrap_or(driver.pools.current()))?)
    })
}

entry_points! {
    fn cuMemAllocAsync | cuMemAllocAsync_ptsz(out: Out<u64>, size: u64, stream: StreamId) {
        allocate(out, size, None, stream)
    }

    fn cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz(out: Out<u64>, size: u64, pool: PoolId, stream: StreamId) {
        allocate(out, size, Some(pool), stream)
    }

    fn cuMemFreeAsync | cuMemFreeAsync_ptsz(address: u64, stream: StreamId) {
        with_stream(stream, |driver, queue| driver.submit(queue, Command::Free(address)))
    }

    fn cuDeviceGetDefaultMemPool(out: Out<PoolId>, device: i32) {
        with_device(device, |driver| out.write(driver.pools.default_pool()))
    }

    fn cuDeviceGetMemPool(out: Out<PoolId>, device: i32) {
        with_device(device, |driver| out.write(driver.pools.current()))
    }

    fn cuDeviceSetMemPool(device: i32, pool: PoolId) {
        with_device(device, |driver| driver.pools.set_current(pool))
    }

    fn cuMemPoolCreate(out: Out<PoolId>, properties: In<Properties>) {
        with_driver(|driver| {
            let properties = properties.read()?;
            properties.check()?;
            out.required()?.write(driver.pools.create(Some(properties.max_size).filter(|size| *size != 0)))
        })
    }

    fn cuMemPoolDestroy(pool: PoolId) {
        with_driver(|driver| driver.pools.destroy(pool))
    }

    fn cuMemPoolTrimTo(pool: PoolId, _bytes: u64) {
        with_driver(|driver| driver.pools.get(pool).map(drop))
    }

    fn cuMemPoolGetAttribute(pool: PoolId, which: u32, out: Out<u64>) {
        with_driver(|driver| {
            let pool = driver.pools.get(pool)?;
            match which as usize {
                kind @ FIRST_REUSE..=LAST_REUSE => out.cast().write(i32::from(!pool.forbids_reuse[kind - FIRST_REUSE])),
                RELEASE_THRESHOLD => out.write(pool.release_threshold),
                RESERVED | USED => out.write(pool.used()),
                MOST_RESERVED => out.write(pool.most_reserved),
                MOST_USED => out.write(pool.most_used),
                _ => Err(Error::InvalidValue),
            }
        })
    }

    fn cuMemPoolSetAttribute(pool: PoolId, which: u32, value: In<u64>) {
        with_driver(|driver| {
            let pool = driver.pools.get(pool)?;
            match which as usize {
                kind @ FIRST_REUSE..=LAST_REUSE => {
                    pool.forbids_reuse[kind - FIRST_REUSE] = value.cast::<i32>().read()? == 0;
                }
                RELEASE_THRESHOLD => pool.release_threshold = value.read()?,
                MOST_RESERVED if value.read()? == 0 => pool.most_reserved = pool.used(),
                MOST_USED if value.read()? == 0 => pool.most_used = pool.used(),
                _ => return Err(Error::InvalidValue),
            }
            Ok(())
        })
    }

    fn cuMemPoolGetAccess(out: Out<u32>, pool: PoolId, _location: usize) {
        with_driver(|driver| driver.pools.get(pool).and_then(|_| out.write(READ_AND_WRITE)))
    }

    /// The only device cannot lose its access.
    fn cuMemPoolSetAccess(pool: PoolId, descriptions: In<[u32; 3]>, count: usize) {
        with_driver(|driver| {
            driver.pools.get(pool)?;
            ensure(descriptions.slice(count)?.iter().all(|access| *access == DEVICE_ACCESS))
        })
    }
}
