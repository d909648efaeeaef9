//! The sweep a line at a time, as the folder that `cargo xtask hardware` packs runs it.

use std::collections::HashMap;

use anyhow::Result;
use warpsmith_base::Sources;
use warpsmith_ptx::PtxTarget;
use warpsmith_runtime::{Device, ErrorKind};

use super::form::{self, Line};
use super::{FORMS, RECORDED_ON, RECORDED_THREADS, answers_for, compare, digest, recording_device};

const SHOWN_DIFFERENCES: usize = 2;
const KEPT_FROM: &str = "# The next digest is still from ";

pub struct Answer {
    /// Of the GPU's results.
    pub digest: String,
    /// Whether the machine gives the same, or is known not to.
    pub is_acceptable: bool,
}

pub fn lines() -> impl Iterator<Item = Line<'static>> {
    Line::all(FORMS)
}

/// Prints the differences. There is no answer if `newest`, the GPU's target, is too old for the line.
pub fn ask_both(line: &Line, newest: PtxTarget, gpu: &mut dyn Device, cpu: &mut dyn Device) -> Result<Option<Answer>> {
    let forms = line.forms()?;
    let usual = form::usual_target();
    let arch = if newest.arch.sm() < usual.arch.sm() { newest.arch } else { usual.arch };
    let target = PtxTarget { arch, version: newest.version.min(usual.version) };
    if target != usual {
        match gpu.load(Sources::default().add("sweep.ptx", form::module_for(target, &forms))?) {
            Err(error) if error.kind == ErrorKind::Code => return Ok(None),
            loaded => gpu.unload(loaded?)?,
        }
    }
    let theirs = answers_for(target, gpu, &forms, RECORDED_THREADS)?;
    let ours = answers_for(target, cpu, &forms, RECORDED_THREADS)?;
    let agreeing = compare(&forms, &ours, &theirs, RECORDED_THREADS, SHOWN_DIFFERENCES);
    Ok(Some(Answer { digest: digest(&theirs), is_acceptable: agreeing == forms.len() || line.digest.is_none() }))
}

/// `forms.txt` with a device's digests, by the text of their lines. A line that has none says whose it keeps.
///
/// An older GPU than the usual target has other arithmetic, so its digests do not serve.
pub fn recorded<'a>(
    device: &str,
    newest: PtxTarget,
    digests: impl Iterator<Item = (&'a str, &'a str)>,
) -> Option<String> {
    let digests: HashMap<_, _> = digests.collect();
    if digests.is_empty() || newest.arch.sm() < form::usual_target().arch.sm() {
        return None;
    }
    let mut file = String::new();
    let mut origin = None;
    for text in FORMS.lines() {
        if let Some(earlier) = text.strip_prefix(KEPT_FROM) {
            origin = Some(earlier);
            continue;
        }
        let origin = origin.take().unwrap_or(recording_device());
        file += &match Line::all(text).find(|line| line.digest.is_some()) {
            Some(line) if let Some(digest) = digests.get(line.text) => format!("{digest} {}\n", line.text),
            Some(_) => format!("{KEPT_FROM}{origin}\n{text}\n"),
            None if text.starts_with(RECORDED_ON) => format!("{RECORDED_ON}{device}\n"),
            None => format!("{text}\n"),
        };
    }
    Some(file)
}
