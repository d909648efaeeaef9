//! What a program can ask or say about a kernel, and how many of its blocks a multiprocessor would hold.

use std::ffi::CString;

use warpsmith_device::{Kernel, Launch};
use warpsmith_ptx::{Gpu, Resources, Space, syntax};

use crate::device::has_cooperative_launches;
use crate::error::{Error, Result, ensure};
use crate::ids::ModuleId;
use crate::staged_launch::StagedLaunch;

const WARP_SIZE: i32 = 32;
/// Every GPU with clusters runs those of so many blocks.
const PORTABLE_CLUSTER: u32 = 8;

#[derive(Clone)]
pub struct Function {
    pub module: ModuleId,
    pub kernel: Kernel,
    /// CUDA lends a program this name for as long as the function lasts.
    pub name: CString,
    pub shared_bytes: i32,
    pub constant_bytes: i32,
    pub local_bytes: i32,
    /// What the PTX was written for.
    pub ptx_sm: u8,
    pub gpu: &'static Gpu,
    pub staged: StagedLaunch,
    /// Once a program has asked.
    pub(crate) registers: Option<u32>,
    max_dynamic_shared: i32,
    carveout: i32,
    /// The kernel's own, or what the program has set. An axis that it has not set is 0.
    pub required_cluster: [u32; 3],
    pub allows_large_clusters: bool,
    /// It is only kept to be read back.
    pub cluster_policy: i32,
}

impl Function {
    pub(crate) fn all_of(gpu: &'static Gpu, id: ModuleId, module: &syntax::Module) -> Vec<Function> {
        let narrow = |bytes: u64| i32::try_from(bytes).unwrap_or(i32::MAX);
        let constants = module.variables.iter().filter(|variable| variable.space == Space::Const);
        let constant_bytes = narrow(constants.map(|variable| variable.size).sum());
        let functions = module.kernels().zip(Resources::of_kernels(module)).map(|(kernel, resources)| Function {
            module: id,
            kernel: module.signature(kernel),
            name: CString::new(&module[kernel.name]).unwrap_or_default(),
            shared_bytes: narrow(resources.shared_bytes),
            constant_bytes,
            local_bytes: narrow(resources.local_bytes),
            ptx_sm: module.sm(),
            gpu,
            staged: StagedLaunch::default(),
            max_dynamic_shared: (Gpu::DEFAULT_SHARED_BYTES as i32 - narrow(resources.shared_bytes)).max(0),
            registers: None,
            carveout: -1,
            required_cluster: module.signature(kernel).clustering.required.unwrap_or_default(),
            allows_large_clusters: false,
            cluster_policy: 0,
        });
        functions.collect()
    }

    /// In one block.
    pub fn max_threads(&self) -> i32 {
        let bound = self.kernel.required_block.or(self.kernel.max_block);
        let threads = bound.map_or(u32::MAX, |extent| extent.into_iter().fold(1, u32::saturating_mul));
        threads.min(Gpu::MAX_THREADS_PER_BLOCK) as i32
    }

    pub fn max_dynamic_shared(&self) -> i32 {
        self.max_dynamic_shared
    }

    pub fn set_max_dynamic_shared(&mut self, bytes: i32) -> Result {
        ensure((0..=self.gpu.max_shared_bytes() as i32 - self.shared_bytes).contains(&bytes))?;
        self.max_dynamic_shared = bytes;
        Ok(())
    }

    /// How much of the L1 cache it would like as shared memory, in percent, or -1. It is only kept to be read back.
    pub fn carveout(&self) -> i32 {
        self.carveout
    }

    pub fn set_carveout(&mut self, percent: i32) -> Result {
        ensure((-1..=100).contains(&percent))?;
        self.carveout = percent;
        Ok(())
    }

    pub(crate) fn cluster_size(&self) -> Option<[u32; 3]> {
        Some(self.required_cluster).filter(|size| *size != [0; 3])
    }

    /// A size that the kernel has of its own cannot be changed.
    pub fn require_cluster(&mut self, axis: usize, blocks: i32) -> Result {
        if self.kernel.clustering.required.is_some() {
            return Err(Error::NotPermitted);
        }
        self.required_cluster[axis] = blocks.try_into().map_err(|_| Error::InvalidValue)?;
        Ok(())
    }

