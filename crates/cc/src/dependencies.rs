//! The rule for `make` that ties an output to the files that all of its passes read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use warpsmith_compiler::{escaped_for_make, prerequisites_in};

use crate::options::Phase;
use crate::session::Build;

/// The files in which compilers write their own rules.
#[derive(Default)]
pub struct Dependencies(Vec<PathBuf>);

impl Dependencies {
    /// Has a compiler say what it reads, if the command line asks for that.
    pub fn watch(&mut self, build: &Build, command: &mut Command) {
        let rules = &build.options.rules;
        if rules.with_compile || build.options.phase == Phase::Dependencies {
            let file = build.scratch("d");
            command.args([if rules.omits_system_headers { "-MMD" } else { "-MD" }, "-MT", "out", "-MF"]).arg(&file);
            self.0.push(file);
        }
    }

    pub fn rule(&self, build: &Build, output: &Path) -> Vec<u8> {
        let rules = &build.options.rules;
        let mut seen = HashSet::new();
        let mut paths: Vec<_> = self.0.iter().flat_map(|file| prerequisites_in(file)).collect();
        let is_omitted = |path: &Path| rules.omits_system_headers && path.starts_with(&build.toolkit.root);
        paths.retain(|path| seen.insert(path.clone()) && !is_omitted(path));
        let mut rule = rules.target.clone().map_or_else(|| escaped_for_make(output), String::into_bytes);
        rule.extend(b" :");
        for (place, path) in paths.iter().enumerate() {
            rule.extend(if place == 0 { &b" "[..] } else { b" \\\n    " });
            rule.extend(escaped_for_make(path));
        }
        rule.push(b'\n');
        // The first is the source itself.
        for header in paths.iter().skip(1).filter(|_| rules.has_phony_targets) {
            rule.extend([b"\n", &escaped_for_make(header)[..], b":\n"].concat());
        }
        rule
    }
}
