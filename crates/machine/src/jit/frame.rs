//! What translated code keeps for one warp, and how registers move between that and the executor's rows.

use super::form::{Facts, Form, Pattern};
use super::layout::{Bytes, Halt, frame};
use super::plan::Held;
use super::translation::Translation;
use super::variables::Class;
use crate::operand::Slot;
use crate::program::{BlockId, Preset};
use crate::row::{ALL, Mask, Row, first_lane, mask_where};
use crate::warp::Warp;

/// It serves one translation, and is empty until a warp enters that.
#[derive(Default, Hash)]
pub struct Frame(pub(super) Bytes);

impl Frame {
    /// Takes from the warp what some lanes need to start a basic block, and what `others` need who wait at later ones.
    /// False if the code does not provide for that: the lanes wait elsewhere, or a register is not of its form.
    #[inline(always)]
    pub fn enter(
        &mut self,
        code: &Translation,
        warp: &Warp,
        (block, mask): (BlockId, Mask),
        others: impl ExactSizeIterator<Item = (BlockId, Mask)>,
    ) -> bool {
        if self.0.0.is_empty() {
            self.0.0 = vec![0; code.frame_bytes];
            self.take_presets(&code.warp_presets, warp);
        }
        self.take_presets(&code.block_presets, warp);
        let own = &code.blocks[block as usize];
        if others.len() == 0 {
            return self.absorb_all(code, &own.live_in, warp, mask);
        }
        self.enter_apart(code, warp, block, mask, &others.collect::<Vec<_>>())
    }

    /// The scalar of an affine value is its first lane.
    #[inline(always)]
    fn take_presets(&mut self, presets: &[(Preset, Held)], warp: &Warp) {
        presets.iter().for_each(|(_, held)| self.0.set_word(held.cell, warp.row(Slot::at(held.variable.first)).0[0]));
    }

    #[cold]
    fn enter_apart(
        &mut self,
        code: &Translation,
        warp: &Warp,
        block: BlockId,
        mask: Mask,
        others: &[(BlockId, Mask)],
    ) -> bool {
        let cell = |at: BlockId| code.blocks[block as usize].waiting.iter().find(|(place, _)| *place == at);
        let mut needs: Vec<(Held, Mask)> = Vec::new();
        for (place, lanes) in [(block, mask)].iter().chain(others) {
            needs.extend(code.blocks[*place as usize].live_in.iter().map(|held| (*held, *lanes)));
        }
        needs.sort_by_key(|(held, _)| held.variable.first);
        let absorb = |same: &[(Held, Mask)]| {
            let live = same.iter().fold(0, |live, (held, _)| live | held.live);
            self.absorb(code, &Held { live, ..same[0].0 }, warp, same.iter().fold(0, |all, (_, lanes)| all | lanes))
        };
        let fits = others.iter().all(|(at, _)| cell(*at).is_some())
            && needs.chunk_by(|a, b| a.0.variable == b.0.variable).all(absorb);
        for (at, lanes) in others.iter().filter(|_| fits) {
            cell(*at).into_iter().for_each(|(_, cell)| self.0.set_word(*cell, *lanes));
        }
        fits
    }

    /// Makes the code go on at the start of a basic block.
    #[inline(always)]
    pub fn start_at(&mut self, code: &Translation, block: BlockId, mask: Mask) {
        self.resume_at(code, code.blocks[block as usize].start);
        self.0.set_word(frame::MASK, mask);
    }

    #[inline(always)]
    fn resume_at(&mut self, code: &Translation, offset: usize) {
        self.0.set_wide(frame::RESUME, code.address(offset).expose_provenance() as u64);
    }

    #[inline(always)]
    pub fn halt(&self) -> Halt {
        Halt::decode(self.0.word(frame::HALT))
    }

    #[inline(always)]
    pub fn mask(&self) -> Mask {
        self.0.word(frame::MASK)
    }

    #[inline(always)]
    pub fn live(&self) -> Mask {
        self.0.word(frame::LIVE)
    }

    /// Makes the code try a step again.
    #[inline(always)]
    pub fn retry(&mut self, code: &Translation, step: usize) {
        self.resume_at(code, code.steps[step].1[0]);
    }

    /// Makes the code drop the warp from its ring.
    pub fn drop_out(&mut self, code: &Translation) {
        self.resume_at(code, code.drop_out);
    }

    /// Gives the warp what the executor needs to run a step. Says how many registers that moved.
    #[inline(always)]
    pub fn lend(&self, code: &Translation, step: usize, warp: &mut Warp) -> usize {
        warp.live = self.live();
        // A closure would not be compiled for the caller's vector instructions.
        let mut moved = 0;
        for held in &code.step(step).reads {
            moved += self.expand(code, held, warp, self.mask());
        }
        moved
    }

    /// Takes the results of a step from the warp, and makes the code go on after it. False if one is not of its form.
    #[inline(always)]
    pub fn take_back(&mut self, code: &Translation, step: usize, warp: &Warp) -> bool {
        let (step, [_, end]) = &code.steps[step];
        self.resume_at(code, *end);
        self.absorb_all(code, &step.writes, warp, self.mask())
    }

    #[inline(always)]
    fn absorb_all(&mut self, code: &Translation, all: &[Held], warp: &Warp, mask: Mask) -> bool {
        for held in all {
            if !self.absorb(code, held, warp, mask) {
                return false;
            }
        }
        true
    }

