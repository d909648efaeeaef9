//! Textures and surfaces: `tex`, `tld4`, `txq`, `suld`, `sust`, `sured`, `suq` and `istypep`.

use warpsmith_base::float::{Format, Rounding};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_device::texture::HandleKind;
use warpsmith_ptx::Type;

use super::bits::combine_predicates;
use super::moves::{extend, join};
use super::{U32, U64};
use crate::arithmetic::combine::Combine;
use crate::decode::build::{copy, per_lane};
use crate::decode::decoder::Decoder;
use crate::decode::resolve::{Arg, Symbol};
use crate::operand::{Destination, Predicate, Slot};
use crate::program::{
    Attribute, Boundary, Coordinates, Fetch, Level, Method, Operation, Preset, SurfaceAccess, SurfaceData,
    TextureAction, TextureOperation,
};

const F32: Type = Type::Float(Format::F32);

#[derive(Clone, Copy)]
struct Geometry {
    dimensions: usize,
    is_layered: bool,
    is_cube: bool,
}

impl Geometry {
    fn from_name(name: &str) -> Option<Geometry> {
        let shape = name.strip_prefix('a').unwrap_or(name);
        let dimensions = match shape {
            "1d" => 1,
            "2d" => 2,
            "3d" | "cube" if name != "a3d" => 3,
            _ => return None,
        };
        Some(Geometry { dimensions, is_layered: shape != name, is_cube: shape == "cube" })
    }
}

fn geometry(d: &mut Decoder<'_>) -> Result<Geometry> {
    d.take_with(Geometry::from_name).ok_or_else(|| d.refusal())
}

/// A register, a reference, or a kernel's parameter that is one.
fn handle(d: &mut Decoder<'_>, arg: &Arg<'_>) -> Result<Slot> {
    match *arg {
        Arg::Symbol(Symbol::KernelParameter(offset), 0) if offset + 8 <= d.parameter_bytes() => {
            Ok(d.preset(Preset::Parameter(offset as u32), 64))
        }
        _ => d.read(arg, U64),
    }
}

/// The first elements of a vector, which may have one more to fill it up.
fn leading<'a>(d: &Decoder<'_>, arg: &'a Arg<'a>, count: usize) -> Result<&'a [Arg<'a>]> {
    match arg {
        Arg::Vector(elements) if (count..=4).contains(&elements.len()) => Ok(&elements[..count]),
        single if count == 1 => Ok(std::slice::from_ref(single)),
        other => Err(d.expected(&format!("a vector of {}", count.next_power_of_two()), other)),
    }
}

fn read_all(d: &mut Decoder<'_>, args: &[Arg<'_>], ty: Type) -> Result<Vec<Slot>> {
    args.iter().map(|arg| d.read(arg, ty)).collect()
}

/// `[handle, {coordinates}]`
fn place(d: &mut Decoder<'_>, index: usize, geometry: Geometry, ty: Type) -> Result<(Slot, Coordinates)> {
    let (object, coordinates) = match d.arg(index)? {
        Arg::Address(parts) if let [object, coordinates] = &parts[..] => (object, coordinates),
        Arg::Address(parts) if parts.len() == 3 => {
            return Err(d.refusal().with_help("it has no separate samplers, since CUDA cannot make one"));
        }
        other => return Err(d.expected("a handle and coordinates in brackets", other)),
    };
    let layers = usize::from(geometry.is_layered);
    let (layer, position) = leading(d, coordinates, layers + geometry.dimensions)?.split_at(layers);
    let coordinates = Coordinates { layer: read_all(d, layer, U32)?.pop(), position: read_all(d, position, ty)? };
    Ok((handle(d, object)?, coordinates))
}

fn operation(handle: Slot, action: TextureAction) -> Operation {
    Operation::Texture(Box::new(TextureOperation { handle, action }))
}

