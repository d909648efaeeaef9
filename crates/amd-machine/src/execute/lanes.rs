//! Moves values between lanes.

use crate::program::vector::{Choice, Fetch, LaneMove};
use crate::row::{MAX_LANES, Mask, RESULTS, Row, RowId, blend, first_lane, half_of, has, lanes_of};
use crate::wave::Wave;

/// Gives each active lane the words of another, in `to`. Returns the lanes that have something to write.
pub fn fetch(
    wave: &mut Wave,
    from: RowId,
    to: RowId,
    words: u8,
    source: impl Fn(usize) -> Option<u8>,
    rules: Fetch,
) -> Mask {
    let exec = wave.exec();
    let readable = if rules.reads_inactive { wave.all } else { exec };
    let mut served = 0;
    for word in 0..usize::from(words) {
        let values = wave.rows[from + word];
        for lane in lanes_of(exec) {
            let source = source(lane).map(usize::from).filter(|source| has(readable, *source));
            served |= Mask::from(source.is_some()) << lane;
            wave.rows[to + word][lane] = source.map_or(0, |source| values[source]);
        }
    }
    if rules.gives_zero { exec } else { served }
}

fn commit(wave: &mut Wave, to: RowId, new: Row, mask: Mask) {
    (0..2).for_each(|half| blend(&mut wave.rows[to].0[half], &new.0[half], half_of(mask, half)));
}

fn addressed(wave: &Wave, row: RowId, offset: u32, span: usize, lane: usize) -> usize {
    lane / span * span + wave.rows[row][lane].wrapping_add(offset) as usize / 4 % span
}

/// The lane that each one reads.
pub fn source_lanes(lane_move: &LaneMove, wave: &Wave) -> [u8; MAX_LANES] {
    let in_group =
        |lane: usize, digit: u64, crosses: bool| (lane & !15 ^ (16 * usize::from(crosses))) + digit as usize % 16;
    let source = |lane: usize| match *lane_move {
        LaneMove::Read { lane: Some(chosen), .. } => wave.scalar(chosen) as usize % wave.lanes(),
        LaneMove::Read { .. } => first_lane(wave.exec()),
        LaneMove::Gather { ref choice, .. } => match *choice {
            Choice::Fixed(ref lanes) => lanes[lane].into(),
            Choice::Address { row, offset, span } => addressed(wave, row, offset, span, lane),
            Choice::Digits { selects, crosses } => {
                in_group(lane, wave.scalar(selects[lane / 8 % 2]) >> (4 * (lane % 8)), crosses)
            }
            Choice::Digit { row, crosses } => in_group(lane, wave.rows[row][lane].into(), crosses),
        },
        _ => lane,
    };
    match lane_move {
        LaneMove::Read { .. } => [source(0) as u8; MAX_LANES],
        _ => std::array::from_fn(|lane| source(lane) as u8),
    }
}

pub fn run(lane_move: &LaneMove, wave: &mut Wave) {
    match *lane_move {
        LaneMove::Read { to, from, .. } => {
            let word = wave.rows[from][source_lanes(lane_move, wave)[0].into()];
            wave.set_scalar(to, 1, word.into());
        }
        LaneMove::Write { to, from, lane } => {
            let lane = wave.scalar(lane) as usize % wave.lanes();
            wave.rows[to][lane] = wave.scalar(from) as u32;
        }
        LaneMove::Gather { to, from, rules, ref issue, .. } => {
            let sources = source_lanes(lane_move, wave);
            let mask = fetch(wave, from, RESULTS[0], 1, |lane| Some(sources[lane]), rules);
            commit(wave, to, wave.rows[RESULTS[0]], mask);
            wave.flights.begin(wave.next, issue);
        }
        LaneMove::Scatter { to, from, address, offset, span, ref issue } => {
            let mut new = Row::splat(0);
            lanes_of(wave.exec())
                .for_each(|lane| new[addressed(wave, address, offset, span, lane)] = wave.rows[from][lane]);
            commit(wave, to, new, wave.exec());
            wave.flights.begin(wave.next, issue);
        }
        LaneMove::Swap { rows, distance, rules } => {
            let upper: Mask = (0..MAX_LANES).map(|lane| Mask::from(lane & distance != 0) << lane).sum();
            let partner = |lane: usize| Some((lane ^ distance) as u8);
            let masks = [0, 1].map(|side| fetch(wave, rows[1 - side], RESULTS[side], 1, partner, rules));
            commit(wave, rows[0], wave.rows[RESULTS[0]], masks[0] & upper);
            commit(wave, rows[1], wave.rows[RESULTS[1]], masks[1] & !upper);
        }
    }
}
