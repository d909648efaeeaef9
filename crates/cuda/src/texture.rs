//! Texture and surface objects.

use warpsmith_driver::process::{with_context, with_driver};
use warpsmith_driver::{ArrayId, Error, Format, HandleKind, Object, Resource, Result, Sampling, View, ensure};
use warpsmith_ffi::{In, Out};

// `CUresourcetype`
const ARRAY: u32 = 0;
const MIPMAP: u32 = 1;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;

/// `CUDA_RESOURCE_DESC`. The members of its union all fit this one form.
#[derive(Clone, Copy)]
#[repr(C)]
struct Description {
    kind: u32,
    /// An array, or an address.
    place: u64,
    format: Format,
    /// A size in bytes; or a width, a height and a pitch.
    lengths: [u64; 3],
    _reserved: [u64; 11],
    flags: u32,
}

impl Description {
    fn resource(self) -> Result<Resource> {
        let Description { place, format, lengths: [width, height, pitch], .. } = self;
        ensure(self.flags == 0)?;
        Ok(match self.kind {
            ARRAY => Resource::Array(ArrayId(place as usize)),
            MIPMAP => Resource::Mipmap(ArrayId(place as usize)),
            LINEAR => Resource::Linear { start: place, format, size: width },
            PITCHED => Resource::Pitched { start: place, format, extent: [width, height], pitch },
            _ => return Err(Error::InvalidValue),
        })
    }

    fn of(resource: Resource) -> Description {
        let no_format = Format { code: 0, channels: 0 };
        let (kind, place, format, lengths) = match resource {
            Resource::Array(array) => (ARRAY, array.0 as u64, no_format, [0; 3]),
            Resource::Mipmap(mipmap) => (MIPMAP, mipmap.0 as u64, no_format, [0; 3]),
            Resource::Linear { start, format, size } => (LINEAR, start, format, [size, 0, 0]),
            Resource::Pitched { start, format, extent: [width, height], pitch } => {
                (PITCHED, start, format, [width, height, pitch])
            }
        };
        Description { kind, place, format, lengths, _reserved: [0; 11], flags: 0 }
    }
}

fn object(kind: HandleKind, handle: u64) -> Result<Object> {
    with_driver(|driver| driver.object(kind, handle))
}

entry_points! {
    fn cuTexObjectCreate(out: Out<u64>, resource: In<Description>, sampling: In<Sampling>, view: In<View>) {
        with_context(|driver, context| {
            let resource = resource.read()?.resource()?;
            out.required()?.write(driver.create_texture(context, resource, sampling.read()?, view.read().ok())?)
        })
    }

    fn cuSurfObjectCreate(out: Out<u64>, resource: In<Description>) {
        with_context(|driver, context| out.required()?.write(driver.create_surface(context, resource.read()?.resource()?)?))
    }

    fn cuTexObjectDestroy(texture: u64) {
        with_driver(|driver| driver.destroy_object(HandleKind::Texture, texture))
    }

    fn cuSurfObjectDestroy(surface: u64) {
        with_driver(|driver| driver.destroy_object(HandleKind::Surface, surface))
    }

    fn cuTexObjectGetResourceDesc(out: Out<Description>, texture: u64) {
        out.write(Description::of(object(HandleKind::Texture, texture)?.resource))
    }

    fn cuSurfObjectGetResourceDesc(out: Out<Description>, surface: u64) {
        out.write(Description::of(object(HandleKind::Surface, surface)?.resource))
    }

    fn cuTexObjectGetTextureDesc(out: Out<Sampling>, texture: u64) {
        out.write(object(HandleKind::Texture, texture)?.sampling)
    }

    fn cuTexObjectGetResourceViewDesc(out: Out<View>, texture: u64) {
        out.write(object(HandleKind::Texture, texture)?.view.ok_or(Error::InvalidValue)?)
    }
}
