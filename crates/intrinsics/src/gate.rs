//! Which targets have an instruction.

use warpsmith_ptx::{Arch, Variant, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// This SM or any later one.
    Sm(u8),
    /// The `f` and `a` variants of this SM, and of the later ones in its family.
    Family(u8),
    /// The `a` variant of this SM.
    Exactly(u8),
    /// This version or any later one.
    Ptx(Version),
    BeforeSm(u8),
    BeforePtx(Version),
    /// Ends a list of alternatives.
    And,
}

/// A condition on the target: lists of alternatives, with one that holds in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gate(pub(crate) &'static [Need]);

impl Need {
    fn holds(self, arch: Arch, version: Version) -> bool {
        // PTX 9.0 renamed sm_101 to sm_110.
        let chip = if arch.sm() == 110 { 101 } else { arch.sm() };
        let family = |sm: u8| if sm == 101 { sm } else { sm / 10 * 10 };
        match self {
            Need::Sm(sm) => arch.sm() >= sm,
            Need::Family(sm) => arch.variant() != Variant::Base && chip >= sm && family(chip) == family(sm),
            Need::Exactly(sm) => arch.variant() == Variant::Exact && chip == sm,
            Need::Ptx(first) => version >= first,
            Need::BeforeSm(sm) => arch.sm() < sm,
            Need::BeforePtx(end) => version < end,
            Need::And => false,
        }
    }
}

impl Gate {
    pub fn admits(self, arch: Arch, version: Version) -> bool {
        let one_holds = |alternatives: &[Need]| alternatives.iter().any(|need| need.holds(arch, version));
        self.0.is_empty() || self.0.split(|need| *need == Need::And).all(one_holds)
    }

    /// The lowest version that serves on `arch`.
    pub fn lowest_version(self, arch: Arch) -> Option<Version> {
        let first = arch.first_version();
        let named = self.0.iter().filter_map(|need| if let Need::Ptx(version) = need { Some(*version) } else { None });
        named.filter(|version| *version > first).chain([first]).filter(|version| self.admits(arch, *version)).min()
    }

    /// The version that took the instruction away from `arch`, if one did.
    pub fn dropped_in(self, arch: Arch) -> Option<Version> {
        let ends = self.0.iter().filter_map(|need| if let Need::BeforePtx(end) = need { Some(*end) } else { None });
        ends.filter(|end| !self.admits(arch, *end)).min()
    }
}
