//! Catching what kernels print on a GPU, which the driver writes to C's standard output by itself.

use std::io;
use std::sync::{Mutex, PoisonError};

use warpsmith::{Error, Observer, Result};

use super::invocation::DeviceKind;
use crate::cli::error::io_failure;

/// Runs `work` so that all that kernels print reaches `observer`, whichever the device is.
pub fn observed<T>(
    device: DeviceKind,
    observer: &dyn Observer,
    work: impl FnOnce(&dyn Observer) -> Result<T>,
) -> Result<T> {
    if device == DeviceKind::Cpu {
        return work(observer);
    }
    let relay = Relay { observer, caught: Mutex::new(system::Caught::start().map_err(lost)) };
    relay.forward()?;
    let ending = work(&relay);
    let forwarded = relay.forward();
    ending.and_then(|value| forwarded.map(|()| value))
}

/// Keeps the driver's text in order with what the host prints.
struct Relay<'a> {
    observer: &'a dyn Observer,
    caught: Mutex<Result<system::Caught>>,
}

impl Relay<'_> {
    /// Passes on what the driver has written since the last time. A failure is kept for every later call.
    fn forward(&self) -> Result<()> {
        let mut caught = self.caught.lock().unwrap_or_else(PoisonError::into_inner);
        match caught.as_mut().map_err(|error| error.clone())?.take() {
            Ok(text) if text.is_empty() => {}
            Ok(text) => self.observer.print(&text),
            Err(error) => *caught = Err(lost(error)),
        }
        caught.as_ref().map(drop).map_err(Clone::clone)
    }
}

fn lost(error: io::Error) -> Error {
    io_failure(format!("cannot catch what the GPU prints: {error}"))
}

impl Observer for Relay<'_> {
    fn print(&self, text: &[u8]) {
        if self.forward().is_ok() {
            self.observer.print(text);
        }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs::File;
    use std::io::{self, Read, Seek};

    use rustix::fs::{MemfdFlags, memfd_create};

    use crate::cli::streams;

    /// A file in memory that stands in for descriptor 1 until it is dropped.
    pub struct Caught(File);

    impl Caught {
        pub fn start() -> io::Result<Caught> {
            streams::output()?;
            let file = File::from(memfd_create("printed", MemfdFlags::CLOEXEC)?);
            rustix::stdio::dup2_stdout(&file)?;
            Ok(Caught(file))
        }

        pub fn take(&mut self) -> io::Result<Vec<u8>> {
            #[allow(unsafe_code)]
            // SAFETY: a null pointer asks C to flush all of its streams.
            if unsafe { libc::fflush(std::ptr::null_mut()) } != 0 {
                return Err(io::Error::last_os_error());
            }
            let mut text = Vec::new();
            self.0.rewind()?;
            self.0.read_to_end(&mut text)?;
            self.0.set_len(0)?;
            self.0.rewind().map(|()| text)
        }
    }

    impl Drop for Caught {
        fn drop(&mut self) {
            let _ = streams::output().map(rustix::stdio::dup2_stdout);
        }
    }
}

/// Elsewhere the driver's text goes straight to standard output.
#[cfg(not(target_os = "linux"))]
mod system {
    pub struct Caught;

    impl Caught {
        pub fn start() -> std::io::Result<Caught> {
            Ok(Caught)
        }

        pub fn take(&mut self) -> std::io::Result<Vec<u8>> {
            Ok(Vec::new())
        }
    }
}