pub fn fetch(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let geometry = geometry(d)?;
    let length = d.vector_length();
    let ty = d.ty()?;
    let coordinate_type = d.ty()?;
    let method = match (name, coordinate_type) {
        ("tex", F32) => Method::Sample,
        ("tex", Type::Signed(32)) if !geometry.is_cube => Method::Index,
        ("tld4", F32) if geometry.is_cube || geometry.dimensions == 2 => {
            let channel = d.take_with(|word| ["r", "g", "b", "a"].iter().position(|known| *known == word));
            Method::Gather(channel.ok_or_else(|| d.refusal())?)
        }
        _ => return d.refuse(),
    };
    let (handle, coordinates) = place(d, 1, geometry, coordinate_type)?;
    let vector = |d: &mut Decoder<'_>, index: usize, ty: Type| {
        let arg = d.arg(index)?;
        let elements = leading(d, arg, geometry.dimensions)?;
        read_all(d, elements, ty)
    };
    let (level, next) = match d.one_of(&["base", "level", "grad"]) {
        Some("level") => (Level::Given(d.source(2, coordinate_type)?), 3),
        Some("grad") => (Level::Gradients([vector(d, 2, F32)?, vector(d, 3, F32)?]), 4),
        _ => (Level::Base, 2),
    };
    let has_offsets = next < d.arg_count() && matches!(d.arg(next)?, Arg::Vector(_));
    let offsets = if has_offsets { vector(d, next, Type::Signed(32))? } else { Vec::new() };
    if next + usize::from(has_offsets) < d.arg_count() {
        return Err(d.refusal().with_help("it has no depth textures to compare with, since CUDA cannot make one"));
    }

    let (vector, is_resident) = d.paired_destinations()?;
    let elements = leading(d, vector, length as usize)?;
    let results: Vec<Destination> = (0..4).map(|_| d.scratch(32)).collect();
    let words: Vec<Slot> = results.iter().map(|result| result.slot).collect();
    let fetch = Fetch { coordinates, is_cube: geometry.is_cube, method, level, offsets, results };
    d.emit_access_with(operation(handle, TextureAction::Fetch(fetch)), elements, false);
    deliver_channels(d, &words, elements, ty)?;
    if !matches!(is_resident, Arg::Sink) {
        let flag = d.flag(is_resident)?;
        d.emit(combine_predicates(flag, "or", [Predicate::FALSE.not(), Predicate::FALSE]));
    }
    Ok(())
}

/// A fetch does not convert between integers and floats: the texture's format decides which it gives.
fn deliver_channels(d: &mut Decoder<'_>, words: &[Slot], elements: &[Arg<'_>], ty: Type) -> Result<()> {
    let channels = match (ty, elements.len()) {
        (F32 | Type::Signed(32) | Type::Unsigned(32), 4) => words.to_vec(),
        (Type::Float(Format::F16), 4) => halves(d, words),
        (Type::FloatPair(Format::F16), 2) => {
            let halves = halves(d, words);
            join(d, &halves)
        }
        _ => return d.refuse(),
    };
    for (element, channel) in elements.iter().zip(channels) {
        let destination = d.write(element, ty.bits())?;
        d.emit(copy(destination, channel));
    }
    Ok(())
}

fn halves(d: &mut Decoder<'_>, floats: &[Slot]) -> Vec<Slot> {
    let halve = |float: &Slot| {
        let half = d.scratch(16);
        d.emit(per_lane(half, [*float], |[bits]| Format::F32.convert(bits, Format::F16, Rounding::NearestEven)));
        half.slot
    };
    floats.iter().map(halve).collect()
}

