//! Virtual memory: reserving addresses, making and sharing physical memory, and mapping it.

use std::fs::File;
use std::os::fd::{BorrowedFd, IntoRawFd};

use warpsmith_driver::process::{wait_for_all_work, with_driver};
use warpsmith_driver::{Access, Error, GRANULARITY, PhysicalId, Result, ensure};
use warpsmith_ffi::{In, Out};

use crate::managed::Location;

const ALLOCATION_PINNED: u32 = 1;
const HANDLE_NONE: u32 = 0;
const HANDLE_DESCRIPTOR: u32 = 1;
const RECOMMENDED_GRANULARITY: u32 = 1;

/// `CUmemAllocationProp`
#[derive(Clone, Copy)]
#[repr(C)]
struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    _security: usize,
    /// Compression, which is only a hint, and uses that the device does not claim to serve.
    _flags: u64,
}

/// `CUmemAccessDesc`
#[derive(Clone, Copy)]
#[repr(C)]
struct Grant {
    location: Location,
    flags: u32,
}

/// Only the device has such memory, and only the device can use it.
fn check_on_device(location: Location) -> Result {
    location.check()?;
    if location == Location::of_device(0) { Ok(()) } else { Err(Error::NotSupported) }
}

impl Properties {
    fn check(self) -> Result<Properties> {
        ensure(self.allocation_type == ALLOCATION_PINNED)?;
        check_on_device(self.location).map(|()| self)
    }
}

fn check_is_descriptor(handle_type: u32) -> Result {
    if handle_type == HANDLE_DESCRIPTOR { Ok(()) } else { Err(Error::NotSupported) }
}

entry_points! {
    fn cuMemGetAllocationGranularity(out: Out<u64>, properties: In<Properties>, option: u32) {
        with_driver(|_| {
            ensure(option <= RECOMMENDED_GRANULARITY)?;
            properties.read()?.check().and_then(|_| out.write(GRANULARITY))
        })
    }

    /// The address that a program would like is only a hint.
    fn cuMemAddressReserve(out: Out<u64>, size: u64, alignment: u64, _hint: u64, flags: u64) {
        with_driver(|driver| {
            ensure(flags == 0)?;
            out.required()?.write(driver.reserve_addresses(size, alignment)?)
        })
    }

    fn cuMemAddressFree(address: u64, size: u64) {
        with_driver(|driver| driver.free_addresses(address, size))
    }

    fn cuMemCreate(out: Out<PhysicalId>, size: u64, properties: In<Properties>, flags: u64) {
        with_driver(|driver| {
            ensure(flags == 0)?;
            let handle_types = properties.read()?.check()?.handle_types;
            let is_exportable = handle_types != HANDLE_NONE;
            if is_exportable {
                check_is_descriptor(handle_types)?;
            }
            out.required()?.write(driver.create_physical(size, is_exportable)?)
        })
    }

    fn cuMemRelease(physical: PhysicalId) {
        with_driver(|driver| driver.release_physical(physical))
    }

    fn cuMemRetainAllocationHandle(out: Out<PhysicalId>, address: u64) {
        with_driver(|driver| out.required()?.write(driver.retain_physical(address)?))
    }

    fn cuMemGetAllocationPropertiesFromHandle(out: Out<Properties>, physical: PhysicalId) {
        with_driver(|driver| {
            let handle_types = if driver.is_exportable(physical)? { HANDLE_DESCRIPTOR } else { HANDLE_NONE };
            let location = Location::of_device(0);
            out.write(Properties { allocation_type: ALLOCATION_PINNED, handle_types, location, _security: 0, _flags: 0 })
        })
    }

    fn cuMemMap(address: u64, size: u64, offset: u64, physical: PhysicalId, flags: u64) {
        with_driver(|driver| ensure(flags == 0).and_then(|()| driver.map(address, size, physical, offset)))
    }

    fn cuMemUnmap(address: u64, size: u64) {
        wait_for_all_work()?;
        with_driver(|driver| driver.unmap(address, size))
    }

    fn cuMemSetAccess(address: u64, size: u64, grants: In<Grant>, count: usize) {
        let grants = grants.slice(count)?;
        grants.iter().try_for_each(|grant| check_on_device(grant.location))?;
        let flags = grants.last().ok_or(Error::InvalidValue)?.flags;
        let mut all = [Access::None, Access::Read, Access::ReadWrite].into_iter();
        let access = all.find(|access| *access as u32 == flags).ok_or(Error::InvalidValue)?;
        // Work that is queued keeps the access that it had.
        if access != Access::ReadWrite && with_driver(|driver| driver.access_at(address))? != Access::None {
            wait_for_all_work()?;
        }
        with_driver(|driver| driver.set_access(address, size, access))
    }

    fn cuMemGetAccess(out: Out<u64>, location: In<Location>, address: u64) {
        with_driver(|driver| {
            check_on_device(location.read()?)?;
            out.write(driver.access_at(address)? as u64)
        })
    }

    fn cuMemExportToShareableHandle(out: Out<i32>, physical: PhysicalId, handle_type: u32, flags: u64) {
        with_driver(|driver| {
            ensure(flags == 0).and(check_is_descriptor(handle_type))?;
            out.required()?.write(driver.export_physical(physical)?.into_raw_fd())
        })
    }

    fn cuMemImportFromShareableHandle(out: Out<PhysicalId>, descriptor: usize, handle_type: u32) {
        with_driver(|driver| {
            check_is_descriptor(handle_type)?;
            let descriptor = i32::try_from(descriptor).map_err(|_| Error::InvalidValue)?;
            // SAFETY: the program keeps it open during the call.
            let own = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned();
            out.required()?.write(driver.import_physical(File::from(own.map_err(|_| Error::InvalidValue)?))?)
        })
    }
}
