//! Finds the carries that nothing reads, and the pairs of additions that make one of 64 bits.

use smallvec::{SmallVec, smallvec};

use crate::program::vector::{Alu, Destination, Place};
use crate::program::{Condition, Note, Op, Registers, Step, StepId};
use crate::row::RowId;
use crate::scalars::{M0, NOWHERE, ScalarId};

/// A carry that has not been overwritten within so many instructions is taken to be read.
const LONGEST_SEARCH: usize = 64;

/// An addition that hands its carry to the next, which is the only one to read that, and whose own nothing reads.
pub struct WideSum {
    /// The step of the second.
    pub last: StepId,
    /// The low and the high word of each.
    pub sources: [[Place; 2]; 2],
    pub result: [RowId; 2],
}

pub struct Carries<'a> {
    pub steps: &'a [Step],
    pub notes: &'a [Note],
    /// How many registers a mask has.
    pub words: u8,
}

impl Carries<'_> {
    /// Whether the step makes no carry, or one that nothing reads.
    pub fn is_unread(&self, at: StepId) -> bool {
        matches!(&self.steps[at].op, Op::Vector(alu) if alu.flag_to.is_none_or(|mask| self.is_dead_after(at, mask)))
    }

    pub fn wide_sum(&self, first: StepId) -> Option<WideSum> {
        let (low, low_result) = self.plain_sum(first, &["v_add_co_u32"])?;
        let is_idle = |at: &StepId| matches!(self.steps[*at].op, Op::Nothing) && !self.steps[*at].needs_care;
        let last = (first + 1..self.steps.len()).find(|at| !is_idle(at))?;
        let (high, high_result) = self.plain_sum(last, &["v_addc_co_u32", "v_add_co_ci_u32"])?;
        let carry = low.flag_to?;
        let reads_other_results = high.sources.iter().any(|source| match source.place {
            Place::Row(row) => row == low_result,
            Place::Scalar(scalar) => scalar.mask != 0 && (carry..carry + self.words).contains(&scalar.register),
        });
        let is_chained = high.flag_from.is_some_and(|mask| mask.register == carry) && !reads_other_results;
        let are_unread = self.is_unread(last) && (high.flag_to == Some(carry) || self.is_dead_after(last, carry));
        let sources = [0, 1].map(|position| [low, high].map(|alu| alu.sources[position].place));
        (is_chained && are_unread && carry != NOWHERE).then_some(WideSum {
            last,
            sources,
            result: [low_result, high_result],
        })
    }

    /// One with no modifiers, and its result.
    fn plain_sum(&self, at: StepId, names: &[&str]) -> Option<(&Alu, RowId)> {
        let Step { op: Op::Vector(alu), needs_care: false, own: Some(_), .. } = &self.steps[at] else { return None };
        let Destination::Row(result) = alu.to else { return None };
        let is_plain = !alu.clamps && alu.sources.iter().all(|source| source.edit().is_none());
        (is_plain && names.contains(&self.notes[at].names[0].stem())).then_some((alu, result))
    }

    /// Whether every path overwrites a mask before it reads any of it.
    fn is_dead_after(&self, at: StepId, mask: ScalarId) -> bool {
        if mask >= M0 {
            return mask == NOWHERE;
        }
        let registers = Registers(2 * u16::from(mask)..2 * u16::from(mask + self.words));
        let mut found: SmallVec<[StepId; LONGEST_SEARCH]> = smallvec![at + 1];
        for index in 0..LONGEST_SEARCH {
            let Some(&at) = found.get(index) else { return true };
            let Some(step) = self.steps.get(at) else { return false };
            let mut needs = self.notes[at].needs.iter();
            if step.needs_care || needs.any(|need| need.is_read && need.registers.first_in_common(&registers).is_some())
            {
                return false;
            }
            let successors = match &step.op {
                Op::End => [None; 2],
                Op::Vector(alu) if alu.flag_to == Some(mask) => [None; 2],
                Op::Scalar(alu) if alu.to == mask && alu.words >= self.words && self.overwrites(at) => [None; 2],
                &Op::Branch { condition: Condition::Any(read, _), .. } if read.abs_diff(mask) < 2 => return false,
                &Op::Branch { condition, target } => [Some(target), (condition != Condition::Always).then_some(at + 1)],
                // These read what their operands do not name.
                Op::Jump { .. } | Op::ScalarRelative { .. } | Op::Fail(_) => return false,
                _ => [Some(at + 1), None],
            };
            for successor in successors.into_iter().flatten() {
                if !found.contains(&successor) {
                    found.push(successor);
                }
            }
        }
        false
    }

    /// A conditional move may leave its result as it was.
    fn overwrites(&self, at: StepId) -> bool {
        !self.notes[at].names[0].stem().starts_with("s_cmov")
    }
}
