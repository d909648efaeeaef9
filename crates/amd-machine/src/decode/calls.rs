//! Binds arithmetic to its operands, and joins the steps that are no more than calls into stretches.

use rustc_hash::FxHashMap;

use crate::arithmetic::Places;
use crate::call::Call;
use crate::mode::Mode;
use crate::program::vector::{Alu, Destination, Place, Source};
use crate::program::{Note, Op, Step, StepId, Stretch};
use crate::row::{CONSTANTS, RESULTS, Row, RowId, SPLATS, STAGED};
use crate::scalars::{EXEC, NOWHERE, STAGED_FLAGS, STAGED_MASK, ScalarSource, Scalars, ZERO};

/// Hands out what there is only a little of, to whoever asks first.
#[derive(Default)]
struct Binder {
    halves: usize,
    /// By what tells one function from another.
    sites: FxHashMap<(&'static str, bool), usize>,
    splats: FxHashMap<ScalarSource, usize>,
    constants: Vec<u32>,
    /// Of the step that is being bound.
    calls: Vec<Call>,
    mode_bits: u32,
}

/// Gives the calls, and the constants.
pub fn bind(steps: &mut [Step], notes: &[Note], halves: usize) -> (Vec<Call>, Vec<u32>) {
    let mut binder = Binder { halves, ..Binder::default() };
    let mut bound: Vec<Vec<Call>> = std::iter::repeat_with(Vec::new).take(steps.len()).collect();
    for at in deepest_first(steps) {
        let has_short_way = binder.step(&mut steps[at].op, &notes[at]);
        let calls = std::mem::take(&mut binder.calls);
        let mode_bits = std::mem::take(&mut binder.mode_bits);
        if has_short_way {
            steps[at].own = Some(Stretch { calls: 0..0, needs: steps[at].needs, mode_bits, end: at + 1 });
            bound[at] = calls;
        }
    }
    let mut start = bound.iter().map(Vec::len).sum();
    let mut ahead = Stretch::default();
    for (at, step) in steps.iter_mut().enumerate().rev() {
        let end = start;
        start -= bound[at].len();
        step.own.iter_mut().for_each(|own| own.calls = start..end);
        ahead = match &step.own {
            Some(own) if !step.needs_care && ahead.end > at => Stretch {
                calls: start..ahead.calls.end,
                needs: own.needs | ahead.needs,
                mode_bits: own.mode_bits | ahead.mode_bits,
                end: ahead.end,
            },
            _ => Stretch { calls: start..start, needs: 0, mode_bits: 0, end: at },
        };
        step.ahead = ahead.clone();
    }
    (bound.into_iter().flatten().collect(), binder.constants)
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

fn number_of<K: std::hash::Hash + Eq>(key: K, numbers: &mut FxHashMap<K, usize>) -> usize {
    let next = numbers.len();
    *numbers.entry(key).or_insert(next)
}

impl Binder {
    /// Whether the operation has a short way.
    fn step(&mut self, op: &mut Op, note: &Note) -> bool {
        let name = |part: usize| note.names[part % note.names.len()].stem();
        let alus = match op {
            Op::Nothing => return true,
            Op::Scalar(alu) => {
                self.add((alu.function)(alu), (name(0), alu.is_narrow()));
                return true;
            }
            Op::Vector(alu) => std::slice::from_mut(&mut **alu),
            Op::Pair(pair) => &mut pair[..],
            _ => return false,
        };
        for (alu, result) in alus.iter_mut().zip(RESULTS) {
            let flags = [STAGED_FLAGS, STAGED_FLAGS + 1];
            let places =
                Places { sources: STAGED, result, masks: [STAGED_MASK, STAGED_MASK + 1], flags, outcomes: flags };
            alu.staged = alu.function.for_rows.as_ref().map(|bind| bind(places));
        }
        let reads_first = |source: &Source| matches!((source.place, alus[0].to), (Place::Row(from), Destination::Row(to)) if from == to);
        !alus[1..].iter().flat_map(|second| &second.sources).any(reads_first)
            && alus.iter().enumerate().all(|(part, alu)| self.vector(alu, name(part)).is_some())
    }

    fn add(&mut self, mut call: Call, function: (&'static str, bool)) {
        call.site = number_of(function, &mut self.sites) as u8;
        self.calls.push(call);
    }

    /// Only for an operation whose result is the function's, and goes straight to its register.
    fn vector(&mut self, alu: &Alu, name: &'static str) -> Option<()> {
        let is_plain = alu.function.flushes != Some(true)
            && alu.float.is_none_or(|float| !float.clamps && float.scale == 0)
            && alu.flag_from.is_none_or(|source| source.mask != 0)
            && !(alu.sets_exec && alu.flag_to.is_some_and(|mask| mask != EXEC))
            && alu.part.is_none()
            && alu.dpp.is_none()
            && alu.relative.is_none();
        let bind = alu.function.for_rows.as_ref().filter(|_| is_plain)?;
        let result = match alu.to {
            Destination::Row(row) => row,
            Destination::None => RESULTS[0],
            Destination::Scalar(_) => return None,
        };
        let mut sources = STAGED;
        for (position, source) in alu.sources.iter().enumerate() {
            sources[position] = self.source(*source, STAGED[position], &sources[..position]);
        }
        let halves = |first, absent| [first, if self.halves == 2 { first + 1 } else { absent }];
        let places = Places {
            sources,
            result,
            masks: halves(EXEC, ZERO),
            flags: halves(alu.flag_from.map_or(NOWHERE, |source| source.register), ZERO),
            outcomes: halves(if alu.sets_exec { EXEC } else { alu.flag_to.unwrap_or(NOWHERE) }, NOWHERE),
        };
        // A shift by nothing may have a function of its own.
        let is_zero = |source: &Source| source.place == Place::Scalar(ScalarSource::constant(0));
        self.add(bind(places), (name, alu.sources.get(1).is_some_and(is_zero)));
        let formats = alu.sources.iter().filter_map(|source| source.format).chain(alu.float.map(|float| float.format));
        self.mode_bits |= formats.fold(Mode::INDEXES, |bits, format| bits | Mode::bits_for(format));
        Some(())
    }

    /// The row in which a source will be. The earlier sources have `taken` theirs.
    fn source(&mut self, source: Source, spare: RowId, taken: &[RowId]) -> RowId {
        let halves = self.halves;
        let row = match source.place {
            _ if source.edit().is_some() => None,
            Place::Row(row) => Some(row),
            Place::Scalar(scalar) => {
                self.constant(scalar, source.words).or_else(|| self.splat(scalar, source.words, taken))
            }
        };
        row.unwrap_or_else(|| {
            let copy = Call::vectorised(
                #[inline(always)]
                move |rows: &mut [Row], scalars: &mut Scalars| source.copy(spare, halves, rows, scalars),
            );
            self.add(copy, ("copy", false));
            spare
        })
    }

    fn constant(&mut self, source: ScalarSource, count: u8) -> Option<RowId> {
        let words = [source.constant as u32, (source.constant >> 32) as u32];
        let words = Some(&words[..count.into()]).filter(|_| source.mask == 0)?;
        let known = self.constants.windows(words.len()).position(|window| window == words);
        let index = known.or(Some(self.constants.len()).filter(|free| free + words.len() <= CONSTANTS.len()))?;
        if known.is_none() {
            self.constants.extend(words);
        }
        Some(CONSTANTS.start + index)
    }

    fn splat(&mut self, source: ScalarSource, words: u8, taken: &[RowId]) -> Option<RowId> {
        let first = SPLATS.start + 2 * number_of(source, &mut self.splats) % SPLATS.len();
        if taken.contains(&first) {
            return None;
        }
        for index in 0..words {
            let source = source.word(index);
            let row = first + usize::from(index);
            let fill = Call::vectorised(
                #[inline(always)]
                move |rows: &mut [Row], scalars: &mut Scalars| {
                    let word = scalars.read_word(source);
                    if rows[row][0] != word {
                        rows[row].fill(word, 2);
                    }
                },
            );
            self.add(fill, ("splat", false));
        }
        Some(first)
    }
}
