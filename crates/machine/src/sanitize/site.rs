//! What the sanitizer needs to know of an instruction.

use warpsmith_device::Origin;

/// An index into [`Program::sites`](crate::program::Program::sites). No instruction has the first.
pub type SiteId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// A cluster has one block.
    Block,
    Device,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// `ld`, `st`, and all that does not use memory.
    #[default]
    Ordinary,
    Atomic,
    /// An atomic that learns nothing.
    Reduction,
    Copy,
    BulkCopy,
    /// `cp.async.mbarrier.arrive`.
    ArriveAfterCopies,
    MbarrierInit,
    Mbarrier,
    /// It needs the whole warp.
    Matrix,
    /// A barrier that all its threads have to reach at the same instruction.
    AlignedBarrier,
}

/// What becomes of the value that a load or an atomic gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Usage {
    #[default]
    Unused,
    /// It is at most compared.
    Tested,
    /// It reaches memory or an address.
    Kept,
}

#[derive(Debug, Default)]
pub struct Site {
    pub origin: Origin,
    pub opcode: Box<str>,
    pub role: Role,
    /// The threads with whose like accesses its own do not race; none, for a plain access.
    pub scope: Option<Scope>,
    pub is_volatile: bool,
    /// Whether it is a fence, or has one before its write.
    pub releases: bool,
    pub usage: Usage,
}

impl Site {
    pub fn new(origin: Origin, opcode: &str, usage: Usage) -> Site {
        let has = |words: &[&str]| opcode.split('.').any(|word| words.contains(&word));
        let name = opcode.split('.').next().unwrap_or(opcode);
        let role = match name {
            "atom" => Role::Atomic,
            "red" => Role::Reduction,
            "cp" if has(&["arrive"]) => Role::ArriveAfterCopies,
            "cp" if has(&["bulk"]) => Role::BulkCopy,
            "cp" => Role::Copy,
            "mbarrier" if has(&["init"]) => Role::MbarrierInit,
            "mbarrier" => Role::Mbarrier,
            "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => Role::Matrix,
            "bar" | "barrier" if !has(&["warp"]) && has(&["bar", "aligned"]) => Role::AlignedBarrier,
            _ => Role::Ordinary,
        };
        let is_fence = matches!(name, "fence" | "membar");
        let is_strong = match name {
            "ld" | "st" => has(&["volatile", "relaxed", "acquire", "release", "cv"]),
            _ => is_fence || matches!(name, "atom" | "red"),
        };
        let scope = is_strong.then_some(if has(&["cta", "cluster"]) { Scope::Block } else { Scope::Device });
        let releases = match is_fence {
            true => !has(&["proxy", "acquire", "mbarrier_init"]),
            false => is_strong && has(&["release", "acq_rel"]),
        };
        Site { origin, opcode: opcode.into(), role, scope, is_volatile: has(&["volatile"]), releases, usage }
    }

    /// Whether this atomic makes up for a stale value from a plain load of its word. A compare-and-swap checks the
    /// value. Before an operation that changes nothing when it is repeated, a test only saves work.
    pub fn excuses(&self, load: &Site) -> bool {
        let has = |words: &[&str]| self.opcode.split('.').any(|word| words.contains(&word));
        has(&["cas"]) && self.usage != Usage::Unused
            || has(&["cas", "min", "max", "and", "or", "exch"]) && load.usage != Usage::Kept
    }
}
