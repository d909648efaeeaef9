//! What the chosen architecture and PTX version offer.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::{Arch, Version};

#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub arch: Arch,
    /// `None` lets the version rise to what the module needs.
    pub version: Option<Version>,
    /// Whether each stack slot is a variable of its own, so that the sanitizer knows where it ends.
    pub separates_slots: bool,
}

/// The first SM and PTX version (times ten) with some instruction.
#[derive(Clone, Copy)]
pub(crate) struct Since(pub u8, pub u8);

impl Since {
    pub const HALF: Since = Since(53, 42);
    pub const HALF_NEG: Since = Since(53, 60);
    pub const HALF_ABS: Since = Since(53, 65);
    pub const ATOMIC_SCOPES: Since = Since(60, 50);
    pub const DOUBLE_ATOMICS: Since = Since(60, 50);
    pub const HALF_PAIR_ATOMICS: Since = Since(60, 62);
    pub const MEMORY_MODEL: Since = Since(70, 60);
    pub const NARROW_ATOMICS: Since = Since(70, 63);
    pub const DYNAMIC_STACK: Since = Since(52, 73);
    pub const JUMP_TABLES: Since = Since(50, 60);
    pub const INLINED_AT: Since = Since(50, 72);
    pub const AMPERE: Since = Since(80, 70);
    pub const HOPPER: Since = Since(90, 78);

    fn version(self) -> Version {
        Version::new(self.1 / 10, self.1 % 10)
    }
}

impl Features {
    pub fn new(arch: Arch, version: Option<Version>) -> Result<Features> {
        let first = arch.first_version();
        match version {
            Some(version) if version < first => {
                Err(Diagnostic::new(format!("{arch} needs PTX {first} or later, but PTX {version} was asked for")))
            }
            _ => Ok(Features { arch, version, separates_slots: false }),
        }
    }

    /// Whether the line table can say where a function was inlined. That may raise the version.
    pub fn can_describe_inlining(&self) -> bool {
        self.require(Since::INLINED_AT, "`inlined_at`").is_ok()
    }

    /// Whether an instruction that we could do without may be used. It never raises the version.
    pub(crate) fn has(&self, since: Since) -> bool {
        self.arch.sm() >= since.0 && self.version.unwrap_or(self.arch.first_version()) >= since.version()
    }

    /// The version for something that we cannot do without, or the reason why this target cannot have it.
    pub(crate) fn require(&self, since: Since, what: &str) -> Result<Version> {
        let arch = self.arch;
        let needed = since.version();
        match self.version {
            _ if arch.sm() < since.0 => {
                Err(Diagnostic::new(format!("{what} needs sm_{} or later, but the target is {arch}", since.0)))
            }
            Some(version) if version < needed => {
                Err(Diagnostic::new(format!("{what} needs PTX {needed} or later, but PTX {version} was asked for"))
                    .with_help("leave out `--ptx` to get the lowest version that serves"))
            }
            _ => Ok(needed),
        }
    }
}
