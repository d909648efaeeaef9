//! The format of an element of an array or a texture, as the runtime and as the driver describe it.

use crate::export;
use crate::prelude::*;

// `cudaChannelFormatKind`
const SIGNED: u32 = 0;
const UNSIGNED: u32 = 1;
const FLOAT: u32 = 2;

/// `cudaChannelFormatDesc`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Channels {
    bits: [i32; 4],
    kind: u32,
}

/// A `CUarray_format` and a number of channels, which the driver's structures hold side by side.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Format {
    pub code: u32,
    pub channels: u32,
}

/// The kind, the bits of a channel, and the driver's code.
#[rustfmt::skip]
const FORMATS: [(u32, i32, u32); 20] = [
    (UNSIGNED, 8, 0x01), (UNSIGNED, 16, 0x02), (UNSIGNED, 32, 0x03),
    (SIGNED, 8, 0x08), (SIGNED, 16, 0x09), (SIGNED, 32, 0x0a),
    (FLOAT, 16, 0x10), (FLOAT, 32, 0x20),
    // The normalized kinds, unsigned and then signed, each for one, two and four channels.
    (5, 8, 0xc0), (6, 8, 0xc1), (7, 8, 0xc2), (8, 16, 0xc3), (9, 16, 0xc4), (10, 16, 0xc5),
    (11, 8, 0xc6), (12, 8, 0xc7), (13, 8, 0xc8), (14, 16, 0xc9), (15, 16, 0xca), (16, 16, 0xcb),
];

impl Channels {
    /// One, two or four channels have to be of one size.
    pub fn for_driver(self) -> Result<Format> {
        let channels = match self.bits {
            [_, 0, 0, 0] => 1,
            [x, y, 0, 0] if x == y => 2,
            [x, rest @ ..] if rest == [x; 3] => 4,
            _ => return Err(Error::InvalidChannelDescriptor),
        };
        let row = FORMATS.into_iter().find(|(kind, bits, _)| (*kind, *bits) == (self.kind, self.bits[0]));
        row.map(|(_, _, code)| Format { code, channels }).ok_or(Error::InvalidChannelDescriptor)
    }

    pub fn element_bytes(self) -> usize {
        self.bits.into_iter().sum::<i32>() as usize / 8
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, SIGNED | UNSIGNED)
    }

    pub fn bits(self) -> i32 {
        self.bits[0]
    }
}

impl Format {
    pub fn for_program(self) -> Result<Channels> {
        let row = FORMATS.into_iter().find(|(_, _, code)| *code == self.code);
        let (kind, bits, _) = row.ok_or(Error::InvalidChannelDescriptor)?;
        Ok(Channels { bits: [0, 1, 2, 3].map(|channel| if channel < self.channels { bits } else { 0 }), kind })
    }
}

export! {
    fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: u32) -> Channels {
        Channels { bits: [x, y, z, w], kind }
    }
}
