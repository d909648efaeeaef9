//! What a wave has begun, and not yet waited for.
//!
//! The machine does each access at once, and only remembers that the hardware might not have. No wait is ever short
//! by luck, since nothing arrives until a wait says that it must have.

use crate::program::{Issue, QUEUES, Queue, Registers, StepId};

/// For each queue, how much work has to have ended before some piece of it has.
#[derive(Clone, Copy, Default)]
pub struct Ticket([u64; QUEUES]);

/// No counter holds more, so older work has ended.
pub const MAX_IN_FLIGHT: usize = 64;

/// Work that has begun. Only a load has registers.
#[derive(Default)]
struct Flight {
    step: u32,
    registers: Registers,
    summary: u64,
}

/// The work of one queue.
struct Backlog {
    begun: u64,
    ended: u64,
    /// Of the registers that are still to be loaded.
    summary: u64,
    /// By their numbers, counting round.
    flights: [Flight; MAX_IN_FLIGHT],
}

#[derive(Default)]
pub struct Flights {
    backlogs: Box<[Backlog; QUEUES]>,
    /// Of all the queues.
    pub summary: u64,
}

impl Default for Backlog {
    fn default() -> Backlog {
        Backlog { begun: 0, ended: 0, summary: 0, flights: std::array::from_fn(|_| Flight::default()) }
    }
}

impl Backlog {
    #[inline(always)]
    fn pending(&self) -> impl DoubleEndedIterator<Item = &Flight> {
        let first = self.ended.max(self.begun.saturating_sub(MAX_IN_FLIGHT as u64));
        (first..self.begun).map(|number| &self.flights[number as usize % MAX_IN_FLIGHT])
    }

    #[inline(always)]
    fn end_all(&mut self) {
        self.ended = self.begun;
        self.summary = 0;
    }
}

impl Flights {
    #[inline]
    pub fn clear(&mut self) {
        self.backlogs.iter_mut().for_each(Backlog::end_all);
        self.summary = 0;
    }

    #[inline(always)]
    pub fn begin(&mut self, step: StepId, issue: &Issue) {
        let summary = issue.summary;
        for queue in issue.queues {
            let Some(queue) = queue else { break };
            let backlog = &mut self.backlogs[queue as usize];
            backlog.flights[backlog.begun as usize % MAX_IN_FLIGHT] =
                Flight { step: step as u32, registers: issue.results.clone(), summary };
            backlog.begun += 1;
            backlog.summary |= summary;
        }
        self.summary |= summary;
    }

    /// Of the work that has just begun.
    pub fn ticket(&self, issue: &Issue) -> Ticket {
        let mut ticket = Ticket::default();
        issue.queues.iter().flatten().for_each(|&queue| ticket.0[queue as usize] = self.backlogs[queue as usize].begun);
        ticket
    }

    #[inline(always)]
    pub fn wait(&mut self, counts: &[(Queue, u8)]) {
        for &(queue, left) in counts {
            let backlog = &mut self.backlogs[queue as usize];
            if left == 0 {
                backlog.end_all();
                continue;
            }
            backlog.ended = backlog.ended.max(backlog.begun.saturating_sub(left.into()));
            let mut summary = 0;
            for flight in backlog.pending() {
                summary |= flight.summary;
            }
            backlog.summary = summary;
        }
        self.summary = self.backlogs.iter().fold(0, |all, backlog| all | backlog.summary);
    }

    pub fn has_ended(&self, ticket: &Ticket) -> bool {
        self.backlogs.iter().zip(ticket.0).all(|(backlog, number)| number <= backlog.ended)
    }

    /// A load into any of these registers, and the first half of one that they have in common.
    pub fn load_into(&self, registers: &Registers) -> Option<(StepId, u16)> {
        let mut flights = self.backlogs.iter().flat_map(|backlog| backlog.pending().rev());
        flights.find_map(|flight| Some((flight.step as StepId, flight.registers.first_in_common(registers)?)))
    }
}

impl Ticket {
    /// One that has ended when both have.
    pub fn and(self, other: Ticket) -> Ticket {
        Ticket(std::array::from_fn(|queue| self.0[queue].max(other.0[queue])))
    }
}
