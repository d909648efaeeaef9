//! The barriers of a block. They count whole warps, and do not wait for threads that have ended.

use crate::{Call, Datum, Flaw, Word};

pub const BARRIERS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum BarrierKind {
    Arrive,
    Wait,
    All,
    Any,
    Count,
}

/// What one thread asks of a barrier.
#[derive(Clone, Copy, Hash)]
pub struct Arrival {
    pub kind: BarrierKind,
    pub id: usize,
    /// `None` for the whole block.
    pub warps: Option<u64>,
    pub vote: Word,
}

#[derive(Clone, Copy, Default, Hash)]
pub struct Barrier {
    arrived: u64,
    wanted: Option<u64>,
    ayes: u64,
    votes: u64,
    flaw: Option<Flaw>,
}

impl Barrier {
    /// Counts a warp, by what each of its threads asks.
    pub fn arrive(&mut self, warp: impl Iterator<Item = Arrival>) {
        self.arrived += 1;
        for Arrival { warps, vote, .. } in warp {
            (self.wanted, self.ayes, self.votes) = (warps, self.ayes + vote.bits, self.votes + 1);
            self.flaw = self.flaw.or((!vote.is_defined()).then_some(vote.flaw));
        }
    }

    /// Of the block's `warps`, `live` have a thread that has not ended.
    pub fn is_complete(&self, warps: u64, live: u64) -> bool {
        self.arrived > 0 && self.arrived >= self.wanted.filter(|&wanted| wanted != warps).unwrap_or(live)
    }

    pub fn result(&self, kind: BarrierKind, call: &Call<'_>) -> Datum {
        let bits = match kind {
            BarrierKind::All => (self.ayes == self.votes).into(),
            BarrierKind::Any => (self.ayes > 0).into(),
            BarrierKind::Arrive | BarrierKind::Wait | BarrierKind::Count => self.ayes,
        };
        Datum::scalar(call.result, bits).spoiled(self.flaw)
    }
}
