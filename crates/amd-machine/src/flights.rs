//! What a wave has begun, and not yet waited for.
//!
//! The machine does each access at once, and only remembers that the hardware might not have. No wait is ever short
//! by luck, since nothing arrives until a wait says that it must have.

use crate::program::{Issue, QUEUES, Queue, Registers, StepId};

/// For each queue, how much work has to have ended before some piece of it has.
#[derive(Clone, Copy, Default)]
pub struct Ticket([u64; QUEUES]);

/// A load whose registers may not be used yet.
struct Flight {
    step: StepId,
    registers: Registers,
    summary: u64,
    ticket: Ticket,
}

#[derive(Default)]
pub struct Flights {
    begun: [u64; QUEUES],
    ended: [u64; QUEUES],
    loads: Vec<Flight>,
    /// Of the registers of all the loads.
    pub summary: u64,
}

impl Flights {
    #[inline]
    pub fn clear(&mut self) {
        self.ended = self.begun;
        self.loads.clear();
        self.summary = 0;
    }

    #[inline(always)]
    pub fn begin(&mut self, step: StepId, issue: &Issue) -> Ticket {
        let mut ticket = Ticket::default();
        for &queue in &issue.queues {
            self.begun[queue as usize] += 1;
            ticket.0[queue as usize] = self.begun[queue as usize];
        }
        if let Some((registers, summary)) = &issue.results {
            // The same load once more outlasts its earlier self, so a loop without waits adds nothing.
            if self.summary & summary != 0 {
                self.loads.retain(|flight| flight.step != step);
            }
            self.loads.push(Flight { step, registers: registers.clone(), summary: *summary, ticket });
            self.summary |= summary;
        }
        ticket
    }

    #[inline(always)]
    pub fn wait(&mut self, counts: &[(Queue, u8)]) {
        for &(queue, left) in counts {
            let queue = queue as usize;
            self.ended[queue] = self.ended[queue].max(self.begun[queue].saturating_sub(left.into()));
        }
        let ended = self.ended;
        let mut summary = 0;
        self.loads.retain(|flight| {
            let is_flying = !has_ended(&ended, &flight.ticket);
            summary |= if is_flying { flight.summary } else { 0 };
            is_flying
        });
        self.summary = summary;
    }

    pub fn has_ended(&self, ticket: &Ticket) -> bool {
        has_ended(&self.ended, ticket)
    }

    /// The latest load into any of these registers, and the first half of one that they have in common.
    pub fn load_into(&self, registers: &Registers) -> Option<(StepId, u16)> {
        self.loads.iter().rev().find_map(|flight| Some((flight.step, flight.registers.first_in_common(registers)?)))
    }
}

#[inline(always)]
fn has_ended(ended: &[u64; QUEUES], ticket: &Ticket) -> bool {
    (0..QUEUES).fold(true, |all, queue| all & (ticket.0[queue] <= ended[queue]))
}

impl Ticket {
    /// One that has ended when both have.
    pub fn and(self, other: Ticket) -> Ticket {
        Ticket(std::array::from_fn(|queue| self.0[queue].max(other.0[queue])))
    }
}
