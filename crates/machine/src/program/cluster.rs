//! The operations that signal an mbarrier of some block in the cluster when their bytes have arrived.

use warpsmith_ptx::Type;

use crate::arithmetic::combine::Combine;
use crate::operand::{Address, Slot, Visitor};

/// The mbarrier that is told of a copy's bytes, and the blocks that get those.
#[derive(Clone, Copy)]
pub struct Signal {
    pub mbarrier: Address,
    /// A bit for the rank of each block. With none, the bytes go where their address says.
    pub multicast: Option<Slot>,
    /// Whether the mbarrier may be in the other block of the receiver's pair.
    pub is_for_pair: bool,
}

impl Signal {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads([&mut self.mbarrier.base].into_iter().chain(&mut self.multicast));
    }
}

/// `st.async` or `red.async`.
pub struct AsyncStore {
    pub address: Address,
    pub ty: Type,
    pub values: Vec<Slot>,
    pub reduction: Option<Combine>,
    pub mbarrier: Address,
}

impl AsyncStore {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads([&mut self.address.base, &mut self.mbarrier.base].into_iter().chain(&mut self.values));
    }
}

/// Keeps a cluster from starting, so that this one can do its work. The answer is the place of that cluster's first
/// block, and then a word that says whether there was one.
pub struct CancelCluster {
    pub answer: Address,
    pub signal: Signal,
}

impl CancelCluster {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads([&mut self.answer.base]);
        self.signal.visit(visitor);
    }
}
