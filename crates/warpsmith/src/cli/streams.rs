//! The standard streams, and other descriptors that the caller has opened. Nothing here panics if one is full or closed.

use std::io::{self, Read, Write};

use warpsmith::{Error, Result};

use super::error::io_failure;

/// Writes to standard output.
pub fn print(bytes: &[u8]) -> Result<()> {
    delivered(system::write_output(bytes), "standard output")
}

/// Writes what the user has asked to see on standard error.
pub fn report(text: &str) -> Result<()> {
    delivered(io::stderr().write_all(text.as_bytes()), "standard error")
}

/// Writes a diagnostic. If that fails there is nowhere to say so, and the exit status tells the rest.
pub fn complain(text: &str) {
    let _ = report(text);
}

pub fn complain_of(error: &Error) {
    complain(&format!("{}\n", error.report()));
}

/// A reader that has seen enough, such as `head`, is no fault.
pub fn delivered(written: io::Result<()>, stream: &str) -> Result<()> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(io_failure(format!("cannot write to {stream}: {error}")))
        }
        _ => Ok(()),
    }
}

pub use system::{duplicate, input};

/// Rust's own streams take a closed descriptor for an empty input, and for an output that accepts everything.
#[cfg(unix)]
mod system {
    use std::fs::File;
    use std::os::fd::{AsFd, BorrowedFd};
    use std::sync::OnceLock;

    use super::*;

    pub fn input() -> io::Result<impl Read> {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    }

    /// Standard output as the caller gave it, even if descriptor 1 is diverted later.
    pub fn output() -> io::Result<&'static File> {
        static OUTPUT: OnceLock<File> = OnceLock::new();
        if let Some(output) = OUTPUT.get() {
            return Ok(output);
        }
        let output = io::stdout().as_fd().try_clone_to_owned()?;
        Ok(OUTPUT.get_or_init(|| output.into()))
    }

    pub fn write_output(bytes: &[u8]) -> io::Result<()> {
        output()?.write_all(bytes)
    }

    /// A file that shares its position, and whether it appends, with the caller's descriptor.
    pub fn duplicate(descriptor: u16) -> io::Result<File> {
        if descriptor == 1 {
            return output()?.try_clone();
        }
        #[allow(unsafe_code)]
        // SAFETY: the number is only handed to the system, which refuses one that is not open.
        let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor.into()) };
        borrowed.try_clone_to_owned().map(File::from)
    }
}

#[cfg(not(unix))]
mod system {
    use super::*;

    pub fn input() -> io::Result<impl Read> {
        Ok(io::stdin())
    }

    pub fn write_output(bytes: &[u8]) -> io::Result<()> {
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    }

    pub fn duplicate(_descriptor: u16) -> io::Result<std::fs::File> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(target_os = "linux")]
pub use system::output;

/// Before `main`, Rust's runtime opens `/dev/null` in place of each standard stream that the caller has closed, so that
/// output to one would be lost without an error. This runs earlier, and opens it in the wrong direction: no file of ours
/// can take the descriptor, and using the stream still fails.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod closed {
    #[used]
    #[unsafe(link_section = ".init_array")]
    static BEFORE_MAIN: extern "C" fn() = fill_closed_streams;

    extern "C" fn fill_closed_streams() {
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
}
