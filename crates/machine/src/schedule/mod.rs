//! Who runs when: blocks on the host's threads (`grid`), warps in a block (`block`), and lanes in a warp (`lanes`).

mod block;
mod calls;
mod grid;
mod lanes;

use std::time::Instant;

pub use calls::grow_stack;
pub use grid::run;
use warpsmith_base::Diagnostic;
use warpsmith_ptx::Kernel;

use crate::access::SHARED_START;
use crate::launch::MAX_SHARED_BYTES;
use crate::program::{Origin, Preset, Program};
use crate::warp::{LANES, Row};
use crate::{Error, ErrorKind, Launch, Memory, Module, Outside};

/// All that stays the same during one launch.
pub struct Job<'a> {
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    pub program: &'a Program,
    pub launch: &'a Launch,
    pub memory: &'a Memory,
    /// With a few bytes to spare, so that a word can be read at any offset.
    pub parameters: Vec<u8>,
    pub dynamic_shared_start: u64,
    pub shared_bytes: u64,
    pub started: Instant,
    pub outside: Option<&'a dyn Outside>,
}

impl<'a> Job<'a> {
    pub fn new(
        module: &'a Module,
        kernel: &'a Kernel,
        program: &'a Program,
        launch: &'a Launch,
        memory: &'a Memory,
    ) -> Result<Self, Error> {
        let mut parameters = vec![0; kernel.parameter_bytes() as usize + 4];
        for (parameter, argument) in kernel.parameters.iter().zip(&launch.arguments) {
            parameters[parameter.offset as usize..][..argument.len()].copy_from_slice(argument);
        }
        let dynamic_shared_start = program.shared_end.next_multiple_of(program.dynamic_shared_align);
        let end = if launch.shared == 0 { program.shared_end } else { dynamic_shared_start + u64::from(launch.shared) };
        let shared_bytes = end - SHARED_START;
        if shared_bytes > MAX_SHARED_BYTES {
            let message = format!("{shared_bytes} bytes of shared memory are over the limit of {MAX_SHARED_BYTES}");
            return Err(Error::new(ErrorKind::Request, message));
        }
        let (started, outside) = (Instant::now(), None);
        Ok(Job {
            module,
            kernel,
            program,
            launch,
            memory,
            parameters,
            dynamic_shared_start,
            shared_bytes,
            started,
            outside,
        })
    }

    fn is_overdue(&self) -> bool {
        self.launch.timeout.is_some_and(|timeout| self.started.elapsed() > timeout)
    }

    fn preset(&self, preset: Preset, block: [u32; 3], warp: usize) -> Row {
        Row::splat(match preset {
            Preset::Constant(word) => word,
            Preset::Parameter(at) => u32::from_le_bytes([0, 1, 2, 3].map(|byte| self.parameters[at as usize + byte])),
            Preset::Thread(axis) => return Row::from_fn(|lane| self.thread(warp, lane)[axis]),
            Preset::Block(axis) => block[axis],
            Preset::BlockSize(axis) => self.launch.block[axis],
            Preset::GridSize(axis) => self.launch.grid[axis],
            Preset::Lane => return Row::from_fn(|lane| lane as u32),
            Preset::Warp => warp as u32,
            Preset::LaneMask(parts) => {
                let choose = |part: u8, lanes: u32| if parts & part != 0 { lanes } else { 0 };
                return Row::from_fn(|lane| choose(1, (1 << lane) - 1) | choose(2, 1 << lane) | choose(4, !1 << lane));
            }
            Preset::DynamicSharedStart => self.dynamic_shared_start as u32,
            Preset::DynamicSharedSize => self.launch.shared,
            Preset::TotalSharedSize => self.shared_bytes as u32,
        })
    }

    fn thread(&self, warp: usize, lane: usize) -> [u32; 3] {
        coordinates((warp * LANES + lane) as u64, self.launch.block)
    }

    /// Such as "thread (8,0,0) of block (1,0,0)".
    fn name_thread(&self, block: u64, warp: usize, lane: usize) -> String {
        let ([x, y, z], [bx, by, bz]) = (self.thread(warp, lane), coordinates(block, self.launch.grid));
        format!("thread ({x},{y},{z}) of block ({bx},{by},{bz})")
    }

    /// Such as ", at saxpy.cu:3:20", or nothing where the PTX has no line table.
    fn name_source(&self, origin: Origin) -> String {
        let place = origin.loc.and_then(|loc| {
            let (_, path) = self.module.syntax.files.iter().find(|(number, _)| *number == loc.file)?;
            Some(format!(", at {path}:{}:{}", loc.line, loc.column))
        });
        place.unwrap_or_default()
    }

    fn error(&self, kind: ErrorKind, origin: Origin, what: &str) -> Error {
        let heading = match kind {
            ErrorKind::Bounds => "out of bounds",
            ErrorKind::Align => "misaligned access",
            ErrorKind::Deadlock => "deadlock",
            ErrorKind::Assertion => "assertion failed",
            ErrorKind::StackOverflow => "stack overflow",
            ErrorKind::Timeout => "timeout",
            _ => "trap",
        };
        let message = format!("{heading}: {what}{}", self.name_source(origin));
        Error { kind, diagnostic: Diagnostic::new(message).or_at(origin.span) }
    }
}

pub fn coordinates(index: u64, extent: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = extent.map(u64::from);
    [index % width, index / width % height, index / width / height].map(|coordinate| coordinate as u32)
}
