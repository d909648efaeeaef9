//! Who runs when: the host's threads (`grid`), blocks on one of them (`worker`), warps in a block (`block`), and lanes
//! in a warp (`lanes`). Where their order does not show, `lockstep` runs many warps together.

mod block;
mod calls;
mod grid;
mod lanes;
mod lockstep;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use warpsmith_device::{
    Dispatch, Error, ErrorKind, Kernel, Launch, Memory, PARAMETER_WINDOW, Region, SHARED_START, Storage, coordinates,
};
use warpsmith_ptx::Gpu;
use warpsmith_sanitizer::{Code, LaunchRecord};

use crate::program::{Preset, Program};
use crate::warp::{LANES, Row};
use crate::{Module, Outside};

pub use calls::{check_stack_limit, grow_stack};
pub use grid::run;
pub use lockstep::Member;

/// All that stays the same during one launch.
pub struct Job<'a> {
    pub dispatch: Dispatch<'a>,
    pub code: Code<'a>,
    pub program: &'a Program,
    pub launch: &'a Launch,
    /// With a few bytes to spare, so that a word can be read at any offset.
    parameters: Vec<u8>,
    /// The same bytes, aligned for the kernel's loads.
    parameter_storage: Storage,
    pub started: Instant,
    pub outside: Option<&'a dyn Outside>,
    pub grid_watch: Mutex<LaunchRecord>,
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
        let parameter_storage = Storage::holding(&parameters)
            .ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "no memory for the kernel's parameters"))?;
        let dynamic_shared_start =
            (program.shared_end + program.shared_gap).next_multiple_of(program.dynamic_shared_align);
        let end = if launch.shared == 0 { program.shared_end } else { dynamic_shared_start + u64::from(launch.shared) };
        let shared_bytes = end - SHARED_START;
        let without_gaps = used_shared_bytes(program, launch, shared_bytes);
        let limit = module.gpu.max_shared_bytes();
        if without_gaps > limit.into() {
            let Gpu { sm, name, .. } = module.gpu;
            let message =
                format!("{without_gaps} bytes of shared memory are over the limit of {limit} on sm_{sm} ({name})");
            return Err(Error::new(ErrorKind::Request, message));
        }
        let (started, outside) = (Instant::now(), None);
        let dispatch = Dispatch {
            kernel,
            launch,
            memory,
            warp_size: LANES,
            files: &module.syntax.files,
            shared_variables: &program.shared,
            dynamic_shared_start,
            shared_bytes,
        };
        let code = Code {
            sites: &program.sites,
            frames: &program.frames,
            kernel_frame: program.kernel_frame().into(),
            control_flow: program,
        };
        Ok(Job {
            code,
            dispatch,
            program,
            launch,
            parameters,
            parameter_storage,
            started,
            outside,
            grid_watch: Mutex::default(),
        })
    }

    #[inline]
    pub fn watch(&self) -> MutexGuard<'_, LaunchRecord> {
        self.grid_watch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn parameter_region(&self, address: u64) -> Option<Region> {
        let (host, size) = (self.parameter_storage.start(), self.dispatch.kernel.parameter_bytes());
        let region = Region { host, base: PARAMETER_WINDOW, size, writable: false };
        (address >> 32 == PARAMETER_WINDOW >> 32).then_some(region)
    }

    fn is_overdue(&self) -> bool {
        self.launch.timeout.is_some_and(|timeout| self.started.elapsed() > timeout)
    }

    fn must_stop(&self) -> bool {
        self.launch.is_cancelled() || self.is_overdue()
    }

    fn preset(&self, preset: Preset, block: [u32; 3], warp: usize) -> Row {
        Row::splat(match preset {
            Preset::Constant(word) => word,
            Preset::Parameter(at) => u32::from_le_bytes([0, 1, 2, 3].map(|byte| self.parameters[at as usize + byte])),
            Preset::Thread(axis) => return self.thread_ids(warp, axis),
            Preset::Block(axis) => block[axis],
            Preset::BlockSize(axis) => self.launch.block[axis],
            Preset::GridSize(axis) => self.launch.grid[axis],
            Preset::Lane => return Row::from_fn(|lane| lane as u32),
            Preset::Warp => warp as u32,
            Preset::LaneMask(parts) => {
                let choose = |part: u8, lanes: u32| if parts & part != 0 { lanes } else { 0 };
                return Row::from_fn(|lane| choose(1, (1 << lane) - 1) | choose(2, 1 << lane) | choose(4, !1 << lane));
            }
            Preset::DynamicSharedStart => self.dispatch.dynamic_shared_start as u32,
            Preset::GridWorkspace(shift) => (self.launch.grid_workspace >> shift) as u32,
            Preset::DynamicSharedSize => self.launch.shared,
            Preset::TotalSharedSize => used_shared_bytes(self.program, self.launch, self.dispatch.shared_bytes) as u32,
        })
    }

    /// Counts on from the first lane's, since dividing for each would take longer than a small kernel does.
    fn thread_ids(&self, warp: usize, axis: usize) -> Row {
        let ([width, height, _], mut place) =
            (self.launch.block, coordinates((warp * LANES) as u64, self.launch.block));
        Row::from_fn(|_| {
            let [x, y, z] = place;
            let next = match (x + 1 < width, y + 1 < height) {
                (true, _) => [x + 1, y, z],
                (false, true) => [0, y + 1, z],
                (false, false) => [0, 0, z + 1],
            };
            std::mem::replace(&mut place, next)[axis]
        })
    }
}

/// The bytes that a GPU would need, which has no gaps between variables.
fn used_shared_bytes(program: &Program, launch: &Launch, with_gaps: u64) -> u64 {
    let parts = program.shared.len() as u64 + u64::from(launch.shared > 0);
    with_gaps.saturating_sub(parts.saturating_sub(1) * program.shared_gap)
}
