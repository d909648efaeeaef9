//! What a program hands to the driver as a bare pointer: PTX, a fatbin or a cubin.

use warpsmith_fatbin::{HEADER_BYTES, MAGIC};

use crate::{In, Null};

/// Starts the record in which a host program keeps the address of its fatbin.
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1u32.to_le_bytes();
const MAX_FATBIN_BYTES: u64 = 4 << 30;

/// The bytes of an image that comes with no size. Of a cubin it gives only the first few.
pub fn unsized_image(image: In<u8>) -> Result<Vec<u8>, Null> {
    let image = if starts_with(image, WRAPPER_MAGIC) { image.cast::<In<u8>>().at(1)? } else { image };
    if starts_with(image, MAGIC) {
        let size = Some(image.cast::<u64>().at(1)?).filter(|size| *size <= MAX_FATBIN_BYTES).unwrap_or(0);
        return image.slice(HEADER_BYTES + size as usize).map(<[u8]>::to_vec);
    }
    image.text().bytes().map(<[u8]>::to_vec)
}

/// Byte by byte, since a text may end before the magic would.
fn starts_with(image: In<u8>, magic: [u8; 4]) -> bool {
    (0..magic.len()).all(|at| image.at(at).is_ok_and(|byte| byte == magic[at]))
}
