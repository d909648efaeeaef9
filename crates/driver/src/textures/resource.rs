//! What a program says of a texture, and the descriptor that this becomes.

use warpsmith_device::texture::{AddressMode, Arrangement, Channel, Descriptor, Filter, HandleKind, Sampler, Texels};

use super::format::Format;
use super::limits;
use crate::driver::Driver;
use crate::error::{Error, Result, ensure};
use crate::ids::ArrayId;

const READS_INTEGERS: u32 = 0x01;
const NORMALISED_COORDINATES: u32 = 0x02;
const SRGB: u32 = 0x10;
const WITHOUT_TRILINEAR_SHORTCUT: u32 = 0x20;
const SEAMLESS: u32 = 0x40;
const ALL_FLAGS: u32 = READS_INTEGERS | NORMALISED_COORDINATES | SRGB | WITHOUT_TRILINEAR_SHORTCUT | SEAMLESS;

/// The memory that a texture or a surface stands for.
#[derive(Clone, Copy, Debug)]
pub enum Resource {
    Array(ArrayId),
    Mipmap(ArrayId),
    Linear { start: u64, format: Format, size: u64 },
    Pitched { start: u64, format: Format, extent: [u64; 2], pitch: u64 },
}

/// `CUDA_TEXTURE_DESC`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Sampling {
    pub address_modes: [u32; 3],
    pub filter: u32,
    pub flags: u32,
    /// Only kept to be read back.
    pub max_anisotropy: u32,
    pub level_filter: u32,
    pub level_bias: f32,
    pub level_limits: [f32; 2],
    pub border: [u32; 4],
    reserved: [u32; 12],
}

/// `CUDA_RESOURCE_VIEW_DESC`: some of an array's levels and layers, perhaps in another format.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct View {
    format: u32,
    extent: [u64; 3],
    /// The first and the last.
    levels: [u32; 2],
    layers: [u32; 2],
    reserved: [u32; 16],
}

impl Sampling {
    pub(super) fn sampler(&self) -> Result<Sampler> {
        let modes = [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
        let mode = |axis: usize| modes.get(self.address_modes[axis] as usize).copied().ok_or(Error::InvalidValue);
        let filter = |code: u32| [Filter::Point, Filter::Linear].get(code as usize).copied().ok_or(Error::InvalidValue);
        ensure(self.flags & !ALL_FLAGS == 0)?;
        Ok(Sampler {
            border: self.border,
            level_bias: self.level_bias,
            level_limits: self.level_limits,
            address_modes: [mode(0)?, mode(1)?, mode(2)?],
            filter: filter(self.filter)?,
            level_filter: filter(self.level_filter)?,
            has_normalised_coordinates: self.flags & NORMALISED_COORDINATES != 0,
            is_seamless: self.flags & SEAMLESS != 0,
            padding: 0,
        })
    }

    /// What a fetch makes of the channels that are stored.
    fn reading(&self, stored: Channel) -> Channel {
        match if self.flags & READS_INTEGERS == 0 { stored.normalised() } else { stored } {
            Channel::Unorm8 if self.flags & SRGB != 0 => Channel::Srgb8,
            other => other,
        }
    }
}

impl Driver {
    pub(super) fn describe_texture(
        &self,
        resource: Resource,
        sampling: &Sampling,
        view: Option<&View>,
    ) -> Result<Descriptor> {
        let whole = self.texels_of(resource)?;
        let texels = view.map_or(Ok(whole), |view| self.viewed(whole, view))?;
        let mut sampler = sampling.sampler()?;
        ensure(!sampler.is_seamless || texels.arrangement == Arrangement::Cubemap)?;
        match resource {
            Resource::Mipmap(_) => sampler.has_normalised_coordinates = true,
            Resource::Linear { .. } => sampler = Sampler::default(),
            _ => {}
        }
        let texels = Texels { channel: sampling.reading(texels.channel), ..texels };
        Ok(Descriptor { texels, kind: HandleKind::Texture, sampler })
    }

    pub(super) fn describe_surface(&self, resource: Resource) -> Result<Descriptor> {
        let Resource::Array(array) = resource else { return Err(Error::InvalidValue) };
        Ok(Descriptor { texels: self.array(array)?.texels, kind: HandleKind::Surface, sampler: Sampler::default() })
    }

    pub(super) fn texels_of(&self, resource: Resource) -> Result<Texels> {
        match resource {
            Resource::Array(id) => Ok(self.array(id)?.texels),
            Resource::Mipmap(id) => Ok(self.mipmap(id)?.texels),
            Resource::Linear { start, format, size } => {
                let texel = self.texel_at(start, format)?;
                let width = size / texel.texel_bytes();
                ensure((1..=limits::LINEAR_WIDTH.into()).contains(&width))?;
                Ok(Texels { extent: [width as u32, 1, 1], pitch: size, ..texel })
            }
            Resource::Pitched { start, format, extent: [width, height], pitch } => {
                let texel = self.texel_at(start, format)?;
                let mut lengths = [width, height, pitch].into_iter().zip(limits::PITCHED);
                ensure(lengths.all(|(length, most)| (1..=most.into()).contains(&length)))?;
                ensure(pitch.is_multiple_of(limits::PITCH_ALIGNMENT.into()) && width * texel.texel_bytes() <= pitch)?;
                Ok(Texels { extent: [width as u32, height as u32, 1], pitch, ..texel })
            }
        }
    }

    /// Where the texture ends is left for each fetch to check, since programs often name more than they read.
    fn texel_at(&self, start: u64, format: Format) -> Result<Texels> {
        ensure(start.is_multiple_of(limits::ALIGNMENT.into()) && self.memory.host_address(start, 1).is_ok())?;
        Ok(Texels { base: start, ..self.texel_of(format)? })
    }

    fn viewed(&self, whole: Texels, view: &View) -> Result<Texels> {
        let texel = match view.format {
            0 => whole,
            code => self.texel_of(Format::of_view(code).map_err(|_| self.lacks("block-compressed views"))?)?,
        };
        let [first_level, last_level] = view.levels;
        let [first_layer, last_layer] = if whole.is_layered { view.layers } else { [0, whole.layers - 1] };
        ensure(whole.arrangement != Arrangement::Linear && texel.texel_bytes() == whole.texel_bytes())?;
        ensure(view.extent[0] == whole.extent[0].into() && view.extent[1].max(1) == whole.extent[1].into())?;
        ensure(first_level <= last_level && last_level < whole.levels)?;
        ensure(first_layer <= last_layer && last_layer < whole.layers)?;
        let levels = last_level - first_level + 1;
        let layers = last_layer - first_layer + 1;
        if levels > 1 && layers < whole.layers {
            return Err(self.lacks("views of some layers in several levels"));
        }
        let level = whole.level(first_level);
        let base = level.address(0, 0, first_layer.into());
        Ok(Texels { base, levels, layers, channel: texel.channel, channels: texel.channels, ..level })
    }
}
