//! Memory pools. A pool keeps no memory back: it only counts what is in use.

use warpsmith_base::Handles;

use crate::error::{Error, Result, ensure};
use crate::ids::PoolId;

#[derive(Default)]
pub struct Pool {
    /// For each of CUDA's three kinds of reuse, whether it has been switched off.
    pub forbids_reuse: [bool; 3],
    pub release_threshold: u64,
    /// The two high-water marks are the same until one of them is reset.
    pub most_reserved: u64,
    pub most_used: u64,
    max_size: Option<u64>,
    used: u64,
}

pub struct Pools {
    all: Handles<Pool, PoolId>,
    default: PoolId,
    current: PoolId,
}

impl Pool {
    pub fn used(&self) -> u64 {
        self.used
    }

    pub(crate) fn has_room_for(&self, size: u64) -> bool {
        self.max_size.is_none_or(|most| self.used.saturating_add(size) <= most)
    }

    pub(crate) fn lend(&mut self, size: u64) {
        self.used += size;
        self.most_reserved = self.most_reserved.max(self.used);
        self.most_used = self.most_used.max(self.used);
    }
}

impl Pools {
    pub(crate) fn new() -> Pools {
        let mut all = Handles::new();
        let default = all.add(Pool::default());
        Pools { all, default, current: default }
    }

    pub fn create(&mut self, max_size: Option<u64>) -> PoolId {
        self.all.add(Pool { max_size, ..Pool::default() })
    }

    /// What was allocated from it lasts until it is freed.
    pub fn destroy(&mut self, id: PoolId) -> Result {
        ensure(id != self.default && self.all.remove(&id).is_some())?;
        if self.current == id {
            self.current = self.default;
        }
        Ok(())
    }

    pub fn get(&mut self, id: PoolId) -> Result<&mut Pool> {
        self.all.get_mut(&id).ok_or(Error::InvalidValue)
    }

    pub fn default_pool(&self) -> PoolId {
        self.default
    }

    /// The one that serves a request which names none.
    pub fn current(&self) -> PoolId {
        self.current
    }

    pub fn set_current(&mut self, id: PoolId) -> Result {
        self.get(id)?;
        self.current = id;
        Ok(())
    }

    /// The pool may have been destroyed since it lent these bytes.
    pub(crate) fn take_back(&mut self, id: PoolId, size: u64) {
        if let Some(pool) = self.all.get_mut(&id) {
            pool.used -= size;
        }
    }
}
