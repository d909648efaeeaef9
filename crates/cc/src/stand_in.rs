//! A folder laid out as a CUDA toolkit, with our `nvcc` and our libraries, and links to the rest of the real one.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use warpsmith_base::{Diagnostic, Result};
use warpsmith_compiler::{Headers, toolkit};

const NVCC_MACROS: (&str, &str) = ("warpsmith_nvcc.h", include_str!("include/nvcc.h"));
/// Found only where nothing else has a header of that name.
const SPARE_HEADERS: [(&str, &str); 2] = [
    ("spare/omp.h", include_str!("include/omp.h")),
    ("spare/cuda_profiler_api.h", include_str!("include/cuda_profiler_api.h")),
];
/// The programs of a real toolkit that build scripts look for beside nvcc.
const TOOLS: [&str; 7] = ["bin2c", "cu++filt", "cuobjdump", "fatbinary", "nvdisasm", "nvlink", "nvprune"];
/// What the headers that we write ourselves declare.
const OWN_VERSION: Version = Version { major: 12, minor: 9 };

/// One of our libraries.
#[derive(Hash)]
pub struct Library {
    /// Its name beside the `warpsmith` program.
    pub file: &'static str,
    /// The names that programs and linkers ask for.
    pub names: &'static [&'static str],
}

impl Library {
    pub const DRIVER: Library = Library { file: "libwarpsmith_cuda.so", names: &["libcuda.so.1", "libcuda.so"] };

    /// The shared runtime for a version of the headers, which `-lcudart` finds, and then the other one.
    pub fn runtimes(headers: Version) -> [Library; 2] {
        let for_12 = |names| Library { file: "libwarpsmith_cudart.so", names };
        let for_13 = |names| Library { file: "libwarpsmith_cudart13.so", names };
        match headers.major {
            ..=12 => [for_12(&["libcudart.so", "libcudart.so.12"]), for_13(&["libcudart.so.13"])],
            _ => [for_13(&["libcudart.so", "libcudart.so.13"]), for_12(&["libcudart.so.12"])],
        }
    }

    pub(crate) fn static_runtime(headers: Version) -> Library {
        let file = if headers.major <= 12 { "libwarpsmith_cudart.a" } else { "libwarpsmith_cudart13.a" };
        Library { file, names: &["libcudart_static.a"] }
    }
}

#[derive(Clone, Copy)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    /// That of the headers with which programs are built.
    pub fn find() -> Version {
        Version::of(&Headers::find(false))
    }

    fn of(headers: &Headers) -> Version {
        let include = headers.toolkit.as_ref().and_then(|folders| folders.last());
        let text = include.and_then(|it| fs::read_to_string(it.join("cuda_runtime_api.h")).ok()).unwrap_or_default();
        let number =
            text.lines().find_map(|line| line.strip_prefix("#define CUDART_VERSION")?.trim().parse::<u32>().ok());
        number.map_or(OWN_VERSION, |number| Version { major: number / 1000, minor: number % 1000 / 10 })
    }
}

pub struct StandIn {
    pub root: PathBuf,
    pub(crate) headers: Headers,
}

/// What the folder holds, by paths within it.
#[derive(Default, Hash)]
struct Contents {
    links: Vec<(PathBuf, PathBuf)>,
    files: Vec<(PathBuf, &'static str)>,
}

/// Where links and small files of ours can outlast the process.
pub fn cache_folder() -> Result<PathBuf> {
    let absolute = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    Ok(cache.ok_or_else(|| Diagnostic::new("neither HOME nor XDG_CACHE_HOME is set"))?.join("warpsmith"))
}

impl StandIn {
    /// Makes the folder, unless it is there. `program` is the `warpsmith` program.
    pub fn prepare(program: &Path) -> Result<StandIn> {
        let headers = Headers::find(false);
        let mut contents = Contents::default();
        contents.add_own_files(&headers);
        let script = nvcc_script(program, hash_of(&contents));
        let real = toolkit::root();
        // Within `warpsmith exec`, the toolkit that is found is this folder.
        let is_ours = |root: &&PathBuf| fs::read(root.join("bin/nvcc")).is_ok_and(|found| found.ends_with(&script));
        if let Some(root) = real.as_ref().filter(|root| root.join("warpsmith").is_dir()).filter(is_ours) {
            return Ok(StandIn { root: root.clone(), headers });
        }
        contents.add_own_libraries(program.parent().unwrap_or(program), Version::of(&headers));
        contents.add_real_parts(real.as_deref(), &headers);
        let cache = cache_folder()?;
        let root = cache.join(format!("toolkit-{:016x}", hash_of(&(&contents, program))));
        if !root.is_dir() {
            let script = [b"#!/bin/sh\nexport CUDA_PATH=", &quoted(&root)[..], b"\n", &script].concat();
            contents
                .write(&cache, &root, &script)
                .map_err(|error| Diagnostic::new(format!("cannot make {}: {error}", root.display())))?;
        }
        Ok(StandIn { root, headers })
    }

    pub fn programs(&self) -> PathBuf {
        self.root.join("bin")
    }

