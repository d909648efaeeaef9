//! What is ordered before something.

/// For each chain of work, how much of it. It is a vector clock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Past(Vec<u64>);

impl Past {
    pub fn join(&mut self, other: &Past) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = (*own).max(*other));
    }

    pub fn includes(&self, other: &Past) -> bool {
        other.0.iter().enumerate().all(|(chain, length)| self.get(chain) >= *length)
    }

    pub(super) fn get(&self, chain: usize) -> u64 {
        self.0.get(chain).copied().unwrap_or(0)
    }

    pub(super) fn set(&mut self, chain: usize, length: u64) {
        self.0.resize(self.0.len().max(chain + 1), 0);
        self.0[chain] = length;
    }
}
