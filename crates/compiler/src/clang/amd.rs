//! How clang is told to parse HIP and OpenCL C.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use warpsmith_amdgpu::isa::Isa;
use warpsmith_amdgpu::target::{TRIPLE, TargetId};

use super::headers::{OWN_FOLDER_NAME, OwnFile};
use super::precompiled::without_comments;
use super::{Frontend, Language, as_operand};
use crate::Options;

const RUNTIME_HEADER: OwnFile = ("hip/hip_runtime.h", include_str!("include/hip_runtime.h"));
/// The files that [`add_own_headers`] needs in its folder.
pub(super) const OWN_FILES: [OwnFile; 1] = [RUNTIME_HEADER];

impl Frontend {
    /// The command lacks its headers, its input and its output.
    pub(super) fn for_amd(&self, language: Language, target: TargetId, options: &Options) -> Command {
        let mut command = Command::new(&self.program);
        let wave64 = Isa::new(target.processor.set(), options.amd.wave64).wave64;
        if language == Language::Hip {
            command.args(["-x", "hip", "--cuda-device-only", "-fuse-cuid=none", &format!("--offload-arch={target}")]);
            command.args(options.flush_subnormals.then_some("-fgpu-flush-denormals-to-zero"));
            // Older headers of HIP count on a macro that newer clangs lack.
            command.args(
                (self.version >= 22).then(|| format!("-D__AMDGCN_WAVEFRONT_SIZE={}", if wave64 { 64 } else { 32 })),
            );
        } else {
            command.args([
                "-x",
                "cl",
                "-cl-kernel-arg-info",
                &format!("--target={TRIPLE}"),
                &format!("-mcpu={target}"),
            ]);
            command.args(options.flush_subnormals.then_some("-cl-denorms-are-zero"));
        }
        // Below -O1 clang would mark every function as one not to inline or optimise.
        command.args(["-nogpulib", "-O3", "-Xclang", "-disable-llvm-passes", "-gline-tables-only"]);
        command.args(options.amd.wave64.then_some("-mwavefrontsize64"));
        command.args((options.arithmetic.contract == Some(false)).then_some("-ffp-contract=off"));
        command
    }
}

/// Tells clang of ROCm's headers for HIP.
pub(super) fn add_rocm_headers(command: &mut Command, root: &Path) {
    command.arg(joined("--rocm-path=", root, "")).arg("-idirafter").arg(as_operand(&root.join("include")));
}

/// Our headers for HIP, for where ROCm has none.
pub(super) fn add_own_headers(command: &mut Command, folder: &Path) {
    // The folder's name is new each time, and must not reach the output.
    command.arg(joined("-fdebug-prefix-map=", folder, &format!("={OWN_FOLDER_NAME}")));
    command.args(["-nogpuinc", "-isystem"]).arg(folder).args(["-include", RUNTIME_HEADER.0]);
}

fn joined(option: &str, path: &Path, rest: &str) -> OsString {
    OsString::from_iter([option.as_ref(), path.as_os_str(), rest.as_ref()])
}

/// HIP's main header, if nothing but comments comes before the source's `#include` of it.
pub(super) fn first_include(source: &[u8], path: &Path) -> Option<&'static str> {
    let name = RUNTIME_HEADER.0;
    let code = without_comments(&String::from_utf8_lossy(source));
    let directive = code.trim_start_matches('\u{feff}').trim_start().lines().next()?;
    let operand = directive.strip_prefix('#')?.trim_start().strip_prefix("include")?.trim();
    let is_found_beside = || path.with_file_name(name).exists();
    (operand == format!("<{name}>") || operand == format!("\"{name}\"") && !is_found_beside()).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runtime_header_counts_only_if_it_comes_first() {
        let is_first = |source: &str| first_include(source.as_bytes(), Path::new("/no/k.hip")).is_some();
        assert!(is_first("\u{feff}// A licence.\r\n/* More\n of it. */\n# include <hip/hip_runtime.h> // Why.\r\n"));
        assert!(is_first("#include \"hip/hip_runtime.h\"\n"));
        assert!(!is_first("#define NDEBUG\n#include <hip/hip_runtime.h>\n"));
        assert!(!is_first("// This goes on. \\\n#include <hip/hip_runtime.h>\n"));
    }
}
