//! What the sanitizer needs to know of a kernel's code.

use warpsmith_device::Origin;

use crate::site::Site;

pub struct Code<'a> {
    pub sites: &'a [Site],
    /// Of each function. The kernel's comes first.
    pub frames: &'a [FrameLayout],
    /// Where the kernel's frame starts in local memory.
    pub kernel_frame: u64,
    pub control_flow: &'a dyn ControlFlow,
    pub advice: &'a Advice,
}

/// The help for races whose remedy depends on the GPU.
pub struct Advice {
    pub within_warp: &'static str,
    pub between_blocks: &'static str,
}

impl Advice {
    pub const CUDA: Advice = Advice {
        within_warp: "the lanes of a warp do not move in step: put __syncwarp() or __syncthreads() between the two",
        between_blocks: "blocks run in any order: use atomics, or hand the data over with __threadfence() and then an \
            atomic flag",
    };
}

pub trait ControlFlow: Sync {
    /// Whether a barrier or a meeting leads to a store, and the store never leads back to it.
    fn comes_only_after(&self, store: Origin, wait: Origin) -> bool;
}

/// The local variables of a function.
#[derive(Default)]
pub struct FrameLayout {
    /// In order of offset.
    pub locals: Vec<Local>,
    /// How much of the frame is there only for their gaps.
    pub gaps: u64,
}

/// A variable in local memory, with room on both sides in which the sanitizer catches overruns.
#[derive(Clone)]
pub struct Local {
    /// What faults call it.
    pub label: String,
    pub offset: u64,
    pub size: u64,
    pub align: u64,
    pub gap: u64,
}

impl Local {
    /// History it at the first offset that leaves a gap after `end`.
    pub fn after(end: u64, label: String, size: u64, align: u64) -> Local {
        let gap = size.saturating_mul(8).clamp(32, 512);
        Local { label, offset: (end + gap).next_multiple_of(align), size, align, gap }
    }

    pub fn with_gaps(&self) -> std::ops::Range<u64> {
        self.offset - self.gap..self.offset.saturating_add(self.size).saturating_add(self.gap)
    }
}
