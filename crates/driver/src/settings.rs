//! What a driver's owner chooses: how kernels run, and where messages go.

use std::time::Duration;

use warpsmith_device::{Launch, Observer, Watch};
use warpsmith_ptx::Gpu;

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub sanitizes: bool,
    /// Whether a launch returns only when its kernel has ended.
    pub blocks_launches: bool,
    /// What the device claims to be.
    pub gpu: Option<&'static Gpu>,
    /// For each kernel.
    pub timeout: Option<Duration>,
}

impl Settings {
    /// What every launch starts from.
    pub fn launch(&self) -> Launch {
        let watch = if self.sanitizes { Watch::Sanitize } else { Watch::Nothing };
        Launch { timeout: self.timeout, watch, ..Launch::default() }
    }
}

/// Hears what kernels print, and what an error code cannot say.
pub trait Reporter: Observer + Send {
    fn report(&self, message: &str);

    /// A kernel has failed, and no call has told the program yet. A trap or an assertion may be meant.
    fn note_fault(&self, may_be_meant: bool);

    /// The sanitizer has found a mistake, which counts whatever the program makes of it.
    fn note_finding(&self);
}
