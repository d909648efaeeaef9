//! Questions about an address.

use warpsmith_driver::process::{current, with_driver};
use warpsmith_driver::{Allocation, AllocationKind, Driver, Error, Result, ensure};
use warpsmith_ffi::{In, Out};

// `CUpointer_attribute`
const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const SYNC_OPERATIONS: u32 = 6;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const IS_IPC_CAPABLE: u32 = 10;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const IS_MAPPED: u32 = 13;
const HANDLE_TYPES: u32 = 14;
const IS_RDMA_CAPABLE: u32 = 15;
const ACCESS_FLAGS: u32 = 16;
const POOL: u32 = 17;
const MAPPING_SIZE: u32 = 18;
const MAPPING_START: u32 = 19;
const BLOCK_ID: u32 = 20;
const CAN_DECOMPRESS: u32 = 21;

const MEMORY_TYPE_HOST: u32 = 1;
const MEMORY_TYPE_DEVICE: u32 = 2;
pub const DEVICE_INVALID: i32 = -2;
const READ_AND_WRITE: u32 = 3;

/// Writes a `CUpointer_attribute`, in the type that it has. An address that is in no allocation gets the null answer.
fn answer(driver: &mut Driver, which: u32, address: u64, allocation: Option<Allocation>, out: Out<u8>) -> Result {
    let kind = allocation.map(|allocation| allocation.kind);
    let wide = |value: Option<u64>| out.cast().write(value.unwrap_or(0));
    let narrow = |value: Option<u32>| out.cast().write(value.unwrap_or(0));
    match which {
        CONTEXT => wide(allocation.and_then(|allocation| allocation.context).map(|context| context.0 as u64)),
        MEMORY_TYPE => narrow(kind.map(|kind| if kind.is_pinned() { MEMORY_TYPE_HOST } else { MEMORY_TYPE_DEVICE })),
        DEVICE_POINTER => wide(allocation.map(|_| address)),
        HOST_POINTER => wide(kind.filter(|kind| kind.is_host_visible()).map(|_| address)),
        SYNC_OPERATIONS => narrow(allocation.map(|allocation| allocation.syncs_operations.into())),
        BUFFER_ID | BLOCK_ID => wide(allocation.map(|allocation| allocation.id)),
        IS_MANAGED => narrow(kind.map(|kind| kind.is_managed().into())),
        DEVICE_ORDINAL => out.cast().write(if allocation.is_some() { 0 } else { DEVICE_INVALID }),
        RANGE_START if let Some(reserved) = driver.reservation_holding(address) => wide(Some(reserved.start)),
        RANGE_SIZE if let Some(reserved) = driver.reservation_holding(address) => {
            wide(Some(reserved.end - reserved.start))
        }
        ACCESS_FLAGS if let Ok(access) = driver.access_at(address) => narrow(Some(access as u32)),
        RANGE_START | MAPPING_START => wide(allocation.map(|allocation| allocation.start)),
        RANGE_SIZE | MAPPING_SIZE => wide(allocation.map(|allocation| allocation.size)),
        ACCESS_FLAGS => narrow(allocation.map(|_| READ_AND_WRITE)),
        POOL => wide(if let Some(AllocationKind::Pooled(pool)) = kind { Some(pool.0 as u64) } else { None }),
        // The booleans: whether it is mapped, and what it is capable of. Callers give them one byte or four.
        IS_MAPPED => out.write(allocation.is_some().into()),
        IS_IPC_CAPABLE => out.write((kind == Some(AllocationKind::Device)).into()),
        IS_RDMA_CAPABLE | CAN_DECOMPRESS => out.write(0),
        HANDLE_TYPES => narrow(Some(driver.is_exportable_at(address).into())),
        _ => Err(Error::InvalidValue),
    }
}

entry_points! {
    fn cuPointerGetAttribute(out: Out<u8>, which: u32, address: u64) {
        with_driver(|driver| {
            if which == DEVICE_POINTER && current().is_none() {
                return Err(Error::InvalidContext);
            }
            let allocation = driver.allocation_holding(address).ok_or(Error::InvalidValue)?;
            ensure(which != HOST_POINTER || allocation.kind.is_host_visible())?;
            answer(driver, which, address, Some(allocation), out)
        })
    }

    fn cuPointerGetAttributes(count: u32, which: In<u32>, outs: In<Out<u8>>, address: u64) {
        with_driver(|driver| {
            let found = driver.allocation_holding(address);
            (0..count as usize).try_for_each(|index| answer(driver, which.at(index)?, address, found, outs.at(index)?))
        })
    }

    fn cuPointerSetAttribute(value: In<u8>, which: u32, address: u64) {
        with_driver(|driver| {
            ensure(which == SYNC_OPERATIONS)?;
            driver.set_syncs_operations(address, value.read()? != 0)
        })
    }
}
