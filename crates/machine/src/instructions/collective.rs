//! What threads do together: barriers, shuffles, votes, matches and reductions.
//!
//! Members may come to different instructions. So each leaves its value in [`Slot::EXCHANGE`] or [`Predicate::VOTE`]
//! when it arrives, and an action reads those when all have come.

use warpsmith_base::Result;
use warpsmith_device::Window;
use warpsmith_ptx::Type;

use super::atomic::Operation;
use super::bits::combine_predicates;
use super::{U32, integer_type};
use crate::common::Kind;
use crate::decode::{Arg, Decoder};
use crate::lanes::{copy, pure};
use crate::program::{BarrierKind, Exit, Preset};
use crate::step::{Step, sequence, step};
use crate::warp::{ALL, Mask, Predicate, Row, Slot, Target, Warp, first_lane, has, lanes_of, mask_where};

/// Waits until all the lanes of the warp that have not exited are here.
pub fn converge(d: &mut Decoder<'_>) {
    let members = d.constant(ALL.into(), 32);
    wait_for(d, members, None);
}

fn wait_for(d: &mut Decoder<'_>, members: Slot, action: Option<Step>) {
    d.emit_approach(members);
    d.end_block(|next| Exit::Meet { members, action, next });
}

/// Does `action` with the lanes in operand `members`. The old forms without `.sync` take whoever is here.
fn meet(d: &mut Decoder<'_>, members: usize, action: Step) -> Result<()> {
    if d.take("sync") {
        let members = d.source(members, U32)?;
        wait_for(d, members, Some(action));
    } else {
        d.emit(lanes_here(Target::lasting(Slot::MEMBERS)));
        d.emit(action);
    }
    Ok(())
}

fn lanes_here(target: Target) -> Step {
    step(move |warp, _, mask| {
        warp.set_row(target, &Row::splat(mask), mask);
        Ok(())
    })
}

/// An action that works on each set of lanes that name the same members: it gets those members, then the set.
fn by_members(action: impl Fn(&mut Warp, Mask, Mask) + Send + Sync + 'static) -> Step {
    step(move |warp, _, mut rest| {
        while rest != 0 {
            let (members, mask) = warp.row(Slot::MEMBERS).leading_group(rest);
            action(warp, members & warp.live, mask);
            rest &= !mask;
        }
        Ok(())
    })
}

fn offer(d: &mut Decoder<'_>, ty: Type) -> Result<Slot> {
    let (value, place) = (d.source(1, ty)?, Slot::EXCHANGE.with_bits(ty.bits()));
    d.emit(copy(Target::lasting(place), value));
    Ok(place)
}

fn cast_vote(d: &mut Decoder<'_>, operand: usize) -> Result<()> {
    let vote = d.condition_at(operand)?;
    d.emit(combine_predicates(Predicate::VOTE, "or", [vote, Predicate::FALSE]));
    Ok(())
}

/// The first operand, as `d|p`.
fn value_and_flag(d: &mut Decoder<'_>) -> Result<(Target, Predicate)> {
    let (value, flag) = d.paired_targets()?;
    Ok((d.write(value, 32)?, d.flag(flag)?))
}

pub fn active_mask(d: &mut Decoder<'_>) -> Result<()> {
    d.require(&["b32"])?;
    let target = d.target(32)?;
    d.emit(lanes_here(target));
    Ok(())
}

pub fn shuffle(d: &mut Decoder<'_>) -> Result<()> {
    let (mode, _) = (d.require(&["up", "down", "bfly", "idx"])?, d.require(&["b32"])?);
    let (values, controls) = (offer(d, U32)?, [d.source(2, U32)?, d.source(3, U32)?]);
    let results = value_and_flag(d)?;
    let moving = |results, values| match mode {
        "up" => shuffle_by(results, values, controls, |lane, by, _, bound| (lane - by, lane - by >= bound)),
        "down" => shuffle_by(results, values, controls, |lane, by, _, bound| (lane + by, lane + by <= bound)),
        "bfly" => shuffle_by(results, values, controls, |lane, by, _, bound| (lane ^ by, lane ^ by <= bound)),
        _ => shuffle_by(results, values, controls, |lane, by, segment, bound| {
            let source = lane & segment | by & !segment;
            (source, source <= bound)
        }),
    };
    let mut action = moving(results, values);
    let result = d.paired_targets()?.0;
    if let Some(result) = d.register_id(result).filter(|_| d.is_sanitized()) {
        // Shuffling the lanes' own numbers shows the sanitizer where each value comes from.
        let from = d.lasting_rows(32);
        let trace = moving((Target::lasting(from), Predicate::SINK), d.preset(Preset::Lane, 32));
        let follow = d.check_step(move |sanitizer, warp, site, mask| {
            let source = |lane| {
                let from = warp.get(from, lane) as usize;
                (from, has(warp.row(Slot::MEMBERS).0[lane] & warp.live, from))
            };
            sanitizer.shuffle(site, result, source, mask.into());
            Ok(())
        });
        action = sequence([trace].into_iter().chain(follow).chain([action]).collect());
    }
    meet(d, 4, action)
}

