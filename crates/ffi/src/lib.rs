//! What the C libraries share. Internal to warpsmith: no stable API.

// All of it stands at a C boundary.
#![allow(unsafe_code)]

pub mod environment;
#[cfg(feature = "kernels")]
pub mod kernels;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use warpsmith_ffi_base::{In, Null, Out, Text, lock, report, report_unsupported};

/// The most stack that input within the limits needs, with room to spare. A caller's thread may have far less.
const NEEDED_STACK_BYTES: usize = 4 << 20;

/// Runs the body of an entry point, on a stack that is large enough. A panic must not unwind into C, so it gives `None`.
pub fn guard<T>(body: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(|| stacker::maybe_grow(NEEDED_STACK_BYTES, 2 * NEEDED_STACK_BYTES, body))).ok()
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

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
