//! Gives each bundle the lowest registers that are free wherever it is live, the widest bundles first.

use std::ops::Range;

use smallvec::SmallVec;

use super::coalesce::{Bundle, Bundles};
use super::live::{Liveness, SLOTS};
use crate::mir::{Bank, FIRST_ACCUMULATOR, Function, Opcode, VCC, survives_calls};

/// The owner of what cannot be evicted.
const NOBODY: u32 = u32::MAX;
/// A mask that lives no longer than so many instructions is given `vcc`.
const SHORT_LIFE: u32 = 24;

/// When each register is taken, and by which bundle.
#[derive(Default)]
pub struct Occupancy(Vec<Vec<(u32, u32, u32)>>);

impl Occupancy {
    pub fn new(registers: usize) -> Occupancy {
        Occupancy(vec![Vec::new(); registers])
    }

    fn take(&mut self, register: u16, slots: Range<u32>, owner: u32) {
        let taken = &mut self.0[usize::from(register)];
        let at = if taken.last().is_none_or(|last| last.0 <= slots.start) {
            taken.len()
        } else {
            taken.partition_point(|it| it.0 < slots.start)
        };
        taken.insert(at, (slots.start, slots.end, owner));
    }

    pub fn reserve(&mut self, register: u16) {
        self.0[usize::from(register)] = vec![(0, u32::MAX, NOBODY)];
    }

    fn is_reserved(&self, register: u16) -> bool {
        self.0[usize::from(register)].first().is_some_and(|first| first.1 == u32::MAX)
    }

    pub fn place(&mut self, bundle: &Bundle, first: u16, owner: u32) {
        for (register, word) in (first..).zip(&bundle.words) {
            word.iter().for_each(|segment| self.take(register, segment.start..segment.end, owner));
        }
    }

    #[inline]
    pub fn is_free(&self, bundle: &Bundle, first: u16) -> bool {
        bundle.words.iter().zip(&self.0[first.into()..]).all(|(word, taken)| {
            let (Some(last), Some(earliest)) = (taken.last(), word.first()) else { return true };
            last.1 <= earliest.start
                || (last.0 > earliest.start)
                    && word.iter().all(|segment| {
                        taken
                            .get(taken.partition_point(|it| it.1 <= segment.start))
                            .is_none_or(|it| it.0 >= segment.end)
                    })
        })
    }

    fn owners(&self, bundle: &Bundle, first: u16) -> impl Iterator<Item = u32> {
        bundle.words.iter().zip(&self.0[first.into()..]).flat_map(|(word, taken)| {
            word.iter().flat_map(|segment| {
                let from = taken.partition_point(|it| it.1 <= segment.start);
                taken[from..].iter().take_while(|it| it.0 < segment.end).map(|it| it.2)
            })
        })
    }

    /// The lowest place in a file with no end.
    pub fn place_anywhere(&mut self, bundle: &Bundle) -> usize {
        // Looking at them all would take time in step with the square of their number.
        let lowest = self.0.len().saturating_sub(2048);
        self.0.resize(self.0.len() + bundle.words.len(), Vec::new());
        let first = (lowest..).find(|first| Occupancy::fits(&self.0[*first..], bundle)).unwrap_or(lowest);
        for (taken, word) in self.0[first..].iter_mut().zip(&bundle.words) {
            word.iter().for_each(|segment| {
                taken.insert(taken.partition_point(|it| it.0 < segment.start), (segment.start, segment.end, NOBODY))
            });
        }
        self.0.truncate((self.0.len() - bundle.words.len()).max(first + bundle.words.len()));
        first
    }

