//! One clang, and how it is told to parse CUDA source for the device or for the host.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use warpsmith_base::Result;
use warpsmith_ptx::{Arch, Variant, Version};

use crate::options::feature_for;
use crate::toolkit;

/// What nvcc takes, at most with a warning, and clang by default refuses.
const LENIENCE: [&str; 9] = [
    "-Wno-unknown-warning-option",
    "-Wno-c++11-narrowing",
    "-Wno-register",
    "-Wno-reserved-user-defined-literal",
    "-Wno-invalid-constexpr",
    "-Wno-missing-template-arg-list-after-template-kw",
    "-Wno-error=non-pod-varargs",
    "-Wno-error=address-of-temporary",
    "-Wno-error=return-mismatch",
];

pub struct Frontend {
    pub program: PathBuf,
    /// The major one.
    pub version: u32,
}

impl Frontend {
    pub(super) fn new(program: PathBuf) -> Result<Frontend> {
        let version = major_version(&program).map_err(|error| toolkit::cannot_run(&program, &error))?;
        Ok(Frontend { program, version })
    }

    /// The command lacks its headers, its input and its output.
    pub fn for_device(&self, arch: Arch, flushes_subnormals: bool) -> Command {
        let mut command = self.for_either(arch);
        // Below -O1 clang would mark every function as one not to inline or optimise.
        command.args(["--cuda-device-only", "-O3", "-gline-tables-only"]);
        command.args(["-U__CUDA_ARCH__", &format!("-D__CUDA_ARCH__={}0", arch.sm())]);
        command.args(["-Xclang", "-target-feature", "-Xclang", &feature_for(newest_ptx(self.version))]);
        command.args(flushes_subnormals.then_some("-fcuda-flush-denormals-to-zero"));
        command
    }

    /// As [`Frontend::for_device`], for the host's side of code that is for `arch`.
    pub fn for_host(&self, arch: Arch) -> Command {
        let mut command = self.for_either(arch);
        command.arg("--cuda-host-only");
        command
    }

    fn for_either(&self, arch: Arch) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-x", "cuda", "-nocudalib", "-Xclang", "-disable-llvm-passes", "-Wno-unknown-cuda-version"]);
        // clang has no names for families. What a family lacks, our own back end refuses.
        let suffix = if arch.variant() == Variant::Base { "" } else { "a" };
        // Nor does it know sm_107, which has all that sm_103 has.
        let sm = if arch.sm() == 107 { 103 } else { arch.sm() };
        command.arg(format!("--cuda-gpu-arch=sm_{sm}{suffix}")).args(LENIENCE);
        command
    }
}

fn major_version(program: &Path) -> io::Result<u32> {
    let printed = Command::new(program).arg("-dumpversion").stdin(Stdio::null()).output()?.stdout;
    let major = String::from_utf8_lossy(&printed).trim().split('.').next().and_then(|major| major.parse().ok());
    major.ok_or_else(|| io::Error::other("it does not give its version as clang does"))
}

/// clang refuses a builtin that is newer than the PTX version it is told of. We check that later, so it is told of
/// the newest that it knows.
fn newest_ptx(clang_version: u32) -> Version {
    match clang_version {
        ..11 => Version::new(6, 3),
        11..14 => Version::new(7, 0),
        14..16 => Version::new(7, 5),
        16 => Version::new(7, 8),
        17 | 18 => Version::new(8, 1),
        19 => Version::new(8, 5),
        20 => Version::new(8, 7),
        21 => Version::new(8, 8),
        22.. => Version::new(9, 0),
    }
}
