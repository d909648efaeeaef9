//! Keeps a program from exiting with 0 after a failure that it was never told of, or that a sanitizer found.

use std::ffi::{c_int, c_void};
use std::fs::OpenOptions;
use std::io::Write;
use std::process;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::report;

/// Each holds the id of the process that has failed so, or 0. A forked child has another id, and starts afresh.
static UNREPORTED: AtomicU32 = AtomicU32::new(0);
static FOUND: AtomicU32 = AtomicU32::new(0);

/// Notes a failure that counts unless [`note_reported`] follows.
pub fn note_unreported() {
    UNREPORTED.store(process::id(), Ordering::Relaxed);
    watch_exit();
}

/// A call has given the program the error, so the exit status is the program's to choose.
pub fn note_reported() {
    UNREPORTED.store(0, Ordering::Relaxed);
}

/// Notes what a sanitized run has found, which counts whatever the program makes of it.
pub fn note_finding() {
    FOUND.store(process::id(), Ordering::Relaxed);
    watch_exit();
    // `warpsmith exec` reads this file, since a process may skip its exit handlers, or be a script's child.
    if let Some(path) = std::env::var_os("WARPSMITH_FINDINGS") {
        let _ = OpenOptions::new().append(true).open(path).and_then(|mut file| writeln!(file, "{}", process::id()));
    }
}

/// For a harness that answers for the failures so far. Gives whether they would have changed the exit status.
pub fn acquit() -> bool {
    [&FOUND, &UNREPORTED].map(|mark| mark.swap(0, Ordering::Relaxed)).contains(&process::id())
}

fn watch_exit() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(register);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn register() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    // SAFETY: the library is linked so that it is never unloaded.
    unsafe { on_exit(judge, std::ptr::null_mut()) };
}

/// Only glibc tells a handler the status.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn register() {
    extern "C" fn handler() {
        judge(0, std::ptr::null_mut());
    }
    // SAFETY: the handler takes nothing.
    unsafe { libc::atexit(handler) };
}

extern "C" fn judge(status: c_int, _: *mut c_void) {
    let holds = |mark: &AtomicU32| mark.load(Ordering::Relaxed) == process::id();
    if status & 0xff != 0 || !(holds(&FOUND) || holds(&UNREPORTED)) {
        return;
    }
    report("the exit status is 1, because of the error above");
    // SAFETY: from a handler, glibc goes on with the other handlers, and then exits with the later status.
    unsafe { libc::exit(1) };
}
