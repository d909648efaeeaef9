//! Finds work-items that go round a barrier.
//!
//! A barrier counts waves, so the hardware opens it whatever lanes are active, and whatever waves have ended. To return
//! early is no fault. A work-item has gone round a barrier if it later comes to another, or stores at an instruction
//! that the others come to only after the barrier.

use rustc_hash::FxHashSet;
use warpsmith_device::{Act, ErrorKind, Fault, Outcome};

use crate::launch::LaunchState;
use crate::program::StepId;
use crate::row::{Mask, first_lane, has};
use crate::wave::Wave;

/// A thread at a barrier.
#[derive(Clone, Copy)]
struct Visit {
    step: StepId,
    thread: usize,
}

#[derive(Default)]
struct Attendance {
    /// The last barrier that it came to, and its lanes that did not.
    last: Option<Visit>,
    absent: Mask,
    stores: FxHashSet<StepId>,
    last_store: Option<Visit>,
}

pub struct Absences {
    waves: Vec<Attendance>,
    /// The last store of each wave that has ended without coming to a barrier, and that barrier.
    detours: Vec<(Visit, Visit)>,
}

impl Absences {
    pub fn new(waves: usize) -> Absences {
        Absences { waves: std::iter::repeat_with(Attendance::default).take(waves).collect(), detours: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.waves.fill_with(Attendance::default);
        self.detours.clear();
    }

    pub fn arrive(&mut self, launch: &LaunchState<'_>, block: u64, wave: &Wave, index: usize) -> Outcome {
        let exec = wave.exec();
        // Compilers leave out the branch round a short stretch that no lane runs.
        if exec == 0 {
            return Ok(());
        }
        let own = &mut self.waves[index];
        if let Some(barrier) = own.last.filter(|_| own.absent & exec != 0) {
            return gone_round(launch, block, barrier, visit(wave, index, own.absent & exec));
        }
        own.last = Some(visit(wave, index, exec));
        own.absent = launch.threads_of(index) & !exec;
        Ok(())
    }

    pub fn open(&mut self, arrived: Mask) {
        let Some(barrier) = self.waves[first_lane(arrived)].last else { return };
        for (_, own) in self.waves.iter_mut().enumerate().filter(|(index, _)| !has(arrived, *index)) {
            self.detours.extend(own.last_store.take().map(|store| (store, barrier)));
        }
    }

    pub fn store(&mut self, launch: &LaunchState<'_>, block: u64, wave: &Wave, index: usize) -> Outcome {
        let exec = wave.exec();
        let own = &mut self.waves[index];
        own.last_store = Some(visit(wave, index, exec));
        let is_new = own.stores.insert(wave.next);
        if let Some(barrier) = own.last.filter(|_| exec & own.absent != 0 && exec & !own.absent != 0) {
            return gone_round(launch, block, barrier, visit(wave, index, exec & own.absent));
        }
        match self.detours.iter().find(|(store, _)| is_new && store.step == wave.next) {
            Some(&(store, barrier)) => gone_round(launch, block, barrier, store),
            None => Ok(()),
        }
    }
}

fn visit(wave: &Wave, index: usize, lanes: Mask) -> Visit {
    Visit { step: wave.next, thread: index * wave.lanes() + first_lane(lanes) }
}

#[cold]
fn gone_round(launch: &LaunchState<'_>, block: u64, barrier: Visit, absentee: Visit) -> Outcome {
    let origin = |visit: Visit| launch.program.notes[visit.step].origin;
    let lanes = launch.dispatch.warp_size;
    let deed = format!("waits at a barrier that {} goes round", launch.dispatch.name_thread(block, absentee.thread));
    Fault::new(ErrorKind::Barrier, barrier.thread % lanes, deed)
        .by_warp(barrier.thread / lanes)
        .at(origin(barrier))
        .with(Act { block, thread: absentee.thread, origin: origin(absentee), deed: "has gone on to here".into() })
        .help("every work-item of the workgroup has to reach the same barrier, the same number of times")
        .raise()
}
