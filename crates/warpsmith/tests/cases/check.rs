//! `warpsmith check`, on the files in `check/`.
//!
//! `; check: WORDS` checks the file; `; change: OLD => NEW` first plants a fault in our PTX or AMD assembly,
//! which is then given to `--against`. The lines after that are parts of what it prints, as it succeeds (`; out: TEXT`, and `; warning: TEXT`)
//! or fails (`; error: TEXT`).

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;

use crate::harness::{Outcome, Section, files, trial, warpsmith};

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for file in files("check") {
        for check in file.sections("; check:") {
            let path = file.path.clone();
            trials.push(trial(check.name.clone(), move || has_its_verdict(&path, &check)));
        }
    }
    trials
}

fn has_its_verdict(file: &Path, check: &Section) {
    let folder = tempfile::tempdir().unwrap();
    let mut words = check.words.clone();
    let changes = check.marked("; change: ");
    if !changes.is_empty() {
        let for_amd = words.split_once("--arch gfx").and_then(|(_, rest)| rest.split(' ').next());
        let options = for_amd.map_or(String::new(), |number| format!("--arch gfx{number} --emit asm"));
        let name = if for_amd.is_some() { "other.s" } else { "other.ptx" };
        let mut code = warpsmith(&folder, "compile", file, &options).out;
        for (old, new) in changes.iter().map(|change| change.split_once(" =>").unwrap()) {
            assert!(code.contains(old), "no `{old}` in\n{code}");
            code = code.replace(old, new);
        }
        fs::write(folder.path().join(name), code).unwrap();
        words += &format!(" --against {name}");
    }
    let on_output = check.marked("; out: ");
    let on_error = [check.marked("; error: "), check.marked("; warning: ")].concat();
    assert!(!on_output.is_empty() || !on_error.is_empty(), "it expects nothing");
    let Outcome { status, out, error } = warpsmith(&folder, "check", file, &words);
    assert_eq!(status, i32::from(!check.marked("; error: ").is_empty()), "{out}{error}");
    assert_eq!(error.is_empty(), on_error.is_empty(), "{out}{error}");
    assert!(on_output.iter().all(|part| out.contains(part)), "wanted {on_output:#?} from\n{out}");
    assert!(on_error.iter().all(|part| error.contains(part)), "wanted {on_error:#?} from\n{error}");
}
