//! Textures and surfaces: finds what each lane's handle stands for, and answers questions about it.

mod cube;
mod fetch;
mod format;
mod surface;

use warpsmith_device::texture::{AddressMode, Arrangement, Channel, Descriptor, HandleKind, Texels};
use warpsmith_device::{ErrorKind, Outcome, Pointer, Window, fault};

use super::context::Context;
use crate::operand::Slot;
use crate::program::{Attribute, TextureAction, TextureOperation};
use crate::row::{Mask, first_lane, lanes_of, mask_where};
use crate::warp::Warp;

pub fn run(operation: &TextureOperation, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let mut rest = mask;
    // Nearly always, all lanes have the same handle.
    while rest != 0 {
        let lane = first_lane(rest);
        let handle = warp.get(operation.handle, lane);
        let lanes = rest & mask_where(|lane| warp.get(operation.handle, lane) == handle);
        rest &= !lanes;
        match &operation.action {
            TextureAction::Fetch(action) => {
                let texture = require(HandleKind::Texture, handle, lane, warp, context)?;
                lanes_of(lanes).try_for_each(|lane| fetch::run(action, &texture, warp, context, lane))?;
            }
            TextureAction::Surface(access) => {
                let texels = require(HandleKind::Surface, handle, lane, warp, context)?.texels;
                lanes_of(lanes).try_for_each(|lane| surface::run(access, &texels, warp, context, lane))?;
            }
            &TextureAction::Query { kind, attribute, level, result } => {
                let descriptor = require(kind, handle, lane, warp, context)?;
                for lane in lanes_of(lanes) {
                    let level = level.map_or(0, |level: Slot| warp.get(level, lane) as u32);
                    warp.set(result.slot, lane, answer(&descriptor, attribute, level).into());
                }
            }
            &TextureAction::IsOfKind(kind, result) => {
                let own = HandleKind::of_reference(handle).or_else(|| Some(find(handle, warp, context)?.kind));
                warp.set_predicate(result, if own == Some(kind) { lanes } else { 0 }, lanes);
            }
        }
    }
    Ok(())
}

fn find(handle: u64, warp: &Warp, context: &mut Context<'_>) -> Option<Descriptor> {
    if HandleKind::of_reference(handle).is_some() {
        let mut bound = context.launch.request.references.iter();
        return bound.find(|(reference, _)| *reference == handle).map(|(_, descriptor)| *descriptor);
    }
    let mut bytes = [0; Descriptor::SIZE];
    // The descriptor is none of the program's data, so nobody who watches is told.
    let was_logging = std::mem::take(&mut context.is_logging);
    let outcome = context.read(warp, Pointer::new(Window::Global, handle, 0), &mut bytes, 8);
    context.is_logging = was_logging;
    outcome.ok().and_then(|()| Descriptor::from_bytes(&bytes))
}

fn require(kind: HandleKind, handle: u64, lane: usize, warp: &Warp, context: &mut Context<'_>) -> Outcome<Descriptor> {
    let name = kind.name();
    let deed = match find(handle, warp, context) {
        Some(descriptor) if descriptor.kind == kind => return Ok(descriptor),
        Some(other) => format!("uses a {} as a {name}", other.kind.name()),
        None if HandleKind::of_reference(handle).is_some() => format!("uses a {name} reference that is not bound"),
        None if handle == 0 => format!("uses a {name} whose handle is null"),
        None => format!("uses a {name} whose handle is {}", context.launch.dispatch.memory.describe(handle)),
    };
    fault(ErrorKind::Bounds, lane, deed)
}

/// Channels are described by OpenCL's numbers, which is what PTX means by those of the source language.
fn answer(Descriptor { texels, sampler, .. }: &Descriptor, attribute: Attribute, level: u32) -> u32 {
    match attribute {
        Attribute::Extent(_) if level >= texels.levels => 0,
        Attribute::Extent(axis) => texels.level(level).extent[axis],
        Attribute::ChannelType => match texels.channel {
            Channel::Snorm8 => 0x10d0,
            Channel::Snorm16 => 0x10d1,
            Channel::Unorm8 | Channel::Srgb8 => 0x10d2,
            Channel::Unorm16 => 0x10d3,
            Channel::Signed8 => 0x10d7,
            Channel::Signed16 => 0x10d8,
            Channel::Signed32 => 0x10d9,
            Channel::Unsigned8 => 0x10da,
            Channel::Unsigned16 => 0x10db,
            Channel::Unsigned32 => 0x10dc,
            Channel::Half => 0x10dd,
            Channel::Float => 0x10de,
        },
        Attribute::ChannelOrder => match texels.channels {
            1 => 0x10b0,
            2 => 0x10b2,
            _ => 0x10b5,
        },
        Attribute::Layers if !texels.is_layered => 0,
        Attribute::Layers if texels.arrangement == Arrangement::Cubemap => texels.layers / Texels::CUBE_FACES,
        Attribute::Layers => texels.layers,
        Attribute::Levels => texels.levels,
        Attribute::Samples | Attribute::ForcesUnnormalisedCoordinates => 0,
        Attribute::HasNormalisedCoordinates => sampler.has_normalised_coordinates.into(),
        Attribute::Filter => sampler.filter as u32,
        Attribute::AddressMode(axis) => match sampler.address_modes[axis] {
            AddressMode::Wrap => 0,
            AddressMode::Mirror => 1,
            AddressMode::Clamp => 3,
            AddressMode::Border => 4,
        },
        Attribute::IsLinear => (texels.arrangement == Arrangement::Linear).into(),
    }
}
