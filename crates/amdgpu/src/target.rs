//! Processors, and target ids such as `gfx90a:sramecc+:xnack-`.

use std::fmt;
use std::str::FromStr;

use warpsmith_amdgpu_spec::InstructionSet::*;
use warpsmith_amdgpu_spec::{Generation, InstructionSet};
use warpsmith_base::{Diagnostic, Result, nearest};

pub const TRIPLE: &str = "amdgcn-amd-amdhsa";

const NONE: u8 = 0;
const XNACK: u8 = 1;
const BOTH: u8 = 3;

/// Each processor's name after `gfx`, its number in an ELF header, its instructions, and whether it has xnack or
/// both xnack and sramecc.
#[rustfmt::skip]
const PROCESSORS: [(&str, u8, InstructionSet, u8); 50] = [
    ("700", 0x22, Gfx700, NONE), ("701", 0x23, Gfx700, NONE), ("702", 0x24, Gfx700, NONE),
    ("703", 0x25, Gfx700, NONE), ("704", 0x26, Gfx700, NONE), ("705", 0x3B, Gfx700, NONE),
    ("801", 0x28, Gfx801, XNACK), ("802", 0x29, Gfx801, NONE), ("803", 0x2A, Gfx801, NONE),
    ("805", 0x3C, Gfx801, NONE), ("810", 0x2B, Gfx801, XNACK),
    ("900", 0x2C, Gfx900, XNACK), ("902", 0x2D, Gfx900, XNACK), ("904", 0x2E, Gfx904, XNACK),
    ("906", 0x2F, Gfx906, BOTH), ("908", 0x30, Gfx908, BOTH), ("909", 0x31, Gfx900, XNACK),
    ("90a", 0x3F, Gfx90a, BOTH), ("90c", 0x32, Gfx900, XNACK), ("942", 0x4C, Gfx942, BOTH),
    ("950", 0x4F, Gfx950, BOTH), ("9-generic", 0x51, Gfx9Generic, XNACK), ("9-4-generic", 0x5F, Gfx94Generic, BOTH),
    ("1010", 0x33, Gfx1010, XNACK), ("1011", 0x34, Gfx1011, XNACK), ("1012", 0x35, Gfx1011, XNACK),
    ("1013", 0x42, Gfx1013, XNACK), ("10-1-generic", 0x52, Gfx1010, XNACK),
    ("1030", 0x36, Gfx1030, NONE), ("1031", 0x37, Gfx1030, NONE), ("1032", 0x38, Gfx1030, NONE),
    ("1033", 0x39, Gfx1030, NONE), ("1034", 0x3E, Gfx1030, NONE), ("1035", 0x3D, Gfx1030, NONE),
    ("1036", 0x45, Gfx1030, NONE), ("10-3-generic", 0x53, Gfx1030, NONE),
    ("1100", 0x41, Gfx1100, NONE), ("1101", 0x46, Gfx1100, NONE), ("1102", 0x47, Gfx1100, NONE),
    ("1103", 0x44, Gfx1100, NONE), ("1150", 0x43, Gfx1150, NONE), ("1151", 0x4A, Gfx1150, NONE),
    ("1152", 0x55, Gfx1150, NONE), ("1153", 0x58, Gfx1150, NONE), ("11-generic", 0x54, Gfx1100, NONE),
    ("1200", 0x48, Gfx1200, NONE), ("1201", 0x4E, Gfx1200, NONE), ("12-generic", 0x59, Gfx1200, NONE),
    ("1250", 0x49, Gfx1250, BOTH), ("1251", 0x5A, Gfx1250, BOTH),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor(u8);

impl Processor {
    pub fn all() -> impl Iterator<Item = Processor> {
        (0..PROCESSORS.len() as u8).map(Processor)
    }

    fn number(self) -> &'static str {
        PROCESSORS[usize::from(self.0)].0
    }

    fn elf_number(self) -> u8 {
        PROCESSORS[usize::from(self.0)].1
    }

    pub fn set(self) -> InstructionSet {
        PROCESSORS[usize::from(self.0)].2
    }

    pub fn generation(self) -> Generation {
        self.set().generation()
    }

    pub fn is_generic(self) -> bool {
        self.number().ends_with("generic")
    }

    /// Whether code objects of this version can name it. Generic processors came with version 6.
    pub fn is_in_version(self, version: u8) -> bool {
        version >= 6 || !self.is_generic()
    }

    /// Whether the hardware sets up scratch memory by itself.
    pub fn has_architected_scratch(self) -> bool {
        self.generation() >= Generation::Gfx11 || (Gfx942..=Gfx94Generic).contains(&self.set())
    }

    /// Whether a fault in the hardware makes every kernel declare 96 scalar registers.
    pub fn has_fixed_sgprs(self) -> bool {
        matches!(self.number(), "802" | "805")
    }

    /// The generation, the minor version and the stepping.
    pub fn version(self) -> [u8; 3] {
        let number = match self.number() {
            "9-generic" => "900",
            "9-4-generic" => "940",
            "10-1-generic" => "1010",
            "10-3-generic" => "1030",
            "11-generic" => "1103",
            "12-generic" => "1200",
            number => number,
        };
        let (major, rest) = number.split_at(number.len() - 2);
        let rest = u8::from_str_radix(rest, 16).unwrap_or(0);
        [major.parse().unwrap_or(0), rest >> 4, rest & 15]
    }

    /// How many scalar registers a kernel needs beyond its numbered ones. The special ones lie at fixed distances
    /// from the end, so the furthest decides.
    pub fn extra_sgprs(self, vcc: bool, flat_scratch: bool, xnack: bool) -> u8 {
        match self.generation() {
            Generation::Gfx7 if flat_scratch => 4,
            Generation::Gfx8 | Generation::Gfx9 if flat_scratch || self.has_architected_scratch() => 6,
            Generation::Gfx8 | Generation::Gfx9 if xnack => 4,
            _ => 2 * u8::from(vcc),
        }
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gfx{}", self.number())
    }
}

