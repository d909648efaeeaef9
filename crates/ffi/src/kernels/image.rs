//! What a program hands to the driver as a bare pointer: PTX, a fatbin or a cubin.

use warpsmith_base::little_endian;
use warpsmith_fatbin::{HEADER_BYTES, MAGIC};

use crate::{In, Null};

/// Starts the record in which a host program keeps the address of its fatbin.
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1u32.to_le_bytes();
/// The starts of ELF files of 64 bits, for NVIDIA's two ABIs.
const CUBIN_MAGICS: [&[u8]; 2] = [b"\x7fELF\x02\x01\x01\x33", b"\x7fELF\x02\x01\x01\x41"];
const MAX_IMAGE_BYTES: u64 = 4 << 30;

/// The bytes of an image that comes with no size.
pub fn unsized_image(image: In<u8>) -> Result<Vec<u8>, Null> {
    let image = if starts_with(image, &WRAPPER_MAGIC) { image.cast::<In<u8>>().at(1)? } else { image };
    if starts_with(image, &MAGIC) {
        let size = Some(image.cast::<u64>().at(1)?).filter(|size| *size <= MAX_IMAGE_BYTES).unwrap_or(0);
        return image.slice(HEADER_BYTES + size as usize).map(<[u8]>::to_vec);
    }
    if CUBIN_MAGICS.iter().any(|magic| starts_with(image, magic)) {
        return image.slice(cubin_bytes(image)?).map(<[u8]>::to_vec);
    }
    image.text().bytes().map(<[u8]>::to_vec)
}

/// The tables of a cubin's sections and segments follow all their contents.
fn cubin_bytes(cubin: In<u8>) -> Result<usize, Null> {
    const ELF_HEADER_BYTES: usize = 64;
    let header = cubin.slice(ELF_HEADER_BYTES)?;
    let field = |at: usize, size: usize| little_endian(&header[at..][..size]);
    let table_end = |offset, entry, count| field(offset, 8).saturating_add(field(entry, 2) * field(count, 2));
    let end = table_end(0x20, 0x36, 0x38).max(table_end(0x28, 0x3a, 0x3c));
    Ok(if end <= MAX_IMAGE_BYTES { ELF_HEADER_BYTES.max(end as usize) } else { ELF_HEADER_BYTES })
}

/// Byte by byte, since a text may end before the magic would.
fn starts_with(image: In<u8>, magic: &[u8]) -> bool {
    (0..magic.len()).all(|at| image.at(at).is_ok_and(|byte| byte == magic[at]))
}
