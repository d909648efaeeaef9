//! `warpsmith exec`: runs a command with our C libraries in place of NVIDIA's and MLIR's.

mod supervise;

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use clap::ValueEnum;
use warpsmith::{Error, Result};

use super::error::{io_failure, refusal};

const AFTER_HELP: &str = "\
Examples:
  warpsmith exec -- python kernels.py                 Numba compiles through Warpsmith, and runs on the CPU
  warpsmith exec --sanitize -- ./tests                a program of the CUDA driver API, checked for races
  warpsmith exec --only nvvm -- python kernels.py     our compiler, and NVIDIA's driver
  warpsmith exec -- mlir-runner lowered.mlir          the mgpu functions need no --shared-libs

Environment:
  WARPSMITH_ARCH=sm_90     the GPU whose limits and arithmetic the CPU device has [default: sm_80]
  WARPSMITH_TIMEOUT=10     the seconds after which a kernel is given up on";

/// Run a command with Warpsmith in place of libcuda, libNVVM and MLIR's CUDA runtime
///
/// Programs that use the CUDA driver API, such as Numba, then run their kernels on the CPU, with every access checked.
/// The three libraries have to lie beside this program; if they do not, it says how to build them. The exit status is
/// the command's, but never 0 after a finding of --sanitize, or a fault that the program was not told of.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Exec {
    /// Also report races, uses of uninitialised memory and divergent barriers
    #[arg(long)]
    sanitize: bool,
    /// What runs the kernels
    #[arg(long, value_enum, default_value_t = Device::Cpu)]
    device: Device,
    /// Put only these libraries in place [default: all]
    #[arg(long, value_enum, value_name = "LIBRARY", value_delimiter = ',')]
    only: Vec<Library>,
    /// The program to run, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Device {
    /// The built-in PTX machine
    Cpu,
    /// NVIDIA's driver, which is then not replaced
    Cuda,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
enum Library {
    /// The CUDA driver API
    Cuda,
    /// The compiler's API, libNVVM
    Nvvm,
    /// The mgpu functions that MLIR's GPU programs call
    MlirRuntime,
}

impl Library {
    /// Its own file's name, and then those that programs ask for.
    fn names(self) -> &'static [&'static str] {
        match self {
            Library::Cuda => &["libwarpsmith_cuda.so", "libcuda.so.1", "libcuda.so"],
            Library::Nvvm => &["libwarpsmith_nvvm.so", "libnvvm.so.4", "libnvvm.so"],
            Library::MlirRuntime => &["libwarpsmith_mlir_runtime.so", "libmlir_cuda_runtime.so"],
        }
    }
}

impl Exec {
    pub fn run(self) -> Result<()> {
        let libraries = self.libraries()?;
        let program = env::current_exe().map_err(|error| io_failure(format!("cannot find this program: {error}")))?;
        let home = program.parent().unwrap_or(&program);
        if let Some(missing) = libraries.iter().map(|it| it.names()[0]).find(|name| !home.join(name).is_file()) {
            return Err(how_to_build(missing, home));
        }
        let links = make_links(home, &libraries)?;
        // Preloading also wins where a program would find NVIDIA's library by a path of its own, as Python's wheels do.
        // A space would split a path there, but the loader finds a bare name too.
        let folder = if links.to_string_lossy().contains(' ') { Path::new("") } else { &links };
        let preloaded = libraries.iter().map(|library| folder.join(library.names()[0]));
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .env("WARPSMITH_DEVICE", if self.device == Device::Cpu { "cpu" } else { "cuda" });
        command.env("LD_PRELOAD", joined(inherited("LD_PRELOAD").into_iter().chain(preloaded)));
        for variable in ["LD_LIBRARY_PATH", "LIBRARY_PATH"] {
            command.env(variable, joined([links.clone()].into_iter().chain(inherited(variable))));
        }
        let error = match self.sanitize {
            true => {
                let Err(error) = supervise::run(command.env("WARPSMITH_SANITIZE", "1"));
                error
            }
            false => command.exec(),
        };
        Err(io_failure(format!("cannot run {}: {error}", self.command[0].display())))
    }

    fn libraries(&self) -> Result<Vec<Library>> {
        let is_on_gpu = self.device == Device::Cuda;
        if is_on_gpu && (self.sanitize || self.only.contains(&Library::Cuda)) {
            let option = if self.sanitize { "--sanitize" } else { "--only cuda" };
            return Err(refusal(format!("`{option}` is for the CPU, so it does not go with `--device cuda`")));
        }
        let all = Library::value_variants().iter().copied().filter(|library| !is_on_gpu || *library != Library::Cuda);
        Ok(all.filter(|library| self.only.is_empty() || self.only.contains(library)).collect())
    }
}

/// The list that a variable holds already.
fn inherited(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|list| !list.is_empty()).map(PathBuf::from)
}

fn joined(paths: impl Iterator<Item = PathBuf>) -> OsString {
    paths.map(PathBuf::into_os_string).collect::<Vec<_>>().join(":".as_ref())
}

/// A folder in which the libraries have the names that programs ask for. It outlasts us, since the command replaces us.
fn make_links(home: &Path, libraries: &[Library]) -> Result<PathBuf> {
    let absolute = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let no_folder = |why: String| io_failure(why).with_help("set XDG_CACHE_HOME to a folder for a few links");
    let mut hasher = DefaultHasher::new();
    (home, libraries).hash(&mut hasher);
    let folder = cache.ok_or_else(|| no_folder("HOME is not set".into()))?;
    let folder = folder.join(format!("warpsmith/exec-{:016x}", hasher.finish()));
    if folder.to_string_lossy().contains([':', ';']) {
        return Err(no_folder(format!("the loader cannot take a path with `:` or `;`: {}", folder.display())));
    }
    let link = |own: &str, name: &str| match std::os::unix::fs::symlink(home.join(own), folder.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    };
    let mut names = libraries.iter().flat_map(|library| library.names().iter().map(|name| (library.names()[0], name)));
    let made = fs::create_dir_all(&folder).and_then(|()| names.try_for_each(|(own, name)| link(own, name)));
    made.map_err(|error| no_folder(format!("cannot make links in {}: {error}", folder.display())))?;
    Ok(folder)
}

/// `cargo install` installs only programs, but it keeps the source that it built this one from.
fn how_to_build(missing: &str, home: &Path) -> Error {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    let (place, enter) = match source.filter(|source| source.join("crates/cuda/Cargo.toml").is_file()) {
        Some(source) => ("", format!("cd {} && ", quoted(source))),
        None => (", in a checkout of Warpsmith's source", String::new()),
    };
    let packages = "-p warpsmith-cuda -p warpsmith-nvvm -p warpsmith-mlir-runtime";
    let build = format!("cargo build --release --locked --target-dir target {packages}");
    let install = format!("install target/release/libwarpsmith_*.so {}", quoted(home));
    io_failure(format!("there is no {missing} in {}", home.display()))
        .with_help(format!("this builds the libraries and puts them there{place}:\n({enter}{build} && {install})"))
}

/// For a POSIX shell.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
