//! Texture and surface objects.

use crate::array::Description;
use crate::driver::fetch;
use crate::format::{Channels, Format};
use crate::prelude::*;

// `cudaResourceType`, which the driver shares.
const ARRAY: u32 = 0;
const MIPMAPPED_ARRAY: u32 = 1;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;

// `CU_TRSF_`
const READ_AS_INTEGER: u32 = 0x01;
const NORMALIZED_COORDINATES: u32 = 0x02;
const SRGB: u32 = 0x10;
const DISABLE_TRILINEAR_OPTIMIZATION: u32 = 0x20;
const SEAMLESS_CUBEMAP: u32 = 0x40;

const READ_ELEMENT_TYPE: u32 = 0;
const READ_NORMALIZED_FLOAT: u32 = 1;
const FILTER_LINEAR: u32 = 1;

/// What CUDA 12 and 13 share of `cudaResourceDesc`. Its kind says how many of the fields count.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Resource {
    kind: u32,
    /// An array, or an address.
    object: Handle,
    channels: Channels,
    /// Of linear memory, its size. Of pitched memory, its width, height and pitch.
    sizes: [usize; 3],
}

/// `CUDA_RESOURCE_DESC`
#[derive(Default)]
#[repr(C)]
struct DriverResource {
    kind: u32,
    object: Handle,
    format: Format,
    sizes: [usize; 3],
    reserved: [u32; 23],
}

/// What both APIs hold in one order.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Mipmapping {
    max_anisotropy: u32,
    filter: u32,
    level_bias: f32,
    level_clamps: [f32; 2],
}

/// `cudaTextureDesc`
#[derive(Clone, Copy)]
#[repr(C)]
struct Sampler {
    address_modes: [u32; 3],
    filter: u32,
    read_mode: u32,
    is_srgb: u32,
    border: [f32; 4],
    has_normalized_coordinates: u32,
    mipmapping: Mipmapping,
    disables_trilinear_optimization: u32,
    is_seamless: u32,
}

/// `CUDA_TEXTURE_DESC`
#[derive(Default)]
#[repr(C)]
struct DriverSampler {
    address_modes: [u32; 3],
    filter: u32,
    flags: u32,
    mipmapping: Mipmapping,
    border: [f32; 4],
    reserved: [u32; 12],
}

/// What CUDA 12 and 13 share of `cudaResourceViewDesc`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct View {
    format: u32,
    extent: [usize; 3],
    levels: [u32; 2],
    layers: [u32; 2],
}

/// `CUDA_RESOURCE_VIEW_DESC`
#[derive(Default)]
#[repr(C)]
struct DriverView {
    view: View,
    reserved: [u32; 16],
}

impl Resource {
    fn for_driver(self) -> Result<DriverResource> {
        let Resource { kind, object, channels, sizes } = self;
        let (format, sizes) = match kind {
            ARRAY | MIPMAPPED_ARRAY => Default::default(),
            LINEAR => (channels.for_driver()?, [sizes[0], 0, 0]),
            PITCHED => (channels.for_driver()?, sizes),
            _ => return Err(Error::InvalidValue),
        };
        Ok(DriverResource { kind, object, format, sizes, reserved: Default::default() })
    }
}

impl DriverResource {
    fn of_texture(texture: u64) -> Result<DriverResource> {
        fetch(|out| call!(cuTexObjectGetResourceDesc(out, texture)))
    }

    fn for_program(self) -> Result<Resource> {
        let DriverResource { kind, object, format, sizes, .. } = self;
        let channels = if kind < LINEAR { Channels::default() } else { format.for_program()? };
        Ok(Resource { kind, object, channels, sizes })
    }

    fn channels(&self) -> Result<Channels> {
        let array = match self.kind {
            ARRAY => self.object,
            MIPMAPPED_ARRAY => fetch(|out| call!(cuMipmappedArrayGetLevel(out, self.object, 0u32)))?,
            _ => return self.format.for_program(),
        };
        Description::of(array)?.format.for_program()
    }
}

