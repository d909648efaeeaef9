//! `#nvvm.target`: what a `gpu.module` is compiled for.

use std::rc::Rc;

use warpsmith_base::Result;

use crate::{Attr, Dictionary, Op, Record, Type};

pub(crate) const PTXAS_OPTIONS: &str = "ptxas-cmd-options";
pub(crate) const HIGHEST_LEVEL: u8 = 3;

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
    /// The targets of a `gpu.module`, each with the attribute that names it.
    pub fn all_of(module: &Op) -> Result<Vec<(&Attr, NvvmTarget)>> {
        let attrs = module.attr("targets").and_then(Attr::array).unwrap_or_default();
        let faulty = |attr: &Attr| module.fault(format!("has the target {attr}, which is no valid #nvvm.target"));
        attrs.iter().map(|attr| Ok((attr, NvvmTarget::from_attr(attr).ok_or_else(|| faulty(attr))?))).collect()
    }

    pub(crate) fn from_attr(attr: &Attr) -> Option<NvvmTarget> {
        let strings = |list: &Attr| list.array()?.iter().map(|item| item.text().map(str::to_owned)).collect();
        let mut target = NvvmTarget::default();
        for (key, value) in &attr.record("nvvm.target")?.fields {
            match key.as_deref()? {
                "O" => target.level = value.int()?.try_into().ok().filter(|&level| level <= HIGHEST_LEVEL)?,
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

    pub(crate) fn to_attr(&self) -> Attr {
        let strings = |list: &[String]| Attr::Array(list.iter().map(|item| Attr::string(item)).collect());
        let mut flags = Dictionary::default();
        for (is_set, name, value) in [
            (self.fast, "fast", Attr::Unit),
            (self.ftz, "ftz", Attr::Unit),
            (!self.ptxas_options.is_empty(), PTXAS_OPTIONS, strings(&self.ptxas_options)),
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
            (!self.link.is_empty(), "link", strings(&self.link)),
        ];
        let fields = fields.into_iter().filter(|field| field.0).map(|(_, key, value)| (Some(key.into()), value));
        Attr::Record(Rc::new(Record { name: "nvvm.target", fields: fields.collect() }))
    }

    /// The digits of its `+ptx80`, as `8.0`.
    pub fn ptx_version(&self) -> Option<String> {
        let digits = self.features.split(',').find_map(|feature| feature.trim().strip_prefix("+ptx"))?;
        let (major, minor) = digits.split_at_checked(digits.len().saturating_sub(1))?;
        Some(format!("{major}.{minor}"))
    }
}
