//! What the one device says of itself. Its size is an A100's, so that programs choose the launches they would there.

use warpsmith_ffi::{Out, Text};

use crate::state::{Driver, with_driver};
use crate::status::{Result, Status, ensure};

const DRIVER_VERSION: i32 = 12090;
const NAME: &str = "Warpsmith CPU";
const UUID: [u8; 16] = *b"warpsmith-cpu-00";
const PCI_ADDRESS: &str = "0000:00:00.0";
const LAST_ATTRIBUTE: u32 = 143;

pub const MULTIPROCESSORS: i32 = 108;
pub const MAX_THREADS_PER_BLOCK: i32 = 1024;
pub const MAX_THREADS_PER_MULTIPROCESSOR: i32 = 2048;
pub const MAX_BLOCKS_PER_MULTIPROCESSOR: i32 = 32;
/// Unless a kernel asks for more.
pub const SHARED_BYTES_PER_BLOCK: i32 = 48 << 10;
pub const MAX_SHARED_BYTES_PER_BLOCK: i32 = 227 << 10;
pub const RESERVED_SHARED_BYTES_PER_BLOCK: i32 = 1 << 10;
pub const SHARED_BYTES_PER_MULTIPROCESSOR: i32 = MAX_SHARED_BYTES_PER_BLOCK + RESERVED_SHARED_BYTES_PER_BLOCK;
pub const PITCH_ALIGNMENT: usize = 512;

pub fn with_device<T>(device: i32, body: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    with_driver(|driver| if device == 0 { body(driver) } else { Err(Status::INVALID_DEVICE) })
}

/// The device's memory is the host's.
pub fn total_memory() -> u64 {
    // SAFETY: `sysconf` takes any name.
    let [pages, page_size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    pages.max(0) as u64 * page_size as u64
}

/// By `CUdevice_attribute`. What is not named is a feature that the device lacks, such as textures.
fn attribute(which: u32, sm: u8) -> i32 {
    match which {
        1..=3 => MAX_THREADS_PER_BLOCK,
        4 => 64,             // The depth of a block.
        5 | 11 => i32::MAX,  // The width of a grid, and a pitch.
        6 | 7 => 65535,      // The height and the depth of a grid.
        9 => 64 << 10,       // Constant memory.
        10 => 32,            // The size of a warp.
        12 | 82 => 64 << 10, // Registers.
        13 => 1_000_000,     // The clock in kHz: the machine's counts nanoseconds.
        36 => 1_000_000,     // The memory's clock.
        37 => 128,           // The width of the memory's bus.
        38 => 4 << 20,       // The L2 cache.
        51 => 32,            // The alignment of a texture's pitch.
        87 => 2,             // How much faster `f32` is than `f64`.
        131 | 134 => -1,     // NUMA nodes.
        8 => SHARED_BYTES_PER_BLOCK,
        14 | 30 => PITCH_ALIGNMENT as i32,
        16 => MULTIPROCESSORS,
        39 => MAX_THREADS_PER_MULTIPROCESSOR,
        75 => (sm / 10).into(),
        76 => (sm % 10).into(),
        81 => SHARED_BYTES_PER_MULTIPROCESSOR,
        97 => MAX_SHARED_BYTES_PER_BLOCK,
        106 => MAX_BLOCKS_PER_MULTIPROCESSOR,
        111 => RESERVED_SHARED_BYTES_PER_BLOCK,
        // Overlapped copies, concurrent kernels, copy engines, priorities, L1 caches, preemption, sync domains.
        15 | 31 | 40 | 78..=80 | 90 | 126 => 1,
        // Mapped, unified, managed and registered memory, all at the host's addresses and with the host's atomics.
        19 | 41 | 83 | 86 | 89 | 91 | 99 | 101 => 1,
        // Cooperative launches, memory pools, and 64-bit values in streams.
        95 | 115 | 122 | 123 => 1,
        _ => 0,
    }
}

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
        with_driver(|_| {
            let is_ours = address.read()?.split([':', '.']).all(|part| u32::from_str_radix(part, 16) == Ok(0));
            if is_ours { out.write(0) } else { Err(Status::INVALID_DEVICE) }
        })
    }

    fn cuDeviceTotalMem_v2(out: Out<u64>, device: i32) {
        with_device(device, |_| out.write(total_memory()))
    }

    fn cuDeviceGetAttribute(out: Out<i32>, which: u32, device: i32) {
        with_device(device, |driver| {
            ensure((1..=LAST_ATTRIBUTE).contains(&which))?;
            out.write(attribute(which, driver.sm))
        })
    }

    fn cuDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: i32) {
        with_device(device, |driver| major.write(attribute(75, driver.sm)).and(minor.write(attribute(76, driver.sm))))
    }

    /// `CUdevprop` is these attributes in a row.
    fn cuDeviceGetProperties(out: Out<[i32; 14]>, device: i32) {
        with_device(device, |driver| out.write(std::array::from_fn(|index| attribute(index as u32 + 1, driver.sm))))
    }

    fn cuDeviceCanAccessPeer(out: Out<i32>, device: i32, peer: i32) {
        with_device(device | peer, |_| out.write(0))
    }

    fn cuDeviceGetExecAffinitySupport(out: Out<i32>, _kind: u32, device: i32) {
        with_device(device, |_| out.write(0))
    }
}
