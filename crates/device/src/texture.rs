//! What the handle of a texture or a surface stands for. A driver writes these descriptors, and a machine reads them.
//!
//! The handle of an object is the address of its [`Descriptor`] in global memory, and the texels are ordinary memory too.
//! So a destroyed object or a freed array faults by name, and the sanitizer sees each access to a texel. A module's
//! references are bound anew by each launch, so their descriptors are in [`Launch`](crate::Launch).

use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use crate::address::REFERENCE_WINDOW;

#[derive(Clone, Copy, Debug, PartialEq, Immutable, IntoBytes, TryFromBytes)]
#[repr(C)]
pub struct Descriptor {
    pub texels: Texels,
    pub kind: HandleKind,
    /// A surface has no use for it.
    pub sampler: Sampler,
}

impl Descriptor {
    pub const SIZE: usize = size_of::<Descriptor>();

    pub fn to_bytes(&self) -> &[u8] {
        self.as_bytes()
    }

    /// None if the bytes are anything else, as when a kernel is given a stray handle.
    pub fn from_bytes(bytes: &[u8; Descriptor::SIZE]) -> Option<Descriptor> {
        Descriptor::try_read_from_bytes(bytes).ok().filter(|descriptor| descriptor.texels.is_sound())
    }
}

/// The values are ones that other data is unlikely to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Immutable, IntoBytes, TryFromBytes)]
#[repr(u32)]
pub enum HandleKind {
    Texture = 0x7e87_0b1e,
    Surface = 0x5afa_ce0b,
}

impl HandleKind {
    /// The handle of a module's reference, which has this number among them.
    pub fn reference(self, index: usize) -> u64 {
        REFERENCE_WINDOW + 2 * index as u64 + u64::from(self == HandleKind::Surface)
    }

    /// None unless the handle is a reference's.
    pub fn of_reference(handle: u64) -> Option<HandleKind> {
        let kind = if handle.is_multiple_of(2) { HandleKind::Texture } else { HandleKind::Surface };
        (handle >> 32 == REFERENCE_WINDOW >> 32).then_some(kind)
    }

    pub fn name(self) -> &'static str {
        match self {
            HandleKind::Texture => "texture",
            HandleKind::Surface => "surface",
        }
    }
}

/// Where texels lie: row after row, then slice after slice or layer after layer, then level after level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Immutable, IntoBytes, TryFromBytes)]
#[repr(C)]
pub struct Texels {
    pub base: u64,
    /// The bytes from one row of the first level to the next.
    pub pitch: u64,
    /// Of the first level, with 1 for a dimension that it lacks.
    pub extent: [u32; 3],
    /// Each face of a cube is one.
    pub layers: u32,
    pub levels: u32,
    pub channel: Channel,
    /// 1, 2 or 4.
    pub channels: u8,
    pub arrangement: Arrangement,
    pub is_layered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Immutable, IntoBytes, TryFromBytes)]
#[repr(u8)]
pub enum Arrangement {
    /// The program's own memory.
    Linear,
    Array,
    Cubemap,
}

impl Texels {
    /// The rows of an array start at multiples of this, so that every access of a surface is aligned.
    pub const ROW_ALIGNMENT: u64 = 16;
    pub const CUBE_FACES: u32 = 6;
    /// More than any GPU has, and few enough that no offset overflows.
    const MAX_BYTES: u64 = 1 << 56;

    pub fn texel_bytes(&self) -> u64 {
        self.channel.bytes() * u64::from(self.channels)
    }

    /// Without the padding at its end.
    pub fn row_bytes(&self) -> u64 {
        u64::from(self.extent[0]) * self.texel_bytes()
    }

    /// Of all its levels.
    pub fn size(&self) -> u64 {
        self.level(self.levels).base.wrapping_sub(self.base)
    }

