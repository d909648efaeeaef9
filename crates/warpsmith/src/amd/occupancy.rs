//! How many waves of a kernel run at once.

use warpsmith_amdgcn::Processor;
use warpsmith_amdgpu::isa::Generation;

use super::describe::{Description, Kernel};

impl Description {
    /// How many waves of a kernel one SIMD holds, as its vector registers and its LDS allow.
    /// It is known for the processors that we compile for.
    pub fn occupancy(&self, kernel: &Kernel) -> Option<u64> {
        let processor = Processor::new(self.target.0, kernel.wave_size == 64, self.version);
        if !processor.is_supported() {
            return None;
        }
        let by_registers = processor.waves_with(kernel.vgprs.try_into().ok()?).into();
        // Four SIMDs share the LDS of a compute unit, or on RDNA of two.
        let lds = processor.lds_bytes() * if processor.generation() == Generation::Gfx9 { 1 } else { 2 };
        let waves = kernel.max_workgroup_size.map(|threads| threads.div_ceil(kernel.wave_size.into()));
        let by_lds = lds
            .checked_div(kernel.lds_bytes)
            .zip(waves)
            .map(|(groups, waves)| groups.saturating_mul(waves).div_ceil(4));
        Some(by_lds.map_or(by_registers, |by_lds| by_lds.min(by_registers)))
    }
}
