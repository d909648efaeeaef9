//! What a function keeps for the older calls that launch it, which give only the grid.

use warpsmith_device::{Kernel, Launch, volume};

use crate::command::KernelLaunch;
use crate::error::{Error, Result, ensure};
use crate::ids::FunctionId;

const MAX_PARAMETER_BYTES: usize = 32764;

#[derive(Clone, Default)]
pub struct StagedLaunch {
    /// Dynamic shared memory, in bytes.
    pub shared: u32,
    block: Option<[u32; 3]>,
    /// At least `size` bytes.
    parameters: Vec<u8>,
    size: u32,
}

impl StagedLaunch {
    pub fn set_block(&mut self, block: [u32; 3]) -> Result {
        ensure((1..=Launch::MAX_THREADS_PER_BLOCK.into()).contains(&volume(block)))?;
        self.block = Some(block);
        Ok(())
    }

    pub fn set_size(&mut self, size: u32) -> Result {
        ensure(size as usize <= MAX_PARAMETER_BYTES)?;
        self.size = size;
        self.parameters.resize(self.parameters.len().max(size as usize), 0);
        Ok(())
    }

    pub fn write(&mut self, offset: u32, bytes: &[u8]) -> Result {
        let end = offset as usize + bytes.len();
        ensure(end <= MAX_PARAMETER_BYTES)?;
        self.parameters.resize(self.parameters.len().max(end), 0);
        self.parameters[offset as usize..end].copy_from_slice(bytes);
        Ok(())
    }

    pub fn launch(&self, function: FunctionId, kernel: &Kernel, grid: [u32; 3]) -> Result<KernelLaunch> {
        let block = self.block.ok_or(Error::InvalidValue)?;
        ensure(u64::from(self.size) >= kernel.parameter_bytes())?;
        let argument = |offset: u64, size: u64| self.parameters[offset as usize..][..size as usize].to_vec();
        let arguments = kernel.parameters.iter().map(|parameter| argument(parameter.offset, parameter.size)).collect();
        Ok(KernelLaunch { function, grid, block, cluster: None, shared: self.shared, arguments, is_cooperative: false })
    }
}
