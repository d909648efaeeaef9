//! CUDA, HIP and OpenCL C. The user's clang parses it and runs none of its passes; all that follows is ours.

mod amd;
mod dependencies;
mod frontend;
mod headers;
mod invocation;
mod precompiled;
mod repairs;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub use dependencies::{escaped_for_make, prerequisites_in};
pub use frontend::Frontend;
pub use headers::Headers;
use invocation::Invocation;
pub use precompiled::{Prelude, output_with_cached_headers};
pub use repairs::output_with_repairs;
use warpsmith_base::{Diagnostic, DiagnosticKind, Result, Source};
use warpsmith_ptx::Arch;

use crate::amd::rocm;
use crate::options::Options;
use crate::toolkit;

/// The first clang that parses the headers of CUDA 12.
const OLDEST_FOR_TOOLKIT: u32 = 16;
const HOW_TO_GET_IT: &str = "install a recent clang, or name one with `--clang` or $CLANG";

#[derive(Clone, Debug, Default)]
pub struct Clang {
    /// `None` takes `clang`, or else the newest `clang-NN` on the path.
    pub program: Option<PathBuf>,
    pub include_folders: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
    /// Such as `c++20`.
    pub standard: Option<String>,
    /// Whether memory may be accessed as any type, whatever it holds.
    pub has_loose_aliasing: bool,
    /// Whether the user names libraries, which may supply what libdevice does.
    pub has_libraries: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Cuda,
    Hip,
    OpenCl,
}

pub struct Parsed {
    pub bitcode: Vec<u8>,
    pub warnings: String,
}

impl Clang {
    /// `source` is what was read from `path`, which may have been a pipe. The files that clang reads are added to `read`.
    pub fn parse(
        &self,
        language: Language,
        source: Source,
        path: &Path,
        options: &Options,
        read: &mut Vec<PathBuf>,
    ) -> Result<Parsed> {
        match (language, options.amd.target) {
            (Language::Cuda, None) => self.parse_cuda(source, path, options, read),
            (Language::Cuda, Some(target)) => {
                Err(Diagnostic::new(format!("{} is CUDA source, which is not for {target}", source.name))
                    .with_help("`-x hip` takes it as HIP"))
            }
            (_, None) => Err(Diagnostic::new(format!("{} is source for an AMD GPU, but none is named", source.name))
                .with_help("name one, as in `--arch gfx942`")),
            (_, Some(target)) => {
                let frontend = self.newest(source.name)?;
                let rocm = rocm::with_headers().filter(|_| language == Language::Hip);
                let command = |own_folder: &Path| {
                    let mut command = frontend.for_amd(language, target, options);
                    self.add_user_options(&mut command);
                    match &rocm {
                        Some(root) => amd::add_rocm_headers(&mut command, root),
                        None if language == Language::Hip => amd::add_own_headers(&mut command, own_folder),
                        None => {}
                    }
                    command
                };
                let invocation = Invocation {
                    command: &command,
                    own_files: if rocm.is_none() && language == Language::Hip { &amd::OWN_FILES } else { &[] },
                    caches_headers: rocm.is_some(),
                    first_include: amd::first_include(source.bytes, path),
                };
                let ended = invocation.run(source, path, read);
                frontend.outcome(source, ended.map_err(|error| toolkit::cannot_run(&frontend.program, &error))?)
            }
        }
    }

    fn parse_cuda(&self, source: Source, path: &Path, options: &Options, read: &mut Vec<PathBuf>) -> Result<Parsed> {
        let arch = options.arch.unwrap_or(Arch::DEFAULT);
        let headers = Headers::find(self.has_libraries);
        let own_files: Vec<_> = headers.own_files().collect();
        let mut passed_over = Vec::new();
        for program in self.candidates() {
            let frontend = Frontend::new(program)?;
            let name = frontend.program.display();
            if self.program.is_none() && headers.toolkit.is_some() && frontend.version < OLDEST_FOR_TOOLKIT {
                passed_over.push(format!("{name} is too old for the toolkit's headers"));
                continue;
            }
            let command = |own_folder: &Path| {
                let mut command = frontend.for_device(arch, options.flush_subnormals);
                self.add_user_options(&mut command);
                headers.add_to(&mut command, own_folder);
                command
            };
            let invocation =
                Invocation { command: &command, own_files: &own_files, caches_headers: true, first_include: None };
            let ended = invocation.run(source, path, read);
            let ended = ended.map_err(|error| toolkit::cannot_run(&frontend.program, &error))?;
            let report = String::from_utf8_lossy(&ended.stderr);
            if !report.lines().next().is_some_and(|line| line.contains("unsupported CUDA gpu architecture")) {
                return frontend.outcome(source, ended);
            }
            passed_over.push(format!("{name} is too old for {arch}"));
        }
        Err(passed_over.into_iter().fold(none_for(source.name), Diagnostic::with_help).with_help(HOW_TO_GET_IT))
    }

    /// The one that is named, or else the newer of `clang` and the newest `clang-NN`. `source` is what needs it.
    pub fn newest(&self, source: &str) -> Result<Frontend> {
        let found = self.candidates().into_iter().take(2).map(Frontend::new).collect::<Result<Vec<_>>>()?;
        found.into_iter().max_by_key(|it| it.version).ok_or_else(|| none_for(source).with_help(HOW_TO_GET_IT))
    }

    fn candidates(&self) -> Vec<PathBuf> {
        if let Some(named) = &self.program {
            return vec![named.clone()];
        }
        let folders = toolkit::paths_in("PATH");
        let numbered = folders.iter().flat_map(|folder| toolkit::versions(folder, "clang-"));
        toolkit::program_in(folders.clone(), "clang").into_iter().chain(numbered).collect()
    }

    fn add_user_options(&self, command: &mut Command) {
        for folder in &self.include_folders {
            command.arg("-I").arg(as_operand(folder));
        }
        command.args(self.definitions.iter().map(|definition| format!("-D{definition}")));
        command.args(self.standard.iter().map(|standard| format!("-std={standard}")));
        command.args(self.has_loose_aliasing.then_some("-fno-strict-aliasing"));
    }
}

impl Frontend {
    fn outcome(&self, source: Source, ended: Output) -> Result<Parsed> {
        let report = String::from_utf8_lossy(&ended.stderr).into_owned();
        if ended.status.success() {
            return Ok(Parsed { bitcode: ended.stdout, warnings: report });
        }
        Err(Diagnostic::new(format!(
            "{} could not parse {}:\n{}",
            self.program.display(),
            source.name,
            report.trim_end()
        )))
    }
}

fn none_for(source: &str) -> Diagnostic {
    Diagnostic::new(format!("no clang that can parse {source} was found")).of_kind(DiagnosticKind::Tool)
}

/// To clang, a word that starts with `-` is an option, and one with `@` a file of options.
pub fn as_operand(path: &Path) -> PathBuf {
    let is_mistakable = matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@' | b'=', ..]);
    if is_mistakable { Path::new(".").join(path) } else { path.to_owned() }
}
