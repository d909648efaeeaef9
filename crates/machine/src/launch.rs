//! All that stays the same during one launch.

use warpsmith_device::schedule::Course;
use warpsmith_device::{
    Dispatch, Error, ErrorKind, Kernel, Launch, Memory, PARAMETER_WINDOW, Region, SHARED_START, Storage, coordinates,
    in_block, index_of,
};
use warpsmith_ptx::Gpu;
use warpsmith_sanitizer::{Advice, Code, SharedLaunchRecord};

use crate::image::Image;
use crate::jit::LaunchJit;
use crate::outside::Outside;
use crate::program::{Preset, Program, Verified};
use crate::row::{LANES, Row};

pub struct LaunchState<'a> {
    pub dispatch: Dispatch<'a>,
    pub code: Code<'a>,
    pub gpu: &'a Gpu,
    pub program: &'a Verified,
    pub jit: LaunchJit<'a>,
    pub request: &'a Launch,
    pub blocks_per_cluster: u64,
    pub course: Course<'a>,
    /// With a few bytes to spare, so that a word can be read at any offset.
    parameters: Vec<u8>,
    /// The same bytes, aligned for the kernel's loads.
    parameter_storage: Storage,
    pub outside: Option<&'a dyn Outside>,
    pub record: SharedLaunchRecord,
}

/// Of each block.
pub struct SharedLayout {
    dynamic_shared_start: u64,
    shared_bytes: u64,
}

impl SharedLayout {
    pub fn new(gpu: &Gpu, program: &Program, launch: &Launch) -> Result<SharedLayout, Error> {
        let dynamic_shared_start =
            (program.shared_end + program.shared_gap).next_multiple_of(program.dynamic_shared_align);
        let end = if launch.shared == 0 { program.shared_end } else { dynamic_shared_start + u64::from(launch.shared) };
        let shared_bytes = end - SHARED_START;
        let without_gaps = used_shared_bytes(program, launch, shared_bytes);
        if launch.blocks_per_cluster() > 1 && gpu.sm < 90 {
            return Err(Error::new(ErrorKind::Request, format!("sm_{} has no clusters: they need sm_90", gpu.sm)));
        }
        let limit = gpu.max_shared_bytes();
        if without_gaps > limit.into() {
            let Gpu { sm, name, .. } = gpu;
            let message =
                format!("{without_gaps} bytes of shared memory are over the limit of {limit} on sm_{sm} ({name})");
            return Err(Error::new(ErrorKind::Request, message));
        }
        Ok(SharedLayout { dynamic_shared_start, shared_bytes })
    }
}

impl<'a> LaunchState<'a> {
    pub fn new(
        module: &'a Image,
        kernel: &'a Kernel,
        program: &'a Verified,
        jit: LaunchJit<'a>,
        launch: &'a Launch,
        memory: &'a Memory,
    ) -> Result<Self, Error> {
        let mut parameters = vec![0; kernel.parameter_bytes() as usize + 4];
        for (parameter, argument) in kernel.parameters.iter().zip(&launch.arguments) {
            parameters[parameter.offset as usize..][..argument.len()].copy_from_slice(argument);
        }
        let parameter_storage = Storage::holding(&parameters)
            .ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "no memory for the kernel's parameters"))?;
        let SharedLayout { dynamic_shared_start, shared_bytes } = SharedLayout::new(module.gpu, program, launch)?;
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
            control_flow: &**program,
            advice: &Advice::CUDA,
        };
        Ok(LaunchState {
            code,
            dispatch,
            gpu: module.gpu,
            program,
            jit,
            request: launch,
            blocks_per_cluster: launch.blocks_per_cluster() as u64,
            course: Course::new(launch),
            parameters,
            parameter_storage,
            outside: None,
            record: SharedLaunchRecord::default(),
        })
    }

    /// Notes that the executor has run some instructions, and that so many clusters have started.
    #[inline]
    pub fn warm(&self, instructions: usize, started: u64) {
        if self.jit.is_undecided() {
            // Later clusters are likely to do as these have, but may well do less.
            let forecast = (self.course.clusters() / started / 2).max(1) as usize;
            self.jit.warm(instructions, forecast, self.program, self.request, &|preset, warp| {
                self.preset(preset, [0; 3], warp)
            });
        }
    }

    pub fn parameter_region(&self, address: u64) -> Option<Region> {
        let host = self.parameter_storage.start();
        let size = self.dispatch.kernel.parameter_bytes();
        let region = Region { host, base: PARAMETER_WINDOW, size, writable: false };
        (address >> 32 == PARAMETER_WINDOW >> 32).then_some(region)
    }

    /// One that is the same in all the threads of a block.
    #[inline(always)]
    pub fn block_preset(&self, preset: Preset, block: [u32; 3]) -> u32 {
        if let Preset::Block(axis) = preset { block[axis] } else { self.preset(preset, block, 0).0[0] }
    }

    pub fn preset(&self, preset: Preset, block: [u32; 3], warp: usize) -> Row {
        Row::splat(match preset {
            Preset::Constant(word) => word,
            Preset::Parameter(at) => u32::from_le_bytes([0, 1, 2, 3].map(|byte| self.parameters[at as usize + byte])),
            Preset::Thread(axis) => return self.thread_ids(warp, axis),
            Preset::Block(axis) => block[axis],
            Preset::Cluster(axis) => block[axis] / self.request.cluster_size()[axis],
            Preset::BlockInCluster(axis) => block[axis] % self.request.cluster_size()[axis],
            Preset::Rank => self.rank_at(block) as u32,
            Preset::SharedBase => in_block(0, self.rank_at(block)) as u32,
            Preset::OwnDynamicSharedStart => in_block(self.dispatch.dynamic_shared_start, self.rank_at(block)) as u32,
            Preset::ClusterSize(axis) => self.request.cluster_size()[axis],
            Preset::ClusterCount(axis) => self.request.tiling().clusters()[axis],
            Preset::BlocksPerCluster => self.blocks_per_cluster as u32,
            Preset::HasExplicitClusters => self.request.cluster.is_some().into(),
            Preset::BlockSize(axis) => self.request.block[axis],
            Preset::GridSize(axis) => self.request.grid[axis],
            Preset::Lane => return Row::from_fn(|lane| lane as u32),
            Preset::Warp => warp as u32,
            Preset::LaneMask(parts) => {
                let choose = |part: u8, lanes: u32| if parts & part != 0 { lanes } else { 0 };
                return Row::from_fn(|lane| choose(1, (1 << lane) - 1) | choose(2, 1 << lane) | choose(4, !1 << lane));
            }
            Preset::DynamicSharedStart => self.dispatch.dynamic_shared_start as u32,
            Preset::GridWorkspace(shift) => (self.request.grid_workspace >> shift) as u32,
            Preset::DynamicSharedSize => self.request.shared,
            Preset::TotalSharedSize => used_shared_bytes(self.program, self.request, self.dispatch.shared_bytes) as u32,
        })
    }

    fn rank_at(&self, block: [u32; 3]) -> usize {
        self.request.tiling().cluster_of(index_of(block, self.request.grid)).1
    }

    /// Counts on from the first lane's, since dividing for each would take longer than a small kernel does.
    fn thread_ids(&self, warp: usize, axis: usize) -> Row {
        let [width, height, _] = self.request.block;
        let mut place = coordinates((warp * LANES) as u64, self.request.block);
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
