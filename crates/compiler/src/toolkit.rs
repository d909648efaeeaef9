//! Finding the parts of NVIDIA's toolkit where people have them. No program is started for that.

use std::path::{Path, PathBuf};
use std::{env, io};

use warpsmith_base::{Diagnostic, DiagnosticKind, Result};

pub fn libdevice() -> Result<PathBuf> {
    // Debian keeps it without the `nvvm`.
    let places =
        |root: PathBuf| ["nvvm/libdevice", "libdevice"].map(|folder| root.join(folder).join("libdevice.10.bc"));
    named_roots().chain(other_roots()).flat_map(places).find(|path| path.is_file()).ok_or_else(|| {
        Diagnostic::new("NVIDIA's libdevice.10.bc was not found")
            .with_help(HOW_TO_GET_IT)
            .with_help("or name the file with `--link`")
    })
}

pub fn ptxas() -> Result<PathBuf> {
    let folders = |root: PathBuf| root.join("bin");
    let folders = named_roots().map(folders).chain(paths_in("PATH")).chain(other_roots().map(folders));
    program_in(folders, "ptxas").ok_or_else(|| {
        Diagnostic::new("NVIDIA's ptxas, which makes cubins, was not found")
            .of_kind(DiagnosticKind::Tool)
            .with_help(HOW_TO_GET_IT)
    })
}

pub fn cannot_run(program: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot run {}: {error}", program.display())).of_kind(DiagnosticKind::Tool)
}

/// The folders of a toolkit's headers. The last has the runtime's.
pub fn header_folders() -> Option<Vec<PathBuf>> {
    named_roots().chain(other_roots()).find_map(|root| headers_in(&root))
}

/// The toolkit whose headers are used, or else the one that the user has pointed at.
pub fn root() -> Option<PathBuf> {
    named_roots().chain(other_roots()).find(|root| headers_in(root).is_some()).or_else(|| named_roots().next())
}

fn headers_in(root: &Path) -> Option<Vec<PathBuf>> {
    // CUDA 13 has libcu++, CUB and Thrust in a folder of their own.
    let within = |include: PathBuf| vec![include.join("cccl"), include];
    // Conda keeps them by the host's processor.
    let for_host = format!("targets/{}-linux/include", env::consts::ARCH.replace("aarch64", "sbsa"));
    // Each of CUDA 12's wheels has a part of them.
    let wheels = ["curand", "cuda_cccl", "cuda_nvcc", "cuda_runtime"].map(|it| root.with_file_name(it).join("include"));
    let of_wheels = root.ends_with("cuda_nvcc").then(|| wheels.into());
    let is_whole = |folders: &Vec<PathBuf>| {
        ["cuda_runtime.h", "crt/host_config.h"].iter().all(|name| folders.iter().any(|it| it.join(name).is_file()))
    };
    let mut layouts = [within(root.join("include")), within(root.join(for_host))].into_iter().chain(of_wheels);
    layouts.find(is_whole).map(|folders| folders.into_iter().filter(|it| it.is_dir()).collect())
}

const HOW_TO_GET_IT: &str = "run `pip install nvidia-cuda-nvcc-cu12`, or set CUDA_PATH to a CUDA toolkit";

/// The toolkits that the user has pointed at.
fn named_roots() -> impl Iterator<Item = PathBuf> {
    ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(folder_in)
}

/// Folders that may be laid out as a toolkit. Each is looked for only when those before it have not served.
fn other_roots() -> impl Iterator<Item = PathBuf> {
    let of_nvcc = || Some(program_in(paths_in("PATH"), "nvcc")?.canonicalize().ok()?.ancestors().nth(2)?.to_owned());
    let usual = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr/lib/nvidia-cuda-toolkit"].map(PathBuf::from);
    let versioned = || versions(Path::new("/usr/local"), "cuda-");
    let wheels = |packages: PathBuf| {
        let nvidia = packages.join("nvidia");
        versions(&nvidia, "cu1").into_iter().chain([nvidia.join("cuda_nvcc")])
    };
    (std::iter::once_with(of_nvcc).flatten().chain(usual).chain(std::iter::once_with(versioned).flatten()))
        .chain(folder_in("CONDA_PREFIX"))
        .chain(python_packages().flat_map(wheels))
}

/// Those beside Warpsmith come first, since its environment need not be the active one.
fn python_packages() -> impl Iterator<Item = PathBuf> {
    // The program lies in PREFIX/bin, and Python's extension module in PACKAGES/warpsmith.
    let program =
        env::current_exe().into_iter().filter(|path| path.file_stem().is_some_and(|name| name == "warpsmith"));
    let own_files = program.chain(own_shared_library());
    let own = own_files.filter_map(|file| Some(file.ancestors().nth(2)?.to_owned()));
    let own = own.flat_map(|folder| packages_under(&folder).into_iter().chain([folder]));
    let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(folder_in);
    let on_path = paths_in("PATH").into_iter().filter_map(|programs| programs.parent().map(Path::to_owned));
    let prefixes = environments.chain(on_path).chain(folder_in("HOME").map(|home| home.join(".local")));
    own.chain(paths_in("PYTHONPATH")).chain(prefixes.flat_map(|prefix| packages_under(&prefix)))
}

fn packages_under(prefix: &Path) -> Vec<PathBuf> {
    let libraries = versions(&prefix.join("lib"), "python3").into_iter().chain([prefix.join("Lib")]);
    libraries.flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name))).collect()
}

/// The file that this code was loaded from. For a program, the loader knows only the name that it was started by.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn own_shared_library() -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: the record is plain data. If `dladdr` fills it, the name is a C string that lasts as long as this code.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(own_shared_library as *const _, &mut found) != 0)
            .then(|| std::ffi::CStr::from_ptr(found.dli_fname))
    };
    Some(PathBuf::from(std::ffi::OsStr::from_bytes(name?.to_bytes()))).filter(|path| path.is_absolute())
}

#[cfg(not(target_os = "linux"))]
fn own_shared_library() -> Option<PathBuf> {
    None
}

pub(crate) fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn paths_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
}

pub fn program_in(folders: impl IntoIterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    let name = format!("{name}{}", env::consts::EXE_SUFFIX);
    folders.into_iter().map(|folder| folder.join(&name)).find(|path| path.is_file())
}

/// The entries of a folder whose names are `stem` and a version, the newest first.
pub(crate) fn versions(folder: &Path, stem: &str) -> Vec<PathBuf> {
    let versioned = folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name();
        let numbers = name.to_str()?.strip_prefix(stem)?.split('.').filter(|number| !number.is_empty());
        Some((numbers.map(str::parse).collect::<Result<Vec<u32>, _>>().ok()?, entry.path()))
    });
    let mut versioned: Vec<_> = versioned.collect();
    versioned.sort_unstable();
    versioned.into_iter().rev().map(|(_, path)| path).collect()
}
