//! What the optimiser needs to know of NVIDIA's GPUs.

use warpsmith_ir::Space;
use warpsmith_opt::Target;

pub fn optimizer_target() -> Target {
    Target {
        kernel_pointer_space: Space::GLOBAL,
        stack_space: Space::LOCAL,
        param_space: Space::PARAM,
        inferred_spaces: &[Space::GLOBAL, Space::SHARED, Space::CONSTANT, Space::LOCAL],
        small_space: Some(Space::SHARED),
        space_tests: &[
            ("llvm.nvvm.isspacep.global", Space::GLOBAL),
            ("llvm.nvvm.isspacep.shared", Space::SHARED),
            ("llvm.nvvm.isspacep.const", Space::CONSTANT),
            ("llvm.nvvm.isspacep.local", Space::LOCAL),
        ],
        widest_access: 16,
        thread_index: "llvm.nvvm.read.ptx.sreg.tid.",
        block_size: "llvm.nvvm.read.ptx.sreg.ntid.",
        final_words: &["exit", "trap"],
        notes: None,
    }
}
