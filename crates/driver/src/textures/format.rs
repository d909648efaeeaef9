//! The formats of texels.

use warpsmith_device::texture::{Arrangement, Channel, Texels};

use crate::driver::Driver;
use crate::error::{Error, Result, ensure};

/// A `CUarray_format`, and a number of channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Format {
    pub code: u32,
    pub channels: u32,
}

const PLAIN: [(u32, Channel); 8] = [
    (0x01, Channel::Unsigned8),
    (0x08, Channel::Signed8),
    (0x02, Channel::Unsigned16),
    (0x09, Channel::Signed16),
    (0x03, Channel::Unsigned32),
    (0x0a, Channel::Signed32),
    (0x10, Channel::Half),
    (0x20, Channel::Float),
];
/// Each of these has three codes in a row, for 1, 2 and 4 channels.
const NORMALISED: [Channel; 4] = [Channel::Unorm8, Channel::Unorm16, Channel::Snorm8, Channel::Snorm16];
const FIRST_NORMALISED: u32 = 0xc0;

impl Format {
    pub(super) const FLOAT: Format = Format { code: 0x20, channels: 1 };

    /// Of a `CUresourceViewFormat` other than none. Those count through the plain formats, with 1, 2 and 4 channels each.
    pub(super) fn of_view(code: u32) -> Result<Format> {
        let index = code - 1;
        let &(code, _) = PLAIN.get(index as usize / 3).ok_or(Error::NotSupported)?;
        Ok(Format { code, channels: 1 << (index % 3) })
    }
}

impl Driver {
    /// One texel of a format, at no address.
    pub fn texel_of(&self, Format { code, channels }: Format) -> Result<Texels> {
        let channel = match code {
            _ if let Some((_, channel)) = PLAIN.iter().find(|(known, _)| *known == code) => *channel,
            FIRST_NORMALISED..=0xcb => {
                let index = code - FIRST_NORMALISED;
                ensure(channels == 1 << (index % 3))?;
                NORMALISED[index as usize / 3]
            }
            0x50 | 0x91..=0xb5 => return Err(self.lacks("block-compressed, planar and 10-bit texels")),
            _ => return Err(Error::InvalidValue),
        };
        ensure(matches!(channels, 1 | 2 | 4))?;
        Ok(Texels {
            base: 0,
            pitch: 0,
            extent: [1; 3],
            layers: 1,
            levels: 1,
            channel,
            channels: channels as u8,
            arrangement: Arrangement::Linear,
            is_layered: false,
        })
    }

    pub(super) fn lacks(&self, features: &str) -> Error {
        self.reporter.report(&format!("error: {features} are not supported"));
        Error::NotSupported
    }
}
