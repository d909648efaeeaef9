//! What the device says of itself.

use warpsmith_driver::device::{DRIVER_VERSION, NAME, PCI_ADDRESS, UUID, attribute, has_pci_address};
use warpsmith_driver::process::{with_device, with_driver};
use warpsmith_driver::{Error, Result, ensure};
use warpsmith_ffi::{Out, Text};

// `CUdevice_attribute`
const CAPABILITY_MAJOR: u32 = 75;
const CAPABILITY_MINOR: u32 = 76;

fn write_text(out: Out<u8>, text: &str, capacity: i32) -> Result {
    ensure(capacity > 0)?;
    Ok(out.write_text(text, capacity as usize).map(drop)?)
}

entry_points! {
    fn cuDriverGetVersion(out: Out<i32>) {
        out.write(DRIVER_VERSION)
    }

    fn cuDeviceGetCount(out: Out<i32>) {
        with_driver(|_| out.write(1))
    }

    fn cuDeviceGet(out: Out<i32>, ordinal: i32) {
        with_device(ordinal, |_| out.write(ordinal))
    }

    fn cuDeviceGetName(out: Out<u8>, capacity: i32, device: i32) {
        with_device(device, |_| write_text(out, NAME, capacity))
    }

    fn cuDeviceGetUuid_v2 | cuDeviceGetUuid(out: Out<[u8; 16]>, device: i32) {
        with_device(device, |_| out.write(UUID))
    }

    fn cuDeviceGetPCIBusId(out: Out<u8>, capacity: i32, device: i32) {
        with_device(device, |_| write_text(out, PCI_ADDRESS, capacity))
    }

    fn cuDeviceGetByPCIBusId(out: Out<i32>, address: Text) {
        with_driver(|_| if has_pci_address(&address.read()?) { out.write(0) } else { Err(Error::InvalidDevice) })
    }

    fn cuDeviceTotalMem_v2(out: Out<u64>, device: i32) {
        with_device(device, |driver| out.write(driver.total_memory))
    }

    fn cuDeviceGetAttribute(out: Out<i32>, which: u32, device: i32) {
        with_device(device, |driver| out.write(attribute(which, driver.gpu)?))
    }

    fn cuDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: i32) {
        with_device(device, |driver| {
            let wrote_major = major.write(attribute(CAPABILITY_MAJOR, driver.gpu)?);
            wrote_major.and(minor.write(attribute(CAPABILITY_MINOR, driver.gpu)?))
        })
    }

    /// `CUdevprop` is the first 14 attributes in a row.
    fn cuDeviceGetProperties(out: Out<i32>, device: i32) {
        with_device(device, |driver| {
            out.write_all(&(1..=14).map(|which| attribute(which, driver.gpu)).collect::<Result<Vec<_>>>()?)
        })
    }

    fn cuDeviceCanAccessPeer(out: Out<i32>, device: i32, peer: i32) {
        with_device(device | peer, |_| out.write(0))
    }

    fn cuDeviceGetExecAffinitySupport(out: Out<i32>, _kind: u32, device: i32) {
        with_device(device, |_| out.write(0))
    }
}
