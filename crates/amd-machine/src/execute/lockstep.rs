//! Runs the waves of a few workgroups together, each instruction for all of them before the next.
//!
//! They then go through memory in the order that the kernel was written for, and share the cost of finding each step's
//! code. Waves that are together have the same loads in flight, so those are followed once for them all.
//!
//! This only takes a head start. A wave stops before anything whose order shows, and before a missing wait, and any
//! other fault is held back until the wave's turn.

use warpsmith_device::{Outcome, Vectors};

use super::quick::{Trails, together};
use super::{Context, Stop, holds, memory, run_rare};
use crate::call;
use crate::flights::Flights;
use crate::mode::Mode;
use crate::program::{Op, Program, Step, StepId};
use crate::row::{Mask, has, lanes_of};
use crate::wave::Wave;

/// How many lanes a batch of workgroups has, unless one has more. The rows that they work on fit the first-level cache.
pub const BATCH_LANES: usize = 512;
/// No batch has more.
const MAX_WAVES: usize = 32;
/// After so many instructions, waves that loop give way to the others.
pub const FUEL: usize = 1 << 14;

/// What a worker keeps from one round to the next.
#[derive(Default)]
pub struct Lockstep {
    flights: Flights,
    trails: Trails,
    /// The waves that have ended, come to a barrier or faulted in the last round.
    pub stopped: Vec<Stopped>,
}

pub struct Stopped {
    pub block_in_batch: usize,
    pub wave: usize,
    pub outcome: Outcome<Stop>,
}

/// Takes each of some waves as far as its next barrier, if it can.
pub struct Round<'r, 'a> {
    program: &'a Program,
    lockstep: &'r mut Lockstep,
    contexts: Vec<&'r mut Context<'a>>,
    /// The waves that are running. Their own `next` and `flights` are out of date.
    group: Vec<&'r mut Wave>,
    parked: Vec<&'r mut Wave>,
    progress: Progress,
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// How many instructions groups have run.
    pub spent: usize,
    /// Whether any wave can go on only in its own turn.
    pub needs_turns: bool,
}

impl<'r, 'a> Round<'r, 'a> {
    #[inline(always)]
    pub fn new(program: &'a Program, lockstep: &'r mut Lockstep) -> Self {
        Round {
            program,
            lockstep,
            contexts: Vec::with_capacity(MAX_WAVES),
            group: Vec::with_capacity(MAX_WAVES),
            parked: Vec::with_capacity(MAX_WAVES),
            progress: Progress::default(),
        }
    }

    #[inline(always)]
    pub fn add_block(&mut self, context: &'r mut Context<'a>, waves: impl Iterator<Item = &'r mut Wave>) {
        for wave in waves {
            wave.block_in_batch = self.contexts.len();
            self.parked.push(wave);
        }
        self.contexts.push(context);
    }

    #[inline(always)]
    pub fn run(&mut self) -> Progress {
        let vectors = Vectors::detect();
        match self.program.isa.wave64 {
            false => vectors.run(
                #[inline(always)]
                |vectors| self.run_with::<1>(vectors),
            ),
            true => vectors.run(
                #[inline(always)]
                |vectors| self.run_with::<2>(vectors),
            ),
        }
        self.progress
    }

    #[inline(always)]
    fn run_with<const HALVES: usize>(&mut self, vectors: Vectors) {
        let mut limit = FUEL;
        while let Some(reconvergence) = self.gather() {
            if self.group[0].mode.has(Mode::INDEXES) {
                self.progress.needs_turns = true;
            } else if self.progress.spent >= limit {
                limit = self.progress.spent + FUEL;
            } else {
                self.run_group::<HALVES>(reconvergence, limit, vectors);
            }
            self.group.clear();
        }
    }

    /// Makes a group of waves that are at the earliest step. Gives the earliest at which any other waits.
    #[inline(never)]
    fn gather(&mut self) -> Option<StepId> {
        let leader = self.parked.iter().min_by_key(|wave| wave.next)?;
        let state = (leader.next, leader.mode);
        let flights = &mut self.lockstep.flights;
        flights.imitate(&leader.flights);
        let belongs = |wave: &&mut Wave| (wave.next, wave.mode) == state && wave.flights.is_like(flights);
        if self.parked.iter().all(belongs) {
            std::mem::swap(&mut self.group, &mut self.parked);
        } else {
            self.group.extend(self.parked.extract_if(.., |wave| belongs(wave)));
        }
        Some(self.parked.iter().map(|wave| wave.next).min().unwrap_or(StepId::MAX))
    }

    /// Returns when every wave of the group has been parked, or can go no further in this round.
    #[inline(always)]
    fn run_group<const HALVES: usize>(&mut self, mut reconvergence: StepId, limit: usize, vectors: Vectors) {
        let program = self.program;
        let mode = self.group[0].mode;
        let mut at = self.group[0].next;
        loop {
            let step = &program.steps[at];
            let ahead = &step.ahead;
            if ahead.end != at && ahead.needs & self.lockstep.flights.summary == 0 && mode.is_usual_in(ahead.mode_bits)
            {
                call::run_all(&program.calls[ahead.calls.clone()], &mut self.group);
                self.progress.spent += ahead.end - at;
                at = ahead.end;
            } else if step.takes_turns || step.needs & self.lockstep.flights.summary != 0 && self.lacks_wait(at) {
                self.progress.needs_turns = true;
                return self.update_waves(at);
            } else {
                self.progress.spent += 1;
                let Some(next) = self.run_step::<HALVES>(step, at, &mut reconvergence, vectors) else { return };
                at = next;
            }
            if at >= reconvergence || self.progress.spent >= limit {
                return self.park(Mask::MAX, at);
            }
        }
    }

