//! `warpsmith exec`: runs a command with our nvcc and our C libraries in place of NVIDIA's and MLIR's.

#[cfg(feature = "libraries")]
mod bundle;
mod supervise;

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::ValueEnum;
use tempfile::TempDir;
use warpsmith::{Error, Result};
use warpsmith_cc::{Installation, Library, StandIn, Version};

use super::error::{io_failure, refusal};

const AFTER_HELP: &str = "\
Examples:
  warpsmith exec -- make test                         a CUDA project is built by `warpsmith cc`, and runs on the CPU
  warpsmith exec -- python kernels.py                 Numba compiles through Warpsmith, and runs on the CPU
  warpsmith exec --sanitize -- ./tests                a CUDA program, checked for races
  warpsmith exec --only nvvm -- python kernels.py     our compiler, and NVIDIA's driver
  warpsmith exec -- mlir-runner lowered.mlir          the mgpu functions need no --shared-libs

Environment:
  WARPSMITH_ARCH=sm_90     the GPU whose limits and arithmetic the CPU device has [default: sm_80]
  WARPSMITH_TIMEOUT=10     the seconds after which a kernel is given up on";

/// Run a command with Warpsmith in place of nvcc, libcudart, libcuda, libNVVM and MLIR's CUDA runtime
///
/// Programs that use CUDA, such as Numba, then run their kernels on the CPU, with every access checked.
/// The exit status is the command's, but never 0 after a finding of --sanitize, or a fault that the program
/// was not told of.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Exec {
    /// Also report races, uses of uninitialised memory and divergent barriers
    #[arg(long)]
    sanitize: bool,
    /// What runs the kernels
    #[arg(long, value_enum, default_value_t = Device::Cpu)]
    device: Device,
    /// Put only these parts in place [default: all]
    #[arg(long, value_enum, value_name = "PART", value_delimiter = ',')]
    only: Vec<Part>,
    /// The program to run, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Device {
    /// The built-in PTX machine
    Cpu,
    /// NVIDIA's driver, which is then not replaced, nor is its runtime
    Cuda,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// The CUDA driver API
    Cuda,
    /// The CUDA runtime API
    Cudart,
    /// The compiler's API, libNVVM
    Nvvm,
    /// The mgpu functions that MLIR's GPU programs call
    MlirRuntime,
    /// `warpsmith cc` as nvcc, in a toolkit that CUDA_PATH and CUDA_HOME name
    Nvcc,
}

impl Part {
    fn libraries(self, headers: Version) -> Vec<Library> {
        match self {
            Part::Cuda => vec![Library::DRIVER],
            Part::Cudart => Library::runtimes(headers.major).into(),
            Part::Nvvm => vec![Library::NVVM],
            Part::MlirRuntime => vec![Library::MLIR_RUNTIME],
            Part::Nvcc => Vec::new(),
        }
    }
}

impl Exec {
    pub fn run(self) -> Result<()> {
        let is_on_gpu = self.device == Device::Cuda;
        if is_on_gpu && (self.sanitize || self.only.contains(&Part::Cuda)) {
            let option = if self.sanitize { "--sanitize" } else { "--only cuda" };
            return Err(refusal(format!("`{option}` is for the CPU, so it does not go with `--device cuda`")));
        }
        let mut stand_ins = StandIns::all(self.sanitize, is_on_gpu);
        if !self.only.is_empty() {
            stand_ins.parts = Part::value_variants().iter().copied().filter(|part| self.only.contains(part)).collect();
        }
        stand_ins.start(Command::new(&self.command[0]).args(&self.command[1..]), None)
    }
}

/// What a command finds in place of NVIDIA's parts.
pub struct StandIns {
    parts: Vec<Part>,
    sanitize: bool,
    is_on_gpu: bool,
}

impl StandIns {
    fn all(sanitize: bool, is_on_gpu: bool) -> StandIns {
        let is_replaced = |part: &Part| !is_on_gpu || !matches!(part, Part::Cuda | Part::Cudart);
        StandIns { parts: Part::value_variants().iter().copied().filter(is_replaced).collect(), sanitize, is_on_gpu }
    }

