//! The state of one wave.

use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};

use crate::flights::Flights;
use crate::mode::Mode;
use crate::program::StepId;
use crate::program::scalar::{EXEC, FLAT_SCRATCH, HIDDEN_FLAT_SCRATCH, SCC, ScalarId, ScalarSource};
use crate::program::vector::Place;
use crate::row::{FIRST_REGISTER, HALF, Mask, Row, RowId};

/// How many of its last jumps a wave remembers, for the rules about wait states.
const REMEMBERED_JUMPS: usize = 32;

/// They lie apart, since a processor stalls when it loads as one pair what it has just stored as two words.
#[derive(Clone, Copy, Hash)]
#[repr(align(8))]
struct ScalarRegister(u32);

pub struct Wave {
    pub next: StepId,
    /// One more than there are numbers, so that any has a pair.
    scalars: [ScalarRegister; 257],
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

    pub fn new(rows: usize, lanes: usize) -> Wave {
        Wave {
            next: 0,
            scalars: [ScalarRegister(Wave::UNWRITTEN); 257],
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
        self.set_scalar(FLAT_SCRATCH, 2, 0);
        self.set_scalar(HIDDEN_FLAT_SCRATCH, 2, 0);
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
        self.pair(EXEC) & self.all
    }

    /// A mask of lanes, where the size of the wave is known.
    #[inline(always)]
    pub fn mask<const HALVES: usize>(&self, register: ScalarId) -> Mask {
        if HALVES == 1 { self[register].into() } else { self.pair(register) }
    }

    #[inline(always)]
    pub fn scc(&self) -> bool {
        self[SCC] != 0
    }

    #[inline(always)]
    pub fn set_scc(&mut self, holds: bool) {
        self[SCC] = holds.into();
    }

    #[inline(always)]
    pub fn pair(&self, register: ScalarId) -> u64 {
        let first = usize::from(register);
        u64::from(self.scalars[first].0) | u64::from(self.scalars[first + 1].0) << 32
    }

    #[inline(always)]
    pub fn scalar(&self, source: ScalarSource) -> u64 {
        self.pair(source.register) & source.mask | source.constant
    }

    #[inline(always)]
    pub fn set_scalar(&mut self, register: ScalarId, words: u8, value: u64) {
        let first = usize::from(register);
        self.scalars[first].0 = value as u32;
        if words == 2 {
            self.scalars[first + 1].0 = (value >> 32) as u32;
        }
    }

    #[inline(always)]
    pub fn set_scalars(&mut self, first: ScalarId, words: impl IntoIterator<Item = u32>) {
        for (register, word) in self.scalars[first.into()..].iter_mut().zip(words) {
            register.0 = word;
        }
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
            Place::Scalar(source) => self.scalar(source) as u32,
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

impl Index<ScalarId> for Wave {
    type Output = u32;

    #[inline(always)]
    fn index(&self, register: ScalarId) -> &u32 {
        &self.scalars[usize::from(register)].0
    }
}

impl IndexMut<ScalarId> for Wave {
    #[inline(always)]
    fn index_mut(&mut self, register: ScalarId) -> &mut u32 {
        &mut self.scalars[usize::from(register)].0
    }
}

/// Only what decides what the wave does next.
impl Hash for Wave {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.next, &self.scalars, &self.rows[FIRST_REGISTER..], &self.scratch, self.mode).hash(state);
    }
}
