//! Why a call fails. Each C library has its own codes for these.

use warpsmith_base::{Diagnostic, Sources};
use warpsmith_device::ErrorKind;
use warpsmith_fatbin::NoPtx;
use warpsmith_ffi_base::Null;

use crate::hints::hint;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    InvalidValue,
    InvalidHandle,
    OutOfMemory,
    NotFound,
    NotPermitted,
    NotSupported,
    /// The work that was asked about has not ended.
    NotReady,
    /// The object is in no state for this call.
    IllegalState,

    NotInitialized,
    NoDevice,
    InvalidDevice,

    /// No context is current, or a context's id is stale.
    InvalidContext,
    /// The current context has been destroyed or released.
    ContextIsDestroyed,
    UnsupportedLimit,
    UnsupportedExecAffinity,
    PeerAccessUnsupported,
    PeerAccessNotEnabled,

    HostMemoryAlreadyRegistered,
    HostMemoryNotRegistered,

    FileNotFound,
    OperatingSystem,
    InvalidImage,
    NoBinaryForGpu,
    InvalidPtx,
    UnsupportedPtxVersion,

    Capture(CaptureError),
    GraphUpdateFailure,
    /// The answer would leave something out.
    LossyQuery,

    LaunchOutOfResources,
    CooperativeLaunchTooLarge,
    InvalidClusterSize,
    /// An earlier kernel has failed.
    Fault(Fault),
}

/// Which rule of capturing a call breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureError {
    /// The call cannot be captured, or be made during a capture.
    Unsupported,
    /// An earlier call has broken a rule.
    Invalidated,
    /// It would join two captures.
    Merge,
    /// The capture began in another stream.
    Unmatched,
    /// The stream that began the capture has not waited for all the others.
    Unjoined,
    /// It would depend on work outside the capture.
    Isolation,
    /// The legacy stream would wait for a capture.
    Implicit,
    /// It asks about an event that was last recorded in a capture.
    Event,
    WrongThread,
}

/// How a kernel failed. Its launch succeeds, as on a GPU, and later calls give this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    IllegalAddress,
    MisalignedAddress,
    StackOverflow,
    /// Or a deadlock.
    Timeout,
    Assertion,
    /// A trap, or what the sanitizer finds.
    Other,
}

/// Why an image cannot be loaded or linked.
#[derive(Debug)]
pub struct LoadError {
    pub error: Error,
    /// Ready to be printed.
    pub report: String,
}

/// Refuses an argument that is not valid.
pub fn ensure(is_valid: bool) -> Result {
    if is_valid { Ok(()) } else { Err(Error::InvalidValue) }
}

impl From<Null> for Error {
    fn from(Null: Null) -> Error {
        Error::InvalidValue
    }
}

impl From<ErrorKind> for Fault {
    fn from(kind: ErrorKind) -> Fault {
        match kind {
            ErrorKind::Bounds => Fault::IllegalAddress,
            ErrorKind::Align => Fault::MisalignedAddress,
            ErrorKind::StackOverflow => Fault::StackOverflow,
            ErrorKind::Deadlock | ErrorKind::Timeout => Fault::Timeout,
            ErrorKind::Assertion => Fault::Assertion,
            _ => Fault::Other,
        }
    }
}

impl From<warpsmith_device::Error> for Error {
    fn from(error: warpsmith_device::Error) -> Error {
        match error.kind {
            ErrorKind::Code => Error::InvalidPtx,
            ErrorKind::NotFound => Error::NotFound,
            ErrorKind::Request => Error::InvalidValue,
            ErrorKind::OutOfMemory => Error::OutOfMemory,
            kind => Error::Fault(kind.into()),
        }
    }
}

impl LoadError {
    pub(crate) fn invalid_ptx(diagnostic: &Diagnostic, sources: &Sources) -> LoadError {
        LoadError { error: Error::InvalidPtx, report: diagnostic.render(sources) }
    }

    pub(crate) fn of_machine(error: warpsmith_device::Error, sources: &Sources) -> LoadError {
        LoadError { report: error.diagnostic.render(sources), error: error.into() }
    }
}

impl From<NoPtx> for LoadError {
    fn from(reason: NoPtx) -> LoadError {
        let error = if reason == NoPtx::Damaged { Error::InvalidImage } else { Error::NoBinaryForGpu };
        let help = hint(reason).map(|hint| format!("\nhelp: {hint}")).unwrap_or_default();
        LoadError { error, report: format!("error: {}{help}", reason.explanation()) }
    }
}