    /// What a program that we have built needs.
    pub fn for_built_program(sanitize: bool, is_on_gpu: bool) -> StandIns {
        StandIns { parts: if is_on_gpu { Vec::new() } else { vec![Part::Cuda, Part::Cudart] }, sanitize, is_on_gpu }
    }

    /// Ends this process as the command ends, and returns only with an error. `folder` lasts as long as the command.
    pub fn start(&self, command: &mut Command, folder: Option<TempDir>) -> Result<()> {
        self.put_in_place(command)?;
        command.env("WARPSMITH_DEVICE", if self.is_on_gpu { "cuda" } else { "cpu" });
        command.envs(self.sanitize.then_some(("WARPSMITH_SANITIZE", "1")));
        let Err(error) = match self.sanitize || folder.is_some() {
            true => supervise::run(command, self.sanitize, folder),
            false => Err(command.exec()),
        };
        Err(io_failure(format!("cannot run {}: {error}", command.get_program().display())))
    }

    fn put_in_place(&self, command: &mut Command) -> Result<()> {
        let installation = installation()?;
        let toolkit = self.parts.contains(&Part::Nvcc).then(|| StandIn::prepare(&installation));
        let toolkit = toolkit.transpose().map_err(no_folder)?;
        let headers = toolkit.as_ref().map_or_else(Version::find, StandIn::version);
        let libraries: Vec<_> = self.parts.iter().flat_map(|part| part.libraries(headers)).collect();
        if let Some(missing) = libraries.iter().find(|library| !installation.libraries.join(library.file).is_file()) {
            return Err(missing_library(missing.file));
        }
        let links = installation.links_to(&libraries).map_err(no_folder)?;
        // Preloading also wins where a program would find NVIDIA's library by a path of its own, as Python's wheels do.
        // A space would split a path there, but the loader finds a bare name too.
        let folder = if links.to_string_lossy().contains(' ') { Path::new("") } else { &links };
        let preloaded = libraries.iter().map(|library| folder.join(library.file));
        command.env("LD_PRELOAD", joined(inherited("LD_PRELOAD").into_iter().chain(preloaded)));
        let mut put_first = |variable, folders: Vec<PathBuf>| {
            command.env(variable, joined(folders.into_iter().chain(inherited(variable))));
        };
        put_first("LD_LIBRARY_PATH", vec![links.clone()]);
        let Some(toolkit) = toolkit else {
            put_first("LIBRARY_PATH", vec![links]);
            return Ok(());
        };
        put_first("LIBRARY_PATH", vec![links, toolkit.libraries()]);
        put_first("PATH", vec![toolkit.programs()]);
        command.env("CUDA_PATH", &toolkit.root).env("CUDA_HOME", &toolkit.root);
        Ok(())
    }
}

pub fn installation() -> Result<Installation> {
    let program = env::current_exe().map_err(|error| io_failure(format!("cannot find this program: {error}")))?;
    #[cfg(feature = "libraries")]
    let libraries = bundle::unpack(&program)?;
    #[cfg(not(feature = "libraries"))]
    let libraries = program.with_file_name("");
    Ok(Installation { program, libraries })
}

/// The list that a variable holds already.
fn inherited(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|list| !list.is_empty()).map(PathBuf::from)
}

fn joined(paths: impl Iterator<Item = PathBuf>) -> OsString {
    paths.map(PathBuf::into_os_string).collect::<Vec<_>>().join(":".as_ref())
}

fn no_folder(why: impl ToString) -> Error {
    io_failure(why.to_string()).with_help("set XDG_CACHE_HOME to a folder that can be written")
}

pub fn missing_library(file: &str) -> Error {
    io_failure(format!("{file} is missing"))
        .with_help("a program that was built without the feature `libraries` looks for them in its own folder")
}
