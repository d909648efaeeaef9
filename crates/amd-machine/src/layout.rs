//! The addresses at which a kernel finds what the runtime gives it.

use warpsmith_device::PARAMETER_WINDOW;

/// Each part has so many addresses of the window, and the arguments come first.
pub const PART_BYTES: u64 = 1 << 29;
pub const PACKET: u64 = PARAMETER_WINDOW + PART_BYTES;
pub const QUEUE: u64 = PACKET + QUEUE_OFFSET as u64;
pub const GRID_BARRIER: u64 = PARAMETER_WINDOW + 2 * PART_BYTES;
/// Each wave finds its own buffer here.
pub const HOST_CALLS: u64 = PARAMETER_WINDOW + 3 * PART_BYTES;
/// No memory is there.
pub const PRINT_BUFFER: u64 = PARAMETER_WINDOW + 4 * PART_BYTES;

pub const QUEUE_OFFSET: usize = 64;

/// Where all scratch memory seems to lie, to code that adds its wave's offset. No memory is there.
pub const SCRATCH_BASE: u64 = 0x0f00_0000_0000;
pub const WAVE_SCRATCH_OFFSET: u32 = 0x10_0000;

/// Whether an address is in the part of the runtime's memory that starts at `part`.
#[inline(always)]
pub fn is_in(part: u64, address: u64) -> bool {
    address.wrapping_sub(part) < PART_BYTES
}
