//! What the scheduler asks of a machine, and how a cluster is found to be stuck.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::Course;
use crate::dispatch::Dispatch;
use crate::error::{Error, ErrorKind};
use crate::fault::Act;

/// The most turns in which a cluster is watched for a state that it has been in before.
const MAX_PATIENCE: u32 = 64;

/// How many threads a report names, each of which does something else.
const MAX_NAMED: usize = 9;

/// How a cluster fared, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    /// It came back to the same state, without polling.
    Endless,
    /// It came back to the same state while polling, so it ends only if another cluster changes memory.
    Stuck,
    Waiting,
    Working,
    Ended,
}

#[derive(Default)]
pub struct Patience {
    /// How often it has been watched in vain for a state that repeats. Each time, it is watched for twice as long.
    doublings: u32,
    /// Whether it was stuck last time. It most likely still is, and very short turns are enough to show that.
    was_stuck: bool,
}

/// Blocks that start together, stay on one host thread, and may wait for one another. Its hash covers all of its state.
pub trait Cluster<'a>: Hash + Send + Sized {
    /// All that stays the same during the launch.
    type Launch: Sync + 'a;
    /// What a worker keeps for [`advance_in_step`](Self::advance_in_step).
    type Lockstep: Send;

    /// A cluster that has to be started, and can be started again when it has ended.
    fn new(launch: &'a Self::Launch) -> Self;

    fn new_lockstep(launch: &'a Self::Launch) -> Self::Lockstep;

    fn dispatch(&self) -> &'a Dispatch<'a>;

    fn start(&mut self, index: u64) -> Result<(), Error>;

    fn index(&self) -> u64;

    fn has_ended(&self) -> bool;

    fn patience(&mut self) -> &mut Patience;

    /// Runs for a millisecond or so, or as briefly as it can. What happens has to depend on its state and on memory alone.
    fn turn(&mut self, is_brief: bool) -> Result<Pace, Error>;

    /// Whether it has changed anything outside itself since this was last asked.
    fn take_effect(&mut self) -> bool;

    /// Hands over what each block has printed, with the block's index.
    fn take_printed(&mut self, keep: impl FnMut(u64, Vec<u8>));

    /// What its threads are doing.
    fn whereabouts(&self) -> impl Iterator<Item = Act>;

    /// Surrounds each run of turns.
    fn in_turn<T>(launch: &'a Self::Launch, turns: impl FnOnce() -> T) -> T;

    /// Gives a batch a head start together. False if its clusters have ended, or have to take turns.
    ///
    /// When all have ended, a machine that can start them again faster than `start` does may call `renew`. If that gives an
    /// index, they have to become the clusters from there on.
    fn advance_in_step(
        batch: &mut [Self],
        launch: &'a Self::Launch,
        lockstep: &mut Self::Lockstep,
        renew: impl FnMut() -> Option<u64>,
    ) -> bool;

    /// Says where its threads are, when they are not going to end.
    #[cold]
    fn stalled(&self, kind: ErrorKind, how_long: &str) -> Error {
        let mut acts: Vec<Act> = Vec::new();
        for act in self.whereabouts() {
            if !acts.iter().any(|other| other.origin.span == act.origin.span && other.deed == act.deed) {
                acts.push(act);
            }
        }
        acts.truncate(MAX_NAMED);
        acts.iter_mut().take(1).for_each(|first| first.deed = format!("{} {how_long}", first.deed));
        self.dispatch().error(kind, &acts, None)
    }
}

/// Runs for a few milliseconds, or for longer while it seems to be getting nowhere.
pub(super) fn advance<'a>(cluster: &mut impl Cluster<'a>, course: &Course<'_>) -> Result<Pace, Error> {
    let is_brief = std::mem::take(&mut cluster.patience().was_stuck);
    cluster.take_effect();
    let mut first_state = None;
    let mut pace = Pace::Working;
    for _ in 0..2 << cluster.patience().doublings {
        pace = cluster.turn(is_brief)?;
        if matches!(pace, Pace::Ended | Pace::Stuck) || cluster.take_effect() || course.must_stop() {
            return Ok(pace);
        }
        let state = Some(FxBuildHasher.hash_one(&*cluster));
        if first_state == state {
            cluster.patience().was_stuck = true;
            return Ok(if pace == Pace::Waiting { Pace::Stuck } else { Pace::Endless });
        }
        first_state = first_state.or(state);
    }
    let doublings = &mut cluster.patience().doublings;
    *doublings = (*doublings + 1).min(MAX_PATIENCE.ilog2() - 1);
    Ok(pace)
}
