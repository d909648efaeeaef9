//! What the steps of one build share, and how they run tools and deliver files.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::num::NonZero;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;
use warpsmith_compiler::{Clang, Frontend, Prelude, output_with_cached_headers, output_with_repairs, toolkit};

use crate::options::Options;
use crate::stand_in::{StandIn, Version};
use crate::targets::Target;
use crate::{Caller, Result, cannot, failure};

pub struct Build<'a> {
    pub options: &'a Options,
    pub caller: &'a dyn Caller,
    pub toolkit: StandIn,
    pub version: Version,
    /// Empty where the command line names none.
    pub asked_targets: Vec<Target>,
    scratch: TempDir,
    scratch_files: AtomicUsize,
    frontend: OnceLock<Frontend>,
}

impl<'a> Build<'a> {
    pub fn new(options: &'a Options, caller: &'a dyn Caller) -> Result<Build<'a>> {
        let toolkit = StandIn::prepare(&caller.installation()?)?;
        let version = toolkit.version();
        Ok(Build {
            options,
            caller,
            toolkit,
            version,
            asked_targets: crate::targets::asked_for(options, version.oldest_gpu(), caller)?,
            scratch: tempfile::tempdir().map_err(cannot("make a folder in", &std::env::temp_dir()))?,
            scratch_files: AtomicUsize::new(0),
            frontend: OnceLock::new(),
        })
    }

    /// Never empty.
    pub fn targets(&self) -> Vec<Target> {
        let default = || vec![Target { arch: warpsmith_ptx::Arch::DEFAULT, cubins: Vec::new() }];
        if self.asked_targets.is_empty() { default() } else { self.asked_targets.clone() }
    }

    pub fn threads(&self) -> usize {
        let all = || std::thread::available_parallelism().map_or(1, NonZero::get);
        self.options.threads.map_or(1, |threads| if threads == 0 { all() } else { threads })
    }

    /// `source` is what needs it.
    pub fn frontend(&self, source: &Path) -> Result<&Frontend> {
        if let Some(found) = self.frontend.get() {
            return Ok(found);
        }
        let clang = Clang { program: self.options.clang.clone(), ..Clang::default() };
        let found = clang.newest(&source.to_string_lossy())?;
        Ok(self.frontend.get_or_init(|| found))
    }

    /// A new name for a file that ends with the build.
    pub fn scratch(&self, ending: &str) -> PathBuf {
        self.scratch.path().join(format!("{}.{ending}", self.scratch_files.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn scratch_with(&self, ending: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.scratch(ending);
        fs::write(&path, contents).map_err(cannot("write", &path))?;
        Ok(path)
    }

    /// One of the lines of `-v`, which build systems read.
    pub fn trace(&self, line: &str) {
        if self.options.is_verbose || self.options.is_dry_run {
            self.caller.complain(&format!("#$ {line}\n"));
        }
    }

    pub fn warn(&self, message: &str) {
        if !self.options.is_quiet {
            self.caller.complain(&format!("warning: {message}\n"));
        }
    }

    /// Gives what the tool printed on standard output. The rest is passed on, or is part of the error.
    pub fn run(&self, command: &mut Command) -> Result<Vec<u8>> {
        self.run_by(command, Command::output)
    }

    /// As [`Build::run`], for a clang that reads CUDA source.
    pub fn parse(&self, command: &mut Command) -> Result<Vec<u8>> {
        let prelude = Prelude { own_folder: &self.toolkit.own_headers(), first_include: None };
        self.run_by(command, |command| {
            output_with_cached_headers(command, prelude, None).map_or_else(|| output_with_repairs(command), Ok)
        })
    }

    fn run_by(&self, command: &mut Command, start: impl FnOnce(&mut Command) -> io::Result<Output>) -> Result<Vec<u8>> {
        self.trace(&as_typed([command.get_program()].into_iter().chain(command.get_args())));
        if self.options.is_dry_run {
            return Ok(Vec::new());
        }
        let program = PathBuf::from(command.get_program());
        let ended = start(command.stdin(Stdio::null())).map_err(|error| toolkit::cannot_run(&program, &error))?;
        let report = String::from_utf8_lossy(&ended.stderr);
        if !ended.status.success() {
            return Err(crate::Error::Failed(format!(
                "{report}error: {} failed ({})",
                program.display(),
                ended.status
            )));
        }
        self.caller.complain(&report);
        Ok(ended.stdout)
    }

    pub fn refuse_to_overwrite(&self, output: &Path) -> Result<()> {
        let identity = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
        match self.options.inputs.iter().find(|input| identity(input).is_some() && identity(input) == identity(output))
        {
            Some(input) => Err(failure(format!("the output would overwrite the input {}", input.display()))),
            None => Ok(()),
        }
    }

    /// `None` is standard output.
    pub fn deliver(&self, output: Option<&Path>, bytes: &[u8]) -> Result<()> {
        self.replace(output.unwrap_or(Path::new("-")), bytes, 0o666)
    }

    /// Copies what a tool has made, with its permissions.
    pub fn deliver_file(&self, output: &Path, made: &Path) -> Result<()> {
        if self.options.is_dry_run {
            return Ok(());
        }
        let mode = made.metadata().map_err(cannot("read", made))?.mode();
        self.replace(output, &fs::read(made).map_err(cannot("read", made))?, mode)
    }

    /// For `--keep`: saves a step's result as `STEM.ENDING`.
    pub fn keep(&self, source: &Path, ending: &str, bytes: &[u8]) -> Result<()> {
        let folder = self.options.keep_folder.as_deref().unwrap_or(Path::new(""));
        if self.options.keeps_files {
            self.replace(&folder.join(renamed(source, ending)), bytes, 0o666)
        } else {
            Ok(())
        }
    }

    /// A regular file changes at once or not at all.
    fn replace(&self, output: &Path, bytes: &[u8], mode: u32) -> Result<()> {
        self.refuse_to_overwrite(output)?;
        if self.options.is_dry_run {
            return Ok(());
        }
        if ["-", "/dev/stdout"].map(Path::new).contains(&output) {
            return self.caller.print(bytes);
        }
        let write = || {
            if output.metadata().is_ok_and(|found| !found.is_file()) {
                return File::options().write(true).open(output)?.write_all(bytes);
            }
            let output = std::path::absolute(output.canonicalize().as_deref().unwrap_or(output))?;
            let folder = output.parent().unwrap_or(&output);
            let mut draft =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)?;
            draft.write_all(bytes)?;
            draft.persist(&output).map(drop).map_err(|failed| failed.error)
        };
        write().map_err(cannot("write", output))
    }
}

impl Version {
    pub fn oldest_gpu(self) -> u8 {
        if self.major < 13 { 50 } else { 75 }
    }
}

/// The file's own name, with another ending.
pub fn renamed(source: &Path, ending: &str) -> PathBuf {
    Path::new(source.file_name().unwrap_or_default()).with_extension(ending)
}

/// Words as a shell would take them.
pub fn as_typed(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let quote = |word: &OsStr| shlex::try_quote(&word.to_string_lossy()).unwrap_or_default().into_owned();
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}