    /// Gives the warp all that its lanes need from here on, once its code has halted, and tells `wait` of the lanes that are
    /// waiting elsewhere. A halt in a step counts as after the executor has run that. Says how many registers that moved.
    pub fn leave(
        &mut self,
        code: &Translation,
        halt: Halt,
        warp: &mut Warp,
        mut wait: impl FnMut(BlockId, Mask),
    ) -> usize {
        code.block_presets.iter().for_each(|(_, held)| _ = self.expand(code, held, warp, ALL));
        let (block, kept, done): (_, &[Held], &[Held]) = match halt {
            Halt::Ended => return 0,
            Halt::Paused(block) => (block, &[], &[]),
            Halt::AtBarrier(block) | Halt::AtExit(block) => (block, &code.blocks[block as usize].kept, &[]),
            Halt::InStep(step) => (code.step(step).block, &code.step(step).kept, &code.step(step).writes),
        };
        let own = &code.blocks[block as usize];
        let is_stale = |held: &&Held| done.iter().any(|written| written.variable == held.variable);
        let current = own.live_in.iter().filter(|held| !is_stale(held)).chain(kept);
        let mut moved = current.map(|held| self.expand(code, held, warp, self.mask())).sum();
        for &(place, cell) in &own.waiting {
            let lanes = self.0.word(cell);
            if lanes != 0 {
                self.0.set_word(cell, 0);
                let needed = &code.blocks[place as usize].live_in;
                moved += needed.iter().map(|held| self.expand(code, held, warp, lanes)).sum::<usize>();
                wait(place, lanes);
            }
        }
        moved
    }

    /// Puts a variable where the executor has it, and says how many registers that moved.
    #[inline(always)]
    fn expand(&self, code: &Translation, held: &Held, warp: &mut Warp, mask: Mask) -> usize {
        let Held { variable, form, cell, .. } = *held;
        let slot = Slot::at(variable.first);
        match (variable.class, form) {
            (Class::Predicate, _) => {
                warp.set_predicate(code.variables.predicate_at(variable.first), self.0.word(cell), mask);
                return 0;
            }
            (_, Form::Varying) => {
                variable.locations().for_each(|row| warp.forget_shape(Slot::at(row)));
                return 0;
            }
            (Class::Word, Form::Affine(pattern, _)) => {
                let scalar = self.0.word(cell);
                let offsets = &code.patterns[pattern];
                *warp.row_mut(slot) = Row::from_fn(|lane| scalar.wrapping_add(offsets[lane] as u32));
            }
            (Class::Wide, Form::Affine(pattern, _)) => {
                let scalar = self.0.wide(cell);
                let offsets = &code.patterns[pattern];
                *warp.row_mut(slot) = Row::from_fn(|lane| scalar.wrapping_add(offsets[lane]) as u32);
                *warp.row_mut(slot.word(1)) = Row::from_fn(|lane| (scalar.wrapping_add(offsets[lane]) >> 32) as u32);
            }
        }
        1
    }

    /// The reverse of `expand`. False if the lanes of `mask` are not of the variable's form.
    #[inline(always)]
    fn absorb(&mut self, code: &Translation, held: &Held, warp: &Warp, mask: Mask) -> bool {
        let Held { variable, form, cell, live } = *held;
        match (variable.class, form) {
            (Class::Predicate, _) => {
                let holds = warp.test(code.variables.predicate_at(variable.first)) & mask;
                let others = if form == Form::Varying {
                    self.0.word(cell)
                } else if holds == 0 {
                    0
                } else {
                    ALL
                };
                self.0.set_word(cell, others & !mask | holds);
                form == Form::Varying || holds == 0 || holds == mask
            }
            (_, Form::Varying) => true,
            (class, Form::Affine(pattern, facts)) => {
                let slot = Slot { row: variable.first, bits: if class == Class::Wide { 64 } else { 32 } };
                let Some(scalar) = scalar_of(code, warp, slot, pattern, facts, mask, live) else { return false };
                if class == Class::Wide {
                    self.0.set_wide(cell, scalar)
                } else {
                    self.0.set_word(cell, scalar as u32)
                }
                true
            }
        }
    }
}

/// Only the `live` bits count.
#[inline(always)]
fn scalar_of(
    code: &Translation,
    warp: &Warp,
    slot: Slot,
    pattern: Pattern,
    facts: Facts,
    mask: Mask,
    live: u64,
) -> Option<u64> {
    let offsets = &code.patterns[pattern];
    let scalar = warp.get(slot, first_lane(mask)).wrapping_sub(offsets[first_lane(mask)]);
    let [low, high] = [warp.row(slot), warp.row(slot.word(slot.rows() - 1))];
    let strays = mask_where(
        #[inline(always)]
        |lane| {
            (scalar.wrapping_add(offsets[lane]) ^ (u64::from(high.0[lane]) << 32 | u64::from(low.0[lane]))) & live != 0
        },
    );
    // A value that the code has not assumed may differ in this launch.
    let known = facts.known.filter(|known| known.presets & !code.assumed == 0);
    let wrong_bits = scalar & !u64::MAX.unbounded_shl(facts.zeros) | known.map_or(0, |known| known.value ^ scalar);
    (strays & mask == 0 && wrong_bits & live == 0).then_some(scalar)
}
