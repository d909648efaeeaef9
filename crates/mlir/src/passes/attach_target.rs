//! `--nvvm-attach-target`.

use regex_lite::Regex;
use warpsmith_base::{Diagnostic, Result};

use super::options::Options;
use crate::target::{HIGHEST_LEVEL, PTXAS_OPTIONS};
use crate::{Attr, Document, NvvmTarget, Op};

/// Adds a target to each `gpu.module` directly inside the document's module.
pub fn attach_target(document: &mut Document, options: &str) -> Result<()> {
    let known = ["module", "triple", "chip", "features", "O", "fast", "ftz", "l", PTXAS_OPTIONS];
    let options = Options::parse("nvvm-attach-target", options, &known)?;
    let default = NvvmTarget::default();
    let level = options
        .get("O")
        .map_or(Some(default.level), |level| level.parse().ok().filter(|&level| level <= HIGHEST_LEVEL));
    let target = NvvmTarget {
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
            if targets.last().and_then(NvvmTarget::from_attr).as_ref() != Some(&target) {
                targets.push(target.to_attr());
            }
            op.set("targets", Attr::Array(targets.into()));
        }
    }
    Ok(())
}
