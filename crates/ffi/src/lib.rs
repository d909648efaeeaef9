//! What the C libraries share. Internal to warpsmith: no stable API.

// All of it stands at a C boundary.
#![allow(unsafe_code)]

pub mod environment;
mod handles;
#[cfg(feature = "kernels")]
pub mod kernels;
mod pointers;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use handles::{Handle, Handles};
pub use pointers::{In, Null, Out, Text};

/// Runs the body of an entry point. A panic must not unwind into C, so it gives `None`.
pub fn guard<T>(body: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(body)).ok()
}

/// A call that panicked has returned its error, and the calls after it go on.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells the person at the terminal what an error code cannot.
pub fn report(message: &str) {
    let _ = writeln!(std::io::stderr(), "warpsmith: {message}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_stops_at_the_guard_and_leaves_the_state_usable() {
        let state = Mutex::new(1);
        let failed = guard(|| {
            let _held = lock(&state);
            panic!("a bug");
        });
        assert!(failed.is_none());
        assert_eq!(guard(|| *lock(&state)), Some(1));
    }
}
