//! The shape and arguments of one launch.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::error::{Error, ErrorKind};
use crate::footprint::Footprint;
use crate::grid::{Tiling, volume};
use crate::kernel::{Kernel, Limits};
use crate::texture::Descriptor;

#[derive(Clone, Debug)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// In blocks. With none, each block is a cluster, unless the kernel has a size of its own.
    pub cluster: Option<[u32; 3]>,
    /// Dynamic shared memory, in bytes.
    pub shared: u32,
    /// The bytes of each parameter.
    pub arguments: Vec<Vec<u8>>,
    /// Which of the arguments are tensor maps in the machine's layout, which a GPU's driver has to encode again.
    pub tensor_maps: Vec<usize>,
    pub timeout: Option<Duration>,
    /// Any thread may set this flag, which ends the launch with [`ErrorKind::Cancelled`].
    pub cancel: Option<Arc<AtomicBool>>,
    /// A GPU watches nothing.
    pub watch: Watch,
    /// What a thread has for recursion and `alloca`, whose needs no driver can work out.
    pub stack_bytes: u32,
    /// Of a cooperative launch, the address of the memory through which the whole grid synchronises.
    pub grid_workspace: u64,
    /// What the module's references to textures and surfaces are bound to, by their handles.
    pub references: Vec<(u64, Descriptor)>,
}

/// One thread, with no arguments.
impl Default for Launch {
    fn default() -> Launch {
        Launch {
            grid: [1; 3],
            block: [1; 3],
            cluster: None,
            shared: 0,
            arguments: Vec::new(),
            tensor_maps: Vec::new(),
            timeout: None,
            cancel: None,
            watch: Watch::Nothing,
            stack_bytes: Launch::MAX_LOCAL_BYTES,
            grid_workspace: 0,
            references: Vec::new(),
        }
    }
}

/// What a launch looks out for, beyond bounds, alignment and deadlocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Watch {
    #[default]
    Nothing,
    /// Who stores each byte of global memory, for [`Memory::last_store`](crate::Memory::last_store).
    Stores,
    /// Races, uses of uninitialised memory, divergent barriers and wrong masks.
    Sanitize,
}

/// Hears from a running kernel.
pub trait Observer: Sync {
    /// Takes what the kernel printed.
    fn print(&self, _text: &[u8]) {}

    /// Called every few milliseconds, from any thread, with how many of the blocks have ended.
    fn progress(&self, _done: u64, _blocks: u64) {}

    /// Sees the fault that ends the launch, before the launch returns it.
    fn fault(&self, _error: &Error) {}

    /// Every thread of the kernel keeps polling global memory. True if something outside the launch may yet end that,
    /// and then the calling thread tries again; false is a deadlock.
    fn wait_for_others(&self) -> bool {
        false
    }

    /// The calling thread has been waiting for others, and does so no longer.
    fn resume(&self) {}

    /// Whether a sanitized launch should work out its footprint, and give it to [`note_footprint`](Self::note_footprint).
    fn wants_footprint(&self) -> bool {
        false
    }

    fn note_footprint(&self, _footprint: Footprint) {}
}

impl Observer for () {}

fn shown([x, y, z]: [u32; 3]) -> String {
    format!("{x},{y},{z}")
}

impl Launch {
    pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
    pub const MAX_BLOCK: [u32; 3] = Limits::NVIDIA.block;
    pub const MAX_GRID: [u32; 3] = Limits::NVIDIA.grid;
    pub const MAX_BLOCKS_PER_CLUSTER: u32 = 16;
    /// For one thread.
    pub const MAX_LOCAL_BYTES: u32 = 512 << 10;

    pub fn blocks(&self) -> u64 {
        volume(self.grid)
    }

    pub fn threads_per_block(&self) -> u64 {
        volume(self.block)
    }

    #[inline]
    pub fn cluster_size(&self) -> [u32; 3] {
        self.cluster.unwrap_or([1; 3])
    }

    #[inline]
    pub fn blocks_per_cluster(&self) -> usize {
        volume(self.cluster_size()) as usize
    }

    #[inline]
    pub fn tiling(&self) -> Tiling {
        Tiling { blocks: self.grid, cluster: self.cluster_size() }
    }

