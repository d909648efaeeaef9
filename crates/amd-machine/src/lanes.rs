//! Moves values between lanes.

use crate::program::vector::{Choice, Fetch, LaneMove};
use crate::row::{MAX_LANES, Mask, RESULTS, Row, RowId, first_lane, has, lanes_of};
use crate::scalars::ScalarSource;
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
    wave.rows[to].take(&new, mask);
}

/// `span` is a power of two.
#[inline(always)]
fn addressed(address: u32, offset: u32, span: usize, lane: usize) -> usize {
    lane & !(span - 1) | (address.wrapping_add(offset) as usize / 4) & (span - 1)
}

fn chosen_lane(lane: Option<ScalarSource>, wave: &Wave) -> usize {
    lane.map_or(first_lane(wave.exec()), |lane| wave.scalars.read(lane) as usize & (wave.lanes() - 1))
}

/// The lane that each one reads.
pub fn source_lanes(lane_move: &LaneMove, wave: &Wave) -> [u8; MAX_LANES] {
    fn each(source: impl Fn(usize) -> usize) -> [u8; MAX_LANES] {
        std::array::from_fn(|lane| source(lane) as u8)
    }
    let in_group =
        |lane: usize, digit: u64, crosses: bool| (lane & !15 ^ (16 * usize::from(crosses))) + digit as usize % 16;
    match *lane_move {
        LaneMove::Read { lane, .. } => [chosen_lane(lane, wave) as u8; MAX_LANES],
        LaneMove::Gather { ref choice, .. } => match *choice {
            Choice::Fixed(ref lanes) => **lanes,
            Choice::Address { row, offset, span } => {
                let addresses = &wave.rows[row];
                each(|lane| addressed(addresses[lane], offset, span, lane))
            }
            Choice::Digits { selects, crosses } => {
                each(|lane| in_group(lane, wave.scalars.read(selects[lane / 8 % 2]) >> (4 * (lane % 8)), crosses))
            }
            Choice::Digit { row, crosses } => each(|lane| in_group(lane, wave.rows[row][lane].into(), crosses)),
        },
        _ => each(|lane| lane),
    }
}

pub fn run(lane_move: &LaneMove, wave: &mut Wave) {
    match *lane_move {
        LaneMove::Read { to, from, lane } => wave.scalars[to] = wave.rows[from][chosen_lane(lane, wave)],
        LaneMove::Write { to, from, lane } => {
            let lane = chosen_lane(Some(lane), wave);
            wave.rows[to][lane] = wave.scalars.read(from) as u32;
        }
        LaneMove::Gather { to, from, rules, .. } => {
            let sources = source_lanes(lane_move, wave);
            if wave.exec() == wave.all {
                let values = wave.rows[from];
                let lanes = wave.lanes();
                let results = wave.rows[to].lanes_mut()[..lanes].iter_mut();
                results.zip(sources).for_each(|(result, source)| *result = values[source.into()]);
            } else {
                let mask = fetch(wave, from, RESULTS[0], 1, |lane| Some(sources[lane]), rules);
                commit(wave, to, wave.rows[RESULTS[0]], mask);
            }
        }
        LaneMove::Scatter { to, from, address, offset, span, .. } => {
            let mut new = Row::splat(0);
            lanes_of(wave.exec())
                .for_each(|lane| new[addressed(wave.rows[address][lane], offset, span, lane)] = wave.rows[from][lane]);
            commit(wave, to, new, wave.exec());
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
