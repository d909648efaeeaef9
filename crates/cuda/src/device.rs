//! What the one device says of itself. Its sizes are those of the GPU that it claims to be.

use warpsmith_ffi::{Out, Text};
use warpsmith_ptx::Gpu;

use crate::state::{Driver, with_driver};
use crate::status::{Result, Status, ensure};

const DRIVER_VERSION: i32 = 12090;
const NAME: &str = "Warpsmith CPU";
const UUID: [u8; 16] = *b"warpsmith-cpu-00";
const PCI_ADDRESS: &str = "0000:00:00.0";
const LAST_ATTRIBUTE: u32 = 161;

pub const MAX_PITCH: u64 = i32::MAX as u64;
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
fn attribute(which: u32, gpu: &Gpu) -> i32 {
    let value = match which {
        1 => Gpu::MAX_THREADS_PER_BLOCK,
        2..=4 => Gpu::MAX_BLOCK[which as usize - 2],
        5..=7 => Gpu::MAX_GRID[which as usize - 5],
        8 => Gpu::DEFAULT_SHARED_BYTES,
        9 => Gpu::CONSTANT_BYTES,
        10 => 32,                                    // The size of a warp.
        12 if matches!(gpu.sm, 53 | 62) => 32 << 10, // A block's registers.
        12 | 82 => 64 << 10,                         // Those, and a multiprocessor's.
        13 => 1_000_000,                             // The clock in kHz: the machine's counts nanoseconds.
        36 => 1_000_000,                             // The memory's clock.
        37 => 128,                                   // The width of the memory's bus.
        51 => 32,                                    // The alignment of a texture's pitch.
        87 => 2,                                     // How much faster `f32` is than `f64`.
        131 | 134 => return -1,                      // NUMA nodes.
        11 => MAX_PITCH as u32,
        14 | 30 => PITCH_ALIGNMENT as u32,
        16 => gpu.multiprocessors,
        38 => gpu.l2_bytes,
        39 => gpu.threads_per_multiprocessor,
        75 => (gpu.sm / 10).into(),
        76 => (gpu.sm % 10).into(),
        81 => gpu.shared_bytes_per_multiprocessor,
        95 => has_cooperative_launches(gpu).into(),
        97 => gpu.max_shared_bytes(),
        106 => gpu.blocks_per_multiprocessor,
        111 => gpu.reserved_shared_bytes(),
        // Overlapped copies, concurrent kernels, copy engines, priorities, L1 caches, preemption, sync domains.
        15 | 31 | 40 | 78..=80 | 90 | 126 => 1,
        // Mapped, unified, managed and registered memory, all at the host's addresses and with the host's atomics.
        19 | 41 | 83 | 86 | 89 | 91 | 99 | 101 => 1,
        // Memory pools, and 64-bit values in streams.
        115 | 122 | 123 => 1,
        _ => 0,
    };
    value as i32
}

pub fn has_cooperative_launches(gpu: &Gpu) -> bool {
    gpu.sm >= 60
}

/// `CUDA_VISIBLE_DEVICES` lists numbers or the starts of UUIDs, and counts up to the first that names no device.
pub fn check_visible(list: &str) -> Result {
    let uuid: String = UUID.iter().map(|byte| format!("{byte:02x}")).collect();
    let is_ours = |entry: &&str| match entry.strip_prefix("GPU-") {
        Some(start) => !start.is_empty() && uuid.starts_with(&start.replace('-', "").to_lowercase()),
        None => entry.parse() == Ok(0),
    };
    match list.split(',').map(str::trim).take_while(is_ours).count() {
        0 => Err(Status::NO_DEVICE),
        1 => Ok(()),
        _ => Err(Status::INVALID_DEVICE),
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
            out.write(attribute(which, driver.gpu))
        })
    }

    fn cuDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: i32) {
        with_device(device, |driver| major.write(attribute(75, driver.gpu)).and(minor.write(attribute(76, driver.gpu))))
    }

    /// `CUdevprop` is these attributes in a row.
    fn cuDeviceGetProperties(out: Out<[i32; 14]>, device: i32) {
        with_device(device, |driver| out.write(std::array::from_fn(|index| attribute(index as u32 + 1, driver.gpu))))
    }

    fn cuDeviceCanAccessPeer(out: Out<i32>, device: i32, peer: i32) {
        with_device(device | peer, |_| out.write(0))
    }

    fn cuDeviceGetExecAffinitySupport(out: Out<i32>, _kind: u32, device: i32) {
        with_device(device, |_| out.write(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_device_is_visible_where_the_list_starts_with_it() {
        assert_eq!(["0", "0,1", " 0 ,-1,0", "GPU-77617270-73"].map(check_visible), [Ok(()); 4]);
        assert_eq!(["", "-1", "1,0", "GPU-", "GPU-00", "none"].map(check_visible), [Err(Status::NO_DEVICE); 6]);
        assert_eq!(check_visible("0,0"), Err(Status::INVALID_DEVICE));
    }
}
