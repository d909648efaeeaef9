//! What graphs, executables and their launches share, and what lasts until the last of them is gone.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpsmith_base::Handles;

use crate::command::HostFunction;
use crate::error::{Error, Result, ensure};
use crate::ids::UserObjectId;

/// Device memory whose address is fixed when a node is made. Its bytes are there from then on: a launch changes only
/// whether they count as allocated.
#[derive(Debug)]
pub struct Reservation {
    pub address: u64,
    pub size: u64,
}

/// The word by which kernels steer a conditional node.
#[derive(Clone)]
pub(crate) struct Condition {
    pub word: Arc<Reservation>,
    /// What each launch starts it with.
    pub default: Option<u32>,
}

#[derive(Default)]
pub struct GraphMemory {
    pub(super) reservations: BTreeMap<u64, Arc<Reservation>>,
    /// Those that a stream is going to free, and that work before that may still use.
    being_freed: Vec<Arc<Reservation>>,
    /// The two high-water marks are the same until one of them is reset.
    pub most_reserved: u64,
    pub most_used: u64,
}

impl GraphMemory {
    pub(crate) fn hold_until_freed(&mut self, start: u64) {
        self.being_freed.extend(self.reservations.get(&start).cloned());
    }

    /// Gives the size of a reservation that is still wanted. Any other is forgotten.
    pub(super) fn note_freed(&mut self, start: u64) -> Option<u64> {
        if let Some(index) = self.being_freed.iter().position(|it| it.address == start) {
            self.being_freed.swap_remove(index);
        }
        if Arc::strong_count(self.reservations.get(&start)?) == 1 {
            self.reservations.remove(&start);
        }
        self.reservations.get(&start).map(|it| it.size)
    }
}

/// Calls the program's destructor when it is dropped.
pub(crate) struct Destructor(HostFunction);

impl Drop for Destructor {
    /// As CUDA promises, it runs on a thread of the driver's. It may wait for a lock that the last owner holds.
    fn drop(&mut self) {
        let destructor = self.0.clone();
        // With no thread to be had, the object leaks.
        let _ = std::thread::Builder::new().spawn(move || destructor.call(Ok(())));
    }
}

/// The references that one owner has to objects of the program's.
#[derive(Clone, Default)]
pub struct UserObjects(BTreeMap<UserObjectId, (Arc<Destructor>, u64)>);

/// Knows every object that anybody still owns.
#[derive(Default)]
pub(crate) struct KnownObjects(Handles<std::sync::Weak<Destructor>, UserObjectId>);

impl KnownObjects {
    pub fn create(&mut self, destructor: HostFunction) -> (UserObjectId, Arc<Destructor>) {
        // Sweeping at each power of two keeps the cost of a creation constant.
        if self.0.len().is_power_of_two() {
            self.0.retain(|_, object| object.strong_count() > 0);
        }
        let destructor = Arc::new(Destructor(destructor));
        (self.0.add(Arc::downgrade(&destructor)), destructor)
    }

    pub fn get(&self, id: UserObjectId) -> Result<Arc<Destructor>> {
        self.0.get(&id).and_then(std::sync::Weak::upgrade).ok_or(Error::InvalidValue)
    }
}

impl UserObjects {
    pub(crate) fn retain(&mut self, id: UserObjectId, destructor: Arc<Destructor>, count: u32) {
        self.0.entry(id).or_insert((destructor, 0)).1 += u64::from(count);
    }

    pub fn release(&mut self, id: UserObjectId, count: u32) -> Result {
        let (_, held) = self.0.get_mut(&id).ok_or(Error::InvalidValue)?;
        ensure((1..=*held).contains(&count.into()))?;
        *held -= u64::from(count);
        if *held == 0 {
            self.0.remove(&id);
        }
        Ok(())
    }

    pub(crate) fn destructors(&self) -> impl Iterator<Item = Arc<Destructor>> {
        self.0.values().map(|(destructor, _)| Arc::clone(destructor))
    }
}
