//! A folder laid out as a CUDA toolkit, with our `nvcc` and our libraries, and links to the rest of the real one.

use std::fs;
use std::path::{Path, PathBuf};

use warpsmith_base::Result;
use warpsmith_compiler::{Headers, cache_folder, hash_of, toolkit};

use crate::cache::Contents;
use crate::libraries::{Installation, Library};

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

impl StandIn {
    /// Makes the folder, unless it is there.
    pub fn prepare(installation: &Installation) -> Result<StandIn> {
        let headers = Headers::find(false);
        let mut contents = Contents::default();
        contents.add_own_files(&headers);
        let script = nvcc_script(&installation.program, hash_of(&contents));
        let real = toolkit::root();
        // Within `warpsmith exec`, the toolkit that is found is this folder.
        let is_ours = |root: &&PathBuf| fs::read(root.join("bin/nvcc")).is_ok_and(|found| found.ends_with(&script));
        if let Some(root) = real.as_ref().filter(|root| root.join("warpsmith").is_dir()).filter(is_ours) {
            return Ok(StandIn { root: root.clone(), headers });
        }
        contents.add_own_libraries(&installation.libraries, Version::of(&headers).major);
        contents.add_real_parts(real.as_deref(), &headers);
        let root = cache_folder("toolkit", &(&contents, &installation.program))?;
        let script = [b"#!/bin/sh\nexport CUDA_PATH=", &quoted(&root)[..], b"\n", &script].concat();
        contents.scripts.push(("bin/nvcc".into(), script));
        contents.provide(&root)?;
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
    pub fn version(&self) -> Version {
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

    fn add_own_libraries(&mut self, home: &Path, major: u32) {
        for library in Library::runtimes(major).into_iter().chain([Library::DRIVER, Library::static_runtime(major)]) {
            library.names.iter().for_each(|name| self.link(Path::new("lib64").join(name), home.join(library.file)));
        }
        self.link("lib64/stubs/libcuda.so", home.join(Library::DRIVER.file));
        self.link("lib", "lib64");
    }

    fn add_real_parts(&mut self, real: Option<&Path>, headers: &Headers) {
        match headers.toolkit.as_deref() {
            Some(folders @ [.., main]) if folders.iter().all(|folder| folder.starts_with(main)) => {
                self.link_if_there("include", main);
            }
            // Each of CUDA 12's wheels has a part of the headers.
            Some(folders) => folders.iter().for_each(|folder| self.link_entries("include", folder, |_| true)),
            None => self.link("include", "warpsmith"),
        }
        if let Some(ptxas) = toolkit::ptxas().ok().and_then(|found| found.canonicalize().ok()) {
            self.scripts.push(("bin/ptxas".into(), ptxas_script(&ptxas)));
        }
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
        // The folder may be one for all of a system's libraries.
        let is_nvidias = |name: &str| ["libcu", "libnv", "libnpp"].iter().any(|start| name.starts_with(start));
        ["lib64", "lib"].iter().for_each(|name| self.link_entries("lib64", &real.join(name), is_nvidias));
    }

    fn link_entries(&mut self, into: &str, folder: &Path, is_wanted: impl Fn(&str) -> bool) {
        let mut names: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name()).collect();
        names.retain(|name| is_wanted(&name.to_string_lossy()));
        names.sort();
        names.iter().for_each(|name| self.link_if_there(Path::new(into).join(name), &folder.join(name)));
    }
}

/// The end of the script, by which a folder is known to be for this program and these headers.
fn nvcc_script(program: &Path, headers: u64) -> Vec<u8> {
    [format!("# Headers {headers:016x}\nexec ").as_bytes(), &quoted(program), b" cc \"$@\"\n"].concat()
}

/// The CPU needs PTX, and ptxas leaves that in a cubin if it has `-lineinfo` or `-g`. It warns if it has both.
fn ptxas_script(real: &Path) -> Vec<u8> {
    let start = r#"#!/bin/sh
case " $* " in
  *" -g "* | *" --device-debug "*) ;;
  *) [ "$WARPSMITH_DEVICE" != cpu ] || set -- -lineinfo "$@" ;;
esac
exec "#;
    [start.as_bytes(), &quoted(real), b" \"$@\"\n"].concat()
}

/// Only a NUL cannot be quoted, and no path has one.
fn quoted(path: &Path) -> Vec<u8> {
    shlex::bytes::try_quote(path.as_os_str().as_encoded_bytes()).unwrap_or_default().into_owned()
}
