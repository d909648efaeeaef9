//! Builds whole CUDA programs from nvcc's command line. clang compiles the host's side of CUDA source and parses the
//! device's, the host's own compiler does C, C++ and linking, and the device code is ours.
//! Internal to warpsmith: no stable API.

#![cfg(target_os = "linux")]

mod cache;
mod cuda_source;
mod dependencies;
mod device_code;
mod device_link;
mod host_ir;
mod host_tools;
mod libraries;
mod options;
mod phases;
mod relocatable;
mod session;
mod stand_in;
mod targets;

pub use libraries::{Installation, Library};
pub use options::Options;
pub use phases::{Outcome, build};
pub use stand_in::{StandIn, Version};
pub use warpsmith_compiler::cache_folder;

/// What a build needs from the program around it.
pub trait Caller: Sync {
    /// Takes what belongs on standard output.
    fn print(&self, bytes: &[u8]) -> Result<()>;
    /// Takes what belongs on standard error, in whole lines.
    fn complain(&self, text: &str);
    /// What `-arch=native` means, such as `sm_80`.
    fn native_gpu(&self) -> Result<String>;
    fn installation(&self) -> Result<Installation>;
}

/// Why a build failed.
#[derive(Debug)]
pub enum Error {
    /// The command line does not parse.
    Usage(String),
    /// The whole report, as it is to be printed.
    Failed(String),
    /// One of our libraries, with this file name, is needed and is not in the installation.
    MissingLibrary(&'static str),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<warpsmith_base::Diagnostic> for Error {
    fn from(diagnostic: warpsmith_base::Diagnostic) -> Error {
        Error::Failed(diagnostic.render(&warpsmith_base::Sources::default()))
    }
}

fn failure(message: impl Into<String>) -> Error {
    warpsmith_base::Diagnostic::new(message).into()
}

/// For `map_err`: `verb` is what could not be done with the file.
fn cannot(verb: &str, path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Error {
    move |error| failure(format!("cannot {verb} {}: {error}", path.display()))
}