    pub fn libraries(&self) -> PathBuf {
        self.root.join("lib64")
    }

    /// The folders for a compiler of C or C++.
    pub(crate) fn header_folders(&self) -> Vec<PathBuf> {
        ["include", "include/cccl"].map(|name| self.root.join(name)).into_iter().filter(|path| path.is_dir()).collect()
    }

    pub(crate) fn own_headers(&self) -> PathBuf {
        self.root.join("warpsmith")
    }

    pub(crate) fn nvcc_macros(&self) -> PathBuf {
        self.own_headers().join(NVCC_MACROS.0)
    }

    /// That of the headers.
    pub(crate) fn version(&self) -> Version {
        Version::of(&self.headers)
    }
}

impl Contents {
    fn add_own_files(&mut self, headers: &Headers) {
        let files = headers.own_files().chain([NVCC_MACROS]).chain(SPARE_HEADERS);
        self.files.extend(files.map(|(name, text)| (Path::new("warpsmith").join(name), text)));
        // Build systems link the device's runtime whether or not it is used. This is an empty archive.
        self.files.push(("lib64/libcudadevrt.a".into(), "!<arch>\n"));
    }

    fn add_own_libraries(&mut self, home: &Path, version: Version) {
        for library in Library::runtimes(version).into_iter().chain([Library::DRIVER, Library::static_runtime(version)])
        {
            library.names.iter().for_each(|name| self.link(Path::new("lib64").join(name), home.join(library.file)));
        }
        self.link("lib64/stubs/libcuda.so", home.join(Library::DRIVER.file));
        self.link("lib", "lib64");
    }

    fn add_real_parts(&mut self, real: Option<&Path>, headers: &Headers) {
        match headers.toolkit.as_ref().and_then(|folders| folders.last()) {
            Some(include) => self.link_if_there("include", include),
            None => self.link("include", "warpsmith"),
        }
        toolkit::ptxas().iter().for_each(|ptxas| self.link_if_there("bin/ptxas", ptxas));
        match real.map(|real| real.join("nvvm")).filter(|nvvm| nvvm.join("libdevice").is_dir()) {
            Some(nvvm) => self.link_if_there("nvvm", &nvvm),
            None if let Ok(file) = toolkit::libdevice() => self.link_if_there("nvvm/libdevice/libdevice.10.bc", &file),
            // CMake insists on the folder.
            None => self.files.push(("nvvm/libdevice/.empty".into(), "")),
        }
        let Some(real) = real else { return };
        self.link_if_there("extras", &real.join("extras"));
        for tool in TOOLS.map(|name| Path::new("bin").join(name)) {
            self.link_if_there(&tool, &real.join(&tool));
        }
        for folder in ["lib64", "lib"].map(|name| real.join(name)) {
            let mut names: Vec<OsString> =
                folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name()).collect();
            names.sort();
            // The folder may be one for all of a system's libraries.
            names.retain(|name| {
                ["libcu", "libnv", "libnpp"].iter().any(|start| name.to_string_lossy().starts_with(start))
            });
            names.iter().for_each(|name| self.link_if_there(Path::new("lib64").join(name), &folder.join(name)));
        }
    }

    /// The first link or file of a name stands.
    fn link(&mut self, name: impl Into<PathBuf>, target: impl Into<PathBuf>) {
        let name = name.into();
        if !self.links.iter().map(|it| &it.0).chain(self.files.iter().map(|it| &it.0)).any(|taken| *taken == name) {
            self.links.push((name, target.into()));
        }
    }

    fn link_if_there(&mut self, name: impl Into<PathBuf>, target: &Path) {
        if let Ok(target) = target.canonicalize() {
            self.link(name, target);
        }
    }

    /// Builds run side by side, so the folder appears whole or not at all.
    fn write(&self, cache: &Path, root: &Path, script: &[u8]) -> io::Result<()> {
        fs::create_dir_all(cache)?;
        let draft = tempfile::tempdir_in(cache)?;
        let place = |name: &Path| {
            let path = draft.path().join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all).map(|()| path)
        };
        self.files.iter().try_for_each(|(name, text)| fs::write(place(name)?, text))?;
        self.links.iter().try_for_each(|(name, target)| symlink(target, place(name)?))?;
        let nvcc = place(Path::new("bin/nvcc"))?;
        fs::write(&nvcc, script)?;
        fs::set_permissions(nvcc, fs::Permissions::from_mode(0o755))?;
        fs::rename(draft.path(), root).or_else(|error| if root.is_dir() { Ok(()) } else { Err(error) })
    }
}

/// The end of the script, by which a folder is known to be for this program and these headers.
fn nvcc_script(program: &Path, headers: u64) -> Vec<u8> {
    [format!("# Headers {headers:016x}\nexec ").as_bytes(), &quoted(program), b" cc \"$@\"\n"].concat()
}

/// Only a NUL cannot be quoted, and no path has one.
fn quoted(path: &Path) -> Vec<u8> {
    shlex::bytes::try_quote(path.as_os_str().as_encoded_bytes()).unwrap_or_default().into_owned()
}

pub(crate) fn hash_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
