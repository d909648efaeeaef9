//! What one run of a program costs.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    /// Of CPU time, user and system.
    pub seconds: f64,
    pub megabytes: f64,
}

impl Cost {
    /// The least of so many runs, in `folder`. `words` are split at spaces.
    pub fn of(folder: &Path, program: impl AsRef<OsStr>, words: &str, runs: u32) -> Result<Cost> {
        let program = program.as_ref();
        let mut least = Cost { seconds: f64::MAX, megabytes: f64::MAX };
        for _ in 0..runs {
            // LLVM warns by the hundred on real files, so what a program says is shown only if it fails.
            let log = tempfile::NamedTempFile::new()?;
            let mut command = Command::new(program);
            command.args(words.split_whitespace()).current_dir(folder).stdout(Stdio::null()).stderr(log.reopen()?);
            let used = command.spawn().with_context(|| format!("cannot run {}", program.display()))?.wait4()?;
            ensure!(used.status.success(), "`{} {words}` failed: {}", program.display(), fs::read_to_string(&log)?);
            least.seconds = least.seconds.min((used.rusage.utime + used.rusage.stime).as_secs_f64());
            least.megabytes = least.megabytes.min(used.rusage.maxrss as f64 / 1e6);
        }
        Ok(least)
    }

    /// One program, and then another.
    pub fn then(self, next: Cost) -> Cost {
        Cost { seconds: self.seconds + next.seconds, megabytes: self.megabytes.max(next.megabytes) }
    }
}

/// All that a program prints, on either stream. It must succeed.
pub fn output(folder: &Path, program: impl AsRef<OsStr>, words: &str) -> Result<String> {
    let program = program.as_ref();
    let done = Command::new(program).args(words.split_whitespace()).current_dir(folder).output();
    let done = done.with_context(|| format!("cannot run {}", program.display()))?;
    let text = String::from_utf8([done.stdout, done.stderr].concat())?;
    ensure!(done.status.success(), "`{} {words}` failed: {text}", program.display());
    Ok(text)
}

pub fn geometric_mean(ratios: impl IntoIterator<Item = f64>) -> f64 {
    let logs: Vec<f64> = ratios.into_iter().map(f64::ln).collect();
    (logs.iter().sum::<f64>() / logs.len() as f64).exp()
}
