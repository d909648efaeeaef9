//! Wait states, where the hardware would not stall by itself.

use warpsmith_amdgpu::hazards::{Footprint, Remedy, Rules, Tracker};
use warpsmith_amdgpu::isa::Dependency::{ScalarWrites, VectorWritesToScalars, VectorWritesToVcc};
use warpsmith_amdgpu::isa::{Generation, Instruction};

use super::{Finisher, Kind, Step};

/// The numbers that the tracker knows instructions by. Only where they come from matters.
const COMPILED: u32 = 0;
const WRITTEN: u32 = 1;

/// The largest that `tracker` has for an instruction, of those that have come from compiled code or from any.
fn remedy(tracker: &Tracker, footprint: &Footprint, minds_written: bool) -> Option<Remedy> {
    let needs = tracker.needs(footprint).filter(|need| minds_written || need.earlier == COMPILED);
    needs.map(|need| need.remedy).max_by_key(|remedy| if let Remedy::States(count) = remedy { *count } else { u8::MAX })
}

/// Chooses the waits of one block.
struct Awaited {
    /// Whether a wait for a scalar result repeats those that nothing has read since, as LLVM's does on gfx11 in wave64.
    repeats: bool,
    unread: Vec<Remedy>,
}

impl Awaited {
    /// All together, since a rule that wants its wait at once forgets it at the next instruction, even at another wait.
    fn before(&mut self, footprint: &Footprint, tracker: &Tracker) -> Vec<Remedy> {
        let is_for_scalars =
            |wait: &Remedy| matches!(wait, Remedy::Await(ScalarWrites | VectorWritesToScalars | VectorWritesToVcc));
        let mut waits = Vec::new();
        for need in tracker.needs(footprint).filter(|need| matches!(need.remedy, Remedy::Await(_))) {
            if !waits.contains(&need.remedy) {
                waits.push(need.remedy);
            }
        }
        if self.repeats && waits.iter().any(is_for_scalars) {
            self.unread.retain(|wait| !waits.contains(wait));
            waits.append(&mut self.unread);
            self.unread.extend(waits.iter().copied().filter(is_for_scalars));
        }
        if footprint.reads_scalar_registers() {
            self.unread.clear();
        }
        waits
    }
}

impl Finisher<'_> {
    pub fn mend_hazards(&mut self, rules: &Rules) {
        let start = if self.is_kernel { Tracker::new(rules) } else { Tracker::in_callee(rules) };
        self.insert_by_flow(start, Self::remedies_in, Tracker::join);
    }

    fn footprint(&self, step: &Step) -> Footprint {
        let mut footprint = Footprint::unknown();
        step.singles()
            .iter()
            .for_each(|single| footprint.add(self.processor.isa, &single.instruction, &single.effects));
        footprint
    }

    fn remedies_in(&self, block: usize, tracker: &mut Tracker) -> Vec<(usize, Step)> {
        let mut remedies = Vec::new();
        let waits_at_once = self.processor.generation() == Generation::Gfx11 && self.processor.isa.wave64;
        let mut awaited = Awaited { repeats: waits_at_once, unread: Vec::new() };
        for (index, step) in self.blocks[block].iter().enumerate() {
            let mut apply = |remedy: Remedy, later: &Instruction, tracker: &mut Tracker| {
                let new = self.step(remedy.instruction(self.processor.isa, later), step.loc);
                tracker.advance(&self.footprint(&new), COMPILED);
                remedies.push((index, new));
            };
            if let Some(first) = step.singles().first() {
                let footprint = self.footprint(step);
                let waits = awaited.before(&footprint, tracker);
                waits.into_iter().for_each(|wait| apply(wait, &first.instruction, tracker));
                while let Some(remedy) = remedy(tracker, &footprint, true) {
                    apply(remedy, &first.instruction, tracker);
                }
                tracker.advance(&footprint, COMPILED);
            } else if let Kind::Assembly(assembled) = &step.kind {
                // What it needs because of the code before it goes before it. Hazards within it are its author's.
                for _ in 0..assembled.instructions.len() + 8 {
                    let mut trial = tracker.clone();
                    let lacking = assembled.instructions.iter().find_map(|(instruction, footprint)| {
                        let found = remedy(&trial, footprint, false);
                        trial.advance(footprint, WRITTEN);
                        Some((found?, instruction))
                    });
                    let Some((remedy, instruction)) = lacking else { break };
                    apply(remedy, instruction, tracker);
                }
                assembled.instructions.iter().for_each(|(_, footprint)| tracker.advance(footprint, COMPILED));
            }
        }
        // A wait that is due at once stays in this block, and so out of a loop that follows.
        if let Some(last) = self.blocks[block].last().filter(|_| waits_at_once)
            && let Some(single) = last.singles().first()
        {
            for wait in awaited.before(&Footprint::unknown(), tracker) {
                let new = self.step(wait.instruction(self.processor.isa, &single.instruction), last.loc);
                tracker.advance(&self.footprint(&new), COMPILED);
                remedies.push((self.blocks[block].len(), new));
            }
        }
        remedies
    }
}
