//! The state of one wave.

use std::hash::{Hash, Hasher};

use crate::flights::Flights;
use crate::mode::Mode;
use crate::row::{FIRST_REGISTER, HALF, Mask, Row, RowId};
use crate::scalars::{EXEC, FLAT_SCRATCH, HIDDEN_FLAT_SCRATCH, SCC, ScalarId, ScalarSource, Scalars};

/// How many of its last jumps a wave remembers, for the rules about wait states.
const REMEMBERED_JUMPS: usize = 32;

/// An index into a program's steps.
pub type StepId = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Row(RowId),
    Scalar(ScalarSource),
}

impl Place {
    /// Of the low and the high word of a pair.
    pub fn words(self) -> [Place; 2] {
        [0, 1].map(|word| match self {
            Place::Row(first) => Place::Row(first + usize::from(word)),
            Place::Scalar(source) => Place::Scalar(source.word(word)),
        })
    }
}

pub struct Wave {
    /// Its place in its workgroup, and the workgroup's among those that run in lockstep.
    pub index: usize,
    pub block_in_batch: usize,
    pub next: StepId,
    pub scalars: Scalars,
    pub rows: Vec<Row>,
    /// A row for each word, as far as any has been written.
    pub scratch: Vec<Row>,
    pub mode: Mode,
    pub flights: Flights,
    /// A bit for each lane that it has.
    pub all: Mask,
    /// From where to where. The latest is at `jump_count` less one, counting round.
    jumps: [(u32, u32); REMEMBERED_JUMPS],
    jump_count: usize,
}

impl Wave {
    /// What a register holds at first. Later it keeps what an earlier wave has left.
    pub const UNWRITTEN: u32 = 0xdead_beef;

    pub fn new(index: usize, rows: usize, lanes: usize) -> Wave {
        Wave {
            index,
            block_in_batch: 0,
            next: 0,
            scalars: Scalars::filled_with(Wave::UNWRITTEN),
            rows: vec![Row::splat(Wave::UNWRITTEN); rows],
            scratch: Vec::new(),
            mode: Mode(0),
            flights: Flights::default(),
            all: Mask::MAX >> (64 - lanes),
            jumps: [(0, 0); REMEMBERED_JUMPS],
            jump_count: 0,
        }
    }

    #[inline]
    pub fn restart(&mut self, entry: StepId, mode: Mode) {
        self.next = entry;
        self.mode = mode;
        self.flights.clear();
        self.jump_count = 0;
        self.scalars.set(FLAT_SCRATCH, 2, 0);
        self.scalars.set(HIDDEN_FLAT_SCRATCH, 2, 0);
        self.set_scc(false);
    }

    #[inline(always)]
    pub fn halves(&self) -> usize {
        1 + (self.all >> 63) as usize
    }

    #[inline(always)]
    pub fn lanes(&self) -> usize {
        HALF * self.halves()
    }

    #[inline(always)]
    pub fn exec(&self) -> Mask {
        self.scalars.pair(EXEC) & self.all
    }

    /// A mask of lanes, where the size of the wave is known.
    #[inline(always)]
    pub fn mask<const HALVES: usize>(&self, register: ScalarId) -> Mask {
        if HALVES == 1 { self.scalars[register].into() } else { self.scalars.pair(register) }
    }

    #[inline(always)]
    pub fn scc(&self) -> bool {
        self.scalars[SCC] != 0
    }

    #[inline(always)]
    pub fn set_scc(&mut self, holds: bool) {
        self.scalars[SCC] = holds.into();
    }

    /// What a lane has in one row, or in two.
    #[inline(always)]
    pub fn value(&self, row: RowId, is_wide: bool, lane: usize) -> u64 {
        u64::from(self.rows[row][lane]) | if is_wide { u64::from(self.rows[row + 1][lane]) << 32 } else { 0 }
    }

    #[inline(always)]
    pub fn set_value(&mut self, row: RowId, is_wide: bool, lane: usize, value: u64) {
        self.rows[row][lane] = value as u32;
        if is_wide {
            self.rows[row + 1][lane] = (value >> 32) as u32;
        }
    }

    /// One lane's word.
    pub fn word(&self, place: Place, lane: usize) -> u32 {
        match place {
            Place::Row(row) => self.rows[row][lane],
            Place::Scalar(source) => self.scalars.read_word(source),
        }
    }

    #[inline(always)]
    pub fn jump(&mut self, from: StepId, to: StepId) {
        self.jumps[self.jump_count % REMEMBERED_JUMPS] = (from as u32, to as u32);
        self.jump_count += 1;
        self.next = to;
    }

    /// The steps that it ran before `step`, from the latest back, as far as it remembers.
    pub fn history(&self, step: StepId, entry: StepId) -> impl Iterator<Item = StepId> {
        let remembered = (self.jump_count.saturating_sub(REMEMBERED_JUMPS)..self.jump_count).rev();
        let jumps = remembered.map(|index| self.jumps[index % REMEMBERED_JUMPS]);
        let start = (self.jump_count <= REMEMBERED_JUMPS).then_some((0, entry as u32));
        let mut end = step;
        jumps
            .chain(start)
            .flat_map(move |(from, to)| (to as usize..std::mem::replace(&mut end, from as usize + 1)).rev())
    }
}

/// Only what decides what the wave does next.
impl Hash for Wave {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.next, &self.scalars, &self.rows[FIRST_REGISTER..], &self.scratch, self.mode).hash(state);
    }
}
