//! Memory that was mapped after a launch began. A kernel that keeps running can be told its address, and may use it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::mappings::{Mapping, Region};

/// What a memory and all its views have in common.
#[derive(Default)]
struct Added {
    /// Spares the lock.
    is_any: AtomicBool,
    by_start: Mutex<BTreeMap<u64, Mapping>>,
}

#[derive(Default)]
pub(crate) struct LateMappings {
    added: Arc<Added>,
    /// Those that this view has used, which have to outlive it.
    used: Mutex<BTreeMap<u64, Mapping>>,
}

impl LateMappings {
    /// For a new view, which has all that was mapped so far.
    pub fn share(&self) -> LateMappings {
        if !self.has_views() && self.added.is_any.swap(false, Ordering::Relaxed) {
            self.added.by_start.lock().clear();
        }
        LateMappings { added: Arc::clone(&self.added), used: Mutex::default() }
    }

    fn has_views(&self) -> bool {
        Arc::strong_count(&self.added) > 1
    }

    pub fn add(&self, mapping: &Mapping) {
        if self.has_views() {
            self.added.by_start.lock().insert(mapping.region.base, mapping.clone());
            self.added.is_any.store(true, Ordering::Release);
        }
    }

    pub fn remove(&self, start: u64) {
        self.added.by_start.lock().remove(&start);
    }

    #[inline(never)]
    pub fn holding(&self, address: u64) -> Option<Region> {
        if !self.added.is_any.load(Ordering::Acquire) {
            return None;
        }
        let holding = |mappings: &BTreeMap<u64, Mapping>| {
            mappings.range(..=address).next_back().map(|(_, it)| it).filter(|it| it.region.holds(address)).cloned()
        };
        let mut used = self.used.lock();
        let mapping = holding(&used).or_else(|| holding(&self.added.by_start.lock()))?;
        Some(used.entry(mapping.region.base).or_insert(mapping).region).filter(|region| region.holds(address))
    }
}
