//! Binds arithmetic to its operands, and joins the steps that are no more than calls into stretches.

use rustc_hash::FxHashMap;

use super::carries::{Carries, WideSum};
use crate::arithmetic::{self, Places};
use crate::call::Call;
use crate::mode::Mode;
use crate::program::vector::{Alu, Destination, Place, Source};
use crate::program::{Note, Op, Step, StepId, Stretch};
use crate::row::{RESULTS, RowId, STAGED};
use crate::scalars::{EXEC, NOWHERE, STAGED_FLAGS, STAGED_MASK, ScalarSource};
use crate::wave::Wave;

#[derive(Default)]
struct Binder {
    halves: usize,
    /// By what tells one function from another. There are only a few, which go to whoever asks first.
    sites: FxHashMap<(&'static str, bool), usize>,
    /// Of the step that is being bound.
    calls: Vec<Call>,
    mode_bits: u32,
    drops_flags: bool,
}

pub fn bind(steps: &mut [Step], notes: &[Note], halves: usize) -> Vec<Call> {
    let mut binder = Binder { halves, ..Binder::default() };
    let mut bound: Vec<Vec<Call>> = std::iter::repeat_with(Vec::new).take(steps.len()).collect();
    let words = halves as u8;
    for at in deepest_first(steps) {
        binder.drops_flags = Carries { steps, notes, words }.is_unread(at);
        let has_short_way = binder.step(&mut steps[at].op, &notes[at]);
        let calls = std::mem::take(&mut binder.calls);
        let mode_bits = std::mem::take(&mut binder.mode_bits);
        if has_short_way {
            steps[at].own = Some(Stretch { calls: 0..0, needs: steps[at].needs, mode_bits, end: at + 1 });
            bound[at] = calls;
        }
    }
    // A stretch makes a wide sum in one call. Its steps keep their own too, for a wave that takes them one at a time.
    let mut calls = Vec::new();
    let mut is_fused = vec![false; steps.len()];
    let mut is_inside_sum = vec![false; steps.len()];
    for first in 0..steps.len() {
        let Some(sum) = Carries { steps, notes, words }.wide_sum(first) else { continue };
        for at in first..=sum.last {
            let start = calls.len();
            calls.append(&mut bound[at]);
            steps[at].own.iter_mut().for_each(|own| own.calls = start..calls.len());
            is_fused[at] = true;
            is_inside_sum[at] = at > first;
        }
        binder.wide_sum(&sum);
        bound[first] = std::mem::take(&mut binder.calls);
    }
    let mut start = calls.len() + bound.iter().map(Vec::len).sum::<usize>();
    let mut ahead = Stretch::default();
    for (at, step) in steps.iter_mut().enumerate().rev() {
        let end = start;
        start -= bound[at].len();
        step.own.iter_mut().filter(|_| !is_fused[at]).for_each(|own| own.calls = start..end);
        let empty = Stretch { calls: start..start, needs: 0, mode_bits: 0, end: at };
        ahead = match &step.own {
            Some(own) if !step.needs_care && ahead.end > at => Stretch {
                calls: start..ahead.calls.end,
                needs: own.needs | ahead.needs,
                mode_bits: own.mode_bits | ahead.mode_bits,
                end: ahead.end,
            },
            _ => empty.clone(),
        };
        step.ahead = if is_inside_sum[at] { empty } else { ahead.clone() };
    }
    calls.extend(bound.into_iter().flatten());
    calls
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
            let places = Places {
                sources: STAGED.map(|row| Place::Row(row).words()),
                result: [result, result + 1],
                halves: self.halves,
                mask: STAGED_MASK,
                flags: STAGED_FLAGS,
                outcomes: STAGED_FLAGS,
            };
            alu.staged = alu.function.for_rows.as_ref().map(|bind| bind(places));
        }
        let reads_first = |source: &Source| matches!((source.place, alus[0].to), (Place::Row(from), Destination::Row(to)) if from == to);
        !alus[1..].iter().flat_map(|second| &second.sources).any(reads_first)
            && alus.iter().enumerate().all(|(part, alu)| self.vector(alu, name(part)).is_some())
    }

    fn add(&mut self, mut call: Call, function: (&'static str, bool)) {
        let next = self.sites.len();
        call.site = *self.sites.entry(function).or_insert(next) as u8;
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
        let mut sources = STAGED.map(Place::Row);
        for (position, source) in alu.sources.iter().enumerate() {
            sources[position] = self.source(*source, STAGED[position]);
        }
        let places = Places {
            sources: sources.map(Place::words),
            result: [result, result + 1],
            halves: self.halves,
            mask: EXEC,
            flags: alu.flag_from.map_or(NOWHERE, |source| source.register),
            outcomes: if alu.sets_exec { EXEC } else { alu.flag_to.filter(|_| !self.drops_flags).unwrap_or(NOWHERE) },
        };
        // A shift by nothing may have a function of its own.
        let is_zero = |source: &Source| source.place == Place::Scalar(ScalarSource::constant(0));
        self.add(bind(places), (name, alu.sources.get(1).is_some_and(is_zero)));
        let formats = alu.sources.iter().filter_map(|source| source.format).chain(alu.float.map(|float| float.format));
        self.mode_bits |= formats.fold(Mode::INDEXES, |bits, format| bits | Mode::bits_for(format));
        Some(())
    }

    fn wide_sum(&mut self, &WideSum { sources: [a, b], result, .. }: &WideSum) {
        let places =
            Places { sources: [a, b, b], result, halves: self.halves, mask: EXEC, flags: NOWHERE, outcomes: NOWHERE };
        if let Some(bind) = arithmetic::wide_sum().for_rows {
            self.add(bind(places), ("wide sum", false));
        }
    }

    /// Where a source will be, with its modifiers applied.
    fn source(&mut self, source: Source, spare: RowId) -> Place {
        if source.edit().is_none() {
            return source.place;
        }
        let halves = self.halves;
        let copy = Call::vectorised(
            #[inline(always)]
            move |waves: &mut [&mut Wave]| {
                for Wave { rows, scalars, .. } in waves {
                    source.copy(spare, halves, rows, scalars);
                }
            },
        );
        self.add(copy, ("copy", false));
        Place::Row(spare)
    }
}
