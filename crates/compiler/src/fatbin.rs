//! The container in which the driver finds machine code for one GPU, and PTX for any later one.

use warpsmith_ptx::{Target, Variant};

const MAGIC: u32 = 0xba55_ed50;
const PTX: u16 = 1;
const CUBIN: u16 = 2;
const ENTRY_BYTES: u32 = 64;
const IS_64_BIT: u64 = 0x1;
const IS_FOR_LINUX: u64 = 0x10;
const IS_FOR_ONE_CHIP: u64 = 0x10_0000;
const IS_FOR_ONE_FAMILY: u64 = 0x20_0000;

/// Nothing in it is compressed.
pub fn write_fatbin(cubin: &[u8], ptx: &[u8], target: Target) -> Vec<u8> {
    let entries = [entry(CUBIN, cubin, target), entry(PTX, &crate::host_object::terminated(ptx), target)].concat();
    let (version, header_bytes) = (1u16, 16u16);
    let size = entries.len() as u64;
    [&MAGIC.to_le_bytes()[..], &version.to_le_bytes(), &header_bytes.to_le_bytes(), &size.to_le_bytes(), &entries]
        .concat()
}

/// The first PTX in a fatbin, unless it is compressed.
pub fn ptx_in_fatbin(fatbin: &[u8]) -> Option<&[u8]> {
    let mut rest = fatbin.strip_prefix(&MAGIC.to_le_bytes())?.get(12..)?;
    loop {
        let number = |at: usize| Some(u32::from_le_bytes(*rest.get(at..)?.first_chunk()?) as usize);
        let (kind, header_bytes, size, compressed) = (number(0)? as u16, number(4)?, number(8)?, number(16)?);
        let payload;
        (payload, rest) = rest.get(header_bytes.max(ENTRY_BYTES as usize)..)?.split_at_checked(size)?;
        if kind == PTX && compressed == 0 {
            return Some(crate::host_object::trimmed(payload));
        }
    }
}

fn entry(kind: u16, payload: &[u8], target: Target) -> Vec<u8> {
    // The header of PTX goes on with the place and the size of its options for ptxas, of which there are none.
    let (header_bytes, options_at, [major, minor]) = match kind {
        PTX => (ENTRY_BYTES + 8, ENTRY_BYTES, [target.version.major(), target.version.minor()]),
        _ => (ENTRY_BYTES, 0, [1, 7]),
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
