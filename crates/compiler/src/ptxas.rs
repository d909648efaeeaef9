//! From PTX to a cubin, through NVIDIA's assembler.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::{Arch, PtxTarget, Version};

use crate::toolkit;

pub struct Cubin {
    pub bytes: Vec<u8>,
    /// What ptxas printed: its warnings, and what options such as `-v` ask for.
    pub log: String,
}

/// Runs ptxas, with `options` after our own. Its errors become the diagnostic.
pub fn assemble(program: &Path, ptx: &[u8], arch: Arch, options: &[String]) -> Result<Cubin> {
    let run = || -> io::Result<Result<Cubin>> {
        let folder = tempfile::tempdir()?;
        let (input, output) = (folder.path().join("kernel.ptx"), folder.path().join("kernel.cubin"));
        fs::write(&input, ptx)?;
        let mut command = Command::new(program);
        command.arg(format!("--gpu-name={arch}")).arg(&input).arg("--output-file").arg(&output).args(options);
        let ended = command.stdin(Stdio::null()).output()?;
        let log = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat())
            .replace(&*input.to_string_lossy(), "kernel.ptx");
        if !ended.status.success() {
            let report = format!("{} failed ({}):\n{}", program.display(), ended.status, log.trim_end());
            return Ok(Err(Diagnostic::new(report)));
        }
        Ok(Ok(Cubin { bytes: fs::read(output)?, log }))
    };
    run().map_err(|error| toolkit::cannot_run(program, &error))?
}

/// What a fatbin says of PTX for `arch`, and of its cubin.
pub fn target_of(ptx: &[u8], arch: Arch) -> PtxTarget {
    let stated = warpsmith_ptx::stated_version(ptx);
    PtxTarget { arch, version: stated.map_or(arch.first_version(), |(major, minor)| Version::new(major, minor)) }
}
