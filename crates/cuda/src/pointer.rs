//! Questions about an address, and advice on managed memory. That never moves here, so the advice is only checked.

use warpsmith_ffi::{Handle, In, Out};

use crate::memory::{Allocation, Kind};
use crate::state::{Driver, with_context, with_driver};
use crate::status::{Result, Status, ensure};
use crate::stream::with_stream;

const SYNC_OPERATIONS: u32 = 6;
const HOST_POINTER: u32 = 4;
const MEMORY_TYPE_HOST: u32 = 1;
const MEMORY_TYPE_DEVICE: u32 = 2;
const DEVICE_CPU: i32 = -1;
const DEVICE_INVALID: i32 = -2;
const READ_AND_WRITE: u32 = 3;

/// Writes a `CUpointer_attribute`, in the type that it has. An address that is in no allocation gets the null answer.
fn answer(which: u32, address: u64, found: Option<(u64, &Allocation)>, out: Out<u8>) -> Result {
    let (start, allocation) = found.unzip();
    let kind = allocation.map(|allocation| allocation.kind);
    let wide = |value: Option<u64>| out.cast().write(value.unwrap_or(0));
    let narrow = |value: Option<u32>| out.cast().write(value.unwrap_or(0));
    let is_pinned = |kind: Kind| kind.is_host_visible() && kind != Kind::Managed;
    match which {
        1 => wide(allocation.map(|allocation| allocation.context.0 as u64)),
        2 => narrow(kind.map(|kind| if is_pinned(kind) { MEMORY_TYPE_HOST } else { MEMORY_TYPE_DEVICE })),
        3 => wide(found.map(|_| address)),
        HOST_POINTER => wide(kind.filter(|kind| kind.is_host_visible()).map(|_| address)),
        SYNC_OPERATIONS => narrow(allocation.map(|allocation| allocation.syncs_operations.into())),
        7 | 20 => wide(allocation.map(|allocation| allocation.id)),
        8 => narrow(kind.map(|kind| (kind == Kind::Managed).into())),
        9 => out.cast().write(if found.is_some() { 0 } else { DEVICE_INVALID }),
        11 | 19 => wide(start),
        12 | 18 => wide(allocation.map(|allocation| allocation.size)),
        16 => narrow(found.map(|_| READ_AND_WRITE)),
        17 => wide(if let Some(Kind::Pooled { pool }) = kind { Some(pool.0 as u64) } else { None }),
        // The booleans: whether it is mapped, and what it is capable of. Callers give them one byte or four.
        13 => out.write(found.is_some().into()),
        10 | 15 | 21 => out.write(0),
        14 => narrow(None),
        _ => Err(Status::INVALID_VALUE),
    }
}

/// A size of 0 stands for the whole allocation.
fn check_managed(driver: &mut Driver, address: u64, size: u64) -> Result {
    let fits = |(start, it): (u64, &mut Allocation)| it.kind == Kind::Managed && size <= it.size - (address - start);
    ensure(driver.allocation_at(address).is_some_and(fits))
}

fn check_location(device: i32) -> Result {
    if matches!(device, 0 | DEVICE_CPU) { Ok(()) } else { Err(Status::INVALID_DEVICE) }
}

entry_points! {
    fn cuPointerGetAttribute(out: Out<u8>, which: u32, address: u64) {
        with_driver(|driver| {
            let (start, allocation) = driver.allocation_at(address).ok_or(Status::INVALID_VALUE)?;
            ensure(which != HOST_POINTER || allocation.kind.is_host_visible())?;
            answer(which, address, Some((start, allocation)), out)
        })
    }

    fn cuPointerGetAttributes(count: u32, which: In<u32>, outs: In<Out<u8>>, address: u64) {
        with_driver(|driver| {
            let found = driver.allocation_at(address).map(|(start, allocation)| (start, &*allocation));
            (0..count as usize).try_for_each(|index| answer(which.at(index)?, address, found, outs.at(index)?))
        })
    }

    fn cuPointerSetAttribute(value: In<u8>, which: u32, address: u64) {
        with_driver(|driver| {
            ensure(which == SYNC_OPERATIONS)?;
            driver.allocation_at(address).ok_or(Status::INVALID_VALUE)?.1.syncs_operations = value.read()? != 0;
            Ok(())
        })
    }

    fn cuMemPrefetchAsync | cuMemPrefetchAsync_ptsz(address: u64, size: u64, device: i32, stream: Handle) {
        with_stream(stream, |driver, _| check_managed(driver, address, size).and(check_location(device)))
    }

    fn cuMemPrefetchAsync_v2 | cuMemPrefetchAsync_v2_ptsz(
        address: u64, size: u64, _location: u64, flags: u32, stream: Handle,
    ) {
        with_stream(stream, |driver, _| check_managed(driver, address, size).and(ensure(flags == 0)))
    }

    fn cuMemAdvise(address: u64, size: u64, advice: u32, _device: i32) {
        with_context(|driver, _| check_managed(driver, address, size).and(ensure((1..=6).contains(&advice))))
    }

    fn cuMemAdvise_v2(address: u64, size: u64, advice: u32, _location: u64) {
        with_context(|driver, _| check_managed(driver, address, size).and(ensure((1..=6).contains(&advice))))
    }

    fn cuStreamAttachMemAsync | cuStreamAttachMemAsync_ptsz(stream: Handle, address: u64, size: u64, flags: u32) {
        with_stream(stream, |driver, _| check_managed(driver, address, size).and(ensure(matches!(flags, 1 | 2 | 4))))
    }
}