pub fn surface(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let is_formatted = d.require(&["b", "p"])? == "p";
    let geometry = geometry(d)?;
    let boundary = match d.one_of(&["trap", "clamp", "zero"]) {
        Some("clamp") => Boundary::Clamp,
        Some("zero") => Boundary::Zero,
        _ => Boundary::Trap,
    };
    let may_poll = d.one_of(&["ca", "cg", "cs", "cv", "wb", "wt"]) == Some("cv");
    let length = d.vector_length();
    let ty = d.ty()?;
    let is_sound = match (name, is_formatted) {
        ("sured", _) => length == 1 && ty.is_integer() && matches!(ty.bits(), 32 | 64),
        ("sust", true) => ty.bits() == 32 && length <= 4,
        ("suld", true) => false,
        _ => matches!(ty.bits(), 8..=64) && ty.bytes() * length <= 16,
    };
    if !is_sound || geometry.is_cube {
        return d.refuse();
    }
    let is_load = name == "suld";
    let (handle, coordinates) = place(d, is_load.into(), geometry, Type::Signed(32))?;
    let elements = d.elements((!is_load).into(), length)?;
    let loaded: Vec<Destination> = elements.iter().filter(|_| is_load).map(|_| d.scratch(ty.bits())).collect();
    let data = match name {
        "suld" => SurfaceData::Load(loaded.clone()),
        "sust" => SurfaceData::Store(elements.iter().map(|value| d.read_low(value, ty)).collect::<Result<_>>()?),
        _ => {
            let combine = d.require(&["add", "min", "max", "and", "or"]).map(Combine::from_name)?;
            SurfaceData::Reduce(combine.ok_or_else(|| d.refusal())?, d.read(&elements[0], ty)?)
        }
    };
    let access = SurfaceAccess { coordinates, is_formatted, boundary, ty, data };
    d.emit_access_with(operation(handle, TextureAction::Surface(access)), elements, !is_formatted);
    for (element, value) in elements.iter().zip(loaded) {
        let destination = d.write_whole(element, ty.bits())?;
        d.emit(extend(destination, value.slot, false));
    }
    if may_poll {
        d.emit(Operation::Poll);
    }
    Ok(())
}

fn attribute(name: &str) -> Option<Attribute> {
    Some(match name {
        "width" => Attribute::Extent(0),
        "height" => Attribute::Extent(1),
        "depth" => Attribute::Extent(2),
        "channel_data_type" => Attribute::ChannelType,
        "channel_order" => Attribute::ChannelOrder,
        "array_size" => Attribute::Layers,
        "num_mipmap_levels" => Attribute::Levels,
        "num_samples" => Attribute::Samples,
        "normalized_coords" => Attribute::HasNormalisedCoordinates,
        "force_unnormalized_coords" => Attribute::ForcesUnnormalisedCoordinates,
        "filter_mode" => Attribute::Filter,
        "addr_mode_0" => Attribute::AddressMode(0),
        "addr_mode_1" => Attribute::AddressMode(1),
        "addr_mode_2" => Attribute::AddressMode(2),
        "memory_layout" => Attribute::IsLinear,
        _ => return None,
    })
}

pub fn query(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let kind = if name == "txq" { HandleKind::Texture } else { HandleKind::Surface };
    let attribute = d.take_with(attribute).ok_or_else(|| d.refusal())?;
    d.require(&["b32"])?;
    let handle = match d.arg(1)? {
        Arg::Address(parts) if parts.len() == 1 => handle(d, &parts[0])?,
        _ => return Err(Diagnostic::new(format!("`{name}` needs a handle in brackets"))),
    };
    let level = d.take("level").then(|| d.source(2, U32)).transpose()?;
    let result = d.destination(32)?;
    d.emit(operation(handle, TextureAction::Query { kind, attribute, level, result }));
    Ok(())
}

pub fn is_of_kind(d: &mut Decoder<'_>) -> Result<()> {
    let ty = d.ty()?;
    let arg = d.arg(1)?;
    let handle = handle(d, arg)?;
    let result = d.destination_flag()?;
    d.emit(match ty {
        Type::TexRef => operation(handle, TextureAction::IsOfKind(HandleKind::Texture, result)),
        Type::SurfRef => operation(handle, TextureAction::IsOfKind(HandleKind::Surface, result)),
        Type::SamplerRef => combine_predicates(result, "or", [Predicate::FALSE; 2]),
        _ => return d.refuse(),
    });
    Ok(())
}
