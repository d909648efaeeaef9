//! The options of every command that compiles.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use warpsmith::{Arch, Compiler, Debugging, OptLevel, PtxVersion, Result, amd};

use super::files;
use super::gpu::Gpu;
use super::source::Source;

#[derive(clap::Args)]
#[command(next_help_heading = "Compiling")]
pub struct Settings {
    /// The GPU: sm_50 to sm_121f, or gfx900 to gfx1201 [default: the module's target-cpu, else sm_75]
    #[arg(long, value_name = "GPU")]
    arch: Option<Gpu>,
    /// Use waves of 64 lanes on an AMD GPU that also has waves of 32
    #[arg(long)]
    wave64: bool,
    /// The PTX version, such as 8.0 [default: the lowest that serves]
    #[arg(long, value_name = "VERSION")]
    ptx: Option<PtxVersion>,
    /// How hard to optimise, from 0 to 3 [default: 3]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = 0..=3, overrides_with = "level")]
    pub level: Option<i64>,
    /// A library, of which only what is called is taken. NVIDIA's libdevice and ROCm's device libraries are found without it
    #[arg(long, value_name = "LIB")]
    link: Vec<PathBuf>,
    /// Flush subnormal f32 values to zero
    #[arg(long)]
    pub ftz: bool,
    /// Which multiplications and additions may be fused
    #[arg(long, value_enum, value_name = "MODE", default_value_t = FpContract::On)]
    pub fp_contract: FpContract,

    /// Print each function to standard error after this pass, or after `all`
    #[arg(long, value_name = "PASS", help_heading = "Hunting a bug", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(Debugging::passes().chain(["all"])))]
    print_after: Vec<String>,
    /// Leave out this pass
    #[arg(long, value_name = "PASS", help_heading = "Hunting a bug", value_parser = PossibleValuesParser::new(Debugging::passes()))]
    disable_pass: Vec<String>,
    /// Stop optimising after this many runs of a pass
    #[arg(long, value_name = "N", help_heading = "Hunting a bug")]
    pass_limit: Option<usize>,
    /// Verify the IR after each pass
    #[arg(long, help_heading = "Hunting a bug")]
    verify_each: bool,
    /// Print the time of each pass to standard error
    #[arg(long, help_heading = "Hunting a bug")]
    time_passes: bool,

    #[command(flatten)]
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FpContract {
    /// None
    Off,
    /// Those that carry the flag `contract`
    On,
    /// Any
    Fast,
}

impl Settings {
    pub fn nvidia_arch(&self) -> Option<Arch> {
        if let Some(Gpu::Nvidia(arch)) = self.arch { Some(arch) } else { None }
    }

    pub fn amd_target(&self) -> Option<amd::Target> {
        if let Some(Gpu::Amd(target)) = self.arch { Some(target) } else { None }
    }

    /// This reads the libraries.
    pub fn compiler(&self) -> Result<Compiler> {
        let level = [OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3][self.level.unwrap_or(3) as usize];
        let mut compiler =
            self.source.compiler().opt_level(level).flush_subnormals(self.ftz).debugging(self.debugging());
        compiler = self.arch.into_iter().fold(compiler, Gpu::choose).wave64(self.wave64);
        compiler = self.ptx.into_iter().fold(compiler, Compiler::ptx_version);
        if self.fp_contract != FpContract::On {
            compiler = compiler.fp_contract(self.fp_contract == FpContract::Fast);
        }
        for path in &self.link {
            compiler = compiler.library(&files::name_of(path), files::read_bytes(path)?);
        }
        Ok(compiler)
    }

    /// One that was given, of those that a whole program's build does not have.
    #[cfg(target_os = "linux")]
    pub fn option_for_kernels_only(&self) -> Option<&'static str> {
        let options = [
            (self.ptx.is_some(), "--ptx"),
            (!self.link.is_empty(), "--link"),
            (!self.print_after.is_empty(), "--print-after"),
            (!self.disable_pass.is_empty(), "--disable-pass"),
            (self.pass_limit.is_some(), "--pass-limit"),
            (self.verify_each, "--verify-each"),
            (self.time_passes, "--time-passes"),
        ];
        options.into_iter().find(|(is_given, _)| *is_given).map(|(_, name)| name)
    }

    fn debugging(&self) -> Debugging {
        let mut debugging = Debugging::default();
        debugging.print_after = self.print_after.clone();
        debugging.disabled_passes = self.disable_pass.clone();
        debugging.pass_limit = self.pass_limit;
        debugging.verify_each = self.verify_each;
        debugging.time_passes = self.time_passes;
        debugging
    }
}
