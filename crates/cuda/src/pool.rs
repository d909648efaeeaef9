//! Allocation in stream order. A pool keeps nothing back: it only counts what is in use.

use warpsmith_ffi::{Handle, Handles, In, Out};

use crate::device::with_device;
use crate::memory::Kind;
use crate::state::{Driver, with_driver};
use crate::status::{Result, Status, ensure};
use crate::stream::with_stream;

const ALLOCATION_PINNED: u32 = 1;
const LOCATION_DEVICE: u32 = 1;
const READ_AND_WRITE: u32 = 3;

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
    /// Of what is reserved, and of what is used. Each can be reset alone.
    high_marks: [u64; 2],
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

    fn get(&mut self, handle: Handle) -> Result<&mut Pool> {
        self.all.get_mut(&handle).ok_or(Status::INVALID_VALUE)
    }
}

/// Also gives how many of the pool's bytes are in use.
fn pool_and_use(driver: &mut Driver, pool: Handle) -> Result<(&mut Pool, u64)> {
    let own = driver.allocations.values().filter(|allocation| allocation.kind == Kind::Pooled { pool });
    Ok((driver.pools.get(pool)?, own.map(|allocation| allocation.size).sum()))
}

fn allocate(out: Out<u64>, size: u64, pool: Option<Handle>, stream: Handle) -> Result {
    with_stream(stream, |driver, context| {
        let (handle, out) = (pool.unwrap_or(driver.pools.current), out.required()?);
        let (pool, used) = pool_and_use(driver, handle)?;
        if pool.max_size != 0 && used.saturating_add(size) > pool.max_size {
            return Err(Status::OUT_OF_MEMORY);
        }
        let address = if size == 0 { 0 } else { driver.allocate(size, Kind::Pooled { pool: handle }, context)? };
        driver.pools.get(handle)?.high_marks.iter_mut().for_each(|mark| *mark = (used + size).max(*mark));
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
            let (pool, used) = pool_and_use(driver, pool)?;
            match which as usize {
                kind @ 1..=3 => out.cast().write(i32::from(!pool.forbids_reuse[kind - 1])),
                4 => out.write(pool.release_threshold),
                5 | 7 => out.write(used),
                mark @ (6 | 8) => out.write(pool.high_marks[mark / 8]),
                _ => Err(Status::INVALID_VALUE),
            }
        })
    }

    fn cuMemPoolSetAttribute(pool: Handle, which: u32, value: In<u64>) {
        with_driver(|driver| {
            let (pool, used) = pool_and_use(driver, pool)?;
            match which as usize {
                kind @ 1..=3 => pool.forbids_reuse[kind - 1] = value.cast::<i32>().read()? == 0,
                4 => pool.release_threshold = value.read()?,
                mark @ (6 | 8) if value.read()? == 0 => pool.high_marks[mark / 8] = used,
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
