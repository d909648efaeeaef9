//! What even the smallest C library needs. Internal to warpsmith: no stable API.
//!
//! It is apart from `warpsmith-ffi`, which re-exports it, so that the static runtime holds no driver and no machine.

// All of it stands at a C boundary.
#![allow(unsafe_code)]

mod pointers;

use std::io::Write;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

pub use pointers::{In, Null, Out, Text};

/// A call that panicked has returned its error, and the calls after it go on.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells the person at the terminal what an error code cannot.
pub fn report(message: &str) {
    let _ = writeln!(std::io::stderr(), "warpsmith: {message}");
}

/// Says that an entry point is not supported, unless `told` shows that this has been said.
pub fn report_unsupported(name: &str, told: &Once) {
    told.call_once(|| report(&format!("{name} is not supported")));
}