/// `source` takes a lane, its operand, its segment mask and its bound, and says whence it reads and whether it may.
fn shuffle_by(
    (target, flag): (Target, Predicate),
    values: Slot,
    [operand, control]: [Slot; 2],
    source: impl Fn(i32, i32, i32, i32) -> (i32, bool) + Send + Sync + 'static,
) -> Step {
    pure(
        #[inline(always)]
        move |warp, mask| {
            let (values, operand, control) = (warp.row(values), warp.row(operand), warp.row(control));
            // The sign bit marks a lane that has to read its own value.
            let sources = Row::from_fn(
                #[inline(always)]
                |lane| {
                    let (own, control) = (lane as i32, control.0[lane] as i32);
                    let segment = control >> 8 & 31;
                    let (from, may) =
                        source(own, operand.0[lane] as i32 & 31, segment, own & segment | control & 31 & !segment);
                    (if may { from } else { own | i32::MIN }) as u32
                },
            );
            let row = Row::from_fn(|lane| values.0[sources.0[lane] as usize % 32]);
            warp.set_predicate(flag, mask_where(|lane| sources.0[lane] as i32 >= 0), mask);
            warp.set_row(target, &row, mask);
        },
    )
}

pub fn vote(d: &mut Decoder<'_>) -> Result<()> {
    let (mode, _) = (d.require(&["all", "any", "uni", "ballot"])?, d.require(&["pred", "b32"])?);
    cast_vote(d, 1)?;
    let action = if mode == "ballot" {
        let target = d.target(32)?;
        by_members(move |warp, members, mask| {
            warp.set_row(target, &Row::splat(warp.test(Predicate::VOTE) & members), mask)
        })
    } else {
        let result = d.target_flag()?;
        let carries: fn(Mask, Mask) -> bool = match mode {
            "all" => |ayes, members| ayes == members,
            "any" => |ayes, _| ayes != 0,
            _ => |ayes, members| ayes == 0 || ayes == members,
        };
        by_members(move |warp, members, mask| {
            warp.set_predicate(
                result,
                if carries(warp.test(Predicate::VOTE) & members, members) { ALL } else { 0 },
                mask,
            );
        })
    };
    meet(d, 2, action)
}

pub fn match_values(d: &mut Decoder<'_>) -> Result<()> {
    let (needs_all, ty) = (d.require(&["any", "all"])? == "all", integer_type(d)?);
    let (values, (target, flag)) = (offer(d, ty)?, value_and_flag(d)?);
    let action = by_members(move |warp, members, mut rest| {
        while rest != 0 {
            let value = warp.get(values, first_lane(rest));
            let equal = mask_where(|lane| warp.get(values, lane) == value);
            let is_unanimous = equal & members == members;
            warp.set_row(
                target,
                &Row::splat(if needs_all && !is_unanimous { 0 } else { equal & members }),
                rest & equal,
            );
            warp.set_predicate(flag, if is_unanimous { ALL } else { 0 }, rest & equal);
            rest &= !equal;
        }
    });
    meet(d, 2, action)
}

pub fn reduce(d: &mut Decoder<'_>) -> Result<()> {
    let (Some(operation), ty) = (d.take_with(Operation::from_name), integer_type(d)?) else { return d.refuse() };
    let (values, target) = (offer(d, ty)?, d.target(32)?);
    let action = by_members(move |warp, members, mask| {
        let all = lanes_of(members).map(|lane| u128::from(warp.get(values, lane)));
        let total = all.reduce(|a, b| operation.apply(ty, Window::Shared, a, b, 0)).unwrap_or(0);
        warp.set_row(target, &Row::splat(total as u32), mask);
    });
    meet(d, 2, action)
}

pub fn elect(d: &mut Decoder<'_>) -> Result<()> {
    let (target, flag) = value_and_flag(d)?;
    let action = by_members(move |warp, members, mask| {
        let leader = first_lane(members);
        warp.set_row(target, &Row::splat(leader as u32), mask);
        warp.set_predicate(flag, mask_where(|lane| lane == leader && has(members, lane)), mask);
    });
    meet(d, 1, action)
}

pub fn barrier(d: &mut Decoder<'_>) -> Result<()> {
    if d.take("warp") {
        let (_, members) = (d.require(&["sync"])?, d.source(0, U32)?);
        wait_for(d, members, None);
        return Ok(());
    }
    if d.take("cluster") {
        return d.refuse();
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
    d.emit_notice(|sanitizer, site, mask| sanitizer.approach(site, mask));
    d.end_block(|next| Exit::Barrier { id, threads, kind, next });
    if kind == BarrierKind::Count {
        let result = d.arg(0)?;
        tally(d, result)?;
    }
    Ok(())
}

/// Gives `bar.red` its result, from the counts that the barrier left.
fn tally(d: &mut Decoder<'_>, result: &Arg<'_>) -> Result<()> {
    let (operation, _) = (d.require(&["popc", "and", "or"])?, d.require(&["u32", "pred"])?);
    let (ayes, noes, zero) = (Slot::EXCHANGE.word(0), Slot::EXCHANGE.word(1), d.constant(0, 32));
    let (flag, count) = match operation {
        "popc" => return d.assign(result, ayes),
        "and" => (d.flag(result)?, noes),
        _ => (d.flag(result)?.not(), ayes),
    };
    d.emit(Kind::Equal.comparing(flag, [count, zero]));
    Ok(())
}
