//! What threads do together: barriers, shuffles, votes, matches and reductions.

use warpsmith_base::float::Format;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::Type;

use super::bits::combine_predicates;
use super::{U32, integer_type};
use crate::arithmetic::combine::Combine;
use crate::decode::build::{copy, map1};
use crate::decode::decoder::Decoder;
use crate::decode::resolve::Arg;
use crate::operand::{Destination, Predicate, Slot};
use crate::program::{
    BarrierKind, Collective, Event, Exit, Instruction, Kind, Operation, Preset, Quorum, Shuffle, ShuffleMode,
};
use crate::row::ALL;

/// Waits until all the lanes of the warp that have not exited are here.
pub fn converge(d: &mut Decoder<'_>) {
    let members = d.constant(ALL.into(), 32);
    wait_for(d, members, None);
}

fn wait_for(d: &mut Decoder<'_>, members: Slot, action: impl IntoIterator<Item = Operation>) {
    d.emit_notice(Event::Approach { members: Some(members) });
    let action = action.into_iter().map(|operation| Instruction::new(operation, d.origin)).collect();
    d.end_block(|next| Exit::Meet { members, action, next });
}

/// Does `action` with the lanes in operand `members`. The old forms without `.sync` take whoever is here.
fn meet(d: &mut Decoder<'_>, members: usize, action: impl IntoIterator<Item = Operation>) -> Result<()> {
    if d.take("sync") {
        let members = d.source(members, U32)?;
        wait_for(d, members, action);
    } else {
        d.emit(Operation::Collective(Collective::ActiveMask(Slot::MEMBERS.into())));
        action.into_iter().for_each(|operation| d.emit(operation));
    }
    Ok(())
}

fn offer(d: &mut Decoder<'_>, ty: Type) -> Result<Slot> {
    let value = d.source(1, ty)?;
    let place = Slot::EXCHANGE.with_bits(ty.bits());
    d.emit(copy(Destination::from(place), value));
    Ok(place)
}

fn cast_vote(d: &mut Decoder<'_>, operand: usize) -> Result<()> {
    let vote = d.condition_at(operand)?;
    d.emit(combine_predicates(Predicate::VOTE, "or", [vote, Predicate::FALSE]));
    Ok(())
}

/// The first operand, as `d|p`.
fn value_and_flag(d: &mut Decoder<'_>) -> Result<(Destination, Predicate)> {
    let (value, flag) = d.paired_destinations()?;
    Ok((d.write(value, 32)?, d.flag(flag)?))
}

/// The machine has as many registers as any warp could ask for, so the lanes only meet.
pub fn set_register_count(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["inc", "dec"])?;
    d.ignore(|word| matches!(word, "sync" | "aligned" | "u32"));
    if !matches!(d.immediate(0)?, count @ 24..=256 if count.is_multiple_of(8)) {
        return Err(Diagnostic::new("`setmaxnreg` needs a multiple of 8, from 24 to 256"));
    }
    converge(d);
    Ok(())
}

pub fn active_mask(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["b32"])?;
    let destination = d.destination(32)?;
    d.emit(Operation::Collective(Collective::ActiveMask(destination)));
    Ok(())
}

pub fn shuffle(d: &mut Decoder<'_>) -> Result<()> {
    let mode = match d.require(&["up", "down", "bfly", "idx"])? {
        "up" => ShuffleMode::Up,
        "down" => ShuffleMode::Down,
        "bfly" => ShuffleMode::Butterfly,
        _ => ShuffleMode::Index,
    };
    d.require(&["b32"])?;
    let values = offer(d, U32)?;
    let operand = d.source(2, U32)?;
    let control = d.source(3, U32)?;
    let (destination, is_in_range) = value_and_flag(d)?;
    let shuffle = Shuffle { mode, values, operand, control, destination, is_in_range };
    let mut action = Vec::new();
    let result = d.paired_destinations()?.0;
    if let Some(register) = d.register_id(result).filter(|_| d.is_sanitized()) {
        // Shuffling the lanes' own numbers shows the sanitizer where each value comes from.
        let from = d.scratch(32);
        let trace =
            Shuffle { values: d.preset(Preset::Lane, 32), destination: from, is_in_range: Predicate::SINK, ..shuffle };
        action.push(Operation::Collective(Collective::Shuffle(trace)));
        action.extend(d.notice(Event::Shuffle { register, from: from.slot }));
    }
    action.push(Operation::Collective(Collective::Shuffle(shuffle)));
    meet(d, 4, action)
}