    #[inline(never)]
    fn lacks_wait(&self, at: StepId) -> bool {
        self.program.notes[at].needs.iter().any(|need| self.lockstep.flights.load_into(&need.registers).is_some())
    }

    /// Gives the group's next step, if there is still a group.
    #[inline(always)]
    fn run_step<const HALVES: usize>(
        &mut self,
        step: &Step,
        at: StepId,
        reconvergence: &mut StepId,
        vectors: Vectors,
    ) -> Option<StepId> {
        if let Op::Wait(counts) = &step.op {
            self.lockstep.flights.wait(counts);
            return Some(at + 1);
        } else if let Op::Branch { condition, target } = step.op {
            let taking =
                self.group.iter().rfold(0, |mask, wave| mask << 1 | Mask::from(holds::<HALVES>(condition, wave)));
            let others = !taking & Mask::MAX >> (64 - self.group.len());
            let [(earlier, staying), (later, parting)] =
                if target <= at { [(target, taking), (at + 1, others)] } else { [(at + 1, others), (target, taking)] };
            if staying == 0 {
                return Some(later);
            } else if parting != 0 {
                self.park(parting, later);
                *reconvergence = later.min(*reconvergence);
            }
            return Some(earlier);
        }
        step.op.issue().into_iter().for_each(|issue| self.lockstep.flights.begin(at, issue));
        if let Op::Memory(access) = &step.op {
            let trail = self.lockstep.trails.of(at);
            let irregular = together::run::<HALVES>(access, &mut self.group, &mut self.contexts, trail, vectors);
            self.run_each(irregular, at, |wave, context| memory::run_irregular(access, wave, context));
        } else if let Op::ScalarMemory(access) = &step.op {
            let irregular = together::load_scalars(access, &mut self.group, self.contexts[0]);
            self.run_each(irregular, at, |wave, context| memory::run_scalar_with_care(access, wave, context));
        } else {
            self.run_rare_step(step, at);
        }
        (!self.group.is_empty()).then_some(at + 1)
    }

    #[inline(never)]
    fn run_rare_step(&mut self, step: &Step, at: StepId) {
        let all = Mask::MAX >> (64 - self.group.len());
        match step.op {
            Op::Cache(..) => {}
            Op::End => self.stop(at, Stop::End),
            Op::Barrier { signals, waits, tells_first } => {
                self.stop(at + 1, Stop::Barrier { signals, waits, tells_first })
            }
            // These may take the waves to different steps, or give them different modes.
            Op::Jump { .. } | Op::WriteState { .. } | Op::Index { .. } => {
                self.run_each(all, at, |wave, context| {
                    run_rare(step, wave, context).map(|target| wave.next = target.unwrap_or(at + 1))
                });
                for wave in self.group.drain(..) {
                    wave.flights.imitate(&self.lockstep.flights);
                    self.parked.push(wave);
                }
            }
            _ => match step.own.as_ref().filter(|own| self.group[0].mode.is_usual_in(own.mode_bits)) {
                Some(own) => call::run_all(&self.program.calls[own.calls.clone()], &mut self.group),
                None => self.run_each(all, at, |wave, context| run_rare(step, wave, context).map(drop)),
            },
        }
    }

    /// Runs a step for some waves of the group, each by itself. One that faults leaves the group.
    #[inline(always)]
    fn run_each(&mut self, waves: Mask, at: StepId, work: impl Fn(&mut Wave, &mut Context<'_>) -> Outcome) {
        let mut faulted = 0;
        for member in lanes_of(waves) {
            let wave = &mut *self.group[member - faulted];
            let context = &mut *self.contexts[wave.block_in_batch];
            wave.next = at;
            context.wave = wave.index;
            if let Err(fault) = work(wave, context) {
                self.lockstep.stopped.push(Stopped::new(wave, Err(fault)));
                self.group.remove(member - faulted);
                faulted += 1;
            }
        }
    }

    fn update_waves(&mut self, next: StepId) {
        for wave in &mut self.group {
            wave.next = next;
            wave.flights.imitate(&self.lockstep.flights);
        }
    }

    fn stop(&mut self, next: StepId, stop: Stop) {
        self.update_waves(next);
        self.lockstep.stopped.extend(self.group.drain(..).map(|wave| Stopped::new(wave, Ok(stop))));
    }

    /// Takes some waves out of the group, to go on at `next` later.
    #[inline(never)]
    fn park(&mut self, waves: Mask, next: StepId) {
        let mut members = (0..).map(|member| has(waves, member));
        for wave in self.group.extract_if(.., |_| members.next() == Some(true)) {
            wave.next = next;
            wave.flights.imitate(&self.lockstep.flights);
            self.parked.push(wave);
        }
    }
}

impl Stopped {
    fn new(wave: &Wave, outcome: Outcome<Stop>) -> Stopped {
        Stopped { block_in_batch: wave.block_in_batch, wave: wave.index, outcome }
    }
}