    /// One level by itself.
    pub fn level(&self, level: u32) -> Texels {
        (0..level).fold(Texels { levels: 1, ..*self }, |larger, _| {
            let base = larger.address(0, 0, larger.slices());
            let smaller = Texels { base, extent: larger.extent.map(|length| (length / 2).max(1)), ..larger };
            Texels { pitch: smaller.row_bytes().next_multiple_of(Texels::ROW_ALIGNMENT), ..smaller }
        })
    }

    /// Its depth or its layers, of which it never has both.
    pub fn slices(&self) -> u64 {
        u64::from(self.extent[2]) * u64::from(self.layers)
    }

    /// Of a byte in the first level.
    #[inline]
    pub fn address(&self, byte: u64, row: u64, slice: u64) -> u64 {
        self.base.wrapping_add((slice * u64::from(self.extent[1]) + row) * self.pitch + byte)
    }

    fn is_sound(&self) -> bool {
        let row = self.pitch.max(self.row_bytes() + Texels::ROW_ALIGNMENT);
        let bytes = row.saturating_mul(self.extent[1].into()).saturating_mul(self.slices());
        matches!(self.channels, 1 | 2 | 4)
            && (1..=u32::BITS).contains(&self.levels)
            && self.extent[0] != 0
            && (1..Texels::MAX_BYTES).contains(&bytes)
    }
}

/// How one channel of a texel is stored, and what a fetch makes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Immutable, IntoBytes, TryFromBytes)]
#[repr(u8)]
pub enum Channel {
    Unsigned8,
    Unsigned16,
    Unsigned32,
    Signed8,
    Signed16,
    Signed32,
    /// Integers that stand for floats from 0 to 1.
    Unorm8,
    Unorm16,
    /// Integers that stand for floats from -1 to 1.
    Snorm8,
    Snorm16,
    /// As `Unorm8`, with the first three channels in the sRGB encoding.
    Srgb8,
    Half,
    Float,
}

impl Channel {
    pub fn bytes(self) -> u64 {
        use Channel::*;
        match self {
            Unsigned8 | Signed8 | Unorm8 | Snorm8 | Srgb8 => 1,
            Unsigned16 | Signed16 | Unorm16 | Snorm16 | Half => 2,
            Unsigned32 | Signed32 | Float => 4,
        }
    }

    /// Whether a fetch gives an integer, which cannot be filtered.
    pub fn is_integer(self) -> bool {
        use Channel::*;
        matches!(self, Unsigned8 | Unsigned16 | Unsigned32 | Signed8 | Signed16 | Signed32)
    }

    pub fn is_signed(self) -> bool {
        use Channel::*;
        matches!(self, Signed8 | Signed16 | Signed32 | Snorm8 | Snorm16)
    }

    /// The same bits, read as a fraction. Integers of 32 bits have no such reading.
    pub fn normalised(self) -> Channel {
        match self {
            Channel::Unsigned8 => Channel::Unorm8,
            Channel::Unsigned16 => Channel::Unorm16,
            Channel::Signed8 => Channel::Snorm8,
            Channel::Signed16 => Channel::Snorm16,
            other => other,
        }
    }
}

/// How coordinates choose texels, and how those are blended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Immutable, IntoBytes, TryFromBytes)]
#[repr(C)]
pub struct Sampler {
    /// The bits of floats or of integers, whichever a fetch gives.
    pub border: [u32; 4],
    pub level_bias: f32,
    /// The lowest and the highest level that is used.
    pub level_limits: [f32; 2],
    pub address_modes: [AddressMode; 3],
    pub filter: Filter,
    pub level_filter: Filter,
    pub has_normalised_coordinates: bool,
    /// Whether filtering reaches across the edges of a cube.
    pub is_seamless: bool,
    pub padding: u8,
}

/// What lies beyond the edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Immutable, IntoBytes, TryFromBytes)]
#[repr(u8)]
pub enum AddressMode {
    #[default]
    Wrap,
    Clamp,
    Mirror,
    Border,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Immutable, IntoBytes, TryFromBytes)]
#[repr(u8)]
pub enum Filter {
    #[default]
    Point,
    Linear,
}
