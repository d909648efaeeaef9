//! `tcgen05`: tensor memory, and the products that are made in it.

use warpsmith_base::float::Format;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::Type;
use warpsmith_sanitizer::Role;

use super::collective::converge;
use super::matrix::packed_bits;
use super::{U32, U64};
use crate::arithmetic::float::{Modes, extremum};
use crate::arithmetic::number;
use crate::decode::build::per_lane;
use crate::decode::decoder::Decoder;
use crate::decode::resolve::Arg;
use crate::operand::Slot;
use crate::program::{
    CopyShape, CopyToTensorMemory, Event, Exit, Operation, Signal, TensorAction, TensorFactor, TensorKind,
    TensorMemoryOperation, TensorProduct, TensorScales, TensorTransfer, TransferShape,
};

pub fn tcgen05(d: &mut Decoder<'_>) -> Result<()> {
    d.note_tensor_memory();
    if d.take("sync") {
        d.require(&["aligned"])?;
        converge(d);
    }
    // Barriers and mbarriers are taken to order tensor memory with no fence, since Triton relies on that.
    if d.one_of(&["fence::before_thread_sync", "fence::after_thread_sync"]).is_some() {
        return Ok(());
    }
    if let Some(name) = d.one_of(&["wait::ld", "wait::st"]) {
        d.emit_notice(Event::AwaitTensorTransfers(if name == "wait::ld" {
            Role::TensorLoad
        } else {
            Role::TensorStore
        }));
        return Ok(());
    }
    if let Some(name) = d.one_of(&["ld", "st"]) {
        return transfer(d, name == "st");
    }
    let is_for_pair = d.require(&["cta_group::1", "cta_group::2"])? == "cta_group::2";
    d.take("b32");
    let action = match d.require(&["alloc", "dealloc", "relinquish_alloc_permit", "cp", "shift", "mma", "commit"])? {
        "alloc" => return allocate(d, is_for_pair),
        "dealloc" => TensorAction::Free { start: d.source(0, U32)?, columns: d.source(1, U32)? },
        "relinquish_alloc_permit" => TensorAction::Relinquish,
        "cp" => TensorAction::Copy(copy(d)?),
        "shift" => TensorAction::Shift(d.require(&["down"]).and_then(|_| d.address(0, None))?),
        "mma" => TensorAction::Product(product(d, is_for_pair)?),
        _ => TensorAction::Commit(commit(d)?),
    };
    emit(d, action, is_for_pair, &[]);
    Ok(())
}

/// `results` are the registers that it loads.
fn emit(d: &mut Decoder<'_>, action: TensorAction, is_for_pair: bool, results: &[Arg<'_>]) {
    let operation = Operation::TensorMemory(Box::new(TensorMemoryOperation { action, is_for_pair }));
    d.emit_access_with(operation, results, false);
}

/// It is tried until there is room.
fn allocate(d: &mut Decoder<'_>, is_for_pair: bool) -> Result<()> {
    let mut again = 0;
    d.end_block(|next| {
        again = next;
        Exit::Jump(next)
    });
    let space = d.space();
    let result = d.address(0, space)?;
    let columns = d.source(1, U32)?;
    let must_wait = d.scratch_predicate();
    emit(d, TensorAction::Allocate { result, columns, must_wait, origin: d.origin }, is_for_pair, &[]);
    d.end_block(|otherwise| Exit::Branch { condition: must_wait, taken: again, otherwise });
    // Each thread of the warp may read the result at once.
    converge(d);
    Ok(())
}

fn commit(d: &mut Decoder<'_>) -> Result<Signal> {
    d.require(&["mbarrier::arrive::one"]).and(d.require(&["b64"]))?;
    let space = d.space();
    let mbarrier = d.address(0, space)?;
    let multicast = d.take("multicast::cluster").then(|| d.source(1, Type::Bits(16))).transpose()?;
    Ok(Signal { mbarrier, multicast, is_for_pair: false })
}

fn transfer(d: &mut Decoder<'_>, stores: bool) -> Result<()> {
    let reduces = !stores && d.take("red");
    let address_at = if stores { 0 } else { 1 + usize::from(reduces) };
    let (shape, unit) = match d.require(&["32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"])? {
        "32x32b" => (TransferShape::Of32x32, 1),
        "16x64b" => (TransferShape::Of16x64, 1),
        "16x128b" => (TransferShape::Of16x128, 2),
        "16x256b" => (TransferShape::Of16x256, 4),
        _ => (TransferShape::Of16x32Twice(d.immediate(address_at + 1)? as u16 as usize), 1),
    };
    let repeats = d.take_with(|word| word.strip_prefix('x')?.parse::<u8>().ok());
    let count = repeats.map(|repeats| unit * u32::from(repeats));
    let Some(count) = count.filter(|count| count.is_power_of_two() && *count <= 128) else { return d.refuse() };
    let is_packed = d.take(if stores { "unpack::16b" } else { "pack::16b" });
    let ty = d.ty()?;
    let address = d.address(address_at, None)?;
    let elements =
        d.elements(if stores { 1 + usize::from(matches!(shape, TransferShape::Of16x32Twice(_))) } else { 0 }, count)?;
    let register =
        |element| if stores { d.read(element, Type::Bits(32)) } else { d.write(element, 32).map(|it| it.slot) };
    let registers: Vec<Slot> = elements.iter().map(register).collect::<Result<_>>()?;
    let transfer = TensorTransfer { address, shape, registers: registers.clone(), is_packed, stores };
    emit(d, TensorAction::Transfer(transfer), false, if stores { &[] } else { elements });
    match ty.bits() {
        32 if reduces => reduce(d, ty, &registers),
        32 => Ok(()),
        _ => d.refuse(),
    }
}

