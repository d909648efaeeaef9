//! Hearing from a running kernel, and stopping it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use warpsmith_runtime as runtime;

/// Hears from a kernel on the CPU, or from an MLIR program. A GPU tells it nothing: its driver prints for itself.
///
/// Its methods are called from any thread while the device is busy, so they must not use that device or what is on it.
pub trait Observer: Sync {
    /// Takes what was printed, which need not be UTF-8. A kernel's text comes once it has ended or faulted.
    fn print(&self, _text: &[u8]) {}

    /// Called every few milliseconds, with how many of a launch's blocks have ended.
    fn progress(&self, _done: u64, _blocks: u64) {}
}

/// Ends launches from another thread, or from an [`Observer`]. A clone is the same token, and it stays cancelled.
///
/// ```
/// use warpsmith::{CancelToken, Device, ErrorKind, Launch};
///
/// let endless = ".version 7.0 .target sm_80 .address_size 64
///                .entry count() { .reg .u64 %n; AGAIN: add.u64 %n, %n, 1; bra AGAIN; }";
/// let module = Device::cpu().load("count.ptx", endless)?;
/// let token = CancelToken::new();
/// let launch = Launch::new([1, 1, 1], [1, 1, 1]).cancel_with(&token);
/// std::thread::spawn(move || token.cancel());
/// assert_eq!(module.launch("count", &launch).unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CancelToken(pub(super) Arc<AtomicBool>);

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> CancelToken {
        CancelToken::default()
    }

    /// Returns at once. Each launch that has the token ends within milliseconds, or does not start.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Passes on what a device says, and keeps the fault that ends a launch.
pub(crate) struct Relay<'a> {
    observers: Vec<&'a dyn Observer>,
    pub fault: OnceLock<runtime::Error>,
}

impl<'a> Relay<'a> {
    pub fn to(observers: impl IntoIterator<Item = &'a dyn Observer>) -> Relay<'a> {
        Relay { observers: observers.into_iter().collect(), fault: OnceLock::new() }
    }
}

impl runtime::Observer for Relay<'_> {
    fn print(&self, text: &[u8]) {
        self.observers.iter().for_each(|observer| observer.print(text));
    }

    fn progress(&self, done: u64, blocks: u64) {
        self.observers.iter().for_each(|observer| observer.progress(done, blocks));
    }

    fn fault(&self, error: &runtime::Error) {
        self.fault.get_or_init(|| error.clone());
    }
}
