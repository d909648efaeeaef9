//! A context's limits. Those of the stack and the heap bound its kernels, and the rest are kept to be read back.

use std::ops::{Index, IndexMut};

use warpsmith_ptx::Gpu;

use crate::error::{Error, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Stack,
    PrintfBuffer,
    Heap,
    SyncDepth,
    PendingLaunches,
    L2FetchBytes,
    PersistingL2Bytes,
}

pub(crate) struct Limits([u64; Limit::ALL.len()]);

impl Limit {
    const ALL: [Limit; 7] = {
        use Limit::*;
        [Stack, PrintfBuffer, Heap, SyncDepth, PendingLaunches, L2FetchBytes, PersistingL2Bytes]
    };

    /// Both of CUDA's APIs number them alike. The last three are for graphics.
    pub fn numbered(number: u32) -> Result<Limit> {
        ensure(number < 10)?;
        Limit::ALL.get(number as usize).copied().ok_or(Error::UnsupportedLimit)
    }

    pub(crate) fn check_supported(self, gpu: &Gpu) -> Result {
        if self == Limit::SyncDepth && gpu.sm >= 90 { Err(Error::UnsupportedLimit) } else { Ok(()) }
    }

    fn default_value(self) -> u64 {
        match self {
            Limit::Stack => 1 << 10,
            Limit::PrintfBuffer => 1 << 20,
            Limit::Heap => 8 << 20,
            Limit::SyncDepth => 2,
            Limit::PendingLaunches => 2048,
            Limit::L2FetchBytes => 64,
            Limit::PersistingL2Bytes => 0,
        }
    }
}

impl Default for Limits {
    fn default() -> Limits {
        Limits(Limit::ALL.map(Limit::default_value))
    }
}

impl Index<Limit> for Limits {
    type Output = u64;

    fn index(&self, limit: Limit) -> &u64 {
        &self.0[limit as usize]
    }
}

impl IndexMut<Limit> for Limits {
    fn index_mut(&mut self, limit: Limit) -> &mut u64 {
        &mut self.0[limit as usize]
    }
}
