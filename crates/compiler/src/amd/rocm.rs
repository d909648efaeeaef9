//! Finding the parts of ROCm where people have them. No program is started for that.

use std::path::{Path, PathBuf};

use warpsmith_base::{Diagnostic, Result};

use crate::toolkit::{folder_in, versions};

/// One of the device libraries.
pub fn library(name: &str) -> Result<PathBuf> {
    let places = |root: PathBuf| {
        // Newer releases keep them with clang's own files.
        let of_clang = versions(&root.join("lib/llvm/lib/clang"), "").into_iter().map(|it| it.join("lib"));
        [root.clone(), root.join("lib"), root.join("lib/llvm")]
            .into_iter()
            .chain(of_clang)
            .map(|it| it.join("amdgcn/bitcode"))
    };
    let folders = folder_in("HIP_DEVICE_LIB_PATH").into_iter().chain(roots().flat_map(places));
    folders.map(|folder| folder.join(name)).find(|path| path.is_file()).ok_or_else(|| {
        Diagnostic::new(format!("ROCm's {name} was not found"))
            .with_help("set ROCM_PATH to a folder that has the device libraries in amdgcn/bitcode")
            .with_help("or name the file with `--link`")
    })
}

/// The folder whose `include` has HIP's headers.
pub fn with_headers() -> Option<PathBuf> {
    folder_in("HIP_PATH").into_iter().chain(roots()).find(|root| root.join("include/hip/hip_runtime.h").is_file())
}

/// Where the user has pointed at one, no other counts.
fn roots() -> impl Iterator<Item = PathBuf> {
    let usual = || {
        let versioned = versions(Path::new("/opt"), "rocm-");
        ["/opt/rocm".into()]
            .into_iter()
            .chain(versioned)
            .chain(folder_in("CONDA_PREFIX"))
            .chain(["/usr".into()])
            .collect()
    };
    folder_in("ROCM_PATH").map_or_else(usual, |root| vec![root]).into_iter()
}
