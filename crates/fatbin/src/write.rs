//! Writing a fatbin of cubins and PTX.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use warpsmith_ptx::{PtxTarget, Variant, terminated};

use crate::{
    ABI_VERSION_AT, ENTRY_HEADER_BYTES, HEADER_BYTES, IS_FOR_ONE_CHIP, IS_FOR_ONE_FAMILY, KIND_CUBIN, KIND_PTX, MAGIC,
};

const IS_64_BIT: u64 = 0x1;
const IS_FOR_LINUX: u64 = 0x10;
/// NVIDIA's tools set it for every cubin from sm_100 on.
const IS_BLACKWELL_OR_LATER: u64 = 0x100_0000;

/// The code for one target.
pub enum Image {
    Cubin(Vec<u8>, PtxTarget),
    Ptx(Vec<u8>, PtxTarget),
}

/// Nothing in it is compressed.
pub fn write(images: &[Image]) -> Vec<u8> {
    let entries = images.iter().map(|image| match image {
        Image::Cubin(cubin, target) => entry(KIND_CUBIN, cubin, *target),
        Image::Ptx(ptx, target) => entry(KIND_PTX, &terminated(ptx), *target),
    });
    let entries = entries.collect::<Vec<_>>().concat();
    let version = 1u16;
    let header_bytes = HEADER_BYTES as u16;
    let size = entries.len() as u64;
    [&MAGIC[..], &version.to_le_bytes(), &header_bytes.to_le_bytes(), &size.to_le_bytes(), &entries].concat()
}

/// What a cubin says of the GPUs that can run it.
fn compatibility(cubin: &[u8]) -> Option<&[u8]> {
    ElfFile64::<Endianness>::parse(cubin).ok()?.section_by_name(".nv.compat")?.data().ok()
}

fn entry(kind: u16, payload: &[u8], target: PtxTarget) -> Vec<u8> {
    let is_later_cubin = kind == KIND_CUBIN && target.arch.sm() >= 100;
    // A header may go on with more: options for ptxas, of which there are none, and a cubin's compatibility.
    let (more, [major, minor]) = match kind {
        KIND_PTX => (Some(&[][..]), [target.version.major(), target.version.minor()]),
        _ => {
            (compatibility(payload).filter(|_| is_later_cubin), [1, payload.get(ABI_VERSION_AT).copied().unwrap_or(0)])
        }
    };
    let mut extension = Vec::new();
    if let Some(more) = more {
        extension.extend((ENTRY_HEADER_BYTES + 8).to_le_bytes());
        extension.extend((more.len() as u32).to_le_bytes());
        // NVIDIA's tools write a NUL first, which ends the options.
        extension.push(0);
        extension.extend(more);
        extension.resize(extension.len().next_multiple_of(8), 0);
    }
    let header_bytes = ENTRY_HEADER_BYTES + extension.len() as u32;
    let extension_at = if extension.is_empty() { 0 } else { ENTRY_HEADER_BYTES };
    let generation = if is_later_cubin { IS_BLACKWELL_OR_LATER } else { 0 };
    let variant = match target.arch.variant() {
        Variant::Base => 0,
        Variant::Exact => IS_FOR_ONE_CHIP,
        Variant::Family => IS_FOR_ONE_FAMILY,
    };
    let padded = payload.len().next_multiple_of(8);
    let mut bytes = Vec::new();
    bytes.extend(kind.to_le_bytes());
    bytes.extend(0x0101u16.to_le_bytes());
    bytes.extend(header_bytes.to_le_bytes());
    bytes.extend((padded as u64).to_le_bytes());
    bytes.extend(0u32.to_le_bytes()); // The compressed size.
    bytes.extend(extension_at.to_le_bytes());
    bytes.extend([minor, 0, major, 0]);
    bytes.extend(u32::from(target.arch.sm()).to_le_bytes());
    bytes.extend([0; 8]); // The place and the size of its name.
    bytes.extend((IS_64_BIT | IS_FOR_LINUX | variant | generation).to_le_bytes());
    bytes.resize(ENTRY_HEADER_BYTES as usize, 0);
    bytes.extend(extension);
    bytes.extend(payload);
    bytes.resize(header_bytes as usize + padded, 0);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_of_a_cubin_has_its_abi_version_and_its_generation() {
        for (arch, abi, flags) in
            [("sm_90", 7, [0x11, 0, 0, 0]), ("sm_90", 8, [0x11, 0, 0, 0]), ("sm_100f", 8, [0x11, 0, 0x20, 1])]
        {
            let target = PtxTarget { arch: arch.parse().unwrap(), version: "8.8".parse().unwrap() };
            let header = entry(KIND_CUBIN, &[b"\x7fELF\x02\x01\x01A", &[abi][..]].concat(), target);
            assert_eq!((&header[24..28], &header[40..44]), (&[abi, 0, 1, 0][..], &flags[..]));
        }
    }
}
