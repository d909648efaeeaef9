//! The `warpsmith` program. Only this binary prints or exits.

mod cli;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    keep_freed_pages();
    match cli::Cli::from_command_line().and_then(cli::Cli::run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::complain_of(&error);
            ExitCode::FAILURE
        }
    }
}

/// By default glibc hands large freed blocks back to the system, and the next pass has to fault the same pages in again.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn keep_freed_pages() {
    /// The largest block that glibc will serve from its heap.
    const LARGE_BLOCK: libc::c_int = 32 << 20;
    #[allow(unsafe_code)]
    // SAFETY: these calls take no pointers, and there is no other thread yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BLOCK);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE_BLOCK);
    }
}
