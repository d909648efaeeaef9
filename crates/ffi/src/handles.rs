//! What C holds in place of a pointer.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A number that is given out once, so one that is stale, made up or of another kind is found in no table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Handle = Handle(0);

    /// It looks like an aligned address, since the smallest numbers have meanings of their own.
    pub fn fresh() -> Handle {
        static NEXT: AtomicUsize = AtomicUsize::new(1 << 20);
        Handle(NEXT.fetch_add(16, Ordering::Relaxed))
    }
}

pub struct Handles<T>(BTreeMap<Handle, T>);

impl<T> Handles<T> {
    pub const fn new() -> Self {
        Handles(BTreeMap::new())
    }

    pub fn add(&mut self, value: T) -> Handle {
        let handle = Handle::fresh();
        self.0.insert(handle, value);
        handle
    }
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> std::ops::Deref for Handles<T> {
    type Target = BTreeMap<Handle, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> std::ops::DerefMut for Handles<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
