//! Tensor copies, which here are complete at once, and changes to their maps.

mod rows;

use rows::{Place, row_count, rows_of};
use warpsmith_base::float::Format;
use warpsmith_device::{ErrorKind, Outcome, Pointer, Window, fault};
use warpsmith_ptx::Type;
use warpsmith_ptx::tensor_map::{self, Element, Field, TensorMap};
use warpsmith_sanitizer::Deed;

use super::context::Context;
use super::copy_async::{complete_bytes, deposit, receivers};
use crate::arithmetic::combine::Combine;
use crate::arithmetic::float::OUTSIDE_NAN;
use crate::program::{MapChange, TensorCopy, TensorMode};
use crate::row::{Mask, first_lane, lanes_of};
use crate::warp::Warp;

/// What a swizzle keeps together, and the most that moves at a time.
const CHUNK: u64 = 16;
const SHARED_ALIGNMENT: u64 = 128;
const GRID_CONSTANT: &str = "a map that is a kernel's parameter has to be `const __grid_constant__`";
/// No GPU has more shared memory.
const MAX_BOX_BYTES: u64 = 256 << 10;

/// Up to 16 bytes of a box.
struct Piece {
    /// From the start of the box in shared memory, before the swizzle.
    offset: u64,
    /// Without any padding.
    size: usize,
    /// The address of its bytes in the tensor, and how many of them are inside that.
    inside: Option<(u64, usize)>,
}

fn read_map(warp: &Warp, context: &mut Context<'_>, at: Pointer, deed: Deed) -> Outcome<TensorMap> {
    context.check_alignment(warp, at, tensor_map::BYTES, tensor_map::ALIGNMENT, "reads")?;
    let mut map = TensorMap([0; tensor_map::BYTES]);
    for (offset, bytes) in (0..).step_by(CHUNK as usize).zip(map.0.chunks_mut(CHUNK as usize)) {
        context.read(warp, at.plus(offset), bytes, 1)?;
        context.note_instead(1, at.plus(offset), bytes.len(), deed);
    }
    Ok(map)
}

fn write_map(warp: &mut Warp, context: &mut Context<'_>, at: Pointer, map: &TensorMap) -> Outcome {
    context.check_alignment(warp, at, tensor_map::BYTES, tensor_map::ALIGNMENT, "writes")?;
    let mut chunks = (0..).step_by(CHUNK as usize).zip(map.0.chunks(CHUNK as usize));
    chunks.try_for_each(|(offset, bytes)| context.write(warp, at.plus(offset), bytes, 1))
}

pub fn change_map(change: &MapChange, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    match *change {
        MapChange::Replace { map, field, value } => lanes_of(mask).try_for_each(|lane| {
            let at = warp.pointer(map, lane);
            at.check_window(&[Window::Global, Window::Shared], "`tensormap.replace`")?;
            let mut map = read_map(warp, context, at, Deed::Read)?;
            map.set(field, warp.get(value, lane));
            write_map(warp, context, at, &map)
        }),
        MapChange::Copy { to, from } => {
            let [to, from] = [to, from].map(|address| warp.pointer(address, first_lane(mask)));
            let map = read_map(warp, context, from, Deed::Read)?;
            write_map(warp, context, to, &map)
        }
    }
}

