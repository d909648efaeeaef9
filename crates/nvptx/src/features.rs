//! What the chosen architecture and PTX version offer.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::Space;
use warpsmith_ptx::{Arch, Version};

#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub arch: Arch,
    /// `None` lets the version rise to what the module needs.
    pub version: Option<Version>,
}

/// The first SM and PTX version (times ten) with some instruction.
#[derive(Clone, Copy)]
pub(crate) struct Since(pub u8, pub u8);

impl Since {
    pub const HALF: Since = Since(53, 42);
    pub const HALF_NEG: Since = Since(53, 60);
    pub const HALF_ABS: Since = Since(53, 65);
    pub const ATOMIC_SCOPES: Since = Since(60, 50);
    pub const MEMORY_MODEL: Since = Since(70, 60);
    pub const AMPERE: Since = Since(80, 70);
    pub const HOPPER: Since = Since(90, 78);

    fn version(self) -> Version {
        Version::new(self.1 / 10, self.1 % 10)
    }
}

impl Features {
    pub fn new(arch: Arch, version: Option<Version>) -> Result<Features> {
        let first = arch.first_version();
        match version {
            Some(version) if version < first => {
                Err(Diagnostic::new(format!("{arch} needs PTX {first} or later, but PTX {version} was asked for")))
            }
            _ => Ok(Features { arch, version }),
        }
    }

    /// Whether an instruction that we could do without may be used. It never raises the version.
    pub(crate) fn has(&self, since: Since) -> bool {
        self.arch.sm() >= since.0 && self.version.unwrap_or(self.arch.first_version()) >= since.version()
    }

    /// The version for something that we cannot do without, or the reason why this target cannot have it.
    pub(crate) fn require(&self, since: Since, what: &str) -> Result<Version> {
        let (arch, needed) = (self.arch, since.version());
        match self.version {
            _ if arch.sm() < since.0 => {
                Err(Diagnostic::new(format!("{what} needs sm_{} or later, but the target is {arch}", since.0)))
            }
            Some(version) if version < needed => {
                Err(Diagnostic::new(format!("{what} needs PTX {needed} or later, but PTX {version} was asked for"))
                    .with_help("leave out `--ptx` to get the lowest version that serves"))
            }
            _ => Ok(needed),
        }
    }
}

/// What the optimiser needs to know of NVIDIA's GPUs.
pub fn optimizer_target() -> warpsmith_opt::Target {
    warpsmith_opt::Target {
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
    }
}
