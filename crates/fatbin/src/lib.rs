//! The container in which the driver finds machine code for one GPU, and PTX for any later one.
//! Internal to warpsmith: no stable API.

#[cfg(feature = "read")]
mod cubin;
#[cfg(feature = "read")]
mod read;
mod write;

#[cfg(feature = "read")]
pub use read::{image_in_object, later_gpu_in, ptx_in};
pub use write::{Image, write};

pub const MAGIC: [u8; 4] = 0xba55_ed50u32.to_le_bytes();
/// The last eight hold the size of the entries that follow.
pub const HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: u32 = 64;
/// Where an ELF file has the version of its ABI.
const ABI_VERSION_AT: usize = 8;
const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;
const IS_FOR_ONE_CHIP: u64 = 0x10_0000;
const IS_FOR_ONE_FAMILY: u64 = 0x20_0000;

/// Why an image has nothing to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoPtx {
    OnlyMachineCode,
    ForOtherGpus,
    Damaged,
}

impl NoPtx {
    pub fn explanation(self) -> &'static str {
        match self {
            NoPtx::Damaged => "this image is damaged",
            NoPtx::ForOtherGpus => {
                "this image holds code only for other GPUs than the one that the device claims to be"
            }
            NoPtx::OnlyMachineCode => {
                "this image holds a GPU's machine code (a cubin) but no PTX, and only PTX can be run here"
            }
        }
    }
}