pub fn copy(copy: &TensorCopy, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    for lane in lanes_of(mask) {
        let at = warp.pointer(copy.map, lane);
        // The interpreter keeps every parameter on the stack.
        if context.launch.outside.is_none() {
            at.check_window(&[Window::Global], "the map of a tensor copy")
                .map_err(|fault| Box::new(fault.help(GRID_CONSTANT)))?;
        }
        let map = read_map(warp, context, at, Deed::ReadDescriptor)?;
        let mut start = Place::default();
        start.iter_mut().zip(&copy.coordinates).for_each(|(it, slot)| *it = (warp.get(*slot, lane) as i32).into());
        if let Err(rule) = check(copy, &map, start) {
            return fault(ErrorKind::Trap, lane, format!("makes a tensor copy that does not suit its map: {rule}"));
        }
        let offsets: Vec<i64> = copy.offsets.iter().map(|slot| warp.get(*slot, lane) as i64).collect();
        let pieces = pieces_of(&map, &rows_of(&map, copy.mode, start, &offsets));
        let shared = warp.pointer(copy.shared, lane);
        context.check_alignment(warp, shared, pieces.len() * CHUNK as usize, SHARED_ALIGNMENT, "copies a box of")?;
        let Some(signal) = &copy.signal else {
            pieces.iter().try_for_each(|piece| store(&map, piece, shared, copy.reduction, warp, context))?;
            continue;
        };
        for [shared, mbarrier] in receivers(signal, shared, warp)? {
            pieces.iter().try_for_each(|piece| load(&map, piece, shared, warp, context))?;
            complete_bytes(warp, context, mbarrier, pieces.iter().map(|piece| piece.size as u64).sum())?;
        }
    }
    Ok(())
}

/// Says which rule a copy breaks. A GPU calls that an illegal instruction.
fn check(copy: &TensorCopy, map: &TensorMap, start: Place) -> Result<(), &'static str> {
    let demand = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
    map.check()?;
    let (mode, rank) = match copy.mode {
        TensorMode::Tile => (0, copy.coordinates.len()),
        TensorMode::FourRows => (0, 2),
        TensorMode::Im2col => (1, copy.coordinates.len()),
        TensorMode::Im2colWide | TensorMode::Im2colWide128 => (2, copy.coordinates.len()),
    };
    demand(map.get(Field::Mode) == mode, "it was made for another mode")?;
    demand(map.rank() == rank, "it has another number of dimensions")?;
    demand(mode == 0 || map.get(Field::Interleave) == 0, "the CPU machine does not run im2col on interleaved tensors")?;
    demand(mode != 0 || row_count(map) * map.row_bytes() <= MAX_BOX_BYTES, "its box is larger than shared memory")?;
    demand(copy.mode != TensorMode::FourRows || row_count(map) == 1, "its box has to be one row high")?;
    let first_bit = start[0] * map.unit_bits() as i64;
    demand(first_bit % (8 * CHUNK as i64) == 0, "the box has to start at a multiple of 16 bytes along the first axis")?;
    if copy.signal.is_none() {
        demand(start.iter().all(|at| *at >= 0), "a store takes no negative coordinates")?;
        demand(map.element() != Element::Packed { bits: 4, is_padded: true }, "padded 4-bit elements are only loaded")?;
    }
    demand(copy.reduction.is_none_or(|it| reduces(it, map.element())), "its type does not have that reduction")
}

fn reduces(operation: Combine, element: Element) -> bool {
    let Some(ty) = type_of(element) else { return false };
    let is_wide_integer = ty.is_integer() && ty.bits() >= 32;
    match operation {
        Combine::Add => is_wide_integer || ty.format().is_some(),
        Combine::Min | Combine::Max => is_wide_integer || ty.format().is_some() && ty.bits() == 16,
        Combine::Increment | Combine::Decrement => ty == Type::Unsigned(32),
        _ => is_wide_integer,
    }
}

fn type_of(element: Element) -> Option<Type> {
    match element {
        Element::Plain(ty) => Some(ty),
        Element::Flushed | Element::TensorFloat => Some(Type::Float(Format::F32)),
        Element::Packed { .. } => None,
    }
}

