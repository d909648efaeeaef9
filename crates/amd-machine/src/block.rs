//! Runs one workgroup: gives its waves their turns, and opens its barrier.

use std::hash::{Hash, Hasher};

use warpsmith_device::schedule::{Cluster, Pace, Patience};
use warpsmith_device::{Act, Dispatch, Error, ErrorKind, Fault, Outcome, coordinates, fault};

use crate::execute::lockstep::{self, Lockstep, Round, Stopped};
use crate::execute::{self, Context, Stop};
use crate::launch::LaunchState;
use crate::program::StepId;
use crate::row::{Mask, first_lane, has, lanes_of};
use crate::wave::Wave;

/// A wave's turn ends when it has gone round loops of so many instructions, or fewer if it may be waiting for another.
const FUEL: isize = 1 << 14;
const POLLING_FUEL: isize = 1 << 9;
/// A workgroup's turn has so many rounds of its waves' turns.
const ROUNDS: usize = 16;

pub struct Block<'a> {
    context: Context<'a>,
    waves: Vec<Wave>,
    /// A bit for each wave that has not ended, that has signalled the barrier, and that waits for it.
    live: Mask,
    arrived: Mask,
    waiting: Mask,
    /// Those that have signalled, and have not yet waited, though the barrier may have opened.
    signalled: Mask,
    /// The faults that waves have met in lockstep, which wait for their turns.
    held: Vec<(usize, Box<Fault>)>,
    patience: Patience,
}

impl Hash for Block<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.waves, &self.context.lds, [self.live, self.arrived, self.waiting, self.signalled]).hash(state);
    }
}

impl Block<'_> {
    #[inline]
    fn run_wave(&mut self, index: usize, mut fuel: isize) -> Outcome {
        self.context.wave = index;
        if let Some(at) = self.held.iter().position(|(wave, _)| *wave == index) {
            return Err(self.held.remove(at).1);
        }
        loop {
            let stop = execute::run(&mut self.waves[index], &mut self.context, &mut fuel)?;
            if !self.settle(index, stop)? {
                return Ok(());
            }
        }
    }

    /// Takes note of why a wave has stopped. True if it may go on at once.
    #[inline(always)]
    fn settle(&mut self, index: usize, stop: Stop) -> Outcome<bool> {
        let bit = 1 << index;
        let (signals, waits, tells_first) = match stop {
            Stop::Turn => return Ok(false),
            Stop::End => {
                self.live &= !bit;
                self.context.arriving.retain(|load| load.wave != index);
                return Ok(false);
            }
            Stop::Barrier { signals, waits, tells_first } => (signals, waits, tells_first),
        };
        let wave = &mut self.waves[index];
        if signals == has(self.signalled, index) {
            wave.next -= 1;
            let deed = if signals {
                "signals the barrier again before it has waited for it"
            } else {
                "waits for a barrier that it has not signalled"
            };
            return fault(ErrorKind::Barrier, first_lane(wave.exec()), deed);
        }
        if tells_first {
            wave.set_scc(self.arrived == 0);
        }
        self.arrived |= if signals { bit } else { 0 };
        self.signalled = if waits { self.signalled & !bit } else { self.signalled | bit };
        if waits && has(self.arrived, index) {
            self.waiting |= bit;
        }
        Ok(!has(self.waiting, index))
    }

    /// A wave that has ended is not waited for.
    fn open_barrier(&mut self) -> Outcome {
        if self.arrived != 0 && self.live & !self.arrived == 0 {
            self.context.watcher.open_barrier(&self.waves, self.arrived, self.live)?;
            self.arrived = 0;
            self.waiting = 0;
        }
        Ok(())
    }

    fn step_of(&self, wave: usize) -> StepId {
        self.waves[wave].next - usize::from(has(self.waiting, wave))
    }

    #[cold]
    fn report(&self, fault: Fault) -> Error {
        let Context { launch, block, wave, .. } = self.context;
        launch.dispatch.report(block, wave, launch.program.notes[self.step_of(wave)].origin, fault)
    }

    fn run_rounds(&mut self, is_brief: bool) -> Outcome {
        let fuel = match is_brief {
            true => 1,
            false if self.context.launch.program.polls => POLLING_FUEL,
            false => FUEL,
        };
        for _ in 0..if is_brief { 1 } else { ROUNDS } {
            lanes_of(self.live & !self.waiting).try_for_each(|wave| self.run_wave(wave, fuel))?;
            if self.live == 0 {
                break;
            }
            self.open_barrier()?;
        }
        Ok(())
    }
}

