//! GPU architectures and PTX ISA versions.

use std::fmt;
use std::str::FromStr;

/// A PTX ISA version, such as 7.8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(u8);

/// Which features of its generation an architecture may use, from the most portable to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Variant {
    /// `sm_100`: runs on every later GPU.
    Base,
    /// `sm_100f`: runs on later GPUs of the same family.
    Family,
    /// `sm_100a`: runs on this GPU alone.
    Exact,
}

/// A GPU architecture, such as `sm_80` or `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arch {
    sm: u8,
    variant: Variant,
}

/// What a PTX module is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PtxTarget {
    pub arch: Arch,
    pub version: Version,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseTargetError {
    #[error("unknown architecture `{0}`; the known ones are {list}", list = listed(Arch::all()))]
    Arch(String),
    #[error("unknown PTX version `{0}`; the known ones are {list}", list = listed(Version::all()))]
    Version(String),
}

fn listed(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Each major version with its last minor one.
const VERSIONS: [(u8, u8); 6] = [(4, 3), (5, 0), (6, 5), (7, 8), (8, 8), (9, 5)];

/// The SM number, then the first PTX version (times ten) of each [`Variant`]; 0 where there is no such variant.
const ARCHS: [(u8, [u8; 3]); 22] = [
    (50, [40, 0, 0]),
    (52, [41, 0, 0]),
    (53, [42, 0, 0]),
    (60, [50, 0, 0]),
    (61, [50, 0, 0]),
    (62, [50, 0, 0]),
    (70, [60, 0, 0]),
    (72, [61, 0, 0]),
    (75, [63, 0, 0]),
    (80, [70, 0, 0]),
    (86, [71, 0, 0]),
    (87, [74, 0, 0]),
    (88, [90, 0, 0]),
    (89, [78, 0, 0]),
    (90, [78, 0, 80]),
    (100, [86, 88, 86]),
    (101, [86, 88, 86]),
    (103, [88, 88, 88]),
    (107, [94, 94, 94]),
    (110, [90, 90, 90]),
    (120, [87, 88, 87]),
    (121, [88, 88, 88]),
];

impl Version {
    pub const fn new(major: u8, minor: u8) -> Version {
        Version(major * 10 + minor)
    }

    /// Every released version from 4.0 on, in rising order.
    pub fn all() -> impl Iterator<Item = Version> {
        VERSIONS.into_iter().flat_map(|(major, last)| (0..=last).map(move |minor| Version::new(major, minor)))
    }

    pub const fn major(self) -> u8 {
        self.0 / 10
    }

    pub const fn minor(self) -> u8 {
        self.0 % 10
    }
}

impl Variant {
    /// An architecture's name without its suffix, and the variant that the suffix means.
    pub(crate) fn of_name(name: &str) -> (&str, Variant) {
        match (name.strip_suffix('a'), name.strip_suffix('f')) {
            (Some(stem), _) => (stem, Variant::Exact),
            (_, Some(stem)) => (stem, Variant::Family),
            _ => (name, Variant::Base),
        }
    }
}

impl Arch {
    /// What is compiled for when nothing says otherwise.
    pub const DEFAULT: Arch = Arch { sm: 75, variant: Variant::Base };

    pub fn new(sm: u8, variant: Variant) -> Option<Arch> {
        Arch::all().find(|arch| *arch == Arch { sm, variant })
    }

    /// Every architecture, in rising order.
    pub fn all() -> impl Iterator<Item = Arch> {
        ARCHS.into_iter().flat_map(|(sm, versions)| {
            let variants = [Variant::Base, Variant::Family, Variant::Exact].into_iter();
            variants.filter(move |variant| versions[*variant as usize] != 0).map(move |variant| Arch { sm, variant })
        })
    }

    /// 80 for `sm_80`.
    pub const fn sm(self) -> u8 {
        self.sm
    }

    pub const fn variant(self) -> Variant {
        self.variant
    }

    /// The first PTX version that knows this architecture.
    pub fn first_version(self) -> Version {
        Version(ARCHS[ARCHS.partition_point(|(sm, _)| *sm < self.sm)].1[self.variant as usize])
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major(), self.minor())
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.sm, ["", "f", "a"][self.variant as usize])
    }
}

impl FromStr for Version {
    type Err = ParseTargetError;

    /// Takes `8.0`, and LLVM's `80` and `ptx80`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (&[major, b'.', minor] | &[major, minor]) = text.strip_prefix("ptx").unwrap_or(text).as_bytes() else {
            return Err(ParseTargetError::Version(text.to_owned()));
        };
        Version::all()
            .find(|version| [version.major() + b'0', version.minor() + b'0'] == [major, minor])
            .ok_or_else(|| ParseTargetError::Version(text.to_owned()))
    }
}

impl FromStr for Arch {
    type Err = ParseTargetError;

    /// Takes `sm_90a`, and NVIDIA's `compute_90a`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.strip_prefix("sm_").or_else(|| text.strip_prefix("compute_")).and_then(|rest| {
            let (number, variant) = Variant::of_name(rest);
            Arch::new(number.parse().ok()?, variant)
        });
        parsed.ok_or_else(|| ParseTargetError::Arch(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_back() {
        assert!(Arch::all().all(|arch| arch.to_string().parse() == Ok(arch)));
        assert!(Version::all().all(|version| version.to_string().parse() == Ok(version)));
        assert_eq!("ptx78".parse(), Ok(Version::new(7, 8)));
        assert!("sm_80a".parse::<Arch>().is_err() && "7.9".parse::<Version>().is_err());
    }

    #[test]
    fn a_variant_may_need_a_later_version_than_its_base() {
        let first = |name: &str| name.parse::<Arch>().unwrap().first_version().to_string();
        assert_eq!(["sm_90", "sm_90a", "sm_100f"].map(first), ["7.8", "8.0", "8.8"]);
    }
}
