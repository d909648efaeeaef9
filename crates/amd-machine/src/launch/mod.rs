//! All that stays the same during one launch.

mod runtime;
mod sizes;
mod start;

use warpsmith_amdgpu::isa::Generation;
use warpsmith_device::schedule::Course;
use warpsmith_device::{
    Dispatch, Error, ErrorKind, Launch, Memory, PARAMETER_WINDOW, Region, Result, SHARED_START, Storage,
};
use warpsmith_sanitizer::SharedLaunchRecord;

use crate::entry::Entry;
use crate::host::Heap;
use crate::layout::{GRID_BARRIER, PART_BYTES};
use crate::plan::Plan;
use crate::program::Program;
use crate::row::Mask;
use crate::scalars::{FLAT_SCRATCH, HIDDEN_FLAT_SCRATCH, ScalarId};
pub use sizes::Sizes;
use start::Start;

/// What a launch takes from its module.
pub struct Code<'a> {
    pub entry: &'a Entry,
    pub program: &'a Program,
    pub plan: Option<&'a Plan>,
    pub files: &'a [(u32, String)],
    pub heap: Option<&'a Heap>,
}

pub struct LaunchState<'a> {
    pub dispatch: Dispatch<'a>,
    pub course: Course<'a>,
    pub entry: &'a Entry,
    pub program: &'a Program,
    pub plan: Option<&'a Plan>,
    pub heap: Option<&'a Heap>,
    pub sizes: &'a Sizes,
    pub record: SharedLaunchRecord,
    /// The registers that have to point to scratch memory, unless the hardware sees to that.
    pub flat_scratch: Option<ScalarId>,
    /// The arguments, the packet with the queue, and the grid's barrier.
    runtime: [(Storage, u64); 3],
    start: Start,
}

impl<'a> LaunchState<'a> {
    pub fn new(code: Code<'a>, launch: &'a Launch, sizes: &'a Sizes, memory: &'a Memory) -> Result<Self> {
        let Code { entry, program, plan, files, heap } = code;
        let arguments = runtime::arguments(entry, launch, sizes, heap);
        let hold = |bytes: &[u8]| match Storage::holding(bytes) {
            Some(storage) => Ok((storage, bytes.len() as u64)),
            None => Err(Error::new(ErrorKind::OutOfMemory, "no memory for the kernel's arguments")),
        };
        let dispatch = Dispatch {
            kernel: &entry.kernel,
            launch,
            memory,
            warp_size: entry.lanes(),
            files,
            shared_variables: &sizes.fixed,
            dynamic_shared_start: SHARED_START + sizes.lds - u64::from(launch.shared),
            shared_bytes: sizes.lds,
        };
        let flat_scratch = if entry.isa.generation() == Generation::Gfx9 { FLAT_SCRATCH } else { HIDDEN_FLAT_SCRATCH };
        Ok(LaunchState {
            dispatch,
            course: Course::new(launch),
            entry,
            program,
            plan,
            heap,
            sizes,
            record: SharedLaunchRecord::default(),
            flat_scratch: (!entry.processor.has_architected_scratch()).then_some(flat_scratch),
            runtime: [
                hold(&arguments)?,
                hold(&runtime::packet(entry, launch, sizes))?,
                hold(&runtime::grid_barrier(launch))?,
            ],
            start: Start::new(entry, launch, sizes, &arguments),
        })
    }

    /// The only region of global memory that could hold an address.
    #[inline(always)]
    pub fn region(&self, address: u64) -> Option<Region> {
        if address >> 32 != PARAMETER_WINDOW >> 32 {
            return self.dispatch.memory.region(address);
        }
        let (storage, size) = self.runtime.get(((address - PARAMETER_WINDOW) / PART_BYTES) as usize)?;
        let base = address - address % PART_BYTES;
        Some(Region { host: storage.start(), base, size: *size, writable: base == GRID_BARRIER })
    }

    /// The lanes of a wave that are work-items.
    pub fn threads_of(&self, wave: usize) -> Mask {
        let lanes = self.dispatch.warp_size;
        Mask::MAX >> (64 - lanes.min(self.dispatch.launch.threads_per_block() as usize - wave * lanes))
    }
}
