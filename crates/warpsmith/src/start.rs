//! How the program starts with glibc, where that is half the time of a typical compile.

// The C runtime calls these functions, and they call it.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::{panic, process};

/// What Rust's own entry point exits with.
const PANICKED: u8 = 101;
/// The most that glibc lets itself serve from its heap, which it otherwise learns only from blocks that are freed.
const LARGE_BLOCK: c_int = 32 << 20;

/// Does what Rust's own would, except that it does not read `/proc/self/maps` to find the end of the stack.
#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    fill_closed_streams();
    // SAFETY: these calls take no pointers, and there is no other thread yet.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        // Pages that one pass frees are kept for the next, which would have to fault them in again.
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BLOCK);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE_BLOCK);
    }
    // Unlike returning, this flushes standard output.
    process::exit(panic::catch_unwind(crate::run).unwrap_or(PANICKED).into())
}

/// A file that we open must not take the place of a standard stream that the caller has closed. What fills the place is
/// open in the wrong direction, so that using the stream still fails.
fn fill_closed_streams() {
    for stream in libc::STDIN_FILENO..=libc::STDERR_FILENO {
        let direction = if stream == libc::STDIN_FILENO { libc::O_WRONLY } else { libc::O_RDONLY };
        // SAFETY: the path is a C string. A file gets the lowest free number, which is this one.
        unsafe {
            if libc::fcntl(stream, libc::F_GETFD) == -1 {
                libc::open(c"/dev/null".as_ptr(), direction);
            }
        }
    }
}

// The progress bar and the reader of `.npy` files call these two, and nothing else needs `libm.so` to be loaded.
// They are hidden, so that NVIDIA's driver still gets the system's.
std::arch::global_asm!(".hidden pow, log2");

#[unsafe(no_mangle)]
extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    libm::pow(base, exponent)
}

#[unsafe(no_mangle)]
extern "C" fn log2(value: f64) -> f64 {
    libm::log2(value)
}
