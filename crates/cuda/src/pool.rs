//! Allocation in stream order. A pool keeps nothing back: it only counts what is in use.

use warpsmith_ffi::{Handle, Handles, In, Out};

use crate::device::with_device;
use crate::memory::Kind;
use crate::state::{Driver, with_driver};
use crate::status::{Result, Status, ensure};
use crate::stream::with_stream;

const ALLOCATION_PINNED: u32 = 1;
const LOCATION_DEVICE: u32 = 1;
const LOCATION_HOST_NODE: u32 = 3;
const READ_AND_WRITE: u32 = 3;

// `CUmemPool_attribute`
const FIRST_REUSE: usize = 1;
const LAST_REUSE: usize = 3;
const RELEASE_THRESHOLD: usize = 4;
const RESERVED: usize = 5;
const MOST_RESERVED: usize = 6;
const USED: usize = 7;
const MOST_USED: usize = 8;

pub struct Pools {
    all: Handles<Pool>,
    default: Handle,
    current: Handle,
}

#[derive(Default)]
struct Pool {
    /// For each of the three kinds of reuse, whether it has been switched off.
    forbids_reuse: [bool; 3],
    release_threshold: u64,
    /// Zero for no limit.
    max_size: u64,
    used: u64,
    /// The two are the same until one of them is reset.
    most_reserved: u64,
    most_used: u64,
}

/// The start of `CUmemPoolProps`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    device: i32,
    _security: usize,
    max_size: u64,
}

impl Pools {
    pub fn new() -> Pools {
        let mut all = Handles::new();
        let default = all.add(Pool::default());
        Pools { all, default, current: default }
    }

    /// The pool may have been destroyed since it gave these bytes.
    pub fn take_back(&mut self, pool: Handle, size: u64) {
        if let Some(pool) = self.all.get_mut(&pool) {
            pool.used -= size;
        }
    }

    fn get(&mut self, handle: Handle) -> Result<&mut Pool> {
        self.all.get_mut(&handle).ok_or(Status::INVALID_VALUE)
    }
}

fn allocate(out: Out<u64>, size: u64, pool: Option<Handle>, stream: Handle) -> Result {
    with_stream(stream, |driver, context| {
        let (handle, out) = (pool.unwrap_or(driver.pools.current), out.required()?);
        let pool = driver.pools.get(handle)?;
        if pool.max_size != 0 && pool.used.saturating_add(size) > pool.max_size {
            return Err(Status::OUT_OF_MEMORY);
        }
        let address = if size == 0 { 0 } else { driver.allocate(size, Kind::Pooled { pool: handle }, context)? };
        let pool = driver.pools.get(handle)?;
        pool.used += size;
        pool.most_reserved = pool.most_reserved.max(pool.used);
        pool.most_used = pool.most_used.max(pool.used);
        out.write(address)
    })
}

entry_points! {
    fn cuMemAllocAsync | cuMemAllocAsync_ptsz(out: Out<u64>, size: u64, stream: Handle) {
        allocate(out, size, None, stream)
    }

    fn cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz(out: Out<u64>, size: u64, pool: Handle, stream: Handle) {
        allocate(out, size, Some(pool), stream)
    }

    fn cuMemFreeAsync | cuMemFreeAsync_ptsz(address: u64, stream: Handle) {
        with_stream(stream, |driver, _| driver.free(address))
    }

    fn cuDeviceGetDefaultMemPool(out: Out<Handle>, device: i32) {
        with_device(device, |driver| out.write(driver.pools.default))
    }

    fn cuDeviceGetMemPool(out: Out<Handle>, device: i32) {
        with_device(device, |driver| out.write(driver.pools.current))
    }

    fn cuDeviceSetMemPool(device: i32, pool: Handle) {
        with_device(device, |driver| driver.pools.get(pool).map(drop).map(|()| driver.pools.current = pool))
    }

    fn cuMemPoolCreate(out: Out<Handle>, properties: In<Properties>) {
        with_driver(|driver| {
            let properties = properties.read()?;
            ensure(matches!(properties.location_type, LOCATION_DEVICE | LOCATION_HOST_NODE))?;
            if properties.handle_types != 0 || properties.location_type != LOCATION_DEVICE {
                return Err(Status::NOT_SUPPORTED);
            }
            ensure(properties.allocation_type == ALLOCATION_PINNED && properties.device == 0)?;
            out.required()?.write(driver.pools.all.add(Pool { max_size: properties.max_size, ..Pool::default() }))
        })
    }

    /// What was allocated from it lasts until it is freed.
    fn cuMemPoolDestroy(pool: Handle) {
        with_driver(|Driver { pools, .. }| {
            ensure(pool != pools.default && pools.all.remove(&pool).is_some())?;
            if pools.current == pool {
                pools.current = pools.default;
            }
            Ok(())
        })
    }

    fn cuMemPoolTrimTo(pool: Handle, _bytes: u64) {
        with_driver(|driver| driver.pools.get(pool).map(drop))
    }

    fn cuMemPoolGetAttribute(pool: Handle, which: u32, out: Out<u64>) {
        with_driver(|driver| {
            let pool = driver.pools.get(pool)?;
            match which as usize {
                kind @ FIRST_REUSE..=LAST_REUSE => out.cast().write(i32::from(!pool.forbids_reuse[kind - FIRST_REUSE])),
                RELEASE_THRESHOLD => out.write(pool.release_threshold),
                RESERVED | USED => out.write(pool.used),
                MOST_RESERVED => out.write(pool.most_reserved),
                MOST_USED => out.write(pool.most_used),
                _ => Err(Status::INVALID_VALUE),
            }
        })
    }

    fn cuMemPoolSetAttribute(pool: Handle, which: u32, value: In<u64>) {
        with_driver(|driver| {
            let pool = driver.pools.get(pool)?;
            match which as usize {
                kind @ FIRST_REUSE..=LAST_REUSE => {
                    pool.forbids_reuse[kind - FIRST_REUSE] = value.cast::<i32>().read()? == 0;
                }
                RELEASE_THRESHOLD => pool.release_threshold = value.read()?,
                MOST_RESERVED if value.read()? == 0 => pool.most_reserved = pool.used,
                MOST_USED if value.read()? == 0 => pool.most_used = pool.used,
                _ => return Err(Status::INVALID_VALUE),
            }
            Ok(())
        })
    }

    fn cuMemPoolGetAccess(out: Out<u32>, pool: Handle, _location: usize) {
        with_driver(|driver| driver.pools.get(pool).and_then(|_| out.write(READ_AND_WRITE)))
    }

    /// Each description is a location's type and number, and then its access. The only device cannot lose its own.
    fn cuMemPoolSetAccess(pool: Handle, descriptions: In<[u32; 3]>, count: usize) {
        with_driver(|driver| {
            driver.pools.get(pool)?;
            ensure(descriptions.slice(count)?.iter().all(|access| *access == [LOCATION_DEVICE, 0, READ_AND_WRITE]))
        })
    }
}
