//! Measures our libNVVM beside NVIDIA's, in one process, on the IR that Numba makes of `bench/numba_kernels.py`.

// Both libraries are called through their C API.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use libloading::Library;

use super::Workshop;
use crate::measure::geometric_mean;

const RUNS: usize = 9;

/// What Numba gives libNVVM for one kernel.
struct Compilation<'a> {
    modules: Vec<Vec<u8>>,
    options: Vec<CString>,
    libdevice: &'a [u8],
}

pub fn run(workshop: &Workshop, python: &Path) -> Result<()> {
    let program = workshop.program;
    let toolkit = workshop.folder.join("cuda");
    let libdevice = fs::read(toolkit.join("nvvm/libdevice/libdevice.10.bc")).context("no libdevice")?;
    let paths = [program.with_file_name("libwarpsmith_nvvm.so"), toolkit.join("nvvm/lib64/libnvvm.so")];
    // SAFETY: both are libraries that the user named, and neither is ever unloaded.
    let [ours, theirs] = paths.map(|path| unsafe { Library::new(path) }.map(|it| &*Box::leak(Box::new(it))));
    let libraries = [ours?, theirs?];
    let scratch = tempfile::tempdir()?;
    let mut rows = Vec::new();
    for path in make_programs(program, python, &toolkit, scratch.path())? {
        let options = fs::read_to_string(path.join("options"))?;
        let options = options.split_whitespace().map(CString::new).collect::<Result<_, _>>()?;
        let modules = entries(&path)?.into_iter().filter(|file| file.extension().is_some()).map(fs::read);
        let job = Compilation { modules: modules.collect::<Result<_, _>>()?, options, libdevice: &libdevice };
        let mut least = [f64::MAX; 2];
        for side in [0, 1].repeat(RUNS) {
            least[side] = job.seconds(libraries[side]).with_context(|| path.display().to_string())?.min(least[side]);
        }
        report(&path.file_stem().unwrap_or_default().to_string_lossy(), least);
        rows.push(least);
    }
    report("geometric mean", [0, 1].map(|side| geometric_mean(rows.iter().map(|row| row[side]))));
    Ok(())
}

/// The kernels run on the way, which shows that what we compile them to is right.
fn make_programs(program: &Path, python: &Path, toolkit: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut command = Command::new(program);
    command.args(["exec", "--"]).arg(python).arg(crate::root().join("bench/numba_kernels.py")).arg(folder);
    ensure!(command.env("CUDA_HOME", toolkit).stdout(Stdio::null()).status()?.success(), "Numba failed");
    entries(folder)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

impl Compilation<'_> {
    /// The CPU time of all the calls that Numba makes, in its order.
    fn seconds(&self, nvvm: &Library) -> Result<f64> {
        macro_rules! call {
            ($name:ident($($argument:expr => $type:ty),*)) => {
                // SAFETY: these are the signatures in `nvvm.h`, and each pointer is valid for what it says.
                let status = unsafe { nvvm.get::<unsafe extern "C" fn($($type),*) -> c_int>(stringify!($name))?($($argument),*) };
                ensure!(status == 0, "{} gives {status}", stringify!($name));
            };
        }
        type Words = *const *const c_char;
        let options: Vec<_> = self.options.iter().map(|option| option.as_ptr()).collect();
        let count = options.len() as c_int;
        let options = options.as_ptr();
        let name = c"".as_ptr();
        let libdevice = self.libdevice;
        let mut program = 0;
        let mut size = 0;
        let started = cpu_seconds();
        call!(nvvmCreateProgram(&mut program => *mut usize));
        for module in &self.modules {
            call!(nvvmAddModuleToProgram(program => usize, module.as_ptr() => _, module.len() => usize, name => _));
        }
        call!(nvvmVerifyProgram(program => usize, count => c_int, options => Words));
        call!(nvvmLazyAddModuleToProgram(program => usize, libdevice.as_ptr() => _, libdevice.len() => usize, name => _));
        call!(nvvmCompileProgram(program => usize, count => c_int, options => Words));
        call!(nvvmGetCompiledResultSize(program => usize, &mut size => *mut usize));
        let mut ptx = vec![0u8; size];
        call!(nvvmGetCompiledResult(program => usize, ptx.as_mut_ptr() => *mut u8));
        call!(nvvmDestroyProgram(&mut program => *mut usize));
        Ok(cpu_seconds() - started)
    }
}

/// A busy machine would stretch the wall time of a long call more than that of a short one.
fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64
}

fn report(name: &str, [ours, theirs]: [f64; 2]) {
    let times = format!("{:.2}/{:.2} ms", 1e3 * ours, 1e3 * theirs);
    println!("{name:20} {times:>18}, {:5.1} times as fast", theirs / ours);
}
