//! Pieces of work that are ordered one after another, and the last of them to use each byte in each way.

use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;
use warpsmith_device::{Manner, Use};

use super::past::Past;

/// Most work is waited for before anything is compared with it, so its uses are not indexed until there are this many.
const MAX_UNINDEXED: usize = 1 << 20;
/// What a record costs besides its uses, counted in uses.
const RECORD_COST: usize = 16;
const MANNERS: [Manner; 3] = [Manner::Plain, Manner::Atomic, Manner::Signal];

pub struct Record<W> {
    pub work: W,
    /// Its place in its chain, from 1.
    pub number: u64,
    /// With itself.
    pub past: Past,
    pub places: Vec<String>,
}

pub struct Chain<W> {
    pub length: u64,
    unindexed: Vec<(Arc<Record<W>>, Vec<Use>)>,
    unindexed_cost: usize,
    /// The addresses that have changed hands, each with how many of the unindexed records came before.
    removals: Vec<(usize, Range<u64>)>,
    /// By manner, and then by whether it writes.
    users: [[RangeMap<u64, User<W>>; 2]; 3],
}

struct User<W> {
    record: Arc<Record<W>>,
    place: u32,
}

impl<W> Clone for User<W> {
    fn clone(&self) -> Self {
        User { record: Arc::clone(&self.record), place: self.place }
    }
}

impl<W> PartialEq for User<W> {
    fn eq(&self, other: &Self) -> bool {
        self.record.number == other.record.number && self.place == other.place
    }
}

impl<W> Eq for User<W> {}

impl<W> Default for Chain<W> {
    fn default() -> Self {
        let users = Default::default();
        Chain { length: 0, unindexed: Vec::new(), unindexed_cost: 0, removals: Vec::new(), users }
    }
}

impl<W> Chain<W> {
    pub fn push(&mut self, record: Arc<Record<W>>, uses: Vec<Use>) {
        self.length = record.number;
        self.unindexed_cost += RECORD_COST + uses.len();
        self.unindexed.push((record, uses));
        if self.unindexed_cost > MAX_UNINDEXED {
            self.index();
        }
    }

    pub fn clear(&mut self) {
        *self = Chain { length: self.length, ..Chain::default() };
    }

    pub fn remove(&mut self, addresses: Range<u64>) {
        self.removals.push((self.unindexed.len(), addresses));
        self.unindexed_cost += RECORD_COST;
        if self.unindexed.is_empty() || self.unindexed_cost > MAX_UNINDEXED {
            self.index();
        }
    }

    /// Shows the uses of some addresses by all but the first `known` pieces of work.
    pub fn for_each_use(&mut self, addresses: Range<u64>, known: u64, mut visit: impl FnMut(Use, &Record<W>)) {
        self.index();
        for (by_writes, manner) in self.users.iter().zip(MANNERS) {
            for (users, writes) in by_writes.iter().zip([false, true]).filter(|(users, _)| !users.is_empty()) {
                for (bytes, user) in users.overlapping(&addresses).filter(|(_, user)| user.record.number > known) {
                    let bytes = bytes.start.max(addresses.start)..bytes.end.min(addresses.end);
                    visit(Use { bytes, writes, manner, place: user.place }, &user.record);
                }
            }
        }
    }

    fn index(&mut self) {
        let mut records = self.unindexed.drain(..);
        let mut indexed = 0;
        let removals = self.removals.drain(..).map(|(count, addresses)| (count, Some(addresses)));
        for (count, removed) in removals.chain([(usize::MAX, None)]) {
            for (record, uses) in records.by_ref().take(count - indexed) {
                for Use { bytes, writes, manner, place } in uses {
                    let user = User { record: Arc::clone(&record), place };
                    self.users[manner as usize][usize::from(writes)].insert(bytes, user);
                }
            }
            indexed = count;
            if let Some(addresses) = removed {
                self.users.as_flattened_mut().iter_mut().for_each(|users| users.remove(addresses.clone()));
            }
        }
        self.unindexed_cost = 0;
    }
}
