//! `--nvvm-attach-target` and `--rocdl-attach-target`.

use regex_lite::Regex;
use warpsmith_base::{Diagnostic, Result};

use super::options::Options;
use crate::target::{HIGHEST_LEVEL, PTXAS_OPTIONS};
use crate::{Attr, Document, GpuTarget, NvvmTarget, Op, RocdlTarget};

pub fn attach_nvvm_target(document: &mut Document, options: &str) -> Result<()> {
    let known = ["module", "triple", "chip", "features", "O", "fast", "ftz", "l", PTXAS_OPTIONS];
    let options = Options::parse("nvvm-attach-target", options, &known)?;
    let default = NvvmTarget::default();
    let target = NvvmTarget {
        level: level(&options, default.level)?,
        triple: options.get("triple").map_or(default.triple, str::to_owned),
        chip: options.get("chip").map_or(default.chip, str::to_owned),
        features: options.get("features").map_or(default.features, str::to_owned),
        fast: options.flag("fast")?,
        ftz: options.flag("ftz")?,
        ptxas_options: options.list(PTXAS_OPTIONS, ' '),
        link: options.list("l", ','),
    };
    attach(document, &options, GpuTarget::Nvvm(target))
}

pub fn attach_rocdl_target(document: &mut Document, options: &str) -> Result<()> {
    // Each option that is a flag, whether it is on by default, and what the target has if it is not as by default.
    let switches = [
        ("daz", false, "daz"),
        ("fast", false, "fast"),
        ("finite-only", false, "finite_only"),
        ("wave64", true, "no_wave64"),
        ("unsafe-math", false, "unsafe_math"),
        ("correct-sqrt", true, "unsafe_sqrt"),
    ];
    let known =
        [&["module", "triple", "chip", "features", "abi", "O", "l"][..], &switches.map(|switch| switch.0)].concat();
    let options = Options::parse("rocdl-attach-target", options, &known)?;
    let mut flags = Vec::new();
    for (key, default, flag) in switches.into_iter().filter(|switch| options.get(switch.0).is_some()) {
        flags.extend((options.flag(key)? != default).then(|| flag.to_owned()));
    }
    let default = RocdlTarget::default();
    let target = RocdlTarget {
        level: level(&options, default.level)?,
        triple: options.get("triple").map_or(default.triple, str::to_owned),
        chip: options.get("chip").map_or(default.chip, str::to_owned),
        features: options.get("features").map_or(default.features, str::to_owned),
        abi: options.get("abi").map_or(default.abi, str::to_owned),
        flags,
        link: options.list("l", ','),
    };
    attach(document, &options, GpuTarget::Rocdl(target))
}

fn level(options: &Options, default: u8) -> Result<u8> {
    let level =
        options.get("O").map_or(Some(default), |level| level.parse().ok().filter(|&level| level <= HIGHEST_LEVEL));
    level.ok_or_else(|| Diagnostic::new("`O` is an optimisation level, from 0 to 3"))
}

/// Adds a target to each `gpu.module` directly inside the document's module.
fn attach(document: &mut Document, options: &Options, target: GpuTarget) -> Result<()> {
    let pattern = options.get("module").map(Regex::new).transpose();
    let pattern = pattern.map_err(|error| Diagnostic::new(format!("`module` is no regular expression: {error}")))?;
    let is_chosen = |op: &Op| pattern.as_ref().is_none_or(|pattern| pattern.is_match(op.symbol_name().unwrap_or("")));
    for op in document.root.blocks_mut().flat_map(|block| &mut block.ops) {
        if op.is("gpu.module") && is_chosen(op) {
            let mut targets = op.attr("targets").and_then(Attr::array).unwrap_or_default().to_vec();
            if targets.last().and_then(GpuTarget::from_attr).as_ref() != Some(&target) {
                targets.push(target.to_attr());
            }
            op.set("targets", Attr::Array(targets.into()));
        }
    }
    Ok(())
}