fn pieces_of(map: &TensorMap, rows: &[Place]) -> Vec<Piece> {
    let unit_bits = map.unit_bits() as i64;
    let is_interleaved = map.get(Field::Interleave) != 0;
    let size = if map.element().is_padded() { 2 * unit_bits } else { CHUNK as i64 };
    let row_bytes = map.row_bytes();
    // A row that is narrower than its swizzle still takes all of that.
    let pitch = if is_interleaved { row_bytes } else { row_bytes.max(map.swizzle().span) };
    let width = map.get(Field::Size(0)) as i64 * unit_bits / 8;
    let skipped = if is_interleaved { (map.get(Field::Step(0)) as i64 - 1) * unit_bits / 8 } else { 0 };
    let mut pieces = Vec::with_capacity(rows.len() * (row_bytes / CHUNK) as usize);
    for (index, row) in (0..).zip(rows) {
        let row_start = (1..map.rank()).try_fold(map.get(Field::Address), |address, axis| {
            let at = u64::try_from(row[axis]).ok().filter(|at| *at < map.get(Field::Size(axis)))?;
            Some(address.wrapping_add(at.wrapping_mul(map.get(Field::Stride(axis - 1)))))
        });
        pieces.extend((0..(row_bytes / CHUNK) as i64).map(|chunk| {
            let first = row[0] * unit_bits / 8 + chunk * size + chunk * size * 8 / unit_bits * skipped;
            let inside = row_start.filter(|_| (0..width).contains(&first));
            Piece {
                offset: index * pitch + chunk as u64 * CHUNK,
                size: size as usize,
                inside: inside.map(|start| (start.wrapping_add(first as u64), size.min(width - first) as usize)),
            }
        }));
    }
    pieces
}

/// Where a piece lies in shared memory, and whether its halves have changed places.
fn place_of(map: &TensorMap, piece: &Piece, shared: Pointer) -> (Pointer, bool) {
    let address = map.swizzle().apply(shared.address + piece.offset);
    (Pointer { address: address / CHUNK * CHUNK, ..shared }, !address.is_multiple_of(CHUNK))
}

fn load(map: &TensorMap, piece: &Piece, shared: Pointer, warp: &mut Warp, context: &mut Context<'_>) -> Outcome {
    let mut bytes = [0; CHUNK as usize];
    if map.get(Field::Fill) != 0 {
        bytes.as_chunks_mut().0.fill(OUTSIDE_NAN.to_le_bytes());
    }
    if let Some((address, size)) = piece.inside {
        context.read(warp, Pointer::new(Window::Global, address, shared.lane), &mut bytes[..size], 1)?;
        if map.element() == Element::TensorFloat {
            bytes[..size]
                .as_chunks_mut()
                .0
                .iter_mut()
                .for_each(|word| *word = to_tf32(u32::from_le_bytes(*word)).to_le_bytes());
        }
    }
    let (to, is_flipped) = place_of(map, piece, shared);
    bytes.rotate_left(if is_flipped { 8 } else { 0 });
    context.write(warp, to, &bytes[..piece.size], 1)
}

/// To nearest, and a tie to even.
fn to_tf32(bits: u32) -> u32 {
    if f32::from_bits(bits).is_nan() { bits } else { (bits + 0xfff + (bits >> 13 & 1)) & !0x1fff }
}

fn store(
    map: &TensorMap,
    piece: &Piece,
    shared: Pointer,
    reduction: Option<Combine>,
    warp: &mut Warp,
    context: &mut Context<'_>,
) -> Outcome {
    let Some((address, size)) = piece.inside else { return Ok(()) };
    let (from, is_flipped) = place_of(map, piece, shared);
    let is_whole = is_flipped || map.element().is_padded();
    let mut bytes = [0; CHUNK as usize];
    context.read(warp, from, &mut bytes[..if is_whole { CHUNK as usize } else { size }], 1)?;
    bytes.rotate_left(if is_flipped { 8 } else { 0 });
    if map.element().is_padded() {
        // Each 6-bit element has a byte to itself here, though a load leaves them packed.
        bytes = bytes.iter().rfold(0, |packed, byte| packed << 6 | u128::from(byte & 0x3f)).to_le_bytes();
    }
    let to = Pointer::new(Window::Global, address, shared.lane);
    deposit(warp, context, to, &bytes[..size], reduction.zip(type_of(map.element())))
}
