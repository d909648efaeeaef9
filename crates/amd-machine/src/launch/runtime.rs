//! What the runtime puts in memory for a launch.

use warpsmith_device::{Launch, PARAMETER_WINDOW};

use super::Sizes;
use crate::entry::{Entry, is_hidden};
use crate::host::Heap;
use crate::layout::{GRID_BARRIER, HOST_CALLS, PRINT_BUFFER, QUEUE, QUEUE_OFFSET};
use crate::program::memory::{PRIVATE_APERTURE, SHARED_APERTURE};

const QUEUE_BYTES: usize = 256;

fn put(bytes: &mut [u8], offset: usize, size: usize, value: u64) {
    let size = size.min(8);
    bytes[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
}

fn dimensions(launch: &Launch) -> u64 {
    (1..3).rfind(|&axis| launch.grid[axis] > 1 || launch.block[axis] > 1).map_or(1, |axis| axis as u64 + 1)
}

/// With room after them, since compilers load more than they need.
pub fn arguments(entry: &Entry, launch: &Launch, sizes: &Sizes, heap: Option<&Heap>) -> Vec<u8> {
    let mut bytes = vec![0; entry.argument_bytes.next_multiple_of(64) as usize + 64];
    let mut given = launch.arguments.iter();
    let mut lds_addresses = sizes.lds_arguments.iter();
    for argument in &entry.arguments {
        let offset = argument.offset as usize;
        let along = |name: &str, extent: [u32; 3]| {
            let axis = ["x", "y", "z"].iter().position(|axis| argument.kind.strip_prefix(name) == Some(axis))?;
            Some(u64::from(extent[axis]))
        };
        if !is_hidden(argument) {
            let value = given.next().map_or(&[][..], Vec::as_slice);
            bytes[offset..][..value.len()].copy_from_slice(value);
        }
        let value = match &*argument.kind {
            "dynamic_shared_pointer" => lds_addresses.next().map(|address| u64::from(*address)),
            "hidden_grid_dims" => Some(dimensions(launch)),
            "hidden_dynamic_lds_size" => Some(launch.shared.into()),
            "hidden_shared_base" => Some(SHARED_APERTURE >> 32),
            "hidden_private_base" => Some(PRIVATE_APERTURE >> 32),
            "hidden_queue_ptr" => Some(QUEUE),
            "hidden_multigrid_sync_arg" => Some(GRID_BARRIER),
            "hidden_hostcall_buffer" => Some(HOST_CALLS),
            "hidden_printf_buffer" => Some(PRINT_BUFFER),
            "hidden_heap_v1" => heap.map(Heap::records),
            _ => along("hidden_block_count_", launch.grid).or(along("hidden_group_size_", launch.block)),
        };
        value.into_iter().for_each(|value| put(&mut bytes, offset, argument.size as usize, value));
    }
    bytes
}

/// An `hsa_kernel_dispatch_packet_t`, and after it the fields of `amd_queue_t` that kernels read.
pub fn packet(entry: &Entry, launch: &Launch, sizes: &Sizes) -> Vec<u8> {
    const KERNEL_DISPATCH: u64 = 2;
    let mut bytes = vec![0; QUEUE_OFFSET + QUEUE_BYTES];
    put(&mut bytes, 0, 2, KERNEL_DISPATCH);
    put(&mut bytes, 2, 2, dimensions(launch));
    for axis in 0..3 {
        put(&mut bytes, 4 + 2 * axis, 2, launch.block[axis].into());
        put(&mut bytes, 12 + 4 * axis, 4, u64::from(launch.grid[axis]) * u64::from(launch.block[axis]));
    }
    put(&mut bytes, 24, 4, sizes.scratch);
    put(&mut bytes, 28, 4, sizes.lds);
    put(&mut bytes, 32, 8, entry.descriptor);
    put(&mut bytes, 40, 8, PARAMETER_WINDOW);
    put(&mut bytes, QUEUE_OFFSET + 0x40, 4, SHARED_APERTURE >> 32);
    put(&mut bytes, QUEUE_OFFSET + 0x44, 4, PRIVATE_APERTURE >> 32);
    bytes
}

/// What HIP's cooperative groups know of a grid that is the only one, with the counter at which its workgroups meet.
pub fn grid_barrier(launch: &Launch) -> Vec<u8> {
    let mut bytes = vec![0; 48];
    put(&mut bytes, 12, 4, 1);
    put(&mut bytes, 24, 8, launch.blocks().saturating_mul(launch.threads_per_block()));
    put(&mut bytes, 40, 4, launch.blocks());
    bytes
}
