//! One lane's load, store or reduction on a surface.

use warpsmith_device::texture::Texels;
use warpsmith_device::{ErrorKind, Fault, Outcome, Pointer, Window};
use warpsmith_ptx::Type;

use super::format::pack;
use crate::execute::context::Context;
use crate::program::{Boundary, SurfaceAccess, SurfaceData};
use crate::warp::Warp;

pub fn run(
    access: &SurfaceAccess,
    texels: &Texels,
    warp: &mut Warp,
    context: &mut Context<'_>,
    lane: usize,
) -> Outcome {
    let &SurfaceAccess { is_formatted, ty, .. } = access;
    let bits = ty.bits() as usize;
    let (size, verb) = match &access.data {
        SurfaceData::Load(results) => (results.len() * bits / 8, "reads"),
        SurfaceData::Store(_) if is_formatted => (texels.texel_bytes() as usize, "writes"),
        SurfaceData::Store(values) => (values.len() * bits / 8, "writes"),
        SurfaceData::Reduce(..) => (bits / 8, "updates"),
    };
    match (&access.data, locate(access, texels, warp, lane, size, verb)?) {
        (SurfaceData::Load(results), pointer) => {
            let whole = pointer.map_or(Ok(0), |pointer| context.read_value(warp, pointer, size))?;
            for (index, result) in results.iter().enumerate() {
                warp.set(result.slot, lane, (whole >> (index * bits)) as u64);
            }
        }
        (SurfaceData::Store(values), Some(pointer)) => {
            let whole = match is_formatted {
                true => pack(texels, [0, 1, 2, 3].map(|at| values.get(at).map_or(0, |it| warp.get(*it, lane) as u32))),
                false => values.iter().rev().fold(0, |whole, it| whole << bits | u128::from(warp.get(*it, lane))),
            };
            context.write_value(warp, pointer, size, whole)?;
        }
        (&SurfaceData::Reduce(combine, value), Some(pointer)) => {
            let ty = if is_formatted && texels.channel.is_signed() { Type::Signed(bits as u8) } else { ty };
            let value = warp.get(value, lane).into();
            context.update(warp, pointer, size, |old| combine.apply(ty, Window::Global, old, value, 0))?;
        }
        (_, None) => {}
    }
    Ok(())
}

/// None if the access is outside, and is to be dropped.
fn locate(
    access: &SurfaceAccess,
    texels: &Texels,
    warp: &Warp,
    lane: usize,
    size: usize,
    verb: &str,
) -> Outcome<Option<Pointer>> {
    let coordinates = &access.coordinates;
    let [x, y, z] = [0, 1, 2].map(|axis| coordinates.position.get(axis).map_or(0, |it| warp.get(*it, lane) as i32));
    let layer = coordinates.layer.map_or(0, |layer| warp.get(layer, lane));
    let size = size as i64;
    let byte = i64::from(x) * if access.is_formatted { size } else { 1 };
    let describe = || {
        let rest = [("y", y), ("z", z)].map(|(name, value)| format!(", {name} = {value}"));
        let rest = rest[..coordinates.position.len() - 1].concat();
        let layer = coordinates.layer.map(|_| format!(" in layer {layer}")).unwrap_or_default();
        format!("{verb} {size} bytes at x = {byte} bytes{rest}{layer} of a surface")
    };
    if byte % size != 0 {
        let deed = format!("{}, but that needs an alignment of {size}", describe());
        return Fault::new(ErrorKind::Align, lane, deed).help("x counts bytes, and not texels").raise();
    }
    let [_, height, depth] = texels.extent;
    let wanted = [byte / size, y.into(), z.into(), layer as i64];
    let counts = [texels.row_bytes() as i64 / size, height.into(), depth.into(), texels.layers.into()];
    let nearest = [0, 1, 2, 3].map(|axis| wanted[axis].min(counts[axis] - 1).max(0));
    if counts[0] != 0 && (nearest == wanted || access.boundary == Boundary::Clamp) {
        let address = texels.address((nearest[0] * size) as u64, nearest[1] as u64, (nearest[2] + nearest[3]) as u64);
        return Ok(Some(Pointer::new(Window::Global, address, lane)));
    }
    if access.boundary != Boundary::Trap {
        return Ok(None);
    }
    let slices = if texels.layers > 1 { "layers" } else { "slices" };
    let slices = if texels.slices() > 1 { format!("{} {slices} of ", texels.slices()) } else { String::new() };
    let deed = format!("{}, which has {slices}{height} rows of {} bytes", describe(), texels.row_bytes());
    Fault::new(ErrorKind::Bounds, lane, deed).raise()
}