impl Sampler {
    fn for_driver(self, channels: Channels) -> Result<DriverSampler> {
        let Sampler { address_modes, filter, read_mode, border, mipmapping, .. } = self;
        let reads_integers = channels.is_integer() && read_mode == READ_ELEMENT_TYPE;
        ensure(read_mode <= READ_NORMALIZED_FLOAT)?;
        if reads_integers && filter == FILTER_LINEAR {
            return Err(Error::InvalidFilterSetting);
        }
        if read_mode == READ_NORMALIZED_FLOAT && channels.bits() > 16 {
            return Err(Error::InvalidNormSetting);
        }
        let switches = [
            (reads_integers.into(), READ_AS_INTEGER),
            (self.has_normalized_coordinates, NORMALIZED_COORDINATES),
            (self.is_srgb, SRGB),
            (self.disables_trilinear_optimization, DISABLE_TRILINEAR_OPTIMIZATION),
            (self.is_seamless, SEAMLESS_CUBEMAP),
        ];
        let flags = switches.into_iter().filter(|(is_on, _)| *is_on != 0).map(|(_, flag)| flag).sum();
        Ok(DriverSampler { address_modes, filter, flags, mipmapping, border, reserved: Default::default() })
    }
}

impl DriverSampler {
    fn for_program(self, channels: Channels) -> Sampler {
        let DriverSampler { address_modes, filter, flags, mipmapping, border, .. } = self;
        let has = |flag| u32::from(flags & flag != 0);
        let normalizes = channels.is_integer() && flags & READ_AS_INTEGER == 0;
        Sampler {
            address_modes,
            filter,
            read_mode: if normalizes { READ_NORMALIZED_FLOAT } else { READ_ELEMENT_TYPE },
            is_srgb: has(SRGB),
            border,
            has_normalized_coordinates: has(NORMALIZED_COORDINATES),
            mipmapping,
            disables_trilinear_optimization: has(DISABLE_TRILINEAR_OPTIMIZATION),
            is_seamless: has(SEAMLESS_CUBEMAP),
        }
    }
}

entry_points! {
    fn cudaCreateTextureObject(out: Pointer, resource: In<Resource>, sampler: In<Sampler>, view: In<View>) {
        let resource = resource.read()?.for_driver()?;
        let sampler = sampler.read()?.for_driver(resource.channels()?)?;
        let view = view.read().ok().map(|view| DriverView { view, reserved: Default::default() });
        call!(cuTexObjectCreate(out, &resource, &sampler, view.as_ref()))
    }

    fn cudaDestroyTextureObject(texture: u64) {
        if texture == 0 { Ok(()) } else { call!(cuTexObjectDestroy(texture)) }
    }

    fn cudaGetTextureObjectResourceDesc(out: Out<Resource>, texture: u64) {
        out.write(DriverResource::of_texture(texture)?.for_program()?)
    }

    fn cudaGetTextureObjectTextureDesc(out: Out<Sampler>, texture: u64) {
        let sampler: DriverSampler = fetch(|out| call!(cuTexObjectGetTextureDesc(out, texture)))?;
        out.write(sampler.for_program(DriverResource::of_texture(texture)?.channels()?))
    }

    fn cudaGetTextureObjectResourceViewDesc(out: Out<View>, texture: u64) {
        out.write(fetch::<DriverView>(|out| call!(cuTexObjectGetResourceViewDesc(out, texture)))?.view)
    }

    fn cudaDeviceGetTexture1DLinearMaxWidth(out: Pointer, channels: In<Channels>, device: i32) {
        let format = channels.read()?.for_driver()?;
        call!(cuDeviceGetTexture1DLinearMaxWidth(out, format.code, format.channels, device))
    }

    fn cudaCreateSurfaceObject(out: Pointer, resource: In<Resource>) {
        let resource = resource.read()?.for_driver()?;
        call!(cuSurfObjectCreate(out, &resource))
    }

    fn cudaDestroySurfaceObject(surface: u64) {
        if surface == 0 { Ok(()) } else { call!(cuSurfObjectDestroy(surface)) }
    }

    fn cudaGetSurfaceObjectResourceDesc(out: Out<Resource>, surface: u64) {
        out.write(fetch::<DriverResource>(|out| call!(cuSurfObjectGetResourceDesc(out, surface)))?.for_program()?)
    }
}
