//! Where a thread is in its grid, and the special registers that tell it.

use std::fmt;

use warpsmith_base::Diagnostic;
use warpsmith_ptx::{coordinates, thread_name};

use super::{Grid, MAX_THREADS, WARP};

#[derive(Clone, Copy)]
pub struct Place {
    extents: [[u32; 3]; 2],
    dynamic_shared: u64,
    pub block: u64,
    pub thread: usize,
}

impl Place {
    pub fn new(grid: &Grid, block: u64, thread: usize) -> Place {
        Place { extents: [grid.blocks, grid.threads], dynamic_shared: grid.dynamic_shared, block, thread }
    }

    /// That of a later thread of the same block.
    pub fn ahead(self, threads: usize) -> Place {
        Place { thread: self.thread + threads, ..self }
    }

    /// One that no other thread of the grid has.
    pub fn number(self) -> u64 {
        self.block.wrapping_mul(MAX_THREADS) + self.thread as u64
    }

    pub fn numbered(grid: &Grid, number: u64) -> Place {
        Place::new(grid, number / MAX_THREADS, (number % MAX_THREADS) as usize)
    }

    pub fn blame(self, diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.with_note(format!("this is {self}"))
    }

    /// The value of a register such as `tid.x`. Each block is a cluster of its own.
    pub fn register(self, name: &str) -> Option<u64> {
        let (family, part) = name.split_once('.').unwrap_or((name, ""));
        let along =
            |triple: [u32; 3]| ["x", "y", "z"].iter().position(|&axis| axis == part).map(|at| triple[at].into());
        let ([blocks, threads], lane) = (self.extents, self.thread % WARP);
        let own = 1u64 << lane;
        match (family, part) {
            ("tid", _) => along(coordinates(self.thread as u64, threads)),
            ("ntid", _) => along(threads),
            ("ctaid" | "clusterid", _) => along(coordinates(self.block, blocks)),
            ("nctaid" | "nclusterid", _) => along(blocks),
            ("warpsize", _) => Some(WARP as u64),
            ("warpid", _) => Some((self.thread / WARP) as u64),
            ("laneid", _) => Some(lane as u64),
            ("lanemask", "eq") => Some(own),
            ("lanemask", "lt") => Some(own - 1),
            ("lanemask", "le") => Some(2 * own - 1),
            ("lanemask", "ge") => Some(!(own - 1)),
            ("lanemask", "gt") => Some(!(2 * own - 1)),
            ("dynamic_smem_size", _) => Some(self.dynamic_shared),
            _ => None,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [blocks, threads] = self.extents;
        thread_name(coordinates(self.thread as u64, threads), coordinates(self.block, blocks)).fmt(f)
    }
}
