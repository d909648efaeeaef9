//! CUDA source. The user's clang parses it and runs none of its passes; all that follows is ours.

mod dependencies;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use warpsmith_base::{Diagnostic, DiagnosticKind, Result, Source};
use warpsmith_ptx::{Arch, Variant, Version};

use crate::options::{Options, feature_for};
use crate::toolkit;

/// What stands in for the toolkit's headers where there are none.
const PRELUDE: &str = concat!(include_str!("prelude.h"), include_str!("maths.h"));
const OWN_MATHS: &str = include_str!("own_maths.h");
/// With the prelude there is nothing left for these to declare.
const EMPTY_HEADERS: [&str; 4] = ["cuda.h", "cuda_runtime.h", "device_launch_parameters.h", "vector_types.h"];
/// clang includes these of a toolkit and needs nothing in them. pip's wheels lack the first, and CUDA 13 the second.
const OPTIONAL_HEADERS: [&str; 2] = ["curand_mtgp32_kernel.h", "texture_fetch_functions.h"];

/// The first clang that parses the headers of CUDA 12.
const OLDEST_FOR_TOOLKIT: u32 = 16;

#[derive(Clone, Debug, Default)]
pub struct Clang {
    /// `None` takes `clang`, or else the newest `clang-NN` on the path.
    pub program: Option<PathBuf>,
    pub include_folders: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
    /// Such as `c++20`.
    pub standard: Option<String>,
    /// Whether the user names libraries, which may supply what libdevice does.
    pub has_libraries: bool,
}

pub struct ParsedCuda {
    pub bitcode: Vec<u8>,
    pub warnings: String,
}

/// One file, and how to parse it.
struct Parse<'a> {
    clang: &'a Clang,
    options: &'a Options,
    source: Source<'a>,
    path: &'a Path,
    arch: Arch,
    /// The folders of its headers.
    toolkit: Option<Vec<PathBuf>>,
}

impl Clang {
    /// `source` is what was read from `path`, which may have been a pipe. The files that clang reads are added to `read`.
    pub fn parse(&self, source: Source, path: &Path, options: &Options, read: &mut Vec<PathBuf>) -> Result<ParsedCuda> {
        let arch = options.arch.unwrap_or(Arch::DEFAULT);
        let parse = Parse { clang: self, options, source, path, arch, toolkit: toolkit::header_folders() };
        let mut passed_over = Vec::new();
        for program in self.candidates() {
            let cannot_run = |error| toolkit::cannot_run(&program, &error);
            let version = major_version(&program).map_err(cannot_run)?;
            if self.program.is_none() && parse.toolkit.is_some() && version < OLDEST_FOR_TOOLKIT {
                passed_over.push(format!("{} is too old for the toolkit's headers", program.display()));
                continue;
            }
            let ended = parse.run(&program, version, read).map_err(cannot_run)?;
            let report = String::from_utf8_lossy(&ended.stderr).into_owned();
            if ended.status.success() {
                return Ok(ParsedCuda { bitcode: ended.stdout, warnings: report });
            }
            if !report.lines().next().is_some_and(|line| line.contains("unsupported CUDA gpu architecture")) {
                let report = format!("{} could not parse {}:\n{}", program.display(), source.name, report.trim_end());
                return Err(Diagnostic::new(report));
            }
            passed_over.push(format!("{} is too old for {arch}", program.display()));
        }
        let fault =
            Diagnostic::new(format!("{} is CUDA source, and no clang that can parse it was found", source.name));
        let fault = passed_over.into_iter().fold(fault, Diagnostic::with_help);
        Err(fault
            .of_kind(DiagnosticKind::Tool)
            .with_help("install a recent clang, or name one with `--clang` or $CLANG"))
    }

