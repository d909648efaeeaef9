//! Keeps the choice of what to run next predictable.
//!
//! Processors that guard against speculation, as most virtual ones do, guess only that an indirect jump or call will go
//! where it last went. A miss costs more than a whole instruction of a wave. So kinds of instruction are told apart by
//! tests, and each function is called from a place of its own.

use crate::program::CallSite;

/// Emits nothing, and keeps the compiler from merging the code before and after it with other code, or into a table.
#[inline(always)]
#[allow(unsafe_code)]
pub fn keep_apart<const MARK: u8>() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: it is only a comment.
    unsafe {
        std::arch::asm!("/* {} */", const MARK, options(nomem, nostack, preserves_flags));
    }
}

/// Has a copy of `call` for each site, and runs one.
#[inline(always)]
pub fn call_from<T>(site: CallSite, call: impl FnOnce() -> T) -> T {
    macro_rules! choose {
        ($mark:expr;) => {{
            keep_apart::<{ $mark }>();
            let result = call();
            keep_apart::<{ $mark }>();
            result
        }};
        ($mark:expr; $bit:literal $($rest:literal)*) => {
            if site.0 & $bit == 0 { choose!($mark; $($rest)*) } else { choose!($mark + $bit; $($rest)*) }
        };
    }
    choose!(0; 16 8 4 2 1)
}
