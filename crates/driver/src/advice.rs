//! What a program has advised about managed memory. That never moves here, so the advice is only kept to be read back.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeMap;

/// Advice is about whole pages.
const PAGE_BYTES: u64 = 4096;

/// The host, one of its NUMA nodes, or a device: `CUmemLocation`'s type and number.
pub type Location = (u32, i32);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    ReadMostly,
    PreferredLocation,
    AccessedBy(Location),
    LastPrefetch,
}

#[derive(Default)]
pub struct Advice(BTreeMap<Topic, RangeMap<u64, Location>>);

fn pages_of(bytes: Range<u64>) -> Range<u64> {
    bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES).max(bytes.start / PAGE_BYTES + 1)
}

impl Advice {
    /// With no location, the advice is withdrawn.
    pub fn set(&mut self, topic: Topic, bytes: Range<u64>, location: Option<Location>) {
        let pages = self.0.entry(topic).or_default();
        match location {
            Some(location) => pages.insert(pages_of(bytes), location),
            None => pages.remove(pages_of(bytes)),
        }
    }

    /// What holds for all of the bytes.
    pub fn get(&self, topic: Topic, bytes: Range<u64>) -> Option<Location> {
        let wanted = pages_of(bytes);
        let (pages, location) = self.0.get(&topic)?.get_key_value(&wanted.start)?;
        (wanted.end <= pages.end).then_some(*location)
    }

    pub(crate) fn forget(&mut self, bytes: Range<u64>) {
        self.0.values_mut().for_each(|pages| pages.remove(pages_of(bytes.clone())));
    }
}
