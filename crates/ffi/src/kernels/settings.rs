//! What the environment says about how kernels run.

use std::time::Duration;

use warpsmith_runtime::{Launch, Watch};

pub struct Settings {
    pub sanitizes: bool,
    timeout: Option<Duration>,
}

impl Settings {
    pub fn from_environment() -> Result<Settings, String> {
        let switch = |text: &str| match text {
            "1" | "true" | "on" | "yes" => Some(true),
            "0" | "false" | "off" | "no" => Some(false),
            _ => None,
        };
        let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        Ok(Settings {
            sanitizes: variable("WARPSMITH_SANITIZE", "1 or 0", switch)?.unwrap_or(false),
            timeout: variable("WARPSMITH_TIMEOUT", "a number of seconds", seconds)?,
        })
    }

    /// What every launch starts from.
    pub fn launch(&self) -> Launch {
        let watch = if self.sanitizes { Watch::Sanitize } else { Watch::Nothing };
        Launch { timeout: self.timeout, watch, ..Launch::default() }
    }
}

/// An empty variable is one that is not set. A misspelt value is refused, or a job might pass with its checks off.
pub fn variable<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, String> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let refusal = || format!("{name} is `{}`, but it has to be {expected}", value.display());
    value.to_str().and_then(parse).map(Some).ok_or_else(refusal)
}
