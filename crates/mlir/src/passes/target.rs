//! `#nvvm.target`, and `--nvvm-attach-target`.

use std::rc::Rc;

use regex_lite::Regex;
use warpsmith_base::{Diagnostic, Result};

use super::options::Options;
use crate::{Attr, Dictionary, Document, Op, Record, Type};

const PTXAS_OPTIONS: &str = "ptxas-cmd-options";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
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

impl Default for Target {
    fn default() -> Target {
        Target {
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

impl Target {
    /// The targets of a `gpu.module`, each with the attribute that names it.
    pub fn all_of(module: &Op) -> Result<Vec<(&Attr, Target)>> {
        let attrs = module.attr("targets").and_then(Attr::array).unwrap_or_default();
        let faulty = |attr: &Attr| module.fault(format!("has the target {attr}, which is no valid #nvvm.target"));
        attrs.iter().map(|attr| Ok((attr, Target::from_attr(attr).ok_or_else(|| faulty(attr))?))).collect()
    }

    pub(super) fn from_attr(attr: &Attr) -> Option<Target> {
        let strings = |list: &Attr| list.array()?.iter().map(|item| item.text().map(str::to_owned)).collect();
        let mut target = Target::default();
        for (key, value) in &attr.record("nvvm.target")?.fields {
            match key.as_deref()? {
                "O" => target.level = value.int()?.try_into().ok().filter(|&level| level <= 3)?,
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
        let default = Target::default();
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

/// Adds a target to each `gpu.module` directly inside the document's module.
pub fn attach_target(document: &mut Document, options: &str) -> Result<()> {
    let known = ["module", "triple", "chip", "features", "O", "fast", "ftz", "l", PTXAS_OPTIONS];
    let options = Options::parse("nvvm-attach-target", options, &known)?;
    let default = Target::default();
    let level = options.get("O").map_or(Some(default.level), |level| level.parse().ok().filter(|&level| level <= 3));
    let target = Target {
        level: level.ok_or_else(|| Diagnostic::new("`O` is an optimisation level, from 0 to 3"))?,
        triple: options.get("triple").map_or(default.triple, str::to_owned),
        chip: options.get("chip").map_or(default.chip, str::to_owned),
        features: options.get("features").map_or(default.features, str::to_owned),
        fast: options.flag("fast")?,
        ftz: options.flag("ftz")?,
        ptxas_options: options.list(PTXAS_OPTIONS, ' '),
        link: options.list("l", ','),
    };
    let pattern = options.get("module").map(Regex::new).transpose();
    let pattern = pattern.map_err(|error| Diagnostic::new(format!("`module` is no regular expression: {error}")))?;
    let is_chosen = |op: &Op| pattern.as_ref().is_none_or(|pattern| pattern.is_match(op.symbol_name().unwrap_or("")));
    for op in document.root.blocks_mut().flat_map(|block| &mut block.ops) {
        if op.is("gpu.module") && is_chosen(op) {
            let mut targets = op.attr("targets").and_then(Attr::array).unwrap_or_default().to_vec();
            if targets.last().and_then(Target::from_attr).as_ref() != Some(&target) {
                targets.push(target.to_attr());
            }
            op.set("targets", Attr::Array(targets.into()));
        }
    }
    Ok(())
}
