//! What the one device says of itself. Its sizes are those of the GPU that it claims to be.

use warpsmith_ptx::Gpu;

use crate::error::{Error, Result, ensure};
use crate::textures::limits;

/// That of the newest toolkit whose PTX the machine reads. Clients warn of a driver that is older than their compiler.
pub const DRIVER_VERSION: i32 = 13050;
pub const NAME: &str = "Warpsmith CPU";
pub const UUID: [u8; 16] = *b"warpsmith-cpu-00";
pub const PCI_ADDRESS: &str = "0000:00:00.0";
pub const PITCH_ALIGNMENT: u64 = 512;
pub const MAX_LINEAR_TEXELS: u32 = limits::LINEAR_WIDTH;
pub(crate) const MAX_PITCH: u64 = i32::MAX as u64;
/// The compute capability that it claims, unless the settings name another.
pub(crate) const DEFAULT_SM: u8 = 80;
const LAST_ATTRIBUTE: u32 = 161;

/// Both of CUDA's APIs number the attributes alike. One that is not named is a feature that the device lacks.
pub fn attribute(which: u32, gpu: &Gpu) -> Result<i32> {
    ensure((1..=LAST_ATTRIBUTE).contains(&which))?;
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
        87 => 2,                                     // How much faster `f32` is than `f64`.
        131 | 134 => return Ok(-1),                  // NUMA nodes.
        11 => MAX_PITCH as u32,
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
        // Clusters, and tensor maps.
        120 | 127 => (gpu.sm >= 90).into(),
        // Virtual memory, its export as a file descriptor, and events that processes share.
        102 | 103 | 125 => 1,
        _ => limits::attribute(which).unwrap_or(0),
    };
    Ok(value as i32)
}

pub(crate) fn has_cooperative_launches(gpu: &Gpu) -> bool {
    gpu.sm >= 60
}

pub fn has_pci_address(address: &str) -> bool {
    address.split([':', '.']).all(|part| u32::from_str_radix(part, 16) == Ok(0))
}

/// `CUDA_VISIBLE_DEVICES` lists numbers or the starts of UUIDs, and counts up to the first that names no device.
pub fn check_visible(list: &str) -> Result {
    let uuid: String = UUID.iter().map(|byte| format!("{byte:02x}")).collect();
    let is_ours = |entry: &&str| match entry.strip_prefix("GPU-") {
        Some(start) => !start.is_empty() && uuid.starts_with(&start.replace('-', "").to_lowercase()),
        None => entry.parse() == Ok(0),
    };
    match list.split(',').map(str::trim).take_while(is_ours).count() {
        0 => Err(Error::NoDevice),
        1 => Ok(()),
        _ => Err(Error::InvalidDevice),
    }
}
