//! What the environment says about how kernels run.

use std::time::Duration;

use warpsmith_driver::Settings;
use warpsmith_ptx::Gpu;

use crate::environment::{sanitizes, variable};

pub fn settings_from_environment() -> Result<Settings, String> {
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    Ok(Settings {
        sanitizes: sanitizes()?,
        blocks_launches: std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1"),
        gpu: variable("WARPSMITH_ARCH", "an architecture, such as sm_90", |name| name.parse().ok().map(Gpu::of))?,
        timeout: variable("WARPSMITH_TIMEOUT", "a number of seconds", seconds)?,
    })
}