    pub fn max_blocks_per_cluster(&self) -> u32 {
        let most = match self.gpu.sm {
            ..90 => 1,
            90..110 if self.allows_large_clusters => Launch::MAX_BLOCKS_PER_CLUSTER,
            _ => PORTABLE_CLUSTER,
        };
        most.min(self.kernel.clustering.max_blocks.unwrap_or(u32::MAX))
    }

    /// How many clusters the GPU holds at once.
    pub fn resident_clusters(&self, cluster: Option<[u32; 3]>, threads: i32, dynamic_shared: u64) -> Result<u32> {
        let size = cluster.or(self.cluster_size()).filter(|size| self.cluster_size().is_none_or(|own| own == *size));
        let blocks = size.map_or(0, |size| size.into_iter().fold(1, u32::saturating_mul));
        if !(1..=self.max_blocks_per_cluster()).contains(&blocks) {
            return Err(Error::InvalidClusterSize);
        }
        Ok(self.blocks_per_multiprocessor(threads, dynamic_shared) as u32 * self.gpu.multiprocessors / blocks)
    }

    pub fn blocks_per_multiprocessor(&self, threads: i32, dynamic_shared: u64) -> i32 {
        if !(1..=self.max_threads()).contains(&threads) || dynamic_shared > self.max_dynamic_shared as u64 {
            return 0;
        }
        let gpu = self.gpu;
        let shared = self.shared_bytes as u32 + dynamic_shared as u32 + gpu.reserved_shared_bytes();
        let by_shared = gpu.shared_bytes_per_multiprocessor.checked_div(shared.next_multiple_of(self.shared_unit()));
        let by_threads = gpu.threads_per_multiprocessor / (threads as u32).next_multiple_of(WARP_SIZE as u32);
        by_threads.min(by_shared.unwrap_or(u32::MAX)).min(gpu.blocks_per_multiprocessor) as i32
    }

    /// The blocks that fill the GPU and the threads in each, for the largest size that keeps the most threads busy.
    /// `shared_for` gives the dynamic shared memory that a block of so many threads needs.
    pub fn best_shape(&self, max_threads: Option<i32>, shared_for: impl Fn(i32) -> u64) -> (i32, i32) {
        let limit = self.max_threads().min(max_threads.unwrap_or(i32::MAX));
        let sizes = (WARP_SIZE..limit).step_by(WARP_SIZE as usize).chain([limit]);
        let choices = sizes.map(|threads| (self.blocks_per_multiprocessor(threads, shared_for(threads)), threads));
        let best = choices.filter(|(blocks, _)| *blocks > 0).max_by_key(|(blocks, threads)| blocks * threads);
        let (blocks, threads) = best.unwrap_or_default();
        (blocks * self.gpu.multiprocessors as i32, threads)
    }

    /// The most that each block can have, if a multiprocessor is to hold this many.
    pub fn available_dynamic_shared(&self, blocks: i32, threads: i32) -> Result<u64> {
        ensure((1..=self.blocks_per_multiprocessor(threads, 0)).contains(&blocks))?;
        let unit = self.shared_unit();
        let share = self.gpu.shared_bytes_per_multiprocessor / blocks as u32 / unit * unit;
        let unreserved = share - self.gpu.reserved_shared_bytes();
        Ok((unreserved as i32 - self.shared_bytes).min(self.max_dynamic_shared) as u64)
    }

    /// Refuses a cooperative launch whose blocks the GPU could not hold all at once.
    pub(crate) fn check_resident(&self, blocks: u64, threads: i32, dynamic_shared: u64) -> Result {
        if !has_cooperative_launches(self.gpu) {
            return Err(Error::NotSupported);
        }
        let room = self.blocks_per_multiprocessor(threads, dynamic_shared) as u64 * u64::from(self.gpu.multiprocessors);
        if blocks <= room { Ok(()) } else { Err(Error::CooperativeLaunchTooLarge) }
    }

    /// A block's shared memory is rounded up to a multiple of this.
    fn shared_unit(&self) -> u32 {
        if self.gpu.sm >= 80 { 128 } else { 256 }
    }
}
