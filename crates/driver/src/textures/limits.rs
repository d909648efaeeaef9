//! How large textures and surfaces can be: the limits of every GPU from sm_60 on. Each has a width, a height, and a
//! depth or a number of layers.

pub type Extent = [u32; 3];

pub const ROW: Extent = [1 << 17, 0, 0];
pub const PLANE: Extent = [1 << 17, 1 << 16, 0];
pub const VOLUME: Extent = [1 << 14; 3];
pub const DEEP_VOLUME: Extent = [1 << 13, 1 << 13, 1 << 15];
/// Also the width and the height of mipmaps, and of what is gathered from.
pub const LAYERS: Extent = [1 << 15, 1 << 15, 2048];
pub const CUBES: Extent = [1 << 15, 1 << 15, 2046];
pub const LINEAR_WIDTH: u32 = 1 << 28;
/// The last is the pitch in bytes.
pub const PITCHED: Extent = [1 << 17, 65000, (1 << 21) - PITCH_ALIGNMENT];

/// Of the start of a texture in linear memory, and of its pitch.
pub const ALIGNMENT: u32 = 512;
pub const PITCH_ALIGNMENT: u32 = 32;

/// None unless the device's attribute is one of these.
pub fn attribute(which: u32) -> Option<u32> {
    let from = |first: u32, extent: Extent| extent[(which - first) as usize];
    Some(match which {
        14 | 30 => ALIGNMENT,
        51 => PITCH_ALIGNMENT,
        // Textures.
        21 => ROW[0],
        22..=23 => from(22, PLANE),
        24..=26 => from(24, VOLUME),
        27..=29 => from(27, LAYERS),
        47..=49 => from(47, DEEP_VOLUME),
        69 => LINEAR_WIDTH,
        70..=72 => from(70, PITCHED),
        // Surfaces.
        56..=57 => from(56, PLANE),
        58..=60 => from(58, VOLUME),
        63..=65 => from(63, LAYERS),
        // The other widths and heights, and numbers of layers, of both.
        42 | 45 | 46 | 52 | 53 | 55 | 61 | 66 | 67 | 73 | 74 | 77 => LAYERS[0],
        43 | 62 => LAYERS[2],
        54 | 68 => CUBES[2],
        _ => return None,
    })
}