pub fn vote(d: &mut Decoder<'_>) -> Result<()> {
    let mode = d.require(&["all", "any", "uni", "ballot"])?;
    d.require(&["pred", "b32"])?;
    cast_vote(d, 1)?;
    let action = match mode {
        "ballot" => Collective::Ballot(d.destination(32)?),
        "all" => Collective::Vote { result: d.destination_flag()?, quorum: Quorum::All },
        "any" => Collective::Vote { result: d.destination_flag()?, quorum: Quorum::Any },
        _ => Collective::Vote { result: d.destination_flag()?, quorum: Quorum::Uniform },
    };
    meet(d, 2, [Operation::Collective(action)])
}

pub fn match_values(d: &mut Decoder<'_>) -> Result<()> {
    let needs_all = d.require(&["any", "all"])? == "all";
    let ty = integer_type(d)?;
    let values = offer(d, ty)?;
    let (equal, is_unanimous) = value_and_flag(d)?;
    meet(d, 2, [Operation::Collective(Collective::Match { values, equal, is_unanimous, needs_all })])
}

pub fn reduce(d: &mut Decoder<'_>) -> Result<()> {
    let Some(combine) = d.take_with(Combine::from_name) else { return d.refuse() };
    let is_float = matches!(combine, Combine::Min | Combine::Max) && d.take("f32");
    let ty = if is_float { Type::Float(Format::F32) } else { integer_type(d)? };
    let values = offer(d, ty)?;
    if is_float && d.take("abs") {
        d.emit(map1(values.into(), [values], |value: f32| value.abs()));
    }
    let spreads_nan = is_float && d.take("NaN");
    let action = Collective::Reduce { values, total: d.destination(32)?, combine, ty, spreads_nan };
    meet(d, 2, [Operation::Collective(action)])
}

pub fn elect(d: &mut Decoder<'_>) -> Result<()> {
    let (leader, is_leader) = value_and_flag(d)?;
    meet(d, 1, [Operation::Collective(Collective::Elect { leader, is_leader })])
}

pub fn barrier(d: &mut Decoder<'_>) -> Result<()> {
    if d.take("warp") {
        d.require(&["sync"])?;
        let members = d.source(0, U32)?;
        wait_for(d, members, None);
        return Ok(());
    }
    d.ignore(|word| matches!(word, "cta" | "aligned"));
    let (kind, first, last) = match d.require(&["sync", "arrive", "red"])? {
        "sync" => (BarrierKind::Wait, 0, d.arg_count()),
        "arrive" => (BarrierKind::Arrive, 0, d.arg_count()),
        _ => (BarrierKind::Count, 1, d.arg_count().saturating_sub(1)),
    };
    let id = d.source(first, U32)?;
    let threads = (first + 1 < last).then(|| d.source(first + 1, U32)).transpose()?;
    if kind == BarrierKind::Count {
        cast_vote(d, last)?;
    }
    d.emit_notice(Event::Approach { members: None });
    d.end_block(|next| Exit::Barrier { id, threads, kind, next });
    if kind == BarrierKind::Count {
        let result = d.arg(0)?;
        tally(d, result)?;
    }
    Ok(())
}

/// Gives `bar.red` its result, from the counts that the barrier left.
fn tally(d: &mut Decoder<'_>, result: &Arg<'_>) -> Result<()> {
    let operation = d.require(&["popc", "and", "or"])?;
    d.require(&["u32", "pred"])?;
    let ayes = Slot::EXCHANGE.word(0);
    let noes = Slot::EXCHANGE.word(1);
    let zero = d.constant(0, 32);
    let (flag, count) = match operation {
        "popc" => return d.assign(result, ayes),
        "and" => (d.flag(result)?, noes),
        _ => (d.flag(result)?.not(), ayes),
    };
    d.emit(Kind::Equal.comparing(flag, [count, zero]));
    Ok(())
}
