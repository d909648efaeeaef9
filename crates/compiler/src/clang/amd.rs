//! How clang is told to parse HIP and OpenCL C.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use warpsmith_amdgpu::isa::Isa;
use warpsmith_amdgpu::target::{TRIPLE, TargetId};

use super::{Frontend, Language, as_operand};
use crate::Options;
use crate::amd::rocm;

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

/// ROCm's headers for HIP, or ours where there are none. Ours are written to `folder`.
pub(super) fn add_headers(command: &mut Command, language: Language, folder: &Path) -> io::Result<()> {
    let joined =
        |option: &str, path: &Path, rest: &str| OsString::from_iter([option.as_ref(), path.as_os_str(), rest.as_ref()]);
    if language != Language::Hip {
        return Ok(());
    }
    if let Some(root) = rocm::with_headers() {
        command.arg(joined("--rocm-path=", &root, "")).arg("-idirafter").arg(as_operand(&root.join("include")));
        return Ok(());
    }
    // The folder's name is new each time, and must not reach the output.
    command.arg(joined("-fdebug-prefix-map=", folder, "=/warpsmith"));
    command.args(["-nogpuinc", "-isystem"]).arg(folder).args(["-include", "hip/hip_runtime.h"]);
    fs::create_dir(folder.join("hip"))?;
    fs::write(folder.join("hip/hip_runtime.h"), include_str!("include/hip_runtime.h"))
}
