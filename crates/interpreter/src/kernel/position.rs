//! Where a thread is in its grid.

use std::fmt;

use warpsmith_base::Diagnostic;
use warpsmith_device::{Tiling, coordinates, thread_name};

use super::{Grid, MAX_THREADS};

#[derive(Clone, Copy)]
pub struct Position {
    /// Of the grid, and of a block.
    pub extents: [[u32; 3]; 2],
    pub cluster: Option<[u32; 3]>,
    pub dynamic_shared: u64,
    pub block: u64,
    pub thread: usize,
}

impl Position {
    pub fn new(grid: &Grid, block: u64, thread: usize) -> Position {
        let Grid { blocks, threads, cluster, dynamic_shared, .. } = *grid;
        Position { extents: [blocks, threads], cluster, dynamic_shared, block, thread }
    }

    pub fn tiling(self) -> Tiling {
        Tiling { blocks: self.extents[0], cluster: self.cluster.unwrap_or([1; 3]) }
    }

    /// Of its block in its cluster.
    pub fn rank(self) -> usize {
        self.tiling().cluster_of(self.block).1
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
