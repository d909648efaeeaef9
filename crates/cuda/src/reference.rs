//! References to textures and surfaces: the older way, in which a module declares each and the host binds it.

use warpsmith_driver::HandleKind::{Surface, Texture};
use warpsmith_driver::process::with_driver;
use warpsmith_driver::{
    ArrayId, Error, Format, HandleKind, ModuleId, Reference, ReferenceId, Resource, Result, Sampling, ensure,
};
use warpsmith_ffi::{In, Out, Text};

use crate::array::FlatShape;

const OVERRIDE_FORMAT: u32 = 1;

fn find(kind: HandleKind, out: Out<ReferenceId>, module: ModuleId, name: Text) -> Result {
    with_driver(|driver| out.write(driver.reference_named(kind, module, &name.read()?)?))
}

fn bind(kind: HandleKind, reference: ReferenceId, resource: Resource) -> Result {
    with_driver(|driver| driver.bind(kind, reference, resource))
}

fn set(reference: ReferenceId, change: impl FnOnce(&mut Sampling)) -> Result {
    with_driver(|driver| driver.set_sampling(reference, change))
}

fn get(kind: HandleKind, reference: ReferenceId) -> Result<Reference> {
    with_driver(|driver| driver.reference(kind, reference))
}

fn sampling(reference: ReferenceId) -> Result<Sampling> {
    Ok(get(Texture, reference)?.sampling)
}

fn tell_array(kind: HandleKind, out: Out<ArrayId>, reference: ReferenceId) -> Result {
    match get(kind, reference)?.resource {
        Some(Resource::Array(array)) => out.write(array),
        _ => Err(Error::InvalidValue),
    }
}

