//! `cudaDeviceProp`, which is the device's attributes in a row.

use Field::{Dropped, Ints, Size};

use crate::device::attribute;
use crate::driver::fetch;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Cuda12,
    Cuda13,
}

/// Each holds numbers of `cudaDeviceAttr`.
enum Field {
    Ints(&'static [u32]),
    Size(u32),
    /// An `int` that CUDA 13 does not have.
    Dropped(u32),
}

const NAME_BYTES: usize = 256;
const UUID_BYTES: usize = 16;
/// The LUID and its mask, which are for Windows, and padding.
const LUID_BYTES: usize = 16;

/// What follows `totalGlobalMem`. A comment names the first field of its line.
#[rustfmt::skip]
const FIELDS: &[Field] = &[
    Size(8), Ints(&[12, 10]), Size(11),                            // sharedMemPerBlock
    Ints(&[1, 2, 3, 4, 5, 6, 7]), Dropped(13),                     // maxThreadsPerBlock
    Size(9), Ints(&[75, 76]), Size(14), Size(51),                  // totalConstMem
    Dropped(15), Ints(&[16]), Dropped(17), Ints(&[18, 19]),        // deviceOverlap
    Dropped(20), Ints(&[21, 77]), Dropped(69),                     // computeMode
    Ints(&[22, 23, 73, 74, 70, 71, 72, 45, 46]),                   // maxTexture2D
    Ints(&[24, 25, 26, 47, 48, 49, 52]),                           // maxTexture3D
    Ints(&[42, 43, 27, 28, 29, 53, 54]),                           // maxTexture1DLayered
    Ints(&[55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68]), // maxSurface1D
    Size(30), Ints(&[31, 32, 33, 34, 50, 35, 40, 41]),             // surfaceAlignment
    Dropped(36), Ints(&[37, 38, 108, 39, 78, 79, 80]),             // memoryClockRate
    Size(81), Ints(&[82, 83, 84, 85, 86]), Dropped(87),            // sharedMemPerMultiprocessor
    Ints(&[88, 89, 90, 91, 95]), Dropped(96),                      // pageableMemoryAccess
    Size(97), Ints(&[100, 101, 106, 109]), Size(111),              // sharedMemPerBlockOptin
    Ints(&[99, 112, 113, 114, 115, 116, 117, 118, 119]),           // hostRegisterSupported
    Ints(&[121, 125, 120, 129]),                                   // deferredMappingCudaArraySupported
];

/// From `deviceNumaConfig` on. CUDA 13 has them in the first of the reserved words.
const ADDED: [u32; 7] = [130, 131, 133, 134, 139, 140, 143];
const RESERVED_WORDS: usize = 63;

/// The bytes of the structure.
pub fn describe(device: i32, layout: Layout) -> Result<Vec<u8>> {
    let mut bytes = vec![0; NAME_BYTES + UUID_BYTES + LUID_BYTES];
    call!(cuDeviceGetName(bytes.as_mut_ptr(), NAME_BYTES as i32, device))?;
    call!(cuDeviceGetUuid_v2(bytes[NAME_BYTES..].as_mut_ptr(), device))?;
    bytes.extend(fetch::<usize>(|out| call!(cuDeviceTotalMem_v2(out, device)))?.to_ne_bytes());

    let push_ints = |bytes: &mut Vec<u8>, attributes: &[u32]| {
        attributes.iter().try_for_each(|which| attribute(*which, device).map(|value| bytes.extend(value.to_ne_bytes())))
    };
    for field in FIELDS {
        match *field {
            Ints(attributes) => push_ints(&mut bytes, attributes)?,
            Dropped(which) if layout == Layout::Cuda12 => push_ints(&mut bytes, &[which])?,
            Dropped(_) => {}
            Size(which) => {
                bytes.resize(bytes.len().next_multiple_of(size_of::<usize>()), 0);
                bytes.extend((attribute(which, device)? as usize).to_ne_bytes());
            }
        }
    }
    let size = bytes.len() + RESERVED_WORDS * size_of::<i32>();
    if layout == Layout::Cuda13 {
        push_ints(&mut bytes, &ADDED)?;
    }
    bytes.resize(size, 0);
    Ok(bytes)
}
