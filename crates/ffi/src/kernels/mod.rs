//! What the libraries that run kernels share.

mod image;
mod journal;
mod settings;
pub mod verdict;

pub use image::unsized_image;
pub use settings::settings_from_environment;
use warpsmith_driver::Reporter;
use warpsmith_ptx::Kernel;
use warpsmith_runtime::Observer;

pub use crate::environment::variable;
use crate::{In, Null, report};

/// The bytes of a kernel's arguments, given the address of each.
pub fn arguments_at(addresses: In<In<u8>>, kernel: &Kernel) -> Result<Vec<Vec<u8>>, Null> {
    let parameters = kernel.parameters.iter().enumerate();
    parameters.map(|(index, parameter)| Ok(addresses.at(index)?.slice(parameter.size as usize)?.to_vec())).collect()
}

/// The program's standard streams and its exit status.
pub struct Console;

impl Reporter for Console {
    fn report(&self, message: &str) {
        report(message);
        journal::note_report(message);
    }

    fn note_fault(&self, may_be_meant: bool) {
        verdict::note_unreported();
        if !may_be_meant {
            journal::note_failure();
        }
    }

    fn note_finding(&self) {
        verdict::note_finding();
        journal::note_failure();
    }
}

impl Observer for Console {
    /// It goes through C's buffered `stdout`, so that a kernel's lines stay in order with the host's.
    fn print(&self, text: &[u8]) {
        for part in text.split(|&byte| byte == 0) {
            // SAFETY: the precision bounds what is read. A launch prints less than an `int` counts.
            unsafe { libc::printf(c"%.*s".as_ptr(), part.len() as libc::c_int, part.as_ptr()) };
        }
        flush_streams();
    }
}

/// Writes out what C has buffered.
pub fn flush_streams() {
    // SAFETY: null means every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