/// Gives the second operand the least or the greatest of what a thread has loaded.
fn reduce(d: &mut Decoder<'_>, ty: Type, registers: &[Slot]) -> Result<()> {
    let is_max = d.require(&["min", "max"])? == "max";
    let is_float = ty.format().is_some();
    let abs = is_float && d.take("abs");
    let spreads = is_float && d.take("NaN");
    let combine = move |pair @ [a, b]: [u64; 2]| match is_float {
        true => {
            let pair = pair.map(|value| if abs { Format::F32.abs(value) } else { value });
            Modes::plain(Format::F32).output(extremum(Format::F32, pair, is_max, spreads))
        }
        false if (number(ty, a) > number(ty, b)) == is_max => a,
        false => b,
    };
    let result = d.arg(1)?;
    let result = d.write(result, 32)?;
    for (index, register) in registers.iter().enumerate() {
        d.emit(per_lane(result, [if index == 0 { *register } else { result.slot }, *register], combine));
    }
    Ok(())
}

fn copy(d: &mut Decoder<'_>) -> Result<CopyToTensorMemory> {
    let size = d.require(&["128x256b", "128x128b", "4x256b", "64x128b", "32x128b"])?;
    let shape = match (size, d.one_of(&["warpx2::02_13", "warpx2::01_23", "warpx4"])) {
        ("128x256b", None) => CopyShape::Of128x256,
        ("128x128b", None) => CopyShape::Of128x128,
        ("4x256b", None) => CopyShape::Of4x256,
        ("64x128b", Some("warpx2::02_13")) => CopyShape::Of64x128 { to_neighbours: false },
        ("64x128b", Some("warpx2::01_23")) => CopyShape::Of64x128 { to_neighbours: true },
        ("32x128b", Some("warpx4")) => CopyShape::Of32x128,
        _ => return d.refuse(),
    };
    let packed_bits = packed_bits(d)?;
    Ok(CopyToTensorMemory { address: d.address(0, None)?, descriptor: d.source(1, U64)?, shape, packed_bits })
}

/// The kind, and how many elements share a scale if any do.
fn kind(d: &mut Decoder<'_>) -> Result<(TensorKind, Option<usize>)> {
    let name = d.take_with(|word| word.strip_prefix("kind::"));
    let size = d.one_of(&["scale_vec::1X", "scale_vec::2X", "scale_vec::4X", "block16", "block32"]);
    d.take("block_scale");
    Ok(match (name.unwrap_or_default(), size) {
        ("f16", None) => (TensorKind::Half, None),
        ("tf32", None) => (TensorKind::TensorFloat, None),
        ("f8f6f4", None) => (TensorKind::Narrow, None),
        ("i8", None) => (TensorKind::Integer, None),
        ("mxf8f6f4", None | Some("scale_vec::1X" | "block32")) => (TensorKind::Narrow, Some(32)),
        ("mxf4", None) | ("mxf4" | "mxf4nvf4", Some("scale_vec::2X" | "block32")) => (TensorKind::FourBit, Some(32)),
        ("mxf4nvf4", Some("scale_vec::4X" | "block16")) => (TensorKind::FourBit, Some(16)),
        _ => return d.refuse(),
    })
}

fn product(d: &mut Decoder<'_>, is_for_pair: bool) -> Result<TensorProduct> {
    let (kind, block_length) = kind(d)?;
    let is_weight_stationary = !is_for_pair && block_length.is_none() && d.take("ws");
    // A collector only saves reading an operand again.
    d.ignore(|word| word.starts_with("collector::"));
    let sums = d.address(0, None)?;
    let a = match d.arg(1)? {
        Arg::Address(_) => TensorFactor::TensorMemory(d.address(1, None)?),
        _ => TensorFactor::Shared(d.source(1, U64)?),
    };
    let shifts_a = matches!(a, TensorFactor::TensorMemory(_)) && d.take("ashift");
    let b = d.source(2, U64)?;
    let metadata = d.take("sp").then(|| d.address(3, None)).transpose()?;
    let mut next = 3 + usize::from(metadata.is_some());
    let form = d.source(next, U32)?;
    next += 1;
    let mut scales = None;
    let mut disabled_lanes = Vec::new();
    if let Some(block_length) = block_length {
        scales = Some(TensorScales { addresses: [d.address(next, None)?, d.address(next + 1, None)?], block_length });
        next += 2;
    } else if matches!(d.arg(next)?, Arg::Vector(_)) {
        let masks = d.elements(next, if is_for_pair { 8 } else { 4 })?;
        disabled_lanes = masks.iter().map(|mask| d.read(mask, U32)).collect::<Result<_>>()?;
        next += 1;
    }
    let accumulates = d.condition_at(next)?;
    let has_more = d.arg_count() > next + 1;
    let zero_columns = (has_more && is_weight_stationary).then(|| d.source(next + 1, U64)).transpose()?;
    let may_halve = !is_weight_stationary && matches!(kind, TensorKind::Half | TensorKind::TensorFloat);
    let halvings @ ..16 = (if has_more && may_halve { d.immediate(next + 1)? } else { 0 }) else {
        return Err(Diagnostic::new("`tcgen05.mma` can halve its old sums at most 15 times"));
    };
    Ok(TensorProduct {
        kind,
        sums,
        a,
        b,
        form,
        metadata,
        scales,
        disabled_lanes,
        accumulates,
        halvings: halvings as i32,
        is_weight_stationary,
        zero_columns,
        shifts_a,
    })
}