/// What code expects of xnack or sramecc, with the numbers that an ELF header gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Unsupported,
    Any,
    Off,
    On,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TargetId {
    pub processor: Processor,
    pub xnack: Feature,
    pub sramecc: Feature,
}

impl From<Processor> for TargetId {
    fn from(processor: Processor) -> TargetId {
        let (.., features) = PROCESSORS[usize::from(processor.0)];
        let feature = |has: bool| if has { Feature::Any } else { Feature::Unsupported };
        TargetId { processor, xnack: feature(features != NONE), sramecc: feature(features == BOTH) }
    }
}

impl TargetId {
    /// Whether `other` is this target, with perhaps more of its features settled.
    pub fn admits(self, other: TargetId) -> bool {
        let admits = |own: Feature, other: Feature| own == other || own == Feature::Any;
        self.processor == other.processor && admits(self.xnack, other.xnack) && admits(self.sramecc, other.sramecc)
    }

    pub fn may_replay(self) -> bool {
        matches!(self.xnack, Feature::Any | Feature::On)
    }

    /// An ELF header's `e_flags`. Version 3 has one bit for each feature.
    pub(crate) fn flags(self, version: u8) -> u32 {
        let features = match version {
            3 => u32::from(self.xnack == Feature::On) | u32::from(self.sramecc == Feature::On) << 1,
            _ => self.xnack as u32 | (self.sramecc as u32) << 2,
        };
        u32::from(self.processor.elf_number()) | features << 8 | u32::from(self.processor.is_generic()) << 24
    }

    pub(crate) fn from_flags(flags: u32, version: u8) -> Result<TargetId> {
        let processor = Processor::all().find(|processor| processor.elf_number() == flags as u8);
        let unknown =
            || Diagnostic::new(format!("its processor, number {:#x}, is not one of gfx7 to gfx12", flags as u8));
        let plain = TargetId::from(processor.ok_or_else(unknown)?);
        let feature = |supported: Feature, index: u32| match (supported, version) {
            (Feature::Unsupported, _) => Feature::Unsupported,
            (_, 3) => [Feature::Off, Feature::On][(flags >> (8 + index) & 1) as usize],
            _ => [Feature::Any, Feature::Any, Feature::Off, Feature::On][(flags >> (8 + 2 * index) & 3) as usize],
        };
        Ok(TargetId { xnack: feature(plain.xnack, 0), sramecc: feature(plain.sramecc, 1), ..plain })
    }
}

impl FromStr for TargetId {
    type Err = Diagnostic;

    /// Reads a target id, with or without the triple before it.
    fn from_str(id: &str) -> Result<TargetId> {
        let id = id.strip_prefix(TRIPLE).map_or(id, |rest| rest.trim_start_matches("-unknown").trim_start_matches('-'));
        let mut parts = id.split(':');
        let name = parts.next().unwrap_or(id);
        let processor = Processor::all().find(|processor| Some(processor.number()) == name.strip_prefix("gfx"));
        let mut target = TargetId::from(processor.ok_or_else(|| unknown_processor(name))?);
        for part in parts {
            let (feature, setting) = match part {
                "xnack+" => (&mut target.xnack, Feature::On),
                "xnack-" => (&mut target.xnack, Feature::Off),
                "sramecc+" => (&mut target.sramecc, Feature::On),
                "sramecc-" => (&mut target.sramecc, Feature::Off),
                _ => return Err(Diagnostic::new(format!("`{part}` is none of xnack+, xnack-, sramecc+ and sramecc-"))),
            };
            match std::mem::replace(feature, setting) {
                Feature::Any => {}
                Feature::Unsupported => return Err(Diagnostic::new(format!("{name} does not have `{part}`"))),
                _ => return Err(Diagnostic::new(format!("`{part}` repeats an earlier feature"))),
            }
        }
        Ok(target)
    }
}

fn unknown_processor(name: &str) -> Diagnostic {
    let names: Vec<String> = Processor::all().map(|processor| processor.to_string()).collect();
    let error = Diagnostic::new(format!("unknown AMD processor `{name}`"));
    match nearest(name, &names) {
        near @ Some(_) => error.with_suggestion(near),
        None => error.with_help(format!("the processors are {}", names.join(", "))),
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.processor)?;
        [("sramecc", self.sramecc), ("xnack", self.xnack)].into_iter().try_for_each(|(name, feature)| match feature {
            Feature::On => write!(f, ":{name}+"),
            Feature::Off => write!(f, ":{name}-"),
            Feature::Unsupported | Feature::Any => Ok(()),
        })
    }
}
