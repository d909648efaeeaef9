//! What a wave has begun, and not yet waited for.
//!
//! The machine does each access at once, and only remembers that the hardware might not have. No wait is ever short
//! by luck, since nothing arrives until a wait says that it must have.

use std::ops::Range;

use crate::row::{FIRST_REGISTER, RowId};

/// Some neighbouring registers, in halves: first those of the scalar ones, and then those of the rows.
#[derive(Clone, Default)]
pub struct Registers(pub Range<u16>);

impl Registers {
    pub const FIRST_ROW: u16 = 2 * 256;

    pub fn of_rows(first: RowId, count: u8) -> Registers {
        let start = Registers::FIRST_ROW + 2 * first as u16;
        Registers(start..start + 2 * u16::from(count))
    }

    /// A bit for each register. Many share one, so only summaries that have none in common say anything.
    pub fn summary(&self) -> u64 {
        // The first vector registers keep clear of the first scalar ones, and of `vcc`.
        let bit = |half: u16| match half {
            ..Registers::FIRST_ROW => 63 - half / 2 % 64,
            _ => (half / 2 + 22 - FIRST_REGISTER as u16) % 64,
        };
        self.0.clone().fold(0, |bits, half| bits | 1 << bit(half))
    }

    pub fn first_in_common(&self, other: &Registers) -> Option<u16> {
        Some(self.0.start.max(other.0.start)).filter(|first| *first < self.0.end.min(other.0.end))
    }
}

/// Work in one queue ends in the order in which it began, but for the last three, of which only the end of all is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Loads,
    /// On gfx9, stores are among the loads.
    Stores,
    Lds,
    Scalar,
    /// On gfx9, the two sides of a flat access.
    FlatMemory,
    FlatLds,
}

const QUEUES: usize = 6;

/// What an instruction leaves in flight.
#[derive(Clone, Default)]
pub struct Issue {
    pub queues: [Option<Queue>; 2],
    /// What it will write, and their summary.
    pub results: Registers,
    pub summary: u64,
}

/// For each queue, how much work has to have ended before some piece of it has.
#[derive(Clone, Copy, Default)]
pub struct Ticket([u64; QUEUES]);

/// No counter holds more, so older work has ended.
pub const MAX_IN_FLIGHT: usize = 64;

/// Work that has begun. Only a load has registers.
#[derive(Clone, Default)]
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

    /// The steps that decide what any later wait covers.
    fn since_oldest_load(&self) -> impl Iterator<Item = u32> {
        self.pending().skip_while(|flight| flight.summary == 0).map(|flight| flight.step)
    }

    #[inline(always)]
    fn push(&mut self, flight: Flight) {
        self.summary |= flight.summary;
        self.flights[self.begun as usize % MAX_IN_FLIGHT] = flight;
        self.begun += 1;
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
    pub fn begin(&mut self, step: usize, issue: &Issue) {
        let summary = issue.summary;
        for queue in issue.queues {
            let Some(queue) = queue else { break };
            self.backlogs[queue as usize].push(Flight { step: step as u32, registers: issue.results.clone(), summary });
        }
        self.summary |= summary;
    }

    /// Whether the same loads are in flight, and any waits would end the same ones.
    #[inline(always)]
    pub fn is_like(&self, other: &Flights) -> bool {
        let are_alike = |(own, other): (&Backlog, &Backlog)| {
            own.summary | other.summary == 0 || own.since_oldest_load().eq(other.since_oldest_load())
        };
        self.summary | other.summary == 0 || self.backlogs.iter().zip(&*other.backlogs).all(are_alike)
    }

    /// Becomes like `other`. Earlier tickets lose their meaning.
    #[inline(always)]
    pub fn imitate(&mut self, other: &Flights) {
        if self.summary | other.summary == 0 {
            return;
        }
        for (own, other) in self.backlogs.iter_mut().zip(&*other.backlogs) {
            own.end_all();
            if other.summary != 0 {
                other.pending().for_each(|flight| own.push(flight.clone()));
            }
        }
        self.summary = other.summary;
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
    pub fn load_into(&self, registers: &Registers) -> Option<(usize, u16)> {
        let mut flights = self.backlogs.iter().flat_map(|backlog| backlog.pending().rev());
        flights.find_map(|flight| Some((flight.step as usize, flight.registers.first_in_common(registers)?)))
    }
}

impl Ticket {
    /// One that has ended when both have.
    pub fn and(self, other: Ticket) -> Ticket {
        Ticket(std::array::from_fn(|queue| self.0[queue].max(other.0[queue])))
    }
}