entry_points! {
    fn cuModuleGetTexRef(out: Out<ReferenceId>, module: ModuleId, name: Text) {
        find(Texture, out, module, name)
    }

    fn cuModuleGetSurfRef(out: Out<ReferenceId>, module: ModuleId, name: Text) {
        find(Surface, out, module, name)
    }

    fn cuTexRefCreate(out: Out<ReferenceId>) {
        with_driver(|driver| out.required()?.write(driver.create_reference()))
    }

    fn cuTexRefDestroy(reference: ReferenceId) {
        with_driver(|driver| driver.destroy_reference(reference))
    }

    fn cuSurfRefSetArray(reference: ReferenceId, array: ArrayId, flags: u32) {
        ensure(flags == 0)?;
        bind(Surface, reference, Resource::Array(array))
    }

    fn cuSurfRefGetArray(out: Out<ArrayId>, reference: ReferenceId) {
        tell_array(Surface, out, reference)
    }

    fn cuTexRefSetArray(reference: ReferenceId, array: ArrayId, flags: u32) {
        ensure(flags <= OVERRIDE_FORMAT)?;
        bind(Texture, reference, Resource::Array(array))
    }

    fn cuTexRefGetArray(out: Out<ArrayId>, reference: ReferenceId) {
        tell_array(Texture, out, reference)
    }

    fn cuTexRefSetMipmappedArray(reference: ReferenceId, mipmap: ArrayId, flags: u32) {
        ensure(flags <= OVERRIDE_FORMAT)?;
        bind(Texture, reference, Resource::Mipmap(mipmap))
    }

    fn cuTexRefGetMipmappedArray(out: Out<ArrayId>, reference: ReferenceId) {
        match get(Texture, reference)?.resource {
            Some(Resource::Mipmap(mipmap)) => out.write(mipmap),
            _ => Err(Error::InvalidValue),
        }
    }

    fn cuTexRefSetAddress_v2(offset_out: Out<u64>, reference: ReferenceId, address: u64, size: u64) {
        let offset = with_driver(|driver| driver.bind_address(reference, address, size))?;
        offset_out.offer(offset);
        ensure(offset == 0 || !offset_out.is_null())
    }

    fn cuTexRefSetAddress2D_v3 | cuTexRefSetAddress2D_v2(reference: ReferenceId, shape: In<FlatShape>, start: u64, pitch: u64) {
        let FlatShape { extent, format } = shape.read()?;
        bind(Texture, reference, Resource::Pitched { start, format, extent, pitch })
    }

    fn cuTexRefGetAddress_v2(out: Out<u64>, reference: ReferenceId) {
        match get(Texture, reference)?.resource {
            Some(Resource::Linear { start, .. } | Resource::Pitched { start, .. }) => out.write(start),
            _ => Err(Error::InvalidValue),
        }
    }

    fn cuTexRefSetFormat(reference: ReferenceId, code: u32, channels: u32) {
        with_driver(|driver| driver.set_format(reference, Format { code, channels }))
    }

    fn cuTexRefGetFormat(code: Out<u32>, channels: Out<u32>, reference: ReferenceId) {
        let format = get(Texture, reference)?.format;
        code.offer(format.code);
        channels.offer(format.channels);
        Ok(())
    }

    fn cuTexRefSetAddressMode(reference: ReferenceId, axis: u32, mode: u32) {
        ensure(axis < 3)?;
        set(reference, |sampling| sampling.address_modes[axis as usize] = mode)
    }

    fn cuTexRefGetAddressMode(out: Out<u32>, reference: ReferenceId, axis: u32) {
        ensure(axis < 3)?;
        out.write(sampling(reference)?.address_modes[axis as usize])
    }

    fn cuTexRefSetFilterMode(reference: ReferenceId, filter: u32) {
        set(reference, |sampling| sampling.filter = filter)
    }

    fn cuTexRefGetFilterMode(out: Out<u32>, reference: ReferenceId) {
        out.write(sampling(reference)?.filter)
    }

    fn cuTexRefSetMipmapFilterMode(reference: ReferenceId, filter: u32) {
        set(reference, |sampling| sampling.level_filter = filter)
    }

    fn cuTexRefGetMipmapFilterMode(out: Out<u32>, reference: ReferenceId) {
        out.write(sampling(reference)?.level_filter)
    }

    fn cuTexRefSetMipmapLevelBias(reference: ReferenceId, bias: f32) {
        set(reference, |sampling| sampling.level_bias = bias)
    }

    fn cuTexRefGetMipmapLevelBias(out: Out<f32>, reference: ReferenceId) {
        out.write(sampling(reference)?.level_bias)
    }

    fn cuTexRefSetMipmapLevelClamp(reference: ReferenceId, lowest: f32, highest: f32) {
        set(reference, |sampling| sampling.level_limits = [lowest, highest])
    }

    fn cuTexRefGetMipmapLevelClamp(lowest: Out<f32>, highest: Out<f32>, reference: ReferenceId) {
        let limits = sampling(reference)?.level_limits;
        lowest.write(limits[0]).and(highest.write(limits[1]))
    }

    fn cuTexRefSetMaxAnisotropy(reference: ReferenceId, most: u32) {
        set(reference, |sampling| sampling.max_anisotropy = most)
    }

    fn cuTexRefGetMaxAnisotropy(out: Out<u32>, reference: ReferenceId) {
        out.write(sampling(reference)?.max_anisotropy)
    }

    fn cuTexRefSetBorderColor(reference: ReferenceId, colour: In<[u32; 4]>) {
        let colour = colour.read()?;
        set(reference, |sampling| sampling.border = colour)
    }

    fn cuTexRefGetBorderColor(out: Out<[u32; 4]>, reference: ReferenceId) {
        out.write(sampling(reference)?.border)
    }

    fn cuTexRefSetFlags(reference: ReferenceId, flags: u32) {
        set(reference, |sampling| sampling.flags = flags)
    }

    fn cuTexRefGetFlags(out: Out<u32>, reference: ReferenceId) {
        out.write(sampling(reference)?.flags)
    }
}
