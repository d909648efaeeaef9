//! Finds races between whole launches and copies, and between those and the host. Only their order counts, not their
//! timing.
//!
//! Work is added when it has ended, with its footprint and all that is ordered before it. It joins a chain of work that
//! is all in its past, so there are only as many chains as there are things in flight at once, whatever the streams
//! and graphs that they came from.

mod chain;
mod past;

use std::ops::Range;
use std::sync::Arc;

use chain::{Chain, Record};
pub use past::Past;
use warpsmith_device::{Footprint, Manner, Use};

/// `W` describes a piece of work to whoever words the reports.
pub struct History<W> {
    chains: Vec<Chain<W>>,
}

/// An earlier use of some bytes, which nothing orders before a later one.
pub struct Race<W> {
    pub bytes: Range<u64>,
    pub earlier: W,
    pub earlier_writes: bool,
    /// With that work itself.
    pub earlier_past: Past,
    pub earlier_place: String,
    pub later: Use,
}

impl<W> Default for History<W> {
    fn default() -> Self {
        History { chains: Vec::new() }
    }
}

impl<W: Clone> History<W> {
    /// Adds work that has ended, and gives its first race with each chain. `past` gains the work itself.
    pub fn add(&mut self, work: W, past: &mut Past, footprint: Footprint) -> Vec<Race<W>> {
        if footprint.uses.is_empty() {
            return Vec::new();
        }
        let races = self.judge(past, &footprint.uses);
        let free = (0..self.chains.len()).find(|index| self.is_covered(*index, past)).unwrap_or_else(|| {
            self.chains.push(Chain::default());
            self.chains.len() - 1
        });
        let chain = &mut self.chains[free];
        past.set(free, chain.length + 1);
        let record = Record { work, number: chain.length + 1, past: past.clone(), places: footprint.places };
        chain.push(Arc::new(record), footprint.uses);
        races
    }

    /// Gives the first race of some uses with each chain. If they meet that chain at a flag there is none, and `past`
    /// gains the work that they met.
    pub fn judge(&mut self, past: &mut Past, uses: &[Use]) -> Vec<Race<W>> {
        let mut races = Vec::new();
        for (index, chain) in self.chains.iter_mut().enumerate() {
            let known = past.get(index);
            if known >= chain.length {
                continue;
            }
            let mut first = None;
            let mut meets_at_flag = false;
            for later in uses {
                chain.for_each_use(later.bytes.clone(), known, |earlier, record| {
                    let manners = [earlier.manner, later.manner];
                    if !(earlier.writes || later.writes) {
                        return;
                    }
                    if manners.contains(&Manner::Signal) {
                        meets_at_flag = true;
                        past.join(&record.past);
                    } else if manners.contains(&Manner::Plain) && first.is_none() {
                        first = Some((record.number, race(record, earlier, later)));
                    }
                });
            }
            races.extend(first.filter(|_| !meets_at_flag).map(|(number, race)| (index, number, race)));
        }
        races.into_iter().filter(|(index, number, _)| past.get(*index) < *number).map(|(.., race)| race).collect()
    }

    /// Shows the uses of some addresses by work that is not in `past`.
    pub fn for_each_unordered(&mut self, past: &Past, addresses: Range<u64>, mut visit: impl FnMut(Use)) {
        for (index, chain) in self.chains.iter_mut().enumerate().filter(|(index, it)| past.get(*index) < it.length) {
            chain.for_each_use(addresses.clone(), past.get(index), |found, _| visit(found));
        }
    }

    /// Drops the chains that are in the past of all work to come.
    pub fn forget(&mut self, past: &Past) {
        let chains = self.chains.iter_mut().enumerate();
        chains.filter(|(index, chain)| past.get(*index) >= chain.length).for_each(|(_, chain)| chain.clear());
    }

    /// These addresses have a new owner.
    pub fn forget_addresses(&mut self, addresses: Range<u64>) {
        self.chains.iter_mut().for_each(|chain| chain.remove(addresses.clone()));
    }

    fn is_covered(&self, index: usize, past: &Past) -> bool {
        past.get(index) >= self.chains[index].length
    }
}

fn race<W: Clone>(record: &Record<W>, earlier: Use, later: &Use) -> Race<W> {
    Race {
        bytes: earlier.bytes,
        earlier: record.work.clone(),
        earlier_writes: earlier.writes,
        earlier_past: record.past.clone(),
        earlier_place: record.places.get(earlier.place as usize).cloned().unwrap_or_default(),
        later: later.clone(),
    }
}