    fn candidates(&self) -> Vec<PathBuf> {
        if let Some(named) = &self.program {
            return vec![named.clone()];
        }
        let folders = toolkit::paths_in("PATH");
        let numbered = folders.iter().flat_map(|folder| toolkit::versions(folder, "clang-"));
        toolkit::program_in(folders.clone(), "clang").into_iter().chain(numbered).collect()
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

impl Parse<'_> {
    fn run(&self, program: &Path, version: u32, read: &mut Vec<PathBuf>) -> io::Result<Output> {
        let folder = tempfile::tempdir()?;
        let mut command = Command::new(program);
        // Below -O1 clang would mark every function as one not to inline or optimise.
        command.args(["-x", "cuda", "--cuda-device-only", "-nocudalib", "-O3", "-Xclang", "-disable-llvm-passes"]);
        command.args(["-c", "-emit-llvm", "-gline-tables-only", "-Wno-unknown-cuda-version", "-o", "-"]);
        self.add_target(&mut command, newest_ptx(version));
        self.add_user_options(&mut command);
        self.add_headers(&mut command, folder.path())?;
        let rule = folder.path().join("dependencies");
        command.args(["-MD", "-MT", "out", "-MF"]).arg(&rule);
        if self.path.as_os_str() != "-" && self.path.is_file() {
            command.arg(as_operand(self.path)).stdin(Stdio::null());
        } else {
            let copy = folder.path().join("input");
            fs::write(&copy, self.source.bytes)?;
            command.arg("-").stdin(File::open(copy)?);
        }
        command.output().inspect(|_| read.extend(dependencies::paths_in(&rule)))
    }

    fn add_target(&self, command: &mut Command, ptx: Version) {
        // clang has no names for families. What a family lacks, our own back end refuses.
        let suffix = if self.arch.variant() == Variant::Base { "" } else { "a" };
        // Nor does it know sm_107, which has all that sm_103 has.
        let sm = self.arch.sm();
        command.arg(format!("--cuda-gpu-arch=sm_{}{suffix}", if sm == 107 { 103 } else { sm }));
        command.args(["-U__CUDA_ARCH__", &format!("-D__CUDA_ARCH__={sm}0")]);
        command.args(["-Xclang", "-target-feature", "-Xclang", &feature_for(ptx)]);
        command.args(self.options.flush_subnormals.then_some("-fcuda-flush-denormals-to-zero"));
    }

    fn add_user_options(&self, command: &mut Command) {
        for folder in &self.clang.include_folders {
            command.arg("-I").arg(as_operand(folder));
        }
        command.args(self.clang.definitions.iter().map(|definition| format!("-D{definition}")));
        command.args(self.clang.standard.iter().map(|standard| format!("-std={standard}")));
    }

    fn add_headers(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        // clang would look for a whole toolkit, laid out in one way. It is shown none, and given the headers.
        let mut cuda_path = OsString::from("--cuda-path=");
        cuda_path.push(folder);
        // The folder's name is new each time, and must not reach the output.
        let mut renaming = OsString::from("-fdebug-prefix-map=");
        renaming.extend([folder.as_os_str(), "=/warpsmith".as_ref()]);
        command.arg("-nocudainc").arg(cuda_path).arg(renaming);
        let write_empty = |names: &[&str]| names.iter().try_for_each(|name| fs::write(folder.join(name), ""));
        if let Some(headers) = &self.toolkit {
            headers.iter().for_each(|headers| _ = command.arg("-isystem").arg(as_operand(headers)));
            command.args(["-include", "__clang_cuda_runtime_wrapper.h", "-idirafter"]).arg(folder);
            // With nvcc, a kernel has `new` and `delete` without asking.
            command.args(["-include", "new"]);
            // Told of no version, clang would look for CUDA 9.0's way to launch a kernel.
            command.args(["-Xclang", "-target-sdk-version=11.0"]);
            return write_empty(&OPTIONAL_HEADERS);
        }
        let has_libdevice = self.clang.has_libraries || toolkit::libdevice().is_ok();
        let prelude = folder.join("warpsmith_prelude.h");
        fs::write(&prelude, [PRELUDE, if has_libdevice { "" } else { OWN_MATHS }].concat())?;
        command.arg("-include").arg(prelude).arg("-isystem").arg(folder);
        write_empty(&EMPTY_HEADERS)
    }
}

/// To clang, a word that starts with `-` is an option, and one with `@` a file of options.
fn as_operand(path: &Path) -> PathBuf {
    let is_mistakable = matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@' | b'=', ..]);
    if is_mistakable { Path::new(".").join(path) } else { path.to_owned() }
}
