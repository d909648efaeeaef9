//! The GPUs that the machine and the driver can claim to be: one card for each compute capability.
//!
//! The limits are those of NVIDIA's `cuda_occupancy.h` and `cuda::arch_traits`, which hold for every card of a
//! capability. The number of multiprocessors and the size of the cache are the named card's.

use warpsmith_device::Launch;

use crate::{Arch, Variant};

#[derive(Debug, PartialEq, Eq)]
pub struct Gpu {
    /// 80 for `sm_80`.
    pub sm: u8,
    pub name: &'static str,
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    pub blocks_per_multiprocessor: u32,
    pub shared_bytes_per_multiprocessor: u32,
    pub l2_bytes: u32,
}

/// The sizes are in KiB.
const fn gpu(sm: u8, name: &'static str, multiprocessors: u32, threads: u32, blocks: u32, shared: u32, l2: u32) -> Gpu {
    Gpu {
        sm,
        name,
        multiprocessors,
        threads_per_multiprocessor: threads,
        blocks_per_multiprocessor: blocks,
        shared_bytes_per_multiprocessor: shared << 10,
        l2_bytes: l2 << 10,
    }
}

const GPUS: &[Gpu] = &[
    gpu(50, "GTX 750 Ti", 5, 2048, 32, 64, 2048),
    gpu(52, "M40", 24, 2048, 32, 96, 3072),
    gpu(53, "Jetson TX1", 2, 2048, 32, 64, 256),
    gpu(60, "P100", 56, 2048, 32, 64, 4096),
    gpu(61, "GTX 1080", 20, 2048, 32, 96, 2048),
    gpu(62, "Jetson TX2", 2, 2048, 32, 64, 512),
    gpu(70, "V100", 80, 2048, 32, 96, 6144),
    gpu(72, "Jetson AGX Xavier", 8, 2048, 32, 96, 512),
    gpu(75, "T4", 40, 1024, 16, 64, 4096),
    gpu(80, "A100", 108, 2048, 32, 164, 40960),
    gpu(86, "RTX 3090", 82, 1536, 16, 100, 6144),
    gpu(87, "Jetson AGX Orin", 16, 1536, 16, 164, 4096),
    gpu(88, "T239", 12, 1536, 16, 100, 1024),
    gpu(89, "RTX 4090", 128, 1536, 24, 100, 73728),
    gpu(90, "H100", 132, 2048, 32, 228, 51200),
    gpu(100, "B200", 148, 2048, 32, 228, 129024),
    gpu(101, "Jetson Thor", 20, 1536, 24, 228, 32768),
    gpu(103, "B300", 148, 2048, 32, 228, 129024),
    gpu(107, "Rubin", 224, 1024, 16, 228, 129024),
    gpu(110, "Jetson Thor", 20, 1536, 24, 228, 32768),
    gpu(120, "RTX 5090", 170, 1536, 24, 100, 98304),
    gpu(121, "GB10", 48, 1536, 24, 100, 24576),
];

impl Gpu {
    pub const MAX_THREADS_PER_BLOCK: u32 = Launch::MAX_THREADS_PER_BLOCK;
    pub const MAX_BLOCK: [u32; 3] = Launch::MAX_BLOCK;
    pub const MAX_GRID: [u32; 3] = Launch::MAX_GRID;
    /// What a block has unless its kernel asks for more, and all that it can have before sm_70.
    pub const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
    pub const CONSTANT_BYTES: u32 = 64 << 10;
    /// For one thread.
    pub const MAX_LOCAL_BYTES: u32 = Launch::MAX_LOCAL_BYTES;

    /// The oldest that is at least `sm`, or else the newest.
    pub fn at_least(sm: u8) -> &'static Gpu {
        &GPUS[GPUS.partition_point(|gpu| gpu.sm < sm).min(GPUS.len() - 1)]
    }

    pub fn of(arch: Arch) -> &'static Gpu {
        Gpu::at_least(arch.sm())
    }

    /// Whether it runs PTX for this SM and variant.
    pub fn runs(&self, sm: u8, variant: Variant) -> bool {
        // PTX 9.0 renamed sm_101 to sm_110.
        let [own, wanted] = [self.sm, sm].map(|sm| if sm == 101 { 110 } else { sm });
        match variant {
            Variant::Base => own >= sm,
            Variant::Family => own / 10 == wanted / 10 && own >= wanted,
            Variant::Exact => own == wanted,
        }
    }

    /// The shared memory that the system takes for each block.
    pub fn reserved_shared_bytes(&self) -> u32 {
        if self.sm >= 80 { 1 << 10 } else { 0 }
    }

    /// The most shared memory that a kernel can ask for, static and dynamic together.
    pub fn max_shared_bytes(&self) -> u32 {
        match self.sm {
            ..70 => Gpu::DEFAULT_SHARED_BYTES,
            _ => self.shared_bytes_per_multiprocessor - self.reserved_shared_bytes(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_architecture_has_its_own_gpu() {
        assert!(Arch::all().all(|arch| Gpu::of(arch).sm == arch.sm()));
        let kib = |sm| Gpu::at_least(sm).max_shared_bytes() >> 10;
        assert_eq!([35, 61, 70, 75, 80, 86, 90, 120].map(kib), [48, 48, 96, 64, 163, 99, 227, 99]);
    }

    #[test]
    fn a_variant_narrows_the_gpus_that_run_its_code() {
        let runners = |name: &str| {
            let arch: Arch = name.parse().unwrap();
            GPUS.iter().filter(|gpu| gpu.runs(arch.sm(), arch.variant())).map(|gpu| gpu.sm).collect::<Vec<_>>()
        };
        assert_eq!(runners("sm_110"), [101, 110, 120, 121]);
        assert_eq!(runners("sm_100f"), [100, 103, 107]);
        assert_eq!(runners("sm_101a"), [101, 110]);
        assert_eq!(runners("sm_90a"), [90]);
    }
}
