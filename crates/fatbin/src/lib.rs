//! The container in which the driver finds machine code for one GPU, and PTX for any later one.
//! Internal to warpsmith: no stable API.

#[cfg(feature = "read")]
mod read;
mod write;

#[cfg(feature = "read")]
pub use read::{NoPtx, ptx_in};
pub use write::{Image, write};

pub const MAGIC: [u8; 4] = 0xba55_ed50u32.to_le_bytes();
/// The last eight hold the size of the entries that follow.
pub const HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: u32 = 64;
const KIND_PTX: u16 = 1;
const IS_FOR_ONE_CHIP: u64 = 0x10_0000;
const IS_FOR_ONE_FAMILY: u64 = 0x20_0000;
