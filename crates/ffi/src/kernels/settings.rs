//! What the environment says about how kernels run.

use std::time::Duration;

use warpsmith_ptx::Gpu;
use warpsmith_runtime::{Launch, Watch};

use crate::environment::{sanitizes, variable};

pub struct Settings {
    pub sanitizes: bool,
    /// What the device claims to be.
    pub gpu: Option<&'static Gpu>,
    timeout: Option<Duration>,
}

impl Settings {
    pub fn from_environment() -> Result<Settings, String> {
        let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        Ok(Settings {
            sanitizes: sanitizes()?,
            gpu: variable("WARPSMITH_ARCH", "an architecture, such as sm_90", |name| name.parse().ok().map(Gpu::of))?,
            timeout: variable("WARPSMITH_TIMEOUT", "a number of seconds", seconds)?,
        })
    }

    /// What every launch starts from.
    pub fn launch(&self) -> Launch {
        let watch = if self.sanitizes { Watch::Sanitize } else { Watch::Nothing };
        Launch { timeout: self.timeout, watch, ..Launch::default() }
    }
}
