//! Waits for a command, to clear up after it, and so that a finding in any of its processes fails it.

// Signals are handled through C's functions.
#![allow(unsafe_code)]

use std::convert::Infallible;
use std::ffi::c_int;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command};
use std::sync::atomic::{AtomicI32, Ordering};

use tempfile::TempDir;

use crate::cli::streams::complain;

static CHILD: AtomicI32 = AtomicI32::new(0);

extern "C" fn pass_on(signal: c_int) {
    // SAFETY: a handler may call `kill`.
    unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
}

/// Ends this process as the command ends, but with 1 for 0 if the libraries have written down a finding.
/// `folder` lasts as long as the command.
pub fn run(command: &mut Command, sanitize: bool, folder: Option<TempDir>) -> io::Result<Infallible> {
    let findings = tempfile::NamedTempFile::new()?;
    // SAFETY: `prctl` may be called between `fork` and `exec`. With it the command does not outlive a killed parent.
    unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))) };
    let mut child = command.envs(sanitize.then(|| ("WARPSMITH_FINDINGS", findings.path()))).spawn()?;
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    // SAFETY: these take no pointers, and the handler is safe at any time.
    unsafe {
        // A terminal sends these two to the command as well.
        for signal in [libc::SIGINT, libc::SIGQUIT] {
            libc::signal(signal, libc::SIG_IGN);
        }
        for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2] {
            libc::signal(signal, pass_on as *const () as libc::sighandler_t);
        }
    }
    let status = child.wait()?;
    let has_findings = findings.as_file().metadata()?.len() > 0;
    drop(findings);
    drop(folder);
    if let Some(signal) = status.signal() {
        // SAFETY: these take no pointers.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    if status.success() && has_findings {
        complain("warpsmith: the exit status is 1, because of what --sanitize found\n");
        process::exit(1);
    }
    process::exit(status.code().unwrap_or(1))
}