    fn fits(registers: &[Vec<(u32, u32, u32)>], bundle: &Bundle) -> bool {
        let is_clear = |taken: &[(u32, u32, u32)], start, end| {
            taken.get(taken.partition_point(|it| it.1 <= start)).is_none_or(|it| it.0 >= end)
        };
        bundle
            .words
            .iter()
            .zip(registers)
            .all(|(word, taken)| word.iter().all(|segment| is_clear(taken, segment.start, segment.end)))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

pub struct Assigner<'a> {
    pub bundles: &'a Bundles,
    pub occupancy: Occupancy,
    /// The registers that may be given out: ordinary ones, and those for accumulation.
    pub files: [Range<u16>; 2],
    /// The first register of each bundle.
    pub firsts: Vec<Option<u16>>,
}

impl Assigner<'_> {
    /// Gives the bundles that have to be spilled, or `None` if even that would not do. `weights` is asked only if needed.
    pub fn run(
        &mut self,
        function: &Function,
        bank: Bank,
        liveness: &Liveness,
        weights: impl Fn() -> Vec<f32>,
    ) -> Option<Vec<usize>> {
        self.block_calls(function, bank, liveness);
        let bundles = self.bundles;
        let mut partners: Vec<SmallVec<[(u32, i16); 2]>> = vec![SmallVec::new(); bundles.all.len()];
        for &(to, from) in &bundles.copies {
            let [to, from] = [to, from].map(|regs| bundles.place(regs));
            for (own, other) in [(to, from), (from, to)] {
                partners[own.0].push((other.0 as u32, i16::from(other.1) - i16::from(own.1)));
            }
        }
        let mut order = Vec::new();
        for (index, bundle) in bundles.all.iter().enumerate().filter(|(_, bundle)| !bundle.words.is_empty()) {
            self.firsts[index] = bundle.fixed;
            match bundle.fixed {
                Some(first) if self.occupancy.is_reserved(first) => {}
                Some(first) => self.occupancy.place(bundle, first, NOBODY),
                None => order.push((std::cmp::Reverse(bundle.words.len()), bundle.start(), index)),
            }
        }
        order.sort_unstable();
        for &(.., index) in &order {
            let is_fixed = |partner: &&(u32, i16)| bundles.all[partner.0 as usize].fixed.is_some();
            if let Some(first) = self.beside(index, partners[index].iter().filter(is_fixed)) {
                self.give(index, first);
            }
        }
        let mut known_weights = None;
        let mut homeless = Vec::new();
        for &(.., index) in &order {
            let bundle = &bundles.all[index];
            if self.firsts[index].is_some() {
                continue;
            }
            let is_for_vcc = || {
                bundle.is_mask
                    && bundle.end() - bundle.start() <= SHORT_LIFE * SLOTS
                    && self.occupancy.is_free(bundle, VCC)
            };
            let free = self
                .beside(index, partners[index].iter())
                .or_else(|| is_for_vcc().then_some(VCC))
                .or_else(|| self.lowest_free(bundle));
            match free.or_else(|| self.evict_for(index, known_weights.get_or_insert_with(&weights), &mut homeless)) {
                Some(first) => self.give(index, first),
                None if bundle.is_brief => return None,
                None => homeless.push(index),
            }
        }
        homeless.retain(|&index| self.lowest_free(&bundles.all[index]).map(|first| self.give(index, first)).is_none());
        Some(homeless)
    }

    fn block_calls(&mut self, function: &Function, bank: Bank, liveness: &Liveness) {
        let lost: Vec<u16> = (0..self.occupancy.len() as u16)
            .filter(|number| !survives_calls(bank, *number) && !self.occupancy.is_reserved(*number))
            .collect();
        for (block, start) in function.blocks.iter().zip(&liveness.block_starts).filter(|_| function.makes_calls()) {
            for (_, slot) in block
                .insts
                .iter()
                .zip((*start..).step_by(SLOTS as usize))
                .filter(|(inst, _)| inst.opcode == Opcode::Call)
            {
                lost.iter().for_each(|register| self.occupancy.take(*register, slot + 1..slot + 2, NOBODY));
            }
        }
    }

    fn give(&mut self, index: usize, first: u16) {
        self.firsts[index] = Some(first);
        self.occupancy.place(&self.bundles.all[index], first, index as u32);
    }

    fn candidates(&self, bundle: &Bundle) -> std::iter::StepBy<Range<u16>> {
        let file = &self.files[usize::from(bundle.is_accumulator)];
        (file.start..(file.end + 1).saturating_sub(bundle.words.len() as u16)).step_by(bundle.align.into())
    }

    fn lowest_free(&self, bundle: &Bundle) -> Option<u16> {
        self.candidates(bundle).find(|first| self.occupancy.is_free(bundle, *first))
    }

    /// A place that makes nothing of a copy to or from another bundle.
    fn beside<'p>(&self, index: usize, partners: impl Iterator<Item = &'p (u32, i16)>) -> Option<u16> {
        let bundle = &self.bundles.all[index];
        let file = &self.files[usize::from(bundle.is_accumulator)];
        let is_allowed = |first: u16| {
            first >= file.start && first + bundle.words.len() as u16 <= file.end
                || bundle.is_mask && first == VCC && file.end < FIRST_ACCUMULATOR
        };
        let places =
            partners.take(8).filter_map(|&(other, distance)| self.firsts[other as usize]?.checked_add_signed(distance));
        places
            .filter(|first| first % u16::from(bundle.align) == 0 && is_allowed(*first))
            .find(|first| self.occupancy.is_free(bundle, *first))
    }

    /// Makes room where that costs least, unless spilling the bundle itself costs less.
    fn evict_for(&mut self, index: usize, weights: &[f32], homeless: &mut Vec<usize>) -> Option<u16> {
        let bundle = &self.bundles.all[index];
        let weight = |owner: u32| weights.get(owner as usize).copied().unwrap_or(f32::INFINITY);
        let mut best = (weights[index], None);
        for first in self.candidates(bundle) {
            let cost = self
                .occupancy
                .owners(bundle, first)
                .try_fold(0_f32, |most, owner| Some(most.max(weight(owner))).filter(|cost| *cost < best.0));
            if let Some(cost) = cost {
                best = (cost, Some(first));
            }
        }
        let first = best.1?;
        let mut evicted: Vec<u32> = self.occupancy.owners(bundle, first).collect();
        evicted.sort_unstable();
        evicted.dedup();
        for owner in evicted {
            let start = usize::from(self.firsts[owner as usize].take()?);
            for (word, taken) in self.bundles.all[owner as usize].words.iter().zip(&mut self.occupancy.0[start..]) {
                word.iter().for_each(|segment| _ = taken.remove(taken.partition_point(|it| it.0 < segment.start)));
            }
            homeless.push(owner as usize);
        }
        Some(first)
    }
}
