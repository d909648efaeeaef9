//! Tensor copies, and changes to their maps.

use warpsmith_base::Result;
use warpsmith_ptx::tensor_map::{self, Field, MAX_RANK};
use warpsmith_ptx::{Space, Type};

use super::collective::converge;
use super::copy_async::signal;
use super::memory::{ignore_cache_hints, is_scope};
use super::system::hint;
use crate::arithmetic::combine::Combine;
use crate::decode::decoder::Decoder;
use crate::program::{Event, MapChange, Operation, TensorCopy, TensorMode};

fn mode_named(name: &str) -> Option<TensorMode> {
    Some(match name {
        "tile" => TensorMode::Tile,
        "tile::gather4" | "tile::scatter4" => TensorMode::FourRows,
        "im2col" | "im2col_no_offs" => TensorMode::Im2col,
        "im2col::w" => TensorMode::Im2colWide,
        "im2col::w::128" => TensorMode::Im2colWide128,
        _ => return None,
    })
}

pub fn copy(d: &mut Decoder<'_>) -> Result<()> {
    if d.take("prefetch") {
        return hint(d, "prefetch");
    }
    d.require(&["async"])?;
    d.require(&["bulk"])?;
    let rank = usize::from(d.require(&["1d", "2d", "3d", "4d", "5d"])?.as_bytes()[0] - b'0');
    let mode = d.take_with(mode_named).unwrap_or(TensorMode::Tile);
    let reduction = d.take("reduce").then(|| d.take_with(Combine::from_name).ok_or_else(|| d.refusal())).transpose()?;
    let loads = match [d.space(), d.space()] {
        [Some(Space::Shared), Some(Space::Global)] if reduction.is_none() => true,
        [Some(Space::Global), Some(Space::Shared)] => false,
        _ => return d.refuse(),
    };
    d.require(&[if loads { "mbarrier::complete_tx::bytes" } else { "bulk_group" }])?;
    let shared = d.address(usize::from(!loads), Some(Space::Shared))?;
    let (map, coordinates) = d.address_with_vector(usize::from(loads))?;
    let (wanted_coordinates, wanted_offsets) = match (mode, rank) {
        (TensorMode::Tile, _) => (rank, 0),
        (TensorMode::FourRows, 2) => (5, 0),
        (TensorMode::Im2col, 3..) => (rank, if loads { rank - 2 } else { 0 }),
        (TensorMode::Im2colWide | TensorMode::Im2colWide128, 3..) if loads => (rank, 2),
        _ => return d.refuse(),
    };
    if coordinates.len() != wanted_coordinates {
        let operand = d.arg(usize::from(loads))?;
        return Err(d.expected(&format!("{wanted_coordinates} coordinates"), operand));
    }
    let coordinates = coordinates.iter().map(|element| d.read(element, Type::Bits(32))).collect::<Result<_>>()?;
    let offsets = if wanted_offsets == 0 { &[] } else { d.elements(3, wanted_offsets as u32)? };
    let offsets = offsets.iter().map(|element| d.read(element, Type::Bits(16))).collect::<Result<_>>()?;
    let signal = loads.then(|| signal(d, 2, 3 + usize::from(wanted_offsets > 0))).transpose()?;
    ignore_cache_hints(d);
    let copy = TensorCopy { map, shared, mode, coordinates, offsets, signal, reduction };
    d.emit_access(Operation::TensorCopy(Box::new(copy)));
    Ok(())
}

pub fn change_map(d: &mut Decoder<'_>) -> Result<()> {
    if d.require(&["replace", "cp_fenceproxy"])? == "replace" { replace(d) } else { publish(d) }
}

fn replace(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["tile"])?;
    d.require(&["b1024"])?;
    let space = d.space();
    let ty = d.ty()?;
    let map = d.address(0, space)?;
    let axis = if d.arg_count() > 2 { d.immediate(1)? as usize } else { 0 };
    let field = d.take_with(|name| {
        Some(match name {
            "global_address" => Field::Address,
            "rank" => Field::Rank,
            "elemtype" => Field::Element,
            "interleave_layout" => Field::Interleave,
            "swizzle_mode" => Field::Swizzle,
            "swizzle_atomicity" => Field::Atomicity,
            "fill_mode" => Field::Fill,
            "global_dim" => Field::Size(axis),
            "global_stride" => Field::Stride(axis),
            "box_dim" => Field::Box(axis),
            "element_stride" => Field::Step(axis),
            _ => return None,
        })
    });
    let Some(field) = field.filter(|_| axis < MAX_RANK && ty.bits() <= 64) else { return d.refuse() };
    let value = d.source(d.arg_count().clamp(2, 3) - 1, ty)?;
    d.emit_access(Operation::MapChange(Box::new(MapChange::Replace { map, field, value })));
    Ok(())
}

fn publish(d: &mut Decoder<'_>) -> Result<()> {
    d.ignore(|word| is_scope(word) || matches!(word, "tensormap::generic" | "release" | "sync" | "aligned"));
    if [d.space(), d.space()] != [Some(Space::Global), Some(Space::Shared)]
        || d.immediate(2)? != tensor_map::BYTES as u64
    {
        return d.refuse();
    }
    converge(d);
    let to = d.address(0, Some(Space::Global))?;
    let from = d.address(1, Some(Space::Shared))?;
    d.emit_access(Operation::MapChange(Box::new(MapChange::Copy { to, from })));
    d.emit_notice(Event::Fence);
    converge(d);
    Ok(())
}
