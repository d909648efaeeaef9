//! What the blocks of a cluster do with each other.

use warpsmith_base::Result;
use warpsmith_device::{in_block, rank_of};
use warpsmith_ptx::Type;

use super::memory::ignore_cache_hints;
use super::{U32, integer_type};
use crate::arithmetic::combine::Combine;
use crate::decode::build::{copy, per_lane};
use crate::decode::decoder::Decoder;
use crate::program::{AsyncStore, BarrierKind, CancelCluster, Exit, Kind, Operation, Preset, Signal};

pub fn barrier(d: &mut Decoder<'_>) -> Result<()> {
    let arrives = d.require(&["arrive", "wait"])? == "arrive";
    d.ignore(|word| matches!(word, "release" | "relaxed" | "acquire" | "aligned"));
    let kind = if arrives { BarrierKind::ArriveInCluster } else { BarrierKind::WaitInCluster };
    let id = d.constant(0, 32);
    d.end_block(|next| Exit::Barrier { id, threads: None, kind, next });
    Ok(())
}

pub fn map_address(d: &mut Decoder<'_>) -> Result<()> {
    d.take("shared::cluster");
    let ty = integer_type(d)?;
    let (result, sources) = d.mixed_operands(ty.bits(), [ty, U32])?;
    d.emit(per_lane(result, sources, |[address, rank]| in_block(address, rank.min(0xff) as usize)));
    Ok(())
}

pub fn rank_of_address(d: &mut Decoder<'_>) -> Result<()> {
    d.take("shared::cluster");
    let ty = integer_type(d)?;
    let (result, sources) = d.mixed_operands(32, [ty])?;
    d.emit(per_lane(result, sources, |[address]| rank_of(address) as u64));
    Ok(())
}

/// `st.async` and `red.async`, with an mbarrier.
pub fn store_async(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    d.require(&["async"])?;
    d.take("relaxed");
    let reduction = (name == "red").then(|| d.take_with(Combine::from_name).ok_or_else(|| d.refusal())).transpose()?;
    let space = d.space();
    let ty = d.ty()?;
    let length = d.vector_length();
    ignore_cache_hints(d);
    if !matches!(ty.bytes() * length, 4 | 8 | 16) || ty.bits() < 32 {
        return d.refuse();
    }
    let address = d.address(0, space)?;
    let elements = d.elements(1, length)?;
    let values = elements.iter().map(|element| d.read(element, ty)).collect::<Result<_>>()?;
    let mbarrier = d.address(2, space)?;
    let store = AsyncStore { address, ty, values, reduction, mbarrier };
    d.emit_access_with(Operation::AsyncStore(Box::new(store)), elements, reduction.is_none());
    Ok(())
}

pub fn launch_control(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["b128"])?;
    if d.require(&["try_cancel", "query_cancel"])? == "try_cancel" {
        return try_cancel(d);
    }
    let answer = d.source(1, Type::Bits(128))?;
    let questions =
        ["get_first_ctaid::x", "get_first_ctaid::y", "get_first_ctaid::z", "is_canceled", "get_first_ctaid"];
    let question = d.require(&questions)?;
    d.ignore(|word| matches!(word, "pred" | "v4" | "b32"));
    match questions.iter().position(|known| *known == question) {
        Some(axis @ 0..3) => {
            let result = d.destination(32)?;
            d.emit(copy(result, answer.word(axis as u32)));
        }
        Some(3) => {
            let sides = [answer.word(3), d.constant(1, 32)];
            let result = d.destination_flag()?;
            d.emit(Kind::Equal.comparing(result, sides));
        }
        _ => {
            for (word, element) in (0..).zip(d.elements(0, 4)?) {
                let result = d.write(element, 32)?;
                d.emit(copy(result, answer.word(word)));
            }
        }
    }
    Ok(())
}

fn try_cancel(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["async"])?;
    d.require(&["mbarrier::complete_tx::bytes"])?;
    let space = d.space();
    let multicast = d.take("multicast::cluster::all").then(|| {
        let blocks = d.preset(Preset::BlocksPerCluster, 32);
        let all = d.scratch(32);
        d.emit(per_lane(all, [blocks], |[blocks]| (1 << blocks) - 1));
        all.slot
    });
    let answer = d.address(0, space)?;
    let signal = Signal { mbarrier: d.address(1, space)?, multicast, is_for_pair: false };
    d.note_cancelling();
    d.emit_access(Operation::CancelCluster(Box::new(CancelCluster { answer, signal })));
    Ok(())
}
