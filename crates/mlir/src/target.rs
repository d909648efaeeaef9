//! `#nvvm.target` and `#rocdl.target`: what a `gpu.module` is compiled for.

use std::rc::Rc;

use warpsmith_base::Result;

use crate::{Attr, Dictionary, Op, Record, Type};

pub(crate) const PTXAS_OPTIONS: &str = "ptxas-cmd-options";
pub(crate) const HIGHEST_LEVEL: u8 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GpuTarget {
    Nvvm(NvvmTarget),
    Rocdl(RocdlTarget),
}

impl GpuTarget {
    /// The targets of a `gpu.module`, each with the attribute that names it.
    pub fn all_of(module: &Op) -> Result<Vec<(&Attr, GpuTarget)>> {
        let attrs = module.attr("targets").and_then(Attr::array).unwrap_or_default();
        let faulty = |attr: &Attr| {
            module.fault(format!("has the target {attr}, which is no valid #nvvm.target or #rocdl.target"))
        };
        attrs.iter().map(|attr| Ok((attr, GpuTarget::from_attr(attr).ok_or_else(|| faulty(attr))?))).collect()
    }

    pub(crate) fn from_attr(attr: &Attr) -> Option<GpuTarget> {
        NvvmTarget::from_attr(attr).map(GpuTarget::Nvvm).or_else(|| RocdlTarget::from_attr(attr).map(GpuTarget::Rocdl))
    }

