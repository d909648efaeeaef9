//! From PTX to a cubin, through NVIDIA's assembler.

use std::num::NonZero;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::{Arch, PtxTarget, Version};

use crate::toolkit;

/// ptxas gives each thread whole functions.
const FEWEST_KERNELS_FOR_THREADS: usize = 3;

pub struct Cubin {
    pub bytes: Vec<u8>,
    /// What ptxas printed: its warnings, and what options such as `-v` ask for.
    pub log: String,
}

/// Runs ptxas, with `options` after our own, on at most `threads`; by default, on every core. Its errors become the
/// diagnostic. The bytes are the same for any number of threads.
pub fn assemble(
    program: &Path,
    ptx: &[u8],
    arch: Arch,
    options: &[String],
    threads: Option<NonZero<usize>>,
) -> Result<Cubin> {
    let kernels = ptx.split(|&byte| byte == b'\n').filter(|line| is_start_of_kernel(line)).count();
    if kernels >= FEWEST_KERNELS_FOR_THREADS && !options.iter().any(|option| forbids_threads(option)) {
        let count = thread_count(threads, kernels);
        let options = [options, &[format!("--split-compile={count}")]].concat();
        // An older ptxas lacks the option, and on one thread errors come in order.
        if let Ok(mut cubin) = run(program, ptx, arch, &options) {
            hide_thread_count(&mut cubin.bytes, count);
            return Ok(cubin);
        }
    }
    run(program, ptx, arch, options)
}

fn is_start_of_kernel(line: &[u8]) -> bool {
    line.starts_with(b".") && line.split(u8::is_ascii_whitespace).take(2).any(|word| word == b".entry")
}

/// With threads, ptxas lays out relocatable code in another way. The user may also have chosen their number.
fn forbids_threads(option: &str) -> bool {
    let name = option.trim_start_matches('-').split('=').next();
    matches!(name, Some("c" | "compile-only" | "ewp" | "extensible-whole-program" | "split-compile"))
}

/// One digit, so that it can be hidden in place. To ptxas, 0 means every core.
fn thread_count(threads: Option<NonZero<usize>>, kernels: usize) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    match threads.map_or(cores, NonZero::get).min(kernels) {
        few @ ..=9 => few,
        _ if threads.is_none_or(|threads| threads.get() >= cores) => 0,
        _ => 9,
    }
}

/// Newer cubins have a note that holds ptxas's options.
fn hide_thread_count(cubin: &mut [u8], count: usize) {
    let file = ElfFile64::<Endianness>::parse(&*cubin).ok();
    let note = file.and_then(|file| file.section_by_name(".note.nv.tkinfo")?.file_range());
    let note =
        note.and_then(|(start, size)| cubin.get_mut(start as usize..(start + size) as usize)).unwrap_or_default();
    let option = format!("-split-compile {count}");
    if let Some(at) = note.windows(option.len()).position(|bytes| bytes == option.as_bytes()) {
        note[at + option.len() - 1] = b'0';
    }
}

fn run(program: &Path, ptx: &[u8], arch: Arch, options: &[String]) -> Result<Cubin> {
    let attempt = || -> io::Result<Result<Cubin>> {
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
    attempt().map_err(|error| toolkit::cannot_run(program, &error))?
}

/// What a fatbin says of PTX for `arch`, and of its cubin.
pub fn target_of(ptx: &[u8], arch: Arch) -> PtxTarget {
    let stated = warpsmith_ptx::stated_version(ptx);
    PtxTarget { arch, version: stated.map_or(arch.first_version(), |(major, minor)| Version::new(major, minor)) }
}
