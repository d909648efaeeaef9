//! What a compilation can be told.

use std::num::NonZero;

use warpsmith_amdgpu::target::TargetId;
use warpsmith_base::Diagnostic;
pub use warpsmith_opt::pass_names;
use warpsmith_ptx::{Arch, Version};

#[derive(Clone, Debug)]
pub struct Options {
    /// `None` takes the module's own `target-cpu`, or else the default.
    pub arch: Option<Arch>,
    /// Whether `arch` is only that of the GPU at hand, and gives way to an `a` or `f` variant that the module names.
    pub arch_is_from_device: bool,
    /// `None` takes the lowest that serves.
    pub version: Option<Version>,
    pub amd: AmdOptions,
    /// From 0 to 3.
    pub level: u8,
    pub flush_subnormals: bool,
    pub arithmetic: Arithmetic,
    pub emit: Emit,
    /// Keeps in sight of the sanitizer the faults that optimising would hide.
    pub sanitize: bool,
    /// Whether a line table also says where each function was inlined, which can make it several times as long.
    pub describes_inlining: bool,
    /// Whether nothing will be linked to the result. Then only kernels and variables are exported, and a use of what
    /// nothing defines is a fault.
    pub is_whole_program: bool,
    /// `None` takes every core.
    pub jobs: Option<NonZero<usize>>,
    /// Names of passes, or `all`.
    pub print_after: Vec<String>,
    pub disabled_passes: Vec<String>,
    /// How many runs of the optional passes there may be.
    pub pass_limit: Option<usize>,
    pub verify_each: bool,
    pub time_passes: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct AmdOptions {
    /// `None` takes the module's own `target-cpu`.
    pub target: Option<TargetId>,
    /// Asks for waves of 64 lanes where there is a choice. The module may ask too.
    pub wave64: bool,
    /// Whether the code object has no line table, though the module has one.
    pub omits_lines: bool,
    /// Fewer vector registers than the hardware allows, to try spilling.
    pub register_limit: Option<u32>,
}

/// Rules for all the float arithmetic of a module, as libNVVM takes them. `None` leaves it to the module.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arithmetic {
    /// Whether a multiplication and an addition may be fused.
    pub contract: Option<bool>,
    /// True rounds every division correctly, whatever its flags. False lets one of `f32` be off by two units in the
    /// last place.
    pub precise_division: Option<bool>,
    /// True rounds every square root correctly, whatever its flags. False has libdevice take its approximate one.
    pub precise_sqrt: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    Ptx,
    /// Machine code, which ptxas makes from our PTX.
    Cubin,
    /// A code object that AMD's runtimes load.
    Hsaco,
    /// A relocatable AMD object.
    Object,
    /// The source of that.
    Assembly,
    /// The optimised module, as LLVM IR text.
    Llvm,
    /// The same as bitcode.
    Bitcode,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            arch: None,
            arch_is_from_device: false,
            version: None,
            amd: AmdOptions::default(),
            level: 3,
            flush_subnormals: false,
            arithmetic: Arithmetic::default(),
            emit: Emit::Ptx,
            sanitize: false,
            describes_inlining: false,
            is_whole_program: false,
            jobs: None,
            print_after: Vec::new(),
            disabled_passes: Vec::new(),
            pass_limit: None,
            verify_each: false,
            time_passes: false,
        }
    }
}

impl Options {
    /// Whether code is for AMD's GPUs. If no GPU is named, the input decides.
    pub fn chooses_amd(&self, input_is_for_amd: impl FnOnce() -> bool) -> bool {
        self.amd.target.is_some() || (self.arch.is_none() || self.arch_is_from_device) && input_is_for_amd()
    }
}

/// As LLVM asks for a version of PTX.
pub(crate) fn feature_for(version: Version) -> String {
    format!("+ptx{}{}", version.major(), version.minor())
}

/// As LLVM asks for waves of 64 lanes.
pub(crate) const WAVE64: &str = "+wavefrontsize64";

pub(crate) fn no_processor() -> Diagnostic {
    Diagnostic::new("the module does not say which AMD GPU it is for").with_help("name one, as in `--arch gfx942`")
}
