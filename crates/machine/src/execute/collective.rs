//! Shuffles, votes, matches and reductions, among lanes that have met.

use warpsmith_device::{Vectors, Window};

use crate::arithmetic::float::canonical_nan;
use crate::operand::{Predicate, Slot};
use crate::program::{Collective, Quorum, Shuffle, ShuffleMode};
use crate::row::{ALL, Mask, Row, first_lane, lanes_of, mask_where};
use crate::warp::Warp;

pub fn run(operation: &Collective, warp: &mut Warp, vectors: Vectors, mask: Mask) {
    match *operation {
        Collective::ActiveMask(destination) => warp.set_row(destination, &Row::splat(mask), mask),
        Collective::Shuffle(ref shuffle) => vectors.run(
            #[inline(always)]
            |_| self::shuffle(shuffle, warp, mask),
        ),
        Collective::Transpose { source, destination } => {
            warp.set_row(destination, &warp.row(source).transposed(), mask)
        }
        Collective::Ballot(destination) => by_members(warp, mask, |warp, members, mask| {
            warp.set_row(destination.slot.into(), &Row::splat(warp.test(Predicate::VOTE) & members), mask);
        }),
        Collective::Vote { result, quorum } => by_members(warp, mask, |warp, members, mask| {
            let ayes = warp.test(Predicate::VOTE) & members;
            let carries = match quorum {
                Quorum::All => ayes == members,
                Quorum::Any => ayes != 0,
                Quorum::Uniform => ayes == 0 || ayes == members,
            };
            warp.set_predicate(result, if carries { ALL } else { 0 }, mask);
        }),
        Collective::Match { values, equal, is_unanimous, needs_all } => {
            by_members(warp, mask, |warp, members, mut rest| {
                while rest != 0 {
                    let value = warp.get(values, first_lane(rest));
                    let same = mask_where(|lane| warp.get(values, lane) == value);
                    let all_agree = same & members == members;
                    warp.set_row(
                        equal.slot.into(),
                        &Row::splat(if needs_all && !all_agree { 0 } else { same & members }),
                        rest & same,
                    );
                    warp.set_predicate(is_unanimous, if all_agree { ALL } else { 0 }, rest & same);
                    rest &= !same;
                }
            })
        }
        Collective::Reduce { values, total, combine, ty, spreads_nan } => {
            by_members(warp, mask, |warp, members, mask| {
                let all = lanes_of(members).map(|lane| u128::from(warp.get(values, lane)));
                let mut combined = all.reduce(|a, b| combine.apply(ty, Window::Shared, a, b, 0)).unwrap_or(0);
                if let Some(format) = ty.format()
                    && (format.is_nan(combined as u64)
                        || spreads_nan && lanes_of(members).any(|lane| format.is_nan(warp.get(values, lane))))
                {
                    combined = canonical_nan(format).into();
                }
                warp.set_row(total.slot.into(), &Row::splat(combined as u32), mask);
            })
        }
        Collective::Elect { leader, is_leader } => by_members(warp, mask, |warp, members, mask| {
            warp.set_row(leader.slot.into(), &Row::splat(first_lane(members) as u32), mask);
            warp.set_predicate(is_leader, members & 1 << first_lane(members), mask);
        }),
    }
}

/// Works on each set of lanes that name the same members. `action` gets those members, and then the set.
#[inline(always)]
fn by_members(warp: &mut Warp, mut rest: Mask, action: impl Fn(&mut Warp, Mask, Mask)) {
    while rest != 0 {
        let (members, mask) = warp.row(Slot::MEMBERS).leading_group(rest);
        action(warp, members & warp.live, mask);
        rest &= !mask;
    }
}

/// Each mode has a loop of its own.
#[inline(always)]
pub fn shuffle(shuffle: &Shuffle, warp: &mut Warp, mask: Mask) {
    match shuffle.mode {
        ShuffleMode::Up => shuffle_by(ShuffleMode::Up, shuffle, warp, mask),
        ShuffleMode::Down => shuffle_by(ShuffleMode::Down, shuffle, warp, mask),
        ShuffleMode::Butterfly => shuffle_by(ShuffleMode::Butterfly, shuffle, warp, mask),
        ShuffleMode::Index => shuffle_by(ShuffleMode::Index, shuffle, warp, mask),
    }
}

#[inline(always)]
fn shuffle_by(mode: ShuffleMode, shuffle: &Shuffle, warp: &mut Warp, mask: Mask) {
    let [values, operand, control] = [warp.row(shuffle.values), warp.row(shuffle.operand), warp.row(shuffle.control)];
    // The sign bit marks a lane that has to read its own value.
    let sources = Row::from_fn(
        #[inline(always)]
        |lane| {
            mode.source(lane, operand.0[lane], control.0[lane]).map_or(lane as u32 | 1 << 31, |source| source as u32)
        },
    );
    let row = Row::from_fn(|lane| values.0[sources.0[lane] as usize % 32]);
    warp.set_predicate(shuffle.is_in_range, mask_where(|lane| sources.0[lane] as i32 >= 0), mask);
    warp.set_row(shuffle.destination, &row, mask);
}
