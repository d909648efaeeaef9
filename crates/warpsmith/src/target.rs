//! What PTX is written for.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;

/// An NVIDIA architecture, made by parsing its name: `sm_80`, `sm_90a` or `compute_80`.
///
/// ```
/// let arch: warpsmith::Arch = "compute_90a".parse()?;
/// assert_eq!(arch.to_string(), "sm_90a");
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Arch(pub(crate) warpsmith_ptx::Arch);

/// A version of the PTX language, made by parsing its number: `8.0`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PtxVersion(pub(crate) warpsmith_ptx::Version);

macro_rules! as_text {
    ($type:ident) => {
        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                text.parse().map($type).map_err(Error::argument)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}", self.0)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}", self.0)
            }
        }
    };
}

as_text!(Arch);
as_text!(PtxVersion);
