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

/// A table of what handles name. `K` may be a type that only one kind of handle has.
pub struct Handles<T, K = Handle>(BTreeMap<K, T>);

impl<T, K: From<Handle> + Ord + Copy> Handles<T, K> {
    pub const fn new() -> Self {
        Handles(BTreeMap::new())
    }

    pub fn add(&mut self, value: T) -> K {
        let handle = Handle::fresh().into();
        self.0.insert(handle, value);
        handle
    }
}

impl<T, K> Default for Handles<T, K> {
    fn default() -> Self {
        Handles(BTreeMap::new())
    }
}

impl<T, K> std::ops::Deref for Handles<T, K> {
    type Target = BTreeMap<K, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T, K> std::ops::DerefMut for Handles<T, K> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