    /// With what the kernel itself says of its clusters.
    pub fn for_kernel(&self, kernel: &Kernel) -> Cow<'_, Launch> {
        let Some(size) = kernel.clustering.required else { return Cow::Borrowed(self) };
        let scale = if kernel.clustering.grid_counts_clusters { size } else { [1; 3] };
        let grid = [0, 1, 2].map(|axis| self.grid[axis].saturating_mul(scale[axis]));
        Cow::Owned(Launch { grid, cluster: self.cluster.or(Some(size)), ..self.clone() })
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// Refuses what no GPU would launch, and a launch that is already cancelled.
    pub fn check(&self, kernel: &Kernel) -> Result<(), Error> {
        if self.is_cancelled() {
            return Err(Error::cancelled());
        }
        self.for_kernel(kernel)
            .check_shape(kernel)
            .and_then(|()| self.check_arguments(kernel))
            .map_err(|message| Error::new(ErrorKind::Request, message))?;
        self.check_clusters(kernel)
    }

    /// The part of [`check`](Self::check) for which a driver has an error of its own.
    pub fn check_clusters(&self, kernel: &Kernel) -> Result<(), Error> {
        let name = &kernel.name;
        let launch = self.for_kernel(kernel);
        let size = launch.cluster_size();
        let most = kernel.clustering.max_blocks.unwrap_or(u32::MAX).min(Launch::MAX_BLOCKS_PER_CLUSTER);
        let message = match kernel.clustering.required {
            Some(own) if own != size => {
                format!("`{name}` needs clusters of {} (.reqnctapercluster), not {}", shown(own), shown(size))
            }
            None if kernel.clustering.is_explicit && launch.cluster.is_none() => {
                format!("`{name}` needs to be launched with the size of its clusters (.explicitcluster)")
            }
            _ if !(1..=most.into()).contains(&volume(size)) => {
                format!("a cluster of {} is outside the limits: `{name}` takes 1 to {most} blocks in one", shown(size))
            }
            _ if launch.grid.iter().zip(size).any(|(blocks, each)| !blocks.is_multiple_of(each)) => {
                format!("a grid of {} does not divide into clusters of {}", shown(launch.grid), shown(size))
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Request, message))
    }

    fn check_shape(&self, kernel: &Kernel) -> Result<(), String> {
        let name = &kernel.name;
        let threads = self.threads_per_block();
        let limit = Launch::MAX_THREADS_PER_BLOCK;
        if threads > limit.into() {
            return Err(format!("a block of {threads} threads is too large: the limit is {limit}"));
        }
        let Limits { block, grid, max_block_name, required_block_name } = *kernel.limits;
        for (what, extent, limit) in [("block", self.block, block), ("grid", self.grid, grid)] {
            if extent.iter().zip(limit).any(|(length, most)| !(1..=most).contains(length)) {
                return Err(format!("a {what} of {} is outside the limits, 1,1,1 to {}", shown(extent), shown(limit)));
            }
        }
        if let Some(most) = kernel.max_block.map(volume).filter(|most| threads > *most) {
            return Err(format!("`{name}` takes at most {most} threads in a block ({max_block_name}), not {threads}"));
        }
        match kernel.required_block.filter(|required| *required != self.block) {
            Some(block) => Err(format!(
                "`{name}` needs a block of {} ({required_block_name}), not {}",
                shown(block),
                shown(self.block)
            )),
            None => Ok(()),
        }
    }

    fn check_arguments(&self, kernel: &Kernel) -> Result<(), String> {
        let name = &kernel.name;
        let wanted = kernel.parameters.len();
        let given = self.arguments.len();
        if wanted != given {
            return Err(format!("`{name}` has {wanted} parameters, but the launch gives {given}"));
        }
        for (index, (parameter, argument)) in kernel.parameters.iter().zip(&self.arguments).enumerate() {
            if parameter.size != argument.len() as u64 {
                let given = argument.len();
                let wanted = parameter.size;
                return Err(format!("argument {index} has {given} bytes, but that parameter of `{name}` has {wanted}"));
            }
        }
        Ok(())
    }
}
