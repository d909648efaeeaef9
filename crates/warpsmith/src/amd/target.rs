//! What AMD code is for.

use std::fmt;
use std::str::FromStr;

use warpsmith_amdgpu::target;

use crate::error::{Error, Result};

/// An AMD processor and its features, made by parsing its name: `gfx942` or `gfx90a:xnack+`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target(pub(crate) target::TargetId);

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Target> {
        text.parse().map(Target).map_err(Error::argument_from)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}
