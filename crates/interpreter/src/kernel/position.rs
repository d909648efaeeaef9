//! Where a thread is in its grid.

use std::fmt;

use warpsmith_base::Diagnostic;
use warpsmith_device::{coordinates, thread_name};

use super::{Grid, MAX_THREADS};

#[derive(Clone, Copy)]
pub struct Position {
    /// Of the grid, and of a block.
    pub extents: [[u32; 3]; 2],
    pub dynamic_shared: u64,
    pub block: u64,
    pub thread: usize,
}

impl Position {
    pub fn new(grid: &Grid, block: u64, thread: usize) -> Position {
        Position { extents: [grid.blocks, grid.threads], dynamic_shared: grid.dynamic_shared, block, thread }
    }

    /// That of a later thread of the same block.
    pub fn ahead(self, threads: usize) -> Position {
        Position { thread: self.thread + threads, ..self }
    }

    /// One that no other thread of the grid has.
    pub fn number(self) -> u64 {
        self.block.wrapping_mul(MAX_THREADS) + self.thread as u64
    }

    pub fn numbered(grid: &Grid, number: u64) -> Position {
        Position::new(grid, number / MAX_THREADS, (number % MAX_THREADS) as usize)
    }

    pub fn blame(self, diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.with_note(format!("this is {self}"))
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [blocks, threads] = self.extents;
        thread_name(coordinates(self.thread as u64, threads), coordinates(self.block, blocks)).fmt(f)
    }
}
