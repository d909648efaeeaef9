//! What the sanitizer keeps for a whole launch, and how blocks and host threads share that.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use rustc_hash::FxHashMap;
use warpsmith_device::{Dispatch, Error, ErrorKind, Observer, Watch, WrittenByBuffer};

use crate::clock::Clock;
use crate::code::Code;
use crate::order::{Flags, Timeline};
use crate::shadow::Shadow;
use crate::trial::{Share, Trial};
use crate::{convergence, footprint, races};

/// Of all the blocks that one host thread runs.
#[derive(Default)]
pub struct LaunchRecord {
    pub(crate) timeline: Timeline,
    /// By the start of each buffer.
    pub(crate) shadows: FxHashMap<u64, Shadow>,
    /// Lent by the memory, for as long as a block runs. In a trial it is empty.
    pub(crate) written: WrittenByBuffer,
    pub(crate) flags: Flags,
    /// All that any proxy fence has come after.
    pub(crate) proxied: Clock,
    pub(crate) peeks: races::Peeks,
    pub(crate) detours: convergence::Detours,
    /// The first use of an uninitialised value. The launch goes on, since the cause may be a write that comes too late,
    /// and then that race is the better report.
    pub(crate) uninitialised: Option<Error>,
    /// Only in a trial.
    pub(crate) share: Option<Box<Share>>,
}

/// Holds a host thread's record, which its blocks borrow in turn.
#[derive(Clone)]
pub struct RecordKeeper(Arc<Mutex<LaunchRecord>>);

impl RecordKeeper {
    /// Takes the record in exchange for an empty one, or gives it back.
    #[inline]
    pub fn swap(&self, record: &mut LaunchRecord) {
        std::mem::swap(record, &mut locked(&self.0));
    }
}

/// The records of a launch. There is one, unless it is a trial.
#[derive(Default)]
pub struct SharedLaunchRecord {
    keepers: Mutex<Vec<(ThreadId, RecordKeeper)>>,
    trial: Option<Arc<Trial>>,
}

impl SharedLaunchRecord {
    pub(crate) fn for_trial(trial: Arc<Trial>) -> SharedLaunchRecord {
        SharedLaunchRecord { keepers: Mutex::default(), trial: Some(trial) }
    }

    /// For the blocks that the calling thread runs.
    pub fn keeper(&self) -> RecordKeeper {
        let own = thread::current().id();
        let mut keepers = locked(&self.keepers);
        if let Some((_, known)) = keepers.iter().find(|(thread, _)| *thread == own) {
            return known.clone();
        }
        let share = self.trial.clone().map(|trial| Box::new(Share::new(trial)));
        let keeper = RecordKeeper(Arc::new(Mutex::new(LaunchRecord { share, ..LaunchRecord::default() })));
        keepers.push((own, keeper.clone()));
        keeper
    }

    /// Runs a stretch of the kernel. Sanitized launches and copies take turns at knowing which bytes are initialised.
    #[inline]
    pub fn take_turn<T>(&self, dispatch: &Dispatch<'_>, stretch: impl FnOnce() -> T) -> T {
        if let Some(trial) = &self.trial {
            return trial.take_turn(|| self.compare(trial), stretch);
        }
        let mut lent = (dispatch.launch.watch == Watch::Sanitize).then(|| (dispatch.memory.written(), self.keeper()));
        let mut swap = || {
            for (written, keeper) in lent.iter_mut() {
                std::mem::swap(&mut **written, &mut locked(&keeper.0).written);
            }
        };
        swap();
        let result = stretch();
        swap();
        result
    }

    fn compare(&self, trial: &Trial) {
        let keepers = locked(&self.keepers);
        let mut records: Vec<_> = keepers.iter().map(|(_, keeper)| locked(&keeper.0)).collect();
        trial.compare(records.iter_mut().map(|record| &mut **record).collect());
    }

    /// The fault that a launch reports, given how it ended. `observer` sees that first, and the launch's footprint.
    pub fn finish(
        &self,
        dispatch: &Dispatch<'_>,
        code: &Code<'_>,
        ending: Result<(), Error>,
        observer: &dyn Observer,
    ) -> Result<(), Error> {
        let take = |(_, keeper): (_, RecordKeeper)| std::mem::take(&mut *locked(&keeper.0));
        let mut records: Vec<_> = locked(&self.keepers).drain(..).map(take).collect();
        let held = records.iter_mut().find_map(|record| {
            record.peeks.first_race().filter(|_| ending.is_ok()).or_else(|| record.uninitialised.take())
        });
        if let Some(trial) = &self.trial {
            let is_stopped = |error: &Error| matches!(error.kind, ErrorKind::Timeout | ErrorKind::Cancelled);
            if held.is_some() || ending.as_ref().is_err_and(|error| !is_stopped(error)) {
                trial.lose();
            }
            trial.compare(records.iter_mut().collect());
            trial.collect(&mut records);
            if trial.is_lost() {
                return ending;
            }
        }
        if dispatch.launch.watch == Watch::Sanitize && observer.wants_footprint() {
            observer.note_footprint(footprint::of(&mut records, dispatch, code));
        }
        let is_race = ending.as_ref().is_err_and(|error| error.kind == ErrorKind::Race);
        held.filter(|_| !is_race).map_or(ending, Err).inspect_err(|error| observer.fault(error))
    }
}

#[inline]
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