    pub(crate) fn to_attr(&self) -> Attr {
        match self {
            GpuTarget::Nvvm(target) => target.to_attr(),
            GpuTarget::Rocdl(target) => target.to_attr(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NvvmTarget {
    pub level: u8,
    pub triple: String,
    pub chip: String,
    pub features: String,
    pub fast: bool,
    pub ftz: bool,
    pub ptxas_options: Vec<String>,
    /// Paths of libraries.
    pub link: Vec<String>,
}

impl Default for NvvmTarget {
    fn default() -> NvvmTarget {
        NvvmTarget {
            level: 2,
            triple: "nvptx64-nvidia-cuda".to_owned(),
            chip: "sm_50".to_owned(),
            features: String::new(),
            fast: false,
            ftz: false,
            ptxas_options: Vec::new(),
            link: Vec::new(),
        }
    }
}

impl NvvmTarget {
    fn from_attr(attr: &Attr) -> Option<NvvmTarget> {
        let mut target = NvvmTarget::default();
        for (key, value) in &attr.record("nvvm.target")?.fields {
            match key.as_deref()? {
                "O" => target.level = level(value)?,
                "triple" => target.triple = value.text()?.to_owned(),
                "chip" => target.chip = value.text()?.to_owned(),
                "features" => target.features = value.text()?.to_owned(),
                "link" => target.link = strings(value)?,
                "flags" => {
                    let flags = value.dictionary()?;
                    (target.fast, target.ftz) = (flags.get("fast").is_some(), flags.get("ftz").is_some());
                    target.ptxas_options = flags.get(PTXAS_OPTIONS).map_or(Some(Vec::new()), strings)?;
                }
                "verifyTarget" => {}
                _ => return None,
            }
        }
        Some(target)
    }

    fn to_attr(&self) -> Attr {
        let mut flags = Dictionary::default();
        for (is_set, name, value) in [
            (self.fast, "fast", Attr::Unit),
            (self.ftz, "ftz", Attr::Unit),
            (!self.ptxas_options.is_empty(), PTXAS_OPTIONS, string_array(&self.ptxas_options)),
        ] {
            if is_set {
                flags.set(name, value);
            }
        }
        let default = NvvmTarget::default();
        let fields = [
            (self.level != default.level, "O", Attr::Int(self.level.into(), Type::Int(64))),
            (self.triple != default.triple, "triple", Attr::string(&self.triple)),
            (self.chip != default.chip, "chip", Attr::string(&self.chip)),
            (self.features != default.features, "features", Attr::string(&self.features)),
            (!flags.is_empty(), "flags", Attr::Dictionary(Rc::new(flags))),
            (!self.link.is_empty(), "link", string_array(&self.link)),
        ];
        record("nvvm.target", fields)
    }

    /// The digits of its `+ptx80`, as `8.0`.
    pub fn ptx_version(&self) -> Option<String> {
        let digits = self.features.split(',').find_map(|feature| feature.trim().strip_prefix("+ptx"))?;
        let (major, minor) = digits.split_at_checked(digits.len().saturating_sub(1))?;
        Some(format!("{major}.{minor}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RocdlTarget {
    pub level: u8,
    pub triple: String,
    pub chip: String,
    pub features: String,
    /// A hundred times the code object version.
    pub abi: String,
    /// Such as `daz` and `fast`, in alphabetical order.
    pub flags: Vec<String>,
    /// Paths of libraries.
    pub link: Vec<String>,
}

impl Default for RocdlTarget {
    fn default() -> RocdlTarget {
        RocdlTarget {
            level: 2,
            triple: "amdgcn-amd-amdhsa".to_owned(),
            chip: "gfx900".to_owned(),
            features: String::new(),
            abi: "600".to_owned(),
            flags: Vec::new(),
            link: Vec::new(),
        }
    }
}

impl RocdlTarget {
    fn from_attr(attr: &Attr) -> Option<RocdlTarget> {
        let mut target = RocdlTarget::default();
        for (key, value) in &attr.record("rocdl.target")?.fields {
            match key.as_deref()? {
                "O" => target.level = level(value)?,
                "triple" => target.triple = value.text()?.to_owned(),
                "chip" => target.chip = value.text()?.to_owned(),
                "features" => target.features = value.text()?.to_owned(),
                "abi" => target.abi = value.text()?.to_owned(),
                "link" => target.link = strings(value)?,
                "flags" => target.flags = value.dictionary()?.iter().map(|(name, _)| name.to_owned()).collect(),
                _ => return None,
            }
        }
        target.flags.sort();
        Some(target)
    }

    fn to_attr(&self) -> Attr {
        let mut flags = Dictionary::default();
        self.flags.iter().for_each(|name| flags.set(name, Attr::Unit));
        let default = RocdlTarget::default();
        let fields = [
            (self.level != default.level, "O", Attr::Int(self.level.into(), Type::Int(64))),
            (self.triple != default.triple, "triple", Attr::string(&self.triple)),
            (self.chip != default.chip, "chip", Attr::string(&self.chip)),
            (self.features != default.features, "features", Attr::string(&self.features)),
            (self.abi != default.abi, "abi", Attr::string(&self.abi)),
            (!flags.is_empty(), "flags", Attr::Dictionary(Rc::new(flags))),
            (!self.link.is_empty(), "link", string_array(&self.link)),
        ];
        record("rocdl.target", fields)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }

    /// As in MLIR, the chip and the features decide that, and the flag `no_wave64` does not.
    pub(crate) fn wave_size(&self) -> u32 {
        let is_asked = self.features.split(',').any(|feature| feature.trim() == "+wavefrontsize64");
        if is_asked || self.chip.starts_with("gfx9") { 64 } else { 32 }
    }
}

fn level(value: &Attr) -> Option<u8> {
    value.int()?.try_into().ok().filter(|&level| level <= HIGHEST_LEVEL)
}

fn strings(list: &Attr) -> Option<Vec<String>> {
    list.array()?.iter().map(|item| item.text().map(str::to_owned)).collect()
}

fn string_array(list: &[String]) -> Attr {
    Attr::Array(list.iter().map(|item| Attr::string(item)).collect())
}

/// Each field says whether it is to be there.
fn record<'a>(name: &'static str, fields: impl IntoIterator<Item = (bool, &'a str, Attr)>) -> Attr {
    let fields = fields.into_iter().filter(|field| field.0).map(|(_, key, value)| (Some(key.into()), value));
    Attr::Record(Rc::new(Record { name, fields: fields.collect() }))
}