impl<'a> Cluster<'a> for Block<'a> {
    type Launch = LaunchState<'a>;
    type Lockstep = Lockstep;

    fn new(launch: &'a LaunchState<'a>) -> Self {
        let dispatch = &launch.dispatch;
        let waves = (0..dispatch.warps_per_block())
            .map(|index| Wave::new(index, launch.program.rows, dispatch.warp_size))
            .collect();
        Block {
            context: Context::new(launch),
            waves,
            live: 0,
            arrived: 0,
            waiting: 0,
            signalled: 0,
            held: Vec::new(),
            patience: Patience::default(),
        }
    }

    fn new_lockstep(_: &LaunchState<'_>) -> Lockstep {
        Lockstep::default()
    }

    fn dispatch(&self) -> &'a Dispatch<'a> {
        &self.context.launch.dispatch
    }

    fn start(&mut self, index: u64) -> Result<(), Error> {
        let launch = self.context.launch;
        let place = coordinates(index, launch.dispatch.launch.grid);
        self.waves.iter_mut().enumerate().for_each(|(number, wave)| launch.start_wave(wave, place, number));
        self.live = (1 << self.waves.len()) - 1;
        [self.arrived, self.waiting, self.signalled] = [0; 3];
        self.context.block = index;
        self.context.lds.fill(0);
        self.context.watcher.start_block(index);
        Ok(())
    }

    fn index(&self) -> u64 {
        self.context.block
    }

    fn has_ended(&self) -> bool {
        self.live == 0
    }

    fn patience(&mut self) -> &mut Patience {
        &mut self.patience
    }

    fn turn(&mut self, is_brief: bool) -> Result<Pace, Error> {
        let outcome =
            self.context.watcher.resume().and_then(|()| self.run_rounds(is_brief).map_err(|fault| self.report(*fault)));
        self.context.watcher.suspend();
        outcome?;
        let is_polling = self.context.launch.program.polls && !self.context.had_effect;
        Ok(match () {
            () if self.live == 0 => Pace::Ended,
            () if is_polling => Pace::Waiting,
            () => Pace::Working,
        })
    }

    fn take_effect(&mut self) -> bool {
        std::mem::take(&mut self.context.had_effect)
    }

    fn take_printed(&mut self, mut keep: impl FnMut(u64, Vec<u8>)) {
        if !self.context.printed.is_empty() {
            keep(self.context.block, std::mem::take(&mut self.context.printed));
        }
    }

    fn whereabouts(&self) -> impl Iterator<Item = Act> {
        let launch = self.context.launch;
        lanes_of(self.live).map(move |wave| Act {
            block: self.context.block,
            thread: wave * launch.dispatch.warp_size + first_lane(self.waves[wave].exec()),
            origin: launch.program.notes[self.step_of(wave)].origin,
            deed: if has(self.waiting, wave) { "waits at a barrier" } else { "loops" }.into(),
        })
    }

    fn in_turn<T>(launch: &LaunchState<'_>, turns: impl FnOnce() -> T) -> T {
        launch.record.take_turn(&launch.dispatch, turns)
    }

    fn advance_in_step(
        batch: &mut [Self],
        launch: &'a LaunchState<'a>,
        lockstep: &mut Lockstep,
        _: impl FnMut() -> Option<u64>,
    ) -> bool {
        // A load to LDS is known by its ticket, which only the wave's own turns keep true.
        if batch.iter().any(|block| !block.context.arriving.is_empty()) {
            return false;
        }
        let mut spent = 0;
        while spent < lockstep::FUEL {
            let mut round = Round::new(launch.program, lockstep);
            for block in batch.iter_mut() {
                let running = block.live & !block.waiting;
                round.add_block(&mut block.context, block.waves.iter_mut().filter(|wave| has(running, wave.index)));
            }
            let progress = round.run();
            drop(round);
            let mut may_go_on = progress.spent > 0 && !progress.needs_turns;
            for Stopped { block_in_batch, wave, outcome } in lockstep.stopped.drain(..) {
                let block = &mut batch[block_in_batch];
                if let Err(fault) = outcome.and_then(|stop| block.settle(wave, stop)) {
                    block.held.push((wave, fault));
                    may_go_on = false;
                }
            }
            // Only the sanitizer finds faults at a barrier, and it never watches waves in lockstep.
            may_go_on &= batch.iter_mut().all(|block| block.open_barrier().is_ok());
            if !may_go_on || batch.iter().all(Block::has_ended) {
                return false;
            }
            spent += progress.spent;
        }
        true
    }
}
