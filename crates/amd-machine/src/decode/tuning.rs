//! What only makes a program run faster.

use rustc_hash::FxHashMap;

use crate::arithmetic::Places;
use crate::mode::Mode;
use crate::program::scalar::ScalarSource;
use crate::program::vector::{Alu, Destination, Place, Plain, Source};
use crate::program::{CallSite, Note, Op, Step, StepId};
use crate::row::{RESULTS, SPLAT_PAIRS, SPLATS, STAGED};

/// Who has been given which of the things that there are only a few of.
#[derive(Default)]
struct Shares {
    /// Scalar operations, vector ones, and each half of a pair have their own calls.
    sites: [FxHashMap<&'static str, usize>; 4],
    splats: [FxHashMap<ScalarSource, usize>; 3],
}

pub fn tune(steps: &mut [Step], notes: &[Note]) {
    skip_idle_steps(steps);
    let mut shares = Shares::default();
    for at in deepest_first(steps) {
        let names = &notes[at].names;
        let mut site = |caller: usize, part: usize| {
            CallSite(number_of(names[part % names.len()].stem(), &mut shares.sites[caller]) as u8)
        };
        match &mut steps[at].op {
            Op::Scalar(alu) => alu.site = site(0, 0),
            Op::Vector(alu) => {
                alu.site = site(1, 0);
                alu.plain = plain(alu, &mut shares);
            }
            Op::Pair(pair) => {
                (0..2).for_each(|part| pair[part].site = site(2 + part, part));
                let reads_first = |source: &Source| matches!((source.place, pair[0].to), (Place::Row(from), Destination::Row(to)) if from == to);
                if !pair[1].sources.iter().any(reads_first) {
                    pair.iter_mut().for_each(|alu| alu.plain = plain(alu, &mut shares));
                }
            }
            _ => {}
        }
    }
}

fn number_of<K: std::hash::Hash + Eq>(key: K, numbers: &mut FxHashMap<K, usize>) -> usize {
    let next = numbers.len();
    *numbers.entry(key).or_insert(next)
}

fn skip_idle_steps(steps: &mut [Step]) {
    for at in (1..steps.len()).rev() {
        if let Step { op: Op::Nothing, needs: 0, needs_care: false, next } = steps[at] {
            steps[at - 1].next = next;
        }
    }
}

/// By how many loops each step is in.
fn deepest_first(steps: &[Step]) -> Vec<StepId> {
    let mut depths = vec![0_isize; steps.len() + 1];
    for (at, step) in steps.iter().enumerate() {
        if let Op::Branch { target, .. } = step.op
            && target <= at
        {
            depths[target] += 1;
            depths[at + 1] -= 1;
        }
    }
    (1..depths.len()).for_each(|at| depths[at] += depths[at - 1]);
    let mut order: Vec<StepId> = (0..steps.len()).collect();
    order.sort_by_key(|at| -depths[*at]);
    order
}

fn plain(alu: &Alu, shares: &mut Shares) -> Option<Plain> {
    let is_plain = alu.function.for_rows.is_some()
        && alu.function.flushes != Some(true)
        && alu.float.is_none_or(|float| !float.clamps && float.scale == 0)
        && alu.part.is_none()
        && alu.dpp.is_none()
        && alu.relative.is_none();
    let result = match alu.to {
        Destination::Row(row) if is_plain => row,
        Destination::None if is_plain => RESULTS[0],
        _ => return None,
    };
    let mut sources = STAGED;
    let mut splats = Vec::new();
    let mut modified = Vec::new();
    for (position, (row, source)) in sources.iter_mut().zip(&alu.sources).enumerate() {
        match source.place {
            _ if source.edit().is_some() => modified.push((*source, *row)),
            Place::Row(own) => *row = own,
            Place::Scalar(scalar) => {
                *row = SPLATS[position] + 2 * (number_of(scalar, &mut shares.splats[position]) % SPLAT_PAIRS);
                splats.extend((0..source.words).map(|word| (scalar.word(word), *row + usize::from(word))));
            }
        }
    }
    let formats = alu.sources.iter().filter_map(|source| source.format).chain(alu.float.map(|float| float.format));
    Some(Plain {
        mode_bits: formats.fold(Mode::INDEXES, |bits, format| bits | Mode::bits_for(format)),
        splats: splats.into(),
        modified: modified.into(),
        places: Places { sources, result },
    })
}
