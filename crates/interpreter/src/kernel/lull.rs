//! Finding out that threads go round in a circle for ever.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::cluster::Cluster;

/// Taking the threads' state costs about as much as this many rounds, or this many branches.
const ROUNDS_BETWEEN: u64 = 256;
const BRANCHES_BETWEEN: u64 = 1 << 20;

/// A stretch of rounds in which nothing that threads share has changed.
#[derive(Default)]
pub struct Lull {
    pub rounds: u64,
    /// The round, and the count of branches, at which the threads' state was last taken.
    taken: Option<(u64, u64)>,
    takes: u64,
    /// It is renewed at doubling intervals, so that a cycle of any length comes back to it.
    remembered: Option<u64>,
}

impl Lull {
    /// Counts a round, and says whether the threads are back in a state that they were in before.
    pub fn repeats(&mut self, clusters: &[Cluster<'_>], branches: u64) -> bool {
        self.rounds += 1;
        let (round, then) = *self.taken.get_or_insert((self.rounds, branches));
        if self.rounds - round < ROUNDS_BETWEEN && branches - then < BRANCHES_BETWEEN {
            return false;
        }
        let mut hasher = FxHasher::default();
        clusters.hash(&mut hasher);
        let state = Some(hasher.finish());
        let before = self.remembered;
        (self.taken, self.takes) = (Some((self.rounds, branches)), self.takes + 1);
        if self.takes.is_power_of_two() {
            self.remembered = state;
        }
        state == before
    }
}
