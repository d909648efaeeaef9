//! Writing a fatbin of one cubin and its PTX.

use warpsmith_ptx::{Target, Variant, terminated};

use crate::{ENTRY_HEADER_BYTES, HEADER_BYTES, KIND_PTX, MAGIC};

const KIND_CUBIN: u16 = 2;
const IS_64_BIT: u64 = 0x1;
const IS_FOR_LINUX: u64 = 0x10;
const IS_FOR_ONE_CHIP: u64 = 0x10_0000;
const IS_FOR_ONE_FAMILY: u64 = 0x20_0000;

/// Nothing in it is compressed.
pub fn write(cubin: &[u8], ptx: &[u8], target: Target) -> Vec<u8> {
    let entries = [entry(KIND_CUBIN, cubin, target), entry(KIND_PTX, &terminated(ptx), target)].concat();
    let (version, header_bytes) = (1u16, HEADER_BYTES as u16);
    let size = entries.len() as u64;
    [&MAGIC[..], &version.to_le_bytes(), &header_bytes.to_le_bytes(), &size.to_le_bytes(), &entries].concat()
}

fn entry(kind: u16, payload: &[u8], target: Target) -> Vec<u8> {
    // The header of PTX goes on with the place and the size of its options for ptxas, of which there are none.
    let (header_bytes, options_at, [major, minor]) = match kind {
        KIND_PTX => (ENTRY_HEADER_BYTES + 8, ENTRY_HEADER_BYTES, [target.version.major(), target.version.minor()]),
        _ => (ENTRY_HEADER_BYTES, 0, [1, 7]),
    };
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
    bytes.extend(options_at.to_le_bytes());
    bytes.extend([minor, 0, major, 0]);
    bytes.extend(u32::from(target.arch.sm()).to_le_bytes());
    bytes.extend([0; 8]); // The place and the size of its name.
    bytes.extend((IS_64_BIT | IS_FOR_LINUX | variant).to_le_bytes());
    bytes.resize(header_bytes as usize, 0);
    bytes.extend(payload);
    bytes.resize(header_bytes as usize + padded, 0);
    bytes
}
